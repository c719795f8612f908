"""Large CSV files, as partitions of whole rows that can each be parsed alone."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from uuid import uuid4

from maxmargin.base.errors import located
from maxmargin.io.tables.charsets import find_encoding, recode
from maxmargin.io.tables.layout import (
    ReadOptions,
    drop_closing_rows,
    drop_empty_rows,
    rows_to_table,
)
from maxmargin.io.tables.read import NO_ROWS, explaining, finish
from maxmargin.io.tables.text import HEAD_BYTES, MAX_CELL, Dialect, find_dialect, parse_rows
from maxmargin.rows.partitions import Partition, Runner, line_up
from maxmargin.table.columns import Columns
from maxmargin.table.notes import Note
from maxmargin.table.source import TableBlock, TableSource

PARTITION_BYTES = 2**23  # Larger partitions cost fewer tasks, and more memory for each thread.


@dataclass(frozen=True)
class _ByteRange:
    name: Path
    path: Path
    dialect: Dialect
    options: ReadOptions
    first: int
    last: int
    order: list[int] | None = None  # of the columns, if another file has set it
    n_above: int = 0  # the file's rows in earlier partitions

    def parse(self) -> Columns:
        with self.path.open("rb") as stream:
            stream.seek(self.first)
            data, is_last = stream.read(self.last - self.first), not stream.read(1)
        try:
            columns = drop_empty_rows(
                parse_rows(data, self.dialect, is_first=self.first == self.dialect.offset)
            )
            columns = finish(drop_closing_rows(columns) if is_last else columns, self.options)
        except ValueError as error:
            raise located(error, f"in {self.name.name}, from byte {self.first:,} on, ") from None
        return replace(columns, cells=columns.cells.select(self.order)) if self.order else columns

    def read(self, start: int) -> list[TableBlock]:
        return [
            TableBlock(
                start, self.parse(), f"In {self.name}, counting from its row {self.n_above + 1:,}: "
            )
        ]

    def count(self, _: int) -> list[tuple[int, list[Note]]]:
        return [(len(columns := self.parse()), columns.notes)]


def split_text(
    places: dict[Path, Path], options: ReadOptions, runner: Runner, scratch: Path
) -> TableSource:
    """Open files, each given by its name and its place, as one table."""
    ranges, notes = list[_ByteRange](), list[Note]()
    for name, path in places.items():
        encoding, guessed = find_encoding(_chunks(path), options.encoding)
        if encoding is not None:
            source, path = path, scratch / uuid4().hex
            with path.open("wb") as copy:
                copy.writelines(recode(_chunks(source), encoding))
        with explaining(name), path.open("rb") as stream:
            dialect = find_dialect(stream.read(HEAD_BYTES + 1), options)
        order = _match_columns(name, dialect, ranges[0]) if ranges else None
        edges = _find_edges(path, dialect)
        ranges += [
            _ByteRange(name, path, dialect, options, *pair, order) for pair in pairwise(edges)
        ]
        notes += guessed + dialect.layout.notes
    counted = list(runner.map([Partition(each.count, 0) for each in ranges], "Counting the rows"))
    n_above = dict.fromkeys(places, 0)
    for place, (byte_range, (n_rows, more)) in enumerate(zip(ranges, counted, strict=True)):
        ranges[place] = replace(byte_range, n_above=n_above[byte_range.name])
        n_above[byte_range.name] += n_rows
        notes += more
    partitions = line_up(
        [byte_range.read for byte_range in ranges], [n_rows for n_rows, _ in counted]
    )
    if not partitions:
        raise ValueError(NO_ROWS)
    first = ranges[0].dialect
    cells = rows_to_table([], first.layout, [])
    head = finish(Columns(cells, first.decimal, has_header=first.layout.has_header), options)
    return TableSource(partitions, runner, replace(head, notes=list(dict.fromkeys(notes))[:10]))


def _chunks(path: Path) -> Iterator[bytes]:
    with path.open("rb") as stream:
        yield from iter(partial(stream.read, PARTITION_BYTES), b"")


def _match_columns(name: Path, dialect: Dialect, first: _ByteRange) -> list[int] | None:
    names, wanted = dialect.layout.names, first.dialect.layout.names
    if sorted(names) != sorted(wanted):
        odd = sorted(set(names) ^ set(wanted))
        raise ValueError(f"{name.name} and {first.name.name} have different columns: {odd[:5]}.")
    return None if names == wanted else list(map(names.index, wanted))


def _find_edges(path: Path, dialect: Dialect) -> list[int]:
    """Cut each chunk after its last line end that is outside quotes."""
    mark = re.escape(dialect.delimiter.encode())
    # A quote opens a cell only at the cell's start. Elsewhere, as in 5", it is just a character.
    opening = rb'(?<![^\r\n%b])%b"' % (mark, b" *" if dialect.is_spaced else b"")
    line = rb'(?:%b(?:[^"]++|"")*+"|(?!%b)[^\r\n][^"\r\n ]*+)*+[\r\n]++' % (opening, opening)
    lines = re.compile(rb"(?:%b)*+" % line)
    edges, held = [dialect.offset], b""
    for number, chunk in enumerate(_chunks(path)):
        held += chunk if number else chunk[dialect.offset :]
        size = max(held.rfind(b"\n"), held.rfind(b"\r")) + 1
        if b'"' in held and (found := lines.match(held)):
            size = found.end()
        if len(chunk) == PARTITION_BYTES and size:
            edges.append(edges[-1] + size)
            held = held[size:]
        elif len(held) > PARTITION_BYTES + 64 * MAX_CELL:
            raise ValueError(
                f"the row at byte {edges[-1]:,} never ends. Is a quotation mark not closed?"
            )
    # The last range is joined to the one before it, so that it holds all of any closing rows.
    return [*edges[: max(1, len(edges) - 1)], path.stat().st_size]
