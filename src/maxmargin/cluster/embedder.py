"""How a fit compares rows: by its metric and its kernel. `views` does that for several."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    find_origin,
    shift,
    squared_distances,
)
from maxmargin.cluster import recipes
from maxmargin.cluster.geometry.average_linkage import Distances, RowDistances
from maxmargin.cluster.geometry.kernel_space import AutomaticKernel
from maxmargin.cluster.geometry.projection import Equalize
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.geometry.sample import drop_extreme_rows, sample_rows
from maxmargin.cluster.recipes import Embedding, Recipe
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.views import View
from maxmargin.rows.sampling import Sample, thin
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Chain, Node, Normalize
from maxmargin.scoring.pairwise import NearestMember


@dataclass(frozen=True)
class Embedder:
    """Takes a sample to its embedding, and on to its geometry."""

    kernel: Kernel
    metric: Node  # what is done to the rows so that Euclidean distances serve the metric
    equalize: Equalize
    seed: int
    n_jobs: int | None
    sample_size: int | None = field(default=None, kw_only=True)  # None lets the recipe decide

    @property
    def has_coordinates(self) -> bool:
        """Whether a row can be placed and compared without the others."""
        return True

    @property
    def finds_small_groups(self) -> bool:
        """Whether clusters follow plain distances, by which rare and small groups are found."""
        return isinstance(self.kernel, AutomaticKernel)

    @property
    def is_euclidean(self) -> bool:
        """Whether rows are compared by their plain distances."""
        is_flat = self.finds_small_groups or self.kernel.is_linear
        return type(self) is Embedder and is_flat and not self.changes_units

    def draw(self, source: RowSource, k: int, emphasis: FloatArray | None) -> Sample:
        """Draw the rows from which up to k clusters are learned."""
        usual = max(TUNING.drawn_rows, TUNING.rows_per_cluster * k, self.kernel.n_landmarks or 0)
        return sample_rows(source, self.sample_size or usual, k, self.seed, emphasis)

    @property
    def changes_units(self) -> bool:
        """Whether prepared rows have lost their lengths."""
        return isinstance(self.metric, Normalize)

    def prepare(self, drawn: Sample, k: int) -> Sample:
        """Return the rows to learn from: as directions under cosine, or else less extreme ones."""
        if self.changes_units:
            return drawn.transformed(self.metric)
        return drop_extreme_rows(drawn, [View(self.kernel)], k, self.n_jobs)

    def embed(self, sample: Sample, k: int) -> Embedding:
        """Return the coordinates in which to find k clusters among prepared rows."""
        sample = thin(sample, max(TUNING.drawn_rows, TUNING.rows_per_cluster * k), self.seed)
        return recipes.embed(sample, self.kernel, k, self.seed, self.n_jobs, self.equalize)

    def with_automatic_kernel(self) -> "Embedder":
        """Return the embedder that counts the clusters, whichever kernel draws their boundaries."""
        is_automatic = isinstance(self.kernel, AutomaticKernel)
        return self if is_automatic else replace(self, kernel=AutomaticKernel())

    def count_kept(self, sample: Sample, recipe: Recipe, k: int) -> int:
        """Return how many of the prepared rows their recipe and k clusters need in the graph."""
        if recipe.is_planar or self.sample_size:
            return len(sample)
        by_width = min(TUNING.rows_per_column * sample.X.shape[1], TUNING.drawn_rows)
        count = max(TUNING.least_rows, by_width, TUNING.rows_per_cluster * k)
        return len(sample) if count > 0.95 * len(sample) else count  # A copy would cost more.

    def geometry(self, sample: Sample, embedding: Embedding, k: int) -> Geometry:
        """Return the geometry of some of the prepared rows."""
        size, similarity = self.count_kept(sample, embedding.recipe, k), embedding.recipe.similarity
        n_micro = max(TUNING.most_micro, 3 * k)
        return Geometry.of(
            sample, size, embedding.tree, similarity, self.seed, self.n_jobs, n_micro
        )

    def distances(self, sample: Sample, threshold: float | None) -> Distances:
        """Return the distances of rows that have been through the metric."""
        return RowDistances(sample.X, self.changes_units, self.n_jobs)

    def distances_from(self, rows: Matrix, some: IntArray) -> FloatArray:
        """Return the distances from some of the rows to all of them."""
        rows = self.metric(rows)
        rows = shift(rows, find_origin(rows[some]))
        return np.sqrt(squared_distances(rows[some], rows))

    def nearest_member(self, sample: Sample, labels: IntArray) -> Node:
        """Return the node that gives any row the cluster of the nearest of those rows."""
        return chain(self.metric, NearestMember(labels, sample.X))

    def comparison(self, embedding: Callable[[], Embedding]) -> Node:
        """Return the coordinates of prepared rows in which outliers are judged.

        They are not the embedding's, whose few components drop what sets an outlier apart.
        """
        return Chain()
