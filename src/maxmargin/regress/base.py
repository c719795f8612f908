"""What the regressors share."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from maxmargin.core.arrays import FloatArray, Matrix
from maxmargin.core.features import FeatureMap, IdentityMap
from maxmargin.core.rows import ArraySource
from maxmargin.core.validation import (
    check_jobs,
    check_rows,
    check_target,
    check_weights,
    map_new_rows,
)


class FeatureRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor that predicts `features @ _coef + intercept_`."""

    _feature_map: FeatureMap
    _coef: FloatArray
    intercept_: float

    @property
    def coef_(self) -> FloatArray:
        """The weights, in the input's units. Linear kernel only."""
        check_is_fitted(self, "intercept_")
        if not isinstance(self._feature_map, IdentityMap):
            raise AttributeError('coef_ exists only with kernel="linear".')
        return self._coef

    def predict(self, X: Matrix) -> FloatArray:
        """Return the prediction for each row."""
        check_is_fitted(self, "intercept_")
        scores = map_new_rows(self, X, lambda rows: self._feature_map.apply(rows, self._coef))
        return np.asarray(scores + self.intercept_)

    def _check_targets(self, X: Matrix, y: Any, sample_weight: Any) -> ArraySource:
        X = check_rows(self, X, reset=True)
        y = check_target(self, y, X.shape[0], np.float64)
        return ArraySource(
            X, check_weights(sample_weight, len(y)), y, n_jobs=check_jobs(self.n_jobs)
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
