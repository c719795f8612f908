"""The rows' leading principal components, in which the automatic method works."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import (
    BoolArray,
    FloatArray,
    Matrix,
    column_moments,
    dense,
    find_origin,
    shift,
)
from maxmargin.cluster.geometry.spectrum import (
    DIRECT_UP_TO,
    find_moments,
    find_spectrum,
    spectrum_of,
)
from maxmargin.cluster.tuning import TUNING
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Node, Shift

_FLOAT32_FROM = 128  # columns, from which the covariance's products take most of the time
_FLOAT32_FLOOR = 1e-5  # of the largest second moment. Rounding spoils variances below this.

# Whether to bring columns to one spread, or the weights that they have and are to keep after that.
Equalize = bool | FloatArray


@dataclass(frozen=True)
class Projection:
    """`(X - origin) @ basis - offset`, for rows scaled to a total variance of 1."""

    origin: FloatArray  # (n_columns,)
    basis: FloatArray  # (n_columns, rank)
    offset: FloatArray  # (rank,)
    variances: FloatArray  # (rank,); of the components, largest first
    is_categorical: bool

    def leading(self, rank: int, scale: float = 1.0) -> Node:
        """Return the node that gives the first components, times `scale`."""
        basis = np.ascontiguousarray(scale * self.basis[:, :rank])
        return chain(Shift(self.origin), Affine(basis, -scale * self.offset[:rank]))


def fit_projection(
    sample: Sample, rank: int, seed: int, equalize: Equalize = True, n_jobs: int | None = 1
) -> Projection:
    """Return up to `rank` components. Those of wide rows come from float32, if it resolves them."""
    n_rows, n_columns = sample.X.shape
    if _is_direct(sample.X) and n_columns >= _FLOAT32_FROM:
        rough = _fit_in(np.float32, sample, rank, seed, equalize, n_jobs)
        floor = _FLOAT32_FLOOR * (rough.variances[0] + rough.offset @ rough.offset)
        is_whole = rough.basis.any() and len(rough.variances) >= min(rank, n_columns, n_rows - 1)
        if is_whole and rough.variances[-1] > floor:
            return rough
    return _fit_in(np.float64, sample, rank, seed, equalize, n_jobs)


def _is_direct(X: Matrix) -> bool:
    """Say whether the covariance is formed straight from the rows."""
    return not sparse.issparse(X) and X.shape[1] <= DIRECT_UP_TO


def _fit_in(
    dtype: type, sample: Sample, rank: int, seed: int, equalize: Equalize, n_jobs: int | None
) -> Projection:
    X, origin = sample.X, find_origin(sample.X[:: 1 + len(sample) // 1000])
    if is_direct := _is_direct(X):
        mean, covariance = find_moments(X, origin, sample.shares, dtype, n_jobs)
        variances = np.maximum(covariance.diagonal(), 0.0)
    else:
        rows = shift(X, origin)
        variances = column_moments(rows, sample.weight)[1]
    factors = _equalizing_factors(
        X, origin, variances / (1.0 if equalize is False else equalize) ** 2
    )
    is_categorical = factors is not None
    scale = factors if equalize is not False and factors is not None else np.ones(len(origin))
    scale = scale / (np.sqrt(variances @ scale**2) or 1.0)
    if is_direct:
        covariance = (covariance * scale * scale[:, None]).astype(dtype)
        spectrum = spectrum_of(covariance, mean * scale, rank)
    else:
        scaled = rows @ sparse.diags_array(scale) if sparse.issparse(rows) else rows * scale
        spectrum = find_spectrum(scaled, sample.shares, rank, seed)
    if len(spectrum.values) == 0:  # The rows are all alike.
        return Projection(origin, np.zeros((len(origin), 1)), np.zeros(1), np.ones(1), False)
    roots = np.sqrt(spectrum.values)
    basis = scale[:, None] * spectrum.basis * roots
    return Projection(origin, basis, spectrum.offset * roots, spectrum.values, is_categorical)


def _equalizing_factors(X: Matrix, origin: FloatArray, variances: FloatArray) -> FloatArray | None:
    """Return what brings the columns to one spread, or None unless two-valued ones prevail.

    A two-valued column has the most variance that its range allows, and would drown the others.
    A rare flag is not raised, since its few rows would then be an island.
    """
    for rows in (X[:: 1 + X.shape[0] // 200], X):  # A few rows can show that they do not.
        is_flag = _is_two_valued(rows)
        if variances[is_flag].sum() <= TUNING.flag_share * variances.sum():
            return None
    spreads = np.sqrt(variances)
    if is_flag.all() and X.shape[1] >= TUNING.vector_components:
        counts = (shift(X, origin) != 0).sum(axis=1)  # One-hot rows all set as many flags.
        if np.std(counts) > TUNING.set_size_spread * np.mean(counts):
            return None  # These are sets, such as words or the fragments of molecules.
    floors = np.where(is_flag, 1.0, TUNING.least_spread) * spreads[spreads > 0].mean()
    return np.asarray(1.0 / np.maximum(spreads, floors))


def _is_two_valued(X: Matrix) -> BoolArray:
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    if not sparse.issparse(X):
        return np.asarray(((low == X) | (high == X)).all(axis=0))
    inner = (X.data != low[X.indices]) & (X.data != high[X.indices])
    has_inner_zero = (
        (low < 0) & (high > 0) & (np.bincount(X.indices, minlength=len(low)) < X.shape[0])
    )
    return np.asarray((np.bincount(X.indices[inner], minlength=len(low)) == 0) & ~has_inner_zero)
