"""A column of dates, with any time of day, as seconds from 1970 on the local clock."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import FloatArray
from maxmargin.base.errors import InputError
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.dates import DAY, count_seconds, read_days, weekday
from maxmargin.table.numbers import TextColumn, as_floats, matches
from maxmargin.table.remedies import Remedy

_LOOK_AT = 1000  # rows, to tell whether a column holds dates
_TIME_NAME = re.compile(r"(?i)date|time|day|week|month|year|period|^(ds|dt|ts|yr)$")
_CLOCK = (
    "(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})(?:[.,][0-9]*)?)?"
    " ?(?:(?P<half>[ap])[.]?m[.]?)? ?(?P<zone>z|utc|gmt|[-+][0-9]{2}(?::?[0-9]{2})?)?"
)
# Periods, respelled as their first days.
_PERIODS = [
    ("^([12][0-9]{3})(?:[.]0)?$", r"\1-01-01"),
    ("^((?:19|20)[0-9]{2}) ?m?(0[1-9]|1[0-2])$", r"\1-\2-01"),
    ("^(0?[1-9]|1[0-2])[-/.]([12][0-9]{3})$", r"\2-\1-01"),
    ("^([12][0-9]{3})[- ]([a-z]{3,9})$", r"\2 \1"),
    ("^(q[1-4])[-/ ]*([12][0-9]{3})$", r"\2\1"),
    *((f"^([12][0-9]{{3}})[-/ ]*q{q + 1}$", rf"\1-{3 * q + 1}-01") for q in range(4)),
]


@dataclass(frozen=True)
class Times:
    """One time for each row."""

    name: str
    seconds: FloatArray  # NaN for an empty cell
    offsets: FloatArray | None = None  # the seconds by which the clock is ahead of UTC, if known
    zone: str | None = None
    is_day_first: bool | None = None
    are_years: bool = False  # whether the cells are bare years


def find_date_column(columns: Columns, taken: set[int]) -> int:
    """Return the one column of dates, other than those `taken`."""
    head, found = columns.head(_LOOK_AT), []
    for index, name in enumerate(columns.names):
        text = head.text(index).drop_null()
        # Any number could count days or seconds, so such a column needs a name that says so.
        is_plain = matches(text, "^[0-9]*[.]?[0-9]*$") & ~matches(text, "^(19|20)[0-9]{6}$")
        if index in taken or len(text) == 0 or (is_plain.any() and not _TIME_NAME.search(name)):
            continue
        readings = (_read_cells(head, index, order).seconds for order in (True, False))
        if max(np.count_nonzero(~np.isnan(seconds)) for seconds in readings) > 0.8 * len(text):
            found.append(index)
    # A column of years beside a finer one only repeats a part of it.
    found = [i for i in found if not _read_cells(head, i, True).are_years] or found
    if len(found) == 1:
        return found[0]
    names = " and ".join(repr(columns.names[index]) for index in found[:5])
    problem = f"Columns {names} all hold dates." if found else "No column of dates was found."
    raise InputError(problem, Remedy.DATE_COLUMN)


def read_times(columns: Columns, index: int, is_day_first: bool | None = None) -> Times:
    """Read a column, or name a cell that is no date.

    Bare dates take their time of day from another column, if exactly one holds nothing else.
    """
    times = _read_cells(columns, index, is_day_first)
    if np.isnan(times.seconds).any():
        cells = TextColumn(times.name, columns.text(index), columns.positions)
        is_filled = cells.text.is_valid().to_numpy(zero_copy_only=False)
        if times.is_day_first is None and (np.isnan(times.seconds) & is_filled).any():
            times = _settle_order(columns, index, times)
        if (is_bad := np.isnan(times.seconds) & is_filled).any():
            problem = f"Column {times.name!r} must hold dates, but has {cells.cite(is_bad)}."
            raise cells.error(f"{problem} Write them as 2024-12-31 or 2024-12-31 18:00.", is_bad)
    return _add_time_of_day(columns, times)


def _add_time_of_day(columns: Columns, times: Times) -> Times:
    head = columns.head(_LOOK_AT)
    clocks = [i for i in range(len(head.names)) if matches(head.text(i), f"(?i)^{_CLOCK}$").all()]
    if len(clocks) != 1 or (times.seconds % DAY > 0).any():
        return times
    distinct, places = columns.distinct(clocks[0])
    clock = _read_clock(pc.utf8_lower(distinct.text(0)))[0][places]
    seconds = times.seconds + clock
    n_days, n_clocks, n_times = (len(np.unique(each)) for each in (times.seconds, clock, seconds))
    # A day must have several times, and most days most of them. Otherwise the column is something
    # else, such as the hour at which a shop closed.
    is_time_of_day = n_times >= 2 * n_days > 0 and 2 * n_times > n_days * n_clocks
    return replace(times, seconds=seconds) if is_time_of_day else times


def _read_cells(columns: Columns, index: int, is_day_first: bool | None) -> Times:
    column, name = columns.cells[index], columns.names[index]
    if pa.types.is_date(column.type):
        return Times(name, DAY * as_floats(column.cast(pa.date32(), safe=False).cast(pa.int32())))
    if pa.types.is_timestamp(column.type):
        if column.type.tz is None:
            return Times(name, _as_seconds(column))
        local = _as_seconds(pc.local_timestamp(column))
        return Times(name, local, local - _as_seconds(column), column.type.tz)
    if hasattr(column.type, "freq"):  # pandas' periods
        return Times(name, _as_seconds(pa.array(column.to_pandas().dt.start_time)))
    distinct, places = columns.distinct(index)
    text = pc.utf8_lower(distinct.text(0))
    are_years = bool(matches(text.drop_null(), _PERIODS[0][0]).all())
    for pattern, spelling in _PERIODS:
        text = pc.replace_substring_regex(text, pattern, spelling)
    days, is_day_first = read_days(Columns(pa.table([text], [name])), 0, is_day_first)
    clock, offsets = _read_clock(text)
    seconds = np.round(count_seconds(text))
    seconds = np.where(np.isnan(seconds), DAY * days + clock, seconds)
    seconds = np.where(np.isnan(seconds), _read_weeks(text), seconds)
    has_offsets = not np.isnan(offsets[~np.isnan(seconds)]).any() and not np.isnan(offsets).all()
    known = offsets[places] if has_offsets else None
    return Times(name, seconds[places], known, None, is_day_first, are_years)


def _as_seconds(column: pa.Array) -> FloatArray:
    whole = column.cast(pa.timestamp("s", column.type.tz), safe=False)
    return as_floats(whole.cast(pa.int64()))


def _fields(text: pa.Array, pattern: str, *names: str) -> list[FloatArray]:
    """Return the numbers that a pattern's groups find, and NaN where they find none."""
    found = pc.extract_regex(text, pattern)
    parts = (pc.struct_field(found, name) for name in names)
    digits = (pc.replace_substring_regex(part, "[+:]", "") for part in parts)
    return [as_floats(pc.if_else(pc.equal(part, ""), None, part)) for part in digits]


def _read_clock(text: pa.Array) -> tuple[FloatArray, FloatArray]:
    """Return the seconds past midnight, and those of the offset from UTC or NaN."""
    hour, minute, second = map(np.nan_to_num, _fields(text, _CLOCK, "hour", "minute", "second"))
    is_am, is_pm = (matches(text, f"[0-9] ?{half}[.]?m") for half in "ap")
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    zone = pc.struct_field(pc.extract_regex(text, _CLOCK), "zone")
    hours, minutes = _fields(zone, "(?P<h>[0-9]{2}):?(?P<m>[0-9]{2})?", "h", "m")
    offsets = (3600 * hours + 60 * np.nan_to_num(minutes)) * np.where(matches(zone, "^-"), -1, 1)
    offsets[matches(zone, "^[a-z]")] = 0
    clock = 3600 * hour + 60 * minute + second
    return np.where((clock > DAY) | (minute > 59), np.nan, clock), offsets


def _read_weeks(text: pa.Array) -> FloatArray:
    """Return the Mondays of ISO 8601's weeks, such as 2024-W05. Week 1 holds 4 January."""
    year, week = _fields(text, "^(?P<y>[0-9]{4})[- ]?w(?P<w>[0-5]?[0-9])$", "y", "w")
    fourth = (np.nan_to_num(year) - 1970).astype("M8[Y]").astype("M8[D]").astype(int) + 3
    return np.asarray(DAY * (fourth - weekday(fourth) + 7 * (week - 1)))


def _settle_order(columns: Columns, index: int, unsettled: Times) -> Times:
    """Where no day is past 12, take the reading whose dates are far more evenly spaced."""
    readings = [_read_cells(columns, index, order) for order in (True, False)]
    if np.array_equal(readings[0].seconds, readings[1].seconds, equal_nan=True):
        return replace(readings[0], is_day_first=None)
    if np.isnan(readings[0].seconds).sum() == np.isnan(unsettled.seconds).sum():
        return unsettled
    gaps = [np.diff(np.unique(each.seconds[~np.isnan(each.seconds)])) for each in readings]
    first, second = (gap.max(initial=0) / gap.min(initial=np.inf) for gap in gaps)
    if max(first, second) <= 3 * min(first, second):
        raise ValueError(
            f"The dates of column {unsettled.name!r} could have the day or the month first. "
            "Write them as 2024-12-31."
        )
    return readings[int(second < first)]
