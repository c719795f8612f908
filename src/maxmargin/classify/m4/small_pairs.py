"""One of many small pairs in one compiled call, since Python would take most of its time."""

from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.base.compiled import Loop
from maxmargin.classify.m4.hinge import HingeRows, Iterate, minimise
from maxmargin.classify.m4.shrinkage import choose_shrinkage
from maxmargin.classify.m4.two_classes import (
    M4Settings,
    MarginRule,
    Outcome,
    conclude,
    has_margin_rows,
)
from maxmargin.optimize.convergence import Convergence
from maxmargin.rows.moments import Moments
from maxmargin.rows.sources import RowSource


class ClassRows(NamedTuple):
    """One class's dense features, measured from their mean."""

    positions: IntArray  # among all the rows
    X: FloatArray
    weight: FloatArray
    moments: Moments

    @classmethod
    def of(cls, source: RowSource, positions: IntArray, moments: Moments) -> "ClassRows":
        rows = source.take(positions)
        return cls(positions, np.subtract(rows.X, moments.mean, order="C"), rows.weights(), moments)


def fit_small_pair(first: ClassRows, second: ClassRows, settings: M4Settings) -> MarginRule | None:
    """Return what `fit_pair` does for a soft margin, or None in a rare case that needs its care."""
    a, b = first.moments, second.moments
    C, shrinkage, own, other, ridge = choose_shrinkage(a, b, settings.regularisation)
    scatters, shares = (a.scatter, b.scatter), (1 / a.weight, 1 / b.weight)
    classes = (first.X, second.X), (first.weight, second.weight), (a.mean, b.mean)
    try:
        w, outcome, is_support, n_iter, gap = _fit(
            *classes, scatters, shares, own, other, ridge, C, settings.tol, settings.max_iter
        )
    except FloatingPointError:
        return None
    support = np.concatenate([first.positions, second.positions])[is_support]
    return MarginRule(w, *outcome, support, C, shrinkage, Convergence("converged", n_iter, gap))


@Loop
def _fit(
    rows: tuple[FloatArray, FloatArray],
    weights: tuple[FloatArray, FloatArray],
    means: tuple[FloatArray, FloatArray],
    scatters: tuple[FloatArray, FloatArray],
    shares: tuple[float, float],
    own: float,
    other: float,
    ridge: float,
    C: float,
    tol: float,
    max_iter: int,
) -> tuple[FloatArray, Outcome, BoolArray, int, float]:
    n_first, n_rows, d = len(rows[0]), len(rows[0]) + len(rows[1]), len(means[0])
    gap = means[1] - means[0]
    X, S = np.empty((n_rows, d)), np.empty((2 * d, d))
    signs, costs = np.empty(n_rows), np.empty(n_rows)
    for c in range(2):
        cells, weight, mine, theirs = rows[c], weights[c], scatters[c], scatters[1 - c]
        for i in range(len(cells)):
            row = c * n_first + i
            signs[row], costs[row] = 2 * c - 1, C * weight[i]
            for j in range(d):  # The origin is midway between the means.
                X[row, j] = cells[i, j] + (c - 0.5) * gap[j]
        for i in range(d):
            for j in range(d):
                S[c * d + i, j] = (
                    own * shares[c] * mine[i, j] + other * shares[1 - c] * theirs[i, j]
                )
            S[c * d + i, i] += ridge
    start = Iterate(2 * gap / (gap @ gap), 0.0, np.zeros(n_rows))
    found = minimise(HingeRows(X, signs, costs), S, start, 1.0, 1e-6, False, tol, max_iter, None)
    (w, b, multipliers), has_converged, n_iter, relative_gap = found
    if not (has_converged and has_margin_rows(multipliers)):
        raise FloatingPointError
    intercept = b - float(means[0] @ w + gap @ w / 2)
    outcome = conclude(S, w, intercept, 1.0 - signs * (X @ w + b), signs, costs)
    return w, outcome, multipliers > 1e-9 * multipliers.max(), n_iter, relative_gap
