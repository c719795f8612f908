"""A table's rows in the order of their series and their dates, on one calendar."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.dates import DAY
from maxmargin.table.series.calendar import Calendar, find_calendar, spell
from maxmargin.table.series.repeats import find_series_keys, is_clock_change
from maxmargin.table.series.times import Times

_JUDGED_ROWS = 200_000  # The step is found from so many, in whole runs of neighbours.


@dataclass(frozen=True)
class Timeline:
    """The rows that have a date."""

    times: Times
    rows: IntArray  # their positions in the table, by series and then by date
    series: IntArray  # and in that order, the number of each one's series
    seconds: FloatArray  # and its time

    @classmethod
    def of(cls, times: Times, series: IntArray, is_used: BoolArray) -> "Timeline":
        rows = np.flatnonzero(is_used & ~np.isnan(times.seconds))
        series, seconds = series[rows], times.seconds[rows]
        moves = np.diff(series)
        if (moves < 0).any() or ((moves == 0) & (np.diff(seconds) < 0)).any():
            order = np.lexsort((seconds, series))
            rows, series, seconds = rows[order], series[order], seconds[order]
        return cls(times, rows, series, seconds)

    def find_calendar(self) -> Calendar:
        """Return the calendar of the dates, or say why they have none."""
        some: slice | IntArray = slice(None)
        if len(self.rows) > _JUDGED_ROWS:
            starts = np.linspace(0, len(self.rows) - _JUDGED_ROWS // 20, 20).astype(int)
            some = (starts[:, None] + np.arange(_JUDGED_ROWS // 20)).ravel()
        series, seconds = self.series[some], self.seconds[some]
        gaps = np.diff(seconds)[np.diff(series) == 0]
        if not (gaps := gaps[gaps > 0]).size:
            raise ValueError(
                f"No series has two dates in column {self.times.name!r}, so the step is unknown."
            )
        anchors = seconds[np.searchsorted(series, series, side="right") - 1]
        if (calendar := find_calendar(seconds, anchors, gaps)) is None:
            raise ValueError(
                f"The dates of column {self.times.name!r} are not evenly spaced. Sum or average "
                "the rows to a step, such as an hour, a day or a month."
            )
        if calendar.slots is None or len(seconds) == len(self.seconds):
            return calendar
        return Calendar(calendar.seconds).with_slots(self.seconds, self.last_seconds())

    def last_seconds(self) -> FloatArray:
        """Return, for each row, the last time of its series."""
        counts = np.bincount(self.series)
        return np.repeat(self.seconds[counts.cumsum() - 1], counts)

    def find_repeats(self, marks: FloatArray | IntArray) -> tuple[IntArray, int]:
        """Return the places whose time or tick is that of the row before, in the same series.

        An hour that comes twice as the clocks go back is left out of those, and is counted.
        """
        places = 1 + np.flatnonzero((np.diff(marks) == 0) & (np.diff(self.series) == 0))
        seconds, offsets = self.seconds[places], self.times.offsets
        if offsets is not None:
            is_change = offsets[self.rows[places]] != offsets[self.rows[places - 1]]
        else:
            is_change = is_clock_change(seconds) & ~np.isin(places - 1, places)
            is_change &= bool(is_change.any() and (self.seconds % DAY > 0).any())
        return places[~is_change], int(is_change.sum())

    def tell_repeats(
        self, columns: Columns, places: IntArray, taken: set[int]
    ) -> tuple[str, list[str]]:
        """Return a sentence on the first repeat, and any columns that tell the series apart."""
        first, second = np.sort(self.rows[places[0] - 1 : places[0] + 1]) + 1
        pairs, is_new = np.zeros(len(columns), np.int64), np.ones(len(self.rows), bool)
        is_new[places] = False
        pairs[self.rows] = is_new.cumsum()
        problem = (
            f"Column {self.times.name!r} repeats {len(places):,} date(s), such as "
            f"{spell(self.seconds[places[0]])} in rows {first} and {second}."
        )
        return problem, find_series_keys(columns, pairs, self.rows, taken)
