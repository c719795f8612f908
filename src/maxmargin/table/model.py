"""`TableModel`: an estimator with the encoding of its table's columns."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.base.validation import check_choice, check_number, is_dask
from maxmargin.table.columns import Columns, check_width
from maxmargin.table.encoding import geo
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.plans import ColumnWarnings
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.predictor import Predictor
from maxmargin.table.targets import Encoded, runs_backwards, with_targets


class TableModel(BaseEstimator):  # type: ignore[misc]
    """An estimator that takes tables as they come: with text, gaps, identifiers and dates.

    It is what the command fits and saves. Columns are matched by name, whatever their order, case
    or surrounding spaces. A table is a pandas or polars frame, an Arrow table or a dict of columns.

    Parameters
    ----------
    estimator : estimator
        A clusterer, classifier or regressor. In its `views`, names stand for a column's features.
    target : str, default=None
        The column to predict. Without it, a classifier or regressor takes `y` in `fit`.
    scale : {"auto", "range", "standard", "none"}, default="auto"
        Scale numbers to [0, 1] or to unit variance. "auto" is the first for a clusterer.
    ignore, categorical, numeric : sequence of str, default=()
        Columns to leave out, or to read in that way whatever they look like.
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
    encoder_: TableEncoder
    fingerprint_: Fingerprint | None  # of a classifier's training rows

    def __init__(
        self,
        estimator: Any,
        *,
        target: str | None = None,
        scale: str = "auto",
        ignore: Sequence[str] = (),
        categorical: Sequence[str] = (),
        numeric: Sequence[str] = (),
        lags: int = 0,
        geo: Sequence[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.scale = scale
        self.ignore = ignore
        self.categorical = categorical
        self.numeric = numeric
        self.lags = lags
        self.geo = geo

    def fit(self, X: Any, y: Any = None, **fit_parameters: Any) -> Self:
        """Plan the columns and fit. Rows without a target are left out.

        Further arguments, with a value for each row, go to the estimator's `fit`.
        """
        fit_encoded(self, *plan_table(self, Columns.of(X), y), **fit_parameters)
        return self

    def transform(self, X: Any) -> Matrix:
        """Return the features that the estimator sees."""
        check_is_fitted(self, "estimator_")
        features = self.encoder_.transform(Columns.of(X), warned := ColumnWarnings())
        warned.issue()
        return features

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's cluster, class or value. For a Dask frame, the result is Dask's."""
        check_is_fitted(self, "estimator_")
        predictor = Predictor.of(self.encoder_, self.estimator_)
        if is_dask(X) and hasattr(X, "map_partitions") and not self.encoder_.lags:
            from maxmargin.rows.dask_results import FrameResults

            empty = predictor.predict(np.zeros((1, self.encoder_.n_features)))[:0]
            predict = partial(_predict_partition, predictor, empty)
            lazy = FrameResults.of(X.map_partitions(predict, meta=empty), X, predict)
            return cast(NDArray[Any], lazy)
        return predictor.predict_table(Columns.of(X))

    def decision_function(self, X: Any) -> FloatArray:
        """Return the estimator's scores."""
        return np.asarray(self.estimator_.decision_function(self.transform(X)))

    @property
    def classes_(self) -> NDArray[Any]:
        """The classes of a classifier."""
        return np.asarray(self.estimator_.classes_)

    @property
    def labels_(self) -> NDArray[Any]:
        """The clusters of the training rows."""
        return np.asarray(self.estimator_.labels_)


def plan_table(
    model: TableModel, columns: Columns, y: Any = None, kinds: dict[int, str] | None = None
) -> tuple[TableEncoder, Encoded]:
    """Decide what an unfitted model does with each column, and encode its training rows."""
    check_choice("scale", model.scale, ("auto", "range", "standard", "none"))
    check_width(len(columns.names))
    is_supervised = is_classifier(model.estimator) or is_regressor(model.estimator)
    lags = check_number("lags", model.lags, least=0, below=len(columns), whole=True)
    if lags and not (is_regressor(model.estimator) and model.target):
        raise ValueError("lags needs a regressor, and a target column to take them from.")
    if is_supervised and (model.target is None) == (y is None):
        raise ValueError("Give either the name of the target column, or y.")
    scale = ("standard" if is_supervised else "range") if model.scale == "auto" else model.scale
    kinds = (kinds or {}) | _given_kinds(model, columns)
    encoder, features = TableEncoder.fit(columns, kinds, scale, model.target, lags)
    if not is_supervised:
        return encoder, Encoded(features, None, np.ones(len(columns), bool))
    dates = [index for index, plan in enumerate(encoder.columns) if plan.kind == "date"]
    if lags and dates and runs_backwards(columns, dates[0]):
        raise ValueError(
            f"Column {columns.names[dates[0]]!r} runs backwards. Put the oldest row first."
        )
    name, targets = model.target or "y", columns if y is None else Columns.of({"y": y})
    rows = with_targets(features, targets, name, is_classifier(model.estimator))
    if not rows.used.any():
        raise ValueError(f"No row has a value of {name!r} to use.")
    return encoder, rows


def _given_kinds(model: TableModel, columns: Columns) -> dict[int, str]:
    kinds = {
        columns.find(name): kind
        for kind, names in [
            ("number", model.numeric),
            ("category", model.categorical),
            ("ignored", model.ignore),
            ("target", [model.target] if model.target else []),
        ]
        for name in ([names] if isinstance(names, str) else names)
    }
    if columns.matrix is not None and "label" in columns.names:
        kinds.setdefault(0, "ignored")  # An svmlight file's label is never a feature.
    if model.geo is None:
        return kinds
    pair = [] if isinstance(model.geo, str) else [columns.find(name) for name in model.geo]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise ValueError(f"geo must name two columns, latitude first, not {model.geo!r}.")
    others = dict.fromkeys(range(len(columns.names)), "not a coordinate")
    return others | kinds | dict(zip(pair, geo.KINDS, strict=True))


def fit_encoded(model: TableModel, encoder: TableEncoder, rows: Encoded, /, **per_row: Any) -> None:
    """Finish a fit that `plan_table` began. Further arguments have a value for each table row."""
    used = {name: np.asarray(values)[rows.used] for name, values in per_row.items()}
    model.estimator_ = new_estimator(model, encoder).fit(rows.X, rows.y, **used)
    model.encoder_, model.feature_names_, model.summary_ = encoder, encoder.feature_names, {}
    model.fingerprint_ = Fingerprint.of(rows.X) if is_classifier(model.estimator) else None


def new_estimator(model: TableModel, encoder: TableEncoder) -> Any:
    """Return an unfitted copy of the estimator, whose views name features in place of columns."""
    estimator = clone(model.estimator)
    if getattr(estimator, "views", None) is None:
        return estimator
    named = [[view] if isinstance(view, str) else view for view in estimator.views]
    return estimator.set_params(views=list(map(encoder.features_of, named)))


def _predict_partition(predictor: Predictor, empty: NDArray[Any], frame: Any) -> NDArray[Any]:
    return predictor.predict_table(Columns.of(frame)) if len(frame) else empty
