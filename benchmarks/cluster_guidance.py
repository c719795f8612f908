"""Do known labels and views help as they should?"""

import warnings

import numpy as np
import pandas as pd
from common import accuracy, header, row
from joblib import Parallel, delayed
from quality_sets import CHECKING, DESIGN, TOYS
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.semi_supervised import LabelSpreading
from sklearn.svm import SVC

from maxmargin import MaxMarginClustering, MultipleKernelClustering

SEEDS = range(3)


def with_known_rows(X: np.ndarray, y: np.ndarray) -> pd.Series:
    """Return each method's accuracy on the other rows, given five of each class."""
    warnings.simplefilter("ignore")
    classes, y = np.unique(y, return_inverse=True)
    flat = TruncatedSVD(100, random_state=0).fit_transform(X) if sparse.issparse(X) else X
    k, runs = len(classes), []
    for seed in SEEDS:
        rng, pins = np.random.default_rng(seed), np.full(len(y), -1)
        for label in range(k):
            pins[rng.permutation(np.flatnonzero(y == label))[:5]] = label
        centres = [flat[pins == label].mean(axis=0) for label in range(k)]
        found = {
            "Ours": MaxMarginClustering(k, random_state=seed).fit_predict(X, known_labels=pins),
            "SVC": SVC().fit(flat[pins >= 0], y[pins >= 0]).predict(flat),
            "LabelSpreading": LabelSpreading("knn", n_neighbors=10, alpha=0.9)
            .fit(flat, pins)
            .transduction_,
            "Seeded k-means": KMeans(k, init=np.array(centres), n_init=1).fit_predict(flat),
        }
        runs.append(
            {name: 100 * np.mean((labels == y)[pins < 0]) for name, labels in found.items()}
        )
    return pd.DataFrame(runs).mean()


def known_labels() -> None:
    header(
        "Mean accuracy with five known rows a class",
        ["Group", "Ours", "SVC", "LabelSpreading", "Seeded k-means"],
    )
    for name, group in {"design": DESIGN, "checking": CHECKING}.items():
        scores = Parallel(-1)(delayed(with_known_rows)(*load()) for load in group.values())
        row(name, *pd.DataFrame(scores).mean().round(1))


def views() -> None:
    header(
        "Accuracy of one view, and of it among four of noise",
        ["Set", "Alone", "Among noise", "Its weight"],
    )
    sets = {
        name: DESIGN[name] for name in ("iris", "breast", "vote", "optdigits 03689", "waveform 1-2")
    }
    for name, load in (sets | {"wine": CHECKING["wine"], "moons": TOYS["moons 3000"]}).items():
        (X, y), runs = load(), []
        for seed in SEEDS:
            rng, n, k = np.random.default_rng(seed), len(y), len(np.unique(y))
            parts = [
                X,
                rng.integers(2, size=(n, 1)),
                10 * rng.normal(size=(n, 5)),
                rng.normal(size=(n, 2)),
                rng.random((n, 8)),
            ]
            edges = np.cumsum([0, *(part.shape[1] for part in parts)])
            model = MultipleKernelClustering(
                k, views=list(map(slice, edges[:-1], edges[1:])), random_state=seed
            )
            found = (
                MaxMarginClustering(k, random_state=seed).fit_predict(X),
                model.fit_predict(np.hstack(parts)),
            )
            runs.append(
                [*(100 * accuracy(y, labels) for labels in found), model.kernel_weights_[0]]
            )
        row(name, *np.mean(runs, axis=0).round(2))


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    views()
    known_labels()
