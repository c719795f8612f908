"""What the regressors share."""

from abc import abstractmethod
from copy import copy
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import r2_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.progress import show_progress, stage
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_flag, check_number, check_target, draw_seed, forget_fit
from maxmargin.regress.intervals import fit_band, split_rows
from maxmargin.rows.inputs import computed, hold_rows, map_new_rows
from maxmargin.rows.sources import ArraySource
from maxmargin.rows.wild import discount_wild_rows
from maxmargin.scoring.build import first_affine
from maxmargin.scoring.nodes import Node


class ScoringRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """A regressor that predicts the one column of its scoring tree."""

    coverage: float | None
    shuffle: bool
    random_state: Any
    verbose: bool
    scoring_tree_: Node
    band_: Node  # a row's two ends, before they are moved out to hold its prediction
    intercept_: float

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of an array, a sparse matrix or a data frame. Weights scale the loss."""
        forget_fit(self)
        check_flag("shuffle", self.shuffle)
        source, seed = hold_rows(self, X, sample_weight), draw_seed(self.random_state)
        source = source.attach(y=check_target(self, y, source.n_rows, np.float64))
        with serial_libraries(), show_progress(self.verbose):
            if self.coverage is not None:
                self.band_ = self._fit_band(
                    source, X.groups if isinstance(X, ArraySource) else None, seed
                )
            self._fit_rows(source, seed)
        return self

    @abstractmethod
    def _fit_rows(self, source: ArraySource, seed: int) -> None:
        """Check the other settings, and set the fitted attributes."""

    @property
    def _is_series(self) -> bool:
        return not self.shuffle

    def _fit_band(self, source: ArraySource, groups: IntArray | None, seed: int) -> Node:
        coverage = check_number("coverage", self.coverage, above=0, below=1)
        parts = split_rows(source.rows.weights(), coverage, self._is_series, seed, groups)
        (fitted, held), twin = map(source.subset, parts), copy(self)
        with stage("Calibrating", hide_inner=True):
            twin._fit_rows(fitted, seed)  # noqa: SLF001
            return fit_band(twin.scoring_tree_, fitted, held, coverage, seed)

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

    def _has_intervals(self) -> bool:
        if self.coverage is None:
            raise AttributeError("predict_interval needs a model fitted with, say, coverage=0.9.")
        return True

    @available_if(_has_intervals)  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Matrix) -> FloatArray:
        """Return a low and a high end for each row, of shape (n_rows, 2). It needs `coverage`.

        If new rows are drawn as the training rows were, each on its own, an interval holds its
        row's target with a probability of at least `coverage`. That is an average over rows and
        over training sets. For a series it is an estimate, from the latest rows.
        """
        check_is_fitted(self, "intercept_")
        if not hasattr(self, "band_"):
            raise NotFittedError("This model was fitted without a coverage. Fit it again.")
        interval = partial(_interval, self.band_, self.scoring_tree_)
        return cast(FloatArray, map_new_rows(self, X, interval))

    def score(self, X: Matrix, y: Any, sample_weight: Any = None) -> float:
        """Return R², the share of the targets' variance that the predictions explain."""
        y, predicted, weight = computed(y, self.predict(X), sample_weight)
        return float(r2_score(y, predicted, sample_weight=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def discount_wild(source: ArraySource) -> ArraySource:
    """Return the source with less weight on rows that have a wild cell or a wild target."""
    targets = ArraySource(np.asarray(source.rows.y)[:, None], source.rows.weight)
    weight = discount_wild_rows(targets, by_class=False).targets.weight
    return source.attach(discount_wild_rows(source.attach(weight), by_class=False).targets.weight)


def _interval(band: Node, tree: Node, X: Matrix) -> FloatArray:
    """Widen the band to hold the fit to all the rows. That can only raise its coverage."""
    ends = np.hstack([band(X), tree(X)])
    return np.column_stack([ends.min(axis=1), ends.max(axis=1)])
