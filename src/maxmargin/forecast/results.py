"""The table of forecasts: one row for each series and future date."""

from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.forecast.history import SPARE_STEPS, History
from maxmargin.table.encoding.dates import DAY

COLUMNS = ("forecast", "forecast_low", "forecast_high")
_LIBRARIES = ("pandas", "polars")


@dataclass(frozen=True)
class Future:
    """The dates to forecast, each (n_series, horizon)."""

    seconds: FloatArray  # from 1970: in UTC if there is a zone, and otherwise on the local clock
    steps: IntArray  # the ticks after the last value. A clock change repeats or skips some.
    form: str  # "year", "date", "time", or the name of a time zone

    @classmethod
    def of(cls, history: History, horizon: int) -> "Future":
        last, calendar = history.last, history.calendar
        steps = np.tile(np.arange(1, horizon + 1), (len(last.seconds), 1))
        local = calendar.after(last.seconds[:, None], steps)
        if last.offsets is None:
            is_timed = (local % DAY).any() or 0 < calendar.seconds < DAY
            return cls(local, steps, "year" if last.are_years else "time" if is_timed else "date")
        if last.zone is None:  # Text has offsets but no zone, so keep the latest offset.
            minutes = int(last.offsets[last.seconds.argmax()]) // 60
            zone = f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
            return cls(local - last.offsets[:, None], steps, zone)
        if calendar.months or calendar.seconds >= DAY or calendar.slots is not None:
            # These steps follow the local clock. Shorter ones, below, are equal in elapsed time.
            changes = {"ambiguous": "earliest", "nonexistent": "latest"}
            zoned = pc.assume_timezone(_timestamps(local), last.zone, **changes)
            return cls(_seconds(zoned).reshape(steps.shape), steps, last.zone)
        instants = local - last.offsets[:, None]
        local = _seconds(pc.local_timestamp(_timestamps(instants, last.zone))).reshape(steps.shape)
        steps = np.rint((local - last.seconds[:, None]) / calendar.seconds).astype(int)
        return cls(instants, steps.clip(1, horizon + SPARE_STEPS), last.zone)


@dataclass(frozen=True)
class ForecastTable:
    """A table's parts, in the forms that a model file can hold."""

    names: list[str]  # of the keys, and then of the date
    keys: list[list[Any]]  # for each key, a value for each series
    seconds: FloatArray  # (n_series, horizon)
    form: str
    values: FloatArray  # (3, n_series, horizon); the forecast, and the band's two ends
    library: str  # "pandas", "polars" or "pyarrow", as the history was

    def __post_init__(self) -> None:
        if (
            len(self.names) != len(self.keys) + 1
            or any(len(key) != len(self.seconds) for key in self.keys)
            or self.values.shape != (3, *self.seconds.shape)
        ):
            raise ValueError("The forecasts, their dates and their series do not agree.")

    def to_arrow(self) -> pa.Table:
        """Return the rows, by series and then by date."""
        series = np.repeat(np.arange(len(self.seconds)), self.seconds.shape[1])
        zone = None if self.form in ("year", "date", "time") else self.form
        dates = _timestamps(self.seconds, zone)
        if self.form in ("year", "date"):
            dates = pc.year(dates) if self.form == "year" else dates.cast(pa.date32())
        keys = [pa.array(key).take(series) for key in self.keys]
        return pa.table([*keys, dates, *map(np.ravel, self.values)], [*self.names, *COLUMNS])

    def to_frame(self) -> Any:
        """Return a pandas or polars frame if the history was one, and otherwise an Arrow table."""
        table = self.to_arrow()
        if self.library == "polars":
            return import_module("polars").from_arrow(table)
        return table.to_pandas(date_as_object=False) if self.library == "pandas" else table


def library_of(table: Any) -> str:
    """Name the library whose kind of table a result should be."""
    name = type(table).__module__.partition(".")[0]
    return name if name in _LIBRARIES else "pyarrow"


def _timestamps(seconds: FloatArray, zone: str | None = None) -> pa.Array:
    return pa.array(seconds.ravel().astype(np.int64), pa.timestamp("s", zone))


def _seconds(timestamps: pa.Array) -> FloatArray:
    return np.asarray(timestamps.cast(pa.int64()), float)
