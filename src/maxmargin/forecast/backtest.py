"""Forecasts of the past, from origins that the model has not seen, and the band that they give."""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, tiles
from maxmargin.forecast.features import Panel
from maxmargin.forecast.history import History
from maxmargin.forecast.model import Forecasts, forecast, learn_weights, step_groups
from maxmargin.forecast.windows import repeat_season, take_windows
from maxmargin.regress.intervals import conformal_quantile

_ORIGINS, _LEAST_EACH, _MOST_EACH = 1000, 6, 100  # in all, and for one series
_HORIZONS = 200  # The origins of all the series together span so many horizons, if they can.
_HALF_TRUSTED = 5  # the count of independent errors that weighs as much as a random walk's band


@dataclass(frozen=True)
class Origins:
    """Where a backtest's forecasts start."""

    series: IntArray  # (n_origins,)
    cells: IntArray  # (n_origins,)
    is_late: BoolArray  # (n_origins,); whether it is in the later half of its series' origins
    cuts: IntArray  # (n_series,); the last cell that the backtest's model may learn from


@dataclass(frozen=True)
class Backtest:
    """A backtest's errors, and the band that they give."""

    # (2, n_steps, 2); for smooth and for intermittent series, the distances from a forecast to the
    # band's low and high ends, in units of the series' typical change
    reach: FloatArray
    errors: FloatArray  # (n_series,); the sum of the absolute errors
    naive_errors: FloatArray  # (n_series,); the same for repeating the last season
    counts: IntArray  # (n_series,); of the values in those sums
    n_steps: int  # the furthest step that had a value to be compared with
    held: float | None  # the share of the later origins' values in the band from the earlier ones


def choose_origins(history: History, horizon: int) -> Origins:
    """Spread origins over each series' later half, up to half a horizon before its end."""
    n_series, lengths = len(history.starts), history.lengths
    each = int(np.clip(-(-_ORIGINS // n_series), _LEAST_EACH, _MOST_EACH))
    middle, span = lengths // 2, int(horizon * max(_HORIZONS / n_series, 2.0))
    first = np.maximum(lengths - 1 - horizon - span, middle)
    last = np.where(first + horizon < lengths, lengths - 1 - (horizon + 1) // 2, lengths - 2)
    places = np.rint(np.linspace(first, last, each, axis=1)).astype(int)
    cells, kept = np.unique((history.starts[:, None] + places)[last >= first], return_index=True)
    # An origin in a gap moves back to the last value.
    valued = np.flatnonzero(~np.isnan(history.values))
    cells, distinct = np.unique(valued[valued.searchsorted(cells, "right") - 1], return_index=True)
    series = np.searchsorted(history.starts, cells, side="right") - 1
    cuts = history.ends.copy()
    np.minimum.at(cuts, series, cells)
    return Origins(series, cells, kept[distinct] % each >= each / 2, cuts)


def run_backtest(
    panel: Panel, origins: Origins, horizon: int, coverage: float, n_threads: int
) -> Backtest:
    """Learn from the values before the origins, forecast from those, and measure the errors."""
    history, series, n_series = panel.history, origins.series, len(panel.history.starts)
    weights = learn_weights(panel, origins.cuts, horizon, n_threads)
    found = forecast(panel, weights, series, origins.cells, horizon, n_threads)
    steps = np.arange(1, horizon + 1)
    cells = origins.cells[:, None] + steps  # Those past a series' end are in its empty future.
    truth, scaled = history.values[cells], panel.values[cells]
    if panel.effects is not None:
        scaled += panel.effects[cells]
    residuals = np.divide(
        scaled - found.middle, found.unit, out=np.full(cells.shape, np.nan), where=found.unit > 1e-6
    )
    period = min(history.calendar.periods, default=1)
    kinds, is_known = panel.scales.is_intermittent[series], ~np.isnan(truth)

    def calibrate(is_used: BoolArray) -> FloatArray:
        own = [is_used & (kinds == kind) for kind in (False, True)]
        return np.array([_find_reach(residuals[i], cells[i], coverage, period) for i in own])

    held, is_tested = None, is_known & origins.is_late[:, None]
    if is_tested.any() and is_known[~origins.is_late].any():
        low, high = band(panel, series, found, calibrate(~origins.is_late))
        slack = 1e-9 * np.abs(truth)
        held = float(np.mean(((low - slack <= truth) & (truth <= high + slack))[is_tested]))
    naive = np.empty(cells.shape)
    for tile in tiles(len(series), panel.width):
        starts = history.starts[series[tile]]
        windows = take_windows(history.values, starts, origins.cells[tile], panel.width)
        naive[tile] = repeat_season(windows, period, steps)
    errors, naive_errors = (
        np.bincount(series, np.nansum(np.abs(truth - guess), axis=1), n_series).astype(float)
        for guess in (panel.scales.undo(found.middle, series), naive)
    )
    counts = np.bincount(series, is_known.sum(axis=1), n_series).astype(int)
    n_steps = int(steps[is_known.any(axis=0)].max(initial=0))
    reach = calibrate(np.ones(len(series), bool))
    return Backtest(reach, errors, naive_errors, counts, n_steps, held)


def band(panel: Panel, series: IntArray, found: Forecasts, reach: FloatArray) -> list[FloatArray]:
    """Return the low and the high ends, in the target's units."""
    steps = np.minimum(np.arange(found.middle.shape[1]), reach.shape[1] - 1)
    kinds = panel.scales.is_intermittent[series].astype(int)
    return [
        panel.scales.undo(found.middle + found.unit * reach[:, steps, side][kinds], series)
        for side in (0, 1)
    ]


def _find_reach(residuals: FloatArray, cells: IntArray, coverage: float, period: int) -> FloatArray:
    """Return the band's two ends, (n_steps, 2), from residuals of shape (n_origins, n_steps).

    They are conformal quantiles of the residuals over their scale at each step. Where independent
    residuals are few, the band is widened, and averaged with that of a random walk.
    """
    steps, is_known = np.arange(1, residuals.shape[1] + 1), ~np.isnan(residuals)
    tail = (1 + coverage) / 2
    # Forecasts of the same value, and of its neighbours, have correlated errors.
    n_free = len(np.unique(cells[is_known])) / np.sqrt(steps[is_known.any(axis=0)].max(initial=1))
    walk = stats.t.ppf(tail, 3) * np.sqrt(np.maximum(steps / period, 0.5))[:, None] * [-1, 1]
    if n_free < 2:
        return np.asarray(walk)
    widths = _scale_by_step(residuals)
    relative = (residuals / widths)[is_known]
    ends = np.array([max(conformal_quantile(side * relative, tail), 0.3) for side in (-1, 1)])
    caution = stats.t.ppf(tail, n_free) / stats.norm.ppf(tail) * np.sqrt(1 + 2 / n_free)
    trust = n_free**2 / (n_free**2 + _HALF_TRUSTED**2)
    return np.asarray(trust * caution * widths[:, None] * ends * [-1, 1] + (1 - trust) * walk)


def _scale_by_step(residuals: FloatArray) -> FloatArray:
    """Return the mean absolute residual at each step, smoothed so that it never falls."""
    steps, is_known = np.arange(1, residuals.shape[1] + 1), ~np.isnan(residuals)
    sizes = np.minimum(np.abs(residuals[is_known]), np.nanquantile(np.abs(residuals), 0.98)) + 1e-9
    seen = np.broadcast_to(steps, residuals.shape)[is_known]
    groups = np.unique(step_groups(len(steps)).searchsorted(seen), return_inverse=True)[1]
    centres, means = (np.bincount(groups, part) / np.bincount(groups) for part in (seen, sizes))
    means = np.maximum.accumulate(means)
    # After the last group's centre, the scale grows by the power of the step that it has shown.
    # After the furthest step seen, it grows by the square root, as a random walk's does.
    power = min(np.log(means[-1] / means[0]) / max(np.log(centres[-1] / centres[0]), 1.0), 0.5)
    widths = np.interp(steps, centres, means) * (steps / centres[-1]).clip(1) ** power
    return np.asarray(widths * (steps / seen.max()).clip(1) ** (0.5 - power))
