"""Where a table lies among a file's rows: below its titles and header, and above its totals."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray
from maxmargin.base.errors import InputError
from maxmargin.table.columns import Columns, check_width, fold, name_columns
from maxmargin.table.notes import Note
from maxmargin.table.numbers import SURELY_MISSING, Decimal, is_missing, marks_of
from maxmargin.table.remedies import Remedy

_CLOSING = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt)\W*|```")


@dataclass(frozen=True)
class ReadOptions:
    """What a user says of a file. None is left to the reader."""

    delimiter: str | None = None
    decimal: Decimal = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Layout:
    """The columns' names, and the first row of data."""

    names: list[str]
    start: int
    has_header: bool
    notes: list[Note]


def find_layout(rows: list[list[str]], options: ReadOptions) -> Layout:
    """Find the header, if there is one, among a file's first rows."""
    filled = {i: row for i, row in enumerate(rows) if i >= (options.skip_rows or 0) and _count(row)}
    if not filled:
        raise ValueError("it is empty.")
    widths = Counter(map(len, filled.values()))
    width = max(widths, key=lambda width: (widths[width], width))
    check_width(width)
    body = list(filled.values())[len(filled) // 2 :]
    numeric = [j for j in range(width) if _is_numeric([row[j] for row in body if j < len(row)])]
    first = min(filled) if options.skip_rows is not None else _skip_titles(filled, numeric)
    has_header = options.header
    if has_header is None:
        has_header = _is_header(
            filled[first], [row for i, row in filled.items() if i > first], numeric
        )
    notes = []
    if n_titles := sum(i < first for i in filled):
        notes.append(Note(f"Skipped {n_titles} title row(s) above the table", "skip_rows"))
    names = name_columns(max(width, len(filled[first])))
    if not has_header:
        notes.append(
            Note("The table has no header, so its columns are column_1, column_2, ...", "header")
        )
        return Layout(names, first, False, notes)
    given = filled[first]
    if len(given) < width and all(len(row) == width and row[-1].strip() for row in body):
        raise InputError(
            f"its header has {len(given)} cells, but its rows have {width}.", Remedy.SHORT_HEADER
        )
    names[: len(given)] = [
        cell if cell.strip() else name for cell, name in zip(given, names, strict=False)
    ]
    below = next((i for i in filled if i > first), None)
    if below is not None and options.skip_rows is None and _is_units(filled[below], numeric):
        notes.append(Note("Skipped the row of units below the header"))
        return Layout(names, below + 1, True, notes)
    return Layout(names, first + 1, True, notes)


def _is_units(row: list[str], numeric: list[int]) -> bool:
    """Say whether a row has only words or dashes, and those only above columns of numbers."""
    given = {j: cell.strip().lower() for j, cell in enumerate(row) if cell.strip()}
    is_placed = all(j in numeric and not marks_of(cell) for j, cell in given.items())
    return is_placed and not set(given.values()) <= set(SURELY_MISSING)


def _count(row: list[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_numeric(cells: list[str]) -> bool:
    known = [cell for cell in cells[:40] if not is_missing(cell)]
    return 2 * sum(bool(marks_of(cell)) for cell in known) > len(known)


def _words_in(row: list[str], columns: list[int]) -> int:
    return sum(j < len(row) and not (is_missing(row[j]) or marks_of(row[j])) for j in columns)


def _skip_titles(filled: dict[int, list[str]], numeric: list[int]) -> int:
    """Return the first row that is as full as a header, or that is data."""
    fullest = max(map(_count, filled.values()))
    above = []
    for i, row in filled.items():
        n_numbers = sum(j < len(row) and bool(marks_of(row[j])) for j in numeric)
        if (
            2 * n_numbers > len(numeric)
            and 2 * _count(row) > fullest
            and not _words_in(row, numeric)
        ):
            break
        above.append(i)
    else:
        i = min(filled)
    best = max(above, key=lambda i: _count(filled[i]), default=i)
    # A header may leave some names blank, but a title starts at the left and stops short.
    if 2 * _count(filled[best]) > fullest or (
        not filled[best][0].strip() and _words_in(filled[best], numeric)
    ):
        return best
    # Sparse rows just above the first full one are data, if they have a number and no stray word.
    for j in reversed(above):
        row = filled[j]
        if _words_in(row, numeric) or not any(c < len(row) and marks_of(row[c]) for c in numeric):
            break
        i = j
    return i


def _is_header(row: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    if not below:
        return not all(map(marks_of, row))
    if not numeric:  # With text alone, a header is a row whose words do not come again.
        again = [
            any(j < len(r) and fold(r[j]) == fold(cell) for r in below)
            for j, cell in enumerate(row)
        ]
        return 2 * sum(again) <= len(again)
    if _words_in(row, numeric):
        return True
    cells = [row[j].strip() for j in numeric if j < len(row) and row[j].strip()]
    if len(cells) > 1 and all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        numbers = np.array(list(map(int, cells)))
        is_years = np.all((numbers >= 1900) & (numbers <= 2100)) and len(set(cells)) == len(cells)
        if is_years or ((len(cells) > 2 or numbers[0] == 0) and np.all(np.diff(numbers) == 1)):
            raise InputError(
                f"its first row ({', '.join(cells[:3])}, ...) may be a header or data.",
                Remedy.HEADER,
            )
    return False


def rows_to_table(rows: Iterable[list[str]], layout: Layout, notes: list[Note]) -> pa.Table:
    """Make a table of rows that may be ragged. A short row is padded, and a long one refused."""
    width, n_short = len(layout.names), 0
    kept: list[list[str]] = []
    for row in rows:
        if any(cell.strip() for cell in row[width:]):
            raise InputError(
                f"row {len(kept) + 1} has {len(row)} cells, but the table has {width} columns.",
                Remedy.LONG_ROW,
            )
        if any(cell.strip() for cell in row):
            n_short += len(row) < width
            kept.append(row[:width] + [""] * (width - len(row)))
    if n_short:
        notes.append(
            Note(f"{n_short:,} row(s) are short of cells, which were taken as empty at the end")
        )
    cells = list(zip(*kept, strict=True)) or [()] * width
    return pa.table([pa.array(column, pa.string()) for column in cells], layout.names)


def trim(columns: Columns) -> Columns:
    """Drop empty rows, unnamed empty columns, and any totals or footnotes below the rows."""
    cells = drop_empty_rows(columns).cells
    unnamed = name_columns(cells.num_columns)
    cells = cells.select(
        [
            j
            for j, name in enumerate(cells.column_names)
            if name != unnamed[j] or not _is_blank(cells[j]).all()
        ]
        if columns.has_header
        else range(
            max(
                [j + 1 for j in range(cells.num_columns) if not _is_blank(cells[j]).all()],
                default=0,
            )
        )
    )
    return drop_closing_rows(replace(columns, cells=cells))


def drop_empty_rows(columns: Columns) -> Columns:
    """Drop the rows that have only spaces."""
    is_empty = np.ones(len(columns), bool)
    for column in columns.cells.columns:
        is_empty &= _is_blank(column)
        if not is_empty.any():
            return columns
    return replace(columns, cells=columns.cells.filter(pa.array(~is_empty)))


def drop_closing_rows(columns: Columns) -> Columns:
    """Drop any totals or footnotes at the end."""
    cells, notes, n_rows = columns.cells, list(columns.notes), len(columns)
    for _ in range(min(5, n_rows - 1)):
        last = [column[n_rows - 1].as_py().strip() for column in cells.columns]
        is_note = (
            len(last) > 1 and _count(last) == 1 and last[0].count(" ") > 1 and not marks_of(last[0])
        )
        if not (is_note or _CLOSING.fullmatch(next(filter(None, last)))):
            break
        notes.append(
            Note(f"Skipped the closing row {next(filter(None, last))[:40]!r}, which is not data")
        )
        n_rows -= 1
    return replace(columns, cells=cells.slice(0, n_rows), notes=notes)


def _is_blank(column: pa.ChunkedArray) -> BoolArray:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy())
