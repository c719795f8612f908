"""From a table's columns to features in [0, 1]."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.core.arrays import FloatArray

_MISSING = pa.array(["", "na", "n/a", "nan", "null", "none", "?", "#n/a"])


@dataclass(frozen=True)
class Numbers:
    """A table's columns as numbers, with each empty cell filled by its column's median."""

    names: list[str]
    values: FloatArray  # (n_rows, n_columns), in the table's units
    filled: dict[str, int]  # the count of empty cells, for each column that has any

    def scaled(self) -> FloatArray:
        """Return the values with each column stretched to [0, 1]."""
        spans = np.ptp(self.values, axis=0)
        return np.asarray((self.values - self.values.min(axis=0)) / np.where(spans, spans, 1.0))


def read_numbers(table: pa.Table) -> Numbers:
    """Read every column as numbers, or raise a ValueError that names the first that is not."""
    values, filled = np.empty((table.num_rows, table.num_columns)), {}
    for index, (name, column) in enumerate(zip(table.column_names, table.columns, strict=True)):
        try:
            if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
                column = pc.utf8_trim_whitespace(column)
                column = pc.if_else(pc.is_in(pc.utf8_lower(column), _MISSING), None, column)
            numbers = column.cast(pa.float64(), safe=False).to_numpy()
        except pa.ArrowException as error:
            raise ValueError(
                f"Column {name!r} is not numeric ({error}). Leave it out with --ignore."
            ) from error
        if np.isinf(numbers).any():
            raise ValueError(f"Column {name!r} holds infinity. Leave it out with --ignore.")
        empty = np.isnan(numbers)
        if empty.any():
            filled[name] = int(empty.sum())
            numbers = np.where(empty, 0.0 if empty.all() else np.median(numbers[~empty]), numbers)
        values[:, index] = numbers
    return Numbers(table.column_names, values, filled)
