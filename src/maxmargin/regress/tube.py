"""Local SVR as one convex problem.

    minimise  Σ shares[i] (max(|y[i] - f[i]|, ε s[i]) + μ s[i]) + (alpha / 2) |w|²

Here f = Xw + b, and s[i] is the standard deviation of f over row i's neighbourhood. That is
√(w'Σᵢw), found by two sparse averages with no matrix Σᵢ. Each of |·|, √ and max is rounded over a
`width`, and Newton's method follows the minimum as the width narrows.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, join_columns
from maxmargin.optimize.convergence import Convergence, Status
from maxmargin.optimize.line_search import find_step
from maxmargin.optimize.linear_systems import solve_conjugate, solve_positive

# A Hessian costs the square of the features for each row, and spares conjugate gradients.
_MATRIX_UP_TO, _SPARSE_MATRIX_UP_TO = 1000, 200
_NARROWING = 0.15  # of the width in a round; less takes fewer rounds, of more Newton steps each
_NEGLIGIBLE = 1e-3  # The gap is relative to no less than this, so that a perfect fit can end.


@dataclass(frozen=True)
class TubeProblem:
    """Features near the origin, and targets of about unit size."""

    X: Matrix  # (n_rows, n_features)
    y: FloatArray  # (n_rows,)
    shares: FloatArray  # (n_rows,); sum to 1
    average: Matrix  # (n_rows, n_rows), sparse; a row that has a share sums to 1
    tube_scale: float  # ε
    flatness: float  # μ
    alpha: float

    def on_rows(self, rows: IntArray) -> "TubeProblem":
        """Return the problem in which only these rows have a loss, under the same penalty."""
        others = np.setdiff1d(self.average[rows].indices, rows)  # They stay as neighbours.
        kept, total = np.concatenate([rows, others]), self.shares[rows].sum()
        average = sparse.csr_array(self.average[rows][:, kept])
        average.resize(len(kept), len(kept))
        shares = np.append(self.shares[rows] / total, np.zeros(len(others)))
        X, y, alpha = self.X[kept], self.y[kept], self.alpha / total
        return replace(self, X=X, y=y, shares=shares, average=average, alpha=alpha)


@dataclass(frozen=True)
class TubeFit:
    """The answer. The gap is the duality gap, relative to the objective."""

    w: FloatArray  # (n_features,)
    b: float
    deviations: FloatArray  # s, (n_rows,)
    objective: float
    convergence: Convergence


class _Loss:
    """The rounded loss at given predictions, with its derivatives by them."""

    def __init__(self, problem: TubeProblem, back: Matrix, f: FloatArray, width: float) -> None:
        self.problem, self.back, self.f, self.width = problem, back, f, width
        self.mean = problem.average @ f
        self.variance = np.maximum(problem.average @ (f * f) - self.mean**2, 0.0)
        self.r = f - problem.y
        self.size, self.s = np.sqrt(self.r**2 + width**2), np.sqrt(self.variance + width**2)
        excess = self.size - problem.tube_scale * self.s
        self.corner = np.sqrt(excess**2 + width**2)
        outside = 0.5 + 0.5 * excess / self.corner
        # The loss's derivatives by |r| and by s, each divided by that quantity.
        self.by_size = problem.shares * outside / self.size
        self.by_s = (
            problem.shares * (problem.tube_scale * (1 - outside) + problem.flatness) / self.s
        )
        self.spread_weight = back @ self.by_s
        self.gradient = (
            self.by_size * self.r + self.spread_weight * f - back @ (self.by_s * self.mean)
        )

    def bounds(self) -> tuple[float, float]:
        """Return the exact loss, and the linear lower bound that the gradient gives."""
        problem, s = self.problem, np.sqrt(self.variance)
        exact = np.maximum(np.abs(self.r), problem.tube_scale * s) + problem.flatness * s
        return float(problem.shares @ exact), float(
            self.by_size @ self.r**2 + self.by_s @ self.variance
        )

    def _parts(self) -> tuple[FloatArray, FloatArray, Matrix]:
        """Return the Hessian's diagonal part, the curvature at the tube's wall, and ds / df."""
        average = self.problem.average
        owners = np.repeat(np.arange(len(self.f)), np.diff(average.indptr))
        slopes = average.data * (self.f[average.indices] - self.mean[owners]) / self.s[owners]
        return (
            self.by_size * (self.width / self.size) ** 2 + self.spread_weight,
            self.problem.shares * 0.5 * self.width**2 / self.corner**3,
            sparse.csr_array((slopes, average.indices, average.indptr), shape=average.shape),
        )

    def newton_step(
        self, X: Matrix, averaged: Matrix, ridges: FloatArray, right: FloatArray
    ) -> FloatArray:
        """Solve (X' H X + diag(ridges)) step = right. Without `averaged`, A X, it is not formed."""
        diagonal, wall, by_f = self._parts()
        sign, scale = self.r / self.size, self.problem.tube_scale
        if averaged is not None:
            spread = by_f @ X
            excess = X * sign[:, None] - scale * spread
            hessian = _gram(X, diagonal) + _gram(excess, wall) + np.diag(ridges)
            hessian -= _gram(averaged, self.by_s) + _gram(spread, self.by_s)
            return solve_positive(hessian, right)

        def multiply(V: FloatArray) -> FloatArray:
            u = X @ V[:, 0]
            spread = by_f @ u
            push = wall * (sign * u - scale * spread)
            back = diagonal * u + sign * push - self.back @ (self.by_s * (self.problem.average @ u))
            back -= by_f.T @ (scale * push + self.by_s * spread)
            return np.asarray((X.T @ back + ridges * V[:, 0])[:, None])

        return solve_conjugate(multiply, right[:, None], tol=0.01, max_iter=500)[0][:, 0]


def _gram(X: FloatArray, weight: FloatArray) -> FloatArray:
    scaled = X * np.sqrt(weight)[:, None]
    return np.asarray(scaled.T @ scaled)


def solve_tube(problem: TubeProblem, tol: float, max_iter: int) -> TubeFit:
    """Minimise, until the relative duality gap is at most `tol`."""
    n_rows, d = problem.X.shape
    is_formed = d <= (_SPARSE_MATRIX_UP_TO if sparse.issparse(problem.X) else _MATRIX_UP_TO)
    X = join_columns([dense(problem.X) if is_formed else problem.X, np.ones((n_rows, 1))])
    averaged = problem.average @ X if is_formed else None
    back, ridges = sparse.csr_array(problem.average.T), np.append(np.full(d, problem.alpha), 0.0)
    theta, loss = np.zeros(d + 1), _Loss(problem, back, np.zeros(n_rows), 1.0)
    status: Status = "max_iter"
    gap, n_iter = np.inf, 0
    while n_iter < max_iter:
        n_iter += 1
        gradient = X.T @ loss.gradient + ridges * theta
        step = loss.newton_step(X, averaged, ridges, -gradient)
        decrement, (exact, lower) = -float(gradient @ step), loss.bounds()
        scale = max(exact + float(ridges @ theta**2) / 2, _NEGLIGIBLE)
        gap = (exact - lower + abs(decrement)) / scale
        if gap <= tol:
            status = "converged"
            break
        t, loss = _advance(
            loss, X @ step, float(ridges @ (theta * step)), float(ridges @ step**2), decrement
        )
        theta = theta + t * step
        if decrement <= exact - lower:  # The rounding, not the iterate, is now the larger error.
            loss = _Loss(problem, back, loss.f, loss.width * _NARROWING)
    objective = loss.bounds()[0] + float(ridges @ theta**2) / 2
    deviations = np.sqrt(loss.variance)
    return TubeFit(
        theta[:-1], float(theta[-1]), deviations, objective, Convergence(status, n_iter, gap)
    )


def _advance(
    loss: _Loss, change: FloatArray, ridge_slope: float, ridge_curve: float, decrement: float
) -> tuple[float, _Loss]:
    """Return the step's length, and the loss there."""
    tried = {0.0: loss}

    def slope(t: float) -> float:
        tried[t] = _Loss(loss.problem, loss.back, loss.f + t * change, loss.width)
        return float(tried[t].gradient @ change) + ridge_slope + t * ridge_curve

    t = find_step(slope, -decrement) if decrement > 0 else 0.0
    return t, tried[t]
