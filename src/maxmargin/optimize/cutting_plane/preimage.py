"""One point whose kernel features best stand for a weighted sum of many points' features.

For Ψ = Σ c[i] φ(A[i]) it maximises <Ψ, φ(b)>² / k(b, b), the squared length of Ψ along φ(b).
"""

from collections.abc import Callable

import numpy as np
from scipy import optimize

from maxmargin.base.arrays import FloatArray, Matrix, shift, squared_norms
from maxmargin.kernels.formulas import Kernel, PolynomialKernel, RBFKernel

_STEPS = 12
_DIFFERENCES_UP_TO = 200  # columns; each costs a kernel column for every gradient

# At a point b, and for rows of weights c: Σ c[i] k(A[i], b), and its gradient by b.
Pull = Callable[[FloatArray, FloatArray], tuple[float, FloatArray]]


def pull_of(kernel: Kernel, A: Matrix) -> Pull:
    """Return the weighted sum of a kernel's values at some points, with its gradient."""
    if isinstance(kernel, RBFKernel | PolynomialKernel):
        shifted = shift(A, kernel.origin)
        norms = squared_norms(shifted)

    def pull(b: FloatArray, c: FloatArray) -> tuple[float, FloatArray]:
        if isinstance(kernel, RBFKernel):
            b = b - kernel.origin
            terms = c * np.exp(-kernel.gamma * np.maximum(norms - 2 * (shifted @ b) + b @ b, 0))
            return float(terms.sum()), 2 * kernel.gamma * (terms @ shifted - terms.sum() * b)
        if isinstance(kernel, PolynomialKernel):
            base = kernel.gamma * (shifted @ (b - kernel.origin)) + kernel.coef0
            terms = c * base ** (kernel.degree - 1)
            return float(terms @ base), kernel.degree * kernel.gamma * (terms @ shifted)
        step = 1e-6 * (float(np.abs(b).max()) or 1.0)
        values = c @ kernel(A, np.vstack([b, b + step * np.eye(len(b))]))
        return float(values[0]), (values[1:] - values[0]) / step

    return pull


def find_preimage(
    kernel: Kernel,
    total: Callable[[FloatArray], tuple[float, FloatArray]],
    start: FloatArray,
    spread: float,
) -> FloatArray:
    """Improve a start. `total` gives <Ψ, φ(b)> with its gradient. `spread` is a typical step."""
    if isinstance(kernel, RBFKernel):
        return _fixed_point(total, start, kernel.gamma)
    if not isinstance(kernel, PolynomialKernel) and len(start) > _DIFFERENCES_UP_TO:
        return start

    def cost(step: FloatArray) -> tuple[float, FloatArray]:
        b = start + spread * step
        value, gradient = total(b)
        own, half_gradient = pull_of(kernel, b[None])(b, np.ones(1))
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


def _fixed_point(
    total: Callable[[FloatArray], tuple[float, FloatArray]], b: FloatArray, gamma: float
) -> FloatArray:
    """Move b to the mean of the points, weighted by c[i] k(A[i], b).

    Weights of both signs can throw that mean far off, so a step that loses is shortened.
    """
    (value, gradient), length = total(b), 1.0
    for _ in range(_STEPS):
        if value == 0:
            break
        trial = b + length * gradient / (2 * gamma * value)
        reached, slope = total(trial)
        if abs(reached) <= abs(value):
            length /= 4
            continue
        is_done = abs(reached) < 1.01 * abs(value)
        b, value, gradient, length = trial, reached, slope, min(1.0, 2 * length)
        if is_done:
            break
    return b
