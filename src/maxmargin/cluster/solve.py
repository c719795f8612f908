"""Maximum margin clustering of a row source, in linear time."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.cluster.choice import Step, choose
from maxmargin.cluster.embedding import count_components, embed
from maxmargin.cluster.known import Known
from maxmargin.cluster.projection import fit_projection
from maxmargin.cluster.seeded import SeededStep
from maxmargin.core.arrays import FloatArray, IntArray, Matrix
from maxmargin.core.assignment import Assignment, assign_rows, assign_within_bounds
from maxmargin.core.bounds import SizeBounds
from maxmargin.core.features import FeatureMap, IdentityMap
from maxmargin.core.kernel_spec import KernelSpec
from maxmargin.core.progress import stage
from maxmargin.core.rows import ArraySource, RowSource
from maxmargin.core.sampling import Sample, draw_sample

_SAMPLE_ROWS = 20_000
_BOUNDED_REFITS = 3
_PRICING_ROWS = 2000


@dataclass(frozen=True)
class ClusterScorer:
    """Scores `inner(coordinates)[:, order] + prices`."""

    coordinates: FeatureMap
    inner: Callable[[Matrix], FloatArray]
    order: IntArray
    prices: FloatArray

    def __call__(self, X: Matrix) -> FloatArray:
        return self.inner(self.coordinates.transform(X))[:, self.order] + self.prices


@dataclass(frozen=True)
class Clustering:
    """A scorer, and the labels that it gives."""

    scorer: ClusterScorer
    assignment: Assignment


def sample_rows(
    source: RowSource, spec: KernelSpec, k: int, seed: int, known: Known | None = None
) -> Sample:
    """Draw the rows from which clusters are learned. Their `y` is their pin, if there are pins."""
    emphasis = None
    if known is not None:  # Known rows are so favoured that all are drawn, unless they are many.
        emphasis = np.append(np.full(len(known.counts), 4 / (known.weight_share or 1.0)), 1.0)
    with stage("Sampling rows"):
        size = max(_SAMPLE_ROWS, 20 * k, spec.n_landmarks or 0)
        return draw_sample(source, size, seed, min_distinct=k, emphasis=emphasis)


def require_distinct(sample: Sample, k: int) -> None:
    """Refuse a sample, drawn with `min_distinct=k`, that has fewer distinct rows."""
    if len(sample) < k:
        raise ValueError(
            f"Cannot make {k} clusters of {len(sample)} distinct "
            f"row{'s' if len(sample) > 1 else ''}. Ask for fewer clusters."
        )


def find_coordinates(
    sample: Sample, spec: KernelSpec, k: int, seed: int
) -> tuple[FeatureMap, bool]:
    """Return the coordinates in which a kernel works, and whether they stand for categories."""
    if spec.kernel != "auto":
        return IdentityMap(), False
    return fit_projection(sample, count_components(k), seed)


def cluster_rows(
    source: RowSource,
    sample: Sample,
    spec: KernelSpec,
    space: tuple[FeatureMap, bool],
    bounds: SizeBounds,
    seed: int,
) -> Clustering:
    """Learn the clusters from a sample in some coordinates, then assign every row."""
    k, (coordinates, is_categorical) = len(bounds.lower), space
    with stage("Finding clusters"):
        points = ArraySource(sample.X, n_jobs=source.n_jobs).map_rows(coordinates.transform)
        sample = replace(sample, X=points)
        choice = choose(sample, spec, k, seed, source.n_jobs, is_categorical)
        step, labels, is_numbered = choice.step, choice.labels, False
        if sample.y is not None and sample.y.max() >= 0:
            embedding = choice.embedding or embed(sample, spec, k, seed, source.n_jobs)
            seeded = SeededStep(sample, sample.y, choice, embedding, k, spec.kernel == "auto")
            step, labels, is_numbered = seeded, seeded.start(), True
        inner, order = _fit_within(step, labels, is_numbered, sample.counts, bounds, source.n_rows)
    scorer = ClusterScorer(coordinates, inner, order, np.zeros(k))
    assignment = assign_rows(
        source,
        scorer,
        bounds,
        keep_ties_whole=True,
        is_pinned=source.has_y,
        description="Assigning rows",
    )
    return Clustering(replace(scorer, prices=assignment.prices), assignment)


def _fit_within(
    step: Step,
    labels: IntArray,
    is_numbered: bool,
    counts: IntArray,
    bounds: SizeBounds,
    n_rows: int,
) -> tuple[Callable[[Matrix], FloatArray], IntArray]:
    """Fit the labels, number the clusters to suit the bounds, and refit while those bind."""
    k = len(bounds.lower)
    scorer, scores = step.fit(labels)
    sizes = np.bincount(scores.argmax(axis=1), counts, k)
    order = np.arange(k) if is_numbered else bounds.match(sizes)
    drawn = np.repeat(np.arange(len(counts)), counts)
    drawn = drawn[:: max(1, len(drawn) // max(_PRICING_ROWS, 50 * k))]
    scaled = bounds.rescale(n_rows, len(drawn))
    for _ in range(_BOUNDED_REFITS):
        prices = assign_within_bounds(scores[drawn][:, order], scaled).prices
        bounded = order[(scores[:, order] + prices).argmax(axis=1)]
        if not prices.any() or np.array_equal(bounded, labels) or len(np.unique(bounded)) < k:
            break
        labels = bounded
        scorer, scores = step.fit(labels)
    return scorer, order
