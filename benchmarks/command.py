"""How quickly does the command start, and read a large CSV file?"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import header, row, timed

from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.opening import open_table
from maxmargin.rows.partitions import Threads


def compare(task: str, ours: partial, peer: str, theirs: partial) -> None:
    seconds = [timed(run, 5)[0] for run in (ours, theirs)]
    row(task, f"{seconds[0]:.2f}", peer, f"{seconds[1]:.2f}", f"{seconds[0] / seconds[1]:.2f}")


def python(*arguments: str) -> partial:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True)


def read_to_numbers(path: Path) -> list[np.ndarray]:
    columns = open_table(path, ReadOptions(), Threads(), path.parent, stream=False).head
    return [columns.numbers(index) for index in range(10)]


if __name__ == "__main__":
    header("Median of five runs", ["Task", "Seconds", "Peer", "Its seconds", "Ratio"])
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
