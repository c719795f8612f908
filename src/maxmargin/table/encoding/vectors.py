"""Columns whose cells are lists of numbers, such as embeddings."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import FloatArray
from maxmargin.table.numbers import as_floats


def vector_width(column: pa.ChunkedArray) -> int:
    """Return the length that the column's lists of floats share, or 0 if it holds anything else."""
    if not pa.types.is_floating(getattr(column.type, "value_type", pa.null())):
        return 0
    lengths = pc.unique(pc.list_value_length(column).drop_null())
    return int(lengths[0].as_py()) if len(lengths) == 1 else 0


def read_vectors(column: pa.ChunkedArray, name: str, width: int) -> FloatArray:
    """Return (n_rows, width) numbers, with NaN where a cell or a number is missing."""
    values = np.full((len(column), width), np.nan)
    if column.null_count == len(column):
        return values
    if vector_width(column) != width:
        raise ValueError(f"Column {name!r} must hold lists of {width:,} numbers in every row.")
    values[column.is_valid().to_numpy()] = as_floats(pc.list_flatten(column)).reshape(-1, width)
    if (np.abs(values) > 1e100).any():
        raise ValueError(f"Column {name!r} has a number that is infinity, or too near it.")
    return values
