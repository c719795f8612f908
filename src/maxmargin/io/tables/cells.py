"""From a file's rows to a table of text, without repeated headers or empty rows and columns."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray
from maxmargin.base.errors import InputError
from maxmargin.io.tables.layout import Layout
from maxmargin.io.tables.records import Record
from maxmargin.table.columns import Columns, name_columns
from maxmargin.table.notes import Note
from maxmargin.table.remedies import Remedy


def to_table(records: Iterable[Record], names: list[str]) -> tuple[pa.Table, list[Note]]:
    """Make a table of rows that may be ragged. A short row is padded, and a long one refused."""
    width, kept, short = len(names), [], []
    for row, line, *_ in records:
        if len(row) > width and any(map(str.strip, row[width:])):
            problem = f"line {line:,} has {len(row)} cells, but the table has {width} columns."
            raise InputError(problem, Remedy.LONG_ROW)
        if any(map(str.strip, row)):
            short += [line] * (len(row) < width)
            kept.append(row[:width] + [""] * (width - len(row)))
    columns = list(zip(*kept, strict=True)) or [()] * width
    table = pa.table([pa.array(column, pa.string()) for column in columns], names)
    if not short:
        return table, []
    rows = f"{len(short):,} row(s), from line {short[0]:,} on,"
    return table, [Note(f"{rows} are short of cells, which were taken as empty at the end")]


def drop_empty_rows(cells: pa.Table) -> pa.Table:
    """Drop the rows that have only spaces."""
    is_empty = np.ones(len(cells), bool)
    for column in cells.columns:
        is_empty &= _is_blank(column)
        if not is_empty.any():
            return cells
    return cells.filter(pa.array(~is_empty))


def drop_repeated_headers(cells: pa.Table, layout: Layout) -> tuple[pa.Table, list[Note]]:
    """Drop the copies of the header and its titles, which stand wherever files were joined."""
    is_sure = any(map(layout.shape.has_words, layout.heading))  # No row of data is like that.
    if not (is_sure or (layout.heading and layout.shape.width > 1)):
        return cells, []
    marks = '\ufeff" '  # A later file may start with a byte order mark, which hides a quote.
    is_kept, firsts = np.ones(len(cells), bool), pc.utf8_trim(cells[0], marks)
    for first, *rest in layout.heading:
        rows = np.flatnonzero(pc.equal(firsts, first.strip(marks)).to_numpy())
        for column, cell in zip(cells.columns[1:], chain(rest, repeat("")), strict=False):
            if len(rows) == 0:
                break
            given = pc.utf8_trim(column.take(rows), marks)
            rows = rows[pc.equal(given, cell.strip(marks)).to_numpy()]
        is_kept[rows] = False
    if is_kept.all():
        return cells, []
    note = Note("Skipped the lines that repeat the header, as joined files do", None, not is_sure)
    return cells.filter(pa.array(is_kept)), [note]


def find_used_columns(columns: Columns) -> set[int]:
    """Return the columns that have a name or a cell. Without a header, a name is a position."""
    cells, spare = columns.cells, name_columns(len(columns.names))
    used = {
        j for j, name in enumerate(columns.names) if name != spare[j] or not _is_empty(cells[j])
    }
    return used if columns.has_header else set(range(max(used, default=-1) + 1))


def drop_unused_columns(columns: Columns) -> Columns:
    """Keep those that `find_used_columns` gives."""
    return replace(columns, cells=columns.cells.select(sorted(find_used_columns(columns))))


def _is_empty(column: pa.ChunkedArray) -> bool:
    return bool(_is_blank(column[:1]).all() and _is_blank(column).all())


def _is_blank(column: pa.ChunkedArray) -> BoolArray:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(column), "").to_numpy())
