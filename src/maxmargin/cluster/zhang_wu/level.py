"""The extended level method's step, for a convex function on a product of two simplices."""

import numpy as np
from scipy import optimize

from maxmargin.base.arrays import FloatArray


def level_step(
    planes: FloatArray, point: FloatArray, split: int, upper: float, level: float
) -> tuple[FloatArray, float]:
    """Return the next point, and the lower bound.

    The function is at least `planes @ x`, and x[:split] and x[split:] each sum to 1. The point is
    projected onto the set where the planes are at most level * upper + (1 - level) * lower.
    `planes` is (n_planes, size), and `point` is (size,).
    """
    unit = float(np.abs(planes).max()) or 1.0
    planes, size = planes / unit, len(point)
    sums = np.array([np.arange(size) < split, np.arange(size) >= split], dtype=float)
    rows = np.block([[planes, -np.ones((len(planes), 1))], [sums, np.zeros((2, 1))]])
    is_sum = np.arange(len(rows)) >= len(planes)
    # No variable is an integer, but `milp` reaches the same solver in half of `linprog`'s time.
    lowest = optimize.milp(
        np.append(np.zeros(size), 1.0),
        constraints=optimize.LinearConstraint(rows, np.where(is_sum, 1.0, -np.inf), 1.0 * is_sum),
        bounds=optimize.Bounds(np.append(np.zeros(size), -np.inf)),
    )
    if not lowest.success:
        return point, -np.inf
    lower = float(lowest.fun)
    height = level * max(upper / unit, lower) + (1 - level) * lower + 1e-9

    # The shortest step with normals @ step >= needs, by Lawson and Hanson's reduction to
    # non-negative least squares. The two sums are removed by centring the normals.
    normals = np.vstack([-planes, np.eye(size)])
    needs = np.append(planes @ point - height, -point)
    normals -= (normals @ sums.T / sums.sum(axis=1)) @ sums
    system, target = np.vstack([normals.T, needs]), np.append(np.zeros(size), 1.0)
    try:
        residual = system @ optimize.nnls(system, target, maxiter=50 * len(needs))[0] - target
    except RuntimeError:
        residual = np.zeros(size + 1)
    # No step can be longer than 2, so a residual this small means that rounding won.
    moved = point - residual[:-1] / residual[-1] if residual[-1] < -0.1 else lowest.x[:-1]
    moved = np.maximum(moved, 0.0)
    return moved / ((sums @ moved) @ sums), lower * unit
