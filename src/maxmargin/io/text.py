"""Delimited text: its encoding, its delimiter and its cells."""

import codecs
import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.csv

from maxmargin.io.layout import Layout, ReadOptions, find_layout, rows_to_table
from maxmargin.table.columns import Columns, check_width
from maxmargin.table.numbers import Decimal, marks_of

MAX_CELL = 1_000_000  # bytes
_DELIMITERS = "\t;|,"  # Of two that fit, the comma is likelier to be inside the cells.
_HEAD_ROWS, _HEAD_BYTES = 200, 2**22
_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]


def read_text(data: bytes, options: ReadOptions) -> Columns:
    """Read CSV or its kin, keeping every cell as typed."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    data, notes = _to_utf8(data, options.encoding)
    delimiter = options.delimiter
    if hint := re.match(rb'"?sep=([^\w\r\n])"?[,;]*(\r\n?|\n)', data):  # Excel's own first line
        data, delimiter = data[hint.end() :], delimiter or hint[1].decode()
    size = 2**16
    while size < _HEAD_BYTES and data.count(b"\n", 0, size) < 2 * _HEAD_ROWS + (
        options.skip_rows or 0
    ):
        size *= 4
    head = data[:size].decode(errors="ignore")
    try:
        delimiter = delimiter or _find_delimiter(head, options)
        reader = _reader(head, delimiter)
        rows, lines = [], [0]
        for row in islice(reader, _HEAD_ROWS + (options.skip_rows or 0)):
            rows.append(row)
            lines.append(reader.line_num)
        rows = rows[:-1] if len(data) > size and len(rows) > 2 else rows  # It may be cut.
        layout = find_layout(rows, options)
        cells = _parse_regular(data, head, delimiter, layout, lines[layout.start])
        if cells is None:
            body = islice(_reader(data.decode(), delimiter, strict=True), layout.start, None)
            cells = rows_to_table(body, layout, notes)
    except csv.Error as error:
        if "field limit" in str(error):
            raise ValueError(f"a cell is past the limit of {MAX_CELL:,} bytes.") from None
        raise ValueError(f"a quotation mark is not closed, or not doubled ({error}).") from None
    decimal = options.decimal or _find_decimal(rows[layout.start :], delimiter)
    return Columns(cells, decimal, has_header=layout.has_header, notes=notes + layout.notes)


def _to_utf8(data: bytes, encoding: str | None) -> tuple[bytes, list[str]]:
    notes = []
    encoding = encoding or next((name for mark, name in _MARKS if data.startswith(mark)), None)
    head = data[:4096]
    if encoding is None and head.count(0) > len(head) / 4:
        encoding = "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be"
    if encoding is None and not data.isascii():
        try:
            data.decode()
        except UnicodeDecodeError:
            encoding = _guess_legacy(data)
            notes.append(f"The file is not UTF-8, so it was read as {encoding} (see --encoding).")
    if encoding is not None:
        try:
            data = data.decode(encoding).encode()
        except (UnicodeError, LookupError):
            raise ValueError(
                f"it is not text in {encoding}. Name its encoding with --encoding."
            ) from None
    data = data.removeprefix(codecs.BOM_UTF8).rstrip(b"\x1a")  # DOS marked the end of a file.
    if b"\0" in data:
        raise ValueError("it is neither text nor a known kind of table.")
    return data, notes


def _guess_legacy(data: bytes) -> str:
    """Western text has lone accented letters, which detectors often place in another code page."""
    odd = re.findall(rb"[\x80-\xff]+", data[:_HEAD_BYTES])
    if sum(map(len, odd)) > 2.5 * len(odd):
        from charset_normalizer import from_bytes

        if best := from_bytes(data[:_HEAD_BYTES]).best():
            return best.encoding
    return "windows-1252"


def _reader(text: str, delimiter: str, strict: bool = False) -> Any:
    if delimiter == " ":
        text = re.sub(r"(?m)^ +| +(?=\r?$)", "", text)
    is_spaced = delimiter == " " or _has_spaced_quotes(text[:_HEAD_BYTES], delimiter)
    if is_spaced:
        text = re.sub(f'" +(?={re.escape(delimiter)}|\r|\n)', '"', text)
    stream = io.StringIO(text, newline="")
    return csv.reader(stream, delimiter=delimiter, skipinitialspace=is_spaced, strict=strict)


def _has_spaced_quotes(head: str, delimiter: str) -> bool:
    mark = re.escape(delimiter)
    return bool(re.search(f'{mark} +"[^"\r\n{mark}][^"\r\n]*" *({mark}|\r|\n|$)', head))


def _find_delimiter(head: str, options: ReadOptions) -> str:
    """Take the delimiter that gives the most rows one width, above 1."""
    head = head[: 2**20]

    def agreement(delimiter: str) -> int:
        rows = [
            row
            for row in islice(
                _reader(head, delimiter), options.skip_rows, _HEAD_ROWS + (options.skip_rows or 0)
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
            raise ValueError(
                f"{lines[0]!r} may be one number or several cells. "
                'Use --delimiter "," for several cells, or --delimiter ";" for one.'
            )
    return delimiter


def _parse_regular(
    data: bytes, head: str, delimiter: str, layout: Layout, skip: int
) -> pa.Table | None:
    """Parse at Arrow's speed, or return None if the rows are ragged or the quoting is odd."""
    check_width(len(layout.names))
    has_quotes = b'"' in data
    if (
        delimiter == " "
        or _has_spaced_quotes(head, delimiter)
        or (has_quotes and data.count(b'"') % 2)
    ):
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
