"""The target column: class labels, or numbers and their lagged copies."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix
from maxmargin.base.errors import InputError
from maxmargin.rows.sources import ArraySource
from maxmargin.table.columns import Columns, fold
from maxmargin.table.encoding.levels import find_levels, match_levels
from maxmargin.table.numbers import SURELY_MISSING, matches
from maxmargin.table.remedies import Remedy

MAX_CLASSES = 200
_FEW_CLASSES = 20  # More distinct numbers are a quantity, unless they count up from 0 or 1
_LEAST_CLASS_ROWS = 5  # and each of them has this many rows.


@dataclass(frozen=True)
class Encoded:
    """The rows of a table that a model can learn from, or be judged on."""

    X: Matrix  # or a `RowSource`, with its targets, of a table that is not in memory
    y: NDArray[Any] | None
    used: BoolArray  # which of the table's rows these are
    groups: IntArray | None = None  # of these rows, which must stay together

    @classmethod
    def without_targets(cls, X: Matrix) -> "Encoded":
        return cls(X, None, np.ones(X.shape[0], bool))

    def with_groups(self) -> Matrix:
        """Return the rows for `fit`, in a form that carries any groups."""
        if self.groups is None:
            return self.X
        source = ArraySource(self.X, y=self.y)
        source.groups = self.groups
        return source

    def select(self, rows: IntArray) -> "Encoded":
        """Return some of these rows, in their order."""
        used = np.zeros(len(self.used), bool)
        used[np.flatnonzero(self.used)[rows]] = True
        y, groups = (None if each is None else each[rows] for each in (self.y, self.groups))
        return Encoded(self.X[rows], y, used, groups)

    def head(self, n_rows: int) -> "Encoded":
        """Return those of these rows that are among the table's first `n_rows`."""
        if n_rows == len(self.used):  # A slice would copy sparse rows.
            return self
        rows = slice(int(self.used[:n_rows].sum()))
        y, groups = (None if each is None else each[rows] for each in (self.y, self.groups))
        return Encoded(self.X[rows], y, self.used[:n_rows], groups)


@dataclass(frozen=True)
class Targets:
    """The values of the rows that have one."""

    y: NDArray[Any]
    has_y: BoolArray

    @classmethod
    def read(cls, columns: Columns, name: str, are_classes: bool, classes: Any = None) -> "Targets":
        index = columns.find(name)
        if are_classes:
            return cls(*read_labels(columns, index, classes))
        values = columns.numbers(index)
        return cls(values[~np.isnan(values)], ~np.isnan(values))

    def beside(self, features: Matrix) -> Encoded:
        """Keep the rows that have a target, and any lags."""
        used = self.has_y & is_complete(features)
        X = features if used.all() else features[np.flatnonzero(used)]
        return Encoded(X, self.y[used[self.has_y]], used)


def holds_quantity(columns: Columns, name: str) -> bool:
    """Say whether a target is to be regressed. Whole numbers may also be the codes of classes."""
    values, is_other = columns.try_numbers(index := columns.find(name))
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    if counts.sum() <= is_other.sum() or matches(columns.text(index)[:1000], "^0[0-9]+$").any():
        return False
    if not np.array_equal(distinct, distinct.round()):
        return len(distinct) > min(_FEW_CLASSES, max(counts.sum() / 4, 2))
    is_numbered = distinct[0] in (0, 1) and np.ptp(distinct) == len(distinct) - 1
    are_codes = is_numbered and len(distinct) <= MAX_CLASSES and counts.min() >= _LEAST_CLASS_ROWS
    return len(distinct) > _FEW_CLASSES and not are_codes


def is_complete(features: Matrix) -> BoolArray:
    """Say which rows have all their lags, which are the only features that can be NaN."""
    return np.asarray(~np.isnan(features @ np.ones(features.shape[1])))


def read_labels(
    columns: Columns, index: int, classes: NDArray[Any] | None = None
) -> tuple[NDArray[Any], BoolArray]:
    """Return the labels of the rows that have one, and which rows those are.

    Whole numbers become integers, so 1 and 1.0 are one class. Text ignores case and spacing, and
    takes the spelling of any known `classes`.
    """
    column = columns.cells[index]
    if classes is None and pa.types.is_boolean(column.type):
        return np.asarray(column.drop_null(), bool), np.asarray(column.is_valid(), bool)
    if classes is not None and classes.dtype == bool:
        return _read_truths(columns, index)
    if classes is not None:  # The classes' spellings are settled, so read each distinct cell once.
        distinct, places = columns.distinct(index)
        if len(distinct) < len(columns):
            found, has_label = read_labels(distinct, 0, classes)
            return found[(np.cumsum(has_label) - 1)[places[has_label[places]]]], has_label[places]
    text, name = columns.text(index, SURELY_MISSING), columns.names[index]
    has_label = np.asarray(text.is_valid().to_numpy(zero_copy_only=False))
    text = text.drop_null()
    is_whole = matches(text, "^[-+]?(0|[1-9][0-9]{0,14})([.,]0{1,2}|[.]0{4,})?$").all()
    if is_whole and (classes is None or classes.dtype.kind == "i"):
        levels = find_levels(text)
        labels = np.array([int(re.split("[.,]", level)[0]) for level in levels], np.int64)
    else:
        known = [] if classes is None else [str(label) for label in classes.tolist()]
        levels = [*find_levels(text), *known]  # Of two spellings, the later one is matched.
        labels = np.array(levels, dtype=str)
    if classes is None and len(levels) > min(MAX_CLASSES, max(_FEW_CLASSES, len(text) / 2)):
        raise InputError(
            f"Column {name!r} has {len(levels):,} different values in {len(text):,} rows, too many "
            "to be classes.",
            Remedy.MANY_CLASSES,
        )
    return labels[match_levels(text, levels)], has_label


def _read_truths(columns: Columns, index: int) -> tuple[BoolArray, BoolArray]:
    text = columns.text(index, SURELY_MISSING)
    codes = match_levels(text, ["false", "true", "0", "1", ""])
    if codes.min(initial=0) < 0:
        raise ValueError(
            f"Column {columns.names[index]!r} must be true or false, as it was in training, but "
            f"has {text[int(codes.argmin())].as_py()[:40]!r}."
        )
    return codes[codes < 4] % 2 == 1, codes < 4


def lag(series: FloatArray, count: int) -> FloatArray:
    """Return the values 1 to `count` rows earlier, as columns, with NaN before the start."""
    padded = np.append(np.full(count, np.nan), series)
    return np.column_stack([padded[count - step : -step] for step in range(1, count + 1)])


def find_class(labels: NDArray[Any], wanted: Any) -> Any:
    """Return the class that a user typed, or with none the last, as scikit-learn takes it."""
    classes = np.unique(labels).tolist()
    if wanted is None:
        return classes[-1]
    for label in classes:
        if fold(str(label)) == fold(str(wanted)):
            return label
    raise ValueError(f"{wanted!r} is not one of the classes: {', '.join(map(repr, classes))}.")


def read_known(columns: Columns, name: str, k: int) -> tuple[IntArray, dict[int, str]]:
    """Return each row's cluster or -1, and the clusters' names, from a mostly empty column.

    Numbers from 0 to k - 1 are the clusters themselves, with -1 for unknown.
    """
    index = columns.find(name)
    labels, has_label = read_labels(columns, index, np.empty(0, np.int64))
    if labels.dtype.kind == "i":
        has_label[has_label.copy()] = labels != -1
        labels = labels[labels != -1]
    names, codes = np.unique(labels, return_inverse=True)
    if not 0 < len(names) <= k:
        raise ValueError(
            f"Column {columns.names[index]!r} names {len(names)} clusters, but must name from 1 to "
            f"{k}. Leave its cell empty for an unknown row."
        )
    is_numbered = labels.dtype.kind == "i" and names[0] >= 0 and names[-1] < k
    clusters = np.full(len(columns), -1)
    clusters[has_label] = labels if is_numbered else codes
    return clusters, {} if is_numbered else dict(enumerate(map(str, names)))
