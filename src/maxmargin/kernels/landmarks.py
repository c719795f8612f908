"""Landmarks: the few points on which a kernel's features are built."""

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import IntArray, Matrix, mean_operator
from maxmargin.kernels.neighbors import LandmarkSearch, Neighbors
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource

_LLOYD_STEPS = 3  # More spread the landmarks more evenly, at one search of the sample each.


def choose_landmarks(sample: Sample, count: int, seed: int, n_jobs: int | None) -> Matrix:
    """Return every row if there are at most `count`, or else spread that many among them."""
    if len(sample) <= count:
        return sample.X
    chosen = np.random.default_rng(seed).choice(len(sample), count, replace=False, p=sample.shares)
    landmarks = sample.X[np.sort(chosen)]
    for _ in range(_LLOYD_STEPS):
        nearest = find_neighbors(LandmarkSearch(landmarks), sample.X, 1, n_jobs).indices[:, 0]
        landmarks = _cell_means(sample, nearest)
    return landmarks


def find_neighbors(search: LandmarkSearch, X: Matrix, count: int, n_jobs: int | None) -> Neighbors:
    """Search for rows in memory, on threads."""
    source = ArraySource(X, n_jobs=n_jobs)
    return Neighbors.join(source.map(lambda block: search.nearest(block.X, count)))


def _cell_means(sample: Sample, nearest: IntArray) -> Matrix:
    """Return the means of the cells that have rows. They are distinct, since cells are convex."""
    used, cells = np.unique(nearest, return_inverse=True)
    means = mean_operator(cells, sample.weight, len(used)) @ sample.X
    return means.sorted_indices() if sparse.issparse(means) else means
