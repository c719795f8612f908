"""Tables out: CSV, TSV, either with gzip, and Parquet."""

import gzip
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import parquet

from maxmargin.table.columns import as_text
from maxmargin.table.numbers import NUMBER, matches

_BATCH_ROWS = 65_536


def check_format(path: Path | None) -> None:
    """Refuse a name that promises a format that cannot be written."""
    if path is not None and path.suffix.lower() in (".xlsx", ".xls", ".ods", ".npy", ".json"):
        raise ValueError(f"Cannot write {path.suffix} files. Name a .csv, .tsv or .parquet file.")


def write_table(table: pa.Table, stream: BinaryIO, name: str, *, escape: bool) -> int:
    """Write in the format that the name ends in, or as CSV. Return the count of cells escaped.

    With `escape`, a cell that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    name = name.lower()
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    if name.endswith(".parquet"):
        parquet.write_table(table, stream)
        return 0
    if name.endswith(".gz"):
        with gzip.GzipFile("", "wb", compresslevel=6, fileobj=stream, mtime=0) as packed:
            return _write_text(table, packed, delimiter, escape)
    return _write_text(table, stream, delimiter, escape)


def _write_text(table: pa.Table, stream: Any, delimiter: str, escape: bool) -> int:
    """Quote only the cells that need it. Arrow's own writer quotes all text, numbers included."""
    header, n_escaped = [pa.array([name]) for name in table.column_names], 0
    for columns in [header, *(batch.columns for batch in table.to_batches(_BATCH_ROWS))]:
        cells = []
        for column in columns:
            text = as_text(column).fill_null("").cast(pa.string())
            if escape and not (
                pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
            ):
                text, count = _escape(text)
                n_escaped += count
            cells.append(_quote(text))
        lines = pc.binary_join_element_wise(*cells, delimiter).to_pylist()
        stream.write("".join(f"{line}\n" for line in lines).encode())
    return n_escaped


def _escape(text: pa.Array) -> tuple[pa.Array, int]:
    is_risky = matches(text, "^[\\s\u00a0]*[-+=@＝＋－＠]")
    if is_risky.any():  # A number, or a lone dash for a missing one, is no formula.
        suspects = pc.utf8_trim_whitespace(text.filter(pa.array(is_risky)))
        is_risky[is_risky.copy()] = ~matches(suspects, f"^-[0-9]+([.][0-9]*)?$|^[-+]+$|{NUMBER}")
    if not is_risky.any():
        return text, 0
    return pc.if_else(is_risky, pc.binary_join_element_wise("'", text, ""), text), int(
        is_risky.sum()
    )


def _quote(text: pa.Array) -> pa.Array:
    """Any cell that some spreadsheet would split is quoted, whichever delimiter it expects."""
    needed = matches(text, '["\r\n,;\t]')
    if not needed.any():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, text)
