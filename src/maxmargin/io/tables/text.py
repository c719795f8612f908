"""Delimited text, as spans of whole rows that can each be parsed alone.

A whole read and a streamed one parse the same spans.
"""

import codecs
import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, takewhile
from typing import BinaryIO, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from maxmargin.base.errors import InputError
from maxmargin.io.tables.cells import drop_empty_rows, drop_repeated_headers, to_table
from maxmargin.io.tables.dialect import find_decimal, find_grammar
from maxmargin.io.tables.layout import EDGE_ROWS, Layout, ReadOptions, find_end, find_layout
from maxmargin.io.tables.records import (
    LINE_END,
    Grammar,
    Record,
    count_lines,
    is_line_by_line,
    read_records,
)
from maxmargin.table.columns import Columns
from maxmargin.table.notes import Note
from maxmargin.table.numbers import Decimal
from maxmargin.table.remedies import Remedy

MAX_CELL = 1_000_000  # bytes
SPAN_BYTES = 2**23  # Larger spans cost fewer tasks, and more memory for each thread.
_CACHED_BYTES = 2**20  # parsed at once; more leave the cache, and fewer cost more calls
_HEAD_BYTES, _LONGEST_ROW = 2**22, 64 * MAX_CELL
_HINT = re.compile(rb'"?sep=([^\w\r\n"\x80-\xff])"?[,;]*(\r\n?|\n)')  # Excel's own first line
_LINE_BREAKS = Note("Some quoted cells hold line breaks, so rows are fewer than lines", "no_quotes")
_SINGLE_QUOTES = Note("Single quotation marks enclose the cells, and were taken off", "no_quotes")


class Span(NamedTuple):
    """Whole rows of a file."""

    start: int
    end: int
    line: int  # the first one's number


@dataclass(frozen=True)
class TextTable:
    """How one UTF-8 file lays out its table."""

    grammar: Grammar
    decimal: Decimal
    layout: Layout
    options: ReadOptions
    has_terminator: bool  # Each line ends in a semicolon, which is not the delimiter.
    is_spaced: bool  # A space follows the delimiter.
    last_row: Sequence[str] = ()

    def parse(self, stream: BinaryIO, span: Span) -> Columns:
        """Read some rows, keeping every cell as typed."""
        data, names = _read(stream, span.start, span.end), self.layout.names
        cells, notes = self._parse_quickly(data), list[Note]()
        if cells is None:
            records = list(read_records(data, self.grammar, span.line))
            cells, notes = to_table(records, names)
            notes += self.check_line_breaks(records)
        if self.has_terminator:
            cells = cells.set_column(len(names) - 1, names[-1], pc.ascii_rtrim(cells[-1], ";"))
        cells, repeated = drop_repeated_headers(drop_empty_rows(cells), self.layout)
        return replace(self.columns_of(cells), notes=notes + repeated)

    def columns_of(self, cells: pa.Table) -> Columns:
        """Return parsed cells, with what is known of how they are written."""
        return Columns(cells, self.decimal, self.options.missing, None, self.layout.has_header)

    def check_line_breaks(self, records: list[Record]) -> list[Note]:
        """Refuse a row whose lines look like rows themselves, as between two stray quotes."""
        broken = [record for record in records if record.n_lines > 1]
        for record in [] if self.options.quotes else broken:
            if self._are_rows(self._split_lines(record.cells)):
                raise InputError(
                    f"a quotation mark on line {record.line:,} makes one row of "
                    f"{record.n_lines:,} lines, which look like rows themselves.",
                    Remedy.STRAY_QUOTE,
                )
        return [_LINE_BREAKS] if broken else []

    def _split_lines(self, cells: list[str]) -> list[list[str]]:
        """Return the rows that these cells would be, if those with line breaks were not quoted.

        In prose, a space or the line's end follows a comma. Such a comma is no sign of a row.
        """
        delimiter, lines = self.grammar.delimiter, [list[str]()]
        unlike_prose = ("(?! )" * (not self.is_spaced)) + "(?!$)" * (not self.layout.shape.numeric)
        mark = " +" if delimiter == " " else re.escape(delimiter) + unlike_prose
        for cell in cells:
            parts = re.split(r"\r\n?|\n", cell)
            first, *later = [re.split(mark, part) for part in parts] if parts[1:] else [parts]
            lines[-1] += first
            lines += later
        return [line for line in lines if any(line)]

    def _are_rows(self, lines: list[list[str]]) -> bool:
        shape = self.layout.shape
        n_rows = sum(map(shape.fits, lines))
        is_telling = n_rows > 1 if shape.numeric else (n_rows - 1) * (shape.width - 1) > 1
        has_whole_ends = is_telling and len(lines[0]) == len(lines[-1]) == shape.width
        return has_whole_ends and n_rows > (0.6 if shape.numeric else 0.9) * len(lines)

    def _parse_quickly(self, data: bytes) -> pa.Table | None:
        """Parse at Arrow's speed where it must give the same cells, or else return None."""
        delimiter, quote = self.grammar
        is_odd = delimiter == " " or data.startswith(codecs.BOM_UTF8)
        if is_odd or not is_line_by_line(data, self.grammar):
            return None
        names = [str(index) for index in range(len(self.layout.names))]
        types, size = dict.fromkeys(names, pa.string()), max(_CACHED_BYTES, 2**12 * len(names))
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=size),
                pyarrow.csv.ParseOptions(delimiter=delimiter, quote_char=quote or False),
                pyarrow.csv.ConvertOptions(column_types=types, check_utf8=not data.isascii()),
            )
        except pa.ArrowInvalid:  # The rows are ragged.
            return None
        return table.combine_chunks().rename_columns(self.layout.names)


def study_text(stream: BinaryIO, options: ReadOptions) -> tuple[TextTable, list[Span]]:
    """Return a file's layout, and the spans of the rows between its header and its footnotes."""
    size = stream.seek(0, io.SEEK_END)
    size -= _read(stream, max(size - 1, 0), size) == b"\x1a"  # DOS marked the end of a file.
    table, body, row_bytes = _study_head(stream, size, options)
    n_last = EDGE_ROWS // 2 + 2 * (options.skip_footer or 0)
    spans = list(_split(stream, body, table.grammar, max(n_last * row_bytes, 2**14)))
    last = spans[-1]
    records = list(read_records(_read(stream, *last[:2]), table.grammar, last.line))
    n_kept, notes = find_end(records, table.layout.shape, options.skip_footer)
    table.check_line_breaks(records)
    if not n_kept and len(spans) > 1 and options.skip_footer:
        raise ValueError(f"its last {options.skip_footer:,} rows are too long to skip.")
    spans[-1] = last._replace(end=last.start + (records[n_kept - 1].end if n_kept else 0))
    if len(spans) > 1:
        spans[-2:] = [spans[-2]._replace(end=spans[-1].end)]
    layout = replace(table.layout, notes=table.layout.notes + notes)
    last_row = records[n_kept - 1].cells if n_kept else ()
    return replace(table, layout=layout, last_row=last_row), spans


def _study_head(stream: BinaryIO, size: int, options: ReadOptions) -> tuple[TextTable, Span, int]:
    """Return the layout, the span of everything below the header, and a typical row's bytes."""
    head = _read(stream, 0, min(size, _HEAD_BYTES))
    start, line, delimiter = 3 * head.startswith(codecs.BOM_UTF8), 1, options.delimiter
    if hint := _HINT.match(head, start):
        start, line, delimiter = hint.end(), 2, delimiter or hint[1].decode()
    end = len(head) if len(head) == size else max(head.rfind(b"\n"), head.rfind(b"\r")) + 1
    if not end and head:
        raise ValueError(f"its first line is past the limit of {_HEAD_BYTES:,} bytes.")
    head = head[start:end]
    n_comments = sum(1 for _ in takewhile(lambda text: text[:1] == b"#", io.BytesIO(head)))
    judged = slice(options.skip_rows, max(options.skip_rows or 0, n_comments) + EDGE_ROWS)
    grammar = find_grammar(head, replace(options, delimiter=delimiter), judged)
    records = list(islice(read_records(head, grammar, line), judged.stop))
    ends = [r.cells[-1] for r in records if len(r.cells) > 1]
    if has_terminator := len(ends) > 1 and all(cell.endswith(";") for cell in ends):
        records = [
            r._replace(cells=[*r.cells[:-1], r.cells[-1].rstrip(";")]) if r.cells else r
            for r in records
        ]
    layout = find_layout(records, options)
    layout = replace(layout, notes=layout.notes + [_SINGLE_QUOTES] * (grammar.quote == "'"))
    above = layout.above or Record([], line, n_lines=0)
    rows = [record.cells for record in records if record.end > above.end]
    decimal = options.decimal or find_decimal(rows, grammar.delimiter)
    is_spaced = 2 * sum("".join(row[-1:]).startswith(" ") for row in rows) > len(rows)
    table = TextTable(grammar, decimal, layout, options, has_terminator, is_spaced)
    table.check_line_breaks(records)
    body = Span(start + above.end, size, above.line + above.n_lines)
    return table, body, records[-1].end // len(records)


def _split(stream: BinaryIO, body: Span, grammar: Grammar, tail_bytes: int) -> Iterator[Span]:
    """Yield spans that cover the body. The last is short, so that its rows are quick to study."""
    start, line = body.start, body.line
    while (room := body.end - start - tail_bytes) > tail_bytes:
        data = _take_rows(stream, Span(start, body.end, line), min(room, SPAN_BYTES), grammar)
        if start + len(data) == body.end:
            break
        yield Span(start, start + len(data), line)
        start, line = start + len(data), line + count_lines(data)
    yield Span(start, body.end, line)


def _take_rows(stream: BinaryIO, rest: Span, least: int, grammar: Grammar) -> bytes:
    """Return whole rows of at least `least` bytes, reading ahead until every quote is closed."""
    ahead, line = 2**16, rest.line
    found = LINE_END.search(_read(stream, rest.start + least, rest.start + least + ahead))
    if found and found[0] and found.end() < ahead:
        rows = _read(stream, rest.start, rest.start + least + found.end())
        if is_line_by_line(rows, grammar):
            return rows
    while ahead < 2 * _LONGEST_ROW:
        data = _read(stream, rest.start, min(rest.start + least + ahead, rest.end))
        is_all, ahead = rest.start + len(data) == rest.end, 4 * ahead
        whole_lines = data if is_all else data[: max(data.rfind(b"\n"), data.rfind(b"\r")) + 1]
        for record in read_records(whole_lines, grammar, rest.line):
            if not is_all and (record.is_open or record.end == len(whole_lines)):
                break
            if record.end >= least:
                return data[: record.end]
            line = record.line + record.n_lines
    problem = f"the row on line {line:,} is past the limit of {_LONGEST_ROW:,} bytes."
    raise InputError(problem, Remedy.STRAY_QUOTE)


def _read(stream: BinaryIO, start: int, end: int) -> bytes:
    stream.seek(start)
    if b"\0" in (data := stream.read(end - start)):
        raise ValueError("it is neither text nor a known kind of table.")
    return data
