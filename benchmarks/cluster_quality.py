"""Does MaxMarginClustering find the published classes better than its peers do, without labels?

The peers' results are kept in build/peers.json, so that a second run measures only ours.
"""

import json
import sys
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import genieclust
import numpy as np
import pandas as pd
from common import header, row
from joblib import Parallel, delayed
from quality_sets import GROUPS, MIXED
from scipy import sparse
from sklearn.cluster import AgglomerativeClustering, KMeans, SpectralClustering
from sklearn.decomposition import TruncatedSVD
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.mixture import GaussianMixture

from maxmargin import MaxMarginClustering
from maxmargin.cluster.automatic.starts import split_directions

SEEDS = range(3)
ABLATIONS = {
    "the Gaussian step": ("choice._DECISIVE", 0.0),
    "the graph as a scorer": ("choice._DECISIVE", np.inf),
    "the graph's starts": ("choice._LEAD", 1e9),
    "merging from more clusters": ("starts._merge", lambda graph, _, k: unmerged(graph, k)),
    "the step for diffuse rows": ("directions.DirectionStep.improve", lambda _, starts: starts[0]),
    "the rule for categories": ("projection._FLAG_SHARE", np.inf),
}


def unmerged(graph: object, k: int) -> np.ndarray:
    return split_directions(graph.spectrum.components, graph.shares, k)


def peers(X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    warnings.simplefilter("ignore")
    k = len(np.unique(y))
    # Three of the peers need dense rows, and get sparse ones in 100 dimensions.
    flat = TruncatedSVD(100, random_state=0).fit_transform(X) if sparse.issparse(X) else X
    gamma = 1.0 if sparse.issparse(X) else 1 / X.var(axis=0).sum()
    seeded = {
        "KMeans": (partial(KMeans, k, n_init=10), X),
        "GaussianMixture": (partial(GaussianMixture, k), flat),
        "Spectral, RBF": (partial(SpectralClustering, k, gamma=gamma, eigen_solver="lobpcg"), X),
        "Spectral, kNN": (partial(SpectralClustering, k, affinity="nearest_neighbors"), X),
    }
    scores = {
        name: np.mean([ari(y, make(random_state=seed).fit_predict(rows)) for seed in SEEDS])
        for name, (make, rows) in seeded.items()
    }
    scores["Ward"] = ari(y, AgglomerativeClustering(k).fit_predict(flat))
    scores["Genie"] = ari(y, genieclust.Genie(n_clusters=k).fit_predict(flat))
    return scores


def ours(X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    k = len(np.unique(y))
    return {
        "Ours": np.mean(
            [ari(y, MaxMarginClustering(k, random_state=s).fit_predict(X)) for s in SEEDS]
        )
    }


def measure(method: object, sets: dict) -> dict[str, dict[str, float]]:
    return dict(
        zip(sets, Parallel(-1)(delayed(method)(*load()) for load in sets.values()), strict=True)
    )


def without(part: str, X: np.ndarray, y: np.ndarray) -> dict[str, float]:
    name, value = ABLATIONS[part]
    with mock.patch(f"maxmargin.cluster.automatic.{name}", value):
        return ours(X, y)


def ablations() -> None:
    groups = ["design", "generated", "shapes"]
    header("Mean ARI with one part taken out", ["Without", *groups])
    for part in ABLATIONS:
        scores = [
            pd.DataFrame(measure(partial(without, part), GROUPS[g])).mean(axis=None) for g in groups
        ]
        row(part, *(f"{100 * score:.1f}" for score in scores))


def main(groups: list[str]) -> None:
    store = Path("build/peers.json")
    store.parent.mkdir(exist_ok=True)
    known, tables = json.loads(store.read_text()) if store.exists() else {}, {}
    for group in groups:
        known |= measure(peers, {n: load for n, load in GROUPS[group].items() if n not in known})
        store.write_text(json.dumps(known))
        found = {name: mine | known[name] for name, mine in measure(ours, GROUPS[group]).items()}
        tables[group] = 100 * pd.DataFrame(found).T
        header(f"ARI on the {group} sets", ["Set", *tables[group]])
        for name, scores in tables[group].iterrows():
            row(name, *scores.round(1))
    every = pd.concat(tables.values())
    header("Mean ARI", ["Group", *every, "Worst against KMeans"])
    for group, table in (
        tables | {"categorical and mixed": every[every.index.isin(MIXED)]}
    ).items():
        leads = table["Ours"] - table["KMeans"]
        row(
            f"{group} ({len(table)})",
            *table.mean().round(1),
            f"{leads.min():.1f} ({leads.idxmin()})",
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(GROUPS))
    if not sys.argv[1:]:
        ablations()
