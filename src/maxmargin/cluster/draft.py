"""Clusters of the sample alone, by whichever method the kernel and the known labels call for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxmargin.base.arrays import IntArray, mean_operator
from maxmargin.cluster.automatic.boundaries import fit_centres
from maxmargin.cluster.automatic.choice import PLAIN, choose
from maxmargin.cluster.automatic.describe import Description
from maxmargin.cluster.automatic.k_means import k_means, lloyd
from maxmargin.cluster.automatic.known_rows import plainest_boundary, spread_known_labels
from maxmargin.cluster.spectral.choice import choose_start
from maxmargin.cluster.spectral.embedding import embed
from maxmargin.cluster.spectral.margin import MarginStep
from maxmargin.cluster.spectral.seeded import SeededStep
from maxmargin.kernels.base import Kernel
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.nodes import Node


@dataclass(frozen=True)
class Draft:
    """Labels of some rows, and how to fit a scorer to them or to others."""

    method: str
    rows: Sample  # in the coordinates that the scorer reads
    labels: IntArray
    fit: Callable[[IntArray], Node]
    is_compact: bool = False  # whether each row simply goes to the nearest centre

    @property
    def is_numbered(self) -> bool:
        """Whether known labels have fixed the clusters' numbers."""
        return _pins_of(self.rows) is not None


def draft_automatic(rows: Description) -> Draft:
    """Choose among the ways that suit the rows."""
    best, points = choose(rows), replace(rows.sample, X=rows.points)
    if (pins := _pins_of(points)) is None or rows.k == 1:
        if best.way is PLAIN:
            return _draft_centres(rows, best.labels)
        return Draft(best.way.name, points, best.labels, partial(best.way.boundary.fit, rows))
    labels = spread_known_labels(rows, pins, best.labels)
    boundary = plainest_boundary(rows, labels)
    method = f"spread of the known labels, {boundary.name} boundary"
    return Draft(method, points, labels, partial(boundary.fit, rows))


def _draft_centres(rows: Description, labels: IntArray) -> Draft:
    """Where no gap holds the centres in place, they need all the drawn rows to be stable."""
    sample, drawn = replace(rows.sample, X=rows.points), rows.drawn
    if len(drawn) > len(sample) and rows.fills(labels):
        start = mean_operator(labels, rows.shares, rows.k) @ rows.points
        moved = lloyd(drawn.X, drawn.shares, start).labels_
        sample, labels = (drawn, moved) if len(np.unique(moved)) == rows.k else (sample, labels)
    return Draft(
        PLAIN.name, sample, labels, partial(fit_centres, sample.X, sample.shares, rows.k), True
    )


def draft_k_means(sample: Sample, k: int, seed: int) -> Draft:
    """Return the start of compact groups."""
    fit = partial(fit_centres, sample.X, sample.shares, k)
    return Draft(PLAIN.name, sample, k_means(sample.X, sample.shares, k, seed), fit, True)


def draft_kernel(sample: Sample, kernel: Kernel, k: int, seed: int, n_jobs: int | None) -> Draft:
    """Choose among some starts by the kernel's own cut."""
    embedding = embed(sample, kernel, k, seed, n_jobs)
    step = MarginStep(sample, embedding, k)
    labels = choose_start(step, seed, n_jobs)
    if (pins := _pins_of(sample)) is None:
        return Draft("kernel regression", sample, labels, step.fit)
    seeded = SeededStep(sample, pins, step.fit(labels), embedding, k)
    return Draft("kernel regression of the known labels", sample, seeded.start(), seeded.fit)


def _pins_of(sample: Sample) -> IntArray | None:
    return None if sample.y is None or sample.y.max() < 0 else sample.y
