"""Each point's nearest centre, found in float32 wherever that is precise enough."""

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    dense,
    mean_operator,
    squared_norms,
    tiles,
)

_FLOAT32_FLOOR = 1e-4  # of a point's squared length. Rounding spoils squared distances below this.
_UNDERFLOW = 1e-30  # of the longest point's squared length. Float32 loses those below this too.


class Points:
    """Dense or sparse points near the origin, ready to be compared with centres many times.

    `rough` holds each dense point x as [x, |x|², 1] in float32. Its product with a centre in the
    form [-2c, 1, |c|²] is their squared distance, in multiples of `unit`.
    """

    def __init__(self, X: Matrix) -> None:
        self.X, self.norms = X, squared_norms(X)
        self.unit = float(self.norms.max(initial=0.0)) or 1.0
        if not sparse.issparse(X):
            self.rough = self.roughen(X)

    def __len__(self) -> int:
        return len(self.norms)

    def floors(self, share: float, rows: IntArray | slice = slice(None)) -> FloatArray:
        """Return, for some points, the squared distance below which float32 is not trusted."""
        return share * self.norms[rows] + _UNDERFLOW * self.unit

    def roughen(self, X: FloatArray) -> FloatArray:
        """Return any dense rows in the form of `rough`."""
        rough = np.empty((len(X), X.shape[1] + 2), np.float32)
        np.multiply(X, self.unit**-0.5, out=rough[:, :-2], casting="same_kind")
        rough[:, -2], rough[:, -1] = squared_norms(rough[:, :-2]), 1.0
        return rough

    @staticmethod
    def as_centres(rough: FloatArray) -> FloatArray:
        """Return rough rows in the form of centres."""
        table = -2 * rough
        table[:, -2], table[:, -1] = 1.0, rough[:, -2]
        return table

    def nearest(self, centres: FloatArray) -> tuple[IntArray, FloatArray]:
        """Return each point's nearest centre, and its squared distance from it.

        `centres` is (k, n_columns), or a stack of such sets, which gives a stack of results.
        """
        sets = centres.reshape(-1, *centres.shape[-2:])
        shape = *centres.shape[:-2], len(self)
        if sparse.issparse(self.X):
            labels, squares = zip(*(nearest_centres(self.X, each) for each in sets), strict=True)
            return np.reshape(labels, shape), np.reshape(squares, shape)
        found = self._nearest_rough(sets)
        is_spoilt = found[1] < self.floors(_FLOAT32_FLOOR)
        for run in np.flatnonzero(is_spoilt.any(axis=1)):
            rows = np.flatnonzero(is_spoilt[run])
            found[0][run, rows], found[1][run, rows] = nearest_centres(self.X[rows], sets[run])
        return found[0].reshape(shape), found[1].reshape(shape)

    def _nearest_rough(self, sets: FloatArray) -> tuple[IntArray, FloatArray]:
        """Do as `nearest` does, in float32 alone.

        A centre's number replaces the last bits of each distance, so one `min` finds both.
        """
        n_sets, k, n_columns = sets.shape
        table = self.as_centres(self.roughen(sets.reshape(-1, n_columns)))
        mask, numbers = 2 ** (k - 1).bit_length() - 1, np.arange(k, dtype=np.int32)[:, None]
        least = np.empty((n_sets, len(self)), np.int32)
        for tile in tiles(len(self), len(table)):
            keys = (table @ self.rough[tile].T).view(np.int32).reshape(n_sets, k, -1)
            keys &= ~mask
            keys |= numbers
            keys.min(axis=1, out=least[:, tile])
        return least & mask, np.multiply((least & ~mask).view(np.float32), self.unit, dtype=float)

    def means(self, labels: IntArray, weights: FloatArray) -> FloatArray:
        """Return the weighted mean of each label that has points."""
        numbers = np.cumsum(np.bincount(labels) > 0) - 1
        return dense(mean_operator(numbers[labels], weights, numbers[-1] + 1) @ self.X)


def nearest_centres(points: Matrix, centres: FloatArray) -> tuple[IntArray, FloatArray]:
    """Return each point's nearest centre, and its squared distance from it, in float64."""
    n_rows, halves = points.shape[0], squared_norms(centres) / 2
    labels, gains = np.empty(n_rows, np.intp), np.empty(n_rows)
    for tile in tiles(n_rows, len(centres)):
        scores = points[tile] @ centres.T
        scores -= halves
        labels[tile] = best = scores.argmax(axis=1)
        gains[tile] = scores[np.arange(len(best)), best]
    return labels, np.maximum(squared_norms(points) - 2 * gains, 0.0)
