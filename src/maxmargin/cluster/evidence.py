"""Evidence of clusters: how much more cleanly the rows cut than rows that have none.

The comparison is a Gaussian cloud with the same covariance. For categories, which are never
Gaussian, it is the same rows with each column shuffled.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.cluster.automatic.describe import Kind, find_space
from maxmargin.cluster.spectral.choice import LEAST_ROWS, Grade, grade, separations
from maxmargin.cluster.spectral.embedding import embed
from maxmargin.cluster.spectral.starts import spectral_starts
from maxmargin.kernels.base import GraphKernel, Kernel
from maxmargin.rows.sampling import Sample, draw_sample
from maxmargin.rows.sources import ArraySource

_ROWS = 3000
_EVEN = 3**0.5  # the separation of the pieces of an even spread of rows
_CLEAN = 0.01  # Below this, one leak is as small as another.


def weigh_counts(
    sample: Sample, kernel: Kernel, counts: list[int], seed: int, n_jobs: int | None
) -> FloatArray:
    """Return, for each count, the log of how much cleaner or wider the gaps are. 0 is none."""
    if not counts or len(sample) == 1:
        return np.zeros(len(counts))
    rng = np.random.default_rng(seed)
    if len(sample) > _ROWS:
        sample = draw_sample(ArraySource(sample.X, sample.weight), _ROWS, seed)
    most = max(counts)
    is_shuffled = (
        sparse.issparse(sample.X) or find_space(sample, most, seed).kind is Kind.CATEGORIES
    )

    def measure(rows: Sample) -> tuple[FloatArray, FloatArray]:
        if isinstance(kernel, GraphKernel):
            rows = replace(rows, X=find_space(rows, most, seed).for_distances(rows.X))
        return _measure_cuts(rows, kernel, counts, seed, n_jobs)

    n_references = count_references(sample)
    references = [
        measure(without_clusters(sample, is_shuffled, rng, _size(sample)))[0]
        for _ in range(n_references)
    ]
    # More clusters never cut more cleanly in a cloud, so a dip is noise.
    theirs, (ours, gaps) = np.maximum.accumulate(np.mean(references, 0)), measure(sample)
    evidence = np.log((theirs + _CLEAN) / (ours + _CLEAN))
    if is_shuffled:
        return np.asarray(evidence)
    # Along a line any cut is clean, so the width of the gaps counts too.
    return np.asarray(np.maximum(evidence, 2 * np.log(np.clip(gaps / _EVEN, 0.1, 5.0))))


def count_references(sample: Sample) -> int:
    """Few rows are noisy, and cheap, so they are set against several clouds."""
    return max(1, min(5, 1500 // len(sample)))


def without_clusters(
    sample: Sample, is_shuffled: bool, rng: np.random.Generator, n_shuffled: int
) -> Sample:
    """Return so many rows with shuffled columns, or a Gaussian cloud as large as the sample."""
    if is_shuffled:
        rows = _shuffle_columns(sample.X[rng.choice(len(sample), n_shuffled, p=sample.shares)], rng)
    else:
        mean = sample.shares @ sample.X
        root = np.linalg.qr((sample.X - mean) * np.sqrt(sample.shares)[:, None], mode="r")
        rows = mean + rng.standard_normal((len(sample), len(root))) @ root
    return draw_sample(ArraySource(rows), rows.shape[0], 0)


def _size(sample: Sample) -> int:
    """Whole weights count as repeats, and light rows as one."""
    return min(_ROWS, max(round(sample.weight.sum()), len(sample)))


def chance_level(sample: Sample) -> float:
    """Return the evidence that rows without clusters seldom pass. Few rows have gaps by luck."""
    return 0.35 + 5.0 / float(np.sqrt(_size(sample)))


def _measure_cuts(
    sample: Sample, kernel: Kernel, counts: list[int], seed: int, n_jobs: int | None
) -> tuple[FloatArray, FloatArray]:
    """For each count, return the leak of the worst cluster, and the separation of the nearest two.

    A leak is relative to that of an arbitrary cluster.
    """
    embedding = embed(sample, kernel, max(counts), seed, n_jobs)
    leaks, gaps = np.ones(len(counts)), np.zeros(len(counts))
    for place, k in enumerate(counts):
        for labels in spectral_starts(embedding, k):
            if grade(sample.X, sample, labels, k) >= Grade.SLIVER:
                continue
            others = 1.0 - np.bincount(labels, sample.shares, k)
            leaks[place] = min(leaks[place], (embedding.leaks(labels, k) / others).max())
            if np.bincount(labels).min() >= LEAST_ROWS:
                gaps[place] = max(gaps[place], separations(sample.X, sample, labels, k).min())
    return np.maximum(leaks, 0.0), gaps


def _shuffle_columns(X: Matrix, rng: np.random.Generator) -> Matrix:
    if not sparse.issparse(X):
        return rng.permuted(X, axis=0)
    X = sparse.csc_array(X)
    rows = [rng.choice(X.shape[0], count, replace=False) for count in np.diff(X.indptr) if count]
    return sparse.csr_array(
        sparse.csc_array((X.data, np.concatenate([X.indices[:0], *rows]), X.indptr), X.shape)
    )
