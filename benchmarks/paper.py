"""Zhang and Wu's Tables II to VI and Figures 1 and 2, by their own protocol.

Each method is tried at the points of the paper's grid, in a random order and with a new seed at
each, and the true labels pick the best. A set keeps 1000 of its rows. Every method gets at least
112 points. The paper's own go on through their whole grid, unless that takes a CPU minute on a set.

--all-rows repeats the paper's methods on the whole of the two-class sets that have more rows.
--times gives their seconds on every set at its full size. Run that on an idle machine.
Each try is appended to a file in OUT, and a second run goes on from there.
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
from common import accuracy, load_classes, resample
from joblib import Parallel, delayed
from paper_report import TRIES, draw_history, print_tables, print_times, report_adult
from paper_sets import MANY_CLASS, TABLE_I, TWO_CLASS
from scipy import sparse
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import balanced_accuracy_score, pairwise_distances
from sklearn.metrics.pairwise import rbf_kernel

from maxmargin import SVRM3C, SVRMKC, SVRMMC
from maxmargin.base.threads import serial_libraries
from maxmargin.cluster.zhang_wu.labellings import encode

MOST_ROWS, MOST_SECONDS = 1000, 60
COVTYPE_ROWS = 595_141  # in the paper's Table I
BALANCES, WIDTHS, DEGREES = (0, 0.03, 0.1, 0.2, 0.3, 0.5, 0.7), (0.25, 0.5, 1, 2, 4), (2, 3, 4)
COSTS, LINEAR_COSTS = 2.0 ** np.arange(-2, 10), 2.0 ** np.arange(12, 28)
ADULT_ROWS = [1605, 2265, 3185, 4781, 6414, 11220, 16100, 22696, 32561]
TWO_RIVALS, TWO_OURS = ["IterSVR", "CPMMC", "LG-MMC", "CPMKC"], ["linear", "poly", "rbf", "MKC"]
MANY_RIVALS, MANY_OURS = ["CPM3C"], ["linear", "rbf"]
LARGE = ("mnist", "covtype", "shuttle", "optdigits", "pendigits", "newsgroups")  # timed once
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
    count = len(grid) if method in [*TWO_OURS, "control"] else 1 if method == "default" else TRIES
    return [Point(*grid[place], seed) for seed, place in enumerate(order[:count])]


def fitted(model: object, X: np.ndarray) -> tuple:
    if history := getattr(model.fit(X), "history_", None):
        return model.labels_, history["n_labellings"][-1], model.n_iter_
    return model.labels_, getattr(model, "n_iter_", 0), 0


def control(X: np.ndarray, k: int, point: Point) -> rivals.Result:
    """Optimise nothing: smooth one random labelling by the kernel, and take the signs."""
    labels = np.random.default_rng(point.seed).permutation(X.shape[0]) % k
    f = rbf_kernel(X, gamma=point.gamma) @ encode(labels, k)
    return (f[:, 0] > 0).astype(int) if k == 2 else f.argmax(axis=1), 0


def run_method(method: str, X: np.ndarray, k: int, point: Point, max_iter: int = 30) -> tuple:
    """Return the labels, the count of outer iterations and, if it has any, that of level steps."""
    C, balance, gamma, degree, seed = point
    seeded = {"random_state": seed, "n_jobs": 1}
    ours = partial(SVRMMC, **seeded) if k == 2 else partial(SVRM3C, k, **seeded)
    paper = {"variant": "paper", "C": C, "balance": balance, "degree": degree, "max_iter": max_iter}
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
    return fitted(models[method], X) if method in models else (*others[method](), 0)


class Job(NamedTuple):
    name: str
    load: Callable
    method: str
    most_rows: int | None = MOST_ROWS
    most_tries: int | None = None


def run_job(job: Job, folder: Path, max_iter: int) -> None:
    warnings.simplefilter("ignore")
    log = folder / f"{job.name.strip('*')}, {job.method}.jsonl"
    seconds = [record["seconds"] for record in read_log(log)]
    X, y = job.load()
    rows = np.random.default_rng(0).permutation(len(y))[: job.most_rows]
    X, (classes, y, sizes) = X[rows], np.unique(y[rows], return_inverse=True, return_counts=True)
    grid = grid_of(job.method, pairwise_distances(X[:MOST_ROWS]).mean())[: job.most_tries]
    run = partial(run_method, job.method, max_iter=max_iter)
    run(X[:200], len(classes), grid[0], max_iter=1)  # It loads the compiled loops.
    for point in grid[len(seconds) :]:
        if len(seconds) >= TRIES and sum(seconds) > MOST_SECONDS:
            break
        with serial_libraries():
            start = time.process_time()
            labels, n_iter, n_steps = run(X, len(classes), point)
        seconds.append(time.process_time() - start)
        balanced = balanced_accuracy_score(y, labels)
        record = {
            "set": job.name,
            "method": job.method,
            "try": point.seed,
            "grid": len(grid),
            "rows": len(y),
            "majority": 100 * sizes.max() / len(y),
            "accuracy": 100 * accuracy(y, labels),
            "balanced_error": 100 * min(balanced, 1 - balanced),
            "seconds": seconds[-1],
            "n_iter": int(n_iter),
            "is_capped": n_steps == max_iter,
        }
        with log.open("a") as stream:
            stream.write(json.dumps(record) + "\n")


def read_log(log: Path) -> list[dict]:
    return list(map(json.loads, log.read_text().splitlines())) if log.exists() else []


def list_grid_jobs() -> list[Job]:
    jobs = []
    for name, load in TABLE_I.items():
        own = TWO_OURS + TWO_RIVALS if name in TWO_CLASS else MANY_OURS + MANY_RIVALS
        own = MANY_OURS if name == "newsgroups" else own  # The rivals need dense rows.
        jobs += [Job(name, load, method) for method in [*own, *PLAIN, "default"]]
    return jobs


def list_all_rows_jobs() -> list[Job]:
    names = [name for name, (load, *_) in TWO_CLASS.items() if len(load()[1]) > MOST_ROWS]
    return [Job(name, TABLE_I[name], method, None) for method in TWO_OURS for name in names]


def whole_covtype() -> tuple[np.ndarray, np.ndarray]:
    """Our copy has 8566 of the rows, so they are drawn again, with a little noise."""
    X, y = TABLE_I["covtype 1-2*"]()
    rows, origins = resample(X, COVTYPE_ROWS, noise=0.01)
    return rows * (X != 0)[origins], y[origins]


def list_timed_jobs() -> list[Job]:
    jobs = []
    for name, load in TABLE_I.items():
        load = whole_covtype if name.startswith("covtype") else load
        tries = 1 if name.startswith(LARGE) else 5
        own = TWO_OURS if name in TWO_CLASS else MANY_OURS
        jobs += [Job(name, load, method, None, tries) for method in own]
    for n_rows in ADULT_ROWS:
        load = partial(load_classes, "adult", rows=slice(n_rows))
        methods = ["k-means", *TWO_RIVALS, *TWO_OURS]
        jobs += [Job(f"adult {n_rows}", load, method, None, 3) for method in methods]
    return jobs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", nargs="+", help="only those whose names start so")
    parser.add_argument("--methods", nargs="+", help="only these")
    runs = {"grid": list_grid_jobs, "all-rows": list_all_rows_jobs, "times": list_timed_jobs}
    for name in ("all-rows", "times"):
        parser.add_argument(f"--{name}", dest="run", action="store_const", const=name)
    parser.set_defaults(run="grid")
    parser.add_argument("--max-iter", type=int, default=30, help="steps of the level method")
    parser.add_argument("--out", type=Path, default=Path("build/paper"))
    options = parser.parse_args()
    folder = options.out / f"{options.run}-{options.max_iter}"
    folder.mkdir(parents=True, exist_ok=True)
    Parallel(-1, batch_size=1)(
        delayed(run_job)(job, folder, options.max_iter)
        for job in runs[options.run]()
        if job.name.startswith(tuple(options.sets or [job.name]))
        and job.method in (options.methods or [job.method])
    )
    records = [record for log in folder.glob("*.jsonl") for record in read_log(log)]
    report(pd.DataFrame(records), options.run, options.out)


def report(runs: pd.DataFrame, kind: str, out: Path) -> None:
    if kind == "all-rows":
        print_tables(runs, TWO_CLASS, TWO_OURS, [], n_ranked=None)
        return
    if kind == "grid":
        print_tables(runs, TWO_CLASS, TWO_OURS, PLAIN + TWO_RIVALS + TWO_OURS, n_ranked=18)
        print_tables(runs, MANY_CLASS, MANY_OURS, PLAIN + MANY_RIVALS + MANY_OURS, n_ranked=None)
        draw_history(out / "paper-history.png")
        return
    print_times(runs, TWO_CLASS, TWO_OURS)
    print_times(runs, MANY_CLASS, MANY_OURS)
    if len(adult := runs[runs["set"].str.startswith("adult")]):
        means = adult.groupby(["method", "rows"], as_index=False).mean(numeric_only=True)
        report_adult(means, out / "paper-adult.png")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    main()
