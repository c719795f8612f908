"""How fast is MaxMarginClustering beside k-means, and how does it grow with the rows?"""

from functools import partial

import numpy as np
from common import header, load_table, peak_growth, resample, row, timed
from k_means_constrained import KMeansConstrained
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.preprocessing import minmax_scale

from maxmargin import MaxMarginClustering


def large_table() -> None:
    satellite, labels = load_table("satellite")
    X, origins = resample(minmax_scale(satellite), 1_000_000, noise=0.01)
    ours = MaxMarginClustering(6, random_state=0)
    memory = peak_growth(partial(ours.fit, X))  # The first fit, so it includes loading Numba.
    header("Satellite, resampled to 1M × 36 float32, k = 6", ["Method", "Seconds", "ARI"])
    seconds = {}
    for name, model in {
        "MaxMarginClustering": ours,
        "the same, sizes within 15% to 18%": MaxMarginClustering(
            6, min_size=0.15, max_size=0.18, random_state=0
        ),
        "KMeans(n_init=10)": KMeans(6, n_init=10, random_state=0),
        "KMeans(n_init=1)": KMeans(6, n_init=1, random_state=0),
    }.items():
        seconds[name], found = timed(partial(model.fit_predict, X), 3)
        row(name, f"{seconds[name]:.2f}", f"{ari(labels[origins], found):.3f}")
    base = seconds["MaxMarginClustering"]
    print(f"\nTime against KMeans(n_init=10): {base / seconds['KMeans(n_init=10)']:.2f}")
    print(f"Peak memory beyond the data: {memory:.0f} MB")
    X, _ = resample(minmax_scale(satellite), 10_000_000, noise=0.01)
    print(f"Ten times the rows: {timed(partial(ours.fit, X))[0] / base:.1f} times the time")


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
    large_table()
    size_bounds()
