"""Without a count: are the clusters, the outliers and the probabilities right?

Name some of wide, count, segments, planted, cost, noise, foreign and posterior to run only those.
"""

import warnings
from collections.abc import Callable
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from cluster_peers import leiden, without_noise
from common import data_path, header, row, run_parts, timed
from joblib import Parallel, delayed
from quality_sets import GROUPS, HELD_OUT_WIDE, SHAPES, WIDE, topic
from scipy import special
from sklearn import datasets
from sklearn.cluster import HDBSCAN
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import f1_score, roc_auc_score

from maxmargin import MaxMarginClustering, MaxMarginWarning, TableModel

SEEDS = range(3)


def fit(X: np.ndarray, k: int | str, seed: int, **options: object) -> MaxMarginClustering:
    warnings.simplefilter("ignore")
    return MaxMarginClustering(k, random_state=seed, **options).fit(X)


def ours(X: np.ndarray, seed: int) -> np.ndarray:
    return fit(X, "auto", seed).labels_


def hdbscan(X: np.ndarray, seed: int = 0, least: int = 15) -> np.ndarray:
    return HDBSCAN(min_cluster_size=least, copy=True).fit_predict(X)


def umap_hdbscan(X: np.ndarray, seed: int) -> np.ndarray:
    from umap import UMAP

    return hdbscan(UMAP(n_components=5, min_dist=0.0, random_state=seed).fit_transform(X))


def evoc(X: np.ndarray, seed: int) -> np.ndarray:
    from evoc import EVoC

    return EVoC(random_state=seed).fit_predict(X)


def score(method: Callable, load: Callable) -> float:
    """Return the mean ARI × 100 of the best labelling, over the rows that are not noise."""
    warnings.simplefilter("ignore")
    X, y = load()
    found = [without_noise(X, method(X, seed)) for seed in ([0] if method is hdbscan else SEEDS)]
    truths = y.reshape(len(y), -1).T
    return 100 * np.mean([max(ari(t[t >= 0], each[t >= 0]) for t in truths) for each in found])


def on_wide_set(load: Callable) -> dict[str, float]:
    X, y = load()
    models = [fit(X, "auto", seed) for seed in SEEDS]

    def rate(labels: np.ndarray) -> float:
        return 100 * ari(y[y >= 0], labels[y >= 0])

    figures = {
        "Classes": [y.max() + 1],
        "Count": [model.n_clusters_ for model in models],
        "Ours": [rate(model.labels_) for model in models],
        "Best of levels_": [max(rate(m.cut(X, k)) for k in m.levels_) for m in models],
        "Two seeds agree": [100 * ari(a.labels_, b.labels_) for a, b in combinations(models, 2)],
        "Leiden": [rate(leiden(X, None, seed)) for seed in SEEDS],
        "HDBSCAN": [rate(without_noise(X, hdbscan(X)))],
    }
    return {name: np.mean(each) for name, each in figures.items()}


def wide() -> None:
    table = pd.DataFrame(
        Parallel(-1)(delayed(on_wide_set)(load) for load in WIDE.values()), [*WIDE]
    )
    table.loc["Mean"], table.loc["Held out"] = table.mean(), table.loc[HELD_OUT_WIDE].mean()
    header("ARI on the wide group, without a count", ["Set", *table])
    for title, each in table.iterrows():
        row(title, *each.round(1))


def segments() -> None:
    money = ["annual_income", "debt_to_income", "loan_amount"]
    money += ["total_credit_limit", "total_credit_utilized", "total_debit_limit"]
    header("Segments of customers, at five seeds", ["Table", "Counts"])
    for name in ("cdnow_1998_04", "cdnow_1998_05", "cdnow_1998_06", "loans"):
        frame = pd.read_csv(data_path(f"raw/{name}.csv.gz"))
        frame = frame[money] if name == "loans" else frame
        with warnings.catch_warnings(action="ignore"):
            models = [TableModel(MaxMarginClustering("auto", random_state=s)) for s in range(5)]
            row(name, [model.fit(frame).estimator_.n_clusters_ for model in models])


def count() -> None:
    plain = {"Ours": ours, "HDBSCAN": hdbscan}
    for name, sets, methods in [
        ("shapes", SHAPES, plain),
        ("topics", GROUPS["topics"], plain | {"UMAP, HDBSCAN": umap_hdbscan, "EVōC": evoc}),
    ]:
        scores = {
            title: Parallel(-1)(delayed(score)(method, load) for load in sets.values())
            for title, method in methods.items()
        }
        table = pd.DataFrame(scores, index=list(sets))
        table.loc["Mean"] = table.mean()
        header(f"ARI on the {name}, without a count", ["Set", *table])
        for title, each in table.iterrows():
            row(title, *each.round(1))


def plant(k: int, d: int, seed: int) -> np.ndarray:
    """Return k clusters of unequal sizes, at least eight standard deviations apart."""
    rng, centres = np.random.default_rng([k, d, seed]), np.zeros((1, d))
    while len(centres) < k:
        centre = rng.normal(size=d) * 7 * k ** (1 / d) / np.sqrt(d)
        if np.linalg.norm(centres - centre, axis=1).min() >= 8:
            centres = np.vstack([centres, centre])
    sizes = rng.multinomial(max(600, 50 * k), rng.dirichlet(np.full(k, 12)))
    return datasets.make_blobs(sizes.tolist(), centers=centres, random_state=seed)[0]


def is_counted(k: int, d: int, seed: int) -> bool:
    return abs(fit(plant(k, d, seed), "auto", seed).n_clusters_ - k) <= 0.05 * k


def is_warned(law: str, n: int, d: int, seed: int) -> bool:
    X = getattr(np.random.default_rng([n, d, seed]), law)(size=(n, d))
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MaxMarginWarning)
        MaxMarginClustering("auto", random_state=seed).fit(X)
    return any("no clusters" in str(warning.message) for warning in caught)


def planted() -> None:
    header("Generated rows in 2, 5, 20 and 100 columns", ["Case", "Cases", "Right"])
    shapes = [(d, seed) for d in (2, 5, 20, 100) for seed in SEEDS]
    for name, check, cases in [
        ("2 to 100 clusters, within 5%", is_counted, [(k,) for k in (2, 3, 5, 10, 20, 50, 100)]),
        ("a Gaussian cloud is warned of", is_warned, [("normal", n) for n in (300, 3000)]),
        ("a uniform cloud is warned of", is_warned, [("random", n) for n in (300, 3000)]),
    ]:
        found = Parallel(-1)(delayed(check)(*case, *shape) for case in cases for shape in shapes)
        row(name, len(found), sum(found))


def cost() -> None:
    header("Time of an automatic count over a given one", ["Sets", "Total", "Median", "Most"])
    for name in ("shapes", "topics", "checking", "generated"):
        seconds = []
        for load in GROUPS[name].values():
            X, y = load()
            k = len(np.unique(first := y.reshape(len(y), -1)[:, 0])) - int(-1 in first.tolist())
            seconds.append([timed(partial(fit, X, each, 0), 3)[0] for each in ("auto", k)])
        automatic, given = np.transpose(seconds)
        ratios = automatic / given
        row(name, *np.round([automatic.sum() / given.sum(), np.median(ratios), ratios.max()], 1))


def noise() -> None:
    header("F1 of the noise", ["Set", "Share of noise", "Ours", "HDBSCAN, 15", "HDBSCAN, 5"])
    table = []
    for name, load in SHAPES.items():
        X, y = load()
        if not (truths := [truth < 0 for truth in y.T if truth.min() < 0]):
            continue
        found = [fit(X, "auto", seed, outliers="auto").labels_ for seed in SEEDS]
        found += [hdbscan(X), hdbscan(X, least=5)]
        scores = [max(f1_score(truth, labels < 0) for truth in truths) for labels in found]
        table.append([truths[0].mean(), np.mean(scores[:-2]), *scores[-2:]])
        row(name, *np.round(table[-1], 2))
    row("Mean", *np.mean(table, axis=0).round(2))
    header("Per cent of clean Gaussian blobs left out", ["Columns", "Mean", "Most"])
    for d in (1, 2, 5, 20, 100):
        cases = [(k, seed) for k in (2, 5, 20) for seed in SEEDS]
        shares = [np.mean(fit(plant(k, d, s), k, s, outliers="auto").labels_ < 0) for k, s in cases]
        row(d, *np.round([100 * np.mean(shares), 100 * max(shares)], 1))


def foreign() -> None:
    (X, y), others, runs = topic("banking77"), topic("agnews")[0], []
    for seed in SEEDS:
        mixed = np.vstack([X, np.random.default_rng(seed).permutation(others)[: len(X) // 9]])
        model, is_own = fit(mixed, 77, seed, outliers="auto"), np.arange(len(mixed)) < len(X)
        runs.append(
            [
                roc_auc_score(is_own, model.score_samples(mixed)),
                f1_score(~is_own, model.labels_ < 0),
                100 * ari(y, fit(X, 77, seed).labels_),
                100 * ari(y, model.labels_[is_own]),
            ]
        )
    header("banking77 with 10% of agnews", ["AUC", "F1", "ARI alone", "ARI among them"])
    row(*np.mean(runs, axis=0).round(3))


def posterior() -> None:
    header(
        "A row's largest error of probability, in the mean",
        ["Clusters", "Columns", "Apart", "Shares and spreads", "Error"],
    )
    for k, d, apart in [(2, 2, 2), (2, 2, 3), (3, 2, 3), (3, 5, 3), (4, 10, 3), (5, 20, 4)]:
        for growth in (1.0, 1.5):
            errors = [_posterior_error(k, d, apart, growth, seed) for seed in SEEDS]
            row(k, d, apart, "equal" if growth == 1 else "unequal", f"{np.mean(errors):.3f}")


def _posterior_error(k: int, d: int, apart: float, growth: float, seed: int) -> float:
    corners = np.eye(k) * apart / np.sqrt(2)
    centres = np.zeros((k, d))
    centres[:, : k - 1] = corners @ np.linalg.svd(corners - corners.mean(axis=0))[2][: k - 1].T
    shares, spreads = np.geomspace(1, growth**2, k), np.geomspace(1 / growth, 1, k)
    sizes = np.round(3000 * shares / shares.sum()).astype(int).tolist()
    X = datasets.make_blobs(sizes, centers=centres, cluster_std=spreads, random_state=seed)[0]
    squares = ((X[:, None] - centres) ** 2).sum(axis=2)
    truth = special.softmax(np.log(shares / spreads**d) - squares / (2 * spreads**2), axis=1)
    model = fit(X, k, seed)
    return np.abs(model.predict_proba(X)[:, model.predict(centres)] - truth).max(axis=1).mean()


if __name__ == "__main__":
    run_parts(wide, count, segments, planted, cost, noise, foreign, posterior)
