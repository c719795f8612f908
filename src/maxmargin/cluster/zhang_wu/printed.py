"""Algorithms 1, 3 and 5, line by line: `variant="paper"`."""

from dataclasses import dataclass, field

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.progress import stage
from maxmargin.cluster.zhang_wu.labellings import (
    Iteration,
    RelaxationSettings,
    encode,
    mix,
    most_violated,
    spread,
)
from maxmargin.cluster.zhang_wu.level import level_step
from maxmargin.cluster.zhang_wu.printed_basis import BasisEstimator
from maxmargin.cluster.zhang_wu.printed_svr import PrintedFit, solve_printed
from maxmargin.optimize.convergence import Convergence, Status


@dataclass(frozen=True)
class Solution:
    """One entry of the paper's history, J."""

    mu: FloatArray
    theta: FloatArray
    fits: list[PrintedFit]  # one for each column of the targets

    @property
    def duals(self) -> FloatArray:
        return np.column_stack([fit.duals for fit in self.fits])

    @property
    def predictions(self) -> FloatArray:
        return np.column_stack([fit.predictions for fit in self.fits])

    @property
    def labels(self) -> IntArray:
        """The sign of the regression, or the largest of several."""
        f = self.predictions
        scores = np.hstack([-f, f]) if len(self.fits) == 1 else f
        return np.asarray(scores.argmax(axis=1), np.int32)


@dataclass
class PrintedLoop:
    """The state of the loop. Its answer is its last solution."""

    estimators: list[BasisEstimator]
    shares: FloatArray  # (n_rows,); sum to 1
    settings: RelaxationSettings
    labellings: list[IntArray]  # Ω
    rng: np.random.Generator
    history: list[Iteration] = field(default_factory=list)
    was_cut_short: bool = False  # whether some regression stopped at its limit
    last: Solution = field(init=False)

    def __post_init__(self) -> None:
        self.k = len(self.settings.bounds.lower)
        self.mu: FloatArray = np.ones(1)
        self.theta: FloatArray = np.full(len(self.estimators), 1 / len(self.estimators))
        self._planes: list[tuple[FloatArray, FloatArray]] = []  # each solution's Gα and lengths
        self._upper = np.inf
        self._first_spread = spread(encode(self.labellings[0], self.k), self.shares) or 1.0

    def run(self) -> Convergence:
        """Add the most violated labelling until it is violated by no more than η."""
        settings, violation = self.settings, np.inf
        status: Status = "max_iter"
        with stage("Relaxing the labels"):
            while len(self.history) < settings.max_iter:
                if self.step() > settings.step_tol:
                    continue
                duals, targets = self.last.duals, mix(self.last.mu, self.labellings, self.k)
                labels = most_violated(duals, settings.bounds, self.rng)
                violation = float(np.vdot(duals, targets - encode(labels, self.k)))
                is_known = any(np.array_equal(labels, known) for known in self.labellings)
                if violation <= settings.label_tol or is_known:
                    status = "converged"
                    break
                self.labellings.append(labels)
                self.mu = np.append(self.mu, 0.0)
                if not settings.inherit:
                    self._planes, self._upper = [], np.inf
        return Convergence(status, len(self.history), violation)

    def step(self) -> float:
        """Solve the regressions, project (μ, θ) onto the level set, and return the squared move."""
        settings, targets = self.settings, mix(self.mu, self.labellings, self.k)
        given = self.shares, self.theta, settings.C, settings.tol, self.rng
        fits = [solve_printed(self.estimators, y, *given) for y in targets.T]
        self.last = Solution(self.mu, self.theta, fits)
        objective = sum(fit.objective for fit in fits)
        self.was_cut_short |= not all(fit.is_converged for fit in fits)
        self._planes.append((self.last.duals, np.sum([fit.lengths for fit in fits], axis=0)))
        self._upper = min(self._upper, objective)
        known = np.array([encode(labels, self.k).ravel() for labels in self.labellings])
        planes = np.array(
            [np.append(known @ duals.ravel(), -lengths / 2) for duals, lengths in self._planes]
        )
        point, split = np.append(self.mu, self.theta), len(self.mu)
        moved, lower = level_step(planes, point, split, self._upper, settings.level)
        self.mu, self.theta = moved[:split], moved[split:]
        norm = spread(targets, self.shares) / self._first_spread
        best = min([self.integer_objective(), *(step.best_objective for step in self.history[-1:])])
        self.history.append(Iteration(split, objective, lower, self._upper, norm, best))
        return float(np.sum((moved - point) ** 2))

    def integer_objective(self) -> float:
        """Return the objective of the last regressions and the labels that they give."""
        last = self.last
        errors = np.abs(encode(last.labels, self.k) - last.predictions).sum(axis=1)
        penalty = sum(last.theta @ fit.lengths for fit in last.fits) / 2
        return float(penalty + self.settings.C * self.shares @ errors)
