"""How much faster is this code than an earlier commit's? Name the commit, in a clone."""

import io
import os
import subprocess
import sys
import tarfile
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from cluster_speed import mnist
from common import data_path, header, row, timed

ROOT = Path(__file__).parents[1]
TABLES = {"credit_data": "Status", "wa_churn": "churn", "deliveries": "time_to_delivery"}
FIT = """
import sys, time
import numpy as np
from sklearn.metrics import adjusted_rand_score
from maxmargin import MaxMarginClustering
X, y = (np.load(f"{sys.argv[1]}/{name}.npy") for name in "Xy")
MaxMarginClustering(10, random_state=0).fit(X)
start = time.perf_counter()
labels = MaxMarginClustering(10, random_state=int(sys.argv[2])).fit_predict(X)
print(time.perf_counter() - start, 100 * adjusted_rand_score(y, labels))
"""


def python(source: Path, *arguments: object) -> str:
    line, path = [sys.executable, *map(str, arguments)], {"PYTHONPATH": str(source)}
    done = subprocess.run(line, env=os.environ | path, check=True, capture_output=True, text=True)
    return done.stdout


def compare(sources: list[Path], folder: Path) -> None:
    """The two take turns. A median of five leaves out a first run that compiles."""
    header("Median seconds", ["Task", "Now", "Then", "Times as fast"])
    for name, array in zip("Xy", mnist(), strict=True):
        np.save(folder / name, array)
    runs = [[python(s, "-c", FIT, folder, seed).split() for s in sources] for seed in range(5)]
    seconds, scores = np.array(runs, float).T
    now, then = np.median(seconds, axis=1)
    task = "MNIST, at an ARI of {:.1f} against {:.1f}".format(*scores.mean(axis=1))
    row(task, f"{now:.2f}", f"{then:.2f}", f"{then / now:.2f}")
    for name, target in TABLES.items():
        line = "fit", data_path(f"raw/{name}.csv.gz"), "--target", target, "--model", folder / "m"
        calls = [partial(python, source, "-m", "maxmargin", *line) for source in sources]
        now, then = np.median([[timed(call)[0] for call in calls] for _ in range(5)], axis=0)
        row(f"`fit` on {name}", f"{now:.1f}", f"{then:.1f}", f"{then / now:.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        packed = subprocess.check_output(["git", "archive", sys.argv[1], "src"], cwd=ROOT)
        with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
            archive.extractall(scratch, filter="data")
        compare([ROOT / "src", Path(scratch, "src")], Path(scratch))
