"""Tables in. A file's content decides its format, not its name."""

import gzip
import io
import re
import sys
import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet
from scipy import sparse

from maxmargin.io.excel import read_workbook
from maxmargin.io.layout import ReadOptions, trim
from maxmargin.io.text import MAX_CELL, read_text
from maxmargin.table.columns import Columns, check_width

MAX_SPARSE_COLUMNS = 10_000_000
_SVMLIGHT = re.compile(
    rb"(\s*#.*\n)*(\s*[-+.\deE]+\s*\n)*\s*[-+.\deE]+"
    rb"( +qid:\d+)?( +\d+:[-+.\deE]+)+ *(#.*)?\r?(\n|$)"
)


def read_table(path: Path, options: ReadOptions) -> Columns:
    """Read a file, or standard input if the path is "-"."""
    is_piped = str(path) == "-"
    data = sys.stdin.buffer.read() if is_piped else path.read_bytes()
    try:
        columns = _parse(gzip.decompress(data) if data.startswith(b"\x1f\x8b") else data, options)
        if len(columns) == 0:
            raise ValueError("it has no rows below its header.")
        check_width(len(columns.names))
        for name, column in zip(columns.names, columns.cells.columns, strict=True):
            is_long = pa.types.is_string(column.type) and column.nbytes > MAX_CELL
            if is_long and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL:
                raise ValueError(f"a cell of {name!r} is past the limit of {MAX_CELL:,} bytes.")
    except (ValueError, pa.ArrowException, OSError, EOFError, zlib.error) as error:
        raise ValueError(f"{'The input' if is_piped else path} cannot be read: {error}") from None
    return replace(columns, missing=options.missing, decimal=options.decimal or columns.decimal)


def _parse(data: bytes, options: ReadOptions) -> Columns:
    if data.startswith(b"PAR1"):
        return Columns(parquet.ParquetFile(pa.BufferReader(data)).read())
    if data.startswith(b"\x93NUMPY"):
        array = np.load(io.BytesIO(data), allow_pickle=False)
        if array.dtype.names:
            return Columns.of({name: array[name] for name in array.dtype.names})
        array = array.astype(array.dtype.newbyteorder("="), copy=False)
        return Columns.of(array[:, None] if array.ndim == 1 else array)
    if data.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return trim(read_workbook(data, options))
    if _SVMLIGHT.match(data[: 2**18].replace(b"\t", b" ")):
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
