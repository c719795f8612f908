"""The `Hierarchy`: micro-clusters of the rows, joined two at a time by their links on the graph.

Level k is where k groups are left. A curve is an array whose entry k belongs to level k.
"""

from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, dense, indicators, mean_operator
from maxmargin.cluster.geometry.graph import Graph
from maxmargin.cluster.geometry.linkage import AverageLinkage, Join, groups_after, roots_after
from maxmargin.cluster.tuning import TUNING


class Cuts(NamedTuple):
    """Curves of how the graph's links fare. A group's volume is its share of all the links."""

    conductance: FloatArray  # the groups' mean share of links that leave, over that by chance
    coverage: FloatArray  # the share of all the links that stay within a group
    entropy: FloatArray  # -log Σ volume², which is log k for equal groups

    def merit(self, power: float) -> FloatArray:
        """Return coverage ** power × entropy. A higher power favours a coarser level."""
        return np.asarray(self.coverage**power * self.entropy)


@dataclass(frozen=True)
class Hierarchy:
    """Each row's micro-cluster, and the joins of those from the finest level to the coarsest."""

    micro: IntArray
    joins: list[Join]

    @classmethod
    def build(
        cls, graph: Graph, points: FloatArray, micro: IntArray, rng: np.random.Generator
    ) -> "Hierarchy":
        """Join by average linkage. Each time half of the groups are gone, single rows move to
        lower the normalised cut, which mends the seams between micro-clusters.
        """
        micro, joins = graph.refine(micro, TUNING.level_rounds, rng), list[Join]()
        roots: IntArray = np.arange(micro.max() + 1)  # A group goes by one of its micro-clusters.
        while len(names := np.unique(roots)) > 1:
            groups = np.searchsorted(names, roots)
            if joins:
                moved = graph.refine(groups[micro], TUNING.level_rounds, rng)
                micro = _follow_moves(graph, micro, groups, moved)
            step = list(islice(link_groups(graph, points, groups[micro]).joins(), len(names) // 2))
            joins += [Join(int(names[kept]), int(names[gone]), cost) for kept, gone, cost in step]
            roots = names[roots_after(step, len(names))[groups]]
        return cls(micro, joins)

    @property
    def size(self) -> int:
        """The number of micro-clusters."""
        return len(self.joins) + 1

    def labels(self, k: int) -> IntArray:
        """Return each row's group at a level."""
        return groups_after(self.joins[: max(self.size - k, 0)], self.size)[self.micro]

    def cuts(self, graph: Graph) -> Cuts:
        """Measure every level."""
        links = graph.between(self.micro, self.size)
        links /= links.sum()
        volumes, is_left = links.sum(axis=1), np.ones(self.size, bool)
        curves = np.zeros((3, self.size + 1))
        for k, (kept, gone, _) in zip(range(self.size, 1, -1), self.joins, strict=True):
            inside, sizes = links.diagonal()[is_left], volumes[is_left]
            leaving = np.maximum(1 - inside / sizes, 0.0) / np.maximum(1 - sizes, 1e-12)
            curves[:, k] = leaving.mean(), inside.sum(), -np.log(sizes @ sizes)
            links[kept] += links[gone]
            links[:, kept] += links[:, gone]
            volumes[kept], is_left[gone] = volumes[kept] + volumes[gone], False
        return Cuts(*curves)


def link_groups(graph: Graph, points: FloatArray, labels: IntArray) -> AverageLinkage:
    """Return the average linkage of some groups of the rows."""
    count = int(labels.max()) + 1
    centres = mean_operator(labels, graph.degrees, count) @ points
    return AverageLinkage(graph.between(labels, count), centres)


def _follow_moves(graph: Graph, micro: IntArray, groups: IntArray, moved: IntArray) -> IntArray:
    """Give each row that changed its group the best linked micro-cluster there. None is emptied."""
    rows, followed = np.flatnonzero(moved != groups[micro]), micro.copy()
    links = dense(graph.links[rows] @ indicators(micro, len(groups))) * (
        groups == moved[rows, None]
    )
    followed[rows] = np.where(links.any(axis=1), links.argmax(axis=1), micro[rows])
    is_emptied = np.bincount(micro[followed == micro], minlength=len(groups)) == 0
    return np.where(is_emptied[micro], micro, followed)
