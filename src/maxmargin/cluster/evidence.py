"""Evidence of clusters: how much more cleanly the rows cut than rows that have none.

The comparison is a Gaussian cloud with the same covariance. For categories, which are never
Gaussian, it is the same rows with each column shuffled.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from maxmargin.cluster.choice import find_flaw
from maxmargin.cluster.embedding import count_components, embed
from maxmargin.cluster.projection import fit_projection
from maxmargin.cluster.starts import spectral_starts
from maxmargin.core.arrays import FloatArray, Matrix, column_moments
from maxmargin.core.kernel_spec import KernelSpec
from maxmargin.core.rows import ArraySource
from maxmargin.core.sampling import Sample, draw_sample

_ROWS = 3000
_AS_GOOD = 0.025
_CLEAN = 0.01  # Below this, one leak is as small as another.


def weigh_counts(
    sample: Sample, spec: KernelSpec, counts: list[int], seed: int, n_jobs: int | None
) -> FloatArray:
    """Return, for each count, the log of the ratio of the two cuts. It is 0 for no evidence."""
    if not counts or len(sample) == 1:
        return np.zeros(len(counts))
    rng = np.random.default_rng(seed)
    if len(sample) > _ROWS:
        sample = draw_sample(ArraySource(sample.X, sample.weight), _ROWS, seed)
    projection, is_categorical = fit_projection(sample, count_components(max(counts)), seed)
    points = projection.transform(sample.X)
    if is_categorical or sparse.issparse(sample.X):
        n_rows = min(_ROWS, max(int(sample.counts.sum()), len(sample)))
        plain = _shuffle_columns(sample.X[rng.choice(len(sample), n_rows, p=sample.shares)], rng)
    else:
        mean, _ = column_moments(sample.X, sample.shares)
        centred = (sample.X - mean) * np.sqrt(sample.shares)[:, None]
        root = np.linalg.qr(centred, mode="r")
        plain = mean + rng.standard_normal((len(sample), len(root))) @ root
    reference = draw_sample(ArraySource(plain), _ROWS, seed)
    if spec.kernel in ("auto", "graph"):
        sample = replace(sample, X=points)
        own_projection, _ = fit_projection(reference, count_components(max(counts)), seed)
        reference = replace(reference, X=own_projection.transform(reference.X))
    ours, theirs = (_worst_leaks(rows, spec, counts, seed, n_jobs) for rows in (sample, reference))
    # More clusters never cut more cleanly in a cloud, so a dip is noise.
    return np.asarray(np.log((np.maximum.accumulate(theirs) + _CLEAN) / (ours + _CLEAN)))


def chance_level(sample: Sample) -> float:
    """Return the evidence that rows without clusters seldom pass. Few rows have gaps by luck."""
    return 0.35 + 5.0 / float(np.sqrt(min(sample.counts.sum(), _ROWS)))


def best_count(counts: list[int], evidence: FloatArray) -> int:
    """Return the largest count with about the best evidence. Unions of clean clusters are clean."""
    return counts[int(np.flatnonzero(evidence >= evidence.max() - _AS_GOOD)[-1])]


def _worst_leaks(
    sample: Sample, spec: KernelSpec, counts: list[int], seed: int, n_jobs: int | None
) -> FloatArray:
    """For each count, return the most that any cluster leaks, relative to an arbitrary cluster."""
    embedding, leaks = embed(sample, spec, max(counts), seed, n_jobs), np.ones(len(counts))
    for place, k in enumerate(counts):
        for labels in spectral_starts(embedding, k):
            if find_flaw(sample.X, sample, labels, k) <= 0:
                others = 1.0 - np.bincount(labels, sample.shares, k)
                leaks[place] = min(leaks[place], (embedding.leaks(labels, k) / others).max())
    return np.maximum(leaks, 0.0)


def _shuffle_columns(X: Matrix, rng: np.random.Generator) -> Matrix:
    if not sparse.issparse(X):
        return rng.permuted(X, axis=0)
    X = sparse.csc_array(X)
    rows = [rng.choice(X.shape[0], count, replace=False) for count in np.diff(X.indptr) if count]
    return sparse.csr_array(
        sparse.csc_array((X.data, np.concatenate([X.indices[:0], *rows]), X.indptr), X.shape)
    )
