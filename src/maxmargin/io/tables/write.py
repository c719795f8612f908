"""Tables out: CSV, TSV, either with gzip, and Parquet."""

import gzip
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv, parquet

from maxmargin.base.errors import require, warn
from maxmargin.io.tables.extension_types import spell_out
from maxmargin.table.columns import as_text
from maxmargin.table.decimals import parse_decimals, view_bytes
from maxmargin.table.numbers import NUMBER, matches

Packed: TypeAlias = tuple[bytes | pa.Table, int]  # some rows, and the count of cells escaped

_PARQUET = (".parquet", ".parq", ".pq")
_TEXT = ("", ".csv", ".tsv", ".txt")  # A device or a pipe has no ending.
_BATCH_ROWS = 65_536  # Larger batches cost fewer calls, and hold more text at once.


def is_workbook(path: Path | None) -> bool:
    """Say whether a name asks for an Excel workbook."""
    return path is not None and path.suffix.lower() == ".xlsx"


def check_format(path: Path | None) -> None:
    """Refuse a name that promises a format that cannot be written, and warn of an unknown one."""
    if path is None:
        return
    advice = "Name a .csv, .tsv, .xlsx or .parquet file."
    if path.suffix.lower() in (".xls", ".ods", ".npy", ".json"):
        raise ValueError(f"Cannot write {path.suffix} files. {advice}")
    ending = Path(path.name.lower().removesuffix(".gz")).suffix
    if ending in (*_PARQUET, ".xlsx") and path.suffix.lower() == ".gz":
        raise ValueError("Parquet and xlsx are compressed already. Leave out the .gz.")
    if is_workbook(path):
        require("xlsxwriter", extra="excel")
    elif ending not in (*_TEXT, *_PARQUET):
        warn(f"{path} is written as CSV, because {ending} is not a known format. {advice}")


def write_table(table: pa.Table, stream: BinaryIO, name: str, *, escape: bool) -> int:
    """Write in the format that the name ends in, or as CSV. Return the count of cells escaped.

    With `escape`, a cell that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    return write_packed([pack(table, name, escape=escape, is_first=True)], stream)


def pack(table: pa.Table, name: str, *, escape: bool, is_first: bool) -> Packed:
    """Turn rows into the file's bytes, which any worker can do. Parquet stays a table."""
    name = name.lower()
    if name.endswith(_PARQUET):
        return table, 0
    table = spell_out(table)
    delimiter = "\t" if name.removesuffix(".gz").endswith(".tsv") else ","
    header = [[pa.array([title]) for title in table.column_names]] if is_first else []
    batches = [*header, *(batch.columns for batch in table.to_batches(_BATCH_ROWS))]
    texts, counts = zip(
        *(_as_lines(columns, delimiter, escape) for columns in batches), strict=True
    )
    data = b"".join(texts)
    # A gzip file may be several packed blocks, one after another.
    return gzip.compress(data, 6, mtime=0) if name.endswith(".gz") else data, sum(counts)


def write_packed(blocks: Iterable[Packed], stream: BinaryIO) -> int:
    """Write blocks as one file. Return the count of cells escaped."""
    n_escaped, writer = 0, None
    with ExitStack() as opened:
        for content, count in blocks:
            n_escaped += count
            if isinstance(content, bytes):
                stream.write(content)
                continue
            if writer is None:  # Measurements seldom repeat, so a dictionary only slows them.
                coded = [f.name for f in content.schema if not pa.types.is_floating(f.type)]
                writer = opened.enter_context(
                    parquet.ParquetWriter(stream, content.schema, use_dictionary=coded)
                )
            writer.write_table(content)
    return n_escaped


def _as_lines(columns: list[pa.Array], delimiter: str, escape: bool) -> tuple[pa.Buffer, int]:
    """Quote only the cells that need it. Arrow's own writer quotes all the text or none."""
    cells, n_escaped, has_quotes = [], 0, False
    for column in columns:
        text = column if column.type == pa.string() else as_text(column).cast(pa.string())
        text = text.fill_null("") if text.null_count else text
        is_typed = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
        if not (is_typed or _is_plain_number(text)):
            unquoted, count = _escape(text) if escape else (text, 0)
            text, n_escaped = _quote(unquoted), n_escaped + count
            has_quotes |= text is not unquoted
        cells.append(text)
    if has_quotes:
        cells[-1] = pc.binary_join_element_wise(cells[-1], "", "\n")
        return pa.py_buffer(_bytes_of(pc.binary_join_element_wise(*cells, delimiter))), n_escaped
    options = csv.WriteOptions(include_header=False, delimiter=delimiter, quoting_style="none")
    csv.write_csv(pa.table(cells, [""] * len(cells)), lines := pa.BufferOutputStream(), options)
    return lines.getvalue(), n_escaped


def _bytes_of(text: pa.Array) -> NDArray[np.uint8]:
    """Return all the cells, one after another."""
    data, starts = view_bytes(text)
    return data[starts[0] : starts[-1]]


def _is_plain_number(text: pa.Array) -> bool:
    """Say quickly whether all cells are plain numbers, which need no quoting or escaping."""
    codes = _bytes_of(text)
    is_unsigned = codes.min(initial=255) >= ord(".") and codes.max(initial=0) <= ord("9")
    return bool(is_unsigned) or parse_decimals(text, np.empty(len(text)))


def _escape(text: pa.Array) -> tuple[pa.Array, int]:
    is_risky = matches(text, "^[\\s\u00a0]*[-+=@＝＋－＠]")
    if is_risky.any():  # A number, or a lone dash for a missing one, is no formula.
        suspects = pc.utf8_trim_whitespace(text.filter(pa.array(is_risky)))
        is_risky[is_risky.copy()] = ~matches(suspects, f"^-[0-9]+([.][0-9]*)?$|^[-+]+$|{NUMBER}")
    if not is_risky.any():
        return text, 0
    escaped = pc.binary_join_element_wise("'", text, "")
    return pc.if_else(is_risky, escaped, text), int(is_risky.sum())


def _quote(text: pa.Array) -> pa.Array:
    """Any cell that some spreadsheet would split is quoted, whichever delimiter it expects."""
    needed = matches(text, '["\r\n,;\t]')
    if not needed.any():
        return text
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(needed, quoted, text)
