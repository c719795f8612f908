"""The method of `hinge.py` in compiled loops, since Python would take most of a small pair's time.

It is written without operations on whole arrays, which take several times as long to compile.
"""

import math
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import dot, helper, in_place, reordered
from maxmargin.classify.m4.hinge import NARROWEST, NARROWING, TINY
from maxmargin.classify.m4.shrinkage import choose_shrinkage
from maxmargin.classify.m4.two_classes import (
    M4Settings,
    MarginRule,
    conclude,
    has_margin_rows,
)
from maxmargin.optimize.convergence import Convergence
from maxmargin.optimize.line_search import find_step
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
    n_first, n_rows, d = len(first.X), len(first.X) + len(second.X), len(a.mean) + 1
    X, S, gap = np.empty((n_rows, d)), np.zeros((2 * d, d)), b.mean - a.mean
    by_row, by_column = np.zeros((6, n_rows)), np.zeros((6, d))
    multipliers, shortfalls, signs, costs, w = *by_row[:4], by_column[0]
    scatters = a.scatter, b.scatter
    for side, rows, span in ((0, first, slice(n_first)), (1, second, slice(n_first, None))):
        shares = (
            (own / a.weight, other / b.weight) if side == 0 else (other / a.weight, own / b.weight)
        )
        given = rows.X, rows.weight, side - 0.5, gap, *scatters, *shares, ridge, C
        _fill_class(*given, X[span], S[side * d :], signs[span], costs[span])
    w[:-1] = gap * (2 / (gap @ gap or np.nan))
    work = by_row, by_column, np.empty_like(X), np.empty((d, d))
    n_iter, relative_gap = _minimise(X, S, *work, settings.tol, settings.max_iter)
    if n_iter == 0 or not has_margin_rows(multipliers):
        return None
    intercept = w[-1] - float((a.mean + b.mean) @ w[:-1]) / 2
    outcome = conclude(S, w, intercept, shortfalls, signs, costs)
    is_support = multipliers > 1e-9 * multipliers.max()
    support = np.concatenate([first.positions, second.positions])[is_support]
    converged = Convergence("converged", n_iter, relative_gap)
    return MarginRule(w[:-1].copy(), *outcome, support, C, shrinkage, converged)


@in_place
def _fill_class(
    rows: FloatArray,
    weight: FloatArray,
    side: float,
    gap: FloatArray,
    first: FloatArray,
    second: FloatArray,
    first_share: float,
    second_share: float,
    ridge: float,
    C: float,
    X: FloatArray,
    S: FloatArray,
    signs: FloatArray,
    costs: FloatArray,
) -> None:
    """Write one class's rows, and its blend of the two scatters, into the last four arrays.

    `side` is ±1/2, which puts the origin midway between the means. A last column of ones makes
    the intercept a part of w.
    """
    for i in range(len(rows)):
        signs[i], costs[i], X[i, -1] = 2 * side, C * weight[i], 1.0
        for j in range(len(gap)):
            X[i, j] = rows[i, j] + side * gap[j]
    for i in range(len(gap)):
        for j in range(len(gap)):
            S[i, j] = first_share * first[i, j] + second_share * second[i, j]
        S[i, i] += ridge


@reordered
def _minimise(
    X: FloatArray,
    S: FloatArray,
    by_row: FloatArray,
    by_column: FloatArray,
    curved: FloatArray,
    hessian: FloatArray,
    tol: float,
    max_iter: int,
) -> tuple[int, float]:
    """Return the count of steps, or 0 if it failed, and the gap. `S` stacks the two covariances."""
    (n_rows, d), width = X.shape, 1.0
    multipliers, shortfall, signs, costs = by_row[0], by_row[1], by_row[2], by_row[3]
    unclipped, change = by_row[4], by_row[5]
    w, gradient, step, tilt = by_column[0], by_column[1], by_column[2], by_column[3]
    first, second = by_column[4], by_column[5]  # each covariance times w
    for i in range(n_rows):
        shortfall[i] = 1.0 - signs[i] * dot(X[i], w)
    for n_iter in range(1, max_iter + 1):
        for j in range(d):
            first[j], second[j] = dot(S[j], w), dot(S[d + j], w)
        s0, s1 = math.sqrt(max(dot(first, w), TINY)), math.sqrt(max(dot(second, w), TINY))
        blend0, blend1 = (s0 + s1) / (4 * s0), (s0 + s1) / (4 * s1)
        for j in range(d):
            gradient[j] = blend0 * first[j] + blend1 * second[j]
            tilt[j] = (first[j] / (s0 * s0) - second[j] / (s1 * s1)) * math.sqrt(s0 * s1) / 2
        primal = dual = (s0 + s1) * (s0 + s1) / 8
        n_curved, moved, total_cost = 0, 0.0, 0.0
        for i in range(n_rows):
            unclipped[i] = multipliers[i] + shortfall[i] / width
            clipped = min(max(unclipped[i], 0.0), 1.0)
            primal += costs[i] * max(shortfall[i], 0.0)
            dual += costs[i] * clipped * shortfall[i]
            moved += costs[i] * (clipped - multipliers[i]) * (clipped - multipliers[i])
            total_cost += costs[i]
            if clipped > 0:
                _add(gradient, -costs[i] * clipped * signs[i], X[i])
            if clipped == unclipped[i]:
                root = math.sqrt(costs[i] / width)
                for j in range(d):
                    curved[n_curved, j] = root * X[i, j]
                n_curved += 1
        if n_curved == 0:  # The objective is flat in b, and the line search sets the step.
            for j in range(d):
                curved[0, j] = math.sqrt(total_cost / width) if j == d - 1 else 0.0
        rows = curved[: max(n_curved, 1)]
        np.dot(rows.T, rows, hessian)
        for j in range(d):
            _add(hessian[j], blend0, S[j])
            _add(hessian[j], blend1, S[d + j])
            _add(hessian[j], -tilt[j], tilt)
            step[j] = -gradient[j]
        if not _solve(hessian, step):
            break
        decrement = -dot(gradient, step)
        gap = (abs(primal - dual) + abs(decrement)) / primal
        is_done = gap <= tol and decrement <= max(1e-3, tol) * tol * primal
        if decrement > 0 and not is_done:
            curve0 = curve1 = 0.0
            for j in range(d):
                curve0 += step[j] * dot(S[j], step)
                curve1 += step[j] * dot(S[d + j], step)
            for i in range(n_rows):
                change[i] = signs[i] * dot(X[i], step)
            along = s0 * s0, dot(first, step), curve0, s1 * s1, dot(second, step), curve1
            t = find_step(_slope, -decrement, along, unclipped, change, costs, width)
            _add(w, t, step)
            _add(shortfall, -t, change)
        if is_done or decrement <= max(0.2 * width * moved, 1e-15 * dual):
            for i in range(n_rows):
                multipliers[i] = min(max(multipliers[i] + shortfall[i] / width, 0.0), 1.0)
            width = max(width * NARROWING, NARROWEST)
        if is_done:
            return n_iter, gap
    return 0, np.inf


@helper
def _solve(matrix: FloatArray, right: FloatArray) -> bool:
    """Solve in place, by elimination in the upper triangle. Say whether the matrix is definite."""
    for i in range(len(right)):
        for k in range(i):
            factor = matrix[k, i] / matrix[k, k]
            _add(matrix[i, i:], -factor, matrix[k, i:])
            right[i] -= factor * right[k]
        if not matrix[i, i] > 0:
            return False
    for i in range(len(right) - 1, -1, -1):
        right[i] = (right[i] - dot(matrix[i, i + 1 :], right[i + 1 :])) / matrix[i, i]
    return True


@helper
def _slope(
    t: float,
    along: tuple[float, ...],
    unclipped: FloatArray,
    change: FloatArray,
    costs: FloatArray,
    width: float,
) -> float:
    """Return the objective's derivative along a step.

    `along` has each class's w'Sw, w'S step and step'S step.
    """
    total = growth = loss = 0.0
    for c in (0, 3):
        sigma = math.sqrt(max(along[c] + t * (2 * along[c + 1] + t * along[c + 2]), TINY))
        total, growth = total + sigma, growth + (along[c + 1] + t * along[c + 2]) / sigma
    for i in range(len(costs)):
        loss += costs[i] * change[i] * min(max(unclipped[i] - t / width * change[i], 0.0), 1.0)
    return total * growth / 4 - loss


@helper
def _add(total: FloatArray, factor: float, part: FloatArray) -> None:
    for j in range(len(total)):
        total[j] += factor * part[j]
