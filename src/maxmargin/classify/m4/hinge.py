"""M4 as one convex problem, solved in memory.

    minimise  Ω(w) + Σ costs[i] max(0, 1 - signs[i] (w'X[i] + b))

The method of multipliers replaces each hinge by one rounded over a `width` and shifted by the
row's multiplier, and Newton's method minimises that. Only the rows on the rounded part enter the
Hessian. The multipliers converge to the exact answer while the width is still above 0.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, scale_rows
from maxmargin.classify.m4.penalty import Penalty, ShrunkCovariances
from maxmargin.optimize.convergence import Convergence
from maxmargin.optimize.line_search import find_step
from maxmargin.optimize.linear_systems import solve_conjugate, solve_positive

_NARROWING = 0.2  # of the width in a round; less takes fewer rounds, of more Newton steps each
_HOPELESS = 1e10  # The margin is then 1e-5 of that between the means, or there is none.


class InseparableError(ValueError):
    """No rule meets the hard margin."""


@dataclass(frozen=True)
class HingeRows:
    """The rows of a two-class problem."""

    X: Matrix  # (n_rows, n_features)
    signs: FloatArray  # (n_rows,); -1 or 1
    costs: FloatArray  # (n_rows,); positive. Under a hard margin they only scale the multipliers.


@dataclass(frozen=True)
class Iterate:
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


def solve_hinge(
    rows: HingeRows, settings: HingeSettings, start: Iterate, width: float
) -> tuple[Iterate, Convergence]:
    """Solve from any start. A narrow first `width` suits a good one.

    A row's shortfall is 1 - sign (w'x + b), and its next multiplier is its last one plus
    shortfall / width, clipped to [0, 1] or, under a hard margin, to [0, ∞).
    """
    w, b, multipliers = start.w, start.b, start.multipliers
    cap = np.inf if settings.is_hard else 1.0
    # Conjugate gradients slow down as the width narrows, and the multipliers do not need it to.
    narrowest = (
        1e-14 if settings.is_hard else 1e-3 if settings.covariances.matrices is None else 1e-6
    )
    penalty = Penalty(settings.covariances, w)
    shortfall = 1.0 - rows.signs * (rows.X @ w + b)
    first_value, gap, n_iter = penalty.value, np.inf, 0
    while n_iter < settings.max_iter:
        n_iter += 1
        unclipped = multipliers + shortfall / width
        clipped = np.clip(unclipped, 0.0, cap)
        signed = rows.costs * clipped * rows.signs
        gradient = np.append(penalty.gradient - rows.X.T @ signed, -signed.sum())
        curved = np.flatnonzero((unclipped > 0) & (unclipped < cap))
        step = _newton_step(rows, curved, width, penalty, gradient)
        decrement = -float(gradient @ step)

        dual = penalty.value + float(rows.costs @ (clipped * shortfall))
        # A hard margin is met by scaling the rule, and a soft one by paying for the slack.
        least = max(1.0 - float(shortfall.max()), 1e-50) if settings.is_hard else 1.0
        slack = 0.0 if settings.is_hard else float(rows.costs @ np.maximum(shortfall, 0.0))
        primal = penalty.value / least**2 + slack
        gap = (abs(primal - dual) + abs(decrement)) / primal
        if gap <= settings.tol and decrement <= max(1e-3, settings.tol) * settings.tol * primal:
            return Iterate(penalty.w / least, b / least, clipped), Convergence(
                "converged", n_iter, gap
            )

        if decrement > 0:
            change = rows.signs * (rows.X @ step[:-1] + step[-1])
            t = _step_length(rows, unclipped, change, width, cap, penalty, step, decrement)
            penalty = Penalty(settings.covariances, penalty.w + t * step[:-1])
            b, shortfall = b + t * float(step[-1]), shortfall - t * change
        if decrement <= max(
            0.2 * width * float(rows.costs @ (clipped - multipliers) ** 2), 1e-15 * dual
        ):
            if settings.is_hard and dual > _HOPELESS * first_value:
                raise InseparableError
            multipliers = np.clip(multipliers + shortfall / width, 0.0, cap)
            width = max(width * _NARROWING, narrowest)
    return Iterate(penalty.w, b, np.clip(multipliers + shortfall / width, 0.0, cap)), Convergence(
        "max_iter", n_iter, gap
    )


def _newton_step(
    rows: HingeRows, curved: IntArray, width: float, penalty: Penalty, gradient: FloatArray
) -> FloatArray:
    """Solve for the step in (w, b), with b eliminated by centring the curved rows."""
    X, curvature = rows.X[curved], rows.costs[curved] / width
    # With no curved row the objective is flat in b, and the line search sets the step.
    total = float(curvature.sum()) or float(rows.costs.sum()) / width
    centre = curvature @ X / total
    right = centre * gradient[-1] - gradient[:-1]
    if penalty.covariances.matrices is None:

        def multiply(V: FloatArray) -> FloatArray:
            v = V[:, 0]
            product = penalty.hessian_times(v) + X.T @ (curvature * (X @ v - centre @ v))
            return np.asarray(product[:, None])

        step = solve_conjugate(multiply, right[:, None], tol=0.03, max_iter=500)[0][:, 0]
    else:
        X = scale_rows(dense(X) - centre, np.sqrt(curvature))
        step = solve_positive(penalty.hessian() + X.T @ X, right)
    return np.append(step, -gradient[-1] / total - centre @ step)


def _step_length(
    rows: HingeRows,
    unclipped: FloatArray,
    change: FloatArray,
    width: float,
    cap: float,
    penalty: Penalty,
    step: FloatArray,
    decrement: float,
) -> float:
    slope = penalty.slope_along(step[:-1])
    rate, gains = change / width, rows.costs * change
    return find_step(
        lambda t: slope(t) - float(gains @ np.minimum(np.maximum(unclipped - t * rate, 0.0), cap)),
        -decrement,
    )
