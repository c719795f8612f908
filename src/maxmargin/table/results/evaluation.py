"""How well a model predicts, in folds or on another table, and beside baselines."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from maxmargin.base.arrays import IntArray
from maxmargin.base.errors import warn
from maxmargin.classify.certificate import Certificate, certify_counts
from maxmargin.classify.repeats import Repeats
from maxmargin.rows.groups import one_of_each
from maxmargin.rows.moments import Moments
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.scaling import weigh_features
from maxmargin.table.encoding.surprises import ColumnWarnings
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.groups import Groups
from maxmargin.table.model import TableModel
from maxmargin.table.predictor import Predictor
from maxmargin.table.results.baselines import (
    Baseline,
    constant_baseline,
    linear_baseline,
    series_baselines,
)
from maxmargin.table.results.predictions import Predictions
from maxmargin.table.results.validation import Folds, calibrate_by_folds, cross_validate
from maxmargin.table.source import TableBlock, TableSource
from maxmargin.table.targets import Encoded, Targets


@dataclass(frozen=True)
class ScoreTally:
    """The sums from which scores are worked out. They merge over the blocks of a table."""

    pairs: Counter[tuple[Any, Any]]  # a classifier's count of each true and predicted class
    # A regressor's: of the targets, the absolute and squared errors, and distances from the median.
    moments: Moments | None = None

    @classmethod
    def of(cls, truth: NDArray[Any], predicted: NDArray[Any], median: float | None) -> "ScoreTally":
        if median is None:
            return cls(Counter(zip(truth.tolist(), predicted.tolist(), strict=True)))
        errors = truth - predicted
        values = np.column_stack([truth, np.abs(errors), errors**2, np.abs(truth - median)])
        return cls(Counter(), Moments.of(values, full=False))

    def outcomes(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
        """Return each true and predicted class that occur together, and how often."""
        truth, predicted = zip(*self.pairs, strict=True)
        return np.array(truth), np.array(predicted), np.array(list(self.pairs.values()))

    def merge(self, later: "ScoreTally") -> "ScoreTally":
        a, b = self.moments, later.moments
        return ScoreTally(self.pairs + later.pairs, a.merge(b) if a and b else a or b)


@dataclass(frozen=True)
class Evaluation:
    """How a model did on rows with known targets."""

    method: str
    tally: ScoreTally
    found: Predictions  # of a streamed table, for its sample
    rows: Encoded  # that sample, as the fitted estimator sees it
    baselines: list[Baseline]
    certificate: Certificate | None = None
    overlap: float = 0.0  # the share of rows that were trained on, which voids a certificate

    @property
    def table_rows(self) -> IntArray:
        """The positions in the sample of the rows that were predicted."""
        return np.flatnonzero(self.rows.used)[self.found.positions]


def evaluate_folds(
    model: TableModel, table: TableSource, folds: Folds, found: Predictions | None = None
) -> Evaluation:
    """Cross-validate a fitted model, unless `found` has its predictions for these folds.

    A classifier gets its probabilities from them.
    """
    found = calibrate_by_folds(model, found or cross_validate([model], model.encoder_, folds)[0])
    rows, columns = folds.rows, table.sample
    baselines = [
        *_plain_baselines(model, columns, rows, found),
        linear_baseline(folds, is_classifier(model)),
    ]
    if not model.weights:  # Then any weights are of relevance, which the folds' rows still lack.
        rows = replace(rows, X=weigh_features(rows.X, model.encoder_.scaling.weight))
    median = None if is_classifier(model) else float(np.median(found.truth))
    method = folds.name + " of a sample" * (len(columns) < len(table))
    return Evaluation(
        method, ScoreTally.of(found.truth, found.predicted, median), found, rows, baselines
    )


def _plain_baselines(
    model: TableModel, columns: Columns, rows: Encoded, found: Predictions
) -> list[Baseline]:
    if not model.lags:
        return [constant_baseline(found)]
    series = columns.numbers(columns.find(str(model.target)))
    judged = np.flatnonzero(rows.used)[found.positions]
    return [constant_baseline(found), *series_baselines(series, judged, found)]


@dataclass(frozen=True)
class _Trial:
    """All that a pass gathers from some rows."""

    tally: ScoreTally
    warned: ColumnWarnings
    compared: NDArray[np.uint64]  # the result of `Fingerprint.compare`
    repeats: Repeats

    @classmethod
    def of(
        cls,
        rows: Encoded,
        predicted: NDArray[Any],
        warned: ColumnWarnings,
        fingerprint: Fingerprint | None,
        median: float | None,
    ) -> "_Trial":
        compared, repeats = np.zeros(3, np.uint64), Repeats({})
        if rows.y is None or len(rows.y) == 0:
            return cls(ScoreTally(Counter()), warned, compared, repeats)
        compared = fingerprint.compare(rows.X) if fingerprint else compared
        repeats = Repeats.of(rows.X, rows.y) if median is None else repeats
        return cls(ScoreTally.of(rows.y, predicted, median), warned, compared, repeats)

    def merge(self, later: "_Trial") -> "_Trial":
        tally, warned = self.tally.merge(later.tally), self.warned.merge(later.warned)
        repeats = self.repeats.merge(later.repeats)
        return _Trial(tally, warned, self.compared + later.compared, repeats)


def evaluate_table(model: TableModel, table: TableSource, confidence: float) -> Evaluation:
    """Measure a model on every row that has a target, and certify a classifier."""
    predictor, fingerprint = Predictor.of(model.encoder_, model.estimator_), model.fingerprint_
    rows = _encode(predictor, table.sample, warned := ColumnWarnings())
    if rows.y is None or len(rows.y) == 0:
        where = " of the table's sample" * (len(table.sample) < len(table))
        raise ValueError(f"No row{where} has a value of {model.target!r} to use.")
    found = Predictions.of(model.estimator_, rows.X, rows.y, np.arange(len(rows.y)))
    median = None if is_classifier(model) else float(np.median(rows.y))
    trial = table.map_reduce(
        partial(_try_block, predictor, fingerprint, median),
        _Trial.merge,
        "Evaluating",
        of_sample=partial(_Trial.of, rows, found.predicted, warned, fingerprint, median),
    )
    trial.warned.issue()
    baselines = _plain_baselines(model, table.sample, rows, found)
    evaluation = Evaluation("this table", trial.tally, found, rows, baselines)
    if median is not None:
        return evaluation
    if "group" in model.summary_:
        return _certify_groups(model, table.sample, evaluation, confidence)
    certificate = certify_counts(*trial.tally.outcomes(), model.classes_, confidence)
    if overlap := fingerprint.overlap(trial.compared) if fingerprint else 0.0:
        return replace(evaluation, overlap=overlap)
    trial.repeats.warn_of_copies()
    return replace(evaluation, certificate=certificate)


def _certify_groups(
    model: TableModel, columns: Columns, evaluation: Evaluation, confidence: float
) -> Evaluation:
    """Certify from one row of each group, since only those are independent."""
    if not columns.has(name := model.summary_["group"]["column"]):
        warn(f"The table has no column {name!r} to tell its groups by, so there is no certificate.")
        return evaluation
    groups, found, used = Groups.read(columns, name), evaluation.found, evaluation.rows.used
    is_seen = groups.are_among(model.training_groups_)[used]
    if overlap := float(is_seen.mean()):
        warn(f"{overlap:.1%} of the rows have a {name!r} from training, and flatter the model.")
    if len(rows := one_of_each(np.flatnonzero(~is_seen), groups.codes[used], 0)) == 0:
        return replace(evaluation, overlap=overlap)
    counts = found.truth[rows], found.predicted[rows], np.ones(len(rows))
    return replace(evaluation, certificate=certify_counts(*counts, model.classes_, confidence))


def _encode(predictor: Predictor, columns: Columns, warned: ColumnWarnings) -> Encoded:
    encoder, classes = predictor.encoder, getattr(predictor.estimator, "classes_", None)
    features = encoder.transform(columns, warned)
    return Targets.read(columns, str(encoder.target), classes is not None, classes).beside(features)


def _try_block(
    predictor: Predictor, fingerprint: Fingerprint | None, median: float | None, block: TableBlock
) -> _Trial:
    rows = _encode(predictor, block.columns, warned := ColumnWarnings())
    predicted = predictor.predict(rows.X) if rows.X.shape[0] else np.empty(0)
    return _Trial.of(rows, predicted, warned, fingerprint, median)
