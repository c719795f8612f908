"""Four clusterers on generated shapes, with their times and scores.

python comparison.py OUT.png [ROWS]
"""

import sys
import time
import warnings

import numpy as np
from matplotlib.figure import Figure
from sklearn import datasets
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import StandardScaler

from maxmargin import MaxMarginClustering

n_rows = int(sys.argv[2]) if len(sys.argv) > 2 else 20_000
rng = np.random.default_rng(0)
arm, turn = rng.integers(3, size=n_rows), np.sqrt(rng.uniform(0.05, 1, n_rows))
arms = turn * np.exp(2j * np.pi * (turn + arm / 3))
blobs, blob = datasets.make_blobs(n_rows, centers=3, random_state=170)
SHAPES = [
    datasets.make_moons(n_rows, noise=0.09, random_state=0),
    datasets.make_circles(n_rows, noise=0.07, factor=0.45, random_state=0),
    (np.c_[arms.real, arms.imag] + rng.normal(0, 0.025, (n_rows, 2)), arm),
    (blobs @ [[0.6, -0.6], [-0.4, 0.8]], blob),
    datasets.make_blobs(n_rows, centers=3, cluster_std=[1, 2.5, 0.5], random_state=170),
    datasets.make_blobs(n_rows, centers=3.6 * np.indices((3, 2)).reshape(2, -1).T, random_state=0),
]
METHODS = {
    "maxmargin": lambda k: MaxMarginClustering(k, random_state=0),
    "KMeans": lambda k: KMeans(k, random_state=0),
    "HDBSCAN": lambda k: HDBSCAN(min_cluster_size=n_rows // 200, copy=True),
    "Spectral": lambda k: SpectralClustering(k, affinity="nearest_neighbors", random_state=0),
}

figure = Figure(figsize=(11, 7.4), layout="constrained")
for axes, (name, make) in zip(figure.subplots(4, len(SHAPES)), METHODS.items(), strict=True):
    axes[0].set_ylabel(name, size=14, weight="bold" if name == "maxmargin" else "normal")
    for ax, (X, truth) in zip(axes, SHAPES, strict=True):
        rows, model = StandardScaler().fit_transform(X), make(truth.max() + 1)
        with warnings.catch_warnings(action="ignore"):  # Spectral's graph falls into pieces.
            if ax is axes[0]:  # The first fit also loads code.
                model.fit(rows)
            start, labels = time.perf_counter(), model.fit_predict(rows)
        seconds, score = time.perf_counter() - start, adjusted_rand_score(truth, labels)
        colours = np.array([*(f"C{number}" for number in range(labels.max() + 1)), "lightgrey"])
        ax.scatter(*rows[:4000].T, c=colours[labels[:4000]], s=2, linewidths=0)
        ax.set(xticks=[], yticks=[], xlabel=f"ARI {score:z.2f} in {seconds:.2f} s")
figure.savefig(sys.argv[1], dpi=90)
