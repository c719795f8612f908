"""Products with two classes' covariances, for rows too wide to form them."""

import operator

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, scale_rows, shift
from maxmargin.rows.blocks import Block
from maxmargin.rows.moments import Moments
from maxmargin.rows.sources import RowSource

# Columns. A covariance costs their square once, and doing without costs a pass for each step.
MATRIX_UP_TO = 1000
_SPARSE_GROWTH = 10  # the most cells in a sparse X'X for each one of X; more would spare no time


def far_origin(first: Moments, second: Moments) -> FloatArray:
    """Return the mean of each column that is far from 0 for its spread, and 0 for the others.

    Only those columns need centring, and they are full, so sparse rows stay sparse.
    """
    share, gap = second.weight / (first.weight + second.weight), second.mean - first.mean
    mean = first.mean + share * gap
    variances = (1 - share) * (first.variances + share * gap**2) + share * second.variances
    return np.where(mean**2 > 100 * variances, mean, 0.0)


class PairCovariances:
    """The covariances S₀ and S₁ of two classes of a source.

    Each product is a pass over it, unless the rows are so sparse that X'X is sparse too.
    """

    def __init__(
        self, source: RowSource, pair: tuple[int, int], first: Moments, second: Moments
    ) -> None:
        self._source, self._pair = source, pair
        self._origin = far_origin(first, second)
        self._means = np.stack([first.mean, second.mean]) - self._origin
        self._totals = np.array([[first.weight], [second.weight]])
        n_cells, n_products = source.map_reduce(_count_products, operator.add)
        is_small = min(n_products, float(source.n_columns) ** 2) < _SPARSE_GROWTH * n_cells
        self._squares = source.map_reduce(self._square, operator.add) if is_small else None

    def multiply(self, V: FloatArray, blend: FloatArray) -> FloatArray:
        """Multiply column j of V by blend[0, j] S₀ + blend[1, j] S₁."""
        factors, offsets = blend / self._totals, self._means @ V
        if self._squares is not None:
            images = (self._squares @ V).reshape(2, *V.shape) * factors[:, None]
            return np.asarray(images[0] + images[1] - self._means.T @ (blend * offsets))

        def product(block: Block) -> FloatArray:
            X, side, weight = self._own_rows(block)
            return np.asarray(X.T @ ((X @ V - offsets[side]) * factors[side] * weight[:, None]))

        return np.asarray(self._source.map_reduce(product, operator.add))

    def _square(self, block: Block) -> Matrix:
        """Return each class's weighted X'X, one above the other."""
        X, side, weight = self._own_rows(block)
        return sparse.vstack([X.T @ scale_rows(X, weight * (side == c)) for c in (0, 1)], "csr")

    def _own_rows(self, block: Block) -> tuple[Matrix, IntArray, FloatArray]:
        rows = block.where(np.asarray((block.y == self._pair[0]) | (block.y == self._pair[1])))
        X = shift(rows.X, self._origin) if self._origin.any() else rows.X
        return X, np.asarray(rows.y == self._pair[1], dtype=np.intp), rows.weights()


def _count_products(block: Block) -> FloatArray:
    """Count the cells of sparse rows, and the products of two cells of one row."""
    lengths = np.diff(block.X.indptr).astype(float) if sparse.issparse(block.X) else np.zeros(0)
    return np.array([lengths.sum(), lengths @ lengths])
