"""How well a model predicts: cross-validation, and tallies that add up over a table's blocks."""

import warnings
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from maxmargin.base.progress import stage
from maxmargin.classify.certificate import certify_counts
from maxmargin.rows.moments import Moments
from maxmargin.table.encoding import Remarks
from maxmargin.table.model import Encoded, TableModel
from maxmargin.table.source import TableBlock, TableSource

Summary: TypeAlias = dict[str, Any]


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

    def describe(self, method: str) -> Summary:
        """Measure the predictions, beside what a constant would achieve."""
        if self.moments is not None:
            _, absolute, squared, from_median = self.moments.mean.tolist()
            variance = float(self.moments.covariance[0])
            return {
                "method": method,
                "n_rows": self.moments.count,
                "mean_absolute_error": absolute,
                "root_mean_squared_error": squared**0.5,
                "r2": 1.0 - squared / variance if variance > 0 else None,
                "error_of_the_median": from_median,
            }
        sizes, n_rows = Counter[Any](), self.pairs.total()
        for (name, _), count in self.pairs.items():
            sizes[name] += count
        return {
            "method": method,
            "n_rows": n_rows,
            "accuracy": sum(self.pairs[name, name] for name in sizes) / n_rows,
            "largest_class_share": max(sizes.values()) / n_rows,
            "classes": [
                {"class": name, "n_rows": size, "accuracy": self.pairs[name, name] / size}
                for name, size in sorted(sizes.items())
            ],
        }


def cross_validate(
    model: TableModel, rows: Encoded, n_folds: int, seed: int, is_sample: bool
) -> tuple[Summary, Outcomes]:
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
            estimator = model._new_estimator().fit(rows.X[train], rows.y[train])
            truths.append(rows.y[test])
            predictions.append(estimator.predict(rows.X[test]))
            advance(1)
    truth, predicted = np.concatenate(truths), np.concatenate(predictions)
    median = None if is_classifier(model.estimator) else float(np.median(truth))
    return Tally.of(truth, predicted, median).describe(method), Outcomes(truth, predicted)


@dataclass(frozen=True)
class _Trial:
    tally: Tally
    remarks: Remarks
    compared: NDArray[np.uint64]  # with the training rows

    def merge(self, later: "_Trial") -> "_Trial":
        tally, remarks = self.tally.merge(later.tally), self.remarks.merge(later.remarks)
        return _Trial(tally, remarks, self.compared + later.compared)


def evaluate_table(
    model: TableModel, table: TableSource, confidence: float
) -> tuple[Summary, Outcomes]:
    """Measure a model on every row that has a target, and certify a classifier."""
    outcomes = median = None
    no_rows = ValueError(f"No row has a value of {model.target!r} to use.")
    if not is_classifier(model.estimator):  # The picture and the median come from the sample.
        with table.citing_sample():
            rows = model._with_targets(model._transform(table.sample), table.sample)
        if rows.y is None or len(rows.y) == 0:
            raise no_rows
        outcomes, median = (
            Outcomes(rows.y, model.estimator_.predict(rows.X)),
            float(np.median(rows.y)),
        )
    light = model._encoder()
    light._fingerprint = model._fingerprint
    trial = table.map_reduce(partial(_try, light, median), _Trial.merge, "Evaluating")
    trial.remarks.tell()
    summary = {}
    if outcomes is None:
        if not trial.tally.pairs:
            raise no_rows
        outcomes = Outcomes.of_classes(trial.tally.pairs)
        summary = _issue_certificate(model, outcomes, trial.compared, confidence)
    scores = trial.tally.describe("this table")
    return summary | {"scores": scores, "n_unused": len(table) - scores["n_rows"]}, outcomes


def _try(model: TableModel, median: float | None, block: TableBlock) -> _Trial:
    trial = _Trial(Tally(Counter()), Remarks(), np.zeros(3, np.uint64))
    features = model._transform(block.columns, trial.remarks)
    rows = model._with_targets(features, block.columns, getattr(model, "classes_", None))
    if rows.y is None or len(rows.y) == 0:
        return trial
    compared = model._fingerprint.compare(rows.X) if model._fingerprint else trial.compared
    return replace(
        trial, tally=Tally.of(rows.y, model.estimator_.predict(rows.X), median), compared=compared
    )


def _issue_certificate(
    model: TableModel, outcomes: Outcomes, compared: NDArray[np.uint64], confidence: float
) -> Summary:
    assert outcomes.counts is not None
    found = certify_counts(
        outcomes.truth, outcomes.predicted, outcomes.counts, model.classes_, confidence
    )
    if overlap := model._fingerprint.overlap(compared) if model._fingerprint else 0.0:
        which = "these are the rows" if overlap == 1 else f"about {overlap:.0%} of these are rows"
        reason = f"{which} that the model was trained on, so the figures flatter it. Use new rows."
        return {"certificate": None, "certificate_withheld": reason}
    pairs = zip(found.classes.tolist(), found.lower_bounds.tolist(), strict=True)
    bounds = [{"class": name, "lower_bound": bound} for name, bound in pairs]
    return {"certificate": {"confidence": confidence, "classes": bounds}}
