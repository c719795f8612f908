"""The `Forecaster` estimator."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, serial_libraries
from maxmargin.base.validation import check_jobs, check_number, forget_fit
from maxmargin.forecast import features
from maxmargin.forecast.backtest import band, choose_origins, judge
from maxmargin.forecast.features import Panel, count_features
from maxmargin.forecast.history import History, Roles, read_history
from maxmargin.forecast.known import find_effects, plan_known, read_known, share_effects
from maxmargin.forecast.model import forecast, learn_weights, step_groups
from maxmargin.forecast.results import COLUMNS, ForecastTable, Future, library_of
from maxmargin.forecast.scales import Scales
from maxmargin.forecast.summary import describe_backtest, describe_history
from maxmargin.table.columns import Columns, fold
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.series.calendar import Calendar
from maxmargin.table.series.times import find_date_column, read_times

MAX_HORIZON = 10_000


@dataclass(frozen=True)
class Learnt:
    """All that a fit keeps in order to forecast from another history."""

    date: str
    is_day_first: bool | None
    calendar: Calendar
    weights: FloatArray  # (n_groups, n_features + 1)
    reach: FloatArray  # (2, horizon, 2)
    encoder: TableEncoder | None  # of the known columns
    effects: FloatArray | None  # and their shared effects
    version: int = features.VERSION

    def __post_init__(self) -> None:
        shapes = self.weights.shape, self.reach.shape[::2], getattr(self.effects, "shape", ())
        if shapes != (
            (len(step_groups(self.horizon)), count_features(self.calendar) + 1),
            (2, 2),
            () if self.encoder is None else (self.encoder.n_features,),
        ):
            raise ValueError("A forecaster's weights, band and calendar do not agree.")

    @property
    def horizon(self) -> int:
        return int(self.reach.shape[1])


class Forecaster(BaseEstimator):  # type: ignore[misc]
    """Forecasts with a band, for one series or thousands, from one model that they all share.

    The table is long: it has a row for each series and date, in any order. It may be a pandas or
    polars frame, an Arrow table or a dict of columns. Missing dates and empty values are gaps.

    Parameters
    ----------
    target : str
        The column to forecast.
    horizon : int
        How many steps to forecast, after each series' last value.
    date : str, default=None
        The column of dates. None finds it. The step, from minutes to years, is always found.
    by : str or sequence of str, default=()
        The columns that tell the series apart.
    known : str or sequence of str, default=()
        Columns that are known ahead, such as a promotion. The table then needs a row for each date
        to forecast, with these filled in and the target empty.
    coverage : float, default=0.9
        The share of the values that the band should hold.
    n_jobs : int, default=None
        The number of threads. None is every core. It never changes the result.

    Attributes
    ----------
    summary_ : dict
        Under "history": the "step", the "seasons", and counts such as "n_series" and "n_gaps".
        Under "backtest": the mean absolute "error", the "naive_error" of the last season's values,
        the series that were "beaten" by those, and the share that the band "held". It is None if
        the series are too short.

    Examples
    --------
    >>> import pandas as pd
    >>> from maxmargin import Forecaster
    >>> days = pd.date_range("2025-01-06", periods=70)
    >>> table = pd.DataFrame({"day": days, "sales": [5, 5, 5, 5, 8, 12, 9] * 10})
    >>> Forecaster("sales", 7).fit(table).predict()["forecast"].round().tolist()
    [5.0, 5.0, 5.0, 5.0, 8.0, 12.0, 9.0]
    """

    summary_: dict[str, Any]
    learnt_: Learnt
    forecasts_: ForecastTable

    def __init__(
        self,
        target: str,
        horizon: int,
        *,
        date: str | None = None,
        by: str | Sequence[str] = (),
        known: str | Sequence[str] = (),
        coverage: float = 0.9,
        n_jobs: int | None = None,
    ) -> None:
        self.target = target
        self.horizon = horizon
        self.date = date
        self.by = by
        self.known = known
        self.coverage = coverage
        self.n_jobs = n_jobs

    def fit(self, table: Any, y: None = None) -> Self:
        """Backtest, learn from all the history, and forecast. `y` is ignored."""
        forget_fit(self)
        horizon = check_number("horizon", self.horizon, least=1, most=MAX_HORIZON, whole=True)
        coverage = check_number("coverage", self.coverage, above=0, below=1)
        columns, n_threads = Columns.of(table), count_threads(check_jobs(self.n_jobs))
        roles = find_roles(self, columns, self.date)
        times = read_times(columns, roles.date)
        history = read_history(columns, roles, times, horizon)
        is_day_first, future = times.is_day_first, Future.of(history, horizon)
        del times  # It is as long as the table.
        encoder = plan_known(columns, roles.known) if roles.known else None
        inputs = _Inputs.of(history, columns, encoder, future)
        with serial_libraries():
            with stage("Backtesting"):
                origins = choose_origins(history, horizon)
                panel = inputs.panel(origins.cuts, inputs.share_effects(origins.cuts))
                weights = learn_weights(panel, origins.cuts, horizon, n_threads)
                found = forecast(panel, weights, origins.series, origins.cells, horizon, n_threads)
                test = judge(panel, origins, found, coverage)
            with stage("Forecasting"):
                panel = inputs.panel(history.ends, effects := inputs.share_effects(history.ends))
                weights = learn_weights(panel, history.ends, horizon, n_threads)
                kept = history.calendar, weights, test.reach, encoder, effects
                learnt = Learnt(history.last.name, is_day_first, *kept)
                names = [columns.names[index] for index in (*roles.by, roles.date)]
                self.forecasts_ = _tabulate(panel, learnt, future, names, table, n_threads)
        self.learnt_, self.summary_ = learnt, {"history": describe_history(panel, horizon)}
        self.summary_["backtest"] = describe_backtest(panel, origins, test, horizon, coverage)
        return self

    def predict(self, table: Any = None) -> Any:
        """Return the forecasts of the fit, or those from another history, with no new fit.

        The result has the `by` columns, the date, "forecast", "forecast_low" and "forecast_high".
        It is a pandas or polars frame if the history was one, and otherwise an Arrow table.
        """
        check_is_fitted(self, "learnt_")
        return (self.forecasts_ if table is None else forecast_from(self, table)[0]).to_frame()


def forecast_from(model: Forecaster, table: Any) -> tuple[ForecastTable, dict[str, Any]]:
    """Return a fitted model's forecasts from any history, and that history's summary."""
    learnt, columns = model.learnt_, Columns.of(table)
    roles, history = read_again(model, columns)
    future = Future.of(history, learnt.horizon)
    with serial_libraries():
        inputs = _Inputs.of(history, columns, learnt.encoder, future)
        panel = inputs.panel(history.ends, learnt.effects)
        names = [columns.names[index] for index in (*roles.by, roles.date)]
        found = _tabulate(panel, learnt, future, names, table, count_threads(model.n_jobs))
    return found, describe_history(panel, learnt.horizon)


def read_again(model: Forecaster, columns: Columns) -> tuple[Roles, History]:
    """Read a table on a fitted model's calendar."""
    learnt = model.learnt_
    roles = find_roles(model, columns, learnt.date)
    times = read_times(columns, roles.date, learnt.is_day_first)
    return roles, read_history(columns, roles, times, learnt.horizon, learnt.calendar)


def find_roles(model: Forecaster, columns: Columns, date: str | None) -> Roles:
    """Find the columns that the parameters name, each of which may have one role."""
    by, known = (
        [columns.find(str(name)) for name in ([names] if isinstance(names, str) else names or ())]
        for names in (model.by, model.known)
    )
    named = [target := columns.find(str(model.target)), *by, *known]
    named.append(find_date_column(columns, set(named)) if date is None else columns.find(str(date)))
    for index in named:
        if named.count(index) > 1:
            raise ValueError(f"Column {columns.names[index]!r} is named twice. Give it one role.")
        if index in (*by, named[-1]) and fold(columns.names[index]) in COLUMNS:
            raise ValueError(f"The result has a column {columns.names[index]!r} too. Rename yours.")
    return Roles(target, named[-1], by, known)


@dataclass(frozen=True)
class _Inputs:
    """A history on the shared scale, with the features of its known columns."""

    history: History
    scales: Scales
    values: FloatArray
    known: FloatArray | None

    @classmethod
    def of(
        cls, history: History, columns: Columns, encoder: TableEncoder | None, future: Future
    ) -> "_Inputs":
        known = None
        if encoder is not None:
            known = read_known(columns, encoder, history, future.steps.max(axis=1))
        return cls(history, scales := Scales.of(history), scales.apply(history), known)

    def share_effects(self, ends: IntArray) -> FloatArray | None:
        if self.known is None:
            return None
        return share_effects(self.history, self.values, self.known, ends)

    def panel(self, ends: IntArray, shared: FloatArray | None) -> Panel:
        """Take out the known columns' effects, as the values up to `ends` show them."""
        if self.known is None or shared is None:
            return Panel(self.history, self.scales, self.values, None)
        effects = find_effects(self.history, self.values, self.known, ends, shared)
        return Panel(self.history, self.scales, self.values - effects, effects)


def _tabulate(
    panel: Panel, learnt: Learnt, future: Future, names: list[str], table: Any, n_threads: int
) -> ForecastTable:
    history = panel.history
    series, n_steps = np.arange(len(history.ends)), int(future.steps.max())
    found = forecast(panel, learnt.weights, series, history.ends, n_steps, n_threads)
    parts = [panel.scales.undo(found.middle, series), *band(panel, series, found, learnt.reach)]
    values = np.array([np.take_along_axis(part, future.steps - 1, axis=1) for part in parts])
    keys = [key.to_pylist() for key in history.keys]
    return ForecastTable(names, keys, future.seconds, future.form, values, library_of(table))
