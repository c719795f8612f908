"""Each series on a scale that all can share, where 0.1 is a change of about a tenth."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, tiles
from maxmargin.forecast.history import History
from maxmargin.forecast.windows import find_closed, take_windows, window_width

_FLOOR = 0.1  # Before its logarithm, a series is shifted up to at least this share of its mean.
_MOSTLY_ZERO = 0.4  # With this share of zeros, a series is intermittent and gets its mean.


@dataclass(frozen=True)
class Scales:
    """A series y becomes log(y / size + shift), or y / size. Each field is (n_series,)."""

    size: FloatArray
    shift: FloatArray
    is_logged: BoolArray
    is_intermittent: BoolArray
    is_unsigned: BoolArray  # whether it was never negative

    @classmethod
    def of(cls, history: History) -> "Scales":
        values, starts = history.values, history.starts
        counts = np.add.reduceat(~np.isnan(values), starts, dtype=np.int64)
        size = np.add.reduceat(np.abs(np.nan_to_num(values)), starts) / counts
        least, size = np.fmin.reduceat(values, starts), np.where(size > 0, size, 1.0)
        is_intermittent = np.zeros(len(starts), bool)
        periods, with_zeros = history.calendar.periods, np.flatnonzero(least == 0)
        width = window_width(periods, history.lengths.max())
        for tile in tiles(len(with_zeros), width, 2**20):
            series = with_zeros[tile]
            latest = take_windows(values, starts[series], history.ends[series], width)
            # Zeros at fixed times, such as solar power's at night, are a season, and do not count.
            is_open = ~np.isnan(latest) & ~find_closed(latest, periods, np.arange(1 - width, 1))
            n_zeros = np.sum(is_open & (latest == 0), axis=1)
            is_intermittent[series] = n_zeros >= _MOSTLY_ZERO * is_open.sum(axis=1)
        is_logged = (least >= 0) & ~is_intermittent
        shift = np.maximum(_FLOOR - least / size, 0.0) * is_logged
        return cls(size, shift, is_logged, is_intermittent, least >= 0)

    def apply(self, history: History) -> FloatArray:
        """Return the scaled values, (n_cells,)."""
        scaled = history.values / history.spread(self.size)
        scaled += history.spread(self.shift)
        return np.asarray(np.log(scaled, out=scaled, where=history.spread(self.is_logged)))

    def undo(self, scaled: FloatArray, series: IntArray) -> FloatArray:
        """Return values in the target's units. Row i of `scaled` belongs to `series[i]`.

        Minus infinity stands for exactly 0, whether or not the series is on a log scale.
        """
        own = series[:, None]
        # A logarithm is held to a million times the mean, which no sound forecast comes near.
        raised = np.exp(np.minimum(scaled, np.log(1e6))) - self.shift[own]
        values = np.where(self.is_logged[own], raised, scaled) * self.size[own]
        is_zero = np.isneginf(scaled) | (self.is_unsigned[own] & (values < 0))
        return np.where(is_zero, 0.0, values)
