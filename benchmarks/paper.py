"""Zhang and Wu's Tables II to VI and Figures 1 and 2, by their own protocol.

Each method is tried at points of the paper's grid, with a new seed at each, and the true labels
pick the best. To save time, a set keeps 1000 of its rows, and a method gets 112 points, drawn at
random from its grid. The RBF kernel and its control get all their 420. A method stops early on a
set once it has had 50 CPU seconds, or 100 with the RBF kernel. With two classes it gets at least 8.

Each method's tries on a set are appended to OUT/results.jsonl, and a second run goes on from there.
"""

import argparse
import itertools
import json
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import rivals
from common import accuracy, load_classes
from joblib import Parallel, delayed
from paper_report import TRIES, draw_history, print_tables, report_adult
from paper_sets import MANY_CLASS, TABLE_I, TWO_CLASS
from scipy import sparse
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import balanced_accuracy_score, pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel

from maxmargin import SVRM3C, SVRMKC, SVRMMC
from maxmargin.base.threads import serial_libraries
from maxmargin.cluster.zhang_wu.labellings import encode

MOST_ROWS = 1000
BALANCES, WIDTHS, DEGREES = (0, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7), (0.25, 0.5, 1, 2, 4), (2, 3, 4)
COSTS, LINEAR_COSTS = 2.0 ** np.arange(-2, 10), 2.0 ** np.arange(12, 28)
ADULT_ROWS = [1605, 2265, 3185, 4781, 6414, 11220, 16100, 22696, 32561]
TWO_RIVALS, TWO_OURS = ["IterSVR", "CPMMC", "LG-MMC", "CPMKC"], ["linear", "poly", "rbf", "MKC"]
MANY_RIVALS, MANY_OURS = ["CPM3C"], ["linear", "rbf"]
PLAIN = ["k-means", "NC", "control"]


class Point(NamedTuple):
    C: float
    balance: float
    gamma: float
    degree: int
    seed: int


def grid_of(method: str, distance: float) -> list[Point]:
    """Return the method's points in a random order. σ is a width times the mean distance."""
    costs = LINEAR_COSTS if method == "linear" else COSTS
    widths = (1,) if method in ("linear", "poly") else WIDTHS
    degrees = DEGREES if method in ("poly", "MKC") else (3,)
    gammas = [0.5 / (width * distance) ** 2 for width in widths]
    grid = list(itertools.product(costs, BALANCES, gammas, degrees))
    order = np.random.default_rng(0).permutation(len(grid))
    count = {"rbf": len(grid), "control": len(grid), "default": 1}.get(method, TRIES)
    return [Point(*grid[place], seed) for seed, place in enumerate(order[:count])]


def fitted(model: object, X: np.ndarray) -> rivals.Result:
    history = getattr(model.fit(X), "history_", None)
    return model.labels_, history["n_labellings"][-1] if history else getattr(model, "n_iter_", 0)


def control(X: np.ndarray, k: int, point: Point) -> rivals.Result:
    """Optimise nothing: smooth one random labelling by the kernel, and take the signs."""
    labels = np.random.default_rng(point.seed).permutation(X.shape[0]) % k
    f = rbf_kernel(X, gamma=point.gamma) @ encode(labels, k)
    return (f[:, 0] > 0).astype(int) if k == 2 else f.argmax(axis=1), 0


def run_method(method: str, X: np.ndarray, k: int, point: Point) -> rivals.Result:
    C, balance, gamma, degree, seed = point
    seeded = {"random_state": seed, "n_jobs": 1}
    ours = partial(SVRMMC, **seeded) if k == 2 else partial(SVRM3C, k, **seeded)
    paper = {"variant": "paper", "C": C, "balance": balance, "degree": degree}
    sharpness = 1.0 if sparse.issparse(X) else gamma * X.var(axis=0).sum()
    models = {
        "default": ours(),
        "k-means": KMeans(k, n_init=1, random_state=seed),
        "NC": SpectralClustering(k, gamma=gamma, n_init=1, **seeded),
        "linear": ours(kernel="linear", **paper),
        "poly": ours(kernel="poly", gamma=1.0, **paper),
        "rbf": ours(gamma=gamma, **paper),
        "MKC": SVRMKC(gamma=[1.0, 1.0, gamma], **paper, **seeded),
    }
    concave_convex = partial(rivals.concave_convex, X, k, C, sharpness, seed)
    others = {
        "control": partial(control, X, k, point),
        "IterSVR": partial(rivals.iter_svr, X, C, balance, sharpness, seed),
        "LG-MMC": partial(rivals.label_generating, X, C, balance, sharpness),
        "CPMMC": concave_convex,
        "CPM3C": concave_convex,
        "CPMKC": partial(concave_convex, ("linear", "poly", "rbf")),
    }
    return fitted(models[method], X) if method in models else others[method]()


def run_job(name: str, load: Callable, method: str, most_tries: int | None) -> list[dict]:
    warnings.simplefilter("ignore")
    X, y = load()
    rows = np.random.default_rng(0).permutation(len(y))[: None if "adult" in name else MOST_ROWS]
    X, (classes, y, sizes) = X[rows], np.unique(y[rows], return_inverse=True, return_counts=True)
    records, most_seconds = [], 100 if method == "rbf" else 50
    fewest = 8 if len(classes) == 2 else 1  # With more classes, a linear try can take minutes.
    for point in grid_of(method, pairwise_distances(X[:MOST_ROWS]).mean())[:most_tries]:
        with serial_libraries():
            start = time.process_time()
            labels, n_iter = run_method(method, X, len(classes), point)
        seconds, balanced = time.process_time() - start, balanced_accuracy_score(y, labels)
        records.append(
            {
                "set": name,
                "method": method,
                "try": point.seed,
                "rows": len(y),
                "majority": 100 * sizes.max() / len(y),
                "accuracy": 100 * accuracy(y, labels),
                "balanced_error": 100 * min(balanced, 1 - balanced),
                "seconds": seconds,
                "n_iter": int(n_iter),
            }
        )
        if len(records) >= fewest and sum(r["seconds"] for r in records) > most_seconds:
            break
    return records


def list_jobs() -> list[tuple]:
    jobs = []
    for name, load in TABLE_I.items():
        own = TWO_OURS + TWO_RIVALS if name in TWO_CLASS else MANY_OURS + MANY_RIVALS
        own = MANY_OURS if name == "newsgroups" else own  # The rivals need dense rows.
        jobs += [(name, load, method, None) for method in [*own, *PLAIN, "default"]]
    for n_rows in ADULT_ROWS:
        load = partial(load_classes, "adult", rows=slice(n_rows))
        jobs += [(f"adult {n_rows}", load, m, 3) for m in ["k-means", *TWO_RIVALS, *TWO_OURS]]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", help="only those whose names start so")
    parser.add_argument("--methods", nargs="+", help="only these")
    parser.add_argument("--out", type=Path, default=Path("build/paper"))
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    log = options.out / "results.jsonl"
    lines = log.read_text().splitlines() if log.exists() else []
    done = {(record["set"], record["method"]) for record in map(json.loads, lines)}
    jobs = [
        delayed(run_job)(name, load, method, tries)
        for name, load, method, tries in list_jobs()
        if (name, method) not in done
        and name.startswith(tuple(options.sets or [name]))
        and method in (options.methods or [method])
    ]
    for records in Parallel(-1, return_as="generator_unordered")(jobs):
        with log.open("a") as stream:
            stream.write("".join(json.dumps(record) + "\n" for record in records))
    runs = pd.read_json(log, lines=True)
    print_tables(runs, TWO_CLASS, TWO_OURS, PLAIN + TWO_RIVALS + TWO_OURS, n_ranked=18)
    print_tables(runs, MANY_CLASS, MANY_OURS, [*PLAIN, *MANY_RIVALS, "rbf"], n_ranked=None)
    if len(adult := runs[runs["set"].str.startswith("adult")]):
        means = adult.groupby(["method", "rows"], as_index=False).mean(numeric_only=True)
        report_adult(means, options.out / "paper-adult.png")
    draw_history(options.out / "paper-history.png")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
