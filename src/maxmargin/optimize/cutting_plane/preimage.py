"""One point whose kernel features best stand for a weighted sum of many points' features.

For Ψ = Σ c[i] φ(A[i]) it maximises <Ψ, φ(b)>² / k(b, b), the squared length of Ψ along φ(b). The
two searches run in Python for any kernel, and `dense_preimage.py` compiles them for its own sums.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.base.compiled import helper
from maxmargin.kernels.formulas import FormulaKernel

_STEPS = 12  # More give each basis vector more of its cut, so that fewer serve, at a pass each.
_LEAST_GAIN = 0.01  # A search ends at a step that lengthens Ψ along φ(b) by a smaller share.
_REACH = 3.0  # typical steps. Far from the rows, a polynomial's direction hardly changes.
_DIFFERENCES_UP_TO = 200  # columns; each costs a kernel column for every gradient

Smooth = Callable[..., tuple[float, FloatArray]]  # a value at a point, and its gradient


def find_preimage(
    kernel: FormulaKernel, total: Smooth, start: FloatArray, spread: float
) -> FloatArray:
    """Improve a start, of shape (n_columns,).

    `total` gives <Ψ, φ(b)> with its gradient by b, and `spread` is the length of a typical step.
    """
    if (rate := kernel.mean_shift_rate) is not None:
        return mean_shift(total, start, rate)
    if not kernel.has_exact_gradient and len(start) > _DIFFERENCES_UP_TO:
        return start

    def cost(b: FloatArray) -> tuple[float, FloatArray]:
        value, gradient = total(b)
        own, half_gradient = kernel.sum_over(b[None])(b, np.ones(1))
        if value == 0 or own <= 0:
            return np.inf, np.zeros(len(b))
        return np.log(own) / 2 - np.log(abs(value)), half_gradient / own - gradient / value

    return quasi_newton(cost, start, spread)


@helper
def mean_shift(total: Smooth, b: FloatArray, rate: float, *given: Any) -> FloatArray:
    """Move b to the mean of the points, weighted by c[i] k(A[i], b).

    Weights of both signs can throw that mean far off, so a step that loses is shortened.
    """
    (value, gradient), length = total(b, *given), 1.0
    for _ in range(_STEPS):
        if value == 0:
            break
        trial = _moved(b, length / (rate * value), gradient)
        reached, slope = total(trial, *given)
        if not abs(reached) > abs(value):
            length /= 4
            continue
        is_done = abs(reached) < (1 + _LEAST_GAIN) * abs(value)
        b, value, gradient, length = trial, reached, slope, min(1.0, 2 * length)
        if is_done:
            break
    return b


@helper
def quasi_newton(cost: Smooth, start: FloatArray, spread: float, *given: Any) -> FloatArray:
    """Lower `cost`, a negative logarithm, by L-BFGS with backtracking."""
    b, (value, gradient) = start, cost(start, *given)
    steps, changes, shares = [b], [b], np.zeros(_STEPS + 1)  # Entry 0 only gives the lists a type.
    scale, length, n_small = spread / (math.sqrt(gradient @ gradient) + 1e-300), 1.0, 0
    for _ in range(_STEPS):
        direction = gradient
        for i in range(len(steps) - 1, 0, -1):
            shares[i] = (steps[i] @ direction) / (steps[i] @ changes[i])
            direction = _moved(direction, -shares[i], changes[i])
        direction = _moved(direction, scale - 1, direction)
        for i in range(1, len(steps)):
            back = float(changes[i] @ direction / (steps[i] @ changes[i]))
            direction = _moved(direction, shares[i] - back, steps[i])
        size = math.sqrt(direction @ direction)
        if not size > 0:
            break
        length = min(length, _REACH * spread / size)
        trial = _moved(b, -length, direction)
        reached, slope = cost(trial, *given)
        if not reached < value:
            length /= 4
            continue
        step, change = _moved(trial, -1.0, b), _moved(slope, -1.0, gradient)
        if step @ change > 0:
            steps.append(step)
            changes.append(change)
            scale = float(step @ change) / float(change @ change)
        else:  # The cost is concave here, so longer steps pay.
            scale *= 2
        n_small = n_small + 1 if value - reached < _LEAST_GAIN else 0
        b, value, gradient, length = trial, reached, slope, 1.0
        if n_small == 2:
            break
    return b


@helper
def _moved(point: FloatArray, length: float, direction: FloatArray) -> FloatArray:
    """Each array expression takes long to compile, so the searches share this one."""
    return point + length * direction
