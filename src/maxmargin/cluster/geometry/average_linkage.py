"""Average linkage of single rows, in which two groups are as far apart as their mean pair.

Up to `most_dense` rows it is exact. More rows are first joined along a neighbour graph, in
rounds: all pairs of groups that are each other's nearest join at once, as they would one by one.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet
from scipy.sparse import csgraph

from maxmargin.base.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    Matrix,
    dense,
    find_origin,
    mean_operator,
    row_products,
    shift,
    squared_norms,
    tiles,
)
from maxmargin.cluster.geometry.linkage import Join, Linkage
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.row_search import nearest_others

_MOST_ROUNDS = 2000


class Distances(ABC):
    """Mean distances between groups of rows. `means` is the `mean_operator` of the groups."""

    most_dense = 5000  # groups whose pairs are all compared. Those distances take 200 MB.

    @abstractmethod
    def near_pairs(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Return two rows and their distance, for the pairs that are worth comparing."""

    @abstractmethod
    def between(self, means: Matrix, first: IntArray, second: IntArray) -> FloatArray:
        """Return the distances of some pairs of groups."""

    @abstractmethod
    def among(self, means: Matrix) -> FloatArray:
        """Return the distances of all pairs."""


@dataclass(frozen=True)
class RowDistances(Distances):
    """The mean squared distance of two groups follows from their means and their mean squares.

    For unit rows, half of that is the mean cosine distance. Otherwise its root stands for the mean
    distance, which it equals for single rows and exceeds a little for groups.
    """

    given: Matrix
    is_cosine: bool
    n_jobs: int | None

    @cached_property
    def _rows(self) -> Matrix:
        origin = find_origin(self.given[:: 1 + self.given.shape[0] // 1000])
        return self.given if self.is_cosine else shift(self.given, origin)

    @cached_property
    def _squares(self) -> FloatArray:
        """Under cosine, a row of zeros is at a distance of 1 from all."""
        return np.ones(self.given.shape[0]) if self.is_cosine else squared_norms(self._rows)

    def _from_squares(self, squares: FloatArray) -> FloatArray:
        return np.asarray(squares.clip(0.0) / 2 if self.is_cosine else np.sqrt(squares.clip(0.0)))

    def near_pairs(self) -> tuple[IntArray, IntArray, FloatArray]:
        near = nearest_others(self._rows, TUNING.neighbors, self.n_jobs)
        first, second = np.indices(near.indices.shape)[0].ravel(), near.indices.ravel()
        missing = self._squares - squared_norms(self._rows)
        squares = near.distances.ravel() + missing[first] + missing[second]
        return first, second, self._from_squares(squares)

    def between(self, means: Matrix, first: IntArray, second: IntArray) -> FloatArray:
        centres, squares = means @ self._rows, means @ self._squares
        products = row_products(centres, first, centres, second)
        return self._from_squares(squares[first] + squares[second] - 2 * products)

    def among(self, means: Matrix) -> FloatArray:
        centres, squares = means @ self._rows, means @ self._squares
        across = sparse.csr_array(centres.T) if sparse.issparse(centres) else centres.T
        distances = np.empty((len(squares), len(squares)))
        for tile in tiles(len(squares), len(squares), 2**20):
            products = dense(centres[tile] @ across)
            distances[tile] = self._from_squares(squares[tile, None] + squares - 2 * products)
        return distances


class GivenDistances(Distances):
    """A square matrix. A pair that a sparse one does not list is as far as the farthest listed."""

    def __init__(self, matrix: Matrix, threshold: float | None) -> None:
        self.matrix, self.farthest = matrix, 0.0
        if not sparse.issparse(matrix):
            self.most_dense = len(matrix)
            return
        self.farthest = 1.000001 * max(float(matrix.data.max(initial=0.0)), threshold or 0.0) or 1.0
        nearness = sparse.csr_array(matrix, dtype=np.float64, copy=True)
        nearness.data = self.farthest - nearness.data
        self.matrix = -nearness.maximum(nearness.T)

    def near_pairs(self) -> tuple[IntArray, IntArray, FloatArray]:
        cells = self.matrix.tocoo()
        return cells.row, cells.col, self.farthest + cells.data

    def between(self, means: Matrix, first: IntArray, second: IntArray) -> FloatArray:
        return self.farthest + row_products(means @ self.matrix, first, means, second)

    def among(self, means: Matrix) -> FloatArray:
        distances = dense(means @ (means @ self.matrix).T) + self.farthest
        return np.asarray((distances + distances.T) / 2)


def link_rows(
    distances: Distances, weight: FloatArray, count: int, threshold: float | None
) -> list[Join]:
    """Return all the joins of the rows, from the nearest.

    Only the joins down to `count` groups, and below the threshold, must be average linkage. If too
    many groups are left after those, single linkage joins them.
    """
    roots, joins = np.arange(len(weight)), list[Join]()
    if len(weight) > distances.most_dense:
        rounds = _Rounds(distances, weight, np.inf if threshold is None else threshold)
        roots, joins = rounds.roots, list(rounds.run(count))
    names, groups = np.unique(roots, return_inverse=True)
    if len(names) > distances.most_dense:
        joins += rounds.span()
    else:
        among = distances.among(mean_operator(groups, weight, len(names)))
        later = _MeanDistance(among, np.bincount(groups, weight).astype(float)).joins()
        joins += [Join(int(names[kept]), int(names[gone]), cost) for kept, gone, cost in later]
    # A neighbour that was missed can make a join seem lower than one within its groups.
    heights = [0.0] * len(weight)
    for step, (kept, gone, cost) in enumerate(joins):
        heights[kept] = max(heights[kept], heights[gone], cost)
        joins[step] = Join(kept, gone, heights[kept])
    return sorted(joins, key=lambda join: join.cost)


class _MeanDistance(Linkage):
    """Lance and Williams' update of all the distances."""

    def __init__(self, distances: FloatArray, sizes: FloatArray) -> None:
        super().__init__(np.zeros((len(sizes), 0)), sizes)
        self.distances = distances

    def costs(self, groups: IntArray) -> FloatArray:
        return self.distances[groups]

    def join(self, kept: int, gone: int) -> None:
        sizes = self.sizes[[kept, gone]]
        joined = sizes / sizes.sum() @ self.distances[[kept, gone]]
        self.distances[kept] = self.distances[:, kept] = joined
        super().join(kept, gone)


class _Rounds:
    """Groups of rows, each known by its lowest row, and the edges between them."""

    def __init__(self, distances: Distances, weight: FloatArray, threshold: float) -> None:
        self.distances, self.weight, self.threshold = distances, weight, threshold
        self.roots = np.arange(len(weight))
        first, second, costs = distances.near_pairs()
        self.first, self.second, kept = self._distinct(first, second)
        self.costs = costs[kept]
        self.near = self.first, self.second, self.costs

    def _distinct(self, first: IntArray, second: IntArray) -> tuple[IntArray, IntArray, IntArray]:
        """Return each pair of two different groups once, and its position in the input."""
        low, high = np.minimum(first, second).astype(np.int64), np.maximum(first, second)
        kept = np.unique(low * len(self.roots) + high, return_index=True)[1]
        kept = kept[low[kept] != high[kept]]
        return low[kept], high[kept].astype(np.int64), kept

    def run(self, count: int) -> Iterator[Join]:
        """Join groups until `count` are left, or few enough to compare all, or none is near."""
        n_left = len(self.roots)
        for _ in range(_MOST_ROUNDS):
            # No join brings two groups nearer than their nearest parts were.
            self._keep(self.costs < self.threshold)
            if n_left <= max(count, self.distances.most_dense) or len(self.costs) == 0:
                return
            edges = self._mutual_edges(n_left - count)
            kept, gone = self.first[edges], self.second[edges]
            yield from map(Join, kept.tolist(), gone.tolist(), self.costs[edges].tolist())
            self._join(kept, gone)
            n_left -= len(edges)

    def _keep(self, is_kept: BoolArray) -> None:
        self.first, self.second = self.first[is_kept], self.second[is_kept]
        self.costs = self.costs[is_kept]

    def _mutual_edges(self, n_wanted: int) -> IntArray:
        """Return the edges that are the cheapest of both ends, and surely among the next joins."""
        least, best = np.full(len(self.roots), np.inf), np.full(len(self.roots), -1)
        for ends in (self.first, self.second):
            np.minimum.at(least, ends, self.costs)
        is_mutual = (self.costs == least[self.first]) & (self.costs == least[self.second])
        # Tied edges take turns at random. In their own order they would join one to a round.
        edges = np.random.default_rng(0).permutation(np.flatnonzero(is_mutual))
        turns = np.arange(len(edges))
        for ends in (self.first, self.second):
            np.maximum.at(best, ends[edges], turns)
        edges = edges[(best[self.first[edges]] == turns) & (best[self.second[edges]] == turns)]
        # There are fewer joins below any cost than groups that have an edge below it.
        limit = np.partition(least, n_wanted)[n_wanted]
        return np.asarray(edges[self.costs[edges] <= limit][:n_wanted])

    def _join(self, kept: IntArray, gone: IntArray) -> None:
        renamed, is_changed = np.arange(len(self.roots)), np.zeros(len(self.roots), bool)
        renamed[gone], is_changed[kept], is_changed[gone] = kept, True, True
        self.roots[:] = renamed[self.roots]
        is_stale = is_changed[self.first] | is_changed[self.second]
        stale = renamed[self.first[is_stale]], renamed[self.second[is_stale]]
        first, second, _ = self._distinct(*stale)
        self._keep(~is_stale)
        if len(first) == 0:
            return
        names, ends = np.unique([first, second], return_inverse=True)
        places = np.full(len(self.roots), len(names))
        places[names] = np.arange(len(names))
        means = mean_operator(places[self.roots], self.weight, len(names) + 1)[:-1]
        costs = self.distances.between(means, *ends.reshape(2, -1))
        self.first, self.second = np.append(self.first, first), np.append(self.second, second)
        self.costs = np.append(self.costs, costs)

    def span(self) -> list[Join]:
        """Join the groups that are left by single linkage, above all the joins so far."""
        first, second, costs = self.near
        order, names = np.argsort(costs, kind="stable"), np.unique(self.roots)
        floor = self.threshold if self.threshold < np.inf else self.costs.min(initial=costs.max())
        top = max(float(costs.max(initial=0.0)), floor)
        # The last edges join the islands.
        first = np.append(self.roots[first[order]], np.full(len(names), names[0]))
        first, second, kept = self._distinct(first, np.append(self.roots[second[order]], names))
        costs = np.append(costs[order], np.full(len(names), top)).clip(floor)
        pairs, shape = (first.astype(np.int32), second.astype(np.int32)), (len(self.roots),) * 2
        tree = csgraph.minimum_spanning_tree(sparse.csr_array((kept + 1.0, pairs), shape)).tocoo()
        sets, joins = DisjointSet(names.tolist()), []
        for edge in np.argsort(tree.data):
            a, b = sets[int(tree.row[edge])], sets[int(tree.col[edge])]
            sets.merge(a, b)
            joins.append(Join(sets[a], a + b - sets[a], float(costs[int(tree.data[edge]) - 1])))
        return joins
