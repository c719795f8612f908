"""The size of a regressor's errors as a function of its input, by boosted trees.

Noise often follows one or two columns of many, in no simple shape. Trees find those columns
whatever their units, and stay level beyond the training rows, where a formula would run away.
"""

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.scoring.bands import Trees

_DEPTH, _BINS = 3, 32  # More of either follow finer patterns, and chance ones too.
_RATE = 0.1  # of each tree's step; less needs more trees
_MOST_TREES, _PATIENCE = 300, 20
_ROWS_A_TREE = 3000
_PRIOR_ROWS = 30  # Each leaf counts so many rows that ask for no change.
_LARGEST_RATIO = 8.0  # of an error to its expected size; a wild one counts as this


def fit_noise(X: FloatArray, sizes: FloatArray, rng: np.random.Generator) -> Trees:
    """Return trees whose sum is log s, where s is the expected size of a row's error.

    They minimise Σ (sizes[i] / s[i] + log s[i]), for `sizes` of about 1. A fifth of the rows
    decide how many trees are kept, which is none if the noise is the same everywhere.
    """
    edges = np.quantile(X, np.arange(1, _BINS) / _BINS, axis=0, method="lower").T
    bins = np.column_stack([np.searchsorted(e, x) for e, x in zip(edges, X.T, strict=True)])
    judging, learning = np.split(rng.permutation(len(X)), [len(X) // 5])
    logs, losses = np.zeros(len(X)), []
    trees: list[tuple[IntArray, FloatArray, FloatArray]] = []
    while len(trees) < _MOST_TREES:
        ratios = sizes * np.exp(-logs)
        losses.append(np.sum(_capped_loss(ratios[judging]) + logs[judging]))
        if len(trees) - np.argmin(losses) >= _PATIENCE:
            break
        rows = rng.permutation(learning)[: min(_ROWS_A_TREE, 1 + len(learning) // 2)]
        columns, cuts, leaves = _grow(bins[rows], np.minimum(ratios[rows], _LARGEST_RATIO) - 1.0)
        trees.append((columns, edges[columns, cuts], _RATE * leaves))
        logs += _join(trees[-1:], 1)(X)[:, 0]
    return _join(trees, int(np.argmin(losses)))


def _join(trees: list[tuple[IntArray, FloatArray, FloatArray]], n_kept: int) -> Trees:
    return Trees(*(np.array(parts)[:n_kept] for parts in zip(*trees, strict=True)))


def _capped_loss(ratios: FloatArray) -> FloatArray:
    """Return the ratios, which beyond the largest grow only as their logarithm does."""
    beyond = np.log(np.maximum(ratios / _LARGEST_RATIO, 1.0))
    return np.asarray(np.minimum(ratios, _LARGEST_RATIO) + _LARGEST_RATIO * beyond)


def _grow(bins: IntArray, excess: FloatArray) -> tuple[IntArray, IntArray, FloatArray]:
    """Fit one tree by least squares. Return each level's column and cut, and the leaves."""
    n_rows, d = bins.shape
    cells, repeated = bins + _BINS * np.arange(d), np.repeat(excess, d)
    columns, cuts, leaf = np.empty(_DEPTH, int), np.empty(_DEPTH, int), np.zeros(n_rows, int)
    for level in range(_DEPTH):
        places, shape = (cells + d * _BINS * leaf[:, None]).ravel(), (2**level, d, _BINS)
        sums, counts = (
            np.bincount(places, weight, np.prod(shape)).reshape(shape).cumsum(axis=2)
            for weight in (repeated, None)
        )
        low = sums**2 / (counts + _PRIOR_ROWS)
        high = (sums[..., -1:] - sums) ** 2 / (counts[..., -1:] - counts + _PRIOR_ROWS)
        columns[level], cuts[level] = divmod((low + high).sum(axis=0)[:, :-1].argmax(), _BINS - 1)
        leaf = 2 * leaf + (bins[:, columns[level]] > cuts[level])
    sums, counts = (np.bincount(leaf, weight, 2**_DEPTH) for weight in (excess, None))
    return columns, cuts, sums / (counts + _PRIOR_ROWS)
