"""Tables out: CSV, TSV, either with gzip, and Parquet."""

import gzip
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from maxmargin.io.atomic import replace_file

_BATCH_ROWS = 65_536


def write_table(table: pa.Table, path: Path | None) -> None:
    """Write in the format that the name ends in, or as CSV to standard output."""
    if path is None:
        _write_text(table, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    name = path.name.lower()
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    with replace_file(path) as stream:
        if name.endswith(".parquet"):
            parquet.write_table(table, stream)
        elif name.endswith(".gz"):
            with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed:
                _write_text(table, packed, delimiter)
        else:
            _write_text(table, stream, delimiter)


def _write_text(table: pa.Table, stream: Any, delimiter: str) -> None:
    """Quote only the cells that need it. Arrow's own writer quotes all text, numbers included."""
    header = [pa.array([name]) for name in table.column_names]
    for columns in [header, *(batch.columns for batch in table.to_batches(_BATCH_ROWS))]:
        cells = [_quote(_as_text(column), delimiter) for column in columns]
        lines = pc.binary_join_element_wise(*cells, delimiter).to_pylist()
        stream.write("".join(f"{line}\n" for line in lines).encode())


def _as_text(column: pa.Array) -> pa.Array:
    try:
        text = column.cast(pa.string())
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):  # lists, structs and raw bytes
        cells = column.to_pylist()
        text = pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
    return text.fill_null("")


def _quote(text: pa.Array, delimiter: str) -> pa.Array:
    needed = pc.match_substring_regex(text, f'["\r\n{delimiter}]')
    if not pc.any(needed).as_py():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, text)
