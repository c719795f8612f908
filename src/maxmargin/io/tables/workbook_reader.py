"""Workbooks: one sheet's cells, as the text that a CSV file of it would hold."""

import datetime
import io
import zipfile
from dataclasses import replace
from itertools import product
from typing import Any

from maxmargin.base.errors import InputError, require
from maxmargin.io.tables.cells import drop_repeated_headers, to_table
from maxmargin.io.tables.layout import EDGE_ROWS, ReadOptions, find_end, find_layout
from maxmargin.io.tables.records import Record
from maxmargin.io.tables.totals import Tally, without_rows
from maxmargin.io.tables.xlsx_sheets import UNSAVED, prepare
from maxmargin.table.columns import Columns
from maxmargin.table.notes import Note
from maxmargin.table.numbers import SHEET_ERRORS
from maxmargin.table.remedies import Remedy


def read_workbook(data: bytes, options: ReadOptions) -> Columns:
    """Read the sheet that is named, or else the only visible one that holds a table."""
    calamine = require("python_calamine", extra="excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(prepare(data)))
        is_shown = {
            s.name: s.visible == calamine.SheetVisibleEnum.Visible for s in book.sheets_metadata
        }
        sheet = _choose_sheet(book, is_shown, options.sheet)
        rows = [list(map(_spell, row)) for row in sheet.to_python(skip_empty_area=False)]
    except (calamine.CalamineError, zipfile.BadZipFile, RuntimeError) as error:
        raise ValueError(f"it is not a workbook, or is damaged or locked ({error}).") from None
    except OverflowError:
        raise ValueError(
            "a cell's date or duration is out of range. Give it a number format."
        ) from None
    except BaseException as error:
        if type(error).__name__ != "PanicException":  # Rust's failures have no class to import.
            raise
        raise ValueError(f"it is damaged, or has a date far out of range ({error}).") from None
    notes = [Note(f"Read the sheet {sheet.name!r}", "sheet")] * (len(is_shown) > 1)
    notes += _note_errors(rows)
    _fill_merged(rows, sheet.merged_cell_ranges or [])
    margin = sheet.start[1] if rows and options.skip_rows is None else 0
    records = [Record(row[margin:], line) for line, row in enumerate(rows, 1)]
    top = max(sheet.start[0] if rows else 0, options.skip_rows or 0)
    layout = find_layout(records[: top + EDGE_ROWS], options)
    body = records[layout.above.line if layout.above else 0 :]
    tail = max(len(body) - EDGE_ROWS * 10 - (options.skip_footer or 0), 0)
    n_kept, closing = find_end(body[tail:], layout.shape, options.skip_footer)
    cells = to_table(body[: tail + n_kept], layout.names)[0]
    cells, repeated = drop_repeated_headers(cells, layout)
    columns = Columns(cells, has_header=layout.has_header)
    totals, found = list[int](), list[Note]()
    if len(columns) and options.skip_footer is None:
        totals, found = Tally.of(columns, layout.shape.numeric).find_totals()
    notes += layout.notes + repeated + closing + found
    return without_rows(replace(columns, notes=notes), totals)


def _choose_sheet(book: Any, is_shown: dict[str, bool], wanted: str | None) -> Any:
    if wanted is not None and wanted not in is_shown:
        raise ValueError(f"it has no sheet {wanted!r}, only {', '.join(map(repr, is_shown))}.")
    names = [wanted] if wanted is not None else list(filter(is_shown.get, is_shown)) or is_shown
    sheets = [book.get_sheet_by_name(name, load_merged_cells=True) for name in names]
    if not sheets:
        raise ValueError("it has no sheet.")
    tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
    if len(tables) > 1:
        listed = ", ".join(repr(sheet.name) for sheet in tables)
        raise InputError(f"it has the sheets {listed}.", Remedy.SHEET)
    return max(tables or sheets, key=lambda sheet: sheet.height)


def _note_errors(rows: list[list[str]]) -> list[Note]:
    """Count the errors, and empty the cells of formulas that have no value."""
    odd = [(i, j) for i, row in enumerate(rows) for j, cell in enumerate(row) if cell[:1] == "#"]
    unsaved = [(i, j) for i, j in odd if rows[i][j] == UNSAVED]
    errors = [(i, j) for i, j in odd if rows[i][j].lower() in SHEET_ERRORS]
    for i, j in unsaved:
        rows[i][j] = ""
    kinds = {
        "hold an error, and count as empty": errors,
        "hold a formula with no saved value, and count as empty. To work them out, open the file "
        "in a spreadsheet and save it": unsaved,
    }
    return [
        Note(f"{len(cells):,} cell(s), from line {cells[0][0] + 1:,} on, {what}")
        for what, cells in kinds.items()
        if cells
    ]


def _fill_merged(rows: list[list[str]], ranges: list[Any]) -> None:
    """Give each cell of a range its value, unless it is a title, alone in its row."""
    for (top, left), (bottom, right) in ranges:
        if top >= len(rows) or left >= len(rows[0]):
            continue
        if left == right or sum(map(bool, rows[top])) > 1:
            lines = range(len(rows))[top : bottom + 1]
            places = range(len(rows[0]))[left : right + 1]
            for i, j in product(lines, places):
                rows[i][j] = rows[i][j] or rows[top][left]


def _spell(cell: Any) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    if isinstance(cell, datetime.timedelta):
        return repr(cell / datetime.timedelta(days=1))  # as the sheet itself counts
    return str(cell)
