"""Packing under one more rule: each group is one piece of a graph."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, indicators
from maxmargin.cluster.constraints.annealing import Adjacency
from maxmargin.cluster.constraints.compact.places import find_detached
from maxmargin.cluster.constraints.limits import Limit
from maxmargin.cluster.constraints.packing import Attempt, Movable, Packer
from maxmargin.cluster.constraints.relaxation import Scorer, in_tiles
from maxmargin.cluster.constraints.shortlists import Shortlists


def join_strays(
    graph: Matrix, labels: IntArray, weights: FloatArray, fixed_labels: IntArray
) -> IntArray:
    """Give each detached site, and each with the label -1, to the group of most of its neighbours.

    Known sites stay where they are, and count for more than any others in their group.
    """
    is_known, k = fixed_labels >= 0, int(labels.max()) + 1
    is_stray = find_detached(graph, labels, weights + is_known * (weights.sum() + 1)) | (labels < 0)
    labels, left = labels.copy(), np.flatnonzero(is_stray & ~is_known)
    owners = np.where(is_stray, k, labels)
    while len(left):
        near = graph[left]
        votes = sparse.csr_array((near.data, owners[near.indices], near.indptr), (len(left), k + 1))
        votes.sum_duplicates()
        votes = votes[:, :k]
        if not (is_reached := np.diff(votes.indptr) > 0).any():
            owners = np.where(is_known, labels, owners)
            continue  # Detached known sites surround the rest, so now those vote too.
        labels[left[is_reached]] = np.ravel(votes[is_reached].argmax(axis=1))
        owners[left[is_reached]], left = labels[left[is_reached]], left[~is_reached]
    return labels


class ConnectedPacker(Packer):
    """A row moves only to a group that it touches, and only if its own stays in one piece."""

    def __init__(
        self, limits: Sequence[Limit], fixed_labels: IntArray, seed: int, graph: Matrix
    ) -> None:
        super().__init__(limits, fixed_labels, seed)
        self.graph = graph

    def _start(self, score: Scorer, labels: IntArray, failures: list[IntArray]) -> IntArray:
        if failures:  # Borders move only a few steps in one attempt.
            return failures[-1]
        labels, lower = labels.copy(), np.sum([limit.lower for limit in self.limits], axis=0)
        # A group that needs rows and has none starts from the site that loses least by joining it.
        for group in np.setdiff1d(np.flatnonzero(lower), labels):
            spare = np.flatnonzero((np.bincount(labels)[labels] > 1) & (self.fixed_labels < 0))
            if len(spare):
                parts = map(score, in_tiles(spare, len(lower)))
                losses = np.concatenate([part.max(axis=1) - part[:, group] for part in parts])
                labels[spare[losses.argmin()]] = group
        return join_strays(self.graph, labels, self.limits[0].amounts, self.fixed_labels)

    def _movable(self, score: Scorer, labels: IntArray, attempt: Attempt) -> Movable:
        """List, for each row near a border, the groups that short walks from it reach most."""
        prices, sizes = self.relaxed.prices, self.relaxation.sizes
        reach = indicators(labels, len(prices))
        for _ in range(attempt.n_steps):
            reach = reach + self.graph @ reach
        rows = np.flatnonzero((np.diff(reach.indptr) > 1) & (self.fixed_labels < 0))
        length = min(attempt.length, int(np.diff(reach.indptr).max()))
        parts, margins = [], [np.empty(0)]
        for some in in_tiles(rows, len(prices)):
            near = Shortlists.of_best(reach[some].toarray(), 0 * prices, length, labels[some])
            parts.append(near.with_scores(score(some)))
            values = parts[-1].scores + sizes[some, None] * prices[near.clusters]
            is_own = near.clusters == labels[some, None]
            others = np.where(is_own | (near.scores == 0), -np.inf, values)
            margins.append(values[is_own] - others.max(axis=1))
        lists = Shortlists.join(parts) if parts else Shortlists.of_all(np.empty((0, len(prices))))
        adjacency = Adjacency.of(self.graph.indptr, self.graph.indices, rows, labels)
        return Movable(rows, lists, np.concatenate(margins), adjacency)
