"""Are groups within sizes and capacities as compact as the peer's, and how fast are they found?

Name "equal", "capacities", "pendigits" or "million" to run only those. The maps go to build/.
"""

import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from common import header, load_classes, peak_growth, row, run_parts, timed
from k_means_constrained import KMeansConstrained
from places import CAPACITATED, airports, instance, sum_of_squares, towns
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari

from maxmargin import MaxMarginClustering

SEEDS = range(3)


def both(k: int, low: int, high: int, seed: int) -> list:
    return [
        MaxMarginClustering(k, min_size=low, max_size=high, random_state=seed),
        KMeansConstrained(k, size_min=low, size_max=high, n_init=1, random_state=seed),
    ]


def draw(maps: dict[str, tuple[np.ndarray, np.ndarray]], name: str) -> None:
    figure, axes = plt.subplots(2, -(-len(maps) // 2), figsize=(18, 10), layout="constrained")
    for ax, (title, (X, labels)) in zip(axes.ravel(), maps.items(), strict=False):
        colours = np.random.default_rng(0).random((labels.max() + 1, 3))
        ax.scatter(*X.T, c=colours[labels], s=8)
        ax.set_title(title)
    Path("build").mkdir(exist_ok=True)
    figure.savefig(f"build/{name}.png", dpi=80)


def equal() -> None:
    problems = {f"airports, k = {k}": (airports(), k) for k in (8, 50, 200)}
    problems |= {"doni7, k = 30": (instance("doni7")[0], 30), "uneven towns, k = 30": (towns(), 30)}
    both(5, 240, 240, 0)[0].fit(towns())  # This loads the compiled loops.
    header(
        "Equal groups: the sum of squares against the peer's",
        ["Problem", "Mean", "Worst seed", "Seconds", "The peer's", "Times as fast"],
    )
    maps = {}
    for name, (X, k) in problems.items():
        models = [both(k, len(X) // k, -(-len(X) // k), seed) for seed in SEEDS]
        seconds = np.median(
            [[timed(partial(m.fit, X))[0] for m in pair] for pair in models], axis=0
        )
        ours, theirs = np.array([[sum_of_squares(X, m.labels_) for m in pair] for pair in models]).T
        ratios = ours.mean() / theirs.mean(), (ours / theirs).max()
        row(
            name, *(f"{r:.3f}" for r in ratios), *seconds.round(2), f"{seconds[1] / seconds[0]:.1f}"
        )
        maps[name] = X, models[0][0].labels_
    draw(maps, "equal-groups")


def capacities() -> None:
    header(
        "Groups within a capacity",
        ["Instance", "Rows", "Groups", "Fullest", "Sum of squares", "Over KMeans'", "Seconds"],
    )
    maps = {}
    for name, (k, capacity) in CAPACITATED.items():
        X, demand = instance(name)
        models = [MaxMarginClustering(k, max_load=capacity, random_state=seed) for seed in SEEDS]
        seconds = np.median([timed(partial(model.fit, X, load=demand))[0] for model in models])
        fullest = max(np.bincount(model.labels_, demand).max() for model in models) / capacity
        squares = np.mean([sum_of_squares(X, model.labels_) for model in models])
        free = KMeans(k, n_init=10, random_state=0).fit_predict(X)  # It has no capacity to meet.
        against = f"{squares / sum_of_squares(X, free):.3f}"
        row(name, len(X), k, f"{fullest:.1%}", f"{squares:.4g}", against, f"{seconds:.1f}")
        maps[name] = X, models[0].labels_
    draw(maps, "capacities")


def pendigits() -> None:
    X, y = load_classes("pendigits")
    header("Pendigits, k = 10, sizes from 1000 to 1200", ["Method", "Seconds", "ARI"])
    for models in zip(*(both(10, 1000, 1200, seed) for seed in range(5)), strict=True):
        seconds = np.median([timed(partial(model.fit, X))[0] for model in models])
        score = 100 * np.mean([ari(y, model.labels_) for model in models])
        row(type(models[0]).__name__, f"{seconds:.2f}", f"{score:.1f}")


def million() -> None:
    """The points are the airports, resampled with noise of half a degree."""
    rng = np.random.default_rng(0)
    X = rng.choice(airports(), 1_000_000) + 0.5 * rng.normal(size=(1_000_000, 2))
    ours, peer = both(1000, 1000, 1000, 0)[0], KMeans(1000, n_init=1, random_state=0)
    header(
        "A million points in 1000 groups",
        ["Method", "Seconds", "Peak MB", "Sum of squares", "Sizes"],
    )
    for model in ours, peer:
        seconds, megabytes = timed(partial(peak_growth, partial(model.fit, X)))
        sizes, squares = np.bincount(model.labels_), sum_of_squares(X, model.labels_)
        row(
            type(model).__name__,
            f"{seconds:.0f}",
            f"{megabytes:.0f}",
            f"{squares:.4g}",
            f"{sizes.min()} to {sizes.max()}",
        )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "The size bounds split")  # doni7 has repeated points.
    run_parts(equal, capacities, pendigits, million)
