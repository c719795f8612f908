"""Does the command stream 30 million rows in little memory, and beat k-means on a cluster?

It writes 5 GB of Parquet, twice, to the temporary folder. Name the parts to run: command, cluster.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
from common import header, row, run_measured, timed
from dask_ml.cluster import KMeans
from distributed import Client, LocalCluster
from pyarrow import parquet
from sklearn.metrics import adjusted_rand_score as ari

from maxmargin import MaxMarginClustering

NAMES = [f"x{index}" for index in range(20)]
K = 6


def write_table(folder: Path, n_files: int) -> Path:
    """Write files of a million rows each, sorted by class."""
    folder.mkdir()
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(K, len(NAMES)))
    for number in range(n_files):
        label = (number * 10**6 + np.arange(10**6)) * K // (n_files * 10**6)
        columns = [*(centre[label] + rng.normal(size=10**6) for centre in centres.T), label]
        parquet.write_table(
            pa.table(columns, [*NAMES, "label"]),
            folder / f"{number}.parquet",
            use_dictionary=["label"],
        )
    return folder


def command(tables: dict[int, Path], scratch: Path) -> None:
    header("The command, with no Dask", ["Task", "Million rows", "Seconds", "Peak MB"])
    cluster = ["cluster", "-k", K, "--ignore", "label", "-o", scratch / "out.parquet"]
    for task, line in {
        "cluster": cluster,
        "cluster, within size bounds": [*cluster, "--max-size", "0.1667"],
        "fit an MPM": ["fit", "--target", "label", "--method", "mpm", "--model", scratch / "model"],
    }.items():
        for size, table in tables.items():
            usage = run_measured(*line, table, "-q")
            row(task, size, f"{usage.seconds:.1f}", usage.megabytes)
            (scratch / "out.parquet").unlink(missing_ok=True)


def cluster(table: Path) -> None:
    header("30 million rows, on two workers of one thread", ["Method", "Seconds", "ARI"])
    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **options) as workers, Client(workers):
        frame = dd.read_parquet(table)
        X = frame[NAMES].to_dask_array(lengths=[10**6] * frame.npartitions)
        truth = frame["label"].compute().to_numpy()[::100]
        for name, model in {
            "MaxMarginClustering": MaxMarginClustering(K, random_state=0),
            "dask-ml KMeans": KMeans(K, random_state=0),
        }.items():
            seconds, labels = timed(partial(lambda m: m.fit(X).labels_.compute(), model))
            row(name, f"{seconds:.0f}", f"{ari(truth, labels[::100]):.3f}")


if __name__ == "__main__":
    parts = sys.argv[1:] or ["command", "cluster"]
    with tempfile.TemporaryDirectory() as name:
        tables = {size: write_table(Path(name, f"{size}M"), size) for size in (3, 30)}
        if "command" in parts:
            command(tables, Path(name))
        if "cluster" in parts:
            cluster(tables[30])
