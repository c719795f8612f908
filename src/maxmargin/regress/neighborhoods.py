"""Each row's neighbourhood, as a row of a sparse averaging matrix."""

import numpy as np
from scipy import sparse, spatial

from maxmargin.base.arrays import IntArray, Matrix
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.rows.sources import ArraySource

_TREE_UP_TO = 8  # columns; in more, a k-d tree is slower than comparing every pair


def average_neighbors(X: Matrix, kind: str, half_window: int, n_jobs: int | None) -> Matrix:
    """Return A, for which `A @ f` is the mean of f over each row's 2 half_window + 1 rows.

    A window is cut short at the ends of the series.
    """
    n_rows = X.shape[0]
    reach = min(half_window, n_rows)
    if kind == "nearest":
        members = _nearest_rows(X, min(2 * reach + 1, n_rows), n_jobs)
    else:
        first = -2 * reach if kind == "causal" else -reach
        members = np.arange(n_rows)[:, None] + np.arange(first, first + 2 * reach + 1)
    inside = (members >= 0) & (members < n_rows)
    sizes = inside.sum(axis=1)
    return sparse.csr_array(
        (np.repeat(1.0 / sizes, sizes), members[inside], np.append(0, np.cumsum(sizes))),
        shape=(n_rows, n_rows),
    )


def _nearest_rows(X: Matrix, count: int, n_jobs: int | None) -> IntArray:
    source = ArraySource(X, n_jobs=n_jobs)
    if not sparse.issparse(X) and X.shape[1] <= _TREE_UP_TO:
        tree, ranks = spatial.KDTree(X), np.arange(1, count + 1)
        return np.asarray(source.map_rows(lambda rows: tree.query(rows, ranks)[1]))
    search = LandmarkSearch(X.astype(np.float64, copy=False))
    return np.asarray(source.map_rows(lambda rows: search.nearest(rows, count).indices))
