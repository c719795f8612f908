"""Products with two classes' covariances, for rows too wide to form them."""

import operator

import numpy as np

from maxmargin.base.arrays import FloatArray, shift
from maxmargin.rows.blocks import Block
from maxmargin.rows.moments import Moments
from maxmargin.rows.sources import RowSource

# Columns. A covariance costs their square once, and doing without costs a pass for each step.
MATRIX_UP_TO = 1000


def far_origin(first: Moments, second: Moments) -> FloatArray:
    """Return the mean of each column that is far from 0 for its spread, and 0 for the others.

    Only those columns need centring, and they are full, so sparse rows stay sparse.
    """
    share, gap = second.weight / (first.weight + second.weight), second.mean - first.mean
    mean = first.mean + share * gap
    variances = (1 - share) * (first.variances + share * gap**2) + share * second.variances
    return np.where(mean**2 > 100 * variances, mean, 0.0)


class PairCovariances:
    """The covariances S₀ and S₁ of two classes of a source. Each product is a pass over it."""

    def __init__(
        self, source: RowSource, pair: tuple[int, int], first: Moments, second: Moments
    ) -> None:
        self._source, self._pair = source, pair
        self._origin = far_origin(first, second)
        self._means = np.stack([first.mean, second.mean]) - self._origin
        self._totals = np.array([[first.weight], [second.weight]])

    def multiply(self, V: FloatArray, blend: FloatArray) -> FloatArray:
        """Multiply column j of V by blend[0, j] S₀ + blend[1, j] S₁."""
        factors, offsets = blend / self._totals, self._means @ V
        (first, second), origin = self._pair, self._origin

        def product(block: Block) -> FloatArray:
            assert block.y is not None
            rows = block.where((block.y == first) | (block.y == second))
            side = np.asarray(rows.y == second, dtype=np.intp)
            X = shift(rows.X, origin) if origin.any() else rows.X
            scores = (X @ V - offsets[side]) * factors[side] * rows.weights()[:, None]
            return np.asarray(X.T @ scores)

        return np.asarray(self._source.map_reduce(product, operator.add))
