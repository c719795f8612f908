"""Thresholds that meet a specificity. A row is positive if its score is above the threshold."""

import math

import numpy as np
from scipy import stats

from maxmargin.base.arrays import BoolArray, FloatArray
from maxmargin.classify.calibration import fit_link
from maxmargin.rows.blocks import Block

# Keeps a row on the threshold negative however its score rounds next time. Means score 1 apart.
_ROUNDING = 1e-6


def empirical_threshold(
    scores: FloatArray, is_positive: BoolArray, weight: FloatArray, specificity: float
) -> tuple[float, float]:
    """Return a threshold that meets the specificity on these rows, and its sensitivity.

    It lies midway from the negatives' weighted quantile to the next positive row, which costs no
    sensitivity. The three arrays are (n_rows,).
    """
    negatives, positives = scores[~is_positive], scores[is_positive]
    order = np.argsort(negatives)
    passed = np.cumsum(weight[~is_positive][order])
    lowest = negatives[order[np.searchsorted(passed, specificity * passed[-1] * (1 - 1e-12))]]
    lowest += _ROUNDING
    caught = positives > lowest
    following = positives[caught].min() if caught.any() else lowest
    sensitivity = weight[is_positive][caught].sum() / weight[is_positive].sum()
    return float(lowest + following) / 2, float(sensitivity)


def likeliest_threshold(scores: FloatArray, rows: Block) -> float:
    """Return the score, of shape (n_rows, 1), at which two classes are equally likely."""
    is_used = rows.weights() > 0
    scores, y, weight = scores[is_used], np.asarray(rows.y)[is_used], rows.weights()[is_used]
    link = fit_link(scores, y, weight, np.bincount(y, weight) / weight.sum())
    grid = np.quantile(scores, np.linspace(0, 1, 201))
    return float(np.interp(0.5, link(grid[:, None])[:, 1], grid))


def count_needed(specificity: float, confidence: float) -> int:
    """Return the least n with 1 - specificity ** n >= confidence: the negatives to hold out."""
    return math.ceil(math.log1p(-confidence) / math.log(specificity))


def confident_threshold(negatives: FloatArray, specificity: float, confidence: float) -> float:
    """Return a threshold whose true specificity is enough, with probability `confidence`.

    The r-th lowest of n new scores falls short only if r or more of them lie below the true
    quantile, and that count is at most binomial. It needs `count_needed` scores.
    """
    rank = min(int(stats.binom.ppf(confidence, len(negatives), specificity)), len(negatives) - 1)
    return float(np.partition(negatives, rank)[rank]) + _ROUNDING
