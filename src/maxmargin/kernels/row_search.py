"""The nearest of some rows, by whichever search suits their number and their width."""

import numpy as np
from scipy import sparse, spatial

from maxmargin.base.arrays import Matrix, dense
from maxmargin.base.threads import count_threads
from maxmargin.kernels.cells import search_cells
from maxmargin.kernels.landmarks import find_neighbors
from maxmargin.kernels.neighbors import LandmarkSearch, Neighbors
from maxmargin.kernels.postings import search_postings

TREE_COLUMNS = 4  # With more, a k-d tree is no faster than comparing all pairs.
EXACT_ROWS = 40_000  # Among more wide rows, `nearest_others` is approximate.


class RowSearch:
    """Finds the nearest of fixed rows, for dense or sparse ones."""

    def __init__(self, rows: Matrix) -> None:
        self._index = spatial.KDTree(rows) if _is_narrow(rows) else LandmarkSearch(rows)

    def nearest(self, X: Matrix, count: int, n_jobs: int | None = 1) -> Neighbors:
        """Return the `count` nearest rows to each row of `X`."""
        if isinstance(index := self._index, LandmarkSearch):
            return (
                index.nearest(X, count) if n_jobs == 1 else find_neighbors(index, X, count, n_jobs)
            )
        distances, indices = index.query(
            dense(X), range(1, count + 1), workers=count_threads(n_jobs)
        )
        # A row so extreme that its distances overflow gets an index past the end.
        return Neighbors(indices.clip(max=index.n - 1).astype(np.int32), distances**2)


def _is_narrow(rows: Matrix) -> bool:
    return rows.shape[1] <= TREE_COLUMNS and not sparse.issparse(rows)


def nearest_others(
    points: Matrix, count: int, n_jobs: int | None, *, is_rough: bool = False
) -> Neighbors:
    """Return each row's `count` nearest rows, itself left out, or all if there are fewer.

    With `is_rough`, wide dense rows are searched approximately however few they are, and their
    distances have only float32's precision.
    """
    n_rows = points.shape[0]
    count = min(count, n_rows - 1)
    if sparse.issparse(points) and n_rows > EXACT_ROWS:
        found = search_postings(points, count + 1, n_jobs)
    elif (is_rough or n_rows > EXACT_ROWS) and not (sparse.issparse(points) or _is_narrow(points)):
        found = search_cells(points, count + 1, n_jobs, is_rough=is_rough)
    else:
        found = RowSearch(points).nearest(points, count + 1, n_jobs)
    is_other = found.indices != np.arange(n_rows)[:, None]
    is_other[is_other.all(axis=1), -1] = False  # Among many equal rows, a row may miss itself.
    return Neighbors(
        *(a[is_other].reshape(n_rows, count) for a in (found.indices, found.distances))
    )
