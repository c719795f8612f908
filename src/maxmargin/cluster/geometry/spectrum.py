"""The leading principal components of a sample's kernel features."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray, Matrix, dense, scale_rows, squared_norms, tiles
from maxmargin.base.threads import count_threads, ordered_map

DIRECT_UP_TO = 2000  # features, whose covariance is formed
_POWER_STEPS, _SPARE = 5, 16


@dataclass(frozen=True)
class Spectrum:
    """Components `features @ basis - offset`, each of weighted mean 0 and variance 1."""

    values: FloatArray  # (rank,); the features' variance along each, largest first
    basis: FloatArray  # (n_features, rank)
    offset: FloatArray  # (rank,)

    def value(self, index: int) -> float:
        """Return a variance, which is 0 beyond the rank."""
        return float(self.values[index]) if index < len(self.values) else 0.0


def find_spectrum(features: Matrix, shares: FloatArray, rank: int, seed: int) -> Spectrum:
    """Return up to `rank` components of the rows, weighted by `shares`, which sum to 1."""
    mean = shares @ features
    if len(mean) > DIRECT_UP_TO:
        return _keep_real(*_subspace_iteration(features, shares, mean, rank, seed), mean)
    weighted = scale_rows(features, np.sqrt(shares))
    return spectrum_of(dense(weighted.T @ weighted) - np.outer(mean, mean), mean, rank)


def spectrum_of(covariance: FloatArray, mean: FloatArray, rank: int) -> Spectrum:
    """Return up to `rank` components of features with these moments."""
    return _keep_real(*_top_eigenpairs(covariance, rank), mean)


def _keep_real(values: FloatArray, vectors: FloatArray, mean: FloatArray) -> Spectrum:
    """Drop the components that are only rounding."""
    floor = 1e-10 if values.dtype == np.float64 else 1e-6
    kept = values > floor * max(values[0], 1e-4 * float(mean @ mean))
    values = values[kept].astype(np.float64)
    basis = vectors[:, kept] / np.sqrt(values)
    return Spectrum(values, basis, mean @ basis)


def find_moments(
    X: FloatArray, origin: FloatArray, shares: FloatArray, dtype: type, n_jobs: int | None
) -> tuple[FloatArray, FloatArray]:
    """Return the mean and the covariance of X - origin. The products are taken in `dtype`."""
    n_rows, n_columns = X.shape
    unit = float(np.abs(X[:: 1 + n_rows // 100] - origin).max()) or 1.0

    def multiply(run: slice, dtype: type) -> FloatArray:
        rows, roots = X[run], np.sqrt(shares[run])[:, None]
        weighted: FloatArray = np.empty((len(rows), n_columns + 1), dtype)
        weighted[:, -1:] = roots
        with np.errstate(all="ignore"):
            for tile in tiles(len(rows), n_columns, 2**16):
                np.multiply(rows[tile] - origin, roots[tile] / unit, out=weighted[tile, :-1])
            products = weighted.T @ weighted
        is_done = dtype is np.float64 or np.isfinite(products.diagonal()).all()
        return products if is_done else multiply(run, np.float64)

    runs = tiles(n_rows, 1, 2500)
    total = np.zeros((n_columns + 1, n_columns + 1))
    for part in ordered_map(partial(multiply, dtype=dtype), runs, count_threads(n_jobs)):
        total += part
    mean = unit * total[-1, :-1]
    return mean, unit * (unit * total[:-1, :-1]) - np.outer(mean, mean)


def _top_eigenpairs(matrix: FloatArray, rank: int) -> tuple[FloatArray, FloatArray]:
    # Categories and islands repeat an eigenvalue, and LAPACK's drivers for a subset can then fail.
    values, vectors = linalg.eigh(matrix, driver="evd")
    return values[::-1][:rank], vectors[:, ::-1][:, :rank]


def _subspace_iteration(
    features: Matrix, shares: FloatArray, mean: FloatArray, rank: int, seed: int
) -> tuple[FloatArray, FloatArray]:
    """Approximate the top eigenpairs of a covariance that is too large to form.

    The search runs in float32, among the rows. The variances in the span that it finds are exact.
    """
    root = np.sqrt(shares)
    weighted = scale_rows(features, root)
    unit = float(np.sqrt(squared_norms(weighted).sum())) or 1.0
    rough, constant = (weighted / unit).astype(np.float32), root.astype(np.float32)[:, None]
    shape = len(shares), min(rank + _SPARE, len(shares))
    block = np.random.default_rng(seed).standard_normal(shape, np.float32)
    for _ in range(_POWER_STEPS):
        block -= constant * (constant.T @ block)  # This centres the columns.
        block = rough @ (rough.T @ orthonormal(block).astype(np.float32))
    block = block.astype(np.float64)
    span = orthonormal(weighted.T @ orthonormal(block - np.outer(root, root @ block)))
    if span.shape[1] == 0:
        return np.zeros(1), np.zeros((len(mean), 1))
    scores = weighted @ span - np.outer(root, mean @ span)
    values, rotation = _top_eigenpairs(scores.T @ scores, rank)
    return values, span @ rotation


def orthonormal(block: FloatArray) -> FloatArray:
    """Return a basis of the columns, less any rounding, in a small part of the time of a QR."""
    block = block.astype(np.float64, copy=False)
    values, vectors = np.linalg.eigh(block.T @ block)
    kept = values > 1e-12 * values.max(initial=0.0)
    return np.asarray(block @ (vectors[:, kept] / np.sqrt(values[kept])))
