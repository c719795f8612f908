"""Delimited text: its delimiter and its cells."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from maxmargin.base.errors import InputError
from maxmargin.io.tables.charsets import find_encoding, recode
from maxmargin.io.tables.layout import Layout, ReadOptions, find_layout, rows_to_table
from maxmargin.table.columns import Columns, check_width
from maxmargin.table.notes import Note
from maxmargin.table.numbers import Decimal, marks_of
from maxmargin.table.remedies import Remedy

MAX_CELL = 1_000_000  # bytes
_DELIMITERS = "\t;|,"  # Of two that fit, the comma is likelier to be inside the cells.
# A longer head finds a table below more titles, and is parsed once for each delimiter.
_HEAD_ROWS, HEAD_BYTES = 200, 2**22
_HINT = re.compile(rb'"?sep=([^\w\r\n])"?[,;]*(\r\n?|\n)')  # Excel's own first line


@dataclass(frozen=True)
class Dialect:
    """How a UTF-8 text lays out its table."""

    delimiter: str
    decimal: Decimal
    layout: Layout
    offset: int  # bytes before the first line that `layout` counts
    n_lines: int  # above the first row of data, from there
    is_spaced: bool  # Spaces stand between the delimiters and the cells.


def read_text(data: bytes, options: ReadOptions) -> Columns:
    """Read CSV or its kin, keeping every cell as typed."""
    encoding, notes = find_encoding([data], options.encoding)
    if encoding is not None:
        data = b"".join(recode([data], encoding))
    dialect = find_dialect(data, options)
    columns = parse_rows(data[dialect.offset :], dialect, is_first=True)
    return replace(columns, notes=notes + columns.notes + dialect.layout.notes)


def find_dialect(data: bytes, options: ReadOptions) -> Dialect:
    """Study the start of a text."""
    delimiter, offset = options.delimiter, 3 * data.startswith(codecs.BOM_UTF8)
    if hint := _HINT.match(data, offset):
        offset, delimiter = hint.end(), delimiter or hint[1].decode()
    size, n_rows = 2**16, _HEAD_ROWS + (options.skip_rows or 0)
    while size < HEAD_BYTES and data.count(b"\n", 0, size) < _HEAD_ROWS + n_rows:
        size *= 4
    head = _require_text(data[offset:size]).decode(errors="ignore")
    with _explaining_quotes():
        delimiter = delimiter or _find_delimiter(head, options)
        is_spaced = _is_spaced(head, delimiter)
        reader, rows, lines = _reader(head, delimiter, is_spaced), [], [0]
        for row in islice(reader, n_rows):
            rows.append(row)
            lines.append(reader.line_num)
    rows = rows[:-1] if len(data) > size and len(rows) > 2 else rows  # It may be cut.
    layout = find_layout(rows, options)
    decimal = options.decimal or _find_decimal(rows[layout.start :], delimiter)
    return Dialect(delimiter, decimal, layout, offset, lines[layout.start], is_spaced)


def parse_rows(data: bytes, dialect: Dialect, *, is_first: bool) -> Columns:
    """Parse whole lines. The first of a text's start at the dialect's offset."""
    data, layout, notes = _require_text(data), dialect.layout, list[Note]()
    cells = _parse_regular(data, dialect, dialect.n_lines if is_first else 0)
    if cells is None:
        with _explaining_quotes():
            rows = _reader(data.decode(), dialect.delimiter, dialect.is_spaced, strict=True)
            cells = rows_to_table(
                islice(rows, layout.start if is_first else 0, None), layout, notes
            )
    return Columns(cells, dialect.decimal, has_header=layout.has_header, notes=notes)


@contextmanager
def _explaining_quotes() -> Iterator[None]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    try:
        yield
    except csv.Error as error:
        if "field limit" in str(error):
            raise ValueError(f"a cell is past the limit of {MAX_CELL:,} bytes.") from None
        raise ValueError(f"a quotation mark is not closed, or not doubled ({error}).") from None


def _require_text(data: bytes) -> bytes:
    if b"\0" in data:
        raise ValueError("it is neither text nor a known kind of table.")
    return data.rstrip(b"\x1a")  # DOS marked the end of a file.


def _reader(text: str, delimiter: str, is_spaced: bool, strict: bool = False) -> Any:
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +(?=\r?$)", "", text)
    if is_spaced:
        text = re.sub(f'" +(?={re.escape(delimiter)}|\r|\n)', '"', text)
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=is_spaced, strict=strict)


def _is_spaced(head: str, delimiter: str) -> bool:
    mark = re.escape(delimiter)
    quoted = f'{mark} +"[^"\r\n{mark}][^"\r\n]*" *({mark}|\r|\n|$)'
    return delimiter == " " or bool(re.search(quoted, head))


def _find_delimiter(head: str, options: ReadOptions) -> str:
    """Take the delimiter that gives the most rows one width, above 1."""
    head = head[: 2**20]

    def agreement(delimiter: str) -> int:
        rows = [
            row
            for row in islice(
                _reader(head, delimiter, _is_spaced(head, delimiter)),
                options.skip_rows,
                _HEAD_ROWS + (options.skip_rows or 0),
            )
            if any(row)
        ]
        width, count = Counter(map(len, rows)).most_common(1)[0] if rows else (0, 0)
        if delimiter == " " and not all(map(marks_of, rows[-1][:-1] if rows else [])):
            return 0  # Spaces divide only plain numbers. Elsewhere they are part of the text.
        return count if width > 1 and (delimiter != " " or count == len(rows)) else 0

    delimiter = max(_DELIMITERS, key=agreement)
    if not agreement(delimiter):
        return " " if agreement(" ") else "\t" if "," in head else ","
    lines = [line.strip() for line in head.splitlines()[:_HEAD_ROWS] if line.strip()]
    if delimiter == "," and all(map(marks_of, lines[1:])):  # Each line is also a single number.
        if "," not in lines[0]:
            return ";"
        if marks_of(lines[0]):
            raise InputError(
                f"{lines[0]!r} may be one number or several cells.", Remedy.LONE_NUMBER
            )
    return delimiter


def _parse_regular(data: bytes, dialect: Dialect, skip: int) -> pa.Table | None:
    """Parse at Arrow's speed, or return None if the rows are ragged or the quoting is odd."""
    layout, delimiter, has_quotes = dialect.layout, dialect.delimiter, b'"' in data
    check_width(len(layout.names))
    if dialect.is_spaced or (has_quotes and data.count(b'"') % 2):
        return None
    names = [str(index) for index in range(len(layout.names))]
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=names, skip_rows=skip, block_size=2**22),
            pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=has_quotes),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.rename_columns(layout.names)


def _find_decimal(rows: list[list[str]], delimiter: str) -> Decimal:
    """Return the decimal mark that the unambiguous cells agree on."""
    seen = {marks_of(cell) for row in rows for cell in row[:200]} & {".", ","}
    if len(seen) == 1:
        return "." if "." in seen else ","
    return "?" if delimiter == ";" or seen else None
