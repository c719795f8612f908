"""Rows that are the sums or the means of the others, whatever their words or place.

A row is left out only if so close a match would hardly ever happen by chance. The sums merge over
blocks, so a streamed table is judged as a whole one is.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from maxmargin.base.arrays import BoolArray, FloatArray
from maxmargin.io.tables.shape import count_filled
from maxmargin.table.columns import Columns
from maxmargin.table.notes import Note
from maxmargin.table.numbers import matches

_WORD = "((sub-?|grand )?total(s|e|en)?|totaal|sum(me|a)?|gesamt|ergebnis|average|mean)"
_LABEL = f"(?i)^(.{{0,30}} )?{_WORD}([^a-z].{{0,20}})?$"
_BARE_LABEL = re.compile(rf"(?i){_WORD}\W*")
_MOST_LABELLED = 1000  # rows of a block; a word that is commoner is a category
_LAST_ROWS = 6  # Several summaries may close a table.
_SURE, _POSSIBLE = 1e-4, 1e-2  # chances, below which a row is left out, or else is mentioned
_LABEL_CHANCE, _MIDDLE_CHANCE = 1e-4, 100  # factors, for a word and for each row of the middle


class _Suspect(NamedTuple):
    position: int
    cells: list[str]
    is_labelled: bool
    is_misplaced: bool  # Its first cell is a word, in a column of numbers.
    values: FloatArray  # (n_columns,); NaN where there is no number
    above: FloatArray  # the `_sums` of the rows above it


@dataclass(frozen=True)
class Tally:
    """What some rows' numeric columns add up to, and the few rows that may be totals."""

    n_rows: int
    sums: FloatArray  # as `_sums` gives them
    ends: FloatArray  # (2, n_columns); the least and the greatest values
    spreads: FloatArray  # (n_columns,); between the quartiles of the first rows
    suspects: list[_Suspect]

    @classmethod
    def of(cls, columns: Columns, numeric: list[int]) -> "Tally":
        """Add up a block that has rows."""
        X, n_rows = np.full((len(numeric) or 1, len(columns)), np.nan), len(columns)
        for values, index in zip(X, numeric, strict=False):
            with suppress(ValueError):  # Whatever uses the column will say what is wrong with it.
                values[:] = columns.try_numbers(index)[0]
        X[~(np.abs(X) < 1e100)] = np.nan
        is_labelled = _find_labels(columns)
        known = np.where(np.isnan(X), 0.0, X)
        spreads = np.diff(np.quantile(known[:, :500], [0.25, 0.75], axis=1), axis=0)[0]
        offsets = np.abs(known - known.mean(axis=1, keepdims=True))
        rows = [0, *range(max(n_rows - _LAST_ROWS, 0), n_rows), *np.flatnonzero(is_labelled)]
        rows += [*np.abs(known).argmax(axis=1), (1 / (spreads + 1e-100) @ offsets).argmin()]
        suspects, above, start = [], _sums(X[:, :0]), 0
        for row in np.unique(rows).tolist():
            above, start = above + _sums(X[:, start:row]), row
            cells = [column[row].as_py().strip() for column in columns.cells.columns]
            marks = is_labelled[row], numeric[:1] == [0] and bool(np.isnan(X[0, row]))
            suspects.append(_Suspect(row, cells, *marks, X[:, row].copy(), above))
        ends = np.array([np.fmin.reduce(X, axis=1), np.fmax.reduce(X, axis=1)])
        return cls(n_rows, above + _sums(X[:, start:]), ends, spreads, suspects)

    def merge(self, later: "Tally") -> "Tally":
        moved = [
            row._replace(position=row.position + self.n_rows, above=row.above + self.sums)
            for row in later.suspects
        ]
        ends = np.array([np.fmin(self.ends, later.ends)[0], np.fmax(self.ends, later.ends)[1]])
        n_rows, sums = self.n_rows + later.n_rows, self.sums + later.sums
        return replace(self, n_rows=n_rows, sums=sums, ends=ends, suspects=self.suspects + moved)

    def find_totals(self) -> tuple[list[int], list[Note]]:
        """Return the positions of the rows that are no data, and notes of them and of doubts."""
        dropped, doubted = list[_Suspect](), list[_Suspect]()
        removed = group = 0 * self.sums  # the totals so far, and all rows up to the last label
        for row in self.suspects:
            own, is_late = _sums(row.values[:, None]), row.position >= self.n_rows - _LAST_ROWS
            references = [self.sums - removed - own, *[row.above - removed] * is_late]
            references += [row.above - group] * int(row.is_labelled)
            chance = min(self._chance(row, others) for others in references)
            chance *= 1 if is_late or row.position == 0 else _MIDDLE_CHANCE * self.n_rows
            follows = bool(dropped) and dropped[-1].position == row.position - 1
            if chance < _SURE or (is_late and _closes(row, row.above - removed, follows)):
                dropped.append(row)
                removed = removed + own
            elif row.position == self.n_rows - 1 and (chance < _POSSIBLE or row.is_labelled):
                doubted.append(row)
            group = row.above + own if row.is_labelled else group
        notes = _describe("Skipped {}, as the others' sums or means", dropped)
        notes += _describe("Kept {}, though it may be a total", doubted)
        return [row.position for row in dropped], notes

    def _chance(self, row: _Suspect, others: FloatArray) -> float:
        """Return roughly how often a row of data would match the others' sums or means so well."""
        filled = ~np.isnan(row.values)
        values, (total, count, n_nonzero) = row.values[filled], others[:, filled]
        (low, high), unit, n = self.ends[:, filled], _last_place(values), np.maximum(n_nonzero, 1)
        # Cells may be rounded after their sum was taken.
        room = unit * (0.5 + 0.6 * np.sqrt(n) * ((unit < 1) | row.is_labelled))
        is_sum = (np.abs(values - total) <= room) & (n_nonzero >= 2 - row.is_labelled)
        size = np.maximum(np.abs(values), unit) * np.where(low * high >= 0, n, 1)
        as_sum = (unit + 2 * np.abs(values - total)) / size
        # A grid or a line has a row at its centre, which is no evidence.
        is_mean = np.abs(values - total / np.maximum(count, 1)) <= 0.6 * unit
        is_telling = (n_nonzero > 2) & (np.abs(values - (low + high) / 2) > 0.6 * unit)
        as_mean = np.where(is_telling, unit / np.maximum(self.spreads[filled], unit), 1.0)
        chances = np.where(is_sum, as_sum, as_mean)[is_sum | is_mean]
        if not len(values) or 2 * len(chances) < len(values):
            return 1.0
        chances *= 1 if len(chances) == len(values) else len(values)  # Any might have matched.
        chance = float(np.minimum(chances, 1.0).prod())
        return chance * (_LABEL_CHANCE if row.is_labelled and chance < 0.5 else 1.0)


def without_rows(columns: Columns, positions: Sequence[int]) -> Columns:
    """Return the table without some rows, given in order, and copy no cell."""
    edges = pairwise([-1, *positions, len(columns)])
    return replace(columns, cells=pa.concat_tables(columns.cells[a + 1 : b] for a, b in edges))


def _find_labels(columns: Columns) -> BoolArray:
    """Say which rows have a word for a total among their first cells."""
    is_labelled = np.zeros(len(columns), bool)
    for column in columns.cells.columns[:3]:
        # Letters come after digits, so most columns of numbers need no search.
        texts = (np.frombuffer(chunk.buffers()[2] or b"", np.uint8) for chunk in column.chunks)
        if any(text.max(initial=0) >= ord("A") for text in texts):
            is_labelled |= matches(column, _LABEL)
    return is_labelled if is_labelled.sum() <= _MOST_LABELLED else np.zeros_like(is_labelled)


def _closes(row: _Suspect, above: FloatArray, follows_total: bool) -> bool:
    """Say whether a late row is a remark on a total, or is called a total and is unlike data."""
    filled = ~np.isnan(row.values)
    is_bare = row.position > 0 and any(map(_BARE_LABEL.fullmatch, row.cells[:3]))
    if not filled.any():
        return len(row.cells) > 1 == count_filled(row.cells) and (is_bare or follows_total)
    is_odd = row.is_misplaced or 2 * count_filled(row.cells) < len(row.cells)
    is_large = np.abs(row.values[filled]) >= 0.9 * np.abs(above[0, filled])
    return is_bare and (is_odd or 2 * is_large.sum() > filled.sum())


def _sums(X: FloatArray) -> FloatArray:
    """Return each column's sum, count of numbers and count of non-zeros. X holds it as a row."""
    is_known = ~np.isnan(X)
    known = np.where(is_known, X, 0.0)
    return np.array([known.sum(axis=1), is_known.sum(axis=1), np.count_nonzero(known, axis=1)])


def _last_place(values: FloatArray) -> FloatArray:
    """Return the largest of 1, 0.1, 0.01, ... that each value is a multiple of, to ten digits."""
    units, noise = 10.0 ** -np.arange(16)[:, None], 1e-10 * np.abs(values)
    is_multiple = np.abs(values - np.round(values / units) * units) <= noise / 1000
    return np.asarray(np.maximum(np.where(is_multiple, units, 1e-300).max(axis=0), noise))


def _describe(template: str, rows: list[_Suspect]) -> list[Note]:
    shown = [f"{row.position + 1:,} ({next(filter(None, row.cells))[:40]!r})" for row in rows[:4]]
    more = f" and {len(rows) - 4:,} more" if len(rows) > 4 else ""
    named = f"row{'s' * (len(rows) > 1)} {', '.join(shown)}{more}"
    return [Note(template.format(named), "skip_footer")] if rows else []
