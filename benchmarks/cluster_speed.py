"""How fast is MaxMarginClustering beside its peers, and how near is it to the machine's limits?"""

import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from cluster_peers import Clusterer, faiss_k_means, k_means, spectral_knn
from cluster_quality import ours
from common import header, load_classes, peak_growth, resample, row, run_parts, timed
from paper_sets import newsgroups
from quality_sets import topic
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score as ari
from threadpoolctl import threadpool_limits

from maxmargin import MaxMarginClustering
from maxmargin.cluster.geometry.far_rows import Cover
from maxmargin.cluster.geometry.graph import Graph
from maxmargin.cluster.geometry.spectrum import find_moments
from maxmargin.kernels.centres import Points
from maxmargin.kernels.row_search import nearest_others
from maxmargin.rows.moments import Moments
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Chain, Node, Quadratic
from maxmargin.scoring.winners import Winners

SEEDS = range(5)


def satellite(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, labels = load_classes("satellite")
    X, origins = resample(X, n_rows, noise=0.01)
    return X, labels[origins]


def banking(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, labels = topic("banking77")
    X, origins = resample(X, n_rows, noise=0.01)
    return X, labels[origins]


def mnist() -> tuple[np.ndarray, np.ndarray]:
    X, labels = load_classes("mnist")
    return X.astype(np.float32), labels


def ours_counting(X: np.ndarray, _: int, seed: int) -> np.ndarray:
    return ours(X, "auto", seed)


def evoc_counting(X: np.ndarray, _: int, seed: int) -> np.ndarray:
    """Its noise counts as one cluster. The median time leaves out its first, compiling, run."""
    from evoc import EVoC

    return EVoC(random_state=seed).fit_predict(X)


def k_means_once(X: np.ndarray, k: int, seed: int) -> np.ndarray:
    return KMeans(k, n_init=1, random_state=seed).fit_predict(X)


def compare(
    problem: str, X: np.ndarray, y: np.ndarray, peers: dict[str, Clusterer], own: Clusterer = ours
) -> None:
    """The methods take turns, so that a slow spell of the machine falls on all of them."""
    k, methods = len(np.unique(y)), [own, *peers.values()]
    runs = [[timed(partial(method, X, k, seed)) for method in methods] for seed in SEEDS]
    seconds = np.median([[time for time, _ in run] for run in runs], axis=0)
    scores = np.mean([[100 * ari(y, found) for _, found in run] for run in runs], axis=0)
    for i, name in enumerate(peers, start=1):
        mine, theirs = ((f"{seconds[j]:.2f}", f"{scores[j]:.1f}") for j in (0, i))
        row(problem, *mine, name, *theirs, f"{seconds[0] / seconds[i]:.2f}")


def against_peers() -> None:
    once, faiss = {"KMeans, one start": k_means_once}, {"faiss": faiss_k_means}
    header(
        "Median seconds and mean ARI of five seeds",
        ["Problem", "Seconds", "ARI", "Peer", "Its seconds", "Its ARI", "Time ratio"],
    )
    compare("satellite, 1M × 36", *satellite(1_000_000), faiss | once)
    compare("banking77, 200,000 × 384", *banking(200_000), faiss | once)
    for k in (200, 1000):
        X, y = make_blobs(100_000, 20, centers=k, random_state=0)
        compare(f"{k} blobs, 100,000 × 20", X, y, faiss | once)
    compare("MNIST, 70,000 × 784", *mnist(), faiss | once)
    compare("MNIST, with no count given", *mnist(), {"EVōC": evoc_counting}, ours_counting)
    X, y = load_classes("pendigits", rows=slice(10_000))
    compare("pendigits, 10,000 × 16", X, y, {"Spectral, kNN": spectral_knn})
    compare("newsgroups, sparse", *newsgroups(), {"KMeans, ten starts": k_means})


def on_one_and_two(k: int, X: np.ndarray) -> np.ndarray:
    """Return the median seconds of a fit on one thread, and on two."""
    models = [MaxMarginClustering(k, n_jobs=n, random_state=0) for n in (1, 2)]
    runs = [[timed(partial(model.fit, X))[0] for model in models] for _ in range(7)]
    return np.median(runs, axis=0)


def growth() -> None:
    X, make = satellite(1_000_000)[0], partial(MaxMarginClustering, 6, random_state=0)
    memory = peak_growth(partial(make().fit, X))
    print(f"\nPeak memory beyond 1M rows: {memory:.0f} MB")
    runs = [[timed(partial(make(n_jobs=n).fit_predict, X)) for n in (1, 2)] for _ in range(21)]
    one, two = np.median([[time for time, _ in run] for run in runs], axis=0)
    is_same = np.array_equal(runs[0][0][1], runs[0][1][1])
    print(f"Two threads: {one / two:.2f} times as fast as one. Same labels: {is_same}")
    bounded = timed(partial(make(min_size=0.15, max_size=0.18).fit, X), 3)[0]
    print(f"Sizes within 15% to 18%: {bounded / two:.2f} times the time")
    alone, both = on_one_and_two(6, satellite(10_000_000)[0])
    print(f"Ten times the rows: {both / two:.1f} times the time")
    print(f"Two threads on those: {alone / both:.2f} times as fast as one")
    alone, both = on_one_and_two(10, mnist()[0])
    print(f"Two threads on MNIST: {alone / both:.2f} times as fast as one")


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


def hot_loops() -> dict[str, tuple[Callable, int, int, type]]:
    """Return each loop's call on 4096 rows, and a row's operations, bytes and arithmetic."""
    X, (wide, _) = satellite(4096)[0], topic("banking77")
    (n, d), wide = X.shape, wide[np.arange(4096) % len(wide)]
    rng, points = np.random.default_rng(0), X.astype(float)

    def assigning(rows: np.ndarray, rank: int, scorer: Node) -> Callable:
        axes = Affine(np.linalg.qr(rng.normal(size=(rows.shape[1], rank))).Q, np.zeros(rank))
        return partial(Winners(chain(axes, scorer)), rows)

    def linear(rank: int, k: int) -> Node:
        return Affine(rng.normal(size=(rank, k)), np.zeros(k))

    shares = np.full(n, 1 / n)
    graph = Graph.of(nearest_others(points, 15, 1), shares)
    cover = Cover.of(Sample(points, shares, np.ones(n, int)), Chain(), 32, 0)
    gaussians = Quadratic(points[:6], rng.normal(size=(6, d, d)), np.zeros(6))
    return {
        "assigning by 6 centres": (
            assigning(X, d, linear(d, 6)),
            2 * d * 6,
            4 * d,
            np.float32,
        ),
        "by 1000 centres": (
            assigning(X, d, linear(d, 1000)),
            2 * d * 1000,
            4 * d,
            np.float32,
        ),
        "by 6 Gaussians": (assigning(X, d, gaussians), 2 * d * d * 6, 4 * d, np.float32),
        "384 columns by 77 planes": (
            assigning(wide, 100, linear(100, 77)),
            2 * 384 * 77,
            4 * 384,
            np.float32,
        ),
        "the search for far rows, with 32 balls": (
            partial(cover.find_far_rows, ArraySource(X, n_jobs=1), cover.place(points[:200]), 8),
            2 * d * 32,
            4 * d,
            np.float32,
        ),
        "the nearest of 200 centres, in k-means": (
            partial(Points(points).nearest, points[:200]),
            2 * d * 200,
            4 * d,
            np.float32,
        ),
        "a step of smoothing on the graph": (
            partial(graph.smooth, points, 1),
            2 * d * graph.links.nnz // n,
            4 * d + 8 * graph.links.nnz // n,
            np.float32,
        ),
        "the covariance of 384 columns": (
            partial(find_moments, wide.astype(float), np.zeros(384), shares, np.float32, 1),
            384 * 385,
            8 * 384,
            np.float32,
        ),
        "15 neighbours among 2048 nearby rows": (
            partial(nearest_others, points, 15, 1, is_rough=True),
            2 * d * 2048,
            8 * d,
            np.float32,
        ),
        "class moments": (partial(Moments.of, points), d * (d + 1), 8 * d, np.float64),
    }


def limits() -> None:
    """Set each loop, on one block and one thread, against the time of its products alone."""
    header(
        "Nanoseconds a row, of 36 columns unless stated",
        ["Loop", "Measured", "Product limit", "Memory limit", "Times the larger"],
    )
    with threadpool_limits(1):
        speed, peaks = 4e8 / timed(np.ones(50_000_000).max, 5)[0], {}  # bytes a second
        for dtype in (np.float32, np.float64):
            multiply = partial(np.matmul, *np.ones((2, 1500, 1500), dtype))
            peaks[dtype] = 2 * 1500**3 / min(timed(multiply)[0] for _ in range(5))
        for name, (loop, operations, size, dtype) in hot_loops().items():
            seconds = timed(loop, 50)[0] / 4096, operations / peaks[dtype], size / speed
            times = 1e9 * np.array(seconds)
            row(name, *times.round().astype(int), f"{times[0] / times[1:].max():.1f}")
    single, double = (peak / 1e9 for peak in peaks.values())
    print(f"\n{single:.0f} GFLOP/s in float32, {double:.0f} in float64, {speed / 1e9:.0f} GB/s")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "Graph is not fully connected")
    run_parts(growth, first_fit, against_peers, limits)
