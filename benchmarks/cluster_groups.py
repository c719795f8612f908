"""Rare groups, very many small ones, every row in the graph, precomputed input and much noise.

Name some of rare, duplicates, texts, recall, every_row, million, matrices, graphs and noise to run
only those.
"""

import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from cluster_peers import leiden_of_graph, without_noise
from cluster_unknown import SEEDS, fit, hdbscan
from common import header, peak_growth, row, run_parts, timed
from group_sets import (
    boxes,
    communities,
    fashion,
    hot_spots,
    planted_texts,
    rare_groups,
    records,
    small_groups,
)
from joblib import Parallel, delayed
from quality_sets import WIDE
from sklearn.cluster import AgglomerativeClustering
from sklearn.datasets import make_blobs
from sklearn.decomposition import PCA
from sklearn.metrics import adjusted_rand_score, f1_score, pairwise_distances
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

from maxmargin.kernels.row_search import nearest_others


def ari(y: np.ndarray, labels: np.ndarray) -> float:
    return 100 * adjusted_rand_score(y[y >= 0], labels[y >= 0])


def count_found(y: np.ndarray, labels: np.ndarray) -> int:
    """Return how many of the groups share 95% of their rows with a cluster, and it with them."""
    sizes, found = np.bincount(labels), 0
    for own in np.split(labels[np.argsort(y, kind="stable")], np.bincount(y).cumsum()[:-1]):
        names, shared = np.unique(own, return_counts=True)
        found += shared.max() >= 0.95 * max(len(own), sizes[names[shared.argmax()]])
    return found


def rare() -> None:
    header("Groups found, and ARI", ["Rows", "Groups", "With the count", "Without"])
    for name, make in {
        "20,000 × 10": partial(rare_groups, 20_000, 10),
        "20,000 × 100": partial(rare_groups, 20_000, 100),
        "5 million × 10": partial(rare_groups, 5_000_000, 10),
        "boxes": boxes,
        "small groups": small_groups,
    }.items():
        runs = []
        for seed in SEEDS:
            X, y = make(seed)
            found = [fit(X, k, seed).labels_ for k in (int(y.max()) + 1, "auto")]
            runs.append([[count_found(y, labels), ari(y, labels)] for labels in found])
        row(name, y.max() + 1, *(f"{n:.1f}; {score:.1f}" for n, score in np.mean(runs, axis=0)))


def duplicates() -> None:
    header("ARI by cosine", ["Set", "Given", "Ours", "Dense average linkage"])
    for name in ("citations", "products"):
        X, y = records(name)
        for k, threshold in [(int(y.max()) + 1, None), (None, 0.5)]:
            ours = fit(X, k, 0, metric="cosine", distance_threshold=threshold).labels_
            peer = AgglomerativeClustering(
                k, metric="cosine", linkage="average", distance_threshold=threshold
            )
            theirs = peer.fit_predict(X.toarray())
            row(name, k or threshold, f"{ari(y, ours):.1f}", f"{ari(y, theirs):.1f}")


def measured(run: Callable[[], np.ndarray], y: np.ndarray) -> list[str]:
    results = []
    peak = peak_growth(lambda: results.append(timed(run)))
    ((seconds, labels),) = results
    return [f"{seconds:.1f}", f"{peak:.0f}", labels.max() + 1, f"{ari(y, labels):.1f}"]


def texts() -> None:
    X, y = planted_texts(200_000)
    header(f"200,000 texts in {y.max() + 1} groups", ["Given", "Seconds", "MB", "Count", "ARI"])
    for k, threshold in [(None, 0.5), (int(y.max()) + 1, None)]:
        run = partial(fit, X, k, 0, metric="cosine", distance_threshold=threshold)
        row(k or threshold, *measured(lambda run=run: run().labels_, y))


def blobs(n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    X, y = make_blobs(n_rows, 50, centers=30, center_box=(-1.5, 1.5), random_state=0)
    return X.astype(np.float32), y


def recall() -> None:
    header("Share of the 15 nearest rows that are found", ["Rows", "Recall", "Of the nearest"])
    for name, X in {
        "Fashion-MNIST in 40 components": PCA(40, random_state=0).fit_transform(fashion()[0]),
        "200,000 rows of Gaussians in 50 columns": blobs(200_000)[0],
        "200,000 texts": planted_texts(200_000)[0],
    }.items():
        found, step = nearest_others(X, 15, None).distances, X.shape[0] // 1000
        truth = NearestNeighbors(n_neighbors=16).fit(X).kneighbors(X[::step])[0][:, 1:] ** 2
        shares = [
            (found[::step, :n] <= 1.0001 * truth[:, n - 1 : n] + 1e-9).mean() for n in (15, 1)
        ]
        row(name, *np.round(shares, 2))


def every_row() -> None:
    from evoc import EVoC

    X, y = fashion()
    methods = {
        "Ours, k = 10": lambda X, seed: fit(X, 10, seed, sample_size="all").labels_,
        "Ours, auto": lambda X, seed: fit(X, "auto", seed, sample_size="all").labels_,
        "EVōC, about 10": lambda X, s: EVoC(approx_n_clusters=10, random_state=s).fit_predict(X),
        "EVōC": lambda X, seed: EVoC(random_state=seed).fit_predict(X),
    }
    header("Fashion-MNIST, with every row in the graph", ["Method", "Seconds", "ARI"])
    points = PCA(40, random_state=0).fit_transform(X)
    for name, method in methods.items():
        runs = [timed(partial(method, X, seed)) for seed in SEEDS]
        scores = [ari(y, without_noise(points, labels)) for _, labels in runs]
        row(name, f"{np.median([seconds for seconds, _ in runs]):.1f}", f"{np.mean(scores):.1f}")


def million() -> None:
    """The peer gets our own neighbour search, which is quicker than an exact one."""

    def leiden(X: np.ndarray) -> np.ndarray:
        import igraph

        ends = nearest_others(X, 15, None).indices
        graph = igraph.Graph(len(X), np.c_[np.arange(len(X)).repeat(15), ends.ravel()])
        return np.array(graph.community_leiden("modularity").membership)

    header("30 Gaussians in 50 columns", ["Rows", "Method", "Seconds", "MB", "Count", "ARI"])
    for n_rows in (250_000, 1_000_000):
        X, y = blobs(n_rows)
        ours = partial(fit, X, "auto", 0, sample_size="all")
        row(n_rows, "Ours", *measured(lambda ours=ours: ours().labels_, y))
    row(n_rows, "Leiden", *measured(partial(leiden, X), y))


def from_matrices(load: Callable) -> list[float]:
    X, y = load()
    k, distances = int(y.max()) + 1, pairwise_distances(X.astype(np.float32))
    given = {"metric": "precomputed"}
    inputs = [(X, {}), (distances, given), (kneighbors_graph(X, 15, mode="distance"), given)]
    return [
        np.mean([ari(y, fit(rows, count, seed, **options).labels_) for seed in SEEDS])
        for count in (k, "auto")
        for rows, options in inputs
    ]


def matrices() -> None:
    kinds = ["rows", "distances", "15 neighbours"]
    header("The wide group", ["Set", *kinds, *(f"{kind}, auto" for kind in kinds)])
    table = Parallel(-1)(delayed(from_matrices)(load) for load in WIDE.values())
    for name, scores in zip([*WIDE, "Mean"], [*table, np.mean(table, axis=0)], strict=True):
        row(name, *np.round(scores, 1))


def on_graph(case: tuple, seed: int) -> list[float]:
    links, y = communities(*case, seed)
    found = [fit(links, k, seed, kernel="precomputed").labels_ for k in (case[1], "auto")]
    return [ari(y, labels) for labels in [*found, leiden_of_graph(links, None, seed)]]


def graphs() -> None:
    header("Planted graphs", ["Nodes, communities, degree, mixing", "Given", "Auto", "Leiden"])
    cases = [(2000, 8, 10, 0.3), (2000, 8, 20, 0.55), (5000, 30, 8, 0.2), (5000, 30, 16, 0.5)]
    cases += [(20_000, 100, 12, 0.4), (20_000, 10, 8, 0.4)]
    table = [np.mean(Parallel(-1)(delayed(on_graph)(c, s) for s in SEEDS), axis=0) for c in cases]
    for name, scores in zip([*cases, "Mean"], [*table, np.mean(table, axis=0)], strict=True):
        row(name, *np.round(scores, 1))


def on_noise(share: float, n_columns: int, seed: int) -> list[float]:
    X, y = hot_spots(share, n_columns, seed)
    found = [fit(X, "auto", seed, outliers="auto").labels_, hdbscan(X, least=100)]
    return [f1_score(y < 0, labels < 0) for labels in found]


def noise() -> None:
    header("F1 of the noise", ["Columns", "Noise", "Ours", "HDBSCAN, 100"])
    for case in [(0.1, 2), (0.3, 2), (0.6, 2)]:
        scores = Parallel(-1)(delayed(on_noise)(*case, seed) for seed in SEEDS)
        row(*case[::-1], *np.mean(scores, axis=0).round(3))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(rare, duplicates, texts, recall, every_row, million, matrices, graphs, noise)
