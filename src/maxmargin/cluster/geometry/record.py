"""The `Geometry` of a sample: its points, and one graph of their nearest neighbours."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, join_columns, squared_norms
from maxmargin.base.threads import THREADED_FROM, map_row_tiles, shared_property
from maxmargin.cluster.geometry.graph import Graph
from maxmargin.cluster.geometry.hierarchy import Cuts, Hierarchy
from maxmargin.cluster.geometry.k_means import micro_clusters
from maxmargin.cluster.geometry.spanning_tree import SpanningTree
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.neighbors import Neighbors
from maxmargin.kernels.row_search import nearest_others
from maxmargin.rows.sampling import Sample, thin
from maxmargin.scoring.nodes import Node, Normalize

# From the rows' columns and their points, to the coordinates in which neighbours are sought.
Similarity = Callable[[Matrix, FloatArray], Matrix]


def by_distance(columns: Matrix, points: FloatArray) -> Matrix:
    """Compare the points by Euclidean distance."""
    return points


def by_direction(columns: Matrix, points: FloatArray) -> Matrix:
    """Compare the points by cosine."""
    return _directions(points)


def by_words(columns: Matrix, points: FloatArray) -> Matrix:
    """Compare the columns by cosine. Rare words tell which texts are alike, and PCA loses those."""
    return _directions(columns)


def by_links(columns: Matrix, points: FloatArray) -> Matrix:
    """Compare nothing, since the columns are the links between the rows."""
    return points


def _directions(X: Matrix) -> Matrix:
    """Scale the rows to length 1. A row of zeros, which would be near to all, gets its own axis."""
    X = Normalize()(X)
    is_empty = squared_norms(X) == 0
    return join_columns([X, 1.0 * is_empty[:, None]]) if is_empty.any() else X


@dataclass(frozen=True)
class Geometry:
    """The rows from which clusters are learned. What is derived from them is made on first need."""

    sample: Sample  # in the columns that `embed` reads
    points: FloatArray  # (n_rows, rank); the same rows, embedded
    drawn: Sample  # all the rows that were drawn, of which `sample` may keep only some
    embed: Node
    similarity: Similarity
    seed: int
    n_jobs: int | None
    n_micro: int  # the most micro-clusters of the hierarchy

    @classmethod
    def of(
        cls,
        drawn: Sample,
        size: int,
        embed: Node,
        similarity: Similarity,
        seed: int,
        n_jobs: int | None,
        n_micro: int,
    ) -> "Geometry":
        """Keep `size` of the drawn rows, and those whose cluster is known."""
        kept = thin(drawn, size, seed, None if drawn.y is None else drawn.y >= 0)
        points = np.asarray(map_row_tiles(embed, kept.X, n_jobs))
        return cls(kept, points, drawn, embed, similarity, seed, n_jobs, n_micro)

    def with_micro_clusters(self, count: int) -> "Geometry":
        """Return the same rows and graph, whose hierarchy may have so many micro-clusters."""
        return self._replace(["neighbors", "graph", "smoothed"], n_micro=count)

    def without_columns(self) -> "Geometry":
        """Return a small geometry that has only the points, the graph and the hierarchy."""
        sample = replace(self.sample, X=self.points)
        return self._replace(["graph", "hierarchy"], sample=sample, drawn=sample)

    def _replace(self, kept: list[str], **changes: Any) -> "Geometry":
        other = replace(self, **changes)
        made = vars(self)  # Another thread may be adding to it, so it cannot be iterated over.
        vars(other).update({name: made[name] for name in kept if name in made})
        return other

    @property
    def is_graph(self) -> bool:
        """Whether the graph was given, and the points come from it."""
        return self.similarity is by_links

    @property
    def step_jobs(self) -> int | None:
        """The threads for work of many small steps."""
        return self.n_jobs if self.points.size >= THREADED_FROM else 1

    def has_room_for(self, k: int) -> bool:
        """Say whether its rows and its micro-clusters were sized for as many as k clusters."""
        return 3 * k <= self.n_micro

    def count_micro_clusters(self) -> int:
        """Return how many micro-clusters its rows can bear."""
        return min(max(len(self.points) // TUNING.micro_rows, TUNING.fewest_micro), self.n_micro)

    def refine(self, labels: IntArray, by_modularity: bool = False) -> IntArray:
        """Move single rows to lower the graph's normalised cut, or to raise its modularity."""
        rounds, rng = TUNING.refine_rounds * (1 + by_modularity), np.random.default_rng(self.seed)
        return self.graph.refine(labels, rounds, rng, by_modularity)

    @shared_property
    def shares(self) -> FloatArray:
        """The rows' weights, which sum to 1."""
        return self.sample.shares

    @shared_property
    def drawn_points(self) -> Sample:
        """All the drawn rows, embedded."""
        if len(self.drawn) == len(self.sample):
            return replace(self.sample, X=self.points)
        return replace(self.drawn, X=map_row_tiles(self.embed, self.drawn.X, self.n_jobs))

    @shared_property
    def neighbors(self) -> Neighbors:
        points = self.similarity(self.sample.X, self.points)
        return nearest_others(points, TUNING.neighbors, self.n_jobs, is_rough=True)

    @shared_property
    def graph(self) -> Graph:
        if self.is_graph:
            return Graph.of_links(self.sample.X, self.shares)
        # Among few rows, clusters are small, and 15 neighbours would reach beyond them.
        count = max(round(len(self.points) ** 0.5), TUNING.core_neighbor)
        return Graph.of(self.neighbors.first(min(count, TUNING.neighbors)), self.shares)

    @shared_property
    def smoothed(self) -> FloatArray:
        """The points after some steps of diffusion on the graph, which average out their noise."""
        return self.graph.smooth(self.points, TUNING.smoothing_steps)

    @shared_property
    def hierarchy(self) -> Hierarchy:
        """Micro-clusters are the cells of k-means on the smoothed points."""
        micro = micro_clusters(self.smoothed, self.shares, self.count_micro_clusters(), self.seed)
        return Hierarchy.build(self.graph, self.points, micro, np.random.default_rng(self.seed))

    @shared_property
    def cuts(self) -> Cuts:
        return self.hierarchy.cuts(self.graph)

    @shared_property
    def spanning_tree(self) -> SpanningTree:
        return SpanningTree.of(self.points, self.neighbors)


def fills(labels: IntArray, k: int) -> bool:
    """Say whether the labels leave none of k clusters empty."""
    return bool(np.bincount(labels, minlength=k).all())
