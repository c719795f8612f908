"""How fast is MaxMarginClustering beside its peers, and how near is it to the machine's limits?"""

import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
from common import header, load_classes, load_table, peak_growth, resample, row, timed
from k_means_constrained import KMeansConstrained
from paper_sets import newsgroups
from sklearn.cluster import KMeans, SpectralClustering
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import minmax_scale
from threadpoolctl import threadpool_limits

from maxmargin import MaxMarginClustering
from maxmargin.cluster.automatic.projection import Projection
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.rows.moments import Moments
from maxmargin.scoring.nodes import Quadratic

SEEDS = range(5)


def satellite(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, labels = load_classes("satellite")
    X, origins = resample(X, n_rows, noise=0.01)
    return X, labels[origins]


def compare(problem: str, X: np.ndarray, y: np.ndarray, peers: dict[str, partial]) -> None:
    """The methods take turns, so that a slow spell of the machine falls on all of them."""
    k, makers = len(np.unique(y)), [MaxMarginClustering, *peers.values()]
    runs = [
        [timed(partial(make(k, random_state=s).fit_predict, X)) for make in makers] for s in SEEDS
    ]
    ours, *theirs = np.mean(
        [[(time, ari(y, found)) for time, found in run] for run in runs], axis=0
    )
    for name, peer in zip(peers, theirs, strict=True):
        row(
            problem,
            f"{ours[0]:.2f}",
            f"{ours[1]:.3f}",
            f"`{name}`",
            f"{peer[0]:.2f}",
            f"{peer[1]:.3f}",
            f"{ours[0] / peer[0]:.2f}",
        )


def against_peers() -> None:
    once, ten = ({f"KMeans(n_init={n})": partial(KMeans, n_init=n)} for n in (1, 10))
    header(
        "Mean of five seeds",
        ["Problem", "Seconds", "ARI", "Peer", "Its seconds", "Its ARI", "Time ratio"],
    )
    compare("satellite, 1M × 36", *satellite(1_000_000), once | ten)
    X, y = load_classes("mnist")
    compare("MNIST, 70,000 × 784", X.astype(np.float32), y, once)
    spectral = partial(SpectralClustering, affinity="nearest_neighbors")
    compare(
        "pendigits, 10,000 × 16",
        *load_classes("pendigits", rows=slice(10_000)),
        {"SpectralClustering, kNN": spectral},
    )
    compare("newsgroups, sparse", *newsgroups(), ten)


def growth() -> None:
    X, make = satellite(1_000_000)[0], partial(MaxMarginClustering, 6, random_state=0)
    memory = peak_growth(partial(make().fit, X))
    print(f"\nPeak memory beyond 1M rows, loading Numba included: {memory:.0f} MB")
    runs = [[timed(partial(make(n_jobs=n).fit_predict, X)) for n in (1, 2)] for _ in range(21)]
    one, two = np.median([[time for time, _ in run] for run in runs], axis=0)
    is_same = np.array_equal(runs[0][0][1], runs[0][1][1])
    print(f"Two threads: {one / two:.2f} times as fast as one. Same labels: {is_same}")
    bounded = timed(partial(make(min_size=0.15, max_size=0.18).fit, X), 3)[0]
    print(f"Sizes within 15% to 18%: {bounded / two:.2f} times the time")
    X = satellite(10_000_000)[0]
    print(f"Ten times the rows: {timed(partial(make().fit, X))[0] / two:.1f} times the time")


def first_fit() -> None:
    def script(module: str, name: str) -> float:
        code = f"from {module} import {name}; from sklearn.datasets import load_iris; "
        code += f"{name}(3).fit(load_iris().data)"
        with tempfile.TemporaryDirectory() as empty:
            line, settings = [sys.executable, "-c", code], os.environ | {"NUMBA_CACHE_DIR": empty}
            return timed(partial(subprocess.run, line, env=settings, check=True))[0]

    runs = [
        (script("maxmargin", "MaxMarginClustering"), script("sklearn.cluster", "KMeans"))
        for _ in range(7)
    ]
    ours, theirs = np.median(runs, axis=0)
    print(f"A new process, 150 rows: {ours:.2f} s, against {theirs:.2f} s: {ours / theirs:.2f}")


def limits() -> None:
    """Set each loop, on one block and one thread, against the time of its products alone."""
    rng, n, d, m, k = np.random.default_rng(0), 4096, 36, 384, 6
    X, roots = minmax_scale(load_table("satellite")[0])[:n], rng.normal(size=(k, d, d))
    search = LandmarkSearch(X[:m] + 0.01)
    loops = {
        "nearest landmarks": (partial(search.nearest, X, 3), 2 * (d + 1) * m, np.float32),
        "Gaussian scores": (
            partial(Quadratic(X[:k], roots, X[0, :k]), X),
            2 * k * d * d,
            float,
        ),
        "projection": (partial(Projection(X[0], roots[0], X[1]).tree, X), 2 * d * d, float),
        "class moments": (partial(Moments.of, X), d * (d + 1), float),
    }
    header(
        "Nanoseconds a row of 36 columns",
        ["Loop", "Measured", "Product limit", "Memory limit", "Times the larger"],
    )
    with threadpool_limits(1):
        speed = 4e8 / timed(np.ones(50_000_000).max, 5)[0]  # bytes a second
        for name, (loop, operations, dtype) in loops.items():
            square = np.ones((1500, 1500), dtype)
            peak = (
                2
                * 1500**3
                / min(timed(partial(np.matmul, square, square + 1))[0] for _ in range(5))
            )
            times = 1e9 * np.array([timed(loop, 200)[0] / n, operations / peak, 8 * d / speed])
            row(name, *times.round().astype(int), f"{times[0] / times[1:].max():.1f}")
            print(f"({peak / 1e9:.0f} GFLOP/s, {speed / 1e9:.0f} GB/s)", file=sys.stderr)


def size_bounds() -> None:
    X, labels = load_table("pendigits")
    X = minmax_scale(X)
    header("Pendigits, k = 10, sizes 1000 to 1200, mean of 5 seeds", ["Method", "Seconds", "ARI"])
    means = []
    for name, make in {
        "MaxMarginClustering": partial(MaxMarginClustering, min_size=1000, max_size=1200),
        "KMeansConstrained(n_init=1)": partial(
            KMeansConstrained, size_min=1000, size_max=1200, n_init=1
        ),
    }.items():
        runs = [timed(partial(make(10, random_state=seed).fit_predict, X)) for seed in range(5)]
        seconds, score = np.mean([(time, ari(labels, found)) for time, found in runs], axis=0)
        row(name, f"{seconds:.2f}", f"{score:.3f}")
        means.append(seconds)
    print(f"\n{means[1] / means[0]:.1f} times as fast")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    growth()
    first_fit()
    against_peers()
    limits()
    size_bounds()
