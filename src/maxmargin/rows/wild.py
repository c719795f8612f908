"""Rows so far from all the others that they would decide any automatic setting alone."""

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, find_origin, shift, squared_norms
from maxmargin.rows.sources import RowSource

_REACH = 3.0  # times the distance that holds 99% of the rows; less would discount real tails
_ORIGIN_ROWS = 200


def discount_wild_rows(source: RowSource, by_class: bool) -> RowSource:
    """Return the source with less weight on any wild rows. With `by_class`, y holds classes."""
    targets = source.targets
    used = np.flatnonzero(targets.weights() > 0)
    origin = find_origin(source.take(used[:: 1 + len(used) // _ORIGIN_ROWS]).X)
    squares = source.map_rows(lambda X: squared_norms(shift(X, origin)))[used]
    factors = np.ones(source.n_rows)
    factors[used] = _discounts(squares, np.asarray(targets.y)[used] if by_class else None)
    return source if factors.min() == 1 else source.attach(targets.weights() * factors)


def tame_rows(X: Matrix, classes: IntArray | None = None) -> IntArray:
    """Return the positions of the rows that are not wild."""
    origin = find_origin(X[:: 1 + X.shape[0] // _ORIGIN_ROWS])
    return np.flatnonzero(_discounts(squared_norms(shift(X, origin)), classes) == 1)


def _discounts(squares: FloatArray, classes: IntArray | None) -> FloatArray:
    """Return (reach / distance)³ or 1, so that a row adds less variance the wilder it is.

    A rare class may rightly lie far out, so each class also reaches as far as its own rows do.
    """
    limits = np.full(len(squares), limit := _squared_reach(squares))
    for c in [] if classes is None else np.unique(classes[squares > limit]):
        limits[classes == c] = max(limit, _squared_reach(squares[classes == c]))
    is_wild = (squares > limits) & (limits > 0)
    ratios = np.divide(limits, squares, out=np.ones(len(squares)), where=is_wild)
    return np.asarray(np.maximum(ratios**1.5, 1e-250))


def _squared_reach(squares: FloatArray) -> float:
    """Copies count once, as they would with a weight. Of very few rows, none is left out."""
    distinct = np.unique(squares)
    n_beyond = max(len(distinct) // 100, min(3, len(distinct) // 8))
    return float(_REACH**2 * distinct[-1 - n_beyond])
