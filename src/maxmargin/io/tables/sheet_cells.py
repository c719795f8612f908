"""Which cells a sheet can hold as numbers and dates. Any other is written as text."""

import datetime
from dataclasses import replace
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray, FloatArray
from maxmargin.io.tables.extension_types import spell_out
from maxmargin.table.columns import Columns, as_text
from maxmargin.table.numbers import matches

_DIGITS = 15  # that a sheet keeps of a number
# As numbers these would lose a leading zero, or the plus of a telephone number.
_CODE = "^[^0-9.,]*(0[0-9]|[+])"
# A float is printed with up to 17 digits, or with any count of them before an exponent.
_TOO_PRECISE = "[1-9]([^0-9]?[0-9]){16,}[^0-9]?[1-9]"
_EXPONENT = "[0-9.,][eE][-+]?[0-9]"
# Excel gives 1900 a leap day, so programs disagree on earlier dates. A later time rounds to 10000.
_FIRST, _LAST = datetime.datetime(1900, 3, 1), datetime.datetime(9999, 12, 31, 23, 59, 59)


class Styled(NamedTuple):
    """A value, and the name of its format."""

    value: Any
    style: str


def fits_date(value: datetime.date) -> bool:
    """Say whether a sheet's calendar has this date, or this date and time."""
    if isinstance(value, datetime.datetime):
        return _FIRST <= value <= _LAST
    return _FIRST.date() <= value


def fits_number(value: float | Decimal) -> bool:
    """Say whether a sheet can hold a float's size, or every digit of an exact number."""
    if not isinstance(value, int | Decimal):
        return bool(abs(value) < 1e308)
    digits = "".join(map(str, value.as_tuple().digits)) if isinstance(value, Decimal) else ""
    return abs(value) < 10**_DIGITS and len(digits.strip("0")) <= _DIGITS


def find_numbers(sample: Columns) -> set[int]:
    """Return the columns of text whose cells are mostly numbers, and none of them a code."""
    found = set()
    for index, kind in enumerate(sample.cells.schema.types):
        if pa.types.is_string(kind) or pa.types.is_large_string(kind):
            values, is_other, is_code = _read_numbers(sample, index)
            if np.isfinite(values).sum() > is_other.sum() and not is_code.any():
                found.add(index)
    return found


def to_cells(block: Columns, numbers: set[int]) -> list[list[Any]]:
    """Return each column's values. `numbers` names the columns of text that hold numbers."""
    block = replace(block, cells=spell_out(block.cells))
    return [_values(block, index, index in numbers) for index in range(len(block.names))]


def _values(block: Columns, index: int, is_numeric: bool) -> list[Any]:
    column, kind = block.cells[index], block.cells.schema.types[index]
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        return _dates(column)
    is_typed = pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
    if is_typed or pa.types.is_boolean(kind):
        return list(column.to_pylist())
    texts = as_text(column).to_pylist()
    if not is_numeric:
        return list(texts)
    values, _, is_code = _read_numbers(block, index)  # The sample may have missed a code.
    cells = zip(texts, values.tolist(), (np.isfinite(values) & ~is_code).tolist(), strict=True)
    return [
        text if not is_number else Styled(value, "percent") if "%" in text else value
        for text, value, is_number in cells
    ]


def _read_numbers(columns: Columns, index: int) -> tuple[FloatArray, BoolArray, BoolArray]:
    """Return the values, which cells are not numbers, and which are codes, such as 007."""
    try:
        values, is_other = columns.try_numbers(index)
    except ValueError:  # The numbers are ambiguous, so they stay as they were typed.
        values, is_other = np.full(len(columns), np.nan), np.ones(len(columns), bool)
    text = columns.text(index)
    is_long = matches(text, _TOO_PRECISE) | (np.abs(values) >= 10**_DIGITS)
    is_code = matches(text, _CODE) | (is_long & ~matches(text, _EXPONENT))
    return values, is_other, is_code & np.isfinite(values)


def _dates(column: pa.ChunkedArray) -> list[Any]:
    """Return local dates and times, and text for the years that Python's calendar lacks."""
    local = pc.local_timestamp(column) if getattr(column.type, "tz", None) else column
    moments = local.to_numpy()
    cells = moments.astype("M8[D]" if pa.types.is_date(column.type) else "M8[us]").tolist()
    years = moments.astype("M8[Y]").astype(np.int64) + 1970
    for row in np.flatnonzero(((years < 1) | (years > 9999)) & ~np.isnat(moments)):
        cells[row] = str(np.datetime_as_string(moments[row], "auto")).replace("T", " ")
    return list(cells)
