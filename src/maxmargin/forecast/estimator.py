"""The `Forecaster` estimator."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, serial_libraries
from maxmargin.base.validation import check_jobs, check_number, forget_fit
from maxmargin.forecast.backtest import band, choose_origins, run_backtest
from maxmargin.forecast.features import Panel
from maxmargin.forecast.history import History, Roles, read_history
from maxmargin.forecast.known import plan_known, read_known, remove_effects
from maxmargin.forecast.model import ForecastModel, forecast, learn_weights
from maxmargin.forecast.results import COLUMNS, ForecastTable, Future, library_of
from maxmargin.forecast.summary import describe_backtest, describe_history
from maxmargin.table.columns import Columns, fold
from maxmargin.table.series.times import find_date_column, read_times

MAX_HORIZON = 10_000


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
        The column of dates. None finds it. The step, from seconds to years, is always found.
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
        Under "backtest": "error" is the mean absolute error, and "naive_error" is that of repeating
        the last season's values. "beaten" lists up to 20 series on which repeating did better, and
        "held" is the share of values within the band. It is None if the series are too short.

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
    model_: ForecastModel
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
        roles = _find_roles(self, columns, self.date)
        times = read_times(columns, roles.date)
        history, is_day_first = read_history(columns, roles, times, horizon), times.is_day_first
        del times  # Free a value for each row of the table.
        future = Future.of(history, horizon)
        encoder = plan_known(columns, roles.known) if roles.known else None
        known = read_known(columns, encoder, history, future)
        with serial_libraries():
            scaled = Panel.of(history)
            with stage("Backtesting"):
                origins = choose_origins(history, horizon)
                panel, _ = remove_effects(scaled, known, origins.cuts)
                test = run_backtest(panel, origins, horizon, coverage, n_threads)
            with stage("Forecasting"):
                panel, effects = remove_effects(scaled, known, history.ends)
                weights = learn_weights(panel, history.ends, horizon, n_threads)
                date, calendar = history.last.name, history.calendar
                model = ForecastModel(
                    date, is_day_first, calendar, weights, test.reach, encoder, effects
                )
                self.forecasts_ = _tabulate(panel, model, future, table, n_threads)
        self.model_ = model
        self.summary_ = {
            "history": describe_history(panel, horizon),
            "backtest": describe_backtest(panel, origins, test, horizon, coverage),
        }
        return self

    def predict(self, table: Any = None) -> Any:
        """Return the forecasts of the fit, or those from another history, with no new fit.

        The result has the `by` columns, the date, "forecast", "forecast_low" and "forecast_high".
        It is a pandas or polars frame if the history was one, and otherwise an Arrow table.
        """
        check_is_fitted(self, "model_")
        return (self.forecasts_ if table is None else forecast_from(self, table)[0]).to_frame()


def forecast_from(forecaster: Forecaster, table: Any) -> tuple[ForecastTable, dict[str, Any]]:
    """Return a fitted model's forecasts from any history, and that history's summary."""
    model, columns = forecaster.model_, Columns.of(table)
    history = history_for(forecaster, columns)
    future = Future.of(history, model.horizon)
    with serial_libraries():
        known = read_known(columns, model.encoder, history, future)
        panel, _ = remove_effects(Panel.of(history), known, history.ends, model.effects)
        found = _tabulate(panel, model, future, table, count_threads(forecaster.n_jobs))
    return found, describe_history(panel, model.horizon)


def history_for(forecaster: Forecaster, columns: Columns) -> History:
    """Read a table's series on a fitted model's calendar."""
    model = forecaster.model_
    roles = _find_roles(forecaster, columns, model.date)
    times = read_times(columns, roles.date, model.is_day_first)
    return read_history(columns, roles, times, model.horizon, model.calendar)


def _find_roles(forecaster: Forecaster, columns: Columns, date: str | None) -> Roles:
    """Find the columns that the parameters name, each of which may have one role."""
    by, known = (
        [columns.find(str(name)) for name in ([names] if isinstance(names, str) else names or ())]
        for names in (forecaster.by, forecaster.known)
    )
    named = [target := columns.find(str(forecaster.target)), *by, *known]
    named.append(find_date_column(columns, set(named)) if date is None else columns.find(str(date)))
    for index in named:
        if named.count(index) > 1:
            raise ValueError(f"Column {columns.names[index]!r} is named twice. Give it one role.")
        if index in (*by, named[-1]) and fold(columns.names[index]) in COLUMNS:
            raise ValueError(f"The result has a column {columns.names[index]!r} too. Rename yours.")
    return Roles(target, named[-1], by, known)


def _tabulate(
    panel: Panel, model: ForecastModel, future: Future, table: Any, n_threads: int
) -> ForecastTable:
    history = panel.history
    series, n_steps = np.arange(len(history.ends)), int(future.steps.max())
    found = forecast(panel, model.weights, series, history.ends, n_steps, n_threads)
    parts = [panel.scales.undo(found.middle, series), *band(panel, series, found, model.reach)]
    values = np.array([np.take_along_axis(part, future.steps - 1, axis=1) for part in parts])
    keys = [key.to_pylist() for key in history.keys]
    names = [*history.key_names, history.last.name]
    return ForecastTable(names, keys, future.seconds, future.form, values, library_of(table))
