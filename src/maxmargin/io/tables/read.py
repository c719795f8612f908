"""Whole tables in. A file's content decides its format, not its name."""

import io
import re

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from scipy import sparse

from maxmargin.io.tables.cells import drop_unused_columns
from maxmargin.io.tables.checks import NO_ROWS, finish
from maxmargin.io.tables.csv_files import read_text
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.workbook_reader import read_workbook
from maxmargin.table.columns import Columns

HEAD_BYTES = 2**18  # decide a file's format
MAX_SPARSE_COLUMNS = 10_000_000
_SVMLIGHT_ROW = re.compile(rb"[-+.\deE]+(\s+qid:\d+)?(\s+\d+:[-+.\deE]+)*")


def find_format(head: bytes) -> str:
    """Return "parquet", "npy", "workbook", "svmlight" or "text"."""
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith(b"\x93NUMPY"):
        return "npy"
    if head.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return "workbook"
    return "svmlight" if _is_svmlight(head[:HEAD_BYTES]) else "text"


def _is_svmlight(head: bytes) -> bool:
    """Say whether the first line that is more than a label has features. It may be cut short."""
    for line in io.BytesIO(head):
        row = line.partition(b"#")[0].strip()
        row = row.rpartition(b" ")[0] if len(head) == HEAD_BYTES and line[-1:] != b"\n" else row
        if row and not _SVMLIGHT_ROW.fullmatch(row):
            return False
        if b":" in row:
            return True
    return False


def read_bytes(data: bytes, options: ReadOptions) -> Columns:
    """Read a whole table."""
    if (kind := find_format(data)) == "text":
        return read_text(data, options)
    columns = _parse(data, kind, options)
    if len(columns) == 0:
        raise ValueError(NO_ROWS)
    return finish(columns, options)


def _parse(data: bytes, kind: str, options: ReadOptions) -> Columns:
    if kind == "parquet":
        return Columns(parquet.ParquetFile(pa.BufferReader(data)).read())
    if kind == "npy":
        array = np.load(io.BytesIO(data), allow_pickle=False)
        if array.dtype.names:
            return Columns.of({name: array[name] for name in array.dtype.names})
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        return Columns.of(array[:, None] if array.ndim == 1 else array)
    if kind == "workbook":
        return drop_unused_columns(read_workbook(data, options))
    return _read_svmlight(data)


def _read_svmlight(data: bytes) -> Columns:
    from sklearn.datasets import load_svmlight_file

    try:  # Index i is always column i, whether a file counts from 0 or from 1.
        matrix, labels = load_svmlight_file(io.BytesIO(data), zero_based=True)
    except OverflowError:
        matrix = None
    if matrix is None or matrix.shape[1] > MAX_SPARSE_COLUMNS:
        raise ValueError(f"a feature's index is past the limit of {MAX_SPARSE_COLUMNS:,}.")
    return Columns(pa.table({"label": labels}), matrix=sparse.csr_array(matrix))
