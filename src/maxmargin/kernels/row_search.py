"""The nearest of some thousands of rows, by whichever exact search suits their width."""

import numpy as np
from scipy import sparse, spatial

from maxmargin.base.arrays import Matrix, dense
from maxmargin.kernels.neighbors import LandmarkSearch, Neighbors

TREE_COLUMNS = 4  # With more, a k-d tree is no faster than comparing all pairs.


class RowSearch:
    """Finds the nearest of fixed rows, for dense or sparse ones."""

    def __init__(self, rows: Matrix) -> None:
        is_narrow = rows.shape[1] <= TREE_COLUMNS and not sparse.issparse(rows)
        self._index = spatial.KDTree(rows) if is_narrow else LandmarkSearch(rows)

    def nearest(self, X: Matrix, count: int) -> Neighbors:
        """Return the `count` nearest rows to each row of one block."""
        if isinstance(self._index, LandmarkSearch):
            return self._index.nearest(X, count)
        distances, indices = self._index.query(dense(X), range(1, count + 1))
        # A row so wild that its distances overflow gets an index past the end.
        return Neighbors(indices.clip(max=self._index.n - 1).astype(np.int32), distances**2)
