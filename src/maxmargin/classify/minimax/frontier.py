"""The one search behind every minimax probability machine.

Over all distributions with a given mean and covariance, a class whose mean lies κ standard
deviations inside a boundary is classified correctly with probability at least κ² / (1 + κ²).
Every rule that cannot raise one class's κ without lowering the other's lies on the path

    w(t) = ((1 - t) S₀ + t S₁)⁻¹ (m₁ - m₀),    κ₀ = (1 - t) σ₀,    κ₁ = t σ₁,

where σ² = w'Sw. After one joint diagonalisation a point costs O(d), so no cone solver is needed.
Points are named by their position u = logit(t), which resolves both ends.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy import linalg, optimize, special

from maxmargin.base.arrays import FloatArray

END = 40.0  # Beyond this position, t is 0 or 1 to machine precision.
_GRID = np.linspace(-END, END, 641)  # A finer grid parts closer peaks, and costs O(d) a point.


def worst_case_accuracy(kappa: ArrayLike) -> FloatArray:
    """Return Cantelli's bound, κ² / (1 + κ²), which is 0 if the mean is on the wrong side."""
    return np.asarray(1.0 - 1.0 / (1.0 + np.maximum(kappa, 0.0) ** 2))


@dataclass(frozen=True)
class Frontier:
    """Two classes in coordinates where S₀ + S₁ is the identity and both are diagonal."""

    spread: FloatArray  # (rank, 2); the diagonals of S₀ and S₁
    gap: FloatArray  # (rank,); m₁ - m₀

    @property
    def is_void(self) -> bool:
        """Say whether the means are equal, so that no rule can promise anything."""
        return bool(self.gap @ self.gap < 1e-20)

    def direction(self, position: ArrayLike) -> FloatArray:
        """Return w in these coordinates, on a last axis."""
        return np.asarray(self.gap / (_blend(position) @ self.spread.T))

    def kappas(self, position: ArrayLike) -> FloatArray:
        """Return κ₀ and κ₁, on a last axis."""
        return np.asarray(_blend(position) * np.sqrt(self.direction(position) ** 2 @ self.spread))

    def accuracies(self, position: ArrayLike) -> FloatArray:
        """Return both classes' worst-case accuracies, on a last axis."""
        return worst_case_accuracy(self.kappas(position))

    def balanced(self) -> float:
        """MPM: the position at which both classes have the same bound."""
        return float(optimize.brentq(lambda u: np.diff(self.kappas(u))[0], -END, END, xtol=1e-13))

    def reachable(self, side: int) -> float:
        """Return the highest bound that class 0 or 1 can have."""
        return float(self.accuracies(END if side else -END)[side])

    def biased(self, side: int, accuracy: float) -> float:
        """BMPM: the position at which class 0 or 1 has this bound, which must be reachable."""
        return float(
            optimize.brentq(lambda u: self.accuracies(u)[side] - accuracy, -END, END, xtol=1e-13)
        )

    def least_error(self, priors: FloatArray) -> float:
        """MEMPM: the position that minimises Σ priors[c] / (1 + κ[c]²), or ±END at an end.

        The objective is not concave, so every peak between the points of a grid is found.
        """

        def slope(position: ArrayLike) -> FloatArray:
            """Has the sign of the objective's derivative, since dκ₀ / dκ₁ = -σ₁ / σ₀."""
            log_weights = np.log(priors) - 2.0 * np.log1p(self.kappas(position) ** 2)
            return np.asarray(log_weights @ [-1.0, 1.0] + np.asarray(position))

        rises = slope(_GRID) > 0
        peaks = [
            optimize.brentq(slope, _GRID[i], _GRID[i + 1], xtol=1e-13)
            for i in np.flatnonzero(rises[:-1] & ~rises[1:])
        ]
        positions = np.array([*peaks, -END, END])
        return float(positions[np.argmin(1.0 / (1.0 + self.kappas(positions) ** 2) @ priors)])

    def curve(self, n_points: int) -> FloatArray:
        """Return pairs of bounds, evenly spaced from class 0's best to class 1's."""
        steps = np.linalg.norm(np.diff(self.accuracies(_GRID), axis=0), axis=1) + 1e-15
        lengths = np.append(0.0, np.cumsum(steps))
        return self.accuracies(np.interp(np.linspace(0, lengths[-1], n_points), lengths, _GRID))


@dataclass(frozen=True)
class Rule:
    """The score `features @ coef + intercept`, positive for class 1. The means score 1 apart."""

    coef: FloatArray  # (n_features,)
    intercept: float
    means: FloatArray  # (2,); each class's mean score
    deviations: FloatArray  # (2,); and its standard deviation, ridge included
    position: float = 0.0  # on the path
    offset: float = 0.0  # of its scores from those of the path's own rule

    @property
    def accuracies(self) -> FloatArray:
        """Both classes' worst-case accuracies."""
        return worst_case_accuracy(self.means * [-1, 1] / self.deviations)

    def shifted(self, step: float) -> "Rule":
        """Return the rule whose scores are `step` higher."""
        intercept, means = self.intercept + step, self.means + step
        return replace(self, intercept=intercept, means=means, offset=self.offset + step)


@dataclass(frozen=True)
class MinimaxPath:
    """A frontier, with the way back from its coordinates to the features."""

    frontier: Frontier
    basis: FloatArray  # (n_features, rank)
    origin: FloatArray  # (n_features,); m₀
    residual: float = 0.0  # of any conjugate gradients that stopped short

    def rule(self, position: float) -> Rule:
        """Return the rule at a position, or a constant one if the means are equal."""
        if self.frontier.is_void:
            return Rule(np.zeros(len(self.origin)), 0.0, np.zeros(2), np.ones(2))
        direction = self.frontier.direction(position)
        direction = direction / (direction @ self.frontier.gap)
        deviations = np.sqrt(direction**2 @ self.frontier.spread)
        means = self.frontier.kappas(position) * deviations * [-1, 1]
        coef = self.basis @ direction
        return Rule(coef, float(means[0] - coef @ self.origin), means, deviations, position)


def diagonalise(S0: FloatArray, S1: FloatArray, gap: FloatArray) -> tuple[Frontier, FloatArray]:
    """Return the frontier, and the basis B for which B'(S₀ + S₁)B = I and B'S₁B is diagonal.

    S₀ and S₁ are positive definite, of shape (d, d) as B is, and `gap` is (d,).
    """
    if len(gap) == 0:
        return Frontier(np.empty((0, 2)), gap), np.empty((0, 0))
    share, basis = linalg.eigh(S1, S0 + S1)
    return Frontier(np.maximum(np.column_stack([1 - share, share]), 1e-15), gap @ basis), basis


def _blend(position: ArrayLike) -> FloatArray:
    return np.asarray(special.expit(np.multiply.outer(position, [-1.0, 1.0])))
