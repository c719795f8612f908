"""`TableModel`: an estimator with the encoding of its table's columns."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import BoolArray, FloatArray, Matrix
from maxmargin.base.errors import warn
from maxmargin.base.validation import check_choice, check_number, is_dask
from maxmargin.table.columns import Columns, check_width, to_array
from maxmargin.table.encoding import Remarks, Scaling, plan_columns
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.targets import lag, read_labels, runs_backwards


@dataclass(frozen=True)
class Encoded:
    """The rows of a table that a model can learn from, or be judged on."""

    X: Matrix  # or a `RowSource`, with its targets, of a table that is not in memory
    y: NDArray[Any] | None
    used: BoolArray  # which of the table's rows these are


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
    ) -> None:
        self.estimator = estimator
        self.target = target
        self.scale = scale
        self.ignore = ignore
        self.categorical = categorical
        self.numeric = numeric
        self.lags = lags

    def fit(self, X: Any, y: Any = None, **fit_parameters: Any) -> Self:
        """Plan the columns and fit. Rows without a target are left out.

        Further arguments, with a value for each row, go to the estimator's `fit`.
        """
        return self._fit_encoded(self._plan(Columns.of(X), y), **fit_parameters)

    def transform(self, X: Any) -> Matrix:
        """Return the features that the estimator sees."""
        check_is_fitted(self, "estimator_")
        features = self._transform(Columns.of(X), remarks := Remarks())
        remarks.tell()
        return features

    def predict(self, X: Any) -> NDArray[Any]:
        """Return each row's cluster, class or value. For a Dask frame, the result is Dask's."""
        if is_dask(X) and hasattr(X, "map_partitions") and not self.lags:
            empty = self._predict(np.zeros((1, len(self._scaling.unit))))[:0]
            lazy = X.map_partitions(partial(_predict_some, self._encoder(), empty), meta=empty)
            return cast(NDArray[Any], lazy)
        return self._predict(self.transform(X))

    def _predict(self, features: Matrix) -> NDArray[Any]:
        if not self.lags:
            return np.asarray(self.estimator_.predict(features))
        predictions, known = np.full(features.shape[0], np.nan), _complete(features)
        if known.any():
            predictions[known] = self.estimator_.predict(features[known])
        return predictions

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

    def _encoder(self) -> Self:
        """Return a copy to send to workers, without the labels of the training rows."""
        light = copy(self)
        light._fingerprint = None
        if hasattr(self, "estimator_"):
            light.estimator_ = copy(self.estimator_)
            for name in ("labels_", "support_", "tube_width_"):
                vars(light.estimator_).pop(name, None)
        return light

    def _plan(
        self, columns: Columns, y: Any = None, kinds: dict[int, str] | None = None
    ) -> Encoded:
        """Decide what to do with each column, and return the encoded rows."""
        check_choice("scale", self.scale, ("auto", "range", "standard", "none"))
        check_width(len(columns.names))
        is_supervised = is_classifier(self.estimator) or is_regressor(self.estimator)
        if check_number("lags", self.lags, least=0, below=len(columns), whole=True) and not (
            is_regressor(self.estimator) and self.target
        ):
            raise ValueError("lags needs a regressor, and a target column to take them from.")
        if is_supervised and (self.target is None) == (y is None):
            raise ValueError("Give either the name of the target column, or y.")
        chosen = (kinds or {}) | {
            columns.find(name): kind
            for kind, names in [
                ("number", self.numeric),
                ("category", self.categorical),
                ("ignored", self.ignore),
                ("target", [self.target] if self.target else []),
            ]
            for name in ([names] if isinstance(names, str) else names)
        }
        if columns.matrix is not None and "label" in columns.names:
            chosen.setdefault(0, "ignored")  # An svmlight file's label is never a feature.
        self._plans, parts = plan_columns(columns, chosen, keep_one=not self.lags)
        self._matrix_width = 0 if columns.matrix is None else columns.matrix.shape[1]
        self.feature_names_ = [name for plan in self._plans for name in plan.feature_names]
        self.feature_names_ += [f"{self.target}, {step + 1} before" for step in range(self.lags)]
        parts += self._further_parts(columns)
        if not parts:
            left = ", ".join(f"{plan.name!r} ({plan.kind})" for plan in self._plans[:6])
            raise ValueError(
                f"No column is left to learn from: {left}. Use --numeric or --categorical for one "
                "that was misjudged, or --lags for a series."
            )
        self._scale = (
            ("standard" if is_supervised else "range") if self.scale == "auto" else self.scale
        )
        self._scaling = Scaling.fit(parts, self._scale)
        features = self._scaling.apply(parts)
        if not is_supervised:
            return Encoded(features, None, np.ones(len(columns), bool))
        dates = [index for index, plan in enumerate(self._plans) if plan.kind == "date"]
        if self.lags and dates and runs_backwards(columns, dates[0]):
            raise ValueError(
                f"Column {columns.names[dates[0]]!r} runs backwards. Put the oldest row first."
            )
        rows = self._with_targets(
            features, columns if y is None else Columns(pa.table({"y": to_array(y)}))
        )
        if not rows.used.any():
            raise ValueError(f"No row has a value of {self.target or 'y'!r} to use.")
        return rows

    def _fit_encoded(self, rows: Encoded, **fit_parameters: Any) -> Self:
        per_row = {name: np.asarray(values)[rows.used] for name, values in fit_parameters.items()}
        self.estimator_ = self._new_estimator().fit(rows.X, rows.y, **per_row)
        self._fingerprint = Fingerprint.of(rows.X) if is_classifier(self.estimator) else None
        self.summary_: dict[str, Any] = {}
        return self

    def _new_estimator(self) -> Any:
        """Return an unfitted copy, whose views name features in place of columns."""
        estimator = clone(self.estimator)
        if getattr(estimator, "views", None) is None:
            return estimator
        used = [plan for plan in self._plans if plan.feature_names]
        lookup = Columns(pa.table([[]] * len(used), [plan.name for plan in used]))
        owners = np.repeat(np.arange(len(used)), [len(plan.feature_names) for plan in used])
        named = [[view] if isinstance(view, str) else view for view in estimator.views]
        places = [[lookup.find(str(name)) for name in view] for view in named]
        return estimator.set_params(
            views=[np.flatnonzero(np.isin(owners, p)).tolist() for p in places]
        )

    def _transform(self, columns: Columns, remarks: Remarks | None = None) -> Matrix:
        used = [plan for plan in self._plans if plan.feature_names]
        absent = [plan.name for plan in used if not columns.has(plan.name)]
        if len(absent) > 1:
            raise ValueError(
                f"The table lacks {len(absent)} columns that the model needs: "
                f"{', '.join(map(repr, absent[:10]))}{', ...' if len(absent) > 10 else ''}."
                + ("" if columns.has_header else " It has no header, so its columns have no names.")
            )
        return self._scaling.apply(
            [plan.encode(columns, None, remarks) for plan in used] + self._further_parts(columns)
        )

    def _further_parts(self, columns: Columns) -> list[Matrix]:
        """Return the lagged targets, or an svmlight file's features."""
        parts = []
        if self.lags:
            lagged = lag(columns.numbers(columns.find(str(self.target))), self.lags)
            parts += np.hsplit(lagged, self.lags)
        if self._matrix_width:
            if columns.matrix is None:
                raise ValueError("The model was fitted on svmlight rows, and needs the same.")
            matrix = columns.matrix.copy()
            if matrix[:, self._matrix_width :].nnz:
                warn("The rows have features past the model's last one, which are left out.")
            matrix.resize((len(columns), self._matrix_width))
            parts.append(matrix)
        return parts

    def _with_targets(self, features: Matrix, columns: Columns, classes: Any = None) -> Encoded:
        """Keep the rows that have a target, and any lags."""
        index = columns.find(self.target or "y")
        if len(columns) != features.shape[0]:
            raise ValueError(f"y has {len(columns)} values, but X has {features.shape[0]} rows.")
        if is_classifier(self.estimator):
            y, used = read_labels(columns, index, classes)
        else:
            values = columns.numbers(index)
            used = ~np.isnan(values) & _complete(features)
            y = values[used]
        return Encoded(features if used.all() else features[np.flatnonzero(used)], y, used)


def _predict_some(model: TableModel, empty: NDArray[Any], frame: Any) -> NDArray[Any]:
    return model.predict(frame) if len(frame) else empty


def _complete(features: Matrix) -> BoolArray:
    return np.asarray(~np.isnan(features @ np.ones(features.shape[1])))
