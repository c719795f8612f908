"""A table's columns, from a file or a data frame, found by name and read as numbers or text."""

import unicodedata
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from scipy import sparse

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix
from maxmargin.base.validation import is_dask
from maxmargin.table.notes import Note
from maxmargin.table.numbers import (
    MISSING,
    Decimal,
    TextColumn,
    as_floats,
    clean_text,
    matches,
    parse_numbers,
)
from maxmargin.table.remedies import Remedy

MAX_COLUMNS = 20_000
_IN_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def fold(text: str) -> str:
    """Return the form in which names and categories match, whatever their case or spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def name_columns(count: int) -> list[str]:
    """Return the names of columns that have none."""
    return [f"column_{index + 1}" for index in range(count)]


def check_width(count: int) -> None:
    """Refuse a table past the limit on columns."""
    if count > MAX_COLUMNS:
        raise ValueError(
            f"The table has {count:,} columns, and the limit is {MAX_COLUMNS:,}. "
            "For wide, sparse data use an svmlight file."
        )


@dataclass(frozen=True)
class Columns:
    """Cells as they were given. An svmlight file keeps its features apart, in `matrix`."""

    cells: pa.Table
    decimal: Decimal = None
    missing: Sequence[str] = ()  # further spellings of a missing value
    matrix: Matrix | None = None
    has_header: bool = True
    notes: list[Note] = field(default_factory=list)
    positions: IntArray | None = None  # of these rows in their table, if they are a sample

    @classmethod
    def of(cls, table: Any) -> "Columns":
        """Take a pandas or polars frame, an Arrow table or batch, a dict of columns or a matrix."""
        if isinstance(table, Columns):
            return table
        if is_dask(table):
            raise ValueError(
                "A TableModel does not gather Dask rows unasked. Pass a sample or table.compute(), "
                "or give the files to the command."
            )
        if sparse.issparse(table):
            rows = pa.table({"row": np.arange(table.shape[0])}).select([])
            return cls(rows, matrix=sparse.csr_array(table))
        if isinstance(table, pa.Table):
            return cls(without_views(table))
        if hasattr(table, "to_arrow"):
            return cls(without_views(table.to_arrow()))
        if isinstance(table, Mapping) or hasattr(table, "items"):
            pairs = list(table.items())
            return cls(pa.table([to_array(v) for _, v in pairs], [str(name) for name, _ in pairs]))
        if hasattr(table, "__arrow_c_stream__"):
            return cls(without_views(pa.table(table)))
        matrix = np.asarray(table)
        if matrix.ndim != 2:
            raise ValueError(f"A table has rows and columns, but this has shape {matrix.shape}.")
        check_width(matrix.shape[1])
        return cls(
            pa.table(list(map(to_array, matrix.T)), name_columns(matrix.shape[1])), has_header=False
        )

    def __len__(self) -> int:
        return int(self.cells.num_rows)

    @cached_property
    def names(self) -> list[str]:
        return [name.strip() for name in self.cells.column_names]

    @cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for index, name in enumerate(self.names):
            positions.setdefault(fold(name), []).append(index)
        return positions

    def head(self, n_rows: int) -> "Columns":
        """Return the first rows' cells."""
        return replace(self, cells=self.cells.slice(0, n_rows), matrix=None)

    def take(self, rows: IntArray) -> "Columns":
        """Return some rows' cells. An error about one still names its row in the whole table."""
        positions = rows if self.positions is None else self.positions[rows]
        return replace(self, cells=self.cells.take(rows), matrix=None, positions=positions)

    def has(self, name: str) -> bool:
        """Say whether some column has this name, in any case or spacing."""
        return fold(name) in self._positions

    def find(self, name: str) -> int:
        """Return a column's position. An exact name wins over one in another case."""
        found = self._positions.get(fold(name), [])
        found = [index for index in found if self.names[index] == name.strip()] or found
        if len(found) > 1:
            raise ValueError(f"The table has {len(found)} columns named {name!r}. Rename them.")
        if not found:
            close = get_close_matches(fold(name), list(self._positions), n=1)
            shown = ", ".join(map(repr, self.names[:8])) + (", ..." if len(self.names) > 8 else "")
            hint = f"It has {shown}."
            if close:
                hint = f"Is it {self.names[self._positions[close[0]][0]]!r}?"
            raise ValueError(f"The table has no column {name!r}. {hint}")
        return found[0]

    def text(self, index: int, missing: Sequence[str] = MISSING) -> pa.Array:
        """Return a column as trimmed text, null where missing."""
        spellings = [*missing, *(word.strip().lower() for word in self.missing)]
        return clean_text(as_text(self.cells.column(index)), spellings)

    def distinct(self, index: int) -> tuple["Columns", IntArray]:
        """Return a table of one column's distinct cells, and each row's place in it."""
        column = self.cells.column(index)
        column = column.combine_chunks() if pa.types.is_integer(column.type) else as_text(column)
        coded = column.dictionary_encode("encode")
        cells = pa.table([coded.dictionary], [self.names[index]])
        return replace(self, cells=cells, positions=None), coded.indices.to_numpy()

    def try_numbers(self, index: int) -> tuple[FloatArray, BoolArray]:
        """Return a column's values, NaN where there is none, and which cells are not numbers."""
        column, none = self.cells.column(index), np.zeros(len(self), bool)
        if pa.types.is_duration(column.type):
            return as_floats(column.cast(pa.int64())) / _IN_A_SECOND[column.type.unit], none
        is_typed = pa.types.is_integer(column.type) or pa.types.is_floating(column.type)
        if is_typed and not self.missing:
            return as_floats(column), none
        if is_typed or (self.decimal in (".", None) and not self.missing and _is_text(column)):
            with suppress(pa.ArrowInvalid):  # A clean column needs only a cast.
                return as_floats(self.text(index) if is_typed else column), none
        cells = self._text_column(index)
        if self.decimal in (".", None):
            with suppress(pa.ArrowInvalid):  # So does one with gaps, once those are null.
                return as_floats(cells.text), none
        values, is_other = parse_numbers(cells, self.decimal)
        if not is_other.any():
            return values, none
        is_infinite = is_other & matches(cells.text, "(?i)^[-+]?(inf|infinity|∞)$")
        return np.where(is_infinite, np.inf, values), is_other & ~is_infinite

    def numbers(self, index: int) -> FloatArray:
        """Return a column that must be numbers, NaN where missing."""
        return self.require_numbers(index, *self.try_numbers(index))

    def numbers_within(self, name: str, low: float, high: float, what: str) -> FloatArray:
        """Return a column that must have a number in this range, called `what`, in every row."""
        values = self.numbers(index := self.find(name))
        if (is_bad := ~((low <= values) & (values <= high))).any():
            cells = self._text_column(index)
            problem = f"Column {cells.name!r} must have {what} in every row, but has"
            raise cells.error(f"{problem} {cells.cite(is_bad)}.", is_bad)
        return values

    def require_numbers(self, index: int, values: FloatArray, is_other: BoolArray) -> FloatArray:
        """Return the result of `try_numbers`, or name the first cell that is no finite number."""
        if is_other.any():
            cells = self._text_column(index)
            problem = f"Column {cells.name!r} must hold numbers, but has {cells.cite(is_other)}."
            raise cells.error(problem, is_other, Remedy.NOT_A_NUMBER)
        if np.fmax.reduce(values, initial=0) > 1e100 or np.fmin.reduce(values, initial=0) < -1e100:
            cells, is_huge = self._text_column(index), np.abs(values) > 1e100
            raise cells.error(
                f"Column {cells.name!r} has {cells.cite(is_huge)}, which is infinity or too near "
                "it. Correct it, or empty that cell.",
                is_huge,
            )
        return values

    def _text_column(self, index: int) -> TextColumn:
        return TextColumn(self.names[index], self.text(index), self.positions)


def to_array(values: Any) -> pa.Array:
    """Return a column of any kind in Arrow's form. Mixed kinds become text."""
    try:
        return pa.array(values, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return pa.array([None if value is None else str(value) for value in values], pa.string())


def without_views(cells: pa.Table) -> pa.Table:
    """Return the table with plain text and bytes in place of views, which few functions take."""
    plain = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}
    for index, kind in enumerate(cells.schema.types):
        if kind in plain:
            column = cells[index].cast(plain[kind])
            cells = cells.set_column(index, cells.column_names[index], column)
    return cells


def _is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def as_text(column: pa.Array) -> pa.Array:
    """Return any column as one array of text, with its nulls."""
    try:
        text = column.cast(pa.large_string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        cells = [None if cell is None else str(cell) for cell in column.to_pylist()]
        text = pa.array(cells, pa.large_string())
    return text.combine_chunks() if isinstance(text, pa.ChunkedArray) else text
