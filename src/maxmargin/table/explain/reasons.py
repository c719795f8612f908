"""The columns that most pushed each row to its result.

A column's push is how far the result would fall back if that column alone were typical: a number
at one standard deviation to either side of its mean, and anything else at its mean. For a class or
a cluster the result is its margin over the best other, and for an outlier its outlier score.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier, is_regressor

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, join_columns, tiles
from maxmargin.cluster.typical.members import find_rivals
from maxmargin.table.columns import Columns, as_text
from maxmargin.table.encoding.plans import ColumnPlan
from maxmargin.table.predictor import Predictor
from maxmargin.table.targets import is_complete

N_REASONS = 3
_MOST_COLUMNS = 1000  # Each takes a prediction of every row.
_LEAST_PUSH = 0.1  # of the row's largest
_MOST_CHARACTERS, _MOST_DENSE = 40, 200


@dataclass(frozen=True)
class Reasoner:
    """`typical` has the mean and the standard deviation of each feature, (2, n_features)."""

    predictor: Predictor
    typical: FloatArray

    def __post_init__(self) -> None:
        if not 0 < (count := len(self.predictor.encoder.groups)) <= _MOST_COLUMNS:
            raise ValueError(
                f"Reasons need 1 to {_MOST_COLUMNS:,} named columns, and the model has {count:,}."
            )

    def reasons(self, columns: Columns, X: Matrix, predictions: NDArray[Any]) -> list[pa.Array]:
        """Return each row's first, second and third reason, which are empty where it has fewer."""
        groups, is_quantity = self.predictor.encoder.groups, is_regressor(self.predictor.estimator)
        pushes, known = np.zeros((X.shape[0], len(groups))), np.flatnonzero(is_complete(X))
        for rows in (known[tile] for tile in tiles(len(known), 1, 4096)):
            pushes[rows] = self._pushes(X[rows], predictions[rows])
        sizes = np.abs(pushes) if is_quantity else pushes
        order = np.argsort(-sizes, axis=1, kind="stable")[:, :N_REASONS]
        sizes = np.take_along_axis(sizes, order, axis=1)
        order[sizes <= _LEAST_PUSH * sizes[:, :1].clip(0)] = -1
        texts = np.full((len(order), N_REASONS), None, object)
        for place in np.unique(order[order >= 0]).tolist():
            (plan, span), (rows, ranks) = groups[place], np.nonzero(order == place)
            if is_quantity:
                ends = [f" ({float(f'{push:.3g}'):+.12g})" for push in pushes[rows, place]]
            elif plan.kind == "number":
                is_high = dense(X[rows][:, [span.start]])[:, 0] > self.typical[0, span.start]
                ends = np.where(is_high, " (high)", " (low)").tolist()
            else:
                ends = [""] * len(rows)
            texts[rows, ranks] = _describe(plan, columns, rows, ends, is_quantity)
        return [pa.array(column, pa.string()) for column in texts.T]

    def _pushes(self, X: Matrix, predictions: NDArray[Any]) -> FloatArray:
        usual, pushes = self._results(X, predictions), []
        for plan, span in self.predictor.encoder.groups:
            means = self.typical[0, span]
            step = self.typical[1, span] * (np.arange(len(means)) == 0)  # not its flag of gaps
            results = []
            for values in [means - step, means + step] if plan.kind == "number" else [means]:
                filler = np.broadcast_to(values, (X.shape[0], len(values)))
                if sparse.issparse(X) and len(values) > _MOST_DENSE:
                    filler = sparse.csr_array(filler.shape)  # A typical text has no given word.
                mixed = join_columns([X[:, : span.start], filler, X[:, span.stop :]])
                results.append(self._results(mixed, predictions))
            pushes.append(usual - np.mean(results, axis=0))
        return np.column_stack(pushes)

    def _results(self, X: Matrix, predictions: NDArray[Any]) -> FloatArray:
        estimator = self.predictor.estimator
        if is_regressor(estimator):
            return np.asarray(estimator.predict(X))
        scores = estimator.decision_function(X)
        scores = np.column_stack([0 * scores, scores]) if scores.ndim == 1 else scores
        own = predictions
        if is_classifier(estimator):
            own = np.searchsorted(estimator.classes_, predictions)
        margins = find_rivals(scores, own)[1] if scores.shape[1] > 1 else np.zeros(len(own))
        if len(outliers := np.flatnonzero(own < 0)):
            margins[outliers] = -estimator.score_samples(X[outliers])
        return margins


def _describe(
    plan: ColumnPlan, columns: Columns, rows: IntArray, ends: list[str], is_quantity: bool
) -> list[str]:
    """Name the column, with each row's cell as it was typed where that is short."""
    if plan.kind not in ("number", "category", "age") or not columns.has(plan.name):
        return [plan.name + end for end in ends]
    index = columns.find(plan.name)
    is_empty = columns.text(index).take(rows).is_null().to_pylist()
    cells = pc.utf8_slice_codeunits(as_text(columns.cells[index].take(rows)), 0, _MOST_CHARACTERS)
    return [
        f"{plan.name} is empty{end * is_quantity}" if gap else f"{plan.name} = {cell.strip()}{end}"
        for cell, gap, end in zip(cells.to_pylist(), is_empty, ends, strict=True)
    ]
