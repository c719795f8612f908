"""The share of a fitted `TableModel` that predicts, light enough to send to workers."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.plans import ColumnWarnings
from maxmargin.table.targets import is_complete


@dataclass(frozen=True)
class Predictor:
    """An encoder, and the estimator that reads its features."""

    encoder: TableEncoder
    estimator: Any

    @classmethod
    def of(cls, encoder: TableEncoder, estimator: Any) -> "Predictor":
        """Leave out any results for the training rows, which a scoring tree does not need."""
        if hasattr(estimator, "scoring_tree_"):
            estimator = copy(estimator)
            for name in ("labels_", "support_", "tube_width_"):
                vars(estimator).pop(name, None)
        return cls(encoder, estimator)

    def predict(self, features: Matrix) -> NDArray[Any]:
        """Return a prediction for each row of features, which is NaN if it lacks a lag."""
        if not self.encoder.lags:
            return np.asarray(self.estimator.predict(features))
        predictions, known = np.full(features.shape[0], np.nan), is_complete(features)
        if known.any():
            predictions[known] = self.estimator.predict(features[known])
        return predictions

    def scores(self, features: Matrix, predictions: NDArray[Any]) -> dict[str, FloatArray]:
        """Return the columns that say how sure the predictions are, by the ends of their names."""
        chances = self.estimator.predict_proba(features)[np.arange(len(predictions)), predictions]
        return {
            "probability": np.where(predictions < 0, np.nan, chances.round(6)),
            "typicality": self.estimator.score_samples(features),
        }

    def predict_table(self, columns: Columns) -> NDArray[Any]:
        """Encode a table, warn of its gaps and surprises, and predict."""
        features = self.encoder.transform(columns, warned := ColumnWarnings())
        warned.issue()
        return self.predict(features)
