"""The report on a forecast."""

import warnings
from functools import partial

import numpy as np

from maxmargin import plot
from maxmargin.forecast.estimator import Forecaster, history_for
from maxmargin.forecast.history import History
from maxmargin.plot.axes import Axes, literal
from maxmargin.report import html
from maxmargin.report.forecast_text import tell_backtest, tell_history
from maxmargin.report.models import Summary
from maxmargin.report.phrases import number
from maxmargin.table.columns import Columns

_DRAWN = 4  # series of each kind


def forecast_page(title: str, summary: Summary, model: Forecaster, columns: Columns) -> str:
    """Draw the largest series, and those that the backtest forecast worst."""
    with warnings.catch_warnings():  # The fit has given the same warnings.
        warnings.simplefilter("ignore")
        history = history_for(model, columns)
    beaten = (summary["backtest"] or {}).get("beaten", [])
    sizes = np.abs(model.forecasts_.values[0]).sum(axis=1)
    largest = np.argsort(-sizes, kind="stable")[:_DRAWN].tolist()
    figure = partial(_figure, model, history)
    heading = "The largest series" if len(sizes) > _DRAWN else "The forecast"
    sections = {
        "How well it forecasts": html.lines(tell_backtest(summary)),
        heading: "".join(map(figure, largest)),
    }
    if beaten and len(sizes) > 1:
        rows = [
            [each["name"], number(each["error"]), number(each["naive_error"])] for each in beaten
        ]
        worst = [each["series"] for each in beaten if each["series"] not in largest][:_DRAWN]
        sections["The worst series"] = (
            html.lines(["In the backtest, repeating earlier values did better on these."])
            + html.table(["Series", "Our error", "That of repeating"], rows, of_figures=True)
            + "".join(map(figure, worst))
        )
    sections["Data"] = html.lines([*summary["notes"], *tell_history(summary["history"])])
    return html.page(title, summary["warnings"], sections)


def _figure(model: Forecaster, history: History, series: int) -> str:
    horizon, name = model.model_.horizon, history.name(series) or str(model.target)
    shown = max(3 * horizon, 3 * min(history.calendar.periods, default=0), 40)
    steps = np.arange(1 - min(shown, history.lengths[series]), horizon + 1)
    times = history.calendar.after(history.last.seconds[series : series + 1], steps).astype("M8[s]")
    truth = history.values[history.ends[series] + steps]
    future = np.full((3, len(steps)), np.nan)
    future[:, -horizon:] = model.forecasts_.values[:, series]

    def draw(ax: Axes) -> None:
        plot.forecast(times, truth, future[0], future[1:].T, ax=ax)
        ax.set_title(literal(name), loc="left")
        ax.set_ylabel(literal(model.target))

    caption = f"{name}: the latest values, the forecast and its {100 * model.coverage:g}% band."
    return html.figure(draw, caption, is_wide=True)
