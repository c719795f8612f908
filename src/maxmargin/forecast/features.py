"""A plain rule's forecast from an origin, and the features from which a model corrects it.

The rule is a smoothed level, the usual seasons and a part of the long-run slope. Most features are
the difference between another simple forecast and the rule.

Model files hold weights for these features. A change that moves them needs a new `VERSION`, and
must keep this one.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.forecast.anniversaries import Anniversaries
from maxmargin.forecast.history import History
from maxmargin.forecast.scales import Scales
from maxmargin.forecast.windows import (
    at,
    decayed_mean,
    find_closed,
    find_level,
    find_season,
    repeat_season,
    take_windows,
    window_width,
)
from maxmargin.table.encoding.dates import DAY
from maxmargin.table.series.calendar import Calendar

VERSION = 1
_DRIFT = 0.8  # the share of a significant long-run slope that the rule keeps
_DEMANDS = 30  # An intermittent series' mean goes back about so many values that are not 0.
_LONE_UNIT = 0.5  # the typical change of a series that has only one value


@dataclass(frozen=True)
class Outlook:
    """The plain rule's forecasts and the features, for some steps after each of some origins."""

    rule: FloatArray  # (n_origins, n_steps)
    unit: FloatArray  # (n_origins, 1); a typical change across a season
    features: FloatArray  # (n_origins, n_steps, n_features), in that unit
    is_closed: BoolArray  # (n_origins, n_steps); whether the series is always 0 then


def count_features(calendar: Calendar) -> int:
    """Return the length of the last axis of `Outlook.features`."""
    return 18 + 9 * len(calendar.periods) + 4 * (calendar.seconds == DAY)


@dataclass(frozen=True)
class Panel:
    """The scaled series, less the effects of any known columns."""

    history: History
    scales: Scales
    values: FloatArray  # (n_cells,)
    effects: FloatArray | None = None  # (n_cells,)

    @classmethod
    def of(cls, history: History) -> "Panel":
        scales = Scales.of(history)
        return cls(history, scales, scales.apply(history))

    @cached_property
    def width(self) -> int:
        return window_width(self.history.calendar.periods, self.history.lengths.max())

    @cached_property
    def _anniversaries(self) -> Anniversaries:
        return Anniversaries(self.history, self.values)

    def look_ahead(self, series: IntArray, origins: IntArray, steps: IntArray) -> Outlook:
        """Describe `steps`, (n_origins, n_steps), after `origins`, which are cells with a value."""
        history, periods = self.history, self.history.calendar.periods
        windows = take_windows(self.values, history.starts[series], origins, self.width)
        rule, unit, features = _describe(windows, periods, steps)
        if history.calendar.seconds == DAY:
            holiday, yearly = self._anniversaries.describe(series, origins, steps, unit)
            rule, features = rule + holiday, features + yearly
        stacked = np.stack(np.broadcast_arrays(*features), axis=2) / unit[:, :, None]
        raw = take_windows(history.values, history.starts[series], origins, self.width)
        if (some := self.scales.is_intermittent[series]).any():
            rule[some] = _mean_demand(windows[some], raw[some], periods, steps[some])
        is_closed = find_closed(raw, periods if (raw == 0).any() else (), steps)
        return Outlook(rule, unit, stacked, is_closed)


def _describe(
    windows: FloatArray, periods: tuple[int, ...], steps: IntArray
) -> tuple[FloatArray, FloatArray, list[FloatArray]]:
    """Return the rule, the unit, and features that broadcast to the shape of `steps`."""
    period, adjusted, seasons = min(periods, default=1), windows, []
    for each in periods:
        seasons.append(find_season(adjusted, each))
        adjusted = adjusted - at(seasons[-1].usual, np.arange(1 - windows.shape[1], 1))
    changes = windows[:, period:] - windows[:, :-period]
    slopes = [decayed_mean(changes, min(rate / period, 0.9)) / period for rate in (3, 1, 0.3, 0)]
    drift, unit = _shrunk_slope(changes, period), _typical_change(windows, changes, period)
    level = find_level(adjusted, drift)
    rule = level.best[:, None] + drift[:, None] * steps + sum(at(s.usual, steps) for s in seasons)

    trends = [slope[:, None] * steps for slope in (*slopes, drift)]
    means = [decayed_mean(adjusted, 0.01), decayed_mean(adjusted[:, -period:], 0.0)]
    means += [np.nanmedian(adjusted[:, -3:], axis=1), *level.each[:, [0, 2, 4, 5]].T]
    levels = [(mean - level.best)[:, None] for mean in means]
    # Where most of a change is noise, recent slopes say less and long means say more.
    noise = np.minimum(level.error / unit, 1.5)[:, None]
    features = [*trends, *levels, *(noise * part for part in [*trends[:3], drift[:, None] * steps])]
    features += [noise * part for part in levels[:2]]
    for each, season in zip(periods, seasons, strict=True):
        others = [at(other - season.usual, steps) for other in season.others]
        features += [at(season.usual, steps), repeat_season(windows, each, steps) - rule, *others]
        features += [other * season.strength[:, None] ** 2 for other in others]
        features.append((season.others[1] - season.usual)[:, -1:] * level.rate[:, None])
    return rule, unit[:, None], features


def _shrunk_slope(changes: FloatArray, period: int) -> FloatArray:
    """Return the mean slope, times t² / (t² + 2) for its t statistic."""
    mean, count = decayed_mean(changes, 0.0), np.sum(~np.isnan(changes), axis=1)
    variance = decayed_mean((changes - mean[:, None]) ** 2, 0.0) * period / np.maximum(count, 1)
    trust = mean**2 / (mean**2 + 2 * variance + 1e-100) * count / (count + 1)
    return np.asarray(_DRIFT * trust * mean / period)


def _typical_change(windows: FloatArray, changes: FloatArray, period: int) -> FloatArray:
    """Return the mean absolute change across a season, raised where the changes are few."""
    count = np.sum(~np.isnan(changes), axis=1)
    unit = decayed_mean(np.abs(changes), 0.1 / period)
    if (is_short := count < 3).any():
        some = windows[is_short]
        spread = np.nanmax(some, axis=1) - np.nanmin(some, axis=1)
        unit[is_short] = np.where(np.sum(~np.isnan(some), axis=1) > 1, spread / 2, _LONE_UNIT)
    return np.asarray(np.maximum(unit * (1 + 1 / np.maximum(count, 1)), 1e-6))


def _mean_demand(
    windows: FloatArray, raw: FloatArray, periods: tuple[int, ...], steps: IntArray
) -> FloatArray:
    """Return the exponential mean of a series that is mostly 0, plus any strong season."""
    ages, is_known = np.arange(windows.shape[1])[::-1], ~np.isnan(windows)
    rates = np.sum(raw > 0, axis=1) / is_known.sum(axis=1) / _DEMANDS
    weights = is_known * (1 - rates[:, None]) ** ages
    mean = (np.nansum(weights * windows, axis=1) / weights.sum(axis=1))[:, None] + 0 * steps
    for period in periods[:1]:
        season = find_season(windows, period, is_robust=False)
        # Chance alone often gives a strength of a half, so only the rest counts.
        mean += at(season.others[0], steps) * np.maximum(2 * season.strength - 1, 0)[:, None]
    return np.asarray(mean)
