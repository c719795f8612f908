"""The steps of a `TableModel`'s fit: plan the columns, weigh them, and fit the estimator."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor

from maxmargin.base.arrays import FloatArray, Matrix, column_moments
from maxmargin.base.progress import stage
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_number
from maxmargin.cluster.automatic.projection import equalizing_factors
from maxmargin.table.columns import Columns, check_width
from maxmargin.table.encoding import geo, relevance
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.planning import Census, Policy
from maxmargin.table.encoding.scaling import Tamer, weigh_features
from maxmargin.table.encoding.taming import find_curve, tame_if_better
from maxmargin.table.encoding.vectors import vector_width
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.targets import Encoded, Targets, runs_backwards

if TYPE_CHECKING:
    from maxmargin.table.model import TableModel

_PLACE_COLUMNS = 3
_EMBEDDING_WIDTH = 8  # numbers, from which a list is taken to stand for a text or an image


def plan_table(
    model: "TableModel",
    columns: Columns,
    y: Any = None,
    kinds: dict[int, str] | None = None,
    census: Census | None = None,
) -> tuple[TableEncoder, Encoded]:
    """Decide what an unfitted model does with each column, and encode its training rows."""
    check_choice("scale", model.scale, ("auto", "range", "standard", "none"))
    check_width(len(columns.names))
    is_supervised = is_classifier(model.estimator) or is_regressor(model.estimator)
    lags = check_number("lags", model.lags, least=0, below=len(columns), whole=True)
    if lags and not (is_regressor(model.estimator) and model.target):
        raise ValueError("lags needs a regressor, and a target column to take them from.")
    is_automatic = model.scale == "auto"
    kinds = (kinds or {}) | _given_kinds(model, columns, has_y=y is not None)
    if not is_supervised and _has_topics(columns, kinds):
        kinds = _words_alone(model, columns) | kinds
    policy = Policy(kinds, is_automatic, is_automatic and is_supervised, census, lags > 0)
    if is_supervised:
        targets = read_targets(model, columns, y)
        encoder, features = _encode_supervised(model, columns, policy, targets, lags)
    else:
        encoder, features = _encode_unsupervised(model, columns, policy)
    if model.weights:
        encoder = encoder.weighted(_given_weights(model, columns, encoder, features))
        features = weigh_features(features, encoder.scaling.weight)
    rows = (
        targets.beside(features)
        if is_supervised
        else Encoded(features, None, np.ones(len(columns), bool))
    )
    if not rows.used.any():
        raise ValueError(f"No row has a value of {model.target or 'y'!r} to use.")
    return encoder, rows


def read_targets(model: "TableModel", columns: Columns, y: Any, classes: Any = None) -> Targets:
    """Read `y`, or without it the target column."""
    if y is None and model.target is None:
        raise ValueError("Give either the name of the target column, or y.")
    name, source = (str(model.target), columns) if y is None else ("y", Columns.of({"y": y}))
    if len(source) != len(columns):
        raise ValueError(f"y has {len(source)} values, but X has {len(columns)} rows.")
    return Targets.read(source, name, is_classifier(model.estimator), classes)


def _encode_supervised(
    model: "TableModel", columns: Columns, policy: Policy, targets: Targets, lags: int
) -> tuple[TableEncoder, Matrix]:
    tame: Tamer | None = None
    if policy.is_automatic and len(y := targets.y):
        y = np.unique(y, return_inverse=True)[1] if is_classifier(model.estimator) else y
        tame = partial(tame_if_better, y, targets.has_y)
    scale = "standard" if policy.is_automatic else model.scale
    encoder, features = TableEncoder.fit(columns, policy, scale, tame, model.target, lags)
    dates = [index for index, plan in enumerate(encoder.columns) if plan.kind in ("date", "age")]
    if lags and dates and runs_backwards(columns, dates[0]):
        raise ValueError(
            f"Column {columns.names[dates[0]]!r} runs backwards. Put the oldest row first."
        )
    return encoder, features


def _encode_unsupervised(
    model: "TableModel", columns: Columns, policy: Policy
) -> tuple[TableEncoder, Matrix]:
    if not policy.is_automatic:
        return TableEncoder.fit(columns, policy, model.scale, None, model.target)
    encoder, features = TableEncoder.fit(columns, policy, "range", find_curve, model.target)
    # Coordinates are not bent, because territories must be compact on the map.
    limits = [getattr(model.estimator, name, None) for name in ("max_size", "min_load", "max_load")]
    is_divided = encoder.n_features <= _PLACE_COLUMNS and any(x is not None for x in limits)
    if encoder.scaling.curves and (is_divided or geo.guess_coordinates(encoder.columns)):
        return TableEncoder.fit(columns, policy, "range", None, model.target)
    return encoder, features


def _listed(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _given_kinds(model: "TableModel", columns: Columns, has_y: bool) -> dict[int, str]:
    has_target = model.target is not None and (not has_y or columns.has(model.target))
    kinds = {
        columns.find(name): kind
        for kind, names in [
            ("number", model.numeric),
            ("category", model.categorical),
            ("text", model.text),
            ("ignored", model.ignore),
            ("ignored", [name for name, weight in _check_weights(model).items() if weight == 0]),
            ("target", [str(model.target)] * has_target),
        ]
        for name in _listed(names)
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


def _has_topics(columns: Columns, kinds: dict[int, str]) -> bool:
    widths = [
        vector_width(cells) for index, cells in enumerate(columns.cells) if index not in kinds
    ]
    return "text" in kinds.values() or max(widths, default=0) >= _EMBEDDING_WIDTH


def _words_alone(model: "TableModel", columns: Columns) -> dict[int, str]:
    """Leave out the columns that were not asked for. Even one would drown a text's many words."""
    weighted = set(map(columns.find, _check_weights(model)))
    others = (index for index, cells in enumerate(columns.cells) if not vector_width(cells))
    return {index: "not words" for index in others if index not in weighted}


def _check_weights(model: "TableModel") -> dict[str, float]:
    if not isinstance(weights := model.weights or {}, dict):
        raise ValueError(f"weights must map the names of columns to numbers, not {weights!r}.")
    return {
        name: check_number(f"The weight of {name!r}", weight, least=0, below=1e6)
        for name, weight in weights.items()
    }


def _given_weights(
    model: "TableModel", columns: Columns, encoder: TableEncoder, X: Matrix
) -> FloatArray:
    weight: FloatArray = np.ones(encoder.n_features)
    if _equalizes(model.estimator) and not encoder.has_topics:
        # The estimator's own equalizing would undo the weights, so it is done here, before them.
        factors = equalizing_factors(X, column_moments(X, np.ones(X.shape[0]))[1])
        weight = weight if factors is None else factors
    for name, factor in _check_weights(model).items():
        plan = encoder.columns[columns.find(name)]
        if factor and not plan.feature_names:
            raise ValueError(
                f"Column {plan.name!r} is left out ({plan.kind}), so it takes no weight."
            )
        weight[encoder.features_of([name]) if factor else []] *= factor or 1.0
    return weight


def _equalizes(estimator: Any) -> bool:
    return getattr(estimator, "equalize", False) and estimator.kernel == "auto"


def find_relevance(model: "TableModel", rows: Encoded) -> FloatArray | None:
    """Return weights for the features, if the kernel needs them and no setting forbids them."""
    given = model.estimator.get_params()
    is_free = model.scale == given.get("gamma") == "auto" and not (
        model.weights or given.get("views")
    )
    is_small = not sparse.issparse(rows.X) and 1 < rows.X.shape[1] <= relevance.MOST_FEATURES
    if rows.y is None or given.get("kernel") != "rbf" or not (is_free and is_small):
        return None
    with serial_libraries(), stage("Weighing the columns"):
        return relevance.find_relevance(rows.X, rows.y, is_classifier(model.estimator))


def weigh_by_relevance(
    model: "TableModel", encoder: TableEncoder, rows: Encoded
) -> tuple[TableEncoder, Encoded]:
    """Suit a plan to the estimator's kernel."""
    if rows.y is not None and getattr(model.estimator, "kernel", "linear") != "linear":
        encoder = encoder.with_held_dates()
    if (weight := find_relevance(model, rows)) is None:
        return encoder, rows
    return encoder.weighted(weight), replace(rows, X=weigh_features(rows.X, weight))


def fit_encoded(
    model: "TableModel", encoder: TableEncoder, rows: Encoded, /, **per_row: Any
) -> None:
    """Finish a fit that `plan_table` began. Further arguments have a value for each table row."""
    used = {name: np.asarray(values)[rows.used] for name, values in per_row.items()}
    model.estimator_ = new_estimator(model, encoder).fit(rows.X, rows.y, **used)
    model.encoder_, model.feature_names_, model.summary_ = encoder, encoder.feature_names, {}
    model.fingerprint_ = Fingerprint.of(rows.X) if is_classifier(model.estimator) else None
    model.__dict__.pop("cluster_names_", None)


def new_estimator(model: "TableModel", encoder: TableEncoder) -> Any:
    """Return an unfitted copy of the estimator, whose views name features in place of columns."""
    estimator = clone(model.estimator)
    if (model.weights or encoder.has_topics) and _equalizes(estimator):
        estimator.set_params(equalize=False)
    if model.lags and hasattr(estimator, "coverage"):
        estimator.set_params(shuffle=False)
    if getattr(estimator, "views", None) is None:
        return estimator
    named = [[view] if isinstance(view, str) else view for view in estimator.views]
    return estimator.set_params(views=list(map(encoder.features_of, named)))
