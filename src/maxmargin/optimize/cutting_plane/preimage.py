"""One point whose kernel features best stand for a weighted sum of many points' features.

For Ψ = Σ c[i] φ(A[i]) it maximises <Ψ, φ(b)>² / k(b, b), the squared length of Ψ along φ(b).
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from maxmargin.base.arrays import FloatArray
from maxmargin.kernels.formulas import FormulaKernel

_STEPS = 12  # More give each basis vector more of its cut, so that fewer serve, at a pass each.
_DIFFERENCES_UP_TO = 200  # columns; each costs a kernel column for every gradient


def find_preimage(
    kernel: FormulaKernel,
    total: Callable[[FloatArray], tuple[float, FloatArray]],
    start: FloatArray,
    spread: float,
) -> FloatArray:
    """Improve a start, of shape (n_columns,).

    `total` gives <Ψ, φ(b)> with its gradient by b, and `spread` is the length of a typical step.
    """
    if (rate := kernel.mean_shift_rate) is not None:
        return _mean_shift(total, start, rate)
    if not kernel.has_exact_gradient and len(start) > _DIFFERENCES_UP_TO:
        return start

    def cost(step: FloatArray) -> tuple[float, FloatArray]:
        b = start + spread * step
        value, gradient = total(b)
        own, half_gradient = kernel.sum_over(b[None])(b, np.ones(1))
        if value == 0 or own <= 0:
            return 1e6, np.zeros(len(b))
        return np.log(own) - 2 * np.log(abs(value)), 2 * spread * (
            half_gradient / own - gradient / value
        )

    # Far from the rows a polynomial's direction hardly changes, so the search is kept near them.
    found = optimize.minimize(
        cost,
        np.zeros(len(start)),
        jac=True,
        method="L-BFGS-B",
        bounds=optimize.Bounds(-3.0, 3.0) if len(start) <= _DIFFERENCES_UP_TO else None,
        options={"maxiter": _STEPS, "maxfun": 2 * _STEPS},
    )
    return np.asarray(start + spread * found.x)


def _mean_shift(
    total: Callable[[FloatArray], tuple[float, FloatArray]], b: FloatArray, rate: float
) -> FloatArray:
    """Move b to the mean of the points, weighted by c[i] k(A[i], b).

    Weights of both signs can throw that mean far off, so a step that loses is shortened.
    """
    (value, gradient), length = total(b), 1.0
    for _ in range(_STEPS):
        if value == 0:
            break
        trial = b + length * gradient / (rate * value)
        reached, slope = total(trial)
        if abs(reached) <= abs(value):
            length /= 4
            continue
        is_done = abs(reached) < 1.01 * abs(value)
        b, value, gradient, length = trial, reached, slope, min(1.0, 2 * length)
        if is_done:
            break
    return b
