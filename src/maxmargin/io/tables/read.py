"""Whole tables in. A file's content decides its format, not its name."""

import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet
from scipy import sparse

from maxmargin.base.errors import located
from maxmargin.io.tables.excel import read_workbook
from maxmargin.io.tables.layout import ReadOptions, trim
from maxmargin.io.tables.text import MAX_CELL, read_text
from maxmargin.table.columns import Columns, check_width

NO_ROWS = "it has no rows below its header."
MAX_SPARSE_COLUMNS = 10_000_000
_SVMLIGHT = re.compile(
    rb"(\s*#.*\n)*(\s*[-+.\deE]+\s*\n)*\s*[-+.\deE]+"
    rb"( +qid:\d+)?( +\d+:[-+.\deE]+)+ *(#.*)?\r?(\n|$)"
)


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn whatever stops a table from being read into one message that names it."""
    try:
        yield
    except (ValueError, pa.ArrowException, OSError, EOFError, zlib.error) as error:
        if getattr(error, "filename", None) or " cannot be read: " in str(error):
            raise
        name = "The input" if str(path) == "-" else path
        raise located(error, f"{name} cannot be read: ") from None


def find_format(head: bytes) -> str:
    """Return "parquet", "npy", "workbook", "svmlight" or "text"."""
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    return "svmlight" if _SVMLIGHT.match(head[: 2**18].replace(b"\t", b" ")) else "text"


def read_bytes(data: bytes, options: ReadOptions) -> Columns:
    """Read a whole table."""
    columns = _parse(data, options)
    if len(columns) == 0:
        raise ValueError(NO_ROWS)
    return finish(columns, options)


def finish(columns: Columns, options: ReadOptions) -> Columns:
    """Check the limits, and apply what the options say of cells."""
    check_width(len(columns.names))
    for name, column in zip(columns.names, columns.cells.columns, strict=True):
        is_long = pa.types.is_string(column.type) and column.nbytes > MAX_CELL
        if is_long and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL:
            raise ValueError(f"a cell of {name!r} is past the limit of {MAX_CELL:,} bytes.")
    cells = columns.cells
    for index, field in enumerate(cells.schema):  # Joined blocks may have more categories than one.
        if pa.types.is_dictionary(field.type):
            wide = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            cells = cells.set_column(index, field.name, cells[index].cast(wide))
    return replace(
        columns, cells=cells, missing=options.missing, decimal=options.decimal or columns.decimal
    )


def _parse(data: bytes, options: ReadOptions) -> Columns:
    if (kind := find_format(data)) == "parquet":
        return Columns(parquet.ParquetFile(pa.BufferReader(data)).read())
    if kind == "npy":
        array = np.load(io.BytesIO(data), allow_pickle=False)
        if array.dtype.names:
            return Columns.of({name: array[name] for name in array.dtype.names})
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        return Columns.of(array[:, None] if array.ndim == 1 else array)
    if kind == "workbook":
        return trim(read_workbook(data, options))
    if kind == "svmlight":
        return _read_svmlight(data)
    return trim(read_text(data, options))


def _read_svmlight(data: bytes) -> Columns:
    from sklearn.datasets import load_svmlight_file

    try:  # Index i is always column i, whether a file counts from 0 or from 1.
        matrix, labels = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except OverflowError:
        matrix = None
    if matrix is None or matrix.shape[1] > MAX_SPARSE_COLUMNS:
        raise ValueError(f"a feature's index is past the limit of {MAX_SPARSE_COLUMNS:,}.")
    return Columns(pa.table({"label": labels}), matrix=sparse.csr_array(matrix))
