"""M4 as one convex problem, solved in memory.

    minimise  Ω(w) + Σ costs[i] max(0, 1 - signs[i] (w'X[i] + b)),    Ω = ½((σ₀ + σ₁) / 2)²

The method of multipliers replaces each hinge by one rounded over a `width` and shifted by the
row's multiplier, and Newton's method minimises that. Only the rows on the rounded part enter the
Hessian. The multipliers converge to the exact answer while the width is still above 0.

`small_pairs.py` has the same method in compiled loops, for the small problems of many classes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, Matrix, dense
from maxmargin.classify.m4.shrinkage import ImplicitCovariances, ShrunkCovariances
from maxmargin.optimize.convergence import Convergence
from maxmargin.optimize.line_search import find_step
from maxmargin.optimize.linear_systems import solve_conjugate, solve_positive

NARROWING = 0.2  # of the width in a round; less takes fewer rounds, of more Newton steps each
NARROWEST = 1e-6  # under a soft margin
_HOPELESS = 1e10  # The margin is then 1e-5 of that between the means, or there is none.
TINY = 1e-100  # the least variance, since w = 0 is a possible answer


class InseparableError(ValueError):
    """No rule meets the hard margin."""


class HingeRows(NamedTuple):
    """The rows of a two-class problem."""

    X: Matrix  # (n_rows, n_features)
    signs: FloatArray  # (n_rows,); -1 or 1
    costs: FloatArray  # (n_rows,); positive. Under a hard margin they only scale the multipliers.


class Iterate(NamedTuple):
    """A rule, and each row's multiplier as a share of its cost."""

    w: FloatArray  # (n_features,)
    b: float
    multipliers: FloatArray  # (n_rows,)


@dataclass(frozen=True)
class HingeSettings:
    """What stays fixed through a solve."""

    covariances: ShrunkCovariances
    is_hard: bool
    tol: float  # on the duality gap, relative to the objective
    max_iter: int  # Newton steps


class Penalty(NamedTuple):
    """Ω at a point."""

    value: float
    sigmas: FloatArray  # (2,)
    images: FloatArray  # (2, n_features); each covariance times w


class _Hessian(NamedTuple):
    """blend @ (S₀, S₁) - tilt tilt' + Σ curvature[i] (X[i] - centre)(X[i] - centre)'."""

    blend: FloatArray
    tilt: FloatArray
    X: Matrix
    centre: FloatArray
    curvature: FloatArray


def solve_hinge(
    rows: HingeRows, settings: HingeSettings, start: Iterate, width: float
) -> tuple[Iterate, Convergence]:
    """Solve from any start. A narrow first `width` suits a good one.

    A row's shortfall is 1 - sign (w'x + b). Its next multiplier is its last one plus
    shortfall / width, clipped to [0, 1] or, under a hard margin, to [0, ∞).
    """
    S, is_hard, tol = settings.covariances, settings.is_hard, settings.tol
    if isinstance(S, ImplicitCovariances):
        # Conjugate gradients slow down as the width narrows, and the multipliers do not need it to.
        solve, narrowest = partial(_solve_implicitly, S), 1e-3
    else:
        solve, narrowest = partial(_solve_directly, S), NARROWEST
    (X, signs, costs), (w, b, multipliers) = rows, start
    cap = np.inf if is_hard else 1.0
    penalty, shortfall = penalty_at(S, w), 1.0 - signs * (X @ w + b)
    first_value, gap = penalty.value, np.inf
    for n_iter in range(1, settings.max_iter + 1):
        unclipped = multipliers + shortfall / width
        clipped = _clip(unclipped, cap)
        step, step_b, decrement = _newton_step(rows, S, penalty, unclipped, clipped, width, solve)

        dual = penalty.value + costs @ (clipped * shortfall)
        # A hard margin is met by scaling the rule, and a soft one by paying for the slack.
        least = max(1.0 - shortfall.max(), 1e-50) if is_hard else 1.0
        primal = penalty.value / least**2 + (0.0 if is_hard else costs @ _clip(shortfall, np.inf))
        gap = (abs(primal - dual) + abs(decrement)) / primal
        if gap <= tol and decrement <= max(1e-3, tol) * tol * primal:
            return Iterate(w / least, b / least, clipped), Convergence("converged", n_iter, gap)

        if decrement > 0:
            change = signs * (X @ step + step_b)
            along = penalty.sigmas, penalty.images @ step, (S @ step).reshape(2, len(w)) @ step
            t = find_step(_slope, -decrement, along, unclipped, change / width, costs * change, cap)
            w, b, shortfall = w + t * step, b + t * step_b, shortfall - t * change
            penalty = penalty_at(S, w)
        moved = clipped - multipliers
        if decrement <= max(0.2 * width * (costs @ (moved * moved)), 1e-15 * dual):
            if is_hard and dual > _HOPELESS * first_value:
                raise InseparableError
            multipliers = _clip(multipliers + shortfall / width, cap)
            width = max(width * NARROWING, 1e-14 if is_hard else narrowest)
    last = Iterate(w, b, _clip(multipliers + shortfall / width, cap))
    return last, Convergence("max_iter", settings.max_iter, gap)


def penalty_at(S: ShrunkCovariances, w: FloatArray) -> Penalty:
    """Return Ω(w)."""
    images = (S @ w).reshape(2, len(w))
    sigmas = np.sqrt(np.maximum(images @ w, TINY))
    return Penalty((sigmas[0] + sigmas[1]) ** 2 / 8, sigmas, images)


def _clip(values: FloatArray, cap: float) -> FloatArray:
    """Clip to [0, cap], in a fraction of the time that `np.clip` takes on few values."""
    return np.minimum(np.maximum(values, 0.0), cap)


def _newton_step(
    rows: HingeRows,
    S: ShrunkCovariances,
    penalty: Penalty,
    unclipped: FloatArray,
    clipped: FloatArray,
    width: float,
    solve: Callable[[_Hessian, FloatArray], FloatArray],
) -> tuple[FloatArray, float, float]:
    """Return the steps in w and b, and Newton's decrement. Centring the rows eliminates b."""
    sigmas, images, signed = penalty.sigmas, penalty.images, rows.costs * clipped * rows.signs
    blend = (sigmas[0] + sigmas[1]) / (4 * sigmas)
    gradient, gradient_b = blend @ images - signed @ rows.X, -signed.sum()
    tilt = (images[0] / sigmas[0] ** 2 - images[1] / sigmas[1] ** 2) * (
        np.sqrt(sigmas[0] * sigmas[1]) / 2
    )
    curved = np.nonzero(unclipped == clipped)[0]
    X, curvature = rows.X[curved], rows.costs[curved] / width
    # With no curved row the objective is flat in b, and the line search sets the step.
    total = curvature.sum() if len(curved) else rows.costs.sum() / width
    centre = curvature @ X / total if len(curved) else 0.0 * tilt
    hessian, right = _Hessian(blend, tilt, X, centre, curvature), centre * gradient_b - gradient
    step = solve(hessian, right)
    step_b = -gradient_b / total - centre @ step
    return step, step_b, -(gradient @ step + gradient_b * step_b)


def _solve_directly(S: FloatArray, hessian: _Hessian, right: FloatArray) -> FloatArray:
    blend, tilt, X, centre, curvature = hessian
    d, X = len(tilt), (dense(X) - centre) * np.sqrt(curvature)[:, None]
    return solve_positive(
        blend[0] * S[:d] + blend[1] * S[d:] - np.outer(tilt, tilt) + X.T @ X, right
    )


def _solve_implicitly(S: ImplicitCovariances, hessian: _Hessian, right: FloatArray) -> FloatArray:
    blend, tilt, X, centre, curvature = hessian

    def multiply(V: FloatArray) -> FloatArray:
        v = V[:, 0]
        others = X.T @ (curvature * (X @ v - centre @ v)) - tilt * (tilt @ v)
        return np.asarray(S.times(V, blend[:, None]) + others[:, None])

    return solve_conjugate(multiply, right[:, None], tol=0.03, max_iter=500)[0][:, 0]


def _slope(
    t: float,
    along: tuple[FloatArray, FloatArray, FloatArray],
    unclipped: FloatArray,
    rate: FloatArray,
    gains: FloatArray,
    cap: float,
) -> float:
    """Return the objective's derivative along a step. `along` holds σ, w'S step and step'S step."""
    (sigmas, cross, curve), total, growth = along, 0.0, 0.0
    for c in range(2):
        sigma = max(sigmas[c] ** 2 + t * (2 * cross[c] + t * curve[c]), TINY) ** 0.5
        total, growth = total + sigma, growth + (cross[c] + t * curve[c]) / sigma
    return float(total * growth / 4 - gains @ _clip(unclipped - t * rate, cap))
