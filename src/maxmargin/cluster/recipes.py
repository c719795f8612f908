"""Every decision that depends on the kind of data: the table of recipes, and the test for each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import IntArray, squared_norms
from maxmargin.cluster import candidates
from maxmargin.cluster.boundaries import CENTRES, LINEAR, QUADRATIC, ROWS, VOTES, Boundary
from maxmargin.cluster.boundaries import WORDS as WORD_MEANS
from maxmargin.cluster.count.associations import rate_associations
from maxmargin.cluster.count.excess_mass import find_excess_mass
from maxmargin.cluster.count.graph_level import (
    Rating,
    rate_levels,
    rate_modularity,
    rate_parted_levels,
)
from maxmargin.cluster.geometry.hollows import has_hollows, is_striped
from maxmargin.cluster.geometry.kernel_space import (
    AutomaticKernel,
    count_components,
    kernel_components,
)
from maxmargin.cluster.geometry.projection import Equalize, Projection, fit_projection
from maxmargin.cluster.geometry.record import (
    Geometry,
    Similarity,
    by_direction,
    by_distance,
    by_links,
    by_words,
)
from maxmargin.cluster.select import Method
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.base import Kernel
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.nodes import Concatenate, Node

_PLANE = 3  # columns of a shape, at most


@dataclass(frozen=True, eq=False)
class Recipe:
    """How one kind of rows is clustered."""

    name: str
    methods: Sequence[Method]  # the candidates to try, from the plainest
    rank: int | None = None  # the principal components to keep; None lets them grow with k
    similarity: Similarity = by_distance  # by which neighbours are found
    criterion: Callable[[Geometry], Rating] | None = rate_parted_levels  # the merit of each count
    is_shuffled: bool = False  # whether its null model shuffles the columns, or is a Gaussian
    null_chance: float = TUNING.null_chance  # the log ratio of conductances that it may reach
    counts_with_noise: bool = False  # whether the count is taken before outliers are left out
    has_graph: bool = True  # False where the nearest neighbours are mostly ties
    boundaries: Sequence[Boundary] = (LINEAR, QUADRATIC, ROWS)  # to try for known labels
    forced_share: float = TUNING.forced_share  # If limits must move more, groups become compact.

    @property
    def is_planar(self) -> bool:
        """Whether it keeps up to three components, in which a narrow gap needs all the rows."""
        return self.rank == _PLANE

    @property
    def counts_on_graph(self) -> bool:
        """Whether its criterion rates the levels of the graph's hierarchy."""
        return self.has_graph and not self.is_planar

    @property
    def reads_columns(self) -> bool:
        """Whether it needs the rows as they were given, beside their points."""
        return self.similarity in (by_words, by_links)

    def methods_for(self, level: IntArray) -> list[Method]:
        """Return the methods that give a level of the hierarchy its boundary."""
        levels = candidates.hierarchy_level, candidates.communities
        own = [method for method in self.methods if method.label in levels]
        return [replace(method, label=lambda *_: level) for method in own]


_K_MEANS = Method("k-means", candidates.k_means, CENTRES)
_MIXTURE = Method(
    "k-means, Gaussian mixture", candidates.k_means, QUADRATIC, TUNING.mixture_threshold, True
)
_SMOOTHED = Method(
    "k-means of smoothed rows", candidates.smoothed_k_means, LINEAR, TUNING.smoothed_threshold
)
_HIERARCHY = Method(
    "graph hierarchy", candidates.hierarchy_level, QUADRATIC, TUNING.graph_threshold
)
_DENSE = Method("dense regions", candidates.dense_regions, ROWS, TUNING.gap_threshold)
_MERGED = Method("merged dense regions", candidates.merged_regions, ROWS, TUNING.gap_threshold)

CATEGORIES = Recipe("categories", [_K_MEANS], criterion=rate_associations, has_graph=False)
SHAPE = Recipe(
    "shape",
    [_K_MEANS, _MIXTURE, _DENSE, _MERGED],
    _PLANE,
    criterion=find_excess_mass,
    boundaries=[ROWS],
    counts_with_noise=True,
    null_chance=TUNING.shape_chance,
)
CLOUD = Recipe("cloud", [_K_MEANS, _MIXTURE], _PLANE, criterion=None)
WORDS = Recipe(
    "words",
    [replace(_SMOOTHED, boundary=WORD_MEANS)],
    TUNING.vector_components,
    by_words,
    rate_levels,
    is_shuffled=True,
)
VECTORS = Recipe(
    "vectors",
    [_K_MEANS, _SMOOTHED, replace(_HIERARCHY, threshold=TUNING.strict_threshold)],
    TUNING.vector_components,
    by_direction,
    rate_levels,
)
_CURVED = replace(_HIERARCHY, boundary=ROWS, threshold=TUNING.rows_threshold)
TABLE = Recipe("table", [_K_MEANS, _MIXTURE, _HIERARCHY, _CURVED])
NEIGHBOR_GRAPH = Recipe(
    "graph of neighbours",
    [replace(_HIERARCHY, boundary=VOTES)],
    similarity=by_links,
    criterion=rate_levels,
    boundaries=[VOTES],
)
NETWORK = replace(
    NEIGHBOR_GRAPH,
    name="network",
    methods=[Method("communities", candidates.communities, VOTES)],
    criterion=rate_modularity,
    null_chance=TUNING.network_chance,
)
# A named kernel keeps the form of its boundaries: they are flat among its features.
LINEAR_KERNEL = Recipe(
    "linear kernel",
    [
        _K_MEANS,
        replace(_MIXTURE, boundary=LINEAR, threshold=TUNING.strict_threshold),
        replace(_HIERARCHY, boundary=LINEAR, threshold=TUNING.strict_threshold),
    ],
    boundaries=[LINEAR],
    forced_share=0.0,
)
CURVED_KERNEL = Recipe(
    "curved kernel",
    [
        replace(_K_MEANS, label=candidates.k_means_of_columns),
        replace(_K_MEANS, name="kernel k-means"),
        replace(_HIERARCHY, boundary=LINEAR),
    ],
    boundaries=[LINEAR],
    forced_share=1.0,
)


@dataclass(frozen=True)
class Embedding:
    """The coordinates in which clusters are sought, of a total variance of about 1."""

    tree: Node
    recipe: Recipe


def embed(
    sample: Sample, kernel: Kernel, k: int, seed: int, n_jobs: int | None, equalize: Equalize
) -> Embedding:
    """Choose the recipe, and return the components that suit it and k clusters."""
    is_automatic = isinstance(kernel, AutomaticKernel)
    if not (is_automatic or kernel.is_linear):
        features = kernel_components(sample, kernel, k, seed, n_jobs, is_ridge=True)
        # The rows of one island of a graph kernel are all alike. A trace of the columns parts them.
        trace = fit_projection(sample, _PLANE, seed, False).leading(_PLANE, TUNING.tie_break)
        return Embedding(Concatenate([features, trace]), CURVED_KERNEL)
    rank = TUNING.vector_components if is_automatic else count_components(k)
    projection = fit_projection(sample, rank, seed, is_automatic and equalize, n_jobs)
    recipe = _recognise(sample, projection, seed) if is_automatic else LINEAR_KERNEL
    return Embedding(projection.leading(recipe.rank or count_components(k)), recipe)


def _recognise(sample: Sample, projection: Projection, seed: int) -> Recipe:
    X, variances = sample.X, projection.variances
    if projection.is_categorical:  # Two-valued columns hold much of the variance.
        return CATEGORIES
    held, rest = variances[:_PLANE].sum(), variances[_PLANE:].max(initial=0.0)
    if held > TUNING.shape_share and rest < TUNING.shape_rest:  # The rest is faint noise.
        points = projection.leading(_PLANE)(X)
        dimension = int(np.count_nonzero(variances >= TUNING.shape_rest))
        is_hollow = has_hollows(points, sample.shares, dimension, seed)
        return SHAPE if is_hollow and not is_striped(sample, points) else CLOUD
    is_diffuse = variances[: TUNING.table_components].sum() < TUNING.diffuse_share
    if is_diffuse and 3 * (X != 0).sum() < X.shape[0] * X.shape[1]:  # and mostly empty
        return WORDS
    lengths, mean = np.sqrt(squared_norms(X)), sample.shares @ X
    spread = np.sqrt(max(sample.shares @ lengths**2 - mean @ mean, 0.0))
    is_typical = np.abs(lengths - np.median(lengths)) < TUNING.length_spread * spread
    is_wide = len(variances) == TUNING.vector_components
    return VECTORS if is_wide and sample.shares @ is_typical > 0.9 else TABLE
