"""Trial predictions of a loaded model, so that parts which do not fit together fail at once."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags

from maxmargin.forecast.estimator import Forecaster
from maxmargin.speech import SpeechDetector
from maxmargin.table.model import TableModel


def check_consistent(model: Any) -> None:
    """Raise an error, of any kind, if the model could not predict."""
    if isinstance(model, SpeechDetector):
        model.predict([0.0] * 800, 8000)
    elif isinstance(model, Forecaster):
        model.forecasts_.to_arrow()
    elif isinstance(model, TableModel):
        check_consistent(estimator := model.estimator_)
        if type(model.estimator) is not type(estimator):
            raise ValueError("its fitted and unfitted estimators do not agree")
        if model.encoder_.n_features != estimator.n_features_in_:
            raise ValueError("its columns and its estimator do not agree")
    else:
        _check_estimator(model)


def _check_estimator(model: Any) -> None:
    rows = sparse.csr_array((2, model.n_features_in_))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The rows have no column names.
        model.predict(rows.toarray() if get_tags(model).input_tags.pairwise else rows)
        n_scores = model.scoring_tree_(rows.toarray()).shape[1]
    n_names = len(getattr(model, "feature_names_in_", range(model.n_features_in_)))
    n_classes = len(model.classes_) if is_classifier(model) else max(n_scores, 2)
    if (n_names, n_classes) != (model.n_features_in_, max(n_scores, 2)):
        raise ValueError("its tree and its names of columns or classes do not agree")
    if hasattr(model, "outlier_score_"):
        scores = np.hstack([np.zeros((2, n_scores)), model.outlier_score_(rows)])
        if model.link_(scores).shape != (2, n_scores):
            raise ValueError("its probabilities and its clusters do not agree")
    elif hasattr(model, "link_") and model.link_(np.zeros((1, n_scores))).shape[1] != n_classes:
        raise ValueError("its probabilities and its classes do not agree")
    if (levels := getattr(model, "_levels", None)) is not None:
        size = n_scores if levels.leaves is None else levels.leaves(rows).shape[1]
        shape = len(levels.clusters), levels.clusters[-1] + 1
        if shape != (size, n_scores) or max(levels.suggested) > size:
            raise ValueError("its levels and its clusters do not agree")
    if hasattr(model, "band_") and model.band_(rows).shape != (2, 2):
        raise ValueError("its intervals do not have two ends")
