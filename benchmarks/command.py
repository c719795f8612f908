"""How quickly does the command start, read a large CSV file, and cluster one?"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from cluster_speed import satellite
from common import header, row, run_measured, timed

from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.opening import open_table
from maxmargin.rows.partitions import Threads

SCRIPT = """
import sys
import polars
from sklearn.cluster import KMeans
table = polars.read_csv(sys.argv[1])
labels = KMeans(6, n_init=1, random_state=0).fit_predict(table.to_numpy())
table.with_columns(cluster=labels).write_csv(sys.argv[2])
"""


def compare(task: str, ours: partial, peer: str, theirs: partial) -> None:
    """The two take turns, so that a slow spell of the machine falls on both."""
    seconds = np.median([[timed(run)[0] for run in (ours, theirs)] for _ in range(7)], axis=0)
    row(task, f"{seconds[0]:.2f}", peer, f"{seconds[1]:.2f}", f"{seconds[0] / seconds[1]:.2f}")


def python(*arguments: str) -> partial:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def read_to_numbers(path: Path) -> list[np.ndarray]:
    columns = open_table(path, ReadOptions(), Threads(), path.parent, stream=False).head
    return [columns.numbers(index) for index in range(10)]


def cluster_files(folder: Path) -> None:
    rows = pl.DataFrame(satellite(1_000_000)[0].round(4))
    path, out = str(folder / "in.csv"), str(folder / "out.csv")
    ours, theirs = ("cluster", path, "-k", "6", "-o", out), python("-c", SCRIPT, path, out)
    for n_rows in (5000, 1_000_000):
        rows[:n_rows].write_csv(path)
        for more in ((), ("--quiet",)):
            task = f"`{' '.join(['cluster', *more])}`, {n_rows:,} × 36"
            compare(task, python("-m", "maxmargin", *ours, *more), "polars and KMeans", theirs)
    print(f"\nPeak memory on the million: {run_measured(*ours, '--quiet').megabytes} MB")


if __name__ == "__main__":
    header("Median of seven runs", ["Task", "Seconds", "Peer", "Its seconds", "Ratio"])
    compare(
        "`maxmargin --help`",
        python("-m", "maxmargin", "--help"),
        "`import sklearn.cluster`",
        python("-c", "import sklearn.cluster"),
    )
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1_000_000, 10)).round(4)).add_prefix("x")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        frame.assign(kind=rng.choice(["red", "green"], len(frame))).to_csv(path, index=False)
        compare(
            "1M rows of 10 numbers and a word",
            partial(read_to_numbers, path),
            "`pandas.read_csv`",
            partial(pd.read_csv, path),
        )
        cluster_files(Path(folder))
