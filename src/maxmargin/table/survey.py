"""What a sample of a table misses: each number's extremes, and every rare category or class.

A pass collects one row that shows each of them. With those rows added to the sample, the planning
of a table in memory gives the ranges and categories of the whole.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from maxmargin.base.arrays import IntArray
from maxmargin.table.columns import Columns, fold
from maxmargin.table.encoding.kinds import MAX_CATEGORIES
from maxmargin.table.encoding.plans import ColumnPlan
from maxmargin.table.numbers import MISSING, SURELY_MISSING
from maxmargin.table.source import TableBlock

# From (column, a category or the sign of an extreme) to (that extreme times its sign, the row).
Finds: TypeAlias = dict[tuple[int, Any], tuple[float, int]]

# The most values to collect of a column that the sample took for constant. More tell its kind more
# surely, but each adds a row that is sent and planned.
_MOST_NEW_VALUES = 50


@dataclass(frozen=True)
class Survey:
    """The rows with an extreme or a new category, and each column's counts."""

    rows: pa.Table
    positions: IntArray  # of those rows in the table
    finds: Finds
    n_missing: Counter[int]
    levels: Counter[tuple[int, str]]  # the rows of each column's categories

    def merge(self, later: "Survey") -> "Survey":
        finds, counts = dict(self.finds), Counter(column for column, _ in self.finds)
        for key, (size, row) in later.finds.items():
            if size > finds[key][0] if key in finds else counts[key[0]] <= MAX_CATEGORIES:
                finds[key] = size, len(self.rows) + row
        rows = pa.concat_tables([self.rows, later.rows])
        positions = np.append(self.positions, later.positions)
        n_missing, levels = self.n_missing + later.n_missing, self.levels + later.levels
        return Survey(rows, positions, finds, n_missing, levels).trimmed()

    def trimmed(self) -> "Survey":
        """Drop the rows that no find refers to."""
        kept = sorted({row for _, row in self.finds.values()})
        places = {row: place for place, row in enumerate(kept)}
        finds = {key: (size, places[row]) for key, (size, row) in self.finds.items()}
        rows = np.array(kept, int)
        return replace(self, rows=self.rows.take(rows), positions=self.positions[rows], finds=finds)


def survey_block(plans: Sequence[ColumnPlan], labels: int | None, block: TableBlock) -> Survey:
    """Survey the planned columns, and the column of class or cluster names if there is one."""
    columns, finds, n_missing = block.columns, Finds(), Counter[int]()
    levels = Counter[tuple[int, str]]()
    for index, plan in enumerate(plans):
        if plan.kind == "number":
            values = columns.numbers(index)
            n_missing[index] = int(np.count_nonzero(np.isnan(values)))
            for sign, extreme in [(1, np.fmax.reduce(values)), (-1, np.fmin.reduce(values))]:
                if sign * extreme > sign * (plan.high if sign > 0 else plan.low):
                    finds[index, sign] = sign * extreme, int(np.argmax(values == extreme))
        elif plan.kind == "vector":
            n_missing[index] = columns.cells[index].null_count
        elif plan.kind in ("text", "embedded", "age"):
            n_missing[index] = columns.text(index).null_count
        elif index == labels or plan.kind in ("category", "constant", "empty"):
            missing = SURELY_MISSING if index == labels else MISSING
            texts, firsts, counts = _spellings(columns, index, missing)
            n_missing[index] = int(counts[[not text for text in texts]].sum())
            most = _MOST_NEW_VALUES if plan.kind in ("constant", "empty") else MAX_CATEGORIES + 1
            seen = set(map(fold, plan.levels))
            names = list(map(fold, texts[:most]))
            keys = dict(zip(names, firsts, strict=False))
            for key, count in zip(names, counts.tolist(), strict=False):
                levels[index, key] += count
            finds |= {(index, key): (0.0, row) for key, row in keys.items() if key not in seen}
    positions = block.start + np.arange(len(columns))
    return Survey(columns.cells, positions, finds, n_missing, levels).trimmed()


def _spellings(columns: Columns, index: int, missing: list[str]) -> tuple[list[str], Any, Any]:
    """Return each distinct cell, "" if it is missing, with its first row and its count."""
    distinct, codes = columns.distinct(index)
    firsts = np.empty(len(distinct), int)
    firsts[codes[::-1]] = np.arange(len(codes))[::-1]
    return distinct.text(0, missing).fill_null("").to_pylist(), firsts, np.bincount(codes)
