"""Labels within limits on both loads and sizes, for rows in memory.

The relaxation places most rows, and annealing then moves those near a boundary. If a limit stays
broken, the next attempt gets more room, more movable rows and more moves.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, ranks_in_groups
from maxmargin.cluster.constraints.annealing import Adjacency, Resources, anneal
from maxmargin.cluster.constraints.limits import Limit
from maxmargin.cluster.constraints.relaxation import Relaxed, Scorer, UnitRelaxation, in_tiles
from maxmargin.cluster.constraints.shortlists import Shortlists

FIRST_ROOM = 0.2  # the first attempt's `room`


class Attempt(NamedTuple):
    """How hard one run of annealing tries."""

    room: float  # that the relaxation leaves inside each limit, in mean rows
    n_free: int  # rows of each cluster that may move
    length: int  # of their shortlists
    n_moves: int
    n_steps: int  # from a border, within which rows may move if groups must be connected


_ATTEMPTS = [
    Attempt(FIRST_ROOM, 40, 5, 1_500_000, 3),
    Attempt(0.5, 160, 8, 3_000_000, 5),
    Attempt(1.0, 1000, 16, 6_000_000, 9),
]
_LEAST_SWEEPS, _MOST_SWEEPS = 100, 8000
_RELAXED_ROUNDS = 30


class Movable(NamedTuple):
    """The rows that annealing may move."""

    rows: IntArray
    lists: Shortlists
    margins: FloatArray  # of each row's own cluster, at the last prices
    adjacency: Adjacency | None = None


class PackingError(ValueError):
    """No labels within the limits were found."""

    labels: IntArray  # those that came nearest


class Packer:
    """Finds labels for changing scores, each time from the last prices."""

    def __init__(self, limits: Sequence[Limit], fixed_labels: IntArray, seed: int) -> None:
        """The first limit is the one that binds most, and the only one that the relaxation sees."""
        self.limits, self.fixed_labels, self.rng = limits, fixed_labels, np.random.default_rng(seed)
        self.relaxation = UnitRelaxation(limits[0].tightened(FIRST_ROOM), fixed_labels, self.rng)
        self.relaxed = Relaxed(fixed_labels, np.zeros(len(limits[0].lower)))

    def pack(self, score: Scorer, start: IntArray | None = None) -> IntArray:
        """Return labels within the limits, or raise a `PackingError`."""
        failures: list[IntArray] = []
        for attempt in _ATTEMPTS:
            if failures:
                tighter = self.limits[0].tightened(attempt.room)
                self.relaxation = UnitRelaxation(tighter, self.fixed_labels, self.rng)
                self.relaxed = Relaxed(self.fixed_labels, self.relaxed.prices)
            for _ in range(_RELAXED_ROUNDS):
                self.relaxed = self.relaxation.solve(score, self.relaxed)
                if self.relaxed.is_calm:
                    break
            first = self._start(score, self.relaxed.labels if start is None else start, failures)
            labels = self._anneal(score, first, attempt)
            if self._forced_share(labels) == 0:
                return labels
            failures.append(labels)
        nearest = min(failures, key=self._forced_share)
        error = PackingError(self._describe_failure(nearest))
        error.labels = nearest
        raise error

    def _start(self, score: Scorer, labels: IntArray, failures: list[IntArray]) -> IntArray:
        """Return the labels that annealing starts from. `failures` are the earlier attempts'."""
        return labels

    def _movable(self, score: Scorer, labels: IntArray, attempt: Attempt) -> Movable:
        """Return each cluster's rows with the least margins, and their best clusters."""
        free, prices, parts, gaps = self.relaxation.free, self.relaxed.prices, [], []
        for rows in in_tiles(free, len(prices)):
            scores, own = score(rows), labels[rows]
            values = scores + self.relaxation.sizes[rows, None] * prices
            best = Shortlists.of_best(values, np.zeros(len(prices)), attempt.length, own)
            others = np.where(best.clusters == own[:, None], -np.inf, best.scores)
            gaps.append(best.scores_of(own) - others.max(axis=1))
            parts.append(best.with_scores(scores))
        margins = np.concatenate(gaps)
        near = np.flatnonzero(ranks_in_groups(labels[free], margins) < attempt.n_free)
        return Movable(free[near], Shortlists.join(parts).select(near), margins[near])

    def _forced_share(self, labels: IntArray) -> float:
        return sum(limit.forced_share(labels) for limit in self.limits)

    def _anneal(self, score: Scorer, labels: IntArray, attempt: Attempt) -> IntArray:
        k = len(self.relaxed.prices)
        if k == 1 or len(self.relaxation.free) == 0:
            return labels
        rows, lists, margins, adjacency = self._movable(score, labels, attempt)
        if len(rows) == 0:
            return labels
        labels, scales = labels.copy(), _typical_losses(np.abs(margins), labels[rows], k)
        n_sweeps = min(max(attempt.n_moves // len(rows), _LEAST_SWEEPS), _MOST_SWEEPS)
        resources = self._resources(labels, rows)
        labels[rows] = anneal(lists, labels[rows], resources, scales, n_sweeps, self.rng, adjacency)
        return labels

    def _resources(self, labels: IntArray, rows: IntArray) -> Resources:
        """Return what the limits leave for these rows. The others stay where they are."""
        columns = []
        for limit in self.limits:
            unit, amounts = float(limit.amounts.mean()) or 1.0, limit.amounts[rows]
            fixed = limit.totals(labels) - np.bincount(labels[rows], amounts, len(limit.lower))
            lower, upper = limit.lower - limit.tolerance / 2, limit.upper + limit.tolerance / 2
            # Breaking a limit must cost at least its price, which only the first limit has.
            price = np.abs(self.relaxed.prices) * unit / self.relaxation.unit
            price *= limit is self.limits[0]
            columns.append((amounts / unit, (lower - fixed) / unit, (upper - fixed) / unit, price))
        return Resources(*map(np.column_stack, zip(*columns, strict=True)))

    def _describe_failure(self, labels: IntArray) -> str:
        limit = next(limit for limit in self.limits if limit.misses(labels).any())
        misses = limit.misses(labels)
        p = int(np.abs(misses).argmax())
        total, side = limit.totals(labels)[p], "max" if misses[p] > 0 else "min"
        return (
            "No assignment within the limits was found, though one may exist. The nearest breaks "
            f"them in {np.count_nonzero(misses)} of {len(misses)} clusters, at worst with a "
            f"{limit.name} of {total:.10g} where {side}_{limit.name} is {total - misses[p]:.10g}. "
            "Loosen the limits, or change the number of clusters."
        )


def _typical_losses(margins: FloatArray, labels: IntArray, k: int) -> FloatArray:
    """Return each cluster's geometric mean margin, which a few distant rows do not sway."""
    usual = float(np.median(margins[margins > 0])) if margins.any() else 1.0
    logs = np.log(np.clip(margins / usual, 1e-3, 1e6))
    return np.asarray(
        usual * np.exp(np.bincount(labels, logs, k) / (np.bincount(labels, minlength=k) + 1))
    )
