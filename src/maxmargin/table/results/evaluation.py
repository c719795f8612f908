"""How well a model predicts: cross-validation, and tallies that add up over a table's blocks."""

import warnings
from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from maxmargin.base.progress import stage
from maxmargin.classify.certificate import Certificate, certify_counts
from maxmargin.classify.repeats import Repeats
from maxmargin.rows.moments import Moments
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.plans import ColumnWarnings
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.model import TableModel, new_estimator
from maxmargin.table.predictor import Predictor
from maxmargin.table.source import TableBlock, TableSource
from maxmargin.table.targets import Encoded, with_targets


@dataclass(frozen=True)
class Outcomes:
    """True and predicted values. Of a classifier, each pair of them once, with its count."""

    truth: NDArray[Any]
    predicted: NDArray[Any]
    counts: NDArray[Any] | None = None

    @classmethod
    def of_classes(cls, pairs: Counter[tuple[Any, Any]]) -> "Outcomes":
        truth, predicted = zip(*pairs, strict=True)
        return cls(np.array(truth), np.array(predicted), np.array(list(pairs.values())))


@dataclass(frozen=True)
class Tally:
    """A classifier's count of each true and predicted class, or the moments of a regressor's
    targets, absolute errors, squared errors and distances from the median.
    """

    pairs: Counter[tuple[Any, Any]]
    moments: Moments | None = None

    @classmethod
    def of(cls, truth: NDArray[Any], predicted: NDArray[Any], median: float | None) -> "Tally":
        if median is None:
            return cls(Counter(zip(truth.tolist(), predicted.tolist(), strict=True)))
        errors = truth - predicted
        values = np.column_stack([truth, np.abs(errors), errors**2, np.abs(truth - median)])
        return cls(Counter(), Moments.of(values, full=False))

    def merge(self, later: "Tally") -> "Tally":
        a, b = self.moments, later.moments
        return Tally(self.pairs + later.pairs, a.merge(b) if a and b else a or b)


@dataclass(frozen=True)
class Evaluation:
    """How a model did on rows with known targets."""

    method: str
    tally: Tally
    outcomes: Outcomes  # for a regressor on a streamed table, of its sample
    certificate: Certificate | None = None
    overlap: float = 0.0  # the share of rows that were trained on, which voids a certificate


def cross_validate(
    model: TableModel, rows: Encoded, n_folds: int, seed: int, is_sample: bool
) -> Evaluation:
    """Measure the predictions of models that did not see the rows."""
    assert rows.y is not None
    if is_classifier(model.estimator):
        n_folds = min(n_folds, int(np.unique(rows.y, return_counts=True)[1].min(initial=n_folds)))
    if not 2 <= n_folds < len(rows.y):
        raise ValueError("There are too few rows, or too few of some class.")
    method = f"{n_folds}-fold cross-validation" + " of a sample" * is_sample
    if model.lags or getattr(model.estimator, "neighborhood", None) == "causal":
        method, folds = f"walk-forward over {n_folds} spans", TimeSeriesSplit(n_folds)
    else:
        splitter = StratifiedKFold if is_classifier(model.estimator) else KFold
        folds = splitter(n_folds, shuffle=True, random_state=seed)
    truths, predictions = [], []
    with stage("Cross-validating", n_folds, hide_inner=True) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The fit to all the rows gives them once.
        for train, test in folds.split(rows.X, rows.y):
            estimator = new_estimator(model, model.encoder_).fit(rows.X[train], rows.y[train])
            truths.append(rows.y[test])
            predictions.append(estimator.predict(rows.X[test]))
            advance(1)
    truth, predicted = np.concatenate(truths), np.concatenate(predictions)
    median = None if is_classifier(model.estimator) else float(np.median(truth))
    return Evaluation(method, Tally.of(truth, predicted, median), Outcomes(truth, predicted))


@dataclass(frozen=True)
class _Trial:
    tally: Tally
    warned: ColumnWarnings
    compared: NDArray[np.uint64]  # with the training rows
    repeats: Repeats

    def merge(self, later: "_Trial") -> "_Trial":
        tally, warned = self.tally.merge(later.tally), self.warned.merge(later.warned)
        repeats = self.repeats.merge(later.repeats)
        return _Trial(tally, warned, self.compared + later.compared, repeats)


def evaluate_table(model: TableModel, table: TableSource, confidence: float) -> Evaluation:
    """Measure a model on every row that has a target, and certify a classifier."""
    predictor, fingerprint = Predictor.of(model.encoder_, model.estimator_), model.fingerprint_
    outcomes = median = None
    no_rows = ValueError(f"No row has a value of {model.target!r} to use.")
    if not is_classifier(model.estimator):  # The picture and the median come from the sample.
        rows = _encode(predictor, table.sample)
        if rows.y is None or len(rows.y) == 0:
            raise no_rows
        outcomes, median = Outcomes(rows.y, predictor.predict(rows.X)), float(np.median(rows.y))
    trial = table.map_reduce(
        partial(_try, predictor, fingerprint, median), _Trial.merge, "Evaluating"
    )
    trial.warned.issue()
    if outcomes is not None:
        return Evaluation("this table", trial.tally, outcomes)
    if not trial.tally.pairs:
        raise no_rows
    outcomes = Outcomes.of_classes(trial.tally.pairs)
    assert outcomes.counts is not None
    certificate = certify_counts(
        outcomes.truth, outcomes.predicted, outcomes.counts, model.classes_, confidence
    )
    overlap = fingerprint.overlap(trial.compared) if fingerprint else 0.0
    if not overlap:
        trial.repeats.warn_of_copies()
    return Evaluation(
        "this table", trial.tally, outcomes, None if overlap else certificate, overlap
    )


def _encode(
    predictor: Predictor, columns: Columns, warned: ColumnWarnings | None = None
) -> Encoded:
    encoder, classes = predictor.encoder, getattr(predictor.estimator, "classes_", None)
    features = encoder.transform(columns, warned)
    return with_targets(features, columns, str(encoder.target), classes is not None, classes)


def _try(
    predictor: Predictor, fingerprint: Fingerprint | None, median: float | None, block: TableBlock
) -> _Trial:
    trial = _Trial(Tally(Counter()), ColumnWarnings(), np.zeros(3, np.uint64), Repeats({}))
    rows = _encode(predictor, block.columns, trial.warned)
    if rows.y is None or len(rows.y) == 0:
        return trial
    compared = fingerprint.compare(rows.X) if fingerprint else trial.compared
    repeats = Repeats.of(rows.X, rows.y) if median is None else trial.repeats
    tally = Tally.of(rows.y, predictor.predict(rows.X), median)
    return _Trial(tally, trial.warned, compared, repeats)
