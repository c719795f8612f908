"""The steps of a `TableModel`'s fit: plan the columns, weigh them, and suit the estimator."""

import os
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier, is_regressor

from maxmargin.base.arrays import FloatArray, Matrix, dense
from maxmargin.base.progress import stage
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_number
from maxmargin.table.columns import Columns, check_width
from maxmargin.table.encoding import relevance
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.planning import Census, Policy
from maxmargin.table.encoding.scaling import CurveChooser, weigh_features
from maxmargin.table.encoding.taming import find_curve, find_helpful_curve
from maxmargin.table.encoding.vectors import vector_width
from maxmargin.table.sentences.locate import describe
from maxmargin.table.sentences.record import SentenceModel
from maxmargin.table.series.checks import check_dates
from maxmargin.table.settings import Settings, check_weights, given_kinds, is_weighted
from maxmargin.table.subject import Subject
from maxmargin.table.targets import Encoded, Targets


def plan_table(
    model: Settings,
    columns: Columns,
    subject: Subject,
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
    kinds = (kinds or {}) | given_kinds(model, columns, has_y=y is not None)
    if subject is Subject.WORDS:
        kinds = _words_alone(model, columns) | kinds
    is_automatic, embedder = model.scale == "auto", _find_sentence_model(model, kinds)
    policy = Policy(kinds, is_automatic, is_automatic and is_supervised, census, lags > 0, embedder)
    targets = read_targets(model, columns, y) if is_supervised else None
    scale, choose_curve = _choose_scaling(model, subject, targets)
    encoder, features = TableEncoder.fit(columns, policy, scale, choose_curve, model.target, lags)
    check_dates(columns, encoder)
    if model.weights:
        encoder = encoder.weighted(_given_weights(model, encoder))
        features = weigh_features(features, encoder.scaling.weight)
    rows = Encoded.without_targets(features) if targets is None else targets.beside(features)
    if not rows.used.any():
        raise ValueError(f"No row has a value of {model.target or 'y'!r} to use.")
    return encoder, rows


def read_targets(model: Settings, columns: Columns, y: Any, classes: Any = None) -> Targets:
    """Read `y`, or without it the target column."""
    if y is None and model.target is None:
        raise ValueError("Give either the name of the target column, or y.")
    name, source = (str(model.target), columns) if y is None else ("y", Columns.of({"y": y}))
    if len(source) != len(columns):
        raise ValueError(f"y has {len(source)} values, but X has {len(columns)} rows.")
    return Targets.read(source, name, is_classifier(model.estimator), classes)


def _choose_scaling(
    model: Settings, subject: Subject, targets: Targets | None
) -> tuple[str, CurveChooser | None]:
    """Return the scale, and the function that decides which long tails to shorten."""
    if model.scale != "auto":
        return model.scale, None
    if targets is None:
        return "range", None if subject is Subject.PLACES else find_curve
    y = targets.y
    if is_classifier(model.estimator):
        y = np.unique(y, return_inverse=True)[1]
    return "standard", partial(find_helpful_curve, y, targets.has_y) if len(y) else None


def _find_sentence_model(model: Settings, kinds: dict[int, str]) -> SentenceModel | None:
    if model.embed is None:
        return None
    if not isinstance(model.embed, str | os.PathLike):
        raise ValueError(f"embed must be 'auto', a model's name or a folder, not {model.embed!r}.")
    if "text" not in kinds.values():
        raise ValueError("There is nothing to embed: no column that is used is named as text.")
    return describe(model.embed)


def _words_alone(model: Settings, columns: Columns) -> dict[int, str]:
    """Leave out the columns that were not asked for. Even one would drown a text's many words."""
    weighted = set(map(columns.find, check_weights(model)))
    others = (index for index, cells in enumerate(columns.cells) if not vector_width(cells))
    return {index: "not words" for index in others if index not in weighted}


def _given_weights(model: Settings, encoder: TableEncoder) -> FloatArray:
    weight: FloatArray = np.ones(encoder.n_features)
    for name, factor in check_weights(model).items():
        if factor:  # A column of weight 0 was left out.
            weight[encoder.features_of([name])] *= factor
    return weight


def find_relevance(model: Settings, rows: Encoded) -> FloatArray | None:
    """Return weights for the features, if the kernel needs them and no setting forbids them."""
    given = model.estimator.get_params()
    is_automatic = model.scale == given.get("gamma") == "auto"
    is_free = is_automatic and not is_weighted(model) and not given.get("views")
    is_small = not sparse.issparse(rows.X) and 1 < rows.X.shape[1] <= relevance.MOST_FEATURES
    if rows.y is None or given.get("kernel") != "rbf" or not (is_free and is_small):
        return None
    with serial_libraries(), stage("Weighing the columns"):
        return relevance.find_relevance(rows.X, rows.y, is_classifier(model.estimator))


def weigh_by_relevance(
    model: Settings, encoder: TableEncoder, rows: Encoded
) -> tuple[TableEncoder, Encoded]:
    """Suit the features to a nonlinear kernel: clip later dates, and weigh by relevance."""
    if rows.y is not None and getattr(model.estimator, "kernel", "linear") != "linear":
        encoder = encoder.with_held_dates()
    if (weight := find_relevance(model, rows)) is None:
        return encoder, rows
    return encoder.weighted(weight), replace(rows, X=weigh_features(rows.X, weight))


def centre_columns(encoder: TableEncoder) -> list[str]:
    """Return the columns in which a centre is given: any coordinates, and then the others."""
    return [*encoder.coordinates, *(plan.name for plan, _ in encoder.spans)]


def _encode_centres(centres: Any, encoder: TableEncoder) -> Matrix:
    names, cells = centre_columns(encoder), np.asarray(centres, object)
    if cells.ndim != 2 or cells.shape[1] != len(names):
        raise ValueError(f"centers needs a row for each cluster, with a value for each of {names}.")
    return dense(encoder.transform(Columns.of(dict(zip(names, cells.T.tolist(), strict=True)))))


def new_estimator(model: Settings, encoder: TableEncoder) -> Any:
    """Return an unfitted copy of the estimator, with its views and centres in terms of features."""
    estimator = clone(model.estimator)
    if getattr(estimator, "equalize", None) is True and (encoder.has_topics or is_weighted(model)):
        # Equalizing would distort a text's features, and would undo the user's weights.
        estimator.set_params(equalize=not encoder.has_topics and encoder.scaling.weight)
    if getattr(estimator, "centers", None) is not None:
        estimator.set_params(centers=_encode_centres(estimator.centers, encoder))
    if model.lags and hasattr(estimator, "coverage"):
        estimator.set_params(shuffle=False)
    if getattr(estimator, "views", None) is None:
        return estimator
    named = [[view] if isinstance(view, str) else view for view in estimator.views]
    return estimator.set_params(views=list(map(encoder.features_of, named)))
