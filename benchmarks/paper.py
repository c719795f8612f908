"""Zhang and Wu's Tables II to VI and Figures 1 and 2, on the public copies of their sets.

Each result is appended to OUT/results.jsonl, and a second run goes on from there.

The paper searches 7 balances, 12 to 16 values of C and up to 5 widths: 420 points for an RBF
kernel. Here every method has the four points of GRID, or its first two above 5000 rows. The
published methods run there as in the paper, from random labels to the last of 8 steps.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import rivals
from common import accuracy, header, load_classes, row
from matplotlib.figure import Figure
from paper_sets import MANY_CLASS, TABLE_I, TWO_CLASS
from scipy import sparse
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import balanced_accuracy_score

from maxmargin import SVRM3C, SVRMKC, SVRMMC
from maxmargin.base.threads import serial_libraries

# C, for features of variance 1; the balance l / n; and gamma, times the total variance.
GRID = [(4, 0.1, 1.0), (64, 0.5, 0.25), (4, 0.7, 4.0), (64, 0.03, 1.0)]
ADULT_ROWS = [1605, 2265, 3185, 4781, 6414, 11220, 16100, 22696, 32561]
Run = Callable[[], rivals.Result]


def fitted(model: object, X: np.ndarray) -> rivals.Result:
    return model.fit(X).labels_, getattr(model, "n_iter_", 0)


def methods(
    X: np.ndarray, k: int, grid: list[tuple[float, float, float]]
) -> Iterator[tuple[str, Run]]:
    """Yield every run on one set. A method that has a grid comes once for each of its points."""
    fixed = {"random_state": 0, "n_jobs": 1}
    ours = partial(SVRMMC, **fixed) if k == 2 else partial(SVRM3C, k, **fixed)
    yield "default", partial(fitted, ours(), X)
    yield "k-means", partial(fitted, KMeans(k, n_init=10, random_state=0), X)
    if X.shape[0] <= 5000:
        yield "NC", partial(fitted, SpectralClustering(k, affinity="nearest_neighbors", **fixed), X)
    is_sparse = sparse.issparse(X)
    variance = 1.0 if is_sparse else X.var(axis=0).sum()
    for C, balance, sharpness in grid:
        paper = {"init": "random", "select": "last", "balance": balance, "max_iter": 8}
        yield "linear", partial(fitted, ours(kernel="linear", C=C / variance, **paper), X)
        paper |= {"C": C, "gamma": sharpness / variance}
        yield "rbf", partial(fitted, ours(**paper), X)
        if not is_sparse:
            yield "CPMMC" if k == 2 else "CPM3C", partial(rivals.concave_convex, X, k, C)
        if k == 2:
            yield "poly", partial(fitted, ours(kernel="poly", **paper), X)
            yield "MKC", partial(fitted, SVRMKC(**fixed, **paper), X)
            yield "IterSVR", partial(rivals.iter_svr, X, C, balance, sharpness)
            yield "LG-MMC", partial(rivals.label_generating, X, C, balance, sharpness)
            yield "CPMKC", partial(rivals.concave_convex, X, 2, C, ("linear", "poly", "rbf"))


def run_set(name: str, X: np.ndarray, y: np.ndarray, grid: list, log: Path) -> None:
    order = np.random.default_rng(0).permutation(len(y))  # Several sets are sorted by class.
    X, y = X[order], y[order]
    classes, y, sizes = np.unique(y, return_inverse=True, return_counts=True)
    records = []
    for method, run in methods(X, len(classes), grid[:2] if len(y) > 5000 else grid):
        start = time.process_time()
        labels, n_iter = run()
        seconds, balanced = time.process_time() - start, balanced_accuracy_score(y, labels)
        records.append(
            {
                "set": name,
                "method": method,
                "rows": len(y),
                "majority": 100 * sizes.max() / len(y),
                "accuracy": 100 * accuracy(y, labels),
                "balanced_error": 100 * min(balanced, 1 - balanced),
                "seconds": seconds,
                "n_iter": int(n_iter),
            }
        )
    with log.open("a") as stream:
        stream.write("".join(json.dumps(record) + "\n" for record in records))


def print_tables(results: pd.DataFrame, sets: dict, peers: list[str], ours: list[str]) -> None:
    results = results[results["set"].isin(list(sets))]
    best = results.pivot_table("accuracy", "set", "method", "max", sort=False)
    best["majority"] = results.groupby("set")["majority"].first()
    plain, picked = ["majority", "default", "k-means", "NC"], [*peers, *ours]
    best = best.reindex(columns=plain + picked)
    header(
        "Accuracy, %. † is the best of a grid, picked with the labels; the paper's is in brackets.",
        ["Set", *plain, *(f"{m} †" for m in picked)],
    )
    for name, values in best.iterrows():
        cells = [f"{value:.1f}".replace("nan", "") for value in values]
        for place, theirs in enumerate(sets[name][1:], len(cells) - len(ours)):
            cells[place] += f" ({theirs:.1f})" if theirs else ""
        row(name, *cells)
    row("mean", *(f"{value:.1f}".replace("nan", "") for value in best.mean(skipna=False)))
    shown = plain[1:] + picked
    header("CPU seconds and outer iterations of one run, as means over the grid.", ["Set", *shown])
    for name, runs in results.groupby("set", sort=False):
        means = runs.groupby("method")[["seconds", "n_iter"]].mean().reindex(shown).to_numpy()
        row(name, *("" if np.isnan(s) else f"{s:.2f} ({n:.0f})" for s, n in means))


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
        ["Method", "Power of n", "Most rows", "Seconds there"],
    )
    for index, (method, runs) in enumerate(results.groupby("method", sort=False)):
        style = {"marker": ".", "linestyle": "--" if index > 9 else "-", "label": method}
        errors.semilogx(runs["rows"], runs["balanced_error"], **style)
        times.loglog(runs["rows"], runs["seconds"], **style)
        power = np.polyfit(np.log(runs["rows"]), np.log(runs["seconds"]), 1)[0]
        row(method, f"{power:.2f}", runs["rows"].iloc[-1], f"{runs['seconds'].iloc[-1]:.1f}")
    for ax in (errors, times):
        ax.set_xticks([2000, 5000, 10_000, 30_000], ["2k", "5k", "10k", "30k"])
        ax.set_xticks([], minor=True)
    errors.set(xlabel="Rows", ylabel="Balanced error, %")
    times.set(xlabel="Rows", ylabel="CPU seconds")
    figure.legend(*times.get_legend_handles_labels(), loc="outside right")
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few small sets, one grid point")
    parser.add_argument("--out", type=Path, default=Path("build/paper"))
    options = parser.parse_args()
    out = options.out / "quick" if options.quick else options.out
    out.mkdir(parents=True, exist_ok=True)
    log, grid = out / "results.jsonl", GRID[:1] if options.quick else GRID
    jobs = {
        n: (TABLE_I[n], grid) for n in (["heart", "breast", "iris"] if options.quick else TABLE_I)
    }
    for n_rows in ADULT_ROWS[: 2 if options.quick else None]:
        jobs[f"adult {n_rows}"] = partial(load_classes, "adult", rows=slice(n_rows)), GRID[:1]
    done = set(pd.read_json(log, lines=True)["set"]) if log.exists() else set()
    for name, (load, points) in jobs.items():
        if name not in done:
            run_set(name, *load(), points, log)
    results = pd.read_json(log, lines=True)
    print_tables(
        results,
        TWO_CLASS,
        ["IterSVR", "CPMMC", "LG-MMC", "CPMKC"],
        ["linear", "poly", "rbf", "MKC"],
    )
    print_tables(results, MANY_CLASS, ["CPM3C"], ["linear", "rbf"])
    report_adult(results[results["set"].str.startswith("adult")], out / "paper-adult.png")
    draw_history(out / "paper-history.png")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with serial_libraries():
        main()
