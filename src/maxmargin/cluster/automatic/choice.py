"""The choice, without labels, of a start and of the model that sharpens it."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, mean_operator
from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.cluster.automatic.embedding import AutomaticKernel, Embedding, embed
from maxmargin.cluster.automatic.gaussian import GaussianStep
from maxmargin.cluster.automatic.margin import MarginStep
from maxmargin.cluster.automatic.starts import farthest_first, k_means, spectral_starts
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.kernels.base import Kernel
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.nodes import Node

LEAST_ROWS = 4  # distinct ones, for a cluster's spread to mean something
_SLIVER = 0.2  # of an equal share
_APART = 4.0  # standard deviations on each side, at which even a sliver is a cluster
_LEAD = 0.5  # Another start must cost this / k less than k-means'. One cut can be cheap by luck.
_FORCED = 0.05  # of the rows, that are outside the size bounds
_DECISIVE = 2.2  # The graph scores the rows if Gaussians would cost this many times as much.


class Step(Protocol):
    """Fits a scorer to labels of one sample."""

    def fit(self, labels: IntArray) -> tuple[Node, FloatArray]:
        """Return the scorer, and its scores for the sample."""


@dataclass(frozen=True)
class Choice:
    """Labels for a sample, and the step that turns them into a scorer."""

    step: Step
    labels: IntArray
    embedding: Embedding | None


def choose(
    sample: Sample,
    kernel: Kernel,
    seed: int,
    n_jobs: int | None,
    is_categorical: bool,
    bounds: SizeBounds,
) -> Choice:
    """Cluster a sample. For the "auto" kernel its rows are those of a projection.

    The bounds are for the rows as they were drawn, repeats included.
    """
    shares, k, is_automatic = sample.shares, len(bounds.lower), isinstance(kernel, AutomaticKernel)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # A start with an empty cluster loses.
        if is_automatic and (is_categorical or k == 1):
            # Categories break a graph into islands, between which any cut looks perfect. They
            # also let a Gaussian shrink onto one value.
            step = GaussianStep(sample.X, shares, k, is_round=True)
            return Choice(step, k_means(sample.X, shares, k, seed), None)
        embedding = embed(sample, kernel, k, seed, n_jobs)
        margin = MarginStep(sample, embedding, k)
        jobs: list[Callable[[], list[IntArray]]] = [
            lambda: [k_means(margin.rows, shares, k, seed)],
            lambda: [*spectral_starts(embedding, k), farthest_first(margin.rows, shares, k)],
        ]
        n_threads = count_threads(n_jobs) if len(sample) > 2000 else 1
        starts = [
            start for found in ordered_map(lambda job: job(), jobs, n_threads) for start in found
        ]

    # The last start is there to find remote groups. It counts only if they all stand apart.
    is_remote = find_flaw(margin.rows, sample, starts[-1], k) < 0
    starts = starts if is_remote else starts[:-1]
    smoothed = [margin.fit(start)[1].argmax(axis=1) for start in starts]
    if is_remote and is_automatic:  # A small group may have no landmark to hold it.
        smoothed[-1] = starts[-1]
    costs = [embedding.cost(labels, k) for labels in smoothed]
    ranks = [
        (
            find_flaw(margin.rows, sample, labels, k),
            round(cost * (1.0 if place else 1 - _LEAD / k), 12),
        )
        for place, (labels, cost) in enumerate(zip(smoothed, costs, strict=True))
    ]
    best = min(range(len(starts)), key=ranks.__getitem__)
    if not is_automatic:
        return Choice(margin, starts[best], embedding)

    gaussian = GaussianStep(sample.X, shares, k, n_jobs=n_jobs)
    start = smoothed[best] if best else starts[0]
    improved = gaussian.improve(start)
    # Gaussians can drift from the gaps to a split of the core from the tails, or to a sliver.
    has_drifted = embedding.cost(improved, k) > _DECISIVE * costs[best]
    # A Gaussian that must grow takes the tails of its neighbours. The graph takes their near side.
    sizes = np.bincount(improved, sample.counts, k)
    sizes = sizes[bounds.match(sizes)]
    is_forced = np.abs(sizes - sizes.clip(bounds.lower, bounds.upper)).sum() > _FORCED * sizes.sum()
    if (
        has_drifted
        or is_forced
        or find_flaw(sample.X, sample, improved, k) > max(ranks[best][0], 0)
    ):
        return Choice(margin, starts[best], embedding)
    return Choice(gaussian, improved, embedding)


def find_flaw(rows: Matrix, sample: Sample, labels: IntArray, k: int) -> int:
    """Grade labels from -1, the best, to 2.

    -1 is for clusters that all stand well apart, 1 for a sliver that does not, since cutting off
    a few outliers always looks cheap, and 2 for an empty cluster.
    """
    sizes = np.bincount(labels, sample.shares, k)
    if sizes.min() == 0:
        return 2
    for p in np.argsort(sizes):
        is_sliver = sizes[p] < _SLIVER / k
        is_stray = is_sliver and (sizes[p] < 0.002 or np.sum(labels == p) < LEAST_ROWS)
        if is_stray or separation(rows, sample, labels, k, p) < _APART:
            return int(is_sliver)
    return -1


def separation(rows: Matrix, sample: Sample, labels: IntArray, k: int, p: int) -> float:
    """Return the least distance from cluster p to another, over the sum of their spreads."""
    average = mean_operator(labels, sample.shares, k)
    centres = dense(average @ rows)
    along = rows @ (centres - centres[p]).T  # on the line to each other centre
    means = average @ along
    spreads = np.sqrt(average @ (along - means[labels]) ** 2)
    ratios = (means.diagonal() - means[p]) / (spreads.diagonal() + spreads[p] + 1e-150)
    return float(np.delete(ratios, p).min(initial=np.inf))
