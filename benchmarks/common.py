"""What the benchmark scripts share: their data, timing and tables."""

import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import psutil
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.cluster import contingency_matrix
from sklearn.preprocessing import minmax_scale


def data_path(name: str) -> Path:
    """Return a file of the folder that MAXMARGIN_DATA names."""
    path = Path(os.environ.get("MAXMARGIN_DATA", "data")) / name
    if not path.exists():
        sys.exit(f"{path} is missing. Set MAXMARGIN_DATA: see docs/benchmarks.md.")
    return path


@lru_cache(maxsize=2)
def load_table(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Return a table's features, with empty cells filled by medians, and its labels as text."""
    frame = pd.read_csv(data_path(f"tables/{name}.csv.gz"))
    labels = frame.pop("label").to_numpy().astype(str)
    return np.ascontiguousarray(frame.fillna(frame.median()), dtype=np.float64), labels


def load_classes(
    name: str, classes: Iterable[object] = (), rows: slice = slice(None)
) -> tuple[np.ndarray, np.ndarray]:
    """Return some classes, or all, of some rows of a table, with columns scaled to [0, 1]."""
    X, y = (part[rows] for part in load_table(name))
    kept = np.isin(y, [str(c) for c in classes]) if classes else slice(None)
    return minmax_scale(X[kept]), y[kept]


def accuracy(truth: np.ndarray, found: np.ndarray) -> float:
    """Return the share of rows that are right under the best matching of clusters to classes."""
    counts = contingency_matrix(truth, found)
    return float(counts[linear_sum_assignment(-counts)].sum() / len(truth))


def resample(X: np.ndarray, n_rows: int, noise: float) -> tuple[np.ndarray, np.ndarray]:
    """Return rows drawn with replacement, plus Gaussian noise, in float32, and their origins."""
    rng = np.random.default_rng(0)
    origins = rng.integers(len(X), size=n_rows)
    rows = X.astype(np.float32)[origins]
    for part in np.array_split(rows, 100):
        part += noise * rng.standard_normal(part.shape, np.float32)
    return rows, origins


def timed(run: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the median seconds of some calls, and the last result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = run()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds), result


def peak_growth(run: Callable[[], Any]) -> float:
    """Return the most MB by which the process grew during a call, sampled every 2 ms."""
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.002):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        run()
    finally:
        done.set()
        watcher.join()
    return (max(sizes) - sizes[0]) / 1e6


class Usage(NamedTuple):
    seconds: float
    cpu: float
    megabytes: int


def run_measured(*arguments: object) -> Usage:
    """Run the command in a process of its own, and return its times and its peak memory."""
    # The kernel's own peak would count this process's memory, from before the exec.
    line, start = [sys.executable, "-m", "maxmargin", *map(str, arguments)], time.perf_counter()
    process, peak, cpu = psutil.Popen(line, stdout=subprocess.DEVNULL), 0, 0.0
    while process.poll() is None:
        with suppress(psutil.Error):
            peak, cpu = max(peak, process.memory_info().rss), sum(process.cpu_times()[:2])
        time.sleep(0.005)
    if process.returncode:
        sys.exit(f"{line} failed.")
    return Usage(time.perf_counter() - start, cpu, round(peak / 1e6))


def run_parts(*parts: Callable[[], None]) -> None:
    """Run the parts that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    if unknown := set(sys.argv[1:]) - set(by_name):
        sys.exit(f"There is no part {unknown.pop()!r}. The parts are {', '.join(by_name)}.")
    for name in sys.argv[1:] or by_name:
        by_name[name]()


def row(*cells: object) -> None:
    """Print one row of a Markdown table at once, so that a long run shows results as they come."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(title: str, columns: Iterable[str]) -> None:
    """Start a Markdown table."""
    columns = list(columns)
    print(f"\n{title}\n")
    row(*columns)
    row(*["---"] * len(columns))
