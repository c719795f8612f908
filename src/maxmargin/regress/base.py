"""What the regressors share."""

from typing import Any, cast

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.base.validation import check_target
from maxmargin.rows.inputs import computed, hold_rows, map_new_rows
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import first_affine
from maxmargin.scoring.nodes import Node


class ScoringRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor that predicts the one column of its scoring tree."""

    scoring_tree_: Node
    intercept_: float

    @property
    def coef_(self) -> FloatArray:
        """The weights, in the input's units. Linear kernel only."""
        check_is_fitted(self, "intercept_")
        if (affine := first_affine(self.scoring_tree_, self.n_features_in_)) is None:
            raise AttributeError('coef_ exists only with kernel="linear".')
        return affine.weights[:, 0]

    def predict(self, X: Matrix) -> FloatArray:
        """Return the prediction for each row."""
        check_is_fitted(self, "intercept_")
        tree = self.scoring_tree_
        return cast(FloatArray, map_new_rows(self, X, lambda rows: tree(rows)[:, 0]))

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the targets' variance that the predictions explain."""
        y, predicted, weight = computed(y, self.predict(X), sample_weight)
        return float(r2_score(y, predicted, sample_weight=weight))

    def _check_targets(self, X: Matrix, y: Any, sample_weight: Any) -> ArraySource:
        source = hold_rows(self, X, sample_weight)
        return source.attach(y=check_target(self, y, source.n_rows, np.float64))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
