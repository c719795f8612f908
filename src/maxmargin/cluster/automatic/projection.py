"""The coordinates in which the automatic method works: the rows' leading principal components."""

from dataclasses import dataclass, replace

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
from maxmargin.cluster.automatic.spectrum import find_spectrum
from maxmargin.kernels.features import LinearMap
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import chain, linear_scores
from maxmargin.scoring.nodes import Node, Normalize

_FLAG_SHARE = 1 / 3  # of the variance, above which a table counts as categorical
_LEAST_SPREAD = 0.3  # of the mean one; a rare flag is not blown up beyond this


@dataclass(frozen=True)
class Projection:
    """`(X - origin) @ basis - offset`, then scaled to length 1 if `unit_length`."""

    origin: FloatArray
    basis: FloatArray
    offset: FloatArray
    unit_length: bool = False

    @property
    def tree(self) -> Node:
        points = linear_scores(LinearMap(self.origin), self.basis, -self.offset)
        return chain(points, Normalize()) if self.unit_length else points


@dataclass(frozen=True)
class Space:
    """The coordinates in which clusters are sought."""

    tree: Node
    is_categorical: bool = False
    projection: Projection | None = None  # if the coordinates are those of one


def fit_projection(sample: Sample, rank: int, seed: int) -> tuple[Projection, bool]:
    """Return the projection, of total variance about 1, and whether the table is categorical.

    A two-valued column has the most variance that its range allows, and would drown the others.
    So where such columns prevail, all columns are brought to one spread first.
    """
    origin = find_origin(sample.X[:: 1 + len(sample) // 1000])
    rows = shift(sample.X, origin)
    variances = column_moments(rows, sample.weight)[1]
    is_categorical = variances[_is_two_valued(rows)].sum() > _FLAG_SHARE * variances.sum()
    scale = np.full(len(origin), 1.0 / (np.sqrt(variances.sum()) or 1.0))
    if is_categorical:
        spreads = np.sqrt(variances)
        scale = 1.0 / np.maximum(spreads, _LEAST_SPREAD * spreads[spreads > 0].mean())
        scale /= np.sqrt(variances @ scale**2)
    spectrum = find_spectrum(
        rows @ sparse.diags_array(scale) if sparse.issparse(rows) else rows * scale,
        sample.shares,
        rank,
        seed,
    )
    if len(spectrum.values) == 0:
        return Projection(origin, np.zeros((len(origin), 1)), np.zeros(1)), False
    roots = np.sqrt(spectrum.values)
    projection = Projection(
        origin, scale[:, None] * spectrum.basis * roots, spectrum.offset * roots
    )
    # Where rows are mostly empty and the components hold little of them, as in text, a row's length
    # says how typical it is, and only its direction says what it is about.
    is_diffuse = spectrum.values.sum() < 0.5 and 3 * (rows != 0).sum() < len(sample) * len(origin)
    return replace(projection, unit_length=bool(is_diffuse)), bool(is_categorical)


def _is_two_valued(X: Matrix) -> BoolArray:
    low, high = dense(X.min(axis=0)).ravel(), dense(X.max(axis=0)).ravel()
    if not sparse.issparse(X):
        return np.asarray(((low == X) | (high == X)).all(axis=0))
    inner = (X.data != low[X.indices]) & (X.data != high[X.indices])
    has_inner_zero = (
        (low < 0) & (high > 0) & (np.bincount(X.indices, minlength=len(low)) < X.shape[0])
    )
    return np.asarray((np.bincount(X.indices[inner], minlength=len(low)) == 0) & ~has_inner_zero)
