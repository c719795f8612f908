"""Rows that sum up the others, and so are no data.

Such a row is labelled as a total, or else opens or closes the table and equals the sums of its
columns. The sums merge over blocks, so a streamed table is judged as a whole one is.
"""

import re
from collections import Counter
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

_MEANS = "average", "mean"
_WORD = f"((sub-?|grand )?total(s|e|en)?|totaal|sum(me|a)?|gesamt|ergebnis|{'|'.join(_MEANS)})"
_LABEL = f"(?i)^(.{{0,30}} )?{_WORD}([^a-z].{{0,20}})?$"
_BARE_LABEL = re.compile(rf"(?i){_WORD}\W*")
_MOST_LABELLED = 1000  # rows of a block; a word that is commoner is a category
_EDGE_ROWS = 6  # Several summaries and remarks may open or close a table.
_MOST_NESTED = 50  # subtotals within one of a higher level
_LEAST_TERMS = 6  # of a sum with no label; fewer may add up to the next row by chance


class _Suspect(NamedTuple):
    """A row that may be a total."""

    position: int
    cells: list[str]
    word: str  # such as "total", from its first cells, or else empty
    is_misplaced: bool  # Its first cell is a word, in a column of numbers.
    values: FloatArray  # (n_columns,); NaN where there is no number
    above: FloatArray  # the `_sums` of the rows above it

    @property
    def own(self) -> FloatArray:
        return _sums(self.values[:, None])

    @property
    def has_numbers(self) -> bool:
        return not np.isnan(self.values).all()


@dataclass(frozen=True)
class Tally:
    """What some rows' numeric columns add up to, and the few rows that may be totals."""

    n_rows: int
    sums: FloatArray  # as `_sums` gives them
    suspects: list[_Suspect]

    @classmethod
    def of(cls, columns: Columns, numeric: list[int]) -> "Tally":
        """Add up a block that has rows."""
        X, n_rows = np.full((len(numeric) or 1, len(columns)), np.nan), len(columns)
        for values, index in zip(X, numeric, strict=False):
            with suppress(ValueError):  # Whatever uses the column will say what is wrong with it.
                values[:] = columns.try_numbers(index)[0]
        X[~(np.abs(X) < 1e100)] = np.nan
        is_suspect = (is_labelled := _find_labels(columns)).copy()
        is_suspect[:_EDGE_ROWS] = is_suspect[-_EDGE_ROWS:] = True
        suspects, above, start = [], _sums(X[:, :0]), 0
        for row in np.flatnonzero(is_suspect).tolist():
            above, start = above + _sums(X[:, start:row]), row
            cells = [column[row].as_py().strip() for column in columns.cells.columns]
            word = _word_of(cells) if is_labelled[row] else ""
            is_misplaced = numeric[:1] == [0] and bool(np.isnan(X[0, row]))
            suspects.append(_Suspect(row, cells, word, is_misplaced, X[:, row].copy(), above))
        return cls(n_rows, above + _sums(X[:, start:]), suspects)

    def merge(self, later: "Tally") -> "Tally":
        moved = [
            row._replace(position=row.position + self.n_rows, above=row.above + self.sums)
            for row in later.suspects
        ]
        return Tally(self.n_rows + later.n_rows, self.sums + later.sums, self.suspects + moved)

    def find_totals(self) -> tuple[list[int], list[Note]]:
        """Return the positions of the rows that are no data, and notes of them and of doubts."""
        dropped = {row.position: row for row in self._find_labelled()}
        opening = [row for row in self.suspects if row.position < _EDGE_ROWS]
        closing = [row for row in self.suspects[::-1] if self._is_near_end(row)]
        for edge in (closing, opening):
            dropped |= {row.position: row for row in self._find_at_edge(edge, dropped)}
        for row in closing[::-1]:
            is_lone = len(row.cells) > 1 == count_filled(row.cells) and not row.has_numbers
            if is_lone and (row.position - 1 in dropped or _is_bare(row)):
                dropped[row.position] = row  # It is a remark on a total, or an empty total.
        rows, last = [dropped[place] for place in sorted(dropped)], closing[0]
        is_doubted = last.position not in dropped and (
            last.word or _proves_sum(last, self._sums_without([last, *rows]))
        )
        notes = _describe("Skipped {}, as the others' sums or means", rows, True)
        notes += _describe("Kept {}, though it may be a total", [last] if is_doubted else [], False)
        return [row.position for row in rows], notes

    def _is_near_end(self, row: _Suspect) -> bool:
        return row.position >= self.n_rows - _EDGE_ROWS

    def _sums_without(self, rows: Sequence[_Suspect]) -> FloatArray:
        return self.sums - sum((row.own for row in rows), 0 * self.sums)

    def _find_labelled(self) -> list[_Suspect]:
        """Return the labelled rows that sum up the table, or the rows since an earlier label.

        If many rows with one label are no sums, that label is a category, such as "average".
        """
        labelled = [row for row in self.suspects if row.word and row.has_numbers]
        found, removed, whole = list[_Suspect](), 0 * self.sums, self._sums_without(labelled)
        starts, is_sure = list[FloatArray](), False  # the sums of the data up to each label
        for row in labelled:
            above = row.above - removed
            groups = np.array([whole, above, *(above - each for each in starts[-_MOST_NESTED:])])
            summed = groups[_sums_up(row, groups)]
            is_closing = self._is_near_end(row) and _is_unlike_data(row, above)
            if len(summed) or is_closing:
                found.append(row)
                removed = removed + row.own
                is_sure |= is_closing or summed[:, 1].max() > 1  # It does not just repeat a row.
            starts.append(row.above + row.own - removed)
        used, matched = (Counter(row.word for row in rows) for rows in (labelled, found))
        return [row for row in found if is_sure and 4 * matched[row.word] + 2 >= 3 * used[row.word]]

    def _find_at_edge(self, edge: list[_Suspect], dropped: dict[int, _Suspect]) -> list[_Suspect]:
        """Return the outermost rows with numbers, if they are the rest's sums and perhaps means."""
        rows = [row for row in edge if row.has_numbers]
        for count in range(len(rows), 0, -1):
            outer = {row.position: row for row in rows[:count]}
            body = self._sums_without(list((dropped | outer).values()))
            unlabelled = (row for place, row in outer.items() if place not in dropped)
            is_each = all(np.logical_or(*_compare(row, body)).all() for row in unlabelled)
            if is_each and any(_proves_sum(row, body) for row in outer.values()):
                return list(outer.values())
        return []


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


def _word_of(cells: list[str]) -> str:
    found = next(filter(None, (re.match(_LABEL, cell) for cell in cells[:3])), None)
    return found[2].lower() if found else ""


def _is_bare(row: _Suspect) -> bool:
    return row.position > 0 and any(map(_BARE_LABEL.fullmatch, row.cells[:3]))


def _is_unlike_data(row: _Suspect, above: FloatArray) -> bool:
    """Say whether a row is called just a total, and is mostly empty or as large as all above it."""
    filled = ~np.isnan(row.values)
    is_odd = row.is_misplaced or 2 * count_filled(row.cells) < len(row.cells)
    is_large = (np.abs(row.values) >= 0.9 * above[3]) & (above[2] > 1)
    is_total = 2 * is_large.sum() > filled.sum() and row.word not in _MEANS
    return _is_bare(row) and (is_odd or is_total)


def _compare(row: _Suspect, sums: FloatArray) -> tuple[BoolArray, BoolArray]:
    """Say which of a row's numbers equal the sums, and which the means, to their last place."""
    filled = ~np.isnan(row.values)
    values, (total, count, n_nonzero, _) = row.values[filled], np.moveaxis(sums[..., filled], -2, 0)
    unit = _last_place(values)
    # Cells may be rounded after their sum was taken.
    rounding = np.minimum(0.6 * np.sqrt(n_nonzero.clip(0)) * unit, 0.01 * np.abs(values))
    is_sum = np.abs(values - total) <= 0.5 * unit + rounding * ((unit < 1) | bool(row.word))
    is_mean = np.abs(values - total / np.maximum(count, 1)) <= 0.6 * unit
    return is_sum, is_mean & (values != 0) & (count > 2)


def _sums_up(row: _Suspect, groups: FloatArray) -> BoolArray:
    """Say of each group of rows whether half of this row's non-zeros are its sums or means."""
    values, (is_sum, is_mean) = row.values[~np.isnan(row.values)], _compare(row, groups)
    digits = is_mean @ np.log10(np.maximum(np.abs(values) / _last_place(values), 1.0))
    is_sum &= values != 0
    is_total = is_sum.any(axis=1) & (row.word not in _MEANS)
    is_telling = is_total | (digits >= 2)  # A mean of 3 may be chance.
    return np.asarray(is_telling & (2 * (is_sum | is_mean).sum(axis=1) >= np.count_nonzero(values)))


def _proves_sum(row: _Suspect, body: FloatArray) -> bool:
    """Say whether a cell equals the sum of many others, and is too large to do so by chance."""
    total, _, n_nonzero, magnitude = body[:, ~np.isnan(row.values)]
    is_large = np.abs(total) * n_nonzero >= _LEAST_TERMS / 2 * magnitude
    return bool((_compare(row, body)[0] & is_large & (n_nonzero >= _LEAST_TERMS)).any())


def _sums(X: FloatArray) -> FloatArray:
    """Return each column's sum, count of numbers, count of non-zeros and sum of magnitudes.

    X holds a column as a row.
    """
    is_known = ~np.isnan(X)
    known = np.where(is_known, X, 0.0)
    return np.array([each.sum(axis=1) for each in (known, is_known, known != 0, np.abs(known))])


def _last_place(values: FloatArray) -> FloatArray:
    """Return the largest of 1, 0.1, 0.01, ... that each value is a multiple of, to ten digits."""
    units, noise = 10.0 ** -np.arange(16)[:, None], 1e-10 * np.abs(values)
    is_multiple = np.abs(values - np.round(values / units) * units) <= noise / 1000
    return np.asarray(np.maximum(np.where(is_multiple, units, 1e-300).max(axis=0), noise))


def _describe(template: str, rows: list[_Suspect], is_left_out: bool) -> list[Note]:
    shown = [f"{row.position + 1:,} ({next(filter(None, row.cells))[:40]!r})" for row in rows[:4]]
    more = f" and {len(rows) - 4:,} more" if len(rows) > 4 else ""
    named = f"row{'s' * (len(rows) > 1)} {', '.join(shown)}{more}"
    is_warning = is_left_out and any(row.has_numbers for row in rows)
    return [Note(template.format(named), "skip_footer", is_warning)] if rows else []
