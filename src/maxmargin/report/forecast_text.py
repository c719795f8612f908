"""A forecast's summary in plain words."""

from collections.abc import Iterator
from typing import Any

from maxmargin.report.phrases import number, some


def tell_forecast(summary: dict[str, Any]) -> Iterator[str]:
    """Say what was forecast, and how the backtest went."""
    if "history" in summary:
        yield from tell_history(summary["history"])
        yield from tell_backtest(summary)


def tell_history(history: dict[str, Any]) -> Iterator[str]:
    """Say what the table's series are like."""
    yield (
        f"Forecast {history['horizon']:,} step(s) for {history['n_series']:,} series, from "
        f"{history['n_values']:,} values."
    )
    seasons = " and ".join(map(str, history["seasons"]))
    subject = "The seasons are" if len(history["seasons"]) > 1 else "The season is"
    cycle = f"{subject} {seasons} steps." if seasons else "It has no season."
    yield f"Dates: {history['date']}, with a step of {history['step']}. {cycle}"
    if history["n_gaps"]:
        yield f"Gaps: {history['n_gaps']:,} date(s) have no value, and count as unknown, not as 0."
    if history["n_ending_early"]:
        yield (
            f"Ending early: {history['n_ending_early']:,} series. Each is forecast from its own "
            "last value."
        )
    if history["n_intermittent"]:
        yield f"Often 0: {history['n_intermittent']:,} series. Their forecast is the mean demand."


def tell_backtest(summary: dict[str, Any]) -> Iterator[str]:
    """Give the backtest's error beside the naive one, and say how often its band held."""
    if not (test := summary.get("backtest")):
        return
    history = summary["history"]
    naive = "the last season's values" if history["seasons"] else "the last value"
    yield (
        f"Backtest from {test['n_origins']:,} origin(s): a mean absolute error of "
        f"{number(test['error'])}, against {number(test['naive_error'])} for repeating {naive}."
    )
    if test["n_beaten"] and history["n_series"] > 1:
        count = test["n_beaten"]
        names = some([each["name"] for each in test["beaten"]], 5, count)
        yield f"Repeating did better on {count:,} of {test['n_series']:,} series: {names}."
    if test["held"] is not None:
        yield (
            f"The {100 * test['coverage']:g}% band from the earlier origins held "
            f"{test['held']:.1%} of the values after the later ones."
        )
