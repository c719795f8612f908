"""Products of one matrix with many vectors in turn, on either side."""

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.compiled import Loop


class CompactRows:
    """Sparse rows. Both products read one small copy of them, so that it stays in the cache."""

    def __init__(self, X: Matrix) -> None:
        X = sparse.csr_array(X, dtype=np.float64)
        self._width = X.shape[1]
        columns = X.indices.astype(np.uint16 if self._width <= 2**16 else np.uint64)
        self._arrays = X.indptr.astype(np.uint64), columns, X.data

    def times(self, coef: FloatArray) -> FloatArray:
        """Return `X @ coef`."""
        return _times(*self._arrays, coef)

    def weigh(self, weights: FloatArray) -> FloatArray:
        """Return `weights @ X`. It skips the rows of weight 0."""
        return _weigh(*self._arrays, weights, self._width)


@Loop
def _times(starts: IntArray, columns: IntArray, cells: FloatArray, coef: FloatArray) -> FloatArray:
    """Four sums hide the wait for each addition. A vector gather took three times as long."""
    result = np.empty(len(starts) - 1)
    for i in range(len(result)):
        places, values = columns[starts[i] : starts[i + 1]], cells[starts[i] :]
        a = b = c = d = 0.0
        for k in range(len(places) // 4):
            a += values[4 * k] * coef[places[4 * k]]
            b += values[4 * k + 1] * coef[places[4 * k + 1]]
            c += values[4 * k + 2] * coef[places[4 * k + 2]]
            d += values[4 * k + 3] * coef[places[4 * k + 3]]
        for j in range(len(places) // 4 * 4, len(places)):
            a += values[j] * coef[places[j]]
        result[i] = a + b + c + d
    return result


@Loop
def _weigh(
    starts: IntArray, columns: IntArray, cells: FloatArray, weights: FloatArray, width: int
) -> FloatArray:
    total = np.zeros(width)
    for i in range(len(weights)):
        weight = weights[i]
        if weight != 0:
            for j in range(starts[i], starts[i + 1]):
                total[columns[j]] += weight * cells[j]
    return total
