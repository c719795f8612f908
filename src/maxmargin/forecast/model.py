"""Local SVRs that correct the plain rule: one for each group of steps ahead, for all the series.

No forecast is fed back in, so none can run away.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, tiles
from maxmargin.base.errors import MaxMarginWarning
from maxmargin.base.threads import ordered_map
from maxmargin.forecast.features import VERSION, Outlook, Panel, count_features
from maxmargin.regress.lsvr import LocalSVR
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.series.calendar import Calendar

_ORIGINS, _CELLS = 8000, 3_000_000  # the most origins to learn from, and cells in all their windows
_HORIZONS_BACK = 10  # The origins span at least so many horizons, so as not to learn one episode.
# The effective sample size, n, counts the forecasts whose periods do not overlap.
_RIDGE = 10.0  # divided by √n
_HALF_TRUSTED = 20  # the n at which half of the correction is applied
# The least scale of a feature. One that has been nearly always 0, as last year's are at first,
# would otherwise escape the ridge, and get a weight that ruins the forecasts once it moves.
_LEAST_SIZE = 0.1


@dataclass(frozen=True)
class ForecastModel:
    """All that a fit keeps in order to forecast from another history."""

    date: str  # the name of that column
    is_day_first: bool | None
    calendar: Calendar
    weights: FloatArray  # (n_groups, n_features + 1); the last is the intercept
    reach: FloatArray  # (2, horizon, 2); as in `Backtest`
    encoder: TableEncoder | None  # of the known columns
    effects: FloatArray | None  # of their features, as all the series share them
    feature_version: int = VERSION

    def __post_init__(self) -> None:
        n_groups, n_features = len(step_groups(self.horizon)), count_features(self.calendar)
        effects_shape = () if self.encoder is None else (self.encoder.n_features,)
        if (
            self.weights.shape != (n_groups, n_features + 1)
            or self.reach.shape != (2, self.horizon, 2)
            or getattr(self.effects, "shape", ()) != effects_shape
        ):
            raise ValueError("A forecaster's weights, band and calendar do not agree.")

    @property
    def horizon(self) -> int:
        return int(self.reach.shape[1])


@dataclass(frozen=True)
class Forecasts:
    """Forecasts on the shared scale, each (n_origins, n_steps)."""

    middle: FloatArray  # minus infinity where the series is always 0, which `Scales.undo` makes 0
    unit: FloatArray  # the scale of the errors; 0 at those same steps


def step_groups(horizon: int) -> IntArray:
    """Return the last step of each group that shares a model: 1, 2, 4, 8 and so on."""
    return np.unique(np.minimum(2 ** np.arange(horizon.bit_length() + 1), horizon))


def learn_weights(panel: Panel, ends: IntArray, horizon: int, n_threads: int) -> FloatArray:
    """Learn from each series up to its cell in `ends`. Return (n_groups, n_features + 1)."""
    lasts, rng = step_groups(horizon), np.random.default_rng(0)
    weights = np.zeros((len(lasts), count_features(panel.history.calendar) + 1))
    series, origins, spans = _draw_origins(panel, ends, horizon, rng)
    if len(origins) == 0:
        return weights
    # Each origin gets one random step from each group.
    steps = rng.integers(np.append(0, lasts[:-1]) + 1, lasts + 1, (len(origins), len(lasts)))
    outlooks = [outlook for _, outlook in _look_ahead(panel, series, origins, steps, n_threads)]
    rule, unit, features, is_closed = (
        np.concatenate([getattr(outlook, part) for outlook in outlooks])
        for part in ("rule", "unit", "features", "is_closed")
    )
    cells = origins[:, None] + steps
    errors = (panel.values.take(cells, mode="clip") - rule) / unit
    # A series that has been constant so far has a unit of nearly 0.
    is_usable = (cells <= ends[series, None]) & ~np.isnan(errors) & ~is_closed & (unit > 1e-6)

    def learn(group: int) -> FloatArray:
        used = is_usable[:, group]
        n_effective = min(np.maximum(spans - lasts[group], 0).sum() / lasts[group], used.sum())
        return _fit(features[used, group], errors[used, group], n_effective)

    with warnings.catch_warnings():  # A constant model is a fine correction.
        warnings.simplefilter("ignore", MaxMarginWarning)
        return np.array(list(ordered_map(learn, range(len(lasts)), n_threads)))


def _draw_origins(
    panel: Panel, ends: IntArray, horizon: int, rng: np.random.Generator
) -> tuple[IntArray, IntArray, IntArray]:
    """Return the series and the cells of some recent origins, and their span in each series."""
    history, wanted = panel.history, max(min(_ORIGINS, _CELLS // panel.width), 500)
    spare = ends - history.starts - 2 * min(history.calendar.periods, default=2)
    series = np.flatnonzero((spare > 0) & ~panel.scales.is_intermittent)
    series = np.sort(rng.permutation(series)[:wanted])
    each = min(-(-wanted // max(len(series), 1)), 2000)
    spans = np.minimum(spare[series], max(each, _HORIZONS_BACK * horizon))
    back = (np.arange(each) + rng.random((len(series), each))) * spans[:, None] / each
    origins = np.unique(ends[series, None] - 1 - back.astype(int))
    origins = origins[~np.isnan(panel.values[origins])]
    return np.searchsorted(history.starts, origins, side="right") - 1, origins, spans


def _fit(X: FloatArray, y: FloatArray, n_effective: float) -> FloatArray:
    """Return the weights and the intercept, shrunk where there is little to learn from."""
    if n_effective < 3 or np.ptp(y) == 0:
        return np.zeros(X.shape[1] + 1)
    # A jump in a series that was nearly flat is thousands of units, and must not set the scales.
    sizes = np.maximum(np.minimum(np.abs(X), 20).mean(axis=0), _LEAST_SIZE)
    shares = 1 / np.maximum(np.abs(X / sizes).max(axis=1) / 50, 1)
    ridge = _RIDGE / np.sqrt(n_effective) / np.minimum(np.abs(y), 20).mean()
    # A tube gained nothing on the competition series, so the loss is the absolute error.
    model = LocalSVR(tube_scale=0.0, alpha=ridge, neighborhood="causal", tol=0.01, n_jobs=1)
    model.set_params(random_state=0).fit(X / sizes, y.clip(-50, 50), shares)
    trust = n_effective / (n_effective + _HALF_TRUSTED)
    return np.asarray(trust * np.append(model.coef_ / sizes, model.intercept_))


def forecast(
    panel: Panel,
    weights: FloatArray,
    series: IntArray,
    origins: IntArray,
    n_steps: int,
    n_threads: int,
) -> Forecasts:
    """Forecast steps 1 to `n_steps` from each origin."""
    steps = np.arange(1, n_steps + 1)
    own = weights[np.minimum(np.ceil(np.log2(steps)).astype(int), len(weights) - 1)]
    steps = np.broadcast_to(steps, (len(origins), n_steps))
    middle, unit = np.empty((2, *steps.shape))
    is_learnt: BoolArray = ~panel.scales.is_intermittent[series, None]
    for tile, outlook in _look_ahead(panel, series, origins, steps, n_threads):
        correction = np.einsum("ijk,jk->ij", outlook.features, own[:, :-1]) + own[:, -1]
        middle[tile] = outlook.rule + outlook.unit * correction * is_learnt[tile]
        unit[tile] = np.where(outlook.is_closed, 0.0, outlook.unit)
    if panel.effects is not None:
        middle += panel.effects.take(origins[:, None] + steps, mode="clip")
    return Forecasts(np.where(unit > 0, middle, -np.inf), unit)


def _look_ahead(
    panel: Panel, series: IntArray, origins: IntArray, steps: IntArray, n_threads: int
) -> Iterator[tuple[slice, Outlook]]:
    return ordered_map(
        lambda tile: (tile, panel.look_ahead(series[tile], origins[tile], steps[tile])),
        tiles(len(origins), panel.width + 8 * steps.shape[1], 2**17),
        n_threads,
    )
