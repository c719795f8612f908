"""Cross-validation."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from maxmargin.base.arrays import IntArray
from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, map_tiles, serial_libraries
from maxmargin.classify.calibration import fit_link
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.scaling import weigh_features
from maxmargin.table.model import TableModel
from maxmargin.table.results.predictions import Predictions
from maxmargin.table.targets import Encoded
from maxmargin.table.training import find_relevance, new_estimator

# From the rows to train on, those to test and a count of threads, to the predictions.
Predict = Callable[[IntArray, IntArray, int], Predictions]


@dataclass(frozen=True)
class Folds:
    """Some rows, divided into those to train on and those to test, several times."""

    rows: Encoded
    splits: Sequence[tuple[IntArray, IntArray]]
    name: str

    @classmethod
    def of(cls, model: TableModel, rows: Encoded, count: int, seed: int) -> "Folds":
        assert rows.y is not None
        if is_classifier(model):
            count = min(count, int(np.unique(rows.y, return_counts=True)[1].min(initial=count)))
        if not 2 <= count < len(rows.y):
            raise ValueError("There are too few rows, or too few of some class.")
        if is_series(model):
            name, splitter = f"walk-forward over {count} spans", TimeSeriesSplit(count)
        elif rows.groups is not None:
            return cls._of_groups(rows, is_classifier(model), count, seed)
        else:
            kind = StratifiedKFold if is_classifier(model) else KFold
            name = f"{count}-fold cross-validation"
            splitter = kind(count, shuffle=True, random_state=seed)
        return cls(rows, list(splitter.split(rows.X, rows.y)), name)

    @classmethod
    def _of_groups(cls, rows: Encoded, are_classes: bool, count: int, seed: int) -> "Folds":
        """Deal out whole groups in turn, after sorting them by their rarest class."""
        groups = np.unique(np.asarray(rows.groups), return_inverse=True)[1]
        rng = np.random.default_rng(seed)
        kinds = np.zeros(groups.max() + 1, np.intp)
        if are_classes:
            _, y, sizes = np.unique(np.asarray(rows.y), return_inverse=True, return_counts=True)
            np.maximum.at(kinds, groups, np.argsort(np.argsort(-sizes))[y])
            count = min(count, int(np.bincount(np.unique(np.c_[y, groups], axis=0)[:, 0]).min()))
        if (count := min(count, len(kinds))) < 2:
            raise ValueError("There are too few groups, or too few with rows of some class.")
        folds = (np.argsort(np.lexsort((rng.random(len(kinds)), kinds))) % count)[groups]
        splits = [(np.flatnonzero(folds != f), np.flatnonzero(folds == f)) for f in range(count)]
        return cls(rows, splits, f"{count}-fold cross-validation by group")

    def run(
        self, predictors: Sequence[Predict], title: str, n_jobs: int | None = None
    ) -> list[Predictions]:
        """Return each function's predictions for all the folds, which run side by side."""
        tasks = list(product(predictors, self.splits))
        with stage(title, len(tasks), hide_inner=True) as advance, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # The fit to all the rows gives them once.
            n_threads = count_threads(n_jobs)

            def predict(task: tuple[Predict, tuple[IntArray, IntArray]]) -> Predictions:
                found = task[0](*task[1], max(n_threads // len(tasks), 1))
                advance(1)
                return found

            with serial_libraries():
                parts = iter(map_tiles(predict, tasks, n_threads))
        return [Predictions.join([next(parts) for _ in self.splits]) for _ in predictors]


def is_series(model: TableModel) -> bool:
    """Say whether a model's rows are in time order."""
    given = model.estimator.get_params()
    is_ordered = given.get("neighborhood") == "causal" or not given.get("shuffle", True)
    return bool(model.lags) or is_ordered


def cross_validate(
    models: Sequence[TableModel], encoder: TableEncoder, folds: Folds
) -> list[Predictions]:
    """Return each model's predictions for rows that it did not see. They have no probabilities."""
    predictors = [partial(_predict_fold, model, encoder, folds.rows) for model in models]
    return folds.run(predictors, "Cross-validating", models[0].estimator.n_jobs)


def _predict_fold(
    model: TableModel,
    encoder: TableEncoder,
    rows: Encoded,
    train: IntArray,
    test: IntArray,
    n_jobs: int,
) -> Predictions:
    assert rows.y is not None
    known, estimator = rows.select(train), new_estimator(model, encoder).set_params(n_jobs=n_jobs)
    if is_classifier(estimator):  # Calibrating would cross-validate again within each fold.
        estimator.set_params(probability=False)
    weight = find_relevance(model, known)
    estimator.fit(replace(known, X=weigh_features(known.X, weight)).with_groups(), known.y)
    return Predictions.of(estimator, weigh_features(rows.X[test], weight), rows.y[test], test)


def calibrate_by_folds(model: TableModel, found: Predictions) -> Predictions:
    """Give a fitted classifier probabilities from the folds' scores, which saves it five fits."""
    if found.scores is None:
        return found
    estimator, y = model.estimator_, np.searchsorted(model.classes_, found.truth)
    counts = np.bincount(y, minlength=len(model.classes_)).clip(1)
    estimator.link_ = fit_link(found.scores, y, np.ones(len(y)), counts / counts.sum())
    estimator.probability = model.estimator.probability = True
    return replace(found, chances=estimator.link_(found.scores))
