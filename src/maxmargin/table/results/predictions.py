"""What a model predicted for some rows whose targets are known."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.metrics import roc_auc_score

from maxmargin.base.arrays import FloatArray, IntArray, Matrix


@dataclass(frozen=True)
class Predictions:
    """Only a classifier has scores and chances, and only a regressor an interval."""

    positions: IntArray  # among the rows that have a target
    truth: NDArray[Any]
    predicted: NDArray[Any]
    scores: FloatArray | None = None  # (n_rows, n_classes), or one column for the second of two
    chances: FloatArray | None = None  # (n_rows, n_classes)
    interval: FloatArray | None = None  # (n_rows, 2)

    @classmethod
    def of(
        cls, estimator: Any, X: Matrix, truth: NDArray[Any], positions: IntArray
    ) -> "Predictions":
        def call(method: str) -> Any:
            is_offered = hasattr(estimator, method)
            return getattr(estimator, method)(X).reshape(len(truth), -1) if is_offered else None

        scores = call("decision_function") if is_classifier(estimator) else None
        more = scores, call("predict_proba"), call("predict_interval")
        return cls(positions, truth, estimator.predict(X), *more)

    @classmethod
    def join(cls, parts: list["Predictions"]) -> "Predictions":
        columns = [[getattr(part, field.name) for part in parts] for field in fields(cls)]
        joined: list[Any] = [None if each[0] is None else np.concatenate(each) for each in columns]
        return cls(*joined)

    @property
    def losses(self) -> FloatArray:
        """Each row's absolute error, or 1 for a wrong class."""
        if self.truth.dtype.kind == "f":
            return np.asarray(np.abs(self.truth - self.predicted))
        return np.asarray(self.truth != self.predicted, float)

    @property
    def held(self) -> float:
        """The share of the targets that lie in their intervals, which is all without intervals."""
        if self.interval is None:
            return 1.0
        low, high = self.interval.T
        return float(np.mean((low <= self.truth) & (self.truth <= high)))

    def auc(self, classes: NDArray[Any]) -> float | None:
        """Return the area under the ROC curve, or its mean over each class against the rest."""
        if self.scores is None:
            return None
        areas = [
            roc_auc_score(is_own, score)
            for label, score in zip(classes[::-1], self.scores.T[::-1], strict=False)
            if 0 < (is_own := self.truth == label).sum() < len(is_own)
        ]
        return float(np.mean(areas)) if areas else None
