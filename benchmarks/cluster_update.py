"""Does an update keep its clusters' numbers, follow a drift, and see a new group?

A model is fitted to ten elevenths of a set, and then updated on all of it: with `warm_start`, and
by a new model with `previous_labels`. The peer is a fresh fit, with its numbers matched.
"""

import copy
import warnings
from functools import partial

import numpy as np
from common import accuracy, header, row, run_parts
from quality_sets import CHECKING, TOYS, WIDE
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from maxmargin import MaxMarginClustering

SEEDS = range(3)


def ari(y: np.ndarray, labels: np.ndarray) -> float:
    return 100 * adjusted_rand_score(y[y >= 0], labels[y >= 0])


def update(model: MaxMarginClustering, X: np.ndarray, **given: object) -> tuple[np.ndarray, bool]:
    """Return the labels, and whether a fresh fit was said to be due."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        labels = model.fit(X, **given).labels_
    return labels, any("fresh fit is due" in str(each.message) for each in said)


def both_updates(X: np.ndarray, later: np.ndarray, k: int, seed: int) -> tuple:
    """`later` begins with the rows of `X`, which may have changed."""
    old = MaxMarginClustering(k, random_state=seed).fit(X)
    previous = np.pad(old.labels_, (0, later.shape[0] - X.shape[0]), constant_values=-1)
    warm = copy.deepcopy(old).set_params(warm_start=True, random_state=seed + 10)
    new = partial(MaxMarginClustering, k, random_state=seed + 10)
    fresh = new().fit(later).labels_
    return old.labels_, fresh, update(warm, later), update(new(), later, previous_labels=previous)


def more_rows(sets: dict, title: str) -> None:
    ways = ["fresh", "warm_start", "previous_labels"]
    names = [f"{figure}, {way}" for figure in ("Kept", "ARI") for way in ways]
    header(title, ["Set", *names, "False alarms"])
    table = []
    for name, load in sets.items():
        X, y = load()
        if len(y) < 1000:
            continue
        figures, y = [], y if y.dtype.kind == "i" else np.unique(y, return_inverse=True)[1]
        for seed in SEEDS:
            order, n = np.random.default_rng(seed).permutation(len(y)), len(y) * 10 // 11
            X, y, k = X[order], y[order], len(np.unique(y[y >= 0]))
            old, fresh, *updates = both_updates(X[:n], X, k, seed)
            kept = [accuracy(old, fresh[:n]), *(np.mean(each[:n] == old) for each, _ in updates)]
            scores = [ari(y, each) for each in (fresh, *(labels for labels, _ in updates))]
            figures.append([*100 * np.array(kept), *scores, np.mean([w for _, w in updates])])
        table.append(np.mean(figures, axis=0))
        row(name, *(f"{each:.1f}" for each in table[-1][:-1]), f"{table[-1][-1]:.0%}")
    row("mean", *(f"{each:.1f}" for each in np.mean(table, axis=0)[:-1]), "")


def drift() -> None:
    header("Every row moves: ARI", ["Set", "Move", "Earlier", "Fresh", "Warm", "Previous labels"])
    sets = {name: TOYS[f"{name} 3000"] for name in ("moons", "noisy moons", "stretched")}
    for k, width, spread in [(4, 2, 1.2), (8, 10, 3.5), (30, 2, 0.4)]:
        blobs = partial(make_blobs, 3000, width, centers=k, cluster_std=spread, random_state=3)
        sets[f"{k} blobs in {width} columns"] = blobs
    for name, load in sets.items():
        X, y = load()
        spread = np.mean([X[y == p].std(axis=0).min() for p in np.unique(y)])
        for size in (0.3, 1.0):
            figures = []
            for seed in SEEDS:
                later = X + size * spread * np.random.default_rng(seed).choice([-1, 1], X.shape[1])
                _, fresh, warm, previous = both_updates(X, later, y.max() + 1, seed)
                earlier = MaxMarginClustering(y.max() + 1, random_state=seed).fit(X).predict(later)
                figures.append([ari(y, each) for each in (earlier, fresh, warm[0], previous[0])])
            row(name, f"{size} σ", *(f"{each:.1f}" for each in np.mean(figures, axis=0)))


def new_group() -> None:
    header("A class is new, as 5% of the rows: warned", ["Set", "Warm", "Previous labels"])
    for name, load in WIDE.items():
        X, y = load()
        classes = [p for p in np.unique(y[y >= 0]) if np.mean(y == p) > 0.04 and len(y) >= 1000]
        warned = []
        for seed, p in enumerate(classes[:3]):
            old, new = np.flatnonzero(y != p), np.flatnonzero(y == p)
            rows = np.append(old, new[: len(old) // 19])
            updates = both_updates(X[old], X[rows], len(np.unique(y[y >= 0])) - 1, seed)[2:]
            warned.append([is_warned for _, is_warned in updates])
        if warned:
            row(name, *(f"{count} of {len(warned)}" for count in np.sum(warned, axis=0)))


def wide() -> None:
    more_rows(WIDE, "10% more rows: the wide sets")


def checking() -> None:
    more_rows(CHECKING, "10% more rows: the checking tables")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    run_parts(wide, checking, drift, new_group)
