"""Maximum margin clustering of a row source, in linear time."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.base.progress import stage
from maxmargin.cluster.automatic.choice import Step, choose
from maxmargin.cluster.automatic.directions import DirectionStep
from maxmargin.cluster.automatic.embedding import AutomaticKernel, count_components, embed
from maxmargin.cluster.automatic.projection import Space, fit_projection
from maxmargin.cluster.automatic.seeded import SeededStep
from maxmargin.cluster.automatic.starts import k_means
from maxmargin.cluster.constraints.assignment import Assignment, assign_rows, assign_within_bounds
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.known import Known
from maxmargin.kernels.base import Kernel
from maxmargin.rows.sampling import Sample, draw_sample
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import chain, plus
from maxmargin.scoring.nodes import Chain, Node, Select, Shift

_SAMPLE_ROWS = 20_000
_BOUNDED_REFITS = 3
_PRICING_ROWS = 2000


@dataclass(frozen=True)
class Clustering:
    """A scorer, and the labels that it gives."""

    tree: Node
    assignment: Assignment


def sample_rows(
    source: RowSource, kernel: Kernel, k: int, seed: int, known: Known | None = None
) -> Sample:
    """Draw the rows from which clusters are learned. Their `y` is their pin, if there are pins."""
    emphasis = None
    if known is not None:  # Known rows are so favoured that all are drawn, unless they are many.
        emphasis = np.append(np.full(len(known.counts), 4 / (known.weight_share or 1.0)), 1.0)
    with stage("Sampling rows"):
        size = max(_SAMPLE_ROWS, 20 * k, kernel.n_landmarks or 0)
        return draw_sample(source, size, seed, min_distinct=k, emphasis=emphasis)


def require_distinct(sample: Sample, k: int) -> None:
    """Refuse a sample, drawn with `min_distinct=k`, that has fewer distinct rows."""
    if len(sample) < k:
        raise ValueError(
            f"Cannot make {k} clusters of {len(sample)} distinct "
            f"row{'s' if len(sample) > 1 else ''}. Ask for fewer clusters."
        )


def find_coordinates(sample: Sample, kernel: Kernel, k: int, seed: int) -> Space:
    """Return the coordinates in which a kernel works, and whether they stand for categories."""
    if not isinstance(kernel, AutomaticKernel):
        return Space(Chain())
    projection, is_categorical = fit_projection(sample, count_components(k), seed)
    return Space(projection.tree, is_categorical, projection)


def cluster_rows(
    source: RowSource,
    sample: Sample,
    kernel: Kernel,
    space: Space,
    bounds: SizeBounds,
    seed: int,
) -> Clustering:
    """Learn the clusters from a sample in some coordinates, then assign every row."""
    with stage("Finding clusters"):
        drawn = bounds.rescale(source.n_rows, int(sample.counts.sum()))
        coordinates, step, labels = _learn(sample, kernel, space, drawn, seed, source.n_jobs)
        is_numbered = isinstance(step, SeededStep)
        inner, order = _fit_within(step, labels, is_numbered, sample.counts, bounds, source.n_rows)
    scorer = chain(coordinates, inner, Select(order))
    assignment = assign_rows(
        source,
        scorer,
        bounds,
        keep_ties_whole=True,
        is_pinned=source.has_y,
        description="Assigning rows",
    )
    return Clustering(plus(scorer, assignment.prices), assignment)


def _learn(
    sample: Sample,
    kernel: Kernel,
    space: Space,
    bounds: SizeBounds,
    seed: int,
    n_jobs: int | None,
) -> tuple[Node, Step, IntArray]:
    """Return the sample's labels, the step that fits them, and the coordinates that it reads."""
    coordinates, is_categorical, k = space.tree, space.is_categorical, len(bounds.lower)
    points = replace(sample, X=ArraySource(sample.X, n_jobs=n_jobs).map_rows(coordinates))
    pins = sample.y if sample.y is not None and sample.y.max() >= 0 else None
    is_plain = pins is None and not is_categorical
    if is_plain and (projection := space.projection) and projection.unit_length:
        columns = Shift(projection.origin)
        step = DirectionStep(columns(sample.X), sample.shares, k)
        # A cluster that holds most rows lies at the mean, and has no direction from there.
        leading = replace(
            projection,
            basis=projection.basis[:, :k],
            offset=projection.offset[:k],
            unit_length=False,
        )
        starts = [k_means(X, sample.shares, k, seed) for X in (points.X, leading.tree(sample.X))]
        return columns, step, step.improve(starts)
    choice = choose(points, kernel, seed, n_jobs, is_categorical, bounds)
    if pins is None:
        return coordinates, choice.step, choice.labels
    embedding = choice.embedding or embed(points, kernel, k, seed, n_jobs)
    seeded = SeededStep(points, pins, choice, embedding, k, isinstance(kernel, AutomaticKernel))
    return coordinates, seeded, seeded.start()


def _fit_within(
    step: Step,
    labels: IntArray,
    is_numbered: bool,
    counts: IntArray,
    bounds: SizeBounds,
    n_rows: int,
) -> tuple[Node, IntArray]:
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
