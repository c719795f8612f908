"""The step between a table's dates, and the ticks that count those steps.

Each series keeps its own weekday or day of the month, so ticks are counted from an anchor: a time
that the series has. All times are seconds on the local clock, so a season stays at its hour when
the clocks change.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.table.encoding.dates import DAY

_WEEK = 7 * DAY
_LONGEST_SEASON = 2016  # steps: a week of five minutes each
_CLOCK_STEPS = [1, 5, 10, 15, 30, *(60 * m for m in (1, 2, 5, 10, 15, 20, 30, 60, 120, 180, 360))]
_ON_GRID = 0.95  # of the dates must lie near a tick
_LEAST_FILL = 0.1  # of the ticks must have a date. Times of events fit a step of one second too.


@dataclass(frozen=True)
class Calendar:
    """A step of some seconds, or of some months."""

    seconds: int = 0
    months: int = 0
    is_month_end: bool = False
    slots: IntArray | None = None  # the steps of a week, from Monday, that occur, if not all do

    def __post_init__(self) -> None:
        if bool(self.seconds) == bool(self.months):
            raise ValueError("A step is either some seconds or some months.")

    @property
    def periods(self) -> tuple[int, ...]:
        """The lengths of the seasons that the step implies, in ticks, from the shortest."""
        if self.months:
            lengths = [0 if 12 % self.months else 12 // self.months]
        elif self.slots is not None:
            days = np.unique(self.slots * self.seconds // DAY, return_counts=True)[1]
            lengths = [int(days[0]) * (np.ptp(days) == 0 and len(days) > 1), len(self.slots)]
        else:
            cycles = (DAY, _WEEK) if self.seconds <= DAY else (52 * _WEEK,)
            lengths = [0 if cycle % self.seconds else cycle // self.seconds for cycle in cycles]
        return tuple(int(length) for length in lengths if 1 < length <= _LONGEST_SEASON)

    @property
    def name(self) -> str:
        """The step in words, such as "2 weeks"."""
        sizes = {"year": 12, "quarter": 3, "month": 1}
        if not self.months:
            sizes = {"week": _WEEK, "day": DAY, "hour": 3600, "minute": 60, "second": 1}
        size = self.months or self.seconds
        unit = next(unit for unit in sizes if size % sizes[unit] == 0)
        name = f"{size // sizes[unit]} {unit}{'s' * (size > sizes[unit])}"
        if self.slots is not None:
            return f"{name}, {len(self.slots)} times a week"
        return name + ", at month ends" * self.is_month_end

    def ticks(self, times: FloatArray, anchors: FloatArray) -> tuple[IntArray, BoolArray]:
        """Return each time's tick, and whether it falls in a part of the week that has none."""
        ticks = self._count(times, anchors)[0]
        if self.slots is None:
            return ticks, np.zeros(ticks.shape, bool)
        weeks, slots = np.divmod(ticks + 3 * DAY // self.seconds, _WEEK // self.seconds)
        places = np.searchsorted(self.slots, slots)
        return weeks * len(self.slots) + places, self.slots.take(places, mode="clip") != slots

    def after(self, anchors: FloatArray, steps: IntArray) -> FloatArray:
        """Return the times that lie so many ticks after the anchors. The two broadcast."""
        if self.months:
            return add_months(anchors, steps * self.months, self.is_month_end)
        if self.slots is None:
            return np.asarray(anchors + steps * self.seconds)
        ticks, per_week = self.ticks(anchors, anchors)[0], _WEEK // self.seconds
        week, own = np.divmod(ticks, len(self.slots))
        weeks, places = np.divmod(ticks + steps, len(self.slots))
        moved = (weeks - week) * per_week + self.slots[places] - self.slots[own]
        return np.asarray(anchors + moved * self.seconds)

    def _count(self, times: FloatArray, anchors: FloatArray) -> tuple[IntArray, BoolArray]:
        """Count steps from 1970, with none left out, and say which times lie near their own."""
        if self.months:
            step, times, anchors = self.months, _months(times), _months(anchors)
        elif self.seconds >= DAY:
            step, times, anchors = self.seconds // DAY, times // DAY, anchors // DAY
        else:
            step = self.seconds
        away = (times - anchors) / step
        ticks = np.rint(away)
        # A clock change moves a step of three hours by a third.
        is_near = np.abs(away - ticks) <= (0.34 if 0 < self.seconds < DAY else 0.25)
        ticks += (anchors + step // 2 * (0 < self.seconds < DAY)) // step
        return ticks.astype(np.int64), is_near

    def fits(self, times: FloatArray, anchors: FloatArray) -> bool:
        """Say whether nearly all the times lie near a tick."""
        return bool(self._count(times, anchors)[1].mean() >= _ON_GRID)

    def with_slots(self, times: FloatArray, anchors: FloatArray) -> "Calendar":
        """Leave out the parts of the week that never occur, such as weekends or nights."""
        if self.months or self.seconds > DAY or DAY % self.seconds:
            return self
        per_week, ticks = _WEEK // self.seconds, np.unique(self._count(times, anchors)[0])
        slots = np.unique((ticks + 3 * DAY // self.seconds) % per_week)
        n_weeks = (np.ptp(ticks) + 1) / per_week
        # Gaps could do that by chance, unless the other parts are nearly always there.
        is_regular = n_weeks >= 2 and len(ticks) >= 0.8 * n_weeks * len(slots)
        is_partial = len(slots) <= 0.9 * per_week
        return Calendar(self.seconds, slots=slots) if is_regular and is_partial else self


def find_calendar(times: FloatArray, anchors: FloatArray, gaps: FloatArray) -> Calendar | None:
    """Return the calendar that some rows fit, or None.

    `gaps` are the distances, none of them 0, between the neighbouring times of each series.
    """
    for calendar in _candidates(times, gaps):
        if calendar.fits(times, anchors):
            return calendar.with_slots(times, anchors)
    return None


def _candidates(times: FloatArray, gaps: FloatArray) -> list[Calendar]:
    if np.median(gaps) < 0.9 * DAY:
        usual = max(_mode(gaps), 1)
        rounded = [step for step in _CLOCK_STEPS if abs(step - usual) < 0.1 * step]
        steps = [*rounded, usual, int(np.gcd.reduce(np.rint(gaps).astype(int)))]
        return [Calendar(step) for step in steps if step >= _LEAST_FILL * np.median(gaps)]
    days = np.maximum(np.rint(gaps / DAY), 1)
    fixed = [Calendar(_mode(days) * DAY)]
    if _mode(days) < 26:
        return fixed + [Calendar(DAY)] * bool(days.mean() <= 1 / _LEAST_FILL)
    dates = (times // DAY).astype("M8[D]")
    day = (dates - dates.astype("M8[M]")).astype(int)
    left = ((dates.astype("M8[M]") + 1) - dates).astype(int)
    # The last working day may be up to four days before the end.
    is_month_end = bool((left == 1).all() or ((left <= 5).all() and np.ptp(day) > 0))
    months = np.rint(days / 30.44).astype(int)
    monthly = [
        Calendar(0, step, is_month_end) for step in (_mode(months), int(np.gcd.reduce(months)))
    ]
    is_fixed = np.ptp(day) > 0 and (left > 1).any() and not (days % _mode(days)).any()
    return fixed if is_fixed else monthly


def _mode(values: FloatArray) -> int:
    distinct, counts = np.unique(np.rint(values), return_counts=True)
    return int(distinct[counts.argmax()])


def _months(times: FloatArray) -> FloatArray:
    return np.asarray((times // DAY).astype("M8[D]").astype("M8[M]").astype(float))


def add_months(times: FloatArray, months: IntArray | int, to_end: bool = False) -> FloatArray:
    """Keep the day of the month, or as near to it as that month allows."""
    own = _months(times).astype(np.int64)
    first, start, end = (
        np.asarray(month).astype("M8[M]").astype("M8[D]").astype(float)
        for month in (own, own + months, own + months + 1)
    )
    day = end - 1 if to_end else np.minimum(start + times // DAY - first, end - 1)
    return np.asarray(DAY * day + times % DAY)


def spell(seconds: float) -> str:
    """Return a time as ISO 8601 has it, without a midnight."""
    return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(" 00:00:00")
