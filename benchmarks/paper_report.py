"""The tables and figures of the replication, from the runs that `paper.py` logged."""

from pathlib import Path

import numpy as np
import pandas as pd
from common import header, row
from matplotlib.figure import Figure
from paper_sets import TABLE_I, TIMES

from maxmargin import SVRMMC

TRIES = 112  # the size of the paper's smallest grid
# The paper's mean ranks in Table II, and its powers of n in Table VI.
RANKS = {"k-means": 7.56, "NC": 6.94, "IterSVR": 6.94, "CPMMC": 5.39, "LG-MMC": 6.94, "CPMKC": 4.56}
RANKS |= {"linear": 6.00, "poly": 3.94, "rbf": 3.22, "MKC": 1.94}
POWERS = {"k-means": 1.16, "IterSVR": 2.69, "CPMMC": 1.35, "LG-MMC": 1.94}
POWERS |= {"linear": 0.53, "poly": 1.42, "rbf": 0.94, "MKC": 1.27}


def _cells(values: pd.Series, digits: int = 1) -> list[str]:
    return ["" if np.isnan(value) else f"{value:.{digits}f}" for value in values]


def print_tables(
    runs: pd.DataFrame, sets: dict, ours: list[str], compared: list[str], n_ranked: int | None
) -> None:
    """Print those tables of these sets for which the log holds runs."""
    runs = runs[runs["set"].isin(list(sets))]
    if len(runs):
        _print_grids(runs, sets, ours)
    if len(runs := runs[runs["method"].isin(compared)]):
        _print_rivals(runs, sets, compared, n_ranked)


def _print_grids(runs: pd.DataFrame, sets: dict, ours: list[str]) -> None:
    """Tables II and IV: the paper's figure beside our best and median."""
    best, median = (runs.pivot_table("accuracy", "set", "method", how) for how in ("max", "median"))
    names = [name for name in sets if name in best.index]
    best, median = (
        each.reindex(names, columns=[*ours, "control", "default"]) for each in (best, median)
    )
    paper = pd.DataFrame([sets[name][1:] for name in names], names, ours, float)
    header(
        "Accuracy: the paper's / our best (median, tries)",
        ["Set", *ours, "Control", "Majority", "Default"],
    )
    tries = runs.pivot_table("accuracy", "set", "method", "count").reindex(names, columns=ours)
    majority = runs.groupby("set")["majority"].first()
    for name in names:
        figures = [_cells(table.loc[name, ours]) for table in (paper, best, median)]
        each = zip(*figures, _cells(tries.loc[name, ours], 0), strict=True)
        plain = pd.Series([best.loc[name, "control"], majority[name], best.loc[name, "default"]])
        row(name, *(f"{a or '–'} / {b} ({c}, {n})" for a, b, c, n in each), *_cells(plain))
    gaps = (best[ours] - paper).loc[[name for name in names if not name.endswith("*")]]
    row("mean of ours less the paper's", *_cells(gaps.mean()), "", "", "")
    row("mean distance", *_cells(gaps.abs().mean()), "", "", "")


def _print_rivals(runs: pd.DataFrame, sets: dict, methods: list[str], n_ranked: int | None) -> None:
    """The rivals' columns, with equal tries for all, and Tables III and V."""
    tries = runs.groupby(["set", "method"]).size().groupby("set").min().clip(upper=TRIES)
    runs = runs[runs["try"] < runs["set"].map(tries)]
    names = [name for name in sets if name in set(runs["set"])]
    best, seconds, steps = (
        runs.pivot_table(what, "set", "method", how).reindex(names, columns=methods)
        for what, how in [("accuracy", "max"), ("seconds", "mean"), ("n_iter", "mean")]
    )
    header("The best accuracy, of as many tries as the slowest had", ["Set", "Tries", *methods])
    for name in names:
        row(name, tries[name], *_cells(best.loc[name]))
    ranks = best[:n_ranked].dropna().rank(axis=1, ascending=False).mean()
    row("mean rank", "", *_cells(ranks))
    if n_ranked:
        theirs = best[:n_ranked].drop(columns="control").rank(axis=1, ascending=False).mean()
        row("without the control", "", *_cells(theirs.reindex(methods)))
        row("in the paper", "", *_cells(pd.Series(RANKS).reindex(methods)))
    header("CPU seconds, and outer iterations, of a mean try", ["Set", *methods])
    for name in names:
        pairs = zip(_cells(seconds.loc[name], 2), _cells(steps.loc[name], 0), strict=True)
        row(name, *(a and f"{a} ({b})" for a, b in pairs))


def print_times(runs: pd.DataFrame, sets: dict, ours: list[str]) -> None:
    """Tables III and V: the paper's seconds and labellings beside those of our mean try."""
    names = [name for name in sets if name in set(runs["set"])]
    if not names:
        return
    seconds, counts = (
        runs.pivot_table(what, "set", "method").reindex(names, columns=ours)
        for what in ("seconds", "n_iter")
    )
    header("CPU seconds (labellings): the paper's / ours", ["Set", "Rows", *ours])
    for name in names:
        own = zip(seconds.loc[name], counts.loc[name], strict=True)
        cells = (f"{_time(*a)} / {_time(*b)}" for a, b in zip(TIMES[name], own, strict=True))
        row(name, runs.loc[runs["set"] == name, "rows"].max(), *cells)
    paper = pd.DataFrame([[each[0] for each in TIMES[name]] for name in names], names, ours, float)
    row("median of ours over the paper's", "", *_cells((seconds / paper).median(), 2))


def _time(seconds: float | None, count: float | None) -> str:
    if seconds is None or np.isnan(seconds):
        return "–"
    return f"{seconds:.{2 if seconds < 10 else 0}f} ({count:.0f})"


def draw_history(path: Path) -> None:
    X, _ = TABLE_I["heart"]()
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    for ax, inherit in zip(figure.subplots(1, 2, sharey=True), (True, False), strict=True):
        history = (
            SVRMMC(init="random", inherit=inherit, max_iter=40, random_state=0).fit(X).history_
        )
        ax.plot(history["upper"] / history["upper"][0], ".-", label="upper bound, relative")
        ax.plot(history["label_norm"], "--", label="size of the relaxed labels")
        ax.set(title="Inherited history" if inherit else "None", xlabel="Step of the level method")
    ax.legend()
    figure.savefig(path, dpi=90)


def report_adult(results: pd.DataFrame, path: Path) -> None:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    errors, times = figure.subplots(1, 2)
    header(
        "Growth of CPU time on the Adult subsets.",
        ["Method", "Power of n", "In the paper", "Most rows", "Seconds there"],
    )
    for index, (method, runs) in enumerate(results.groupby("method", sort=False)):
        style = {"marker": ".", "linestyle": "--" if index > 9 else "-", "label": method}
        errors.semilogx(runs["rows"], runs["balanced_error"], **style)
        times.loglog(runs["rows"], runs["seconds"], **style)
        power = np.polyfit(np.log(runs["rows"]), np.log(runs["seconds"]), 1)[0]
        powers = _cells(pd.Series([power, POWERS.get(method, np.nan)]), 2)
        row(method, *powers, runs["rows"].iloc[-1], f"{runs['seconds'].iloc[-1]:.1f}")
    for ax in (errors, times):
        ax.set_xticks([2000, 5000, 10_000, 30_000], ["2k", "5k", "10k", "30k"])
        ax.set_xticks([], minor=True)
    errors.set(xlabel="Rows", ylabel="Balanced error, %")
    times.set(xlabel="Rows", ylabel="CPU seconds")
    figure.legend(*times.get_legend_handles_labels(), loc="outside right")
    figure.savefig(path, dpi=90)
