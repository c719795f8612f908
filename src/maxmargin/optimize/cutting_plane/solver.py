"""The one-slack cutting-plane SVR, with one kernel or a weighted sum (Algorithms 2 and 4).

    minimise  Σ_q |v_q|² / (2 θ_q) + C Σ shares[i] |y[i] - Σ_q <v_q, φ_q(x[i])> - b|

A cut is a vector of signs g, and bounds the loss from below by Σ shares g (y - f). Signs that
are taken about the median residual sum to 0, which makes the intercept b free. Cuts hold for any
y and θ, so a later solve starts from those of the last.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.kernels.features import FeatureMap
from maxmargin.optimize.convergence import Convergence, Status
from maxmargin.optimize.cutting_plane.basis import Basis
from maxmargin.optimize.simplex_qp import minimise_on_simplex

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
        self.bases, self.shares, self.C, self._is_centred = bases, shares, C, is_centred
        self._is_uniform = bool(np.ptp(shares) == 0)
        # The first cut is all zeros: the loss is never negative.
        self._signs = [np.zeros(len(shares), np.float32)]
        self._coordinates = [np.zeros((1, basis.features.shape[1])) for basis in bases]
        self._grams = np.zeros((len(bases), 1, 1))
        self._weights: FloatArray = np.ones(1)
        self._idle: IntArray = np.zeros(1, int)

    def solve(
        self, y: FloatArray, theta: FloatArray, tol: float, max_iter: int, give_up: float = np.inf
    ) -> SVRFit:
        """Cut until the gap is at most `tol`, or the lower bound passes `give_up`.

        `y` is (n_rows,), like `shares`, and `theta` is (n_bases,).
        """
        weighted = self.shares * y
        gains = np.array([signs @ weighted for signs in self._signs])
        inverse = np.divide(1.0, theta, out=np.zeros_like(theta), where=theta > 0)
        self._catch_up()
        coefs, f = [np.zeros(c.shape[1]) for c in self._coordinates], np.zeros(len(y))
        objective = self.C * self._loss(y)[0]
        status: Status = "max_iter"
        n_iter, gap = 0, np.inf
        while n_iter < max_iter:
            n_iter += 1
            gram = self.C * np.tensordot(theta, self._grams, 1)
            x = self._weights = minimise_on_simplex(gram, gains, self._weights)
            goals = [self.C * t * (x @ c) for t, c in zip(theta, self._coordinates, strict=True)]
            change = sum(b.features @ goal for b, goal in zip(self.bases, goals, strict=True)) - f
            # The cuts' minimum swings wildly at first, so the answer moves only part of the way.
            best = 0.0
            for t in (1.0, 0.4, 0.15, 0.05):
                moved = [_blend(v, goal, t) for v, goal in zip(coefs, goals, strict=True)]
                value = _penalty(moved, inverse) + self.C * self._loss(y - f - t * change)[0]
                if value < objective:
                    best, objective = t, value
                elif best:
                    break
            coefs = [_blend(v, goal, best) for v, goal in zip(coefs, goals, strict=True)]
            f = f + best * change
            before = self._bound(gains, theta)
            self._add_cut(y - f - 0.1 * (1 - best) * change)
            gains = np.append(gains, self._signs[-1] @ weighted)[self._prune()]
            # The bound holds within the span, so it is trusted once new directions hardly move it.
            bound = self._bound(gains, theta)
            gap = objective / self.C - bound
            if before - bound <= tol / 30 and (gap <= tol or self.C * bound > give_up):
                status = "converged"
                break
        intercept = self._loss(y - f)[1]
        used = np.flatnonzero(self._weights)
        duals = self.C * self.shares * sum(self._weights[i] * self._signs[i] for i in used)
        penalty, convergence = _penalty(coefs, inverse), Convergence(status, n_iter, gap)
        return SVRFit(coefs, intercept, f + intercept, penalty, objective, duals, convergence)

    def _bound(self, gains: FloatArray, theta: FloatArray) -> float:
        x = self._weights
        return float(x @ gains - self.C * theta @ (self._grams @ x @ x) / 2)

    def _loss(self, residuals: FloatArray) -> tuple[float, float]:
        """Return the mean absolute residual about the intercept, and that intercept."""
        if self._is_centred:
            intercept = self.shares @ residuals
        elif self._is_uniform:
            middle = [(len(residuals) - 1) // 2, len(residuals) // 2]
            intercept = np.partition(residuals, middle)[middle].mean()
        else:
            order = np.argsort(residuals)
            ends = np.searchsorted(np.cumsum(self.shares[order]), [0.5 - 1e-12, 0.5 + 1e-12])
            intercept = residuals[order[ends]].mean()
        return float(self.shares @ np.abs(residuals - intercept)), float(intercept)

    def _add_cut(self, residuals: FloatArray) -> None:
        """Add the cut that is tight at these residuals, and its basis vectors."""
        signs = np.sign(residuals - self._loss(residuals)[1])
        tied = self.shares[signs == 0].sum()
        if self._is_centred:
            signs -= self.shares @ signs
        elif tied:
            signs[signs == 0] = np.clip(-(self.shares @ signs) / tied, -1.0, 1.0)
        self._signs.append(signs.astype(np.float32))
        weights = self.shares * self._signs[-1]
        self._grams = np.pad(self._grams, ((0, 0), (0, 1), (0, 1)))
        for q, basis in enumerate(self.bases):
            coordinates = self._coordinates[q] = np.vstack(
                [self._coordinates[q], weights @ basis.features]
            )
            self._grams[q, -1] = self._grams[q, :, -1] = coordinates @ coordinates[-1]
            basis.grow(weights)
        self._weights, self._idle = np.append(self._weights, 0.0), np.append(self._idle, 0)
        self._catch_up()

    def _catch_up(self) -> None:
        """Project every cut onto the directions that are new since the last call, if any."""
        for q, basis in enumerate(self.bases):
            known = self._coordinates[q].shape[1]
            if basis.features.shape[1] > known:
                columns = basis.features[:, known:] * self.shares[:, None]
                added = np.array([signs @ columns for signs in self._signs])
                self._coordinates[q] = np.hstack([self._coordinates[q], added])
                self._grams[q] += added @ added.T

    def _prune(self) -> slice | IntArray:
        """Drop the cuts that have long been slack, and return which were kept."""
        self._idle = np.where(self._weights > 0, 0, self._idle + 1)
        self._idle[0] = 0
        if self._idle.max() < 1.5 * _PATIENCE:
            return slice(None)
        kept = np.flatnonzero(self._idle < _PATIENCE)
        self._signs = [self._signs[i] for i in kept]
        self._coordinates = [coordinates[kept] for coordinates in self._coordinates]
        self._grams = self._grams[:, kept[:, None], kept]
        self._weights, self._idle = self._weights[kept], self._idle[kept]
        return kept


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


def _blend(old: FloatArray, new: FloatArray, share: float) -> FloatArray:
    """Mix two coefficient vectors, of which the older may lack the latest directions."""
    mixed = share * new
    mixed[: len(old)] += (1 - share) * old
    return mixed


def _penalty(coefs: list[FloatArray], inverse: FloatArray) -> float:
    return float(inverse @ [v @ v for v in coefs]) / 2
