"""The part of a fitted `TableModel` that predicts, light enough to send to workers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.surprises import ColumnWarnings
from maxmargin.table.series.checks import check_dates
from maxmargin.table.series.lags import PredictorInput, extend_series
from maxmargin.table.targets import is_complete

_DECIMALS = 6  # of a probability
_TRAINING_RESULTS = ("labels_", "support_", "tube_width_", "_levels")


@dataclass(frozen=True)
class Predictor:
    """An encoder, and the estimator that reads its features."""

    encoder: TableEncoder
    estimator: Any

    @classmethod
    def of(cls, encoder: TableEncoder, estimator: Any) -> "Predictor":
        """Leave out any results for the training rows, which a scoring tree does not need."""
        if hasattr(estimator, "scoring_tree_"):
            kept = {key: v for key, v in vars(estimator).items() if key not in _TRAINING_RESULTS}
            estimator = object.__new__(type(estimator))  # `copy` would compute its levels.
            vars(estimator).update(kept)
        return cls(encoder, estimator)

    def encode(self, columns: Columns, warned: ColumnWarnings | None = None) -> PredictorInput:
        """Return a table's features. Future rows of a series take their lags from forecasts."""
        X = self.encoder.transform(columns, warned)
        if not self.encoder.lags:
            return PredictorInput(X)
        if warned is not None:
            check_dates(columns, self.encoder)
        series = columns.numbers(columns.find(str(self.encoder.target)))
        return extend_series(X, series, self.encoder, self.estimator.predict)

    def encode_and_warn(self, columns: Columns) -> PredictorInput:
        """Return a table's features, and warn of its empty and unexpected cells."""
        rows = self.encode(columns, warned := ColumnWarnings())
        warned.issue()
        return rows

    def predict(self, X: Matrix) -> NDArray[Any]:
        """Return a prediction for each row of features, which is NaN if it lacks a lag."""
        return self._where_complete(self.estimator.predict, X)

    def interval(self, rows: PredictorInput) -> FloatArray:
        """Return each row's low and high end."""
        ends = self._where_complete(self.estimator.predict_interval, rows.X, 2)
        middle = self.predict(rows.X)[:, None]
        return np.asarray(ends + (ends - middle) * (np.reshape(rows.widening, (-1, 1)) - 1))

    def scores(self, rows: PredictorInput, predictions: NDArray[Any]) -> dict[str, FloatArray]:
        """Return the columns that say how sure the predictions are, keyed by their suffixes."""
        estimator = self.estimator
        if hasattr(estimator, "predict_interval"):
            return dict(zip(("low", "high"), self.interval(rows).T, strict=True))
        if not hasattr(estimator, "link_"):  # A classifier's margins can still rank the rows.
            is_ranked = is_classifier(estimator)
            return self._by_class("score", estimator.decision_function(rows.X)) if is_ranked else {}
        chances = estimator.predict_proba(rows.X).round(_DECIMALS)
        if is_classifier(estimator):
            return self._by_class("probability", chances)
        own = np.where(predictions < 0, np.nan, chances[np.arange(len(predictions)), predictions])
        return {"probability": own, "typicality": estimator.score_samples(rows.X)}

    def _by_class(self, what: str, values: FloatArray) -> dict[str, FloatArray]:
        columns = np.atleast_2d(values.T)  # A single column is that of the second of two classes.
        classes = self.estimator.classes_[-len(columns) :].tolist()
        return {f"{what}_{label}": column for label, column in zip(classes, columns, strict=True)}

    def predict_table(self, columns: Columns) -> NDArray[Any]:
        """Encode a table, with its warnings, and predict."""
        return self.predict(self.encode_and_warn(columns).X)

    def _where_complete(
        self, function: Callable[[Matrix], Any], X: Matrix, *width: int
    ) -> NDArray[Any]:
        if not self.encoder.lags:
            return np.asarray(function(X))
        results, known = np.full((X.shape[0], *width), np.nan), np.flatnonzero(is_complete(X))
        if len(known):
            results[known] = function(X[known])
        return results
