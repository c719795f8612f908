"""Workbooks: one sheet's cells, as the text that a CSV file of it would hold."""

import datetime
import io
from typing import Any

from maxmargin.base.errors import InputError, require
from maxmargin.io.tables.layout import ReadOptions, find_layout, rows_to_table
from maxmargin.table.columns import Columns
from maxmargin.table.notes import Note
from maxmargin.table.remedies import Remedy


def read_workbook(data: bytes, options: ReadOptions) -> Columns:
    """Read the sheet that is named, or else the only one that holds a table."""
    calamine = require("python_calamine", extra="excel")
    try:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(data))
        names = book.sheet_names
        if options.sheet is not None and options.sheet not in names:
            raise ValueError(
                f"it has no sheet {options.sheet!r}, only {', '.join(map(repr, names))}."
            )
        sheets = {n: book.get_sheet_by_name(n) for n in names if options.sheet in (None, n)}
        tables = [n for n, sheet in sheets.items() if sheet.height > 1 and sheet.width > 1]
        if len(tables) > 1:
            raise InputError(f"it has the sheets {', '.join(map(repr, tables))}.", Remedy.SHEET)
        name = tables[0] if tables else max(sheets, key=lambda n: sheets[n].height)
        cells = sheets[name].to_python(skip_empty_area=options.skip_rows is None)
    except calamine.CalamineError as error:
        raise ValueError(f"it is not a workbook, or is damaged or locked ({error}).") from None
    rows = [[_spell(cell) for cell in row] for row in cells]
    layout = find_layout(rows[: 200 + (options.skip_rows or 0)], options)
    notes = ([Note(f"Read the sheet {name!r}")] if len(names) > 1 else []) + layout.notes
    table = rows_to_table(rows[layout.start :], layout, notes)
    return Columns(table, has_header=layout.has_header, notes=notes)


def _spell(cell: Any) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e16 else repr(cell)
    if isinstance(cell, datetime.timedelta):
        return repr(cell / datetime.timedelta(days=1))  # as the sheet itself counts
    return str(cell)
