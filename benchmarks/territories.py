"""Are territories connected and compact, near to last time's plan, and quick to find?

Detached load is judged on a Delaunay graph of its own, on a plain map. The maps go to build/.
"""

import warnings
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from common import data_path, header, peak_growth, row, run_parts, timed
from scipy import optimize, sparse, spatial
from scipy.sparse import csgraph

from maxmargin import MaxMarginClustering, TableModel
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.geo import read_points

TOWNS = {"ontario": 8, "de": 16, "fr": 12, "us": 40}
GEO = "latitude", "longitude"


def read(name: str) -> pd.DataFrame:
    return pd.read_csv(data_path(f"places/towns_{name}.csv.gz"))


def divide(table: pd.DataFrame, load: np.ndarray, k: int, **settings: object) -> np.ndarray:
    given = {name: settings.pop(name) for name in ["previous_labels"] if name in settings}
    limits = {"min_load": 0.95 * load.sum() / k, "max_load": 1.05 * load.sum() / k}
    model = TableModel(MaxMarginClustering(k, **limits, **settings), geo=GEO)
    return model.fit(table, load=load, **given).labels_


def plain_map(table: pd.DataFrame) -> np.ndarray:
    latitude, longitude = table[list(GEO)].to_numpy().T
    return np.c_[longitude * np.cos(np.radians(latitude.mean())), latitude]


def detached(flat: np.ndarray, labels: np.ndarray, load: np.ndarray) -> float:
    mesh = spatial.Delaunay(flat)
    a = np.append(mesh.simplices, mesh.coplanar[:, 0])
    b = np.append(np.roll(mesh.simplices, 1, axis=1), mesh.coplanar[:, 2])
    a, b = a[labels[a] == labels[b]], b[labels[a] == labels[b]]
    links = sparse.csr_array((np.ones(len(a)), (a, b)), (len(flat),) * 2)
    pieces = pd.Series(load).groupby([labels, csgraph.connected_components(links, False)[1]]).sum()
    return 1 - pieces.groupby(level=0).max().sum() / load.sum()


def rms_km(table: pd.DataFrame, labels: np.ndarray, load: np.ndarray) -> float:
    points = read_points(Columns.of(table), GEO)
    centres = np.array([np.average(points, 0, load * (labels == p)) for p in np.unique(labels)])
    return np.sqrt(np.average(((points - centres[labels]) ** 2).sum(axis=1), weights=load))


def towns() -> None:
    names = [
        "Most detached",
        "Mean RMS km",
        "Worst",
        "Seconds",
        "Without the rule: detached",
        "RMS km",
    ]
    header("Loads within 5% of equal, at three seeds", ["Towns", *names])
    figure, axes = plt.subplots(2, 2, figsize=(18, 13), layout="constrained")
    for ax, (name, k) in zip(axes.ravel(), TOWNS.items(), strict=True):
        table = read(name)
        load, flat = table.iloc[:, -1].to_numpy(float), plain_map(table)
        runs = [
            timed(partial(divide, table, load, k, connected=True, random_state=s)) for s in range(3)
        ]
        plans = [*(labels for _, labels in runs), divide(table, load, k, random_state=0)]
        apart, spread = np.array(
            [[detached(flat, p, load), rms_km(table, p, load)] for p in plans]
        ).T
        ours = f"{apart[:3].max():.1%}", f"{spread[:3].mean():.1f}", f"{spread[:3].max():.1f}"
        row(name, *ours, f"{runs[-1][0]:.1f}", f"{apart[3]:.0%}", f"{spread[3]:.1f}")
        ax.scatter(
            *flat.T, 4 + 20 * load / load.mean(), np.random.default_rng(0).random((k, 3))[plans[0]]
        )
    Path("build").mkdir(exist_ok=True)
    figure.savefig("build/territories.png", dpi=75)


def replan() -> None:
    header(
        "Ontario, from 2016 to 2021",
        ["Seed", "Towns moved", "Load moved", "The limits ask", "Detached"],
    )
    table = read("ontario")
    old, new = (table[f"population_{year}"].to_numpy(float) for year in (2016, 2021))
    for seed in range(3):
        before = divide(table, old, 8, connected=True, random_state=seed)
        after = divide(table, new, 8, connected=True, random_state=seed, previous_labels=before)
        shares = np.bincount(before, new) / new.sum()
        least = max((shares - 1.05 / 8).clip(0).sum(), (0.95 / 8 - shares).clip(0).sum())
        figures = np.mean(before != after), new @ (before != after) / new.sum(), least
        row(seed, *(f"{each:.2%}" for each in (*figures, detached(plain_map(table), after, new))))


def depots() -> None:
    header(
        "Fixed depots, 5% of spare room", ["Places", "Depots", "Mean of ours over milp's", "Worst"]
    )
    for n_rows, k in [(30, 3), (60, 5), (120, 6)]:
        ratios = []
        for rng in map(np.random.default_rng, range(5)):
            X, centres, load = (
                rng.random((n_rows, 2)),
                rng.random((k, 2)),
                rng.integers(1, 30, n_rows),
            )
            costs, most = spatial.distance.cdist(X, centres, "sqeuclidean"), 1.05 * load.sum() / k
            once = optimize.LinearConstraint(np.kron(np.eye(n_rows), np.ones(k)), 1, 1)
            room = optimize.LinearConstraint(np.kron(load, np.eye(k)), 0, most)
            best = optimize.milp(
                costs.ravel(), integrality=1, bounds=(0, 1), constraints=[once, room]
            )
            model = MaxMarginClustering(centers=centres, max_load=most, random_state=0)
            ratios.append(
                costs[np.arange(n_rows), model.fit(X, load=load).labels_].sum() / best.fun
            )
        row(n_rows, k, f"{np.mean(ratios):.4f}", f"{max(ratios):.4f}")


def large() -> None:
    header("100,000 places in 200 territories", ["Connected", "Seconds", "Extra MB", "Detached"])
    rng = np.random.default_rng(0)
    table = read("us")[list(GEO)].sample(100_000, replace=True, random_state=0)
    table, load = table + rng.normal(0, 0.3, table.shape), rng.lognormal(size=len(table))
    divide(table[:500], load[:500], 4, connected=True)  # It loads the compiled loops.
    for connected in (True, False):
        plans = []
        fit = partial(divide, table, load, 200, connected=connected, random_state=0)
        seconds, memory = timed(partial(peak_growth, lambda f=fit, p=plans: p.append(f())))
        row(
            connected,
            f"{seconds:.1f}",
            f"{memory:.0f}",
            f"{detached(plain_map(table), plans[0], load):.2%}",
        )


if __name__ == "__main__":
    warnings.simplefilter("default")
    run_parts(large, towns, replan, depots)
