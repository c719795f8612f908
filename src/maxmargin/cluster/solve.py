"""Maximum margin clustering of a row source, in linear time."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.cluster.embedding import embed
from maxmargin.cluster.margin import MarginStep, Scorer
from maxmargin.cluster.starts import choose_start
from maxmargin.core.arrays import IntArray, find_origin
from maxmargin.core.assignment import Assignment, assign_rows, assign_within_bounds
from maxmargin.core.bounds import SizeBounds
from maxmargin.core.kernel_spec import KernelSpec
from maxmargin.core.progress import stage
from maxmargin.core.rows import RowSource
from maxmargin.core.sampling import Sample, draw_sample

_SAMPLE_ROWS = 20_000
_BOUNDED_REFITS = 5
_PRICING_ROWS = 2000


@dataclass(frozen=True)
class Clustering:
    """A scorer, with the prices in its intercepts, and the labels that it gives."""

    scorer: Scorer
    assignment: Assignment


def cluster_rows(source: RowSource, spec: KernelSpec, bounds: SizeBounds, seed: int) -> Clustering:
    """Learn the clusters from a sample, then assign every row within the bounds."""
    k = len(bounds.lower)
    with stage("Sampling rows"):
        size = max(_SAMPLE_ROWS, 20 * k, spec.n_landmarks or 0)
        sample = draw_sample(source, size, seed, min_distinct=k)
    require_distinct(sample, k)
    with stage("Building the kernel"):
        embedding = embed(sample, spec, k, seed, source.n_jobs)
    with stage("Finding clusters"):
        step = MarginStep(sample, find_origin(sample.X), embedding, k)
        start = choose_start(step.rows, sample.shares, embedding, k, seed, source.n_jobs)
        scorer = _fit_within(step, start, bounds, source.n_rows)
    assignment = assign_rows(
        source, scorer, bounds, keep_ties_whole=True, description="Assigning rows"
    )
    return Clustering(replace(scorer, intercept=scorer.intercept + assignment.prices), assignment)


def require_distinct(sample: Sample, k: int) -> None:
    """Refuse a sample, drawn with `min_distinct=k`, that has fewer distinct rows."""
    if len(sample) < k:
        raise ValueError(
            f"Cannot make {k} clusters of {len(sample)} distinct "
            f"row{'s' if len(sample) > 1 else ''}. Ask for fewer clusters."
        )


def _fit_within(step: MarginStep, start: IntArray, bounds: SizeBounds, n_rows: int) -> Scorer:
    """Fit the start, number its clusters to suit the bounds, and refit while those bind.

    Without bounds one fit is best: more rounds drift from a good start.
    """
    counts = step.sample.counts
    scorer, scores = step.fit(start)
    labels = scores.argmax(axis=1)
    order = bounds.match(np.bincount(labels, counts, step.k))
    scorer, scores, labels = scorer.reorder(order), scores[:, order], np.argsort(order)[labels]
    drawn = np.repeat(np.arange(len(counts)), counts)
    drawn = drawn[:: max(1, len(drawn) // max(_PRICING_ROWS, 50 * step.k))]
    scaled = bounds.rescale(n_rows, len(drawn))
    for _ in range(_BOUNDED_REFITS):
        prices = assign_within_bounds(scores[drawn], scaled).prices
        bounded = (scores + prices).argmax(axis=1)
        if not prices.any() or np.array_equal(bounded, labels) or len(set(bounded)) < step.k:
            break
        labels = bounded
        scorer, scores = step.fit(labels)
    return scorer
