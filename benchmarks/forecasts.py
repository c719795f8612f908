"""How do `Forecaster`'s errors, bands and times compare with statsforecast's?

The peer is AutoETS, or MSTL for the hourly set, with one fit to each series. Every third series
shaped our defaults, so the others are also scored alone. Times are CPU seconds on one thread.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from common import data_path, header, peak_growth, row, run_parts, timed

from maxmargin import Forecaster
from maxmargin.base.threads import serial_libraries

# The horizon, and the seasons.
SETS = {
    "m3_monthly": (18, [12]),
    "m3_quarterly": (8, [4]),
    "tourism_monthly": (24, [12]),
    "tourism_quarterly": (8, [4]),
    "m4_hourly": (48, [24, 168]),
}
LONE = 50


def on_cpu(run: Callable[[], Any]) -> tuple[float, Any]:
    with serial_libraries():
        start, result = time.process_time(), run()
    return time.process_time() - start, result


def ours(past: pd.DataFrame, horizon: int) -> pd.DataFrame:
    return Forecaster("value", horizon, by="series", n_jobs=1).fit(past).predict()


def peer(past: pd.DataFrame, horizon: int, seasons: list[int]) -> np.ndarray:
    from statsforecast.models import MSTL, AutoETS

    model = MSTL(seasons) if len(seasons) > 1 else AutoETS(seasons[0])
    each = past.groupby("series", sort=False)["value"]
    return np.concatenate([model.forecast(y.to_numpy(float), horizon)["mean"] for _, y in each])


def compare(name: str, horizon: int, seasons: list[int]) -> list[float]:
    table = pd.read_csv(data_path(f"forecasts/{name}.csv.gz"), parse_dates=["date"])
    is_future = table.groupby("series").cumcount(ascending=False) < horizon
    past, future, names = table[~is_future], table[is_future], table["series"].unique()
    scale = past.groupby("series")["value"].diff(seasons[0]).abs().groupby(past["series"]).mean()

    def mase(rows: pd.DataFrame, column: str, some: np.ndarray = names) -> float:
        errors = (rows["value"] - rows[column]).abs().groupby(rows["series"]).mean()
        return (errors[some] / scale[some]).mean()

    def is_held(rows: pd.DataFrame) -> pd.Series:
        return rows["value"].between(rows["forecast_low"], rows["forecast_high"])

    their_time, theirs = on_cpu(partial(peer, past, horizon, seasons))
    our_time, found = on_cpu(partial(ours, past, horizon))
    future = future.assign(peer=theirs)
    pooled, others = future.merge(found), np.delete(names, np.s_[::3])
    chosen = np.random.default_rng(0).choice(others, LONE, replace=False)
    lone = future.merge(pd.concat([ours(past[past["series"] == s], horizon) for s in chosen]))
    ratios = [
        mase(rows, "forecast", some) / mase(rows, "peer", some)
        for rows, some in [(pooled, names), (pooled, others), (lone, chosen)]
    ]
    shares = is_held(pooled), is_held(pooled).groupby(pooled["series"]).last(), is_held(lone)
    row(
        name,
        *(f"{figure:.3f}" for figure in (mase(pooled, "peer"), mase(pooled, "forecast"), *ratios)),
        *(f"{share.mean():.1%}" for share in shares),
        f"{their_time:.0f}",
        f"{our_time:.1f}",
    )
    return ratios


def competitions() -> None:
    ours(pd.DataFrame({"series": 0, "year": range(1900, 2000), "value": np.arange(100) % 3}), 2)
    names = ["Peer's MASE", "Ours", "Ratio", "On untuned series", "One at a time"]
    names += ["Band held", "At the last step", "One at a time", "Peer's seconds", "Ours"]
    header("Five competition sets", ["Set", *names])
    ratios = np.mean([compare(name, *settings) for name, settings in SETS.items()], axis=0)
    row("mean", "", "", *(f"{ratio:.3f}" for ratio in ratios), *[""] * 5)


def chicago() -> None:
    table = pd.read_csv(data_path("raw/chicago.csv.gz"))
    header("Chicago's daily riders, 28 days ahead", ["Origins", "Ours", "Last week", "Band held"])
    results, values = [], table["ridership"].to_numpy()
    for end in len(table) - 28 * np.arange(1, 27):
        found, truth = Forecaster("ridership", 28).fit(table[:end]).predict(), values[end:][:28]
        errors = truth - found["forecast"], truth - np.resize(values[end - 7 : end], 28)
        held = (found["forecast_low"] <= truth) & (truth <= found["forecast_high"])
        results.append([*np.abs(errors).mean(axis=1), held.mean()])
    for count in (1, len(results)):
        own, naive, held = np.mean(results[:count], axis=0)
        row(f"the last {count}", f"{own:.2f}", f"{naive:.2f}", f"{held:.1%}")


def many_series() -> None:
    header("Daily series of 1000 days, 28 ahead", ["Series", "Seconds", "Table's MB", "Extra MB"])
    rng, days = np.random.default_rng(0), np.datetime64("2023-01-01") + np.arange(1000)
    for count in (10_000, 1000):
        week = 1 + 0.3 * rng.random((count, 7))[:, np.arange(1000) % 7]
        level = np.exp(
            rng.normal(4, 1, (count, 1)) + rng.normal(0, 0.01, week.shape).cumsum(axis=1)
        )
        cells = np.repeat(np.arange(count), 1000), np.tile(days, count), rng.poisson(level * week)
        table = pa.table([part.ravel() for part in cells], ["series", "date", "value"])
        del week, level, cells
        fit = partial(Forecaster("value", 28, by="series").fit, table)
        seconds, memory = timed(partial(peak_growth, fit))
        row(f"{count:,}", f"{seconds:.1f}", f"{table.nbytes / 1e6:.0f}", f"{memory:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(many_series, competitions, chicago)
