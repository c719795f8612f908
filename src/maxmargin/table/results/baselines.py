"""Plain ways to predict, which a model must beat to be worth having."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.table.results.predictions import Predictions
from maxmargin.table.results.validation import Folds

_MOST_ROWS = 50_000  # that a linear baseline learns from
_LEAST_GAIN = 0.02  # of the model's error. A smaller difference does not matter, however sure.
_LONGEST_SEASON = 400  # rows: a year of days, or two weeks of hours


@dataclass(frozen=True)
class Baseline:
    """Its predictions are for the same rows as the model's."""

    name: str
    found: Predictions
    is_fitted: bool = False

    def rivals(self, ours: Predictions) -> bool:
        """Say whether it is clearly better, or needs no fit and is not clearly worse."""
        gains = ours.losses - self.found.losses
        clear = max(2 * gains.std() / np.sqrt(len(gains)), _LEAST_GAIN * ours.losses.mean())
        return bool(gains.mean() > clear if self.is_fitted else gains.mean() >= -clear)


def constant_baseline(ours: Predictions) -> Baseline:
    """Return the median or the largest class of the very rows that are judged."""
    if ours.truth.dtype.kind == "f":
        return _fixed("the median", ours, np.full(len(ours.truth), np.median(ours.truth)))
    classes, counts = np.unique(ours.truth, return_counts=True)
    return _fixed("the largest class", ours, np.repeat(classes[counts.argmax()], counts.sum()))


def _fixed(name: str, ours: Predictions, predicted: NDArray[Any]) -> Baseline:
    return Baseline(name, Predictions(ours.positions, ours.truth, predicted))


def linear_baseline(folds: Folds, are_classes: bool) -> Baseline:
    """Return logistic or least-squares regression on the same features and folds."""
    estimator = LogisticRegression(max_iter=300) if are_classes else Ridge()
    found = folds.run([partial(_predict_fold, estimator, folds)], "Trying a plain model")[0]
    return Baseline("logistic regression" if are_classes else "linear regression", found, True)


def _predict_fold(
    estimator: Any, folds: Folds, train: IntArray, test: IntArray, _: int
) -> Predictions:
    X, y = folds.rows.X, np.asarray(folds.rows.y)
    # A class's first row is kept, so that thinning loses no class.
    firsts = train[np.unique(y[train], return_index=True)[1]] if y.dtype.kind != "f" else train[:0]
    train = np.union1d(train[:: 1 + len(train) // _MOST_ROWS], firsts)
    return Predictions.of(clone(estimator).fit(X[train], y[train]), X[test], y[test], test)


def series_baselines(series: FloatArray, rows: IntArray, ours: Predictions) -> list[Baseline]:
    """Return the last value, and the last season's if the series has one. `rows` are judged."""
    found = [_fixed("the last value", ours, series[rows - 1])]
    if period := find_period(series):
        earlier = np.where(rows >= period, series[(rows - period).clip(0)], np.nan)
        earlier = np.where(np.isnan(earlier), series[rows - 1], earlier)
        found.append(_fixed(f"the last season ({period} rows before)", ours, earlier))
    return found


def find_period(series: FloatArray) -> int | None:
    """Return the lag with the least mean absolute change, if a shorter lag has clearly more."""
    series = series[-20 * _LONGEST_SEASON :]
    steps = range(1, min(len(series) // 3, _LONGEST_SEASON) + 1)
    gaps = [np.abs(series[step:] - series[:-step]) for step in steps]
    errors = np.array([np.nanmean(gap) if np.isfinite(gap).any() else np.nan for gap in gaps])
    dips = np.where(errors < 0.8 * np.fmax.accumulate(errors), errors, np.inf)
    # A multiple of the period is as good, but for chance.
    is_near = dips <= dips.min() * (1 + 4 / np.sqrt(len(series)))
    return int(is_near.argmax()) + 1 if np.isfinite(dips).any() else None
