"""Checks of class moments that a user gives in place of rows."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxmargin.rows.moments import ClassMoments, Moments


def check_moments(
    means: ArrayLike, covariances: ArrayLike, classes: ArrayLike | None, counts: ArrayLike | None
) -> tuple[NDArray[Any], ClassMoments]:
    """Return the sorted classes, and their moments in that order."""
    means, covariances = np.array(means, np.float64), np.array(covariances, np.float64)
    if means.ndim != 2 or len(means) < 2 or covariances.shape != (*means.shape, means.shape[1]):
        raise ValueError(
            "means must have shape (n_classes, d) and covariances (n_classes, d, d), for two "
            f"classes or more, not {means.shape} and {covariances.shape}."
        )
    if not (np.isfinite(means).all() and np.isfinite(covariances).all()):
        raise ValueError("The means or covariances contain NaN or infinity.")
    k = len(means)
    names, order = np.unique(np.arange(k) if classes is None else classes, return_index=True)
    if len(names) != k or (classes is not None and np.shape(classes) != (k,)):
        raise ValueError(f"classes must be {k} different labels, one for each mean.")
    sizes = np.full(k, 2.0) if counts is None else np.asarray(counts, np.float64)
    if sizes.shape != (k,) or not np.all((sizes >= 1) & np.isfinite(sizes)):
        raise ValueError(f"counts must be {k} numbers of rows, each at least 1.")
    moments = {}
    for c, given in enumerate(order):
        scatter = sizes[given] * _check_covariance(covariances[given], names.tolist()[c])
        moments[c] = Moments(int(sizes[given]), float(sizes[given]), means[given], scatter)
    return names, moments


def _check_covariance(covariance: NDArray[np.float64], name: Any) -> NDArray[np.float64]:
    """Return the matrix less any negative eigenvalues that rounding its entries has left."""
    scale = np.sqrt(np.abs(covariance.diagonal()))
    units = np.outer(*[np.where(scale > 0, scale, 1.0)] * 2)
    correlation = covariance / units
    values, vectors = np.linalg.eigh(correlation)
    if np.abs(correlation - correlation.T).max() > 1e-6 or values[0] < -1e-6 * len(values):
        raise ValueError(
            f"The covariance of class {name!r} is not symmetric and positive semi-definite."
        )
    correlation = correlation - (vectors * np.minimum(values, 0.0)) @ vectors.T
    return np.asarray(correlation * np.outer(scale, scale))
