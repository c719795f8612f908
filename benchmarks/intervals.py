"""Do the regressors' intervals hold their share, where they are narrow too, and are they tight?"""

import logging
import warnings
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd
from common import data_path, header, load_table, row, timed
from mapie.regression import ConformalizedQuantileRegressor
from numpy.lib.stride_tricks import sliding_window_view
from sklearn.base import BaseEstimator, clone
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from maxmargin import LocalSVR, SparseKernelSVR

COVERAGE, N_SPLITS = 0.9, 5
Split = list[np.ndarray]  # X, the new X, y and the new y


def simulated(noise: Callable[[np.ndarray], np.ndarray]) -> Iterator[Split]:
    for seed in range(N_SPLITS):
        rng = np.random.default_rng(seed)
        X = rng.uniform(-2, 2, (13_000, 8))
        y = X[:, 0] + X[:, 1] / 2 + noise(X) * rng.normal(size=len(X))
        yield [X[:3000], X[3000:], y[:3000], y[3000:]]


def shuffled(X: np.ndarray, y: np.ndarray) -> Iterator[Split]:
    for seed in range(N_SPLITS):
        yield train_test_split(scale(X), y, test_size=0.3, random_state=seed)


def deliveries() -> Iterator[Split]:
    frame = pd.get_dummies(pd.read_csv(data_path("raw/deliveries.csv.gz")), dtype=float)
    y = frame.pop("time_to_delivery").to_numpy()
    return shuffled(frame.to_numpy(), y)


def abalone() -> Iterator[Split]:
    table = load_table("abalone")[0]
    return shuffled(table[:, :-1], table[:, -1])  # The last column counts the rings.


def chicago() -> Iterator[Split]:
    riders = pd.read_csv(data_path("raw/chicago.csv.gz"))["ridership"].to_numpy()
    lagged = sliding_window_view(riders, 15)
    for year in range(N_SPLITS):
        past = lagged[: len(lagged) - 365 * year]
        yield train_test_split(past[:, :-1], past[:, -1], test_size=365, shuffle=False)


def local_band(model: BaseEstimator, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    return clone(model).set_params(coverage=COVERAGE).fit(X, y).predict_interval(new)


def hold_out(X: np.ndarray, y: np.ndarray, shuffle: bool) -> Split:
    return train_test_split(X, y, test_size=1 / 3, shuffle=shuffle, random_state=0)


def even_band(model: BaseEstimator, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    X, held, y, truth = hold_out(X, y, model.shuffle)
    model = clone(model).fit(X, y)
    errors = np.sort(np.abs(truth - model.predict(held)))
    reach = errors[int(np.ceil((len(errors) + 1) * COVERAGE)) - 1]
    return model.predict(new)[:, None] + [-reach, reach]


def mapie_band(shuffle: bool, X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    X, held, y, truth = hold_out(X, y, shuffle)
    trees = HistGradientBoostingRegressor(loss="quantile", quantile=0.5, random_state=0)
    model = ConformalizedQuantileRegressor(trees, COVERAGE).fit(X, y).conformalize(held, truth)
    return model.predict_interval(new)[1][:, :, 0]


def judge(band: Callable[..., np.ndarray], splits: list[Split]) -> tuple[float, ...]:
    """Return the means of the coverage, its least in a fifth by width, the score and the time."""
    results = []
    for X, new, y, truth in splits:
        seconds, (low, high) = timed(lambda X=X, y=y, new=new: band(X, y, new).T)
        misses = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
        fifths = [part.mean() for part in np.array_split(misses[np.argsort(high - low)] == 0, 5)]
        score = np.mean(high - low + 2 / (1 - COVERAGE) * misses)
        results.append([np.mean(misses == 0), score, seconds, *fifths])
    covered, score, seconds, *fifths = np.mean(results, axis=0)
    return covered, min(fifths), score, seconds


def report(name: str, splits: Iterator[Split], shuffle: bool = True) -> None:
    splits, shared = list(splits), {"shuffle": shuffle, "random_state": 0}
    kind = "nearest" if shuffle else "causal"
    for model in (LocalSVR(neighborhood=kind, **shared), SparseKernelSVR(**shared)):
        covered, least, score, seconds = judge(partial(local_band, model), splits)
        even = judge(partial(even_band, model), splits)[2]
        figures = f"{covered:.1%}", f"{least:.1%}", f"{score:.3g}", f"{1 - score / even:.0%}"
        row(name, type(model).__name__, *figures, f"{seconds:.2g}")
    covered, least, score, seconds = judge(partial(mapie_band, shuffle), splits)
    row(name, "MAPIE CQR", f"{covered:.1%}", f"{least:.1%}", f"{score:.3g}", "", f"{seconds:.2g}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    logging.disable(logging.INFO)  # MAPIE reports every pair of quantiles that cross.
    figures = ["Coverage", "Worst fifth", "Interval score", "Gain on a constant width", "Seconds"]
    header(f"Intervals at {COVERAGE:.0%}", ["Data", "Method", *figures])
    report("simulated, varying noise", simulated(lambda X: 0.1 + X[:, 2] ** 2 / 2))
    report("simulated, even noise", simulated(lambda X: np.ones(len(X))))
    report("deliveries", deliveries())
    report("abalone", abalone())
    report("chicago, a year ahead", chicago(), shuffle=False)
