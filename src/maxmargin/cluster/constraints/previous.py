"""The clusters that rows were in before an update.

They travel with the known labels, as codes in a source's `y`: p >= 0 is the known cluster p, -1 is
no cluster, and -2 - p is the previous cluster p.
"""

from typing import Any

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.rows.inputs import computed
from maxmargin.rows.sources import RowSource


def check_previous(labels: Any, n_rows: int) -> IntArray:
    """Return one whole number of at least -1 for each row, or say what is wrong."""
    labels = np.asarray(computed(labels)[0])
    if labels.shape != (n_rows,):
        raise ValueError(
            f"previous_labels has shape {labels.shape}, but there are {n_rows} rows. Give -1 for "
            "each new row."
        )
    is_number = labels.dtype.kind in "iuf" and np.all((labels >= -1) & (labels < n_rows))
    if not is_number or np.any(labels != labels.astype(np.int32)):
        raise ValueError(
            "previous_labels must be the clusters' numbers, counted from 0, with -1 for a new row."
        )
    return np.asarray(labels, np.int32)


def mark_previous(source: RowSource, labels: IntArray) -> RowSource:
    """Write the previous labels into the source's `y`. A known label takes precedence."""
    codes = np.where(labels < 0, -1, -2 - labels)
    if source.has_y:
        codes = np.where((known := np.asarray(source.targets.y)) >= 0, known, codes)
    return source.attach(y=codes.astype(np.int32, copy=False))


def starting_labels(codes: Any) -> IntArray:
    """Return each row's known or previous cluster, or -1."""
    return np.asarray(np.where(codes < -1, -2 - codes, codes))


def add_loyalty(scores: FloatArray, codes: Any, loyalty: float) -> FloatArray:
    """Return the scores with `loyalty` added to that of each row's previous cluster."""
    if not loyalty:
        return scores
    rows, scores = np.flatnonzero(codes < -1), scores.copy()
    scores[rows, -2 - codes[rows]] += loyalty
    return scores
