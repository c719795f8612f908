"""Weighted k-means that finds small and many clusters, where one k-means++ start misses some."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, squared_distances
from maxmargin.base.threads import side_by_side
from maxmargin.cluster.geometry.linkage import WardLinkage
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.centres import Points

_SEEDING_ROUNDS = 12
_MOST_ROUNDS = 300  # of Lloyd's algorithm
_SETTLED = 3e-5  # of the sum of squares. Lloyd's algorithm stops when a round gains less,
_COMPARABLE = 2e-3  # or this much, where it only has to rank some starts.


class Partition(NamedTuple):
    """Where Lloyd's algorithm ended."""

    labels: IntArray
    centres: FloatArray
    inertia: float  # the weighted sum of squared distances to the centres


def k_means(X: Matrix, shares: FloatArray, k: int, seed: int, n_jobs: int | None = 1) -> IntArray:
    """Return the labels with the least sum of squares, of two starts.

    One merges three times as many parts by Ward's rule, which leaves no cluster without a centre.
    The other is the best of some k-means++ runs, of which there are fewer as k grows.
    """
    points = Points(X)
    starts = [partial(_from_merged_parts, points, shares, k, seed)]
    if n_runs := min(TUNING.restarts, 10 * TUNING.restarts // k):
        starts.append(partial(_from_restarts, points, shares, k, seed, n_runs))
    return min(side_by_side(starts, n_jobs), key=lambda found: found.inertia).labels


def count_parts(k: int) -> int:
    """Return how many parts to make, so that merging them misses none of k clusters."""
    return max(3 * k, 20)


def lloyd(X: Matrix, shares: FloatArray, start: FloatArray) -> Partition:
    """Run Lloyd's algorithm from some centres."""
    return _lloyd(Points(X), shares, start[None], _SETTLED)


def micro_clusters(X: Matrix, shares: FloatArray, count: int, seed: int) -> IntArray:
    """Return the labels of up to `count` compact groups, numbered without a gap."""
    return _micro_clusters(Points(X), shares, count, seed)


def _micro_clusters(points: Points, shares: FloatArray, count: int, seed: int) -> IntArray:
    """Draw seeds as k-means++ does, but many at a time, and run a few rounds of Lloyd's."""
    rng, n_rows = np.random.default_rng(seed), len(shares)
    labels: IntArray = np.zeros(n_rows, np.intp)
    squares = np.full(n_rows, np.inf)
    counts = np.unique(np.linspace(1, min(count, n_rows), _SEEDING_ROUNDS).round().astype(int))
    for before, total in zip(np.append(0, counts), counts, strict=False):
        keys = -(shares * squares if before else shares) / rng.exponential(size=n_rows)
        seeds = np.sort(np.argpartition(keys, total - before - 1)[: total - before])
        nearest, distances = points.nearest(dense(points.X[seeds]))
        labels = np.where(distances < squares, before + nearest, labels)
        squares = np.minimum(distances, squares)
    for _ in range(TUNING.micro_rounds):
        labels = points.nearest(points.means(labels, shares))[0]
    return np.asarray((np.cumsum(np.bincount(labels) > 0) - 1)[labels])


def _from_merged_parts(points: Points, shares: FloatArray, k: int, seed: int) -> Partition:
    parts = _micro_clusters(points, shares, count_parts(k), seed)
    sizes = np.asarray(np.bincount(parts, shares), np.float64)
    groups = WardLinkage(points.means(parts, shares), sizes).merge(k)
    return _lloyd(points, shares, points.means(groups[parts], shares)[None], _SETTLED)


def _from_restarts(points: Points, shares: FloatArray, k: int, seed: int, n_runs: int) -> Partition:
    """Run k-means++ several times on some of the points, and finish the best on all of them."""
    rng, size = np.random.default_rng(seed), max(TUNING.restart_rows, 20 * k)
    some, weights = points, shares
    if len(shares) > 2 * size:
        drawn = rng.choice(len(shares), size, replace=False, p=shares)
        # A point's chance to be drawn stands for its weight, up to certainty.
        some, weights = Points(points.X[drawn]), np.maximum(shares[drawn], 1.0 / size)
    best = _lloyd(some, weights, _seed(some.X, weights, k, n_runs, rng), _COMPARABLE)
    return _lloyd(points, shares, best.centres[None], _SETTLED)


def _seed(X: Matrix, weights: FloatArray, k: int, n_runs: int, rng: np.random.Generator) -> Matrix:
    """Return (n_runs, k, n_columns) centres by greedy k-means++, each the best of a few draws."""
    runs, seeds = np.arange(n_runs), np.empty((n_runs, k), np.intp)
    squares = np.ones((n_runs, len(weights)))
    for step in range(k):
        totals = np.cumsum(weights * squares, axis=1)
        draws = rng.random((n_runs, 2 + int(np.log(k)) if step else 1)) * totals[:, -1:]
        drawn = np.array(list(map(np.searchsorted, totals, draws)))
        after = squared_distances(X[drawn.ravel()], X).reshape(*drawn.shape, -1)
        after = np.minimum(after, squares[:, None]) if step else after
        best = (after @ weights).argmin(axis=1)
        seeds[:, step], squares = drawn[runs, best], after[runs, best]
    return dense(X[seeds.ravel()]).reshape(n_runs, k, -1)


def _lloyd(points: Points, weights: FloatArray, starts: FloatArray, tolerance: float) -> Partition:
    """Run from each of a stack of starts at once, and return the best result."""
    shares, (labels, squares) = weights / weights.sum(), points.nearest(starts)
    inertias = squares @ shares
    for _ in range(_MOST_ROUNDS):
        centres = _move_centres(points, shares, labels, squares, starts.shape[1])
        labels, squares = points.nearest(centres)
        last, inertias = inertias, squares @ shares
        if (last - inertias <= tolerance * np.abs(last)).all():
            break
    best = int(inertias.argmin())
    return Partition(labels[best].astype(np.intp), centres[best], float(inertias[best]))


def _move_centres(
    points: Points, shares: FloatArray, labels: IntArray, squares: FloatArray, k: int
) -> FloatArray:
    """Return each run's means. A centre without points goes to one that is far from its own."""
    n_runs, n_rows = labels.shape
    cells = (labels + k * np.arange(n_runs, dtype=np.int32)[:, None]).T.ravel()
    weights, edges = np.repeat(shares, n_runs), np.arange(0, cells.size + 1, n_runs, dtype=np.int32)
    sizes = np.bincount(cells, weights, n_runs * k).reshape(n_runs, k, 1)
    sums = dense(sparse.csc_array((weights, cells, edges), (n_runs * k, n_rows)) @ points.X)
    centres = sums.reshape(n_runs, k, -1) / np.where(sizes > 0, sizes, 1.0)
    for run in np.flatnonzero((sizes == 0).any(axis=(1, 2))):
        empty = np.flatnonzero(sizes[run] == 0)
        centres[run, empty] = dense(points.X[np.resize(np.argsort(-squares[run]), len(empty))])
    return np.asarray(centres)
