"""Coarser and finer clusters, which nest exactly with those of the fit.

Each fitted cluster is divided into leaves. A linkage first joins the leaves within the clusters,
and then the clusters. A row belongs to the best leaf of the cluster that `predict` gives it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.cluster.hierarchy import is_valid_linkage

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, mean_operator, tiles
from maxmargin.base.threads import serial_libraries
from maxmargin.cluster.candidates import Candidate
from maxmargin.cluster.count.choice import Counts
from maxmargin.cluster.count.round_clusters import lifetimes
from maxmargin.cluster.geometry.hierarchy import Hierarchy, link_groups
from maxmargin.cluster.geometry.k_means import micro_clusters
from maxmargin.cluster.geometry.linkage import Join, Linkage, WardLinkage, groups_after
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.recipes import Recipe
from maxmargin.cluster.tuning import TUNING
from maxmargin.scoring.build import centre_scores, chain
from maxmargin.scoring.nodes import Concatenate, Node
from maxmargin.scoring.winners import Winners

_MOST_SUGGESTED = 4
_MOST_LINKED = 3000  # leaves; the links between more would take too much memory
_TILE_CELLS = 2**19  # scores at a time


@dataclass(frozen=True)
class Levels:
    """The hierarchy of a fit, as a model keeps it."""

    leaves: Node | None  # scores a row for each leaf; None if the leaves are the clusters
    clusters: IntArray  # (n_leaves,), sorted; the fitted cluster of each leaf
    shares: FloatArray  # (n_leaves,); of the training rows' weight
    linkage: FloatArray  # (n_leaves - 1, 4), in SciPy's format
    suggested: list[int]  # counts, from coarse to fine

    def __post_init__(self) -> None:
        size = len(self.clusters)
        is_tree = self.linkage.shape == (size - 1, 4) and len(self.shares) == size
        is_tree = is_tree and (size == 1 or is_valid_linkage(self.linkage))
        if not (is_tree and np.array_equal(self.groups(self.clusters[-1] + 1), self.clusters)):
            raise ValueError("its levels do not fit its clusters")

    @cached_property
    def _joins(self) -> list[Join]:
        """Each group is known by its first leaf, so groups are numbered in the leaves' order."""
        firsts, joins = list(range(len(self.clusters))), []
        for left, right, height, _ in self.linkage.tolist():
            kept, gone = sorted([firsts[int(left)], firsts[int(right)]])
            firsts.append(kept)
            joins.append(Join(kept, gone, height))
        return joins

    def groups(self, count: int) -> IntArray:
        """Return each leaf's group, at the level that has `count` groups."""
        size = len(self.clusters)
        return groups_after(self._joins[: size - count], size)

    def label(self, X: Matrix, clusters: IntArray, count: int) -> IntArray:
        """Return the groups of some rows, from their fitted clusters. An outlier keeps its -1."""
        leaves: IntArray = np.searchsorted(self.clusters, clusters)  # for a coarser level, any leaf
        if self.leaves is not None and count > self.clusters[-1] + 1:
            leaves = _best_leaves(self.leaves, X, clusters, self.clusters)
        return np.where(clusters < 0, -1, self.groups(count)[leaves]).astype(np.int32)

    def with_clusters(self, shares: FloatArray, unscored: Node) -> "Levels":
        """Add clusters of one leaf each, which join last. `unscored` gives those leaves zeros."""
        assert self.leaves is not None
        size, added = len(self.clusters), np.arange(len(shares))
        joins = self._joins + [Join(0, size + int(leaf), 1.0) for leaf in added]
        return Levels(
            Concatenate([self.leaves, unscored]),
            np.append(self.clusters, self.clusters[-1] + 1 + added),
            np.append(self.shares * (1 - shares.sum()), shares),
            as_scipy(joins, np.array([join.cost for join in joins])),
            [count + len(shares) for count in self.suggested],
        )


def plan_levels(
    candidate: Candidate, geometry: Geometry, recipe: Recipe, metric: Node, wanted: Counts
) -> Callable[[], Levels]:
    """Return the function that finds a fit's levels. It holds on to as few rows as it can."""
    rows = geometry.sample.X if candidate.boundary.reads_columns else geometry.points
    geometry = geometry if recipe.reads_columns else geometry.without_columns()
    return partial(_find_levels, candidate.scorer, rows, geometry, recipe, metric, wanted)


def _find_levels(
    scorer: Node, rows: Matrix, geometry: Geometry, recipe: Recipe, metric: Node, wanted: Counts
) -> Levels:
    with serial_libraries():
        labels, points, shares = _fill_clusters(scorer, rows), geometry.points, geometry.shares
        leaves, clusters, leaf_scorer = _divide(labels, geometry, recipe)
        size, k = len(clusters), int(clusters[-1]) + 1
        centres = mean_operator(leaves, shares, size) @ points
        sizes = np.bincount(leaves, shares).astype(float)
        ward = partial(WardLinkage, centres, sizes)
        has_links = recipe.has_graph and recipe.criterion is not None and 1 < size <= _MOST_LINKED
        linkage: Linkage = link_groups(geometry.graph, points, leaves) if has_links else ward()
        hierarchy = Hierarchy(leaves, list(linkage.joins(within=clusters)))
        rises = _measure_rises(hierarchy.joins, ward())
        others = _lasting_levels(rises)
        if has_links and recipe.counts_on_graph:
            cuts = hierarchy.cuts(geometry.graph)
            others += [int(cuts.merit(power).argmax()) for power in TUNING.level_powers]
    others = [n for n in others if k > 1 and (n in wanted.allowed or not wanted.is_automatic)]
    total = float(shares @ ((points - shares @ points) ** 2).sum(axis=1)) or 1.0
    # A height is the share of the variance that lies within the groups after that join.
    heights = (1 - (rises.sum() - rises.cumsum()) / total).clip(0.0, 1.0)
    tree = chain(metric, geometry.embed, leaf_scorer)
    return Levels(tree, clusters, sizes, as_scipy(hierarchy.joins, heights), _suggest(k, others))


def _fill_clusters(scorer: Node, rows: Matrix) -> IntArray:
    """Label the rows. A cluster that wins none takes the one that it scores highest."""
    labels, k = Winners(scorer)(rows), scorer(rows[:1]).shape[1]
    for p in np.setdiff1d(np.arange(k), labels):
        scores = np.concatenate([scorer(rows[t])[:, p] for t in tiles(len(labels), k, _TILE_CELLS)])
        spare = np.flatnonzero(np.bincount(labels)[labels] > 1)
        labels[spare[scores[spare].argmax()]] = p
    return labels


def _divide(
    labels: IntArray, geometry: Geometry, recipe: Recipe
) -> tuple[IntArray, IntArray, Node]:
    """Return each row's leaf, each leaf's cluster, and the node that scores points for the leaves.

    A leaf starts as the rows that a micro-cluster has in one cluster, and ends as those it wins.
    """
    points, shares = geometry.points, geometry.shares
    if recipe.counts_on_graph and len(points) > 2:
        micro = geometry.hierarchy.micro
    else:
        micro = micro_clusters(points, shares, geometry.count_micro_clusters(), geometry.seed)
    codes, leaves = np.unique(labels.astype(np.int64) * len(points) + micro, return_inverse=True)
    clusters = codes // len(points)
    centres = mean_operator(leaves, shares, len(codes)) @ points
    won = _best_leaves(centre_scores(centres), points, labels, clusters)
    used, leaves = np.unique(won, return_inverse=True)
    return leaves, clusters[used], centre_scores(centres[used])


def _best_leaves(scorer: Node, X: Matrix, labels: IntArray, clusters: IntArray) -> IntArray:
    """Return the leaf that scores each row highest, among those of the row's cluster."""
    best = np.empty(len(labels), np.intp)
    for tile in tiles(len(labels), len(clusters), _TILE_CELLS):
        scores = np.nan_to_num(scorer(X[tile]))
        best[tile] = np.where(labels[tile, None] == clusters, scores, -np.inf).argmax(axis=1)
    return best


def _measure_rises(joins: list[Join], ward: WardLinkage) -> FloatArray:
    """Return the rise in the sum of squares at each join."""
    rises = np.empty(len(joins))
    for step, (kept, gone, _) in enumerate(joins):
        rises[step] = ward.cost(kept, gone)
        ward.join(kept, gone)
    return rises


def _lasting_levels(rises: FloatArray) -> list[int]:
    """Return the counts, best first, at which every later join costs far more than any earlier."""
    lives = lifetimes(np.minimum.accumulate(rises[::-1]), np.maximum.accumulate(rises)[::-1])
    order = np.argsort(-lives, kind="stable")
    return [int(k) for k in order if lives[k] > TUNING.suggested_lifetime]


def _suggest(k: int, others: list[int]) -> list[int]:
    """Return the fit's count, and the first few others that differ enough from those before."""
    counts = [k]
    for n in others:
        if n > 1 and all(max(n, m) >= TUNING.level_ratio * min(n, m) for m in counts):
            counts.append(n)
    return sorted(counts[:_MOST_SUGGESTED])


def as_scipy(joins: list[Join], heights: FloatArray) -> FloatArray:
    """Return the joins as rows of two node numbers, a height and a count of leaves."""
    size = len(joins) + 1
    nodes, counts, rows = list(range(size)), [1] * size, []
    for step, (kept, gone, _) in enumerate(joins):
        counts[kept] += counts[gone]
        rows.append([*sorted([nodes[kept], nodes[gone]]), heights[step], counts[kept]])
        nodes[kept] = size + step
    return np.array(rows, float).reshape(-1, 4)
