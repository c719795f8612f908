"""How much longer does each estimator's first fit take, while its loops are compiled?

Name some fits to run only those.
"""

import os
import subprocess
import sys
import tempfile

from common import header, row

SETUP = """
import time, warnings
import numpy as np
from scipy import sparse
from sklearn.datasets import make_blobs
import maxmargin as mm
warnings.simplefilter("ignore")
rng = np.random.default_rng(0)
X, y = make_blobs(30_000, 20, centers=40, cluster_std=4, random_state=0)
many = make_blobs(5000, 20, centers=100, cluster_std=4, random_state=0)
places, load, two, target = X[:5000, :2], rng.gamma(2, size=5000), y % 2, np.sin(X[:, 0] / 5)
columns = rng.integers(50_000, size=(9000, 8))[rng.integers(9000, size=45_000)].ravel()
words = sparse.csr_array((rng.random(columns.size), (np.arange(columns.size) // 8, columns)))
"""
FITS = {
    "MaxMarginClustering": "MaxMarginClustering('auto').fit(X)",
    "with outliers and sizes": "MaxMarginClustering(40, outliers='auto', min_size=0.02).fit(X)",
    "with connected loads": (
        "MaxMarginClustering(12, max_load=load.sum() / 11.5, connected=True).fit(places, load=load)"
    ),
    "with the graph kernel": "MaxMarginClustering(40, kernel='graph', min_size=0.024).fit(X)",
    "of 45,000 sparse rows": "MaxMarginClustering(distance_threshold=1.0).fit(words)",
    "MultipleKernelClustering": "MultipleKernelClustering(5).fit(X)",
    "SVRMMC": "SVRMMC().fit(X[:5000])",
    "SVRMMC, sparse rows": "SVRMMC(kernel='linear').fit(words[:3000])",
    "SVRMMC, as printed": "SVRMMC(variant='paper').fit(X[:500])",
    "SVRMKC": "SVRMKC().fit(X[:2000])",
    "SVRM3C": "SVRM3C(3).fit(X[:2000])",
    "SparseKernelSVR": "SparseKernelSVR().fit(X[:5000], target[:5000])",
    "LocalSVR": "LocalSVR().fit(X, target)",
    "M4, 2 classes": "MaxiMinMarginClassifier().fit(X, two)",
    "M4, 40 classes": "MaxiMinMarginClassifier().fit(X[:4000], y[:4000])",
    "M4, 100 classes": "MaxiMinMarginClassifier().fit(*many)",
    "MPMClassifier, 40 classes": "MPMClassifier().fit(X, y)",
    "MEMPM, graph kernel": "MinimumErrorMPMClassifier(kernel='graph').fit(X, two)",
}


def seconds_of(fit: str, cache: str) -> float:
    code = f"{SETUP}\nstart = time.perf_counter()\nmm.{fit}\nprint(time.perf_counter() - start)"
    settings = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", code], env=settings))


if __name__ == "__main__":
    header("Seconds in a new process", ["Fit", "Empty cache", "Warm cache", "Difference"])
    for name in sys.argv[1:] or FITS:
        with tempfile.TemporaryDirectory() as folder:
            cold, warm = (seconds_of(FITS[name], folder) for _ in range(2))
        row(name, f"{cold:.1f}", f"{warm:.1f}", f"{cold - warm:.1f}")
