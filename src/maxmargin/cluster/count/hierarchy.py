"""Small pieces of the rows, joined two at a time. Level k is where k groups are left.

A curve is an array whose entry k belongs to level k. Its first two entries mean nothing.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, dense, mean_operator
from maxmargin.cluster.automatic.describe import NARROW, Description
from maxmargin.cluster.automatic.k_means import split_into_pieces
from maxmargin.cluster.automatic.merging import AverageLinkage, Join, WardLinkage, groups_after
from maxmargin.cluster.automatic.tuning import TUNING


@dataclass(frozen=True)
class Hierarchy:
    """Each row's piece, and the joins from the finest level to the coarsest."""

    rows: Description
    pieces: IntArray
    joins: list[Join]

    @classmethod
    def by_distance(cls, rows: Description, points: FloatArray, pieces: IntArray) -> "Hierarchy":
        """Join by Ward's rule."""
        sizes = np.asarray(np.bincount(pieces, rows.shares), np.float64)
        centres = mean_operator(pieces, rows.shares, len(sizes)) @ points
        return cls(rows, pieces, list(WardLinkage(centres, sizes).joins()))

    @classmethod
    def by_links(cls, rows: Description, n_pieces: int) -> "Hierarchy":
        """Join by the mean link of the neighbour graph."""
        points = rows.points if rows.kind in NARROW else rows.smoothed
        pieces = split_into_pieces(points, rows.shares, n_pieces, rows.seed)
        pieces = rows.graph.refine(pieces, TUNING.level_rounds, np.random.default_rng(rows.seed))
        links = rows.graph.between(pieces, int(pieces.max()) + 1)
        return cls(rows, pieces, list(AverageLinkage(links).joins()))

    @property
    def n_pieces(self) -> int:
        return len(self.joins) + 1

    @property
    def costs(self) -> FloatArray:
        """The curve of the cost of the join that ends each level."""
        return np.array([0.0, 0.0, *(join.cost for join in reversed(self.joins))])

    def labels(self, k: int) -> IntArray:
        """Return each row's group at a level."""
        return groups_after(self.joins[: self.n_pieces - k], self.n_pieces)[self.pieces]

    @cached_property
    def cuts(self) -> "Cuts":
        """How the graph's links fare at every level."""
        links = dense(self.rows.graph.between(self.pieces, self.n_pieces))
        links /= links.sum()
        volumes, is_left = links.sum(axis=1), np.ones(self.n_pieces, bool)
        curves = np.ones((4, self.n_pieces + 1))
        for k, (kept, gone, _) in zip(range(self.n_pieces, 1, -1), self.joins, strict=True):
            inside, sizes = links.diagonal()[is_left], volumes[is_left]
            leaks = np.maximum(1 - inside / sizes, 0.0) / np.maximum(1 - sizes, 1e-12)
            curves[:, k] = leaks.mean(), leaks.max(), inside.sum(), sizes @ sizes
            links[kept] += links[gone]
            links[:, kept] += links[:, gone]
            volumes[kept], is_left[gone] = volumes[kept] + volumes[gone], False
        return Cuts(*curves)


@dataclass(frozen=True)
class Cuts:
    """Curves. A group's leak is the share of its links that leave it, over an arbitrary group's."""

    mean_leak: FloatArray
    worst_leak: FloatArray
    inside: FloatArray  # the share of all the links that stay within a group
    by_chance: FloatArray  # the share that would, if they were drawn at random
