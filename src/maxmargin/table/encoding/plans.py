"""What is done with one column, and the warnings about its cells in a later table."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense
from maxmargin.base.errors import InputError, warn
from maxmargin.table.columns import Columns, check_width, fold
from maxmargin.table.encoding.kinds import MAX_CATEGORIES, infer_kind
from maxmargin.table.encoding.vectors import read_vectors, vector_width
from maxmargin.table.remedies import Remedy

_DENSE_UP_TO = 200  # categories; dense features are faster, and sparse ones take less memory
_FAR = 20  # training ranges, from which a median suggests other units; fewer warn of mere drift


class _CountedWarning(NamedTuple):
    """A warning, with any count of cells in its middle."""

    before: str
    n_cells: int = 0
    after: str = ""


@dataclass(frozen=True)
class ColumnWarnings:
    """The warnings about new rows, which add up over the blocks of a table."""

    found: dict[tuple[str, str], _CountedWarning] = field(default_factory=dict)

    def merge(self, later: "ColumnWarnings") -> "ColumnWarnings":
        found = dict(self.found)
        for key, warning in later.found.items():
            first = found.get(key, warning._replace(n_cells=0))
            found[key] = first._replace(n_cells=first.n_cells + warning.n_cells)
        return ColumnWarnings(found)

    def issue(self) -> None:
        """Warn once of each."""
        for before, n_cells, after in self.found.values():
            warn(f"{before}{n_cells:,}{after}" if n_cells else before)


@dataclass(frozen=True)
class ColumnPlan:
    """What is done with one column. `kind` says what it holds, or why it is left out."""

    name: str
    kind: str
    n_missing: int = 0
    fill: float = 0.0  # a number's median
    low: float = 0.0  # and its range
    high: float = 0.0
    levels: list[str] = field(default_factory=list)  # a category's values; "" is a missing one
    width: int | None = None  # the count of a vector's numbers

    @property
    def feature_names(self) -> list[str]:
        """A number has one feature, and a category one for each level, or one for two levels."""
        if self.kind == "number":
            return [self.name]
        if self.width:
            return [f"{self.name}[{place}]" for place in range(self.width)]
        shown = self.levels[1:] if len(self.levels) == 2 else self.levels
        return [f"{self.name} = {level or '(empty)'}" for level in shown]

    def encode(
        self,
        columns: Columns,
        values: FloatArray | None = None,
        warned: ColumnWarnings | None = None,
    ) -> Matrix:
        """Return the column's features, unscaled. `values` are its numbers, if already read."""
        index = columns.find(self.name)
        if self.kind == "number":
            values = columns.numbers(index) if values is None else values
            is_empty = np.isnan(values)
            if warned is not None:
                self._check_numbers(values[~is_empty], len(values), warned)
            return (np.where(is_empty, self.fill, values) if is_empty.any() else values)[:, None]
        if self.width:
            vectors = read_vectors(columns.cells[index], self.name, self.width)
            return np.nan_to_num(vectors, copy=False, nan=self.fill)
        distinct, places = columns.distinct(index)
        codes = match_levels(distinct.text(0), self.levels)[places]
        if warned is not None and (n_unseen := int(np.count_nonzero(codes < 0))):
            example = distinct.text(0)[places[codes.argmin()]].as_py() or ""
            warned.found[self.name, "unseen"] = _CountedWarning(
                f"Column {self.name!r} has ",
                n_unseen,
                f" cell(s) that the model has not seen, such as {example[:40]!r}. They count as "
                "none of its categories.",
            )
        if len(self.levels) == 2:
            return np.where(codes < 0, 0.5, codes)[:, None]
        rows = np.flatnonzero(codes >= 0)
        shape = len(codes), len(self.levels)
        marks = sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), shape=shape)
        return dense(marks) if len(self.levels) <= _DENSE_UP_TO else marks

    def _check_numbers(self, known: FloatArray, n_rows: int, warned: ColumnWarnings) -> None:
        if len(known) < n_rows:
            warned.found[self.name, "filled"] = _CountedWarning(
                "Filled ",
                n_rows - len(known),
                f" empty cell(s) of {self.name!r} with its training median, {self.fill:g}.",
            )
        middle = float(np.median(known[:: 1 + len(known) // 1000])) if len(known) else self.fill
        if abs(middle - self.fill) > _FAR * (self.high - self.low) > 0:
            warned.found[self.name, "far"] = _CountedWarning(
                f"Column {self.name!r} is around {middle:g}, but was from {self.low:g} "
                f"to {self.high:g} in training. Check its units."
            )


def find_levels(text: pa.Array) -> list[str]:
    """Return the distinct values, whatever their case or spacing, each as most often spelled."""
    spellings: dict[str, Counter[str]] = {}
    for entry in pc.value_counts(text.fill_null("")).to_pylist():
        spellings.setdefault(fold(entry["values"]), Counter())[entry["values"]] = entry["counts"]
    return [spellings[key].most_common(1)[0][0] for key in sorted(spellings)]


def match_levels(text: pa.Array, levels: Sequence[str]) -> IntArray:
    """Return each cell's place among the levels, or -1."""
    places = {fold(level): place for place, level in enumerate(levels)}
    coded = text.fill_null("").dictionary_encode()
    found = np.array([places.get(fold(value), -1) for value in coded.dictionary.to_pylist()], int)
    return np.asarray(found[coded.indices.to_numpy()])


def plan_columns(
    columns: Columns, chosen: dict[int, str], keep_one: bool
) -> tuple[list[ColumnPlan], list[Matrix]]:
    """Plan every column, and encode those that are used. `chosen` gives some columns' kinds.

    With `keep_one`, a column that only counts the rows is used if nothing else is.
    """
    found: list[tuple[str, FloatArray | None]] = [
        (chosen[index], None) if index in chosen else infer_kind(columns, index)
        for index in range(len(columns.names))
    ]
    if keep_one and not any(kind in ("number", "vector", "category") for kind, _ in found):
        found = [(kind if values is None else "number", values) for kind, values in found]
    plans, parts = [], []
    for index, (kind, values) in enumerate(found):
        plan = ColumnPlan(columns.names[index], kind)
        if kind == "number":
            values = columns.numbers(index) if values is None else values
            plan = plan_number(plan.name, values)
        elif kind == "vector":
            plan = _plan_vector(plan.name, columns.cells[index])
        elif kind == "category":
            plan = _plan_category(plan.name, columns.text(index))
        plans.append(plan)
        if plan.feature_names:
            parts.append(plan.encode(columns, values))
    return plans, parts


def plan_number(name: str, values: FloatArray) -> ColumnPlan:
    """Plan a column of numbers."""
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return ColumnPlan(name, "empty")
    low, high = float(known.min()), float(known.max())
    return ColumnPlan(name, "number", len(values) - len(known), float(np.median(known)), low, high)


def _plan_vector(name: str, column: pa.ChunkedArray) -> ColumnPlan:
    check_width(width := vector_width(column))
    sample = read_vectors(column[:: 1 + len(column) // 1000], name, width)
    plan = plan_number(name, sample.ravel())
    return replace(plan, kind="vector", n_missing=column.null_count, width=width)


def _plan_category(name: str, text: pa.Array) -> ColumnPlan:
    if (count := len(pc.unique(text))) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {count:,} categories, and the limit is {MAX_CATEGORIES:,}.",
            Remedy.MANY_CATEGORIES,
        )
    levels = find_levels(text)
    if len(levels) == 1:
        return ColumnPlan(name, "constant")
    return ColumnPlan(name, "category", text.null_count, levels=levels)
