"""The first stage: what kind of rows these are, and what the later stages know of them."""

from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, join_columns, squared_norms
from maxmargin.cluster.automatic.graph import Graph
from maxmargin.cluster.automatic.hollows import has_hollows, is_striped
from maxmargin.cluster.automatic.nearest import nearest_others
from maxmargin.cluster.automatic.projection import Projection, fit_projection
from maxmargin.cluster.automatic.spanning_tree import SpanningTree, Split
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.kernels.neighbors import Neighbors
from maxmargin.rows.sampling import Sample, thin
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Node, Normalize

_SHAPE_COLUMNS = 3


class Kind(Enum):
    """What the rows are. It decides which ways of clustering them are tried."""

    CATEGORIES = "categories"  # Two-valued columns hold much of the variance.
    SHAPE = "a shape"  # Three components hold all but some faint noise, and there are hollows.
    CLOUD = "a cloud"  # The same, without hollows or with those of rounding.
    WORDS = "words"  # The rows are mostly empty, and no few components describe them.
    VECTORS = "vectors"  # The rows are wide and about equally long, so their directions matter.
    TABLE = "a table"


NARROW = Kind.SHAPE, Kind.CLOUD


@dataclass(frozen=True)
class Space:
    """The coordinates in which clusters are sought, of a total variance of at most 1."""

    tree: Node
    kind: Kind
    is_of_views: bool = False  # Then it weighs the columns, and they cannot be compared as given.

    @property
    def for_distances(self) -> Node:
        """The coordinates to compare rows in. A document's length says only how typical it is."""
        return chain(self.tree, Normalize()) if self.kind is Kind.WORDS else self.tree


def find_space(sample: Sample, k: int, seed: int, equalize: bool = True) -> Space:
    """Return the principal components that suit the rows and k clusters, and the rows' kind."""
    projection = fit_projection(sample, TUNING.vector_components, seed, equalize)
    kind = _kind_of(sample, projection, seed)
    rank = max(TUNING.table_components, 2 * k + 1)
    if kind in (Kind.WORDS, Kind.VECTORS):
        rank = TUNING.vector_components
    return Space(projection.leading(_SHAPE_COLUMNS if kind in NARROW else rank), kind)


def _kind_of(sample: Sample, projection: Projection, seed: int) -> Kind:
    X, variances = sample.X, projection.variances
    if projection.is_categorical:
        return Kind.CATEGORIES
    held, rest = variances[:_SHAPE_COLUMNS].sum(), variances[_SHAPE_COLUMNS:].max(initial=0.0)
    if held > TUNING.shape_share and rest < TUNING.shape_rest:
        points = projection.leading(_SHAPE_COLUMNS)(X)
        dimension = int(np.count_nonzero(variances >= TUNING.shape_rest))
        is_hollow = has_hollows(points, sample.shares, dimension, seed)
        return Kind.SHAPE if is_hollow and not is_striped(sample, points) else Kind.CLOUD
    is_diffuse = variances[: TUNING.table_components].sum() < TUNING.diffuse_share
    if is_diffuse and 3 * (X != 0).sum() < X.shape[0] * X.shape[1]:
        return Kind.WORDS
    lengths, mean = np.sqrt(squared_norms(X)), sample.shares @ X
    spread = np.sqrt(max(sample.shares @ lengths**2 - mean @ mean, 0.0))
    is_typical = np.abs(lengths - np.median(lengths)) < TUNING.length_spread * spread
    is_wide = len(variances) == TUNING.vector_components
    return Kind.VECTORS if is_wide and sample.shares @ is_typical > 0.9 else Kind.TABLE


@dataclass(frozen=True)
class Description:
    """The rows from which clusters are learned. What is derived from them is made on first need."""

    kind: Kind
    sample: Sample  # in the columns that the space reads
    points: FloatArray  # (n_rows, rank); the same rows, in the space
    drawn: Sample  # all the rows that were drawn, in the space
    k: int
    seed: int
    n_jobs: int | None

    @classmethod
    def of(
        cls, sample: Sample, space: Space, k: int, seed: int, n_jobs: int | None
    ) -> "Description":
        """Keep as many of the rows as their kind needs. A narrow gap in a shape needs them all."""

        def project(X: Matrix) -> FloatArray:
            return np.asarray(ArraySource(X, n_jobs=n_jobs).map_rows(space.tree))

        kept, drawn = sample, replace(sample, X=project(sample.X))
        if space.kind not in NARROW:
            by_width = min(TUNING.rows_per_column * sample.X.shape[1], TUNING.drawn_rows)
            size = max(TUNING.least_rows, by_width, TUNING.rows_per_cluster * k)
            kept = thin(sample, size, seed, None if sample.y is None else sample.y >= 0)
        points = drawn.X if len(kept) == len(drawn) else project(kept.X)
        return cls(space.kind, kept, points, drawn, k, seed, n_jobs)

    @classmethod
    def whole(cls, sample: Sample, space: Space, seed: int, n_jobs: int | None) -> "Description":
        """Keep all the rows, with no count of clusters in view."""
        drawn = replace(sample, X=np.asarray(space.tree(sample.X)))
        return cls(space.kind, sample, drawn.X, drawn, 1, seed, n_jobs)

    def for_count(self, k: int) -> "Description":
        """Return the same rows for k clusters, without a second search for their neighbours."""
        rows = replace(self, k=k)
        if "neighbors" in vars(self):
            near, count = self.neighbors, rows._n_neighbors  # noqa: SLF001
            vars(rows)["neighbors"] = Neighbors(near.indices[:, :count], near.distances[:, :count])
        return rows

    @property
    def _n_neighbors(self) -> int:
        return int(
            np.clip(len(self.points) // (2 * self.k), TUNING.core_neighbor, TUNING.neighbors)
        )

    @cached_property
    def shares(self) -> FloatArray:
        return self.sample.shares

    @cached_property
    def neighbors(self) -> Neighbors:
        """Each row's nearest others: never so many that they must reach beyond its cluster."""
        places: Matrix = self.points
        if self.kind in (Kind.WORDS, Kind.VECTORS):
            # Rare words tell which documents are alike, and the components have lost those.
            places = Normalize()(self.sample.X if self.kind is Kind.WORDS else places)
            if (is_empty := squared_norms(places) == 0).any():  # It would be near to every row.
                places = join_columns([places, 1.0 * is_empty[:, None]])
        return nearest_others(places, self._n_neighbors, self.n_jobs)

    @cached_property
    def graph(self) -> Graph:
        return Graph.of(self.neighbors, self.shares)

    @cached_property
    def smoothed(self) -> FloatArray:
        """The points, each drawn towards its neighbours."""
        return self.graph.smooth(self.points, TUNING.smoothing_steps)

    @cached_property
    def spanning_tree(self) -> SpanningTree:
        return SpanningTree.of(self.points, self.neighbors)

    @cached_property
    def gaps(self) -> Split:
        """The k pieces that the tree's widest gaps part."""
        return self.spanning_tree.split(self.shares, self.k)

    def sizes(self, labels: IntArray) -> FloatArray:
        """Return each cluster's share of the weight."""
        return np.asarray(np.bincount(labels, self.shares, self.k), np.float64)

    def fills(self, labels: IntArray) -> bool:
        """Say whether the labels leave no cluster empty."""
        return bool(np.bincount(labels, minlength=self.k).all())
