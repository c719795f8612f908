"""What both variants do with labellings: targets, the most violated one, and the record."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.constraints.assignment import assign_within_bounds
from maxmargin.cluster.constraints.bounds import SizeBounds

_LEAST_SPREAD = 1e-9  # of predictions that are not constant. The targets' is about 1.


@dataclass(frozen=True)
class RelaxationSettings:
    """The paper's parameters."""

    C: float
    bounds: SizeBounds
    label_tol: float  # η. The improved variant takes it as a share of the first objective.
    step_tol: float  # τ, the tolerance
    level: float  # τ, the weight
    tol: float  # ε
    max_iter: int
    inherit: bool
    keep_best: bool


@dataclass(frozen=True)
class Iteration:
    """The record of one step of the level method."""

    n_labellings: int
    objective: float  # of the relaxed labels
    lower: float  # bounds on the optimum over these labellings
    upper: float
    label_norm: float  # the relaxed labels' standard deviation, relative to the start's
    best_objective: float  # the least integer objective so far


def encode(labels: IntArray, k: int) -> FloatArray:
    """Return targets of 1 for a row's cluster and -1 / (k - 1) for the others.

    They are (n_rows, k), except that two clusters need only the second column.
    """
    codes = np.where(np.eye(k), 1.0, -1.0 / max(k - 1, 1))
    return (codes[:, 1:] if k == 2 else codes).take(labels, axis=0)


def mix(mu: FloatArray, labellings: list[IntArray], k: int) -> FloatArray:
    """Return the relaxed targets."""
    pairs = zip(mu, labellings, strict=True)
    return np.asarray(sum(share * encode(labels, k) for share, labels in pairs if share))


def spread(targets: FloatArray, shares: FloatArray) -> float:
    """Return the standard deviation of some targets or predictions, over all their columns."""
    return float(np.sqrt((shares @ (targets - shares @ targets) ** 2).sum()))


def is_constant(predictions: FloatArray, shares: FloatArray) -> bool:
    """Say whether regressions differ among the rows by no more than rounding would."""
    return spread(predictions, shares) < _LEAST_SPREAD


def most_violated(duals: FloatArray, bounds: SizeBounds, rng: np.random.Generator) -> IntArray:
    """Return the labels whose targets have the least product with the duals: (16) and (49)."""
    # Most rows tie. Break ties at random, since the rows' order might give away their classes.
    scores = 1e-9 * (np.abs(duals).max() or 1.0) * rng.random(duals.shape) - duals
    labels = split_in_two(scores[:, 0], bounds) if len(bounds.lower) == 2 else None
    if labels is None:
        scores = np.hstack([-scores, scores]) if len(bounds.lower) == 2 else scores
        labels = assign_within_bounds(scores, bounds).labels
    return labels


def split_in_two(scores: FloatArray, bounds: SizeBounds) -> IntArray | None:
    """Label the positive scores 1, or as near to that as the bounds allow, by one selection.

    Return None if that would part scores that differ by little more than rounding.
    """
    n_rows, lower, upper = len(scores), bounds.lower, bounds.upper
    least, most = max(lower[0], n_rows - upper[1], 1), min(upper[0], n_rows - max(lower[1], 1))
    n_first = int(np.clip(np.count_nonzero(scores <= 0), least, most))
    ordered = np.partition(scores, n_first)
    if ordered[n_first] - ordered[:n_first].max() <= 1e-14 * np.abs(ordered[n_first]):
        return None
    return np.asarray(scores >= ordered[n_first], np.int32)
