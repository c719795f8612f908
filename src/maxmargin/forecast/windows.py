"""What the latest values before an origin say: a series' seasons, its level and its slope.

A window is a row of a matrix. Its last column is the origin's own value, and NaN stands for a gap
or for the time before the series began.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray

_RATES = np.array([0.999, 0.7, 0.45, 0.25, 0.12, 0.04])  # of the exponential means of the level
_SMOOTHED = 120  # the latest values, which those means read
_CYCLE_RATES = (0.25, 0.0, 0.45, 0.99)  # of the means of a season's cycles
_CLIPPED_AT = 4.0  # mean absolute deviations
_CLOSED_FROM = 8  # A place in a season is closed once it has been 0 in so many cycles.


@dataclass(frozen=True)
class Season:
    """Deviations from the trend, each (n_origins, period). `at` reads them."""

    usual: FloatArray  # a mean of the cycles, shrunk towards 0 as far as it may be noise
    others: list[FloatArray]  # the plain mean, and two that follow the latest cycles
    strength: FloatArray  # (n_origins,); the share that the shrinking leaves


@dataclass(frozen=True)
class Level:
    """Exponential means of the seasonally adjusted values."""

    each: FloatArray  # (n_origins, n_rates)
    best: FloatArray  # (n_origins,); their mean, weighted by their errors one step ahead
    rate: FloatArray  # (n_origins,); the rates' mean under those weights
    error: FloatArray  # (n_origins,); the least mean absolute error of one step


def window_width(periods: tuple[int, ...], longest: int) -> int:
    """Return ten cycles of a short season or five of a long one, or all that the series have."""
    period = max(periods, default=1)
    return int(max(min(max(5 * period, min(10 * period, 520), 180), longest), period + 3))


def take_windows(values: FloatArray, starts: IntArray, origins: IntArray, width: int) -> FloatArray:
    """Return the values up to each origin. `starts` holds the first cell of each one's series."""
    cells = origins[:, None] + np.arange(1 - width, 1)
    return np.where(cells >= starts[:, None], values.take(cells, mode="clip"), np.nan)


def at(cycle: np.ndarray, steps: IntArray) -> np.ndarray:
    """Read a cycle, whose last column is the origin's place, some steps after each origin."""
    places = (steps - 1) % cycle.shape[1]
    return cycle[:, places] if steps.ndim == 1 else np.take_along_axis(cycle, places, axis=1)


def decayed_mean(values: FloatArray, rate: float) -> FloatArray:
    """Average along axis 1, with a weight that falls by `rate` a step back. With no value, 0."""
    weights = np.maximum((1 - rate) ** np.arange(values.shape[1])[::-1], 1e-200)
    is_known = ~np.isnan(values)
    totals = np.einsum("ij...,j->i...", np.where(is_known, values, 0.0), weights)
    return np.asarray(totals / np.maximum(np.einsum("ij...,j->i...", is_known, weights), 1e-300))


def known_median(values: FloatArray) -> FloatArray:
    """Do as `np.nanmedian(values, axis=1, keepdims=True)`, but faster and with no warning."""
    count = np.sum(~np.isnan(values), axis=1, keepdims=True)
    middle = np.concatenate([np.maximum(count - 1, 0) // 2, count // 2], axis=1)
    return np.asarray(np.take_along_axis(np.sort(values, axis=1), middle, 1).mean(1, keepdims=True))


def carry_forward(values: FloatArray, period: int) -> FloatArray:
    """Fill each gap with the last value that is a whole number of periods before it."""
    cycles = _cycles(values, period)
    is_gap = np.isnan(cycles)
    if not (is_gap[:, 1:] > is_gap[:, :-1]).any():
        return values
    places = np.where(is_gap, 0, np.arange(cycles.shape[1])[:, None])
    filled = np.take_along_axis(cycles, np.maximum.accumulate(places, axis=1), axis=1)
    return filled.reshape(len(values), -1)[:, -values.shape[1] :]


def repeat_season(values: FloatArray, period: int, steps: IntArray) -> FloatArray:
    """Return the last value at each step's place in the season, or else the origin's."""
    repeated = at(carry_forward(values, period)[:, -period:], steps)
    return np.where(np.isnan(repeated), values[:, -1:], repeated)


def find_closed(values: FloatArray, periods: tuple[int, ...], steps: IntArray) -> BoolArray:
    """Mark steps at a place in a season that is always 0, if the other places are seldom 0."""
    is_closed = np.zeros((len(values), steps.shape[-1]), bool)
    for period in periods:
        cycles = _cycles(values, period)
        n_zeros, n_others = np.sum(cycles == 0, axis=1), np.sum(np.abs(cycles) > 0, axis=1)
        is_busy = n_others.sum(axis=1) > np.sum(n_zeros * (n_others > 0), axis=1)
        is_closed |= at((n_zeros >= _CLOSED_FROM) & (n_others == 0) & is_busy[:, None], steps)
    return is_closed


def _cycles(values: FloatArray, period: int) -> FloatArray:
    """Return (n_origins, n_cycles, period), with NaN before the first cycle if it is short."""
    if short := -values.shape[1] % period:
        values = np.pad(values, ((0, 0), (short, 0)), constant_values=np.nan)
    return values.reshape(len(values), -1, period)


def find_season(values: FloatArray, period: int, is_robust: bool = True) -> Season:
    """Decompose classically: average each place's deviations from a centred moving average.

    A robust mean first clips values far from their place's median, such as a holiday's.
    """
    cycles = _cycles(values - _trend(carry_forward(values, period), period), period)
    if is_robust:
        middle = known_median(cycles)
        reach = _CLIPPED_AT * np.nanmean(np.abs(cycles - middle), axis=(1, 2), keepdims=True)
        cycles = cycles.clip(middle - reach, middle + reach)
    means = [decayed_mean(cycles, rate) for rate in _CYCLE_RATES]
    squares = np.nansum((cycles - means[1][:, None]) ** 2, axis=(1, 2))
    means = [mean - mean.mean(axis=1, keepdims=True) for mean in means]
    # James and Stein's shrinkage, by the variance of a place's mean.
    counts = np.sum(~np.isnan(cycles), axis=1)
    n_values, n_places = counts.sum(axis=1), np.count_nonzero(counts, axis=1)
    noise = squares / np.maximum(n_values - n_places, 1) * n_places / n_values
    variance = np.sum(means[1] ** 2, axis=1) / np.maximum(n_places - 1, 1)
    strength = np.maximum(1 - noise / np.maximum(variance, 1e-100), 0.0)
    # One cycle cannot tell a season from noise.
    strength *= np.minimum(n_values / n_places - 0.5, 1) * (n_values > n_places)
    return Season(means[0] * strength[:, None], means[1:], strength)


def _trend(values: FloatArray, period: int) -> FloatArray:
    """Return the centred mean over a period. Near either end it goes on at the mean slope."""
    n_origins, width = values.shape
    is_known = ~np.isnan(values)
    totals, counts = np.zeros((2, n_origins, width + 1))
    np.cumsum(np.where(is_known, values, 0.0), axis=1, out=totals[:, 1:])
    np.cumsum(is_known, axis=1, out=counts[:, 1:])
    # Column j is the mean of the period that starts at j.
    means = totals[:, period:] - totals[:, :-period]
    means /= np.maximum(counts[:, period:] - counts[:, :-period], 1)
    last = width - period
    first = np.minimum(is_known.argmax(axis=1), last)[:, None]
    at_first = np.take_along_axis(means, first, axis=1)
    slope = (means[:, -1:] - at_first) / np.maximum(last - first, period)
    wanted = np.arange(width) - (period - 1) / 2
    low, high = (side.astype(int).clip(0, last) for side in (np.floor(wanted), np.ceil(wanted)))
    inside = (means[:, low] + means[:, high]) / 2 + slope * np.maximum(wanted - last, 0)
    return np.asarray(np.where(wanted < first, at_first + slope * (wanted - first), inside))


def find_level(adjusted: FloatArray, drift: FloatArray) -> Level:
    """Smooth at several rates, about a line of slope `drift`, and weigh each by its errors."""
    from scipy import signal  # Saving any model imports this module, and this import is slow.

    values = adjusted[:, -_SMOOTHED:]
    values = values - drift[:, None] * np.arange(1 - values.shape[1], 1)
    is_known = ~np.isnan(values)
    known, weight = np.where(is_known, values, 0.0), is_known.astype(float)
    means, errors = np.empty((2, len(values), len(_RATES)))
    for i, rate in enumerate(_RATES):
        total, count = (signal.lfilter([1.0], [1.0, rate - 1], part) for part in (known, weight))
        smoothed = np.divide(total, count, out=np.full_like(total, np.nan), where=count > 1e-200)
        means[:, i] = smoothed[:, -1]
        errors[:, i] = decayed_mean(np.abs(values[:, 1:] - smoothed[:, :-1]), 0.03)
    # This is the Laplace likelihood of up to 30 errors, tempered by a half.
    least = errors.min(axis=1, keepdims=True)
    n_errors = weight.sum(axis=1, keepdims=True).clip(max=30)
    weights = ((least + 1e-100) / (errors + 1e-100)) ** (n_errors / 2)
    weights /= weights.sum(axis=1, keepdims=True)
    return Level(means, (weights * means).sum(axis=1), weights @ _RATES, least[:, 0])
