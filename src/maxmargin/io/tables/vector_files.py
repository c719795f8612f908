"""A file with a vector for each row of a table, such as embeddings of its texts."""

from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from maxmargin.base.arrays import FloatArray
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.opening import open_table
from maxmargin.rows.partitions import Threads
from maxmargin.table.columns import check_width
from maxmargin.table.encoding.vectors import read_vectors, vector_width
from maxmargin.table.source import TableSource

VECTORS = "vectors"  # the name of the column that they make


def attach_vectors(table: TableSource, path: Path, scratch: Path) -> TableSource:
    """Return the table with the vectors as its last column. An npy file is read in pieces."""
    if table.head.has(VECTORS):
        raise ValueError(f"The table has a column {VECTORS!r} already. Rename it.")
    is_mapped = path.suffix.lower() == ".npy"
    matrix = _map(path) if is_mapped else _read_table(path, scratch)
    if len(matrix) != len(table):
        raise ValueError(
            f"{path} has {len(matrix):,} vectors, but the table has {len(table):,} rows. "
            "Each row needs one, in the same order."
        )
    check_width(matrix.shape[1])
    return table.with_column(VECTORS, partial(_cells, path.resolve() if is_mapped else matrix))


def _map(path: Path) -> FloatArray:
    try:
        matrix: FloatArray = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise ValueError(f"{path} is not an npy file of numbers: {error}.") from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "fiub" or matrix.shape[1] == 0:
        raise ValueError(
            f"{path} must hold a row of numbers for each vector, but has {matrix.dtype} of shape "
            f"{matrix.shape}."
        )
    return matrix


def _read_table(path: Path, scratch: Path) -> FloatArray:
    columns = open_table(path, ReadOptions(), Threads(1), scratch, stream=False).head
    for name, cells in zip(columns.names, columns.cells, strict=True):
        if width := vector_width(cells):
            return read_vectors(cells, name, width)
    return np.column_stack([columns.numbers(index) for index in range(len(columns.names))])


def _cells(source: Path | FloatArray, start: int, stop: int) -> pa.Array:
    rows = (_map(source) if isinstance(source, Path) else source)[start:stop]
    kind = np.float32 if rows.dtype.itemsize <= 4 else np.float64
    return pa.FixedSizeListArray.from_arrays(np.asarray(rows, kind).ravel(), rows.shape[1])
