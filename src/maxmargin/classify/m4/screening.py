"""M4 on many rows: solve only those near the margin, and prove that the rest do not matter.

The far rows of each class and side are replaced by their weighted mean. By convexity that can
only lower the objective, and it changes nothing while each stays on its side. So an answer that
moves no far row across the margin is the answer for all the rows.
"""

import operator
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix, like, shift, stack
from maxmargin.classify.m4.hinge import HingeRows, HingeSettings, Iterate, solve_hinge
from maxmargin.optimize.convergence import Convergence
from maxmargin.rows.blocks import Block
from maxmargin.rows.sources import RowSource

# Rows that are solved at once. Screening saves on each step, and costs further solves.
_ALL_UP_TO = 2500
_THINNING = 5  # A thinner first guess is quicker, and misjudges more rows near the margin.
_LEAST_OF_A_CLASS = 150  # rows; more guess better for a rare class, and thin less
_ROUGH = 3e-2  # a guess's gap; a tighter one screens better, and takes more steps


@dataclass(frozen=True)
class MarginProblem:
    """A source of two classes' features, and what is known of its rows."""

    source: RowSource
    origin: FloatArray  # subtracted from the features; b refers to it
    signs: FloatArray  # (n_rows,)
    costs: FloatArray  # (n_rows,); positive
    settings: HingeSettings

    def shortfalls(self, rule: Iterate) -> FloatArray:
        """Return how far each row falls short of the margin."""
        w, b = rule.w, rule.b - self.origin @ rule.w
        return np.asarray(1.0 - self.signs * (self.source.times(w) + b))

    def gather(self, positions: IntArray) -> HingeRows:
        X = shift(self.source.take(positions).X, self.origin)
        return HingeRows(X, self.signs[positions], self.costs[positions])


def solve_screened(problem: MarginProblem, w: FloatArray, b: float) -> tuple[Iterate, Convergence]:
    """Minimise Ω(w) + Σ costs[i] max(0, 1 - signs[i] (w'(x[i] - origin) + b)) exactly.

    The start, with `w` of shape (n_features,), should put the class means at -1 and 1.
    """
    n_rows = len(problem.signs)
    n_near = max(4 * len(w), int(3 * np.sqrt(n_rows * len(w))))
    if n_rows <= max(_ALL_UP_TO, 1.2 * n_near):
        start = Iterate(w, b, np.zeros(n_rows))
        return solve_hinge(problem.gather(np.arange(n_rows)), problem.settings, start, 1.0)

    rule, _ = solve_screened(_thin(problem), w, b)
    shortfalls = problem.shortfalls(rule)
    near = _nearest(shortfalls, n_near)
    multipliers, width, n_iter = _guess_multipliers(problem, shortfalls), 0.2, 0
    # Rough answers settle which rows are near. The set only grows, so the loop ends.
    settings = replace(problem.settings, tol=max(problem.settings.tol, _ROUGH / 3))
    while True:
        is_short = shortfalls > 0
        rows, group_multipliers = _reduce(problem, near, is_short)
        start = Iterate(rule.w, rule.b, np.append(multipliers[near], group_multipliers))
        rule, convergence = solve_hinge(rows, settings, start, width)
        n_iter += convergence.n_iter
        shortfalls = problem.shortfalls(rule)
        crossed = ~near & ((shortfalls > 0) != is_short)
        multipliers = np.where(near, multipliers, _guess_multipliers(problem, shortfalls))
        multipliers[near] = rule.multipliers[: np.count_nonzero(near)]
        if not convergence.converged or (not crossed.any() and settings is problem.settings):
            return Iterate(rule.w, rule.b, multipliers), replace(convergence, n_iter=n_iter)
        if crossed.sum() <= n_near // 50:
            settings, width = problem.settings, 0.02
        near |= crossed | _nearest(shortfalls, n_near // 2)


def _thin(problem: MarginProblem) -> MarginProblem:
    """Return a rough problem on a fraction of each class, with the same total costs."""
    rng, kept, costs = np.random.default_rng(0), [], problem.costs.copy()
    for sign in (-1, 1):
        members = np.flatnonzero(problem.signs == sign)
        count = max(len(members) // _THINNING, min(len(members), _LEAST_OF_A_CLASS))
        kept.append(rng.choice(members, count, replace=False))
        costs[members] *= costs[members].sum() / costs[kept[-1]].sum()
    positions = np.sort(np.concatenate(kept))
    return MarginProblem(
        problem.source.subset(positions),
        problem.origin,
        problem.signs[positions],
        costs[positions],
        replace(problem.settings, tol=_ROUGH),
    )


def _nearest(shortfalls: FloatArray, count: int) -> BoolArray:
    near = np.zeros(len(shortfalls), bool)
    near[np.argpartition(np.abs(shortfalls), count)[:count]] = True
    return near


def _guess_multipliers(problem: MarginProblem, shortfalls: FloatArray) -> FloatArray:
    return np.where(shortfalls > 0, 0.0 if problem.settings.is_hard else 1.0, 0.0)


def _reduce(
    problem: MarginProblem, near: BoolArray, is_short: BoolArray
) -> tuple[HingeRows, FloatArray]:
    """Return the near rows followed by the far groups' means, and those groups' multipliers."""
    groups, origin = (2 * (problem.signs > 0) + is_short).astype(np.int8), problem.origin
    far_costs = np.where(near, 0.0, problem.costs)

    def add_up(block: Block) -> Matrix:
        members = np.where(block.y == np.arange(4)[:, None], block.weights(), 0.0)
        return members @ (shift(block.X, origin) if origin.any() else block.X)

    totals = np.bincount(groups, far_costs, 4)
    used = np.flatnonzero(totals)
    sums = problem.source.attach(far_costs, groups).map_reduce(add_up, operator.add)
    means = sums[used] / totals[used, None]
    rows = problem.gather(np.flatnonzero(near))
    reduced = HingeRows(
        stack([rows.X, like(means, rows.X)]),
        np.append(rows.signs, np.where(used >= 2, 1.0, -1.0)),
        np.append(rows.costs, totals[used]),
    )
    return reduced, _guess_multipliers(problem, used % 2 - 0.5)
