"""Each sampled row's nearest other rows."""

import numpy as np
from scipy import sparse, spatial

from maxmargin.base.arrays import Matrix
from maxmargin.base.threads import count_threads
from maxmargin.kernels.landmarks import find_neighbors
from maxmargin.kernels.neighbors import LandmarkSearch, Neighbors
from maxmargin.kernels.row_search import TREE_COLUMNS


def nearest_others(points: Matrix, count: int, n_jobs: int | None) -> Neighbors:
    """Return each row's `count` nearest rows, itself left out, or all if there are fewer."""
    n_rows = points.shape[0]
    count = min(count, n_rows - 1)
    if points.shape[1] <= TREE_COLUMNS and not sparse.issparse(points):
        tree = spatial.KDTree(points)
        distances, indices = tree.query(points, count + 1, workers=count_threads(n_jobs))
        found = Neighbors(indices.astype(np.int32), distances**2)
    else:
        found = find_neighbors(LandmarkSearch(points), points, count + 1, n_jobs)
    is_other = found.indices != np.arange(n_rows)[:, None]
    is_other[is_other.all(axis=1), -1] = False  # Among many equal rows, a row may miss itself.
    return Neighbors(
        *(a[is_other].reshape(n_rows, count) for a in (found.indices, found.distances))
    )
