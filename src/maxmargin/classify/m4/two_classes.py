"""One pair of classes under the Maxi-Min Margin Machine, from features to a rule."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.classify.covariances import PairCovariances, far_origin
from maxmargin.classify.m4.hinge import HingeSettings
from maxmargin.classify.m4.penalty import Penalty, ShrunkCovariances
from maxmargin.classify.m4.screening import MarginProblem, solve_screened
from maxmargin.kernels.features import LinearMap
from maxmargin.optimize.convergence import Convergence
from maxmargin.rows.moments import Moments, class_moments
from maxmargin.rows.sources import RowSource

_LEAST_SHRINKAGE = 1e-11  # keeps repeated columns, and classes without spread, solvable
# For an automatic setting, the penalty on the mean hinge is
# (_SPREAD_WEIGHT w'Sw + _RIDGE_WEIGHT ridge |w|²) / 2, with the best ridge of a regression.
# Larger weights give a wider and steadier margin, which follows the training rows less closely.
_SPREAD_WEIGHT = 0.003
_RIDGE_WEIGHT = 0.5


@dataclass(frozen=True)
class M4Settings:
    """A user's settings. None stands for "auto"."""

    C: float | None
    covariance: str
    shrinkage: float | None
    ridge: float  # a regression's best, for the sum of the squared errors
    has_matrices: bool
    tol: float
    max_iter: int


@dataclass(frozen=True)
class MarginRule:
    """The score `features @ coef + intercept`, positive for class 1, and how it was found."""

    coef: FloatArray  # (n_features,)
    intercept: float
    margin: float
    objective: float
    support: IntArray  # the positions of the rows whose multipliers are above 0
    C: float
    shrinkage: float
    is_collapsed: bool
    convergence: Convergence


def fit_pair(source: RowSource, y: IntArray, weight: FloatArray, options: M4Settings) -> MarginRule:
    """Minimise ½((σ₀ + σ₁) / 2)² + C Σ weight[i] max(0, 1 - (2 y[i] - 1)(w'x[i] + b)).

    σ² is w'Sw for a class's shrunk covariance S. The source has (n_rows, n_features) features, `y`
    is (n_rows,) of 0 or 1, and `weight` is (n_rows,) and positive.
    """
    moments = class_moments(source, LinearMap().transform, full=options.has_matrices)
    first, second = moments[0], moments[1]
    covariances, C, shrinkage = _shrink_covariances(source, first, second, options)
    settings = HingeSettings(covariances, np.inf == C, options.tol, options.max_iter)

    gap, origin = second.mean - first.mean, far_origin(first, second)
    w = 2 * gap / (gap @ gap) if gap.any() else np.ones(len(gap))
    b = -float(w @ ((first.mean + second.mean) / 2 - origin))
    unit = Penalty(covariances, w).value / weight.mean() if settings.is_hard else C
    problem = MarginProblem(source, origin, 2.0 * y - 1.0, unit * weight, settings)
    rule, convergence = solve_screened(problem, w, b)

    shortfalls = problem.shortfalls(rule)
    b = rule.b
    on_margin = (rule.multipliers > 1e-6) & (rule.multipliers < 1 - 1e-6)
    if not settings.is_hard and not on_margin.any():
        step = _centre_intercept(shortfalls, problem.signs, weight)
        b, shortfalls = b + step, shortfalls - problem.signs * step
    penalty = Penalty(covariances, rule.w)
    loss = 0.0 if settings.is_hard else C * float(weight @ np.maximum(shortfalls, 0.0))
    sigmas = penalty.sigmas
    # The boundary moves towards the tighter class: fully under a hard margin, and less as the
    # classes overlap, where the full move costs accuracy.
    damping = 2 * penalty.value / (2 * penalty.value + loss)
    b += damping * float((sigmas[1] - sigmas[0]) / sigmas.sum())
    scores = problem.signs * (1.0 - shortfalls)
    return MarginRule(
        rule.w,
        b - float(origin @ rule.w),
        float(2 / sigmas.sum()),
        penalty.value + loss,
        np.flatnonzero(rule.multipliers > 1e-9 * rule.multipliers.max()),
        C,
        shrinkage,
        bool(np.ptp(scores) < 1e-3 * np.abs(scores).max() + 1e-9),
        convergence,
    )


def _shrink_covariances(
    source: RowSource, first: Moments, second: Moments, options: M4Settings
) -> tuple[ShrunkCovariances, float, float]:
    """Return the shrunk covariances, C and the shrinkage."""
    variances = (first.diagonal().covariance + second.diagonal().covariance) / 2
    mean_variance = float(variances.mean() or np.mean((second.mean - first.mean) ** 2)) or 1.0
    spread_part = _SPREAD_WEIGHT * (first.weight + second.weight)
    ridge_part = _RIDGE_WEIGHT * options.ridge / mean_variance
    C = 1.0 / (spread_part + ridge_part)
    if options.covariance == "identity":
        shrinkage, mix, ridge, C = 1.0, np.zeros((2, 2)), 1.0, C / mean_variance
    else:
        shrinkage = ridge_part * C if options.shrinkage is None else options.shrinkage
        mix = (1 - shrinkage) * (
            np.eye(2) if options.covariance == "class" else np.full((2, 2), 0.5)
        )
        ridge = max(shrinkage, _LEAST_SHRINKAGE) * mean_variance
    if options.has_matrices:
        covariances = ShrunkCovariances(mix, ridge, matrices=(first.covariance, second.covariance))
    else:
        covariances = ShrunkCovariances(
            mix, ridge, multiply=PairCovariances(source, (0, 1), first, second).multiply
        )
    return covariances, options.C or C, shrinkage


def _centre_intercept(shortfalls: FloatArray, signs: FloatArray, weight: FloatArray) -> float:
    """With no row on the margin, the loss can be flat in b. Return the step to its middle."""
    kinks = signs * shortfalls
    order = np.argsort(kinks)
    slopes = np.cumsum(weight[order]) / weight[signs > 0].sum() - 1.0
    ends = np.minimum(np.searchsorted(slopes, [-1e-10, 1e-10]), len(order) - 1)
    return float(kinks[order[ends]].mean())
