"""Candidates: labellings of the sample, each from its own idea of what a cluster is."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, find_origin, mean_operator, shift
from maxmargin.cluster.boundaries import CENTRES, Boundary
from maxmargin.cluster.geometry import k_means as km
from maxmargin.cluster.geometry.linkage import CutLinkage
from maxmargin.cluster.geometry.record import Geometry, fills
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.centres import nearest_centres
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Node, Normalize
from maxmargin.scoring.winners import Winners


@dataclass(frozen=True)
class Candidate:
    """The labels of some rows, and how to fit a boundary to them.

    Selection, known labels and constraints each take a candidate and return one.
    """

    name: str
    rows: Sample  # in the coordinates that the boundary reads
    labels: IntArray
    k: int
    boundary: Boundary
    cost: float = np.nan  # as `select.cost_of` gives it, if it was compared with another
    prices: FloatArray | None = None  # near those that make all the rows meet the size bounds
    assigned: IntArray | None = None  # the labels of all the rows, where loads have decided them
    loyalty: float = 0.0  # in an update, added to the score of each row's previous cluster

    @classmethod
    def on(
        cls, geometry: Geometry, name: str, labels: IntArray, k: int, boundary: Boundary
    ) -> "Candidate":
        """Return a candidate for the rows of a geometry."""
        sample, rank = geometry.sample, geometry.points.shape[1]
        boundary = boundary.affordable(k, rank, sample.X.shape[1])
        rows = sample if boundary.reads_columns else replace(sample, X=geometry.points)
        return cls(f"{name}, {boundary.name}", rows, labels, k, boundary)

    @classmethod
    def of_tree(cls, geometry: Geometry, name: str, tree: Node) -> "Candidate":
        """Return the candidate of a settled boundary, which reads the rows' own columns."""
        rows, boundary = geometry.sample, Boundary(name, lambda *_: tree, reads_columns=True)
        return cls(name, rows, Winners(tree)(rows.X), tree(rows.X[:1]).shape[1], boundary)

    @cached_property
    def scorer(self) -> Node:
        """The fitted boundary."""
        return self.fit(self.labels)

    def scorer_of_rows(self, geometry: Geometry) -> Node:
        """Return the boundary for rows that the geometry has not embedded yet."""
        return self.scorer if self.boundary.reads_columns else chain(geometry.embed, self.scorer)

    def fit(self, labels: IntArray) -> Node:
        """Fit the same kind of boundary to other labels of the same rows."""
        return self.boundary.fit(self.rows.X, self.rows.shares, labels, self.k)

    def with_scorer(self, scorer: Node) -> "Candidate":
        """Return the candidate whose boundary is settled."""
        return replace(self, boundary=replace(self.boundary, fit=lambda *_: scorer))

    @property
    def is_compact(self) -> bool:
        """Whether each row simply goes to the nearest centre."""
        return self.boundary is CENTRES

    @property
    def fixed_labels(self) -> IntArray | None:
        """Each row's known cluster or -1, if any is known. Those fix the clusters' numbers."""
        return None if self.rows.y is None or self.rows.y.max() < 0 else self.rows.y


# Each of these labels a geometry's rows from 0 to k - 1. On odd rows it may leave a cluster empty.
Labeller = Callable[[Geometry, int], IntArray]


def k_means(geometry: Geometry, k: int) -> IntArray:
    """Minimise the sum of squared distances to the clusters' means."""
    return km.k_means(geometry.points, geometry.shares, k, geometry.seed, geometry.step_jobs)


def k_means_of_columns(geometry: Geometry, k: int) -> IntArray:
    """Run k-means on the rows as they were given, before a kernel embedded them."""
    X = geometry.sample.X
    X = shift(X, find_origin(X[:: 1 + X.shape[0] // 1000]))
    return km.k_means(X, geometry.shares, k, geometry.seed)


def smoothed_k_means(geometry: Geometry, k: int) -> IntArray:
    """Run k-means on the directions of the points, after diffusion on the graph."""
    return km.k_means(Normalize()(geometry.smoothed), geometry.shares, k, geometry.seed)


def hierarchy_level(geometry: Geometry, k: int) -> IntArray:
    """Take a level of the hierarchy, then move rows to lower the cut."""
    return geometry.refine(_level_of_size(geometry, k, TUNING.least_part))


def communities(geometry: Geometry, k: int) -> IntArray:
    """Take a level of the hierarchy, then move rows to raise the modularity, as Leiden does."""
    return geometry.refine(_level_of_size(geometry, k, TUNING.least_community), by_modularity=True)


def _level_of_size(geometry: Geometry, k: int, least: float) -> IntArray:
    """Return the coarsest level that has k groups with `least` of an even share.

    Tiny islands would otherwise stay clusters while real ones are joined. They go to the nearest.
    """
    hierarchy, shares = geometry.hierarchy, geometry.shares
    sizes, level = np.bincount(hierarchy.micro, shares), k
    for n_left, (kept, gone, _) in zip(
        range(hierarchy.size, k - 1, -1), hierarchy.joins, strict=False
    ):
        level = n_left if np.count_nonzero(sizes >= least / k) == k else level
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0.0
    labels = hierarchy.labels(level)
    largest = np.argsort(-np.bincount(labels, shares), kind="stable")[:k]
    centres = mean_operator(labels, shares, labels.max() + 1) @ geometry.points
    homes = nearest_centres(centres, centres[largest])[0]
    homes[largest] = np.arange(len(largest))
    return np.asarray(homes[labels])


def dense_regions(geometry: Geometry, k: int) -> IntArray:
    """Cut the spanning tree where rows are sparsest, then move rows to lower the graph's cut."""
    return geometry.refine(geometry.spanning_tree.split(geometry.shares, k).labels)


def merged_regions(geometry: Geometry, k: int) -> IntArray:
    """Cut the tree into many parts and join them by the cut, which a thin bridge cannot mislead."""
    count = min(km.count_parts(k), len(geometry.points))
    parts = geometry.spanning_tree.split(geometry.shares, count).labels
    linkage = CutLinkage(geometry.graph.between(parts, count), np.zeros((count, 1)))
    return geometry.refine(linkage.merge(k)[parts])


def refine_on_all_drawn(candidate: Candidate, geometry: Geometry) -> Candidate:
    """Refine k-means on the whole sample, which steadies it on data without gaps."""
    k, rows = candidate.k, candidate.rows
    if (
        not candidate.is_compact
        or len(geometry.drawn) == len(rows)
        or not fills(candidate.labels, k)
    ):
        return candidate
    drawn, start = geometry.drawn_points, mean_operator(candidate.labels, rows.shares, k) @ rows.X
    moved = km.lloyd(drawn.X, drawn.shares, start).labels
    return replace(candidate, rows=drawn, labels=moved) if fills(moved, k) else candidate
