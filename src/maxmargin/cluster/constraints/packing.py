"""Labels within limits on both loads and sizes, for rows in memory.

The relaxation places most rows. Annealing then settles those near a boundary, and is given more
room, rows and moves for as long as a limit stays broken.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, ranks_in_groups, tiles
from maxmargin.cluster.constraints.annealing import Adjacency, Resources, anneal
from maxmargin.cluster.constraints.limits import Limit
from maxmargin.cluster.constraints.relaxation import Relaxed, Scorer, UnitRelaxation
from maxmargin.cluster.constraints.shortlists import Shortlists

FIRST_ROOM = 0.2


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

    labels: IntArray  # the nearest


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
        error = PackingError(self._tell_nearest(nearest := min(failures, key=self._forced_share)))
        error.labels = nearest
        raise error

    def _start(self, score: Scorer, labels: IntArray, failures: list[IntArray]) -> IntArray:
        return labels

    def _movable(self, score: Scorer, labels: IntArray, attempt: Attempt) -> Movable:
        free, (lists, margins) = self.relaxation.free, self._list(score, labels, attempt.length)
        near = np.flatnonzero(ranks_in_groups(labels[free], margins) < attempt.n_free)
        return Movable(free[near], lists.select(near), margins[near])

    def _forced_share(self, labels: IntArray) -> float:
        return sum(limit.forced_share(labels) for limit in self.limits)

    def _anneal(self, score: Scorer, labels: IntArray, attempt: Attempt) -> IntArray:
        free, k = self.relaxation.free, len(self.relaxed.prices)
        if k == 1 or len(free) == 0:
            return labels
        rows, lists, margins, adjacency = self._movable(score, labels, attempt)
        if len(rows) == 0:
            return labels
        labels, scales = labels.copy(), _typical_losses(np.abs(margins), labels[rows], k)
        n_sweeps = min(max(attempt.n_moves // len(rows), _LEAST_SWEEPS), _MOST_SWEEPS)
        resources = self._resources(labels, rows)
        labels[rows] = anneal(lists, labels[rows], resources, scales, n_sweeps, self.rng, adjacency)
        return labels

    def _list(self, score: Scorer, labels: IntArray, length: int) -> tuple[Shortlists, FloatArray]:
        """Return the free rows' best clusters at the last prices, and their own one's margin."""
        free, prices, parts, margins = self.relaxation.free, self.relaxed.prices, [], []
        for rows in (free[tile] for tile in tiles(len(free), len(prices))):
            bonuses, scores = self.relaxation.sizes[rows, None] * prices, score(rows)
            lists = Shortlists.of_best(
                scores + bonuses, np.zeros(len(prices)), length, labels[rows]
            )
            others = np.where(lists.clusters == labels[rows, None], -np.inf, lists.scores)
            margins.append(lists.scores_of(labels[rows]) - others.max(axis=1))
            parts.append(Shortlists(lists.clusters, np.take_along_axis(scores, lists.clusters, 1)))
        return Shortlists.join(parts), np.concatenate(margins)

    def _resources(self, labels: IntArray, rows: IntArray) -> Resources:
        """Return what the limits leave for these rows. The others stay where they are."""
        columns = []
        for limit in self.limits:
            unit, amounts = float(limit.amounts.mean()) or 1.0, limit.amounts[rows]
            fixed = limit.totals(labels) - np.bincount(labels[rows], amounts, len(limit.lower))
            lower, upper = limit.lower - limit.tolerance / 2, limit.upper + limit.tolerance / 2
            # A lower penalty than the price would pay for breaking the limit.
            price = (
                np.abs(self.relaxed.prices)
                * unit
                / self.relaxation.unit
                * (limit is self.limits[0])
            )
            columns.append((amounts / unit, (lower - fixed) / unit, (upper - fixed) / unit, price))
        return Resources(*map(np.column_stack, zip(*columns, strict=True)))

    def _tell_nearest(self, labels: IntArray) -> str:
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
