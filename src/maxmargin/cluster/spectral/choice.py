"""The choice, without labels, of the start that cuts a kernel's similarities least."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, column_moments, dense, mean_operator
from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.cluster.automatic.k_means import restarted_k_means
from maxmargin.cluster.spectral.margin import MarginStep
from maxmargin.cluster.spectral.starts import farthest_first, spectral_starts
from maxmargin.rows.sampling import Sample

LEAST_ROWS = 4  # distinct ones, for a cluster's spread to mean something
_SLIVER = 0.2  # of an equal share
_STRAY = 0.002  # of all the weight; a sliver below this is no cluster, however far away it is
_APART = 4.0  # standard deviations on each side, at which even a sliver is a cluster
_LEAD = 0.5  # Another start must cost this / k less than k-means'. One cut can be cheap by luck.


class Grade(IntEnum):
    """How usable a labelling is, from the best to the worst."""

    APART = 0  # Every cluster stands well apart.
    SOUND = 1
    SLIVER = 2  # A very small cluster lies near the rest. Cutting off outliers always looks cheap.
    EMPTY = 3


def choose_start(step: MarginStep, seed: int, n_jobs: int | None) -> IntArray:
    """Return the start whose regression has the best grade, and then the least cost."""
    sample, embedding, k, shares = step.sample, step.embedding, step.k, step.sample.shares
    n_runs = int(np.clip(1000 // k, 1, 10))
    jobs: list[Callable[[], list[IntArray]]] = [
        lambda: [restarted_k_means(step.rows, shares, k, seed, n_runs).labels_],
        lambda: [farthest_first(step.rows, shares, k), *spectral_starts(embedding, k)],
    ]
    n_threads = count_threads(n_jobs) if len(sample) > 2000 else 1
    [compact], [remote, *others] = ordered_map(lambda job: job(), jobs, n_threads)
    if grade(step.rows, sample, remote, k) is Grade.APART:
        others.append(remote)

    def rank(start: IntArray) -> tuple[Grade, float]:
        labels = step.relabel(start)
        cost = embedding.cost(labels, k) * (1 - _LEAD / k if start is compact else 1.0)
        return grade(step.rows, sample, labels, k), round(cost, 12)

    return min([compact, *others], key=rank)


def grade(rows: Matrix, sample: Sample, labels: IntArray, k: int) -> Grade:
    """Grade the labels of a sample whose coordinates are `rows`."""
    sizes = np.bincount(labels, sample.shares, k)
    if sizes.min() == 0:
        return Grade.EMPTY
    is_sliver = sizes < _SLIVER / k
    is_stray = is_sliver & ((sizes < _STRAY) | (np.bincount(labels) < LEAST_ROWS))
    is_near = is_stray | (separations(rows, sample, labels, k) < _APART)
    if (is_near & is_sliver).any():
        return Grade.SLIVER
    return Grade.SOUND if is_near.any() else Grade.APART


def separations(rows: Matrix, sample: Sample, labels: IntArray, k: int) -> FloatArray:
    """Return each cluster's least distance to another, over their spreads along that line."""
    centres = np.ascontiguousarray(dense(mean_operator(labels, sample.shares, k) @ rows).T)
    means, variances = np.empty((2, k, k))
    for p in range(k):
        members = np.flatnonzero(labels == p)
        products = rows[members] @ centres
        along = products[:, [p]] - products  # the line from each other centre to p's
        means[p], variances[p] = column_moments(along, sample.shares[members])
    spreads = np.sqrt(variances)
    ratios = (means + means.T) / (spreads + spreads.T + 1e-150)
    np.fill_diagonal(ratios, np.inf)
    return np.asarray(ratios.min(axis=1))
