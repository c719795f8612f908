"""The one-slack cutting-plane SVR, with one kernel or a weighted sum (Algorithms 2 and 4).

    minimise  Σ_q |v_q|² / (2 θ_q) + C Σ shares[i] |y[i] - Σ_q <v_q, φ_q(x[i])> - b|

A cut is a vector of signs g, and bounds the loss from below by Σ shares g (y - f). Signs that
are taken about the median residual sum to 0, which makes the intercept b free. Cuts hold for any
y and θ, so a later solve starts from those of the last.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import Loop
from maxmargin.kernels.features import FeatureMap
from maxmargin.optimize.convergence import Convergence, Status
from maxmargin.optimize.cutting_plane.basis import Basis
from maxmargin.optimize.cutting_plane.loss import AbsoluteLoss, Cut
from maxmargin.optimize.simplex_qp import SimplexProgram

# A cut that has been slack for this many steps is dropped. Keeping it longer saves finding it
# again, and enlarges every quadratic program.
_PATIENCE = 20


@dataclass(frozen=True)
class SVRFit:
    """An answer. The gap is between the objective and a lower bound, divided by C."""

    coefs: list[FloatArray]  # v_q, (rank_q,), on the directions that each basis had then
    intercept: float
    predictions: FloatArray  # (n_rows,); on the training rows, intercept included
    penalty: float
    objective: float
    duals: FloatArray  # u, (n_rows,): the bound is u'y - Σ_q θ_q |Φ_q' u|² / 2
    convergence: Convergence


class CuttingPlaneSVR:
    """Holds the cuts of one regression. Several may share the same bases."""

    def __init__(
        self, bases: list[Basis], shares: FloatArray, C: float, is_centred: bool = False
    ) -> None:
        """With `is_centred`, the intercept is not free: it makes the mean residual 0."""
        self.bases, self.shares, self.C = bases, shares, C
        self._loss = AbsoluteLoss(shares, is_centred)
        # The first cut is all zeros: the loss is never negative.
        self._cuts = [Cut(np.zeros(len(shares), np.int8), (0.0, 0.0, 0.0))]
        self._coordinates = [np.zeros((1, basis.rank)) for basis in bases]
        self._program = SimplexProgram.of_zeros()
        self._scales: FloatArray = np.zeros(len(bases))  # C θ
        self._idle: IntArray = np.zeros(1, int)

    def solve(
        self, y: FloatArray, theta: FloatArray, tol: float, max_iter: int, give_up: float = np.inf
    ) -> SVRFit:
        """Cut until the gap is at most `tol`, or the lower bound passes `give_up`.

        `y` is (n_rows,), like `shares`, and `theta` is (n_bases,).
        """
        weighted = self.shares * y
        self._restate(weighted, self.C * theta)
        inverse = np.divide(1.0, theta, out=np.zeros_like(theta), where=theta > 0)
        coefs: list[FloatArray] = [np.zeros(basis.rank) for basis in self.bases]
        residuals, change = y.copy(), np.empty(len(y))
        objective = self.C * self._loss(residuals)[0]
        status: Status = "max_iter"
        n_iter, gap = 0, np.inf
        while n_iter < max_iter:
            n_iter += 1
            square, x = self._program.solve(), self._program.x
            before = float(x @ self._program.gains) - square / 2
            goals = [s * (x @ c) for s, c in zip(self._scales, self._coordinates, strict=True)]
            np.subtract(residuals, y, out=change)
            for basis, goal in zip(self.bases, goals, strict=True):
                change += basis.combine(goal)
            line = partial(self._objective_at, coefs, goals, inverse, residuals, change)
            best, objective = _choose_step(line, objective)
            coefs = [_blend(v, goal, best) for v, goal in zip(coefs, goals, strict=True)]
            _subtract(residuals, best, change, residuals)
            _subtract(residuals, 0.1 * (1 - best), change, change)
            self._add_cut(change, weighted)
            # The bound holds within the span, so it is trusted once new directions hardly move it.
            fall = self._catch_up()
            self._prune()
            gap = objective / self.C - (before - fall)
            if fall <= tol / 30 and (gap <= tol or self.C * (before - fall) > give_up):
                status = "converged"
                break
        intercept, duals = self._loss(residuals)[1], np.zeros(len(y))
        for weight, cut in zip(self._program.x, self._cuts, strict=True):
            if weight:
                cut.add_to(duals, self.C * weight, self.shares)
        penalty, convergence = _penalty(coefs, inverse), Convergence(status, n_iter, gap)
        predictions = y - residuals + intercept
        return SVRFit(coefs, intercept, predictions, penalty, objective, duals, convergence)

    def _objective_at(
        self,
        coefs: list[FloatArray],
        goals: list[FloatArray],
        inverse: FloatArray,
        residuals: FloatArray,
        change: FloatArray,
        t: float,
    ) -> float:
        moved = [_blend(v, goal, t) for v, goal in zip(coefs, goals, strict=True)]
        return _penalty(moved, inverse) + self.C * self._loss.along(residuals, t, change)[0]

    def _restate(self, weighted: FloatArray, scales: FloatArray) -> None:
        """Pose the program of the cuts so far for new targets and new weights of the kernels."""
        self._catch_up()
        gram = self._program.gram
        if not np.array_equal(scales, self._scales):
            gram = np.tensordot(scales, [c @ c.T for c in self._coordinates], 1)
        gains = np.array([cut.dot(weighted) for cut in self._cuts])
        self._program, self._scales = SimplexProgram(gram, gains, self._program.x), scales

    def _add_cut(self, residuals: FloatArray, weighted: FloatArray) -> None:
        """Add the cut that is tight at these residuals, and its basis vectors."""
        self._cuts.append(cut := self._loss.cut(residuals))
        weights = cut.add_to(np.zeros(len(residuals)), 1.0, self.shares)
        products = np.zeros(len(self._cuts))
        for q, basis in enumerate(self.bases):
            own = basis.project(weights)
            self._coordinates[q] = np.vstack([self._coordinates[q], own])
            products += self._scales[q] * (self._coordinates[q] @ own)
            basis.grow(weights)
        self._program.add(products, cut.dot(weighted))
        self._idle = np.append(self._idle, 0)

    def _catch_up(self) -> float:
        """Project every cut onto any new directions. Return how far that lowers the bound."""
        fall = 0.0
        for q, basis in enumerate(self.bases):
            for column in basis.columns_from(self._coordinates[q].shape[1]):
                weighted, old = self.shares * column, self._program
                added = np.array([cut.dot(weighted) for cut in self._cuts])
                self._coordinates[q] = np.column_stack([self._coordinates[q], added])
                gram = old.gram + self._scales[q] * np.outer(added, added)
                self._program = SimplexProgram(gram, old.gains, old.x)
                fall += self._scales[q] * (old.x @ added) ** 2 / 2
        return fall

    def _prune(self) -> None:
        """Drop the cuts that have long been slack."""
        old = self._program
        self._idle = np.where(old.x > 0, 0, self._idle + 1)
        self._idle[0] = 0
        if self._idle.max() >= 1.5 * _PATIENCE:
            kept = np.flatnonzero(self._idle < _PATIENCE)
            self._cuts, self._idle = [self._cuts[i] for i in kept], self._idle[kept]
            self._coordinates = [coordinates[kept] for coordinates in self._coordinates]
            gram = old.gram[np.ix_(kept, kept)]
            self._program = SimplexProgram(gram, old.gains[kept], old.x[kept])


def export_fits(
    bases: list[Basis], fits: list[SVRFit]
) -> tuple[list[tuple[FeatureMap, FloatArray]], FloatArray]:
    """Return each basis's map of new rows with its coefficients, and the intercepts.

    The coefficients, (n_features, n_fits), and the intercepts, (n_fits,), have a column a fit.
    """
    terms, intercept = [], np.array([fit.intercept for fit in fits])
    for q, basis in enumerate(bases):
        rank = max(len(fit.coefs[q]) for fit in fits)
        padded = [np.pad(fit.coefs[q], (0, rank - len(fit.coefs[q]))) for fit in fits]
        feature_map, coef, constant = basis.export(np.column_stack(padded))
        terms.append((feature_map, coef))
        intercept += constant
    return terms, intercept


def _choose_step(line: Callable[[float], float], at_zero: float) -> tuple[float, float]:
    """Return the best of a few steps along a convex objective, or 0, and the value there.

    The cuts' minimum swings wildly at first, so the answer moves only part of the way to it.
    """
    best = min((at_zero, 0.0), (line(0.15), 0.15))
    for last, t in ((0.15, 0.4), (0.4, 1.0), (0.15, 0.05), (0.0, 0.05)):
        if best[1] == last:
            best = min(best, (line(t), t))
    return best[1], best[0]


@Loop
def _subtract(residuals: FloatArray, t: float, change: FloatArray, out: FloatArray) -> None:
    """Put residuals - t × change in `out`, in one pass."""
    for i in range(len(out)):
        out[i] = residuals[i] - t * change[i]


def _blend(old: FloatArray, new: FloatArray, share: float) -> FloatArray:
    """Mix two coefficient vectors, of which the older may lack the latest directions."""
    mixed = share * new
    mixed[: len(old)] += (1 - share) * old
    return mixed


def _penalty(coefs: list[FloatArray], inverse: FloatArray) -> float:
    return float(inverse @ [v @ v for v in coefs]) / 2
