"""Tables out, as an Excel workbook. Text is written as text, so none of it can be a formula."""

import datetime
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from maxmargin.base.errors import require
from maxmargin.table.columns import Columns, as_text
from maxmargin.table.numbers import matches

_MOST_ROWS, _MOST_COLUMNS, _MOST_CHARACTERS = 1_048_575, 16_384, 32_767
# As numbers these would lose a leading zero, the plus of a telephone number, or their last digits.
_CODE = "^(0[0-9]+|[+][0-9 ]{7,}|-?[0-9]{16,})$"
_FORMATS = {"share": "0%", "percent": "0.0#%", "date": "yyyy-mm-dd", "time": "yyyy-mm-dd hh:mm:ss"}


class Styled(NamedTuple):
    """A value, and the name of its format."""

    value: Any
    style: str


def check_size(n_rows: int, n_columns: int) -> None:
    """Refuse a table that no sheet can hold."""
    if n_rows > _MOST_ROWS or n_columns > _MOST_COLUMNS:
        raise ValueError(
            f"A sheet holds up to {_MOST_ROWS:,} rows and {_MOST_COLUMNS:,} columns. This table "
            f"has {n_rows:,} and {n_columns:,}. Write a .csv or .parquet file."
        )


def find_numbers(sample: Columns) -> set[int]:
    """Return the columns of text whose cells are mostly numbers, and none of them a code."""
    found = set()
    for index, kind in enumerate(sample.cells.schema.types):
        if not (pa.types.is_string(kind) or pa.types.is_large_string(kind)):
            continue
        try:
            values, is_other = sample.try_numbers(index)
        except ValueError:  # Its numbers are ambiguous, so they stay as they were typed.
            continue
        if (
            np.isfinite(values).sum() > is_other.sum()
            and not matches(sample.text(index), _CODE).any()
        ):
            found.add(index)
    return found


def write_workbook(
    stream: BinaryIO, blocks: Iterable[Columns], numbers: set[int], profile: Sequence[Sequence[Any]]
) -> None:
    """Write a sheet of rows, and one with the profile if there is one."""
    book = require("xlsxwriter", extra="excel").Workbook(
        stream, {"constant_memory": True, "remove_timezone": True}
    )
    formats = {name: book.add_format({"num_format": form}) for name, form in _FORMATS.items()}
    formats["heading"] = book.add_format({"bold": True})
    with book:
        rows = _Sheet(book.add_worksheet("rows"), formats)
        for block in blocks:
            check_size(0, len(block.names))
            if rows.is_empty:
                rows.start(block.cells.column_names)
            columns = [_values(block, index, index in numbers) for index in range(len(block.names))]
            rows.extend(zip(*columns, strict=True))
        if profile:
            sheet = _Sheet(book.add_worksheet("profile"), formats)
            sheet.start(profile[0], first_width=36)
            sheet.extend(profile[1:])


def _values(block: Columns, index: int, is_numeric: bool) -> list[Any]:
    column, kind = block.cells[index], block.cells.schema.types[index]
    if pa.types.is_timestamp(kind):
        return list(column.cast(pa.timestamp("us", kind.tz), safe=False).to_pylist())
    is_typed = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if is_typed or pa.types.is_boolean(kind) or pa.types.is_date(kind):
        return list(column.to_pylist())
    texts = as_text(column).to_pylist()
    if not is_numeric:
        return list(texts)
    pairs = zip(texts, block.try_numbers(index)[0].tolist(), strict=True)
    return [
        text if not np.isfinite(value) else Styled(value, "percent") if "%" in text else value
        for text, value in pairs
    ]


class _Sheet:
    """Takes rows in order, and writes each cell by its type."""

    def __init__(self, sheet: Any, formats: dict[str, Any]) -> None:
        self._sheet, self._formats, self._row = sheet, formats, 0

    @property
    def is_empty(self) -> bool:
        return self._row == 0

    def start(self, names: Sequence[str], first_width: int = 0) -> None:
        for column, name in enumerate(names):
            width = min(max(len(name) + 2, 12, first_width * (column == 0)), 40)
            self._sheet.set_column(column, column, width)
        self._sheet.freeze_panes(1, 0)
        self.extend([[Styled(name, "heading") for name in names]])

    def extend(self, rows: Iterable[Iterable[Any]]) -> None:
        for cells in rows:
            for column, cell in enumerate(cells):
                self._write(column, *(cell if isinstance(cell, Styled) else (cell, "")))
            self._row += 1

    def _write(self, column: int, value: Any, style: str) -> None:
        sheet, place = self._sheet, (self._row, column)
        if value is None or value == "" or value != value:
            return
        if isinstance(value, bool):
            sheet.write_boolean(*place, value)
        elif isinstance(value, datetime.date) and value.year >= 1900:
            has_time = isinstance(value, datetime.datetime) and value.time() != datetime.time()
            sheet.write_datetime(*place, value, self._formats["time" if has_time else "date"])
        elif not isinstance(value, str | datetime.date) and abs(value) < (
            1e15 if isinstance(value, int) else np.inf
        ):
            sheet.write_number(*place, value, self._formats.get(style))
        elif len(text := str(value)) > _MOST_CHARACTERS:
            raise ValueError(
                f"Row {self._row} has a cell of {len(text):,} characters, and a workbook's limit "
                f"is {_MOST_CHARACTERS:,}. Write a .csv or .parquet file."
            )
        else:
            sheet.write_string(*place, text, self._formats.get(style))
