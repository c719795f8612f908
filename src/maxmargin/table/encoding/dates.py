"""Dates as people write them, read as days from 1970. A time of day is left out."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.table.columns import Columns
from maxmargin.table.numbers import as_floats

MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
YEAR = 365.2425  # days
DAY = 86_400  # seconds

_NAME = f"(?P<month>{'|'.join(MONTHS)})[a-z]*\\.?"
_DAY, _YEAR = "(?P<day>[0-9]{1,2})(?:st|nd|rd|th)?", "(?P<year>[0-9]{4}|[0-9]{2})"
_START, _END = "^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?", "(?:$|[ ,t])"
_UNAMBIGUOUS = [
    "(?P<year>[0-9]{4})[-/.](?P<month>[0-9]{1,2})(?:[-/.](?P<day>[0-9]{1,2}))?",
    "(?P<year>(?:19|20)[0-9]{2})(?P<month>[0-9]{2})(?P<day>[0-9]{2})",
    f"{_DAY}[-. ]+{_NAME}[-, ]+{_YEAR}",
    f"{_NAME}[- ]{_DAY},? {_YEAR}",
    f"{_NAME}[- ](?P<year>[0-9]{{4}})(?P<day>)",
    f"{_DAY}\\.(?P<month>[0-9]{{1,2}})\\.{_YEAR}",
]
_DAY_FIRST = f"{_DAY}[-/](?P<month>[0-9]{{1,2}})[-/]{_YEAR}"
_MONTH_FIRST = f"(?P<month>[0-9]{{1,2}})[-/]{_DAY}[-/]{_YEAR}"
_SHEET_EPOCH = 25_569  # a spreadsheet's number for 1 January 1970


def read_days(
    columns: Columns, index: int, is_day_first: bool | None = None
) -> tuple[FloatArray, bool | None]:
    """Return each row's day or NaN, and whether 1/2/2024 is in February.

    A day past 12 settles that, unless `is_day_first` does. If neither does, such cells are NaN.
    """
    column = columns.cells[index]
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        local = pc.local_timestamp(column) if getattr(column.type, "tz", None) else column
        return as_floats(local.cast(pa.date32(), safe=False).cast(pa.int32())), None
    distinct, places = columns.distinct(index)
    text = pc.utf8_lower(distinct.text(0))
    days = np.floor(count_seconds(text) / DAY)
    for form in _UNAMBIGUOUS:
        is_open = np.isnan(days)
        days[is_open] = _parse(text.filter(pa.array(is_open)), form)
    day_first, month_first = (_parse(text, form) for form in (_DAY_FIRST, _MONTH_FIRST))
    n_more_day_first = np.isnan(month_first).sum() - np.isnan(day_first).sum()
    if is_day_first is None and n_more_day_first:
        is_day_first = bool(n_more_day_first > 0)
    if is_day_first is not None:
        days = np.where(np.isnan(days), day_first if is_day_first else month_first, days)
    return days[places], is_day_first


def count_seconds(text: pa.Array) -> FloatArray:
    """Read a spreadsheet's days from 1900, or a program's seconds or milliseconds from 1970."""
    is_serial = pc.match_substring_regex(text, "^([0-9]{5}|[0-9]{9,10}|[0-9]{12,13})([.][0-9]*)?$")
    numbers = as_floats(pc.if_else(is_serial, text, None))
    seconds = np.where(numbers < 1e11, numbers, numbers / 1000)
    return np.asarray(np.where(numbers < 1e5, (numbers - _SHEET_EPOCH) * DAY, seconds))


def _parse(text: pa.Array, form: str) -> FloatArray:
    """Return the days of the cells that have this form and name a real date, and otherwise NaN."""
    found = pc.extract_regex(text, _START + form + _END)
    is_found, days = found.is_valid().to_numpy(zero_copy_only=False), np.full(len(text), np.nan)
    found = found.drop_null()
    named = pc.index_in(found.field("month"), pa.array(MONTHS, text.type))
    month = pc.coalesce(pc.add(named, 1).cast(text.type), found.field("month"))
    day = pc.replace_substring_regex(found.field("day"), "^$", "1")
    year, month, day = (
        part.cast(pa.int64()).to_numpy() for part in (found.field("year"), month, day)
    )
    year = np.where(year < 100, year + np.where(year < 69, 2000, 1900), year)  # as POSIX has it
    months = 12 * (year - 1970) + month - 1
    start, end = (m.astype("M8[M]").astype("M8[D]").astype(np.int64) for m in (months, months + 1))
    is_real = (month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start)
    days[is_found] = np.where(is_real, start + day - 1, np.nan)
    return days


def weekday(days: FloatArray) -> IntArray:
    """Return 0 for Monday, up to 6."""
    return (days.astype(np.int64) + 3) % 7


def season(days: FloatArray) -> FloatArray:
    """Return a point on a circle that goes round once a year."""
    angles = 2 * np.pi * days / YEAR
    return -np.column_stack([np.cos(angles), np.sin(angles)])


def as_dates(days: FloatArray | float) -> np.ndarray:
    """Return NumPy's dates."""
    return np.asarray(np.floor(days)).astype("M8[D]")
