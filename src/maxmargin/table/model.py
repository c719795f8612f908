"""`TableModel`: an estimator with the encoding of its table's columns."""

import os
from collections.abc import Callable, Sequence
from copy import copy, deepcopy
from dataclasses import replace
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, TransformerMixin, is_classifier, is_clusterer, is_regressor
from sklearn.utils import TransformerTags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.errors import warn
from maxmargin.base.validation import is_dask
from maxmargin.rows.sampling import draw_positions
from maxmargin.rows.sources import RowSource
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.scaling import describe_features
from maxmargin.table.encoding.surprises import ColumnWarnings
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.predictor import Predictor
from maxmargin.table.subject import find_subject
from maxmargin.table.targets import Encoded
from maxmargin.table.training import new_estimator, plan_table, read_targets, weigh_by_relevance

_TYPICAL_ROWS = 5000  # from which the features' means and deviations are taken


def _estimator_has(method: str) -> Callable[["TableModel"], bool]:
    return lambda model: hasattr(getattr(model, "estimator_", model.estimator), method)


class TableModel(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """An estimator that takes tables as they come: with text, gaps, identifiers and dates.

    It is what the command fits and saves. Columns are matched by name, whatever their order, case
    or surrounding spaces. A table is a pandas or polars frame, an Arrow table or a dict of columns.
    It has its estimator's tags and methods, so `cross_val_score` and `GridSearchCV` work on it.
    As a transformer it gives the features that the estimator sees. If a clusterer has
    `warm_start=True`, a later fit keeps the columns' encoding and the clusters' names.

    Parameters
    ----------
    estimator : estimator
        A clusterer, classifier or regressor. In its `views`, names stand for a column's features.
    target : str, default=None
        The column to predict. Without it, a classifier or regressor takes `y` in `fit`.
    scale : {"auto", "range", "standard", "none"}, default="auto"
        Scale numbers to [0, 1] or to unit variance. "auto" is the first for a clusterer. It also
        shortens long tails, pools rare categories, flags gaps, and uses dates to predict a target.
    ignore, categorical, numeric : sequence of str, default=()
        Columns to leave out, or to read in that way whatever they look like. A date that is
        named as numeric becomes its age.
    text : sequence of str, default=()
        Columns to read as words. If the table has a column of vectors, those stand for the words.
        A clusterer then uses other columns if `numeric`, `categorical` or `weights` names them.
    embed : "auto", str or path, default=None
        Turn the `text` columns into sentence vectors, in place of words, with this model: a folder,
        or a name on Hugging Face, which is downloaded on first use. "auto" is a small model of
        English. It needs the `embed` extra. After a fit, set it to say where a folder has moved.
    weights : dict of str to float, default=None
        Multiplies some columns after they are scaled, which gives them more or less say.
    lags : int, default=0
        Also use the target's values in this many earlier rows. A row without them gets NaN.
    geo : (str, str), default=None
        The columns of latitude and longitude, in degrees. Rows are then compared by their distance
        on the globe. Other columns are used only if `numeric` or `categorical` names them.

    Attributes
    ----------
    estimator_ : estimator
        The fitted copy.
    feature_names_ : list of str
        The names of the estimator's inputs.
    cluster_names_ : dict of int to str
        The names that the command gave to some clusters, if it gave any.
    summary_ : dict
        The figures that the command found when it fitted the model. Otherwise it is empty.

    Examples
    --------
    >>> from maxmargin import MPMClassifier, TableModel
    >>> table = {"Price": ["$1.50", "$2", "$9", "$9.50"], "Sold": ["yes", "yes", "no", "no"]}
    >>> model = TableModel(MPMClassifier(), target="Sold").fit(table)
    >>> model.predict({"price": [1, 12]}).tolist()
    ['yes', 'no']
    """

    estimator_: Any
    feature_names_: list[str]
    summary_: dict[str, Any]
    cluster_names_: dict[int, str]
    encoder_: TableEncoder
    fingerprint_: Fingerprint | None  # of a classifier's training rows
    typical_features_: FloatArray  # (2, n_features); their means and standard deviations
    training_groups_: NDArray[np.uint32]  # `Groups.hashes`, if the command was given groups

    def __init__(
        self,
        estimator: Any,
        *,
        target: str | None = None,
        scale: str = "auto",
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        text: Sequence[str] = (),
        embed: str | os.PathLike[str] | None = None,
        weights: dict[str, float] | None = None,
        lags: int = 0,
        geo: Sequence[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.scale = scale
        self.ignore = ignore
        self.categorical = categorical
        self.numeric = numeric
        self.text = text
        self.embed = embed
        self.weights = weights
        self.lags = lags
        self.geo = geo

    def fit(
        self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None, **fit_parameters: Any
    ) -> Self:
        """Plan the columns and fit. `y` overrules the target column. Rows without one are left out.

        Further arguments, with a value for each row, go to the estimator's `fit`.
        """
        columns = Columns.of(X)
        if sample_weight is not None:
            fit_parameters["sample_weight"] = sample_weight
        subject = find_subject(self, columns, len(columns), fit_parameters.get("load"))
        encoder, rows = keep_plan(self, columns) or plan_table(self, columns, subject, y)
        fit_encoded(self, *weigh_by_relevance(self, encoder, rows), **fit_parameters)
        return self

    @available_if(_estimator_has("fit_predict"))  # type: ignore[untyped-decorator]
    def fit_predict(self, X: Any, y: Any = None, **fit_parameters: Any) -> NDArray[Any]:
        """Fit, and return the clusters of the rows."""
        estimator = self.fit(X, y, **fit_parameters).estimator_
        return self.labels_ if hasattr(estimator, "labels_") else self.predict(X)

    def transform(self, X: Any) -> Matrix:
        """Return the features that the estimator sees."""
        return self._features(X)

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the names of those features."""
        check_is_fitted(self, "estimator_")
        unnamed = [f"feature {place}" for place in range(self.encoder_.n_sparse)]
        return np.array([*self.feature_names_, *unnamed], object)

    def get_metadata_routing(self) -> Any:
        """Return this model's requests for metadata, and its estimator's where it has made none."""
        own, inner = super().get_metadata_routing(), self.estimator.get_metadata_routing()
        for method in ("fit", "score"):
            for name, alias in getattr(getattr(inner, method, None), "requests", {}).items():
                if alias is not None and getattr(own, method).requests.get(name) is None:
                    getattr(own, method).add_request(param=name, alias=alias)
        return own

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's cluster, class or value. For a Dask frame, the result is Dask's.

        With lags, the rows after the last known target are forecast step by step.
        """
        predictor = self._predictor()
        if is_dask(X) and hasattr(X, "map_partitions") and not self.encoder_.lags:
            from maxmargin.rows.dask_results import FrameResults

            empty = predictor.predict(np.zeros((1, self.encoder_.n_features)))[:0]
            predict = partial(_predict_partition, predictor, empty)
            lazy = FrameResults.of(X.map_partitions(predict, meta=empty), X, predict)
            return cast(NDArray[Any], lazy)
        return predictor.predict_table(Columns.of(X))

    @available_if(_estimator_has("decision_function"))  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> FloatArray:
        """Return the estimator's scores."""
        return self._call("decision_function", X)

    @available_if(_estimator_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> FloatArray:
        """Return each row's probability of each class or cluster."""
        return self._call("predict_proba", X)

    @available_if(_estimator_has("score_samples"))  # type: ignore[untyped-decorator]
    def score_samples(self, X: Any) -> FloatArray:
        """Return how typical each row is."""
        return self._call("score_samples", X)

    @available_if(_estimator_has("cut"))  # type: ignore[untyped-decorator]
    def cut(self, X: Any, n_clusters: int) -> IntArray:
        """Return each row's cluster at a coarser or finer level."""
        return self._call("cut", X, n_clusters)

    @available_if(_estimator_has("predict_interval"))  # type: ignore[untyped-decorator]
    def predict_interval(self, X: Any) -> FloatArray:
        """Return a low and a high end for each row. They part as a forecast goes further ahead."""
        predictor = self._predictor()
        return predictor.interval(predictor.encode_and_warn(Columns.of(X)))

    @available_if(_estimator_has("score"))  # type: ignore[untyped-decorator]
    def score(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the estimator's score on the rows that have a target: its accuracy, or R².

        For a clusterer it is that of all the rows.
        """
        columns, classes = Columns.of(X), getattr(self, "classes_", None)
        rows = Encoded.without_targets(self._features(columns))
        if is_classifier(self) or is_regressor(self):
            rows = read_targets(self, columns, y, classes).beside(rows.X)
        if classes is not None and len(unseen := np.setdiff1d(np.asarray(rows.y), classes)):
            warn(
                f"{len(unseen)} class(es) of these rows, such as {str(unseen[0])[:40]!r}, were not "
                "in the training rows, and count as wrong. To cross-validate a table that is "
                "sorted by class, pass the target as y too, or shuffle the folds."
            )
        weight = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(self.estimator_.score(rows.X, rows.y, **_of_used_rows(weight, rows)))

    def _features(self, X: Any) -> Matrix:
        """As `transform`, whose result `set_output` may turn into a frame."""
        features = self._encoder().transform(Columns.of(X), warned := ColumnWarnings())
        warned.issue()
        return features

    def _call(self, method: str, X: Any, *arguments: Any) -> NDArray[Any]:
        features = self._features(X)  # This comes first, since it checks that the model is fitted.
        return np.asarray(getattr(self.estimator_, method)(features, *arguments))

    def _predictor(self) -> Predictor:
        return Predictor.of(self._encoder(), self.estimator_)

    def _encoder(self) -> TableEncoder:
        """If `embed` has changed since the fit, it names a copy of the same sentence model."""
        check_is_fitted(self, "estimator_")
        used = self.encoder_.sentence_model
        if used is None or self.embed is None or used.is_called(self.embed):
            return self.encoder_
        return self.encoder_.with_sentence_model(used.copied_to(self.embed))

    def __sklearn_tags__(self) -> Any:
        tags = deepcopy(get_tags(self.estimator))
        tags.input_tags = replace(tags.input_tags, allow_nan=True, string=True, categorical=True)
        tags.target_tags.required &= self.target is None
        tags.transformer_tags = TransformerTags()
        return tags

    @property
    def feature_names_in_(self) -> NDArray[np.object_]:
        """The names of the training table's columns."""
        return np.array([plan.name for plan in self.encoder_.columns], object)

    @property
    def n_features_in_(self) -> int:
        """The number of those columns, or of a sparse matrix's."""
        return len(self.encoder_.columns) or self.encoder_.n_sparse

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes of a classifier."""
        return np.asarray(self.estimator_.classes_)

    @property
    def labels_(self) -> NDArray[Any]:
        """The clusters of the training rows."""
        return np.asarray(self.estimator_.labels_)

    @property
    def levels_(self) -> list[int]:
        """The counts of clusters that suit the training rows, from coarse to fine."""
        return list(self.estimator_.levels_)

    @property
    def linkage_(self) -> FloatArray:
        """The hierarchy of the clusters, in SciPy's format."""
        return np.asarray(self.estimator_.linkage_)


def _is_warm(model: TableModel) -> bool:
    is_fitted = is_clusterer(model) and hasattr(model, "estimator_")
    return is_fitted and getattr(model.estimator, "warm_start", False)


def keep_plan(model: TableModel, columns: Columns) -> tuple[TableEncoder, Encoded] | None:
    """Encode a table by the plan of a model that is to be updated. For any other, return None."""
    if not _is_warm(model):
        return None
    return model._encoder(), Encoded.without_targets(model._features(columns))  # noqa: SLF001


def fit_encoded(
    model: TableModel,
    encoder: TableEncoder,
    rows: Encoded,
    sample: Matrix | None = None,
    /,
    **per_row: Any,
) -> None:
    """Finish a fit that `plan_table` began. Further arguments have a value for each table row.

    The typical features come from `sample`, if it is given. Streamed rows need one.
    """
    if not isinstance(rows.X, RowSource):
        per_row = _of_used_rows(per_row, rows)
    estimator, is_update = new_estimator(model, encoder), _is_warm(model)
    if is_update:
        estimator = copy(model.estimator_).set_params(**estimator.get_params(deep=False))
    model.estimator_ = estimator.fit(rows.with_groups(), rows.y, **per_row)
    held = rows.X if sample is None else sample
    drawn = np.sort(draw_positions(held.shape[0], _TYPICAL_ROWS, 0)[0])
    model.typical_features_ = describe_features(held[drawn])
    model.__dict__.pop("training_groups_", None)
    model.encoder_, model.feature_names_, model.summary_ = encoder, encoder.feature_names, {}
    model.fingerprint_ = Fingerprint.of(rows.X) if is_classifier(model.estimator) else None
    if not is_update:
        model.__dict__.pop("cluster_names_", None)


def _of_used_rows(per_row: dict[str, Any], rows: Encoded) -> dict[str, Any]:
    """From arguments with a value for each of a table's rows, keep those of the used rows."""
    given = {name: np.asarray(values) for name, values in per_row.items() if values is not None}
    for name, values in given.items():
        if values.shape[:1] != rows.used.shape:
            problem = f"{name} has shape {values.shape}, but there are {len(rows.used)} rows."
            raise ValueError(problem)
    return per_row | {name: values[rows.used] for name, values in given.items()}


def _predict_partition(predictor: Predictor, empty: NDArray[Any], frame: Any) -> NDArray[Any]:
    return predictor.predict_table(Columns.of(frame)) if len(frame) else empty
