"""Lags go by rows. These checks say where the rows are not one series, a step apart."""

import numpy as np

from maxmargin.base.errors import InputError, warn
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.remedies import Remedy
from maxmargin.table.series.calendar import spell
from maxmargin.table.series.timeline import Timeline
from maxmargin.table.series.times import read_times


def check_dates(columns: Columns, encoder: TableEncoder) -> None:
    """Refuse dates that run backwards, and warn of repeats, disorder or gaps."""
    plans = [p for p in encoder.columns if p.kind in ("date", "age") and columns.has(p.name)]
    if not (encoder.lags and plans):
        return
    index, name = columns.find(plans[0].name), plans[0].name
    try:
        times = read_times(columns, index, getattr(plans[0], "is_day_first", None))
    except ValueError:  # The encoder warns of cells that are no dates.
        return
    every = np.ones(len(columns), bool)
    line = Timeline.of(times, np.zeros(len(columns), np.int32), every)
    steps = np.diff(times.seconds[~np.isnan(times.seconds)])
    if np.sum(steps < 0) > np.sum(steps > 0):
        problem = f"Column {name!r} runs backwards. Put the oldest row first."
        raise InputError(problem, Remedy.FORECAST)
    repeats, n_changes = line.find_repeats(line.seconds)
    if len(repeats):
        taken = {index, columns.find(str(encoder.target))}
        problem, names = line.tell_repeats(columns, repeats, taken)
        cause = f" Each value of {' and '.join(map(repr, names))} may be a series." * bool(names)
        warn(f"{problem}{cause} The lags run from one series into the next.", Remedy.FORECAST)
    elif np.sum(steps < 0) > n_changes:
        warn(f"Column {name!r} is out of order, so the lags are not the latest.", Remedy.FORECAST)
    elif len(steps):
        _check_gaps(line)


def _check_gaps(line: Timeline) -> None:
    try:
        ticks = line.find_calendar().ticks(line.seconds, line.last_seconds())[0]
    except ValueError:
        warn(f"The dates of column {line.times.name!r} are not evenly spaced.", Remedy.FORECAST)
        return
    if (skipped := np.maximum(np.diff(ticks) - 1, 0)).any():
        start, end = map(spell, line.seconds[skipped.argmax() :][:2])
        warn(
            f"Column {line.times.name!r} skips {skipped.sum():,} date(s), the most between {start} "
            f"and {end}. The lags count rows, so they miss those gaps.",
            Remedy.FORECAST,
        )
