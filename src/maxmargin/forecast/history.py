"""From a long table to its series, on one calendar.

A *tick* is a date's number on that calendar, and a *cell* is a position in `History.values`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.base.errors import InputError, warn
from maxmargin.table.columns import Columns, as_text, fold
from maxmargin.table.remedies import Remedy
from maxmargin.table.series.calendar import Calendar, spell
from maxmargin.table.series.repeats import number_keys
from maxmargin.table.series.timeline import Timeline
from maxmargin.table.series.times import Times

MAX_CELLS = 50_000_000  # the most gaps, and the most forecasts
SPARE_STEPS = 60  # cells past the horizon, for the 60 minutes that the clocks may skip


@dataclass(frozen=True)
class History:
    """Every series, one after another in `values`, and each followed by room for its future."""

    calendar: Calendar
    key_names: list[str]  # the columns that tell the series apart
    keys: list[pa.Array]  # their values, each (n_series,)
    values: FloatArray  # (n_cells,); NaN in a gap and in the future
    starts: IntArray  # (n_series,); the cell of the first value
    ends: IntArray  # (n_series,); and that of the last
    last: Times  # (n_series,); the time of that one
    rows: IntArray | None  # (n_cells,); each cell's row of the table or -1, with known columns

    @property
    def lengths(self) -> IntArray:
        return np.asarray(self.ends - self.starts + 1)

    def name(self, series: int) -> str:
        """Return a series' keys, as text."""
        return _name(self.keys, series)

    def spread(self, per_series: np.ndarray) -> np.ndarray:
        """Repeat a value of each series for all its cells."""
        return np.repeat(per_series, np.diff(self.starts, append=len(self.values)), axis=0)


@dataclass(frozen=True)
class Roles:
    """The positions of a table's columns."""

    target: int
    date: int
    by: Sequence[int]
    known: Sequence[int]

    @property
    def taken(self) -> set[int]:
        return {self.target, self.date, *self.by, *self.known}


def read_history(
    columns: Columns, roles: Roles, times: Times, horizon: int, calendar: Calendar | None = None
) -> History:
    """Put each value at its tick. Without a calendar, find one."""
    values = columns.numbers(roles.target)
    has_value = ~np.isnan(values)
    series, is_kept = _number_series(columns, roles, has_value, times)
    # Rows without a value matter only for the columns that are known ahead.
    line = Timeline.of(times, series, is_kept if roles.known else has_value)
    _refuse_repeats(columns, roles, line, line.seconds)
    calendar = _check_calendar(line, calendar)
    values, has_value = values[line.rows], has_value[line.rows]
    valued, counts = np.flatnonzero(has_value), np.bincount(line.series[has_value])
    firsts, lasts = valued[counts.cumsum() - counts], valued[counts.cumsum() - 1]
    ticks, is_closed = calendar.ticks(line.seconds, line.seconds[lasts][line.series])
    if (is_closed & has_value).any():
        raise ValueError(
            f"The model's step is {calendar.name}, and "
            f"{spell(line.seconds[is_closed & has_value][0])} is not one of those times. "
            "Fit a new model."
        )
    n_changes = _refuse_repeats(columns, roles, line, np.where(is_closed, np.nan, ticks))
    if n_changes and times.offsets is None:
        warn(f"{n_changes:,} time(s) come twice as the clocks go back, and get their mean.")
    room = horizon + (SPARE_STEPS if times.zone else 0)
    sizes = ticks[lasts] - ticks[firsts] + 1 + room
    _check_size(line, sizes, room, ticks)
    starts = sizes.cumsum() - sizes
    ticks -= ticks[firsts][line.series]
    is_inside = (ticks >= 0) & (ticks < sizes[line.series]) & ~is_closed
    cells = np.add(ticks, starts[line.series], out=ticks)
    rows = None
    if roles.known:
        rows = np.full(sizes.sum(), -1)
        rows[cells[is_inside]] = line.rows[is_inside]
    with np.errstate(invalid="ignore"):
        means = np.asarray(np.bincount(cells[valued], values[valued], sizes.sum()), float)
        means /= np.bincount(cells[valued], minlength=sizes.sum())
    offsets = None if times.offsets is None else times.offsets[line.rows[lasts]]
    last = Times(times.name, line.seconds[lasts], offsets, times.zone, None, times.are_years)
    keys = [_key(columns.cells[index].take(line.rows[lasts])) for index in roles.by]
    names = [columns.names[index] for index in roles.by]
    return History(calendar, names, keys, means, starts, starts + sizes - room - 1, last, rows)


def _number_series(
    columns: Columns, roles: Roles, has_value: BoolArray, times: Times
) -> tuple[IntArray, BoolArray]:
    """Number the series that have a value, in the order of their keys, and mark their rows."""
    if not has_value.any():
        raise ValueError(f"No row has a value of {columns.names[roles.target]!r}.")
    if (is_undated := has_value & np.isnan(times.seconds)).any():
        raise ValueError(
            f"Row {is_undated.argmax() + 1} has a value, but no date in column {times.name!r}."
        )
    codes = number_keys(columns, roles.by)
    one_row = np.zeros(codes.max() + 1, np.intp)
    one_row[codes] = np.arange(len(codes))
    is_used = np.bincount(codes[has_value], minlength=len(one_row)) > 0
    if not roles.by:
        return codes, is_used[codes]
    keys = {str(index): _key(columns.cells[index].take(one_row)) for index in roles.by}
    is_dated = np.bincount(codes, ~np.isnan(times.seconds)) > 0  # A row of notes is no series.
    if len(unused := np.flatnonzero(is_dated & ~is_used)):
        name = _name(keys.values(), int(unused[0]))
        warn(f"{len(unused):,} series, such as {name[:60]!r}, have no value, and get no forecast.")
    for index in roles.by:
        _warn_of_spellings(columns.names[index], keys[str(index)])
    # Shorter text comes first, so that 2 is before 10.
    order = [part for key in keys.values() for part in (pc.utf8_length(as_text(key)), key)]
    table = pa.table(order, list(map(str, range(len(order)))))
    ranked = pc.sort_indices(table, [(name, "ascending") for name in table.column_names]).to_numpy()
    numbers = np.zeros(len(one_row), np.int32)
    numbers[ranked] = is_used[ranked].cumsum() - 1
    return numbers[codes], is_used[codes]


def _name(keys: Iterable[pa.Array], series: int) -> str:
    cells = (key[series].as_py() for key in keys)
    return ", ".join("(empty)" if cell is None else str(cell) for cell in cells)


def _warn_of_spellings(name: str, keys: pa.Array) -> None:
    """Warn of keys that differ only in case or spacing. They stay apart, since codes may do so."""
    seen: dict[str, str] = {}
    for key in as_text(keys).unique().drop_null().to_pylist():
        if (first := seen.setdefault(fold(key), key)) != key:
            warn(
                f"Column {name!r} has both {first[:40]!r} and {key[:40]!r}, which count as two "
                "series. If they are one, spell them alike."
            )
            return


def _key(cells: pa.ChunkedArray) -> pa.Array:
    """Return whole numbers as they are, and anything else as trimmed text."""
    if pa.types.is_integer(cells.type):
        return cells.combine_chunks()
    text = pc.utf8_trim_whitespace(as_text(cells)).cast(pa.string())
    return pc.if_else(pc.equal(text, ""), None, text)


def _refuse_repeats(columns: Columns, roles: Roles, line: Timeline, marks: FloatArray) -> int:
    """Refuse a repeated date, unless the clocks went back. Return the count of those cases."""
    places, n_changes = line.find_repeats(marks)
    if len(places):
        problem, names = line.tell_repeats(columns, places, roles.taken)
        if not names:
            raise InputError(f"{problem} No other column tells them apart.", Remedy.SUM_REPEATS)
        settling = f"{'Columns' if names[1:] else 'Column'} {' and '.join(map(repr, names))}"
        raise InputError(f"{problem} {settling} would tell the series apart.", Remedy.BY)
    return n_changes


def _check_calendar(line: Timeline, saved: Calendar | None) -> Calendar:
    if saved is None:
        return line.find_calendar()
    if len(line.rows) > 2 * (line.series[-1] + 1):  # Fewer dates do not show a step.
        found = line.find_calendar()
        if (found.seconds, found.months) != (saved.seconds, saved.months):
            raise ValueError(
                f"The dates are {found.name} apart, and the model's step is {saved.name}."
            )
    return saved


def _check_size(line: Timeline, sizes: IntArray, room: int, ticks: IntArray) -> None:
    if len(sizes) * room > MAX_CELLS:
        raise ValueError(
            f"That would be over {MAX_CELLS:,} forecasts. Lower the horizon, or split the table."
        )
    if sizes.sum() - len(sizes) * room - len(ticks) > MAX_CELLS:
        place = np.where(np.diff(line.series) == 0, np.diff(ticks), 0).argmax()
        start, end = map(spell, line.seconds[place : place + 2])
        raise ValueError(
            f"The series skip over {MAX_CELLS:,} dates, the most between {start} and {end}. "
            "Is one of those a mistake?"
        )
