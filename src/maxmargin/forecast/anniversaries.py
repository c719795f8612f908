"""Features of a day, from the same day in earlier years and months.

Holidays, paydays and the yearly cycle come from each daily series' own past, and from no list.
"""

from functools import partial

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.forecast.history import History
from maxmargin.forecast.windows import known_median
from maxmargin.table.encoding.dates import DAY
from maxmargin.table.series.calendar import add_months

_YEARS, _MONTHS = 4, 6  # how far to look back
_HOLIDAY = 3.0  # A holiday departs from the usual by over so many typical changes.


class Anniversaries:
    """Reads the scaled values of a history whose step is a day."""

    def __init__(self, history: History, values: FloatArray) -> None:
        self._history, self._values = history, values
        self._week = history.calendar.periods[0] if history.calendar.periods else 1

    def describe(
        self, series: IntArray, origins: IntArray, steps: IntArray, unit: FloatArray
    ) -> tuple[FloatArray, list[FloatArray]]:
        """Return the effect of any holiday, and four features. All have the shape of `steps`.

        A holiday is a day that was far from the usual in several years. It is too rare for the
        model to learn its weight, so it goes into the plain rule and not into the features.
        """
        history, week = self._history, self._week
        read = partial(_read, self._values, history.starts[series, None], origins[:, None])
        cells, anchors = origins[:, None] + steps, history.last.seconds[series, None]
        days = history.calendar.after(anchors, cells - history.ends[series, None]) // DAY * DAY
        distinct, places = np.unique(days, return_inverse=True)
        ticks = history.calendar.ticks(distinct, distinct)[0]

        def deviation(earlier: FloatArray) -> FloatArray:
            """Return an earlier day's value, less that of the same weekday around it."""
            own, is_closed = history.calendar.ticks(earlier, earlier)
            back = np.where(is_closed, len(self._values), ticks - own)[places.reshape(days.shape)]
            near = [read(cells - back + k * week) for k in (-3, -2, -1, 1, 2, 3)]
            around = known_median(np.stack(near, axis=1))[:, 0]
            return np.asarray(read(cells - back) - around)

        def yearly_move(year: int) -> FloatArray:
            """Return the level's change from the origin's date to the step's, some years before."""
            back = round(year * 365.25 / 7) * week
            before = _mean([read(origins[:, None] - back - k) for k in range(3 * week)])
            first = cells.min(axis=1, keepdims=True) - back - (3 * week) // 2
            span = read(first + np.arange(np.ptp(steps, axis=1).max() + 3 * week))
            after = _running_mean(span, 3 * week, steps - steps.min(axis=1)[:, None])
            return np.asarray(after - before)

        years = range(1, min(_YEARS, history.lengths.max() // (50 * week)) + 1)
        yearly = (
            [deviation(add_months(distinct, -12 * year)) for year in years],
            [deviation(_same_weekday(distinct, year)) for year in years],
        )
        by_date, by_weekday = (_shrunk_mean(parts, steps, alone=0.0) for parts in yearly)
        holiday = np.where(np.abs(by_date) >= np.abs(by_weekday), by_date, by_weekday)
        holiday *= np.abs(holiday) > _HOLIDAY * unit
        monthly = [deviation(add_months(distinct, -k)) for k in range(1, _MONTHS + 1)]
        return holiday, [
            *(_shrunk_mean(parts, steps) * (holiday == 0) for parts in yearly),
            _shrunk_mean(monthly, steps),
            _shrunk_mean([yearly_move(year) for year in years], steps),
        ]


def _read(values: FloatArray, starts: IntArray, origins: IntArray, cells: IntArray) -> FloatArray:
    """Return the cells' values, with NaN before the series' start and after the origin."""
    return np.where((cells >= starts) & (cells <= origins), values.take(cells, mode="clip"), np.nan)


def _mean(parts: list[FloatArray]) -> FloatArray:
    """Return the mean of those parts that are not NaN, or NaN."""
    stacked = np.array(parts)
    is_known = ~np.isnan(stacked)
    with np.errstate(invalid="ignore"):
        return np.asarray(np.where(is_known, stacked, 0.0).sum(axis=0) / is_known.sum(axis=0))


def _running_mean(values: FloatArray, length: int, firsts: IntArray) -> FloatArray:
    """Return the means of the runs that begin at some columns, or NaN for one that is half gaps."""
    sums = []
    for part in (np.nan_to_num(values), ~np.isnan(values)):
        running = np.pad(part.cumsum(axis=1), ((0, 0), (1, 0)))
        sums.append(np.take_along_axis(running[:, length:] - running[:, :-length], firsts, axis=1))
    return np.asarray(sums[0] / np.where(2 * sums[1] > length, sums[1], np.nan))


def _shrunk_mean(parts: list[FloatArray], steps: IntArray, alone: float = 0.5) -> FloatArray:
    """Return the mean m times m² / (m² + 4 var(m)), or times `alone` if one part is known."""
    if not parts:
        return np.zeros(steps.shape)
    mean, count = _mean(parts), np.sum(~np.isnan(parts), axis=0)
    variance = _mean([(part - mean) ** 2 for part in parts]) / np.maximum(count - 1, 1)
    kept = np.where(count > 1, mean**2 / (mean**2 + 4 * variance + 1e-100), alone)
    return np.asarray(np.nan_to_num(mean * kept))


def _same_weekday(times: FloatArray, years: int) -> FloatArray:
    """Return, say, the fourth Thursday of the same month, some years before."""
    day = (times // DAY).astype("M8[D]")
    nth = (day - day.astype("M8[M]")).astype(int) // 7
    first = (day.astype("M8[M]") - 12 * years).astype("M8[D]").astype(int)
    return np.asarray(DAY * (first + (day.astype(int) - first) % 7 + 7 * nth), float)
