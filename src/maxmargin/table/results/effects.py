"""The effect of each column: how far the predictions move when its cells are shuffled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from maxmargin.base.arrays import FloatArray, Matrix, dense, join_columns
from maxmargin.table.encoding.plans import ColumnPlan
from maxmargin.table.model import TableModel

_ROWS, _MOST_COLUMNS = 1000, 200
_STEADY = 0.5  # the correlation from which a number's effect is said to have a direction


@dataclass(frozen=True)
class Effect:
    """How much the model relies on a column, which need not be a cause."""

    column: str
    size: float  # the mean move of a probability, of the share of changed classes, or of a value
    raised_by: str = ""  # what raises the value, or the chance of the second of two classes


def find_effects(model: TableModel, X: Matrix) -> list[Effect]:
    """Return the effects on some complete rows of features, the largest first."""
    rng, spans = np.random.default_rng(0), model.encoder_.groups
    if len(spans) > _MOST_COLUMNS:
        return []
    X = X[np.sort(rng.permutation(X.shape[0])[:_ROWS])]
    others, usual, found = X[rng.permutation(X.shape[0])], _outputs(model.estimator_, X), []
    for plan, span in spans:
        mixed = join_columns([X[:, : span.start], others[:, span], X[:, span.stop :]])
        moves = _outputs(model.estimator_, mixed) - usual
        raised_by = ""
        if plan.kind in ("number", "category") and moves.shape[1] <= 2:
            raised_by = _direction(plan, dense(others[:, span] - X[:, span]), moves[:, -1])
        found.append(Effect(plan.name, float(np.abs(moves).max(axis=1).mean()), raised_by))
    return sorted(found, key=lambda effect: -effect.size)


def _outputs(estimator: Any, X: Matrix) -> FloatArray:
    if hasattr(estimator, "predict_proba"):
        return np.asarray(estimator.predict_proba(X))
    predicted = estimator.predict(X)[:, None]
    if is_classifier(estimator):
        return np.asarray(1.0 * (predicted == estimator.classes_))
    return np.asarray(predicted)


def _direction(plan: ColumnPlan, changes: FloatArray, moves: FloatArray) -> str:
    lengths = np.linalg.norm(changes, axis=0) * np.linalg.norm(moves)
    agreement = moves @ changes / np.where(lengths > 0, lengths, np.inf)
    if plan.kind == "number":
        return "" if abs(agreement[0]) < _STEADY else "higher" if agreement[0] > 0 else "lower"
    levels = [*plan.levels, "(other)"]
    best = int(agreement[0] > 0) if len(agreement) == 1 else int(agreement.argmax())
    return levels[best] or "(empty)"
