"""A limit on loads as a transportation problem, in which a row may be split between clusters.

Each row is cut into units of about equal load. A unit scores its share of the row's score, and a
limit becomes a bound on a cluster's count of units. For a limit on sizes, each row is one unit.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, tiles
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.limits import Limit
from maxmargin.cluster.constraints.many_clusters import improve
from maxmargin.cluster.constraints.shortlists import Shortlists

Scorer: TypeAlias = Callable[[IntArray], FloatArray]  # from rows to their scores in every cluster

_UNITS_PER_CLUSTER = 20  # if that makes more units than rows
# Shortlists are long until a round moves less than a tenth of the units. If they barely let the
# units through, the prices swing from round to round.
_LONG, _SHORT, _CALM_SHARE = 10, 3, 0.1


def in_tiles(rows: IntArray, k: int) -> list[IntArray]:
    """Split some rows into runs whose scores in k clusters stay in the cache."""
    return [rows[tile] for tile in tiles(len(rows), k)]


@dataclass(frozen=True)
class Relaxed:
    """One round's labels, which may miss a limit on loads by about a row."""

    labels: IntArray
    prices: FloatArray  # for one unit
    unit_labels: IntArray | None = None
    is_calm: bool = False  # whether the round moved few units


class UnitRelaxation:
    """The units of some rows. Rows with fixed labels have none, and use up part of the limits."""

    unit: float  # the amount that one unit stands for
    rows: IntArray  # (n_units,); the row of each unit
    sizes: FloatArray  # (n_rows,); each row's amount, in units

    def __init__(self, limit: Limit, fixed_labels: IntArray, rng: np.random.Generator) -> None:
        self.fixed_labels, self.free = fixed_labels, np.flatnonzero(fixed_labels < 0)
        amounts = limit.amounts[self.free]
        total = float(amounts.sum())
        self.is_whole = bool(np.all(amounts == amounts[:1]))  # Each free row is then one unit.
        if self.is_whole:
            self.unit = total / max(len(amounts), 1) or 1.0
            self.rows, self.sizes = self.free, np.ones(len(fixed_labels))
        else:
            self.unit = total / max(len(amounts), _UNITS_PER_CLUSTER * len(limit.lower))
            if (capacity := float(limit.upper.min())) > self.unit:
                self.unit = capacity / np.ceil(capacity / self.unit)  # so that units fill it
            # Systematic sampling: a light row has a unit by chance, in proportion to its load.
            marks = (np.arange(int(total / self.unit)) + rng.random()) * self.unit
            self.rows = self.free[np.searchsorted(amounts.cumsum()[:-1], marks, side="right")]
            self.sizes = limit.amounts / self.unit
        self.bounds = self._count_units(limit)

    def _count_units(self, limit: Limit) -> SizeBounds:
        """Return what the fixed rows leave of the limit, in whole units."""
        fixed, n_units = limit.totals(self.fixed_labels), len(self.rows)
        lower, upper = ((side - fixed).clip(0) / self.unit for side in (limit.lower, limit.upper))
        # In a sample, the fixed rows may take more than their share. The bounds must stay feasible.
        lower *= min(1.0, n_units / (lower.sum() or 1.0))
        upper += max(n_units - upper.sum(), 0.0) / len(upper)
        return SizeBounds(np.floor(lower + 1e-9).astype(int), np.ceil(upper - 1e-9).astype(int))

    def solve(self, score: Scorer, last: Relaxed) -> Relaxed:
        """Take one step towards the best labels, from the last round's prices."""
        k, labels = len(last.prices), self.fixed_labels.copy()
        if len(self.free) == 0:
            return Relaxed(labels, last.prices)

        def lister(prices: FloatArray, length: int, kept: IntArray | None) -> Shortlists:
            parts = []
            for tile in tiles(len(self.rows), k):
                scores = score(rows := self.rows[tile])
                if not self.is_whole:
                    scores /= self.sizes[rows, None]
                own = None if kept is None else kept[tile]
                parts.append(Shortlists.of_best(scores, prices, length, own))
            return Shortlists.join(parts)

        length = _SHORT if last.is_calm else _LONG
        solved = improve(lister, self.bounds, last.prices, length, last.unit_labels)
        labels[self.rows] = solved.labels
        for rows in in_tiles(np.flatnonzero(labels < 0), k):  # light rows, which have no unit
            labels[rows] = (score(rows) + self.sizes[rows, None] * solved.prices).argmax(axis=1)
        is_calm = solved.n_paths < _CALM_SHARE * len(self.rows)
        return Relaxed(labels, solved.prices, solved.labels, is_calm)
