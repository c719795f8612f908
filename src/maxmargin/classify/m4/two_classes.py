"""One pair of classes under the Maxi-Min Margin Machine, from features to a rule."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.classify.covariances import far_origin
from maxmargin.classify.m4.hinge import HingeSettings, penalty_at
from maxmargin.classify.m4.screening import MarginProblem, solve_screened
from maxmargin.classify.m4.shrinkage import (
    Regularisation,
    ShrunkCovariances,
    choose_shrinkage,
    shrink,
)
from maxmargin.optimize.convergence import Convergence
from maxmargin.rows.moments import Moments
from maxmargin.rows.sources import RowSource


@dataclass(frozen=True)
class M4Settings:
    """What every pair of a fit shares."""

    regularisation: Regularisation
    tol: float
    max_iter: int


@dataclass(frozen=True)
class Pair:
    """Two classes' features."""

    source: RowSource  # (n_rows, n_features)
    y: IntArray  # (n_rows,); 0 or 1
    weight: FloatArray  # (n_rows,); positive
    first: Moments
    second: Moments


class Outcome(NamedTuple):
    """The fields of a `MarginRule` that follow from its `coef`."""

    intercept: float
    margin: float
    objective: float
    is_collapsed: bool
    is_one_sided: bool


@dataclass(frozen=True)
class MarginRule:
    """The score `features @ coef + intercept`, positive for class 1, and how it was found."""

    coef: FloatArray  # (n_features,)
    intercept: float
    margin: float
    objective: float
    is_collapsed: bool
    is_one_sided: bool  # All the rows get one class.
    support: IntArray  # the positions of the rows whose multipliers are above 0
    C: float
    shrinkage: float
    convergence: Convergence


def fit_pair(pair: Pair, options: M4Settings) -> MarginRule:
    """Minimise ½((σ₀ + σ₁) / 2)² + C Σ weight[i] max(0, 1 - (2 y[i] - 1)(w'x[i] + b)).

    σ² is w'Sw for a class's shrunk covariance S.
    """
    first, second, weight = pair.first, pair.second, pair.weight
    shrinkage = choose_shrinkage(first, second, options.regularisation)
    covariances, C = shrink(pair.source, first, second, shrinkage), shrinkage.C
    settings = HingeSettings(covariances, np.inf == C, options.tol, options.max_iter)

    gap, origin = second.mean - first.mean, far_origin(first, second)
    w = 2 * gap / (gap @ gap) if gap.any() else np.ones(len(gap))
    b = -float(w @ ((first.mean + second.mean) / 2 - origin))
    unit = penalty_at(covariances, w).value / weight.mean() if settings.is_hard else C
    problem = MarginProblem(pair.source, origin, 2.0 * pair.y - 1.0, unit * weight, settings)
    rule, convergence = solve_screened(problem, w, b)

    shortfalls, b, signs = problem.shortfalls(rule), rule.b - float(origin @ rule.w), problem.signs
    if not settings.is_hard and not has_margin_rows(rule.multipliers):
        step = _centre_intercept(shortfalls, signs, weight)
        b, shortfalls = b + step, shortfalls - signs * step
    costs = 0.0 * weight if settings.is_hard else problem.costs
    outcome = conclude(covariances, rule.w, b, shortfalls, signs, costs)
    support = np.flatnonzero(rule.multipliers > 1e-9 * rule.multipliers.max())
    return MarginRule(rule.w, *outcome, support, C, shrinkage.share, convergence)


def has_margin_rows(multipliers: FloatArray) -> bool:
    """Say whether any row lies on a soft margin, and so fixes the intercept."""
    return bool(np.minimum(multipliers, 1.0 - multipliers).max() > 1e-6)


def conclude(
    S: ShrunkCovariances,
    w: FloatArray,
    b: float,
    shortfalls: FloatArray,
    signs: FloatArray,
    costs: FloatArray,
) -> Outcome:
    """Place the boundary within the margin of a solved rule, and describe the result."""
    penalty, sigmas, _ = penalty_at(S, w)
    loss, width = costs @ np.maximum(shortfalls, 0.0), sigmas[0] + sigmas[1]
    # The boundary moves towards the tighter class: fully under a hard margin, and less as the
    # classes overlap, where the full move costs accuracy.
    move = 2 * penalty / (2 * penalty + loss) * (sigmas[1] - sigmas[0]) / width
    scores = signs * (1.0 - shortfalls)
    low, high = scores.min(), scores.max()
    is_collapsed = high - low < 1e-3 * max(high, -low) + 1e-9
    is_one_sided = not low + move <= 0 < high + move
    return Outcome(b + move, 2 / width, penalty + float(loss), is_collapsed, is_one_sided)


def _centre_intercept(shortfalls: FloatArray, signs: FloatArray, weight: FloatArray) -> float:
    """With no row on the margin, the loss can be flat in b. Return the step to its middle."""
    kinks = signs * shortfalls
    order = np.argsort(kinks)
    slopes = np.cumsum(weight[order]) / weight[signs > 0].sum() - 1.0
    ends = np.minimum(np.searchsorted(slopes, [-1e-10, 1e-10]), len(order) - 1)
    return float(kinks[order[ends]].mean())
