"""CSV files as tables: whole, or as partitions that are read on demand."""

import io
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import BinaryIO, NamedTuple
from uuid import uuid4

import pyarrow as pa
from pyarrow import feather

from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.io.tables.cells import drop_unused_columns, find_used_columns, to_table
from maxmargin.io.tables.charsets import describe_guess, find_encoding, recode
from maxmargin.io.tables.checks import NO_ROWS, explaining, finish
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.text import Span, TextTable, study_text
from maxmargin.io.tables.totals import Tally, without_rows
from maxmargin.rows.partitions import Partition, Runner, Threads, line_up
from maxmargin.table.columns import Columns
from maxmargin.table.notes import Note
from maxmargin.table.source import TableBlock, TableSource

# Parsed cells are kept in the scratch space if it has this many free bytes for each byte of text.
# They take up to four times the text's size, and the space may be memory or shared.
_ROOM = 20


class _Count(NamedTuple):
    """What the first pass learns of a piece."""

    n_rows: int
    notes: list[Note]
    tally: Tally | None
    used: set[int]  # the columns that have a name or a cell


@dataclass(frozen=True)
class _Piece:
    """One span of one file."""

    name: Path
    content: Path | bytes
    table: TextTable
    span: Span
    tallied: list[int]  # the columns in which totals are sought
    parsed: Path | None = None  # where counting leaves the cells, so that they are parsed once

    def parse(self) -> Columns:
        with _open(self.content) as stream:
            return self.table.parse(stream, self.span)

    def count(self, columns: Columns) -> _Count:
        is_sought = len(columns) and self.table.options.skip_footer is None
        tally = Tally.of(columns, self.tallied) if is_sought else None
        return _Count(len(columns), columns.notes, tally, find_used_columns(columns))

    def count_block(self, _: int) -> _Count:
        with explaining(self.name):
            columns = self.parse()
            if self.parsed:
                feather.write_feather(columns.cells, str(self.parsed), "uncompressed")
            return self.count(finish(columns, self.table.options))

    def read_block(
        self, shown: list[int], totals: list[int], n_above: int, start: int
    ) -> TableBlock:
        """Read some columns, without the totals. `n_above` counts the file's earlier rows."""
        columns = without_rows(self._recall() if self.parsed else self.parse(), totals)
        place = f"In {self.name}, counting from its row {n_above + 1:,}: "
        return TableBlock(start, replace(columns, cells=columns.cells.select(shown)), place)

    def _recall(self) -> Columns:
        return self.table.columns_of(pa.ipc.open_file(pa.memory_map(str(self.parsed))).read_all())


def read_text(content: Path | bytes, options: ReadOptions) -> Columns:
    """Read CSV or its kin whole."""
    with _open(content) as stream:
        notes = list[Note]()
        if encoding := options.encoding or find_encoding(stream):
            content = b"".join(recode(stream, encoding))
            notes += [] if options.encoding else describe_guess(stream, encoding)
    pieces = _cut(Path(), content, options)

    def read(piece: _Piece) -> tuple[Columns, _Count]:
        return (columns := finish(piece.parse(), options)), piece.count(columns)

    parts, counts = zip(*ordered_map(read, pieces, count_threads(None)), strict=True)
    totals, found = _find_totals(counts)
    cells = pa.concat_tables(part.cells for part in parts)
    notes = _shorten(notes + pieces[0].table.layout.notes + found)
    if len(cells) == len(totals):
        raise ValueError(NO_ROWS)
    return drop_unused_columns(without_rows(replace(parts[0], cells=cells, notes=notes), totals))


def split_text(
    places: dict[Path, Path], options: ReadOptions, runner: Runner, scratch: Path
) -> TableSource:
    """Open files as one table. `places` maps each file's name to where its unpacked bytes are."""
    opened = [_cut_file(name, path, options, scratch) for name, path in places.items()]
    files, notes = [pieces for pieces, _ in opened], [n for _, told in opened for n in told]
    if isinstance(runner, Threads) and _has_room(scratch, files):
        files = [[replace(each, parsed=scratch / uuid4().hex) for each in own] for own in files]
    orders = [_match_columns(pieces[0], files[0][0]) for pieces in files]
    tasks = [Partition.of_block(piece.count_block, 0) for pieces in files for piece in pieces]
    results = iter(list(runner.map(tasks, "Counting the rows")))
    counted = [[next(results) for _ in pieces] for pieces in files]
    used = [set[int]().union(*(count.used for count in counts)) for counts in counted]
    # A column is kept if any file uses it.
    kept = [j for j in orders[0] if any(o[j] in u for o, u in zip(orders, used, strict=True))]
    blocks = list[tuple[Callable[[int], TableBlock], int]]()
    for pieces, counts, order in zip(files, counted, orders, strict=True):
        totals, found = _find_totals(counts)
        blocks += _plan_blocks(pieces, counts, [order[j] for j in kept], totals)
        notes += found
    readers, sizes = zip(*blocks, strict=True)
    if not (partitions := line_up(readers, sizes, Partition.of_block)):
        raise ValueError(NO_ROWS)
    table = files[0][0].table
    head = Columns(to_table([], table.layout.names)[0].select(kept), table.decimal, options.missing)
    head = replace(head, has_header=table.layout.has_header, notes=_shorten(notes))
    return TableSource(partitions, runner, head)


def _plan_blocks(
    pieces: list[_Piece], counts: list[_Count], shown: list[int], totals: list[int]
) -> Iterator[tuple[Callable[[int], TableBlock], int]]:
    """Yield a reader for each piece of one file, and its count of rows without the totals."""
    n_above = 0
    for piece, count in zip(pieces, counts, strict=True):
        own = [row - n_above for row in totals if 0 <= row - n_above < count.n_rows]
        yield partial(piece.read_block, shown, own, n_above), count.n_rows - len(own)
        n_above += count.n_rows


def _has_room(scratch: Path, files: list[list[_Piece]]) -> bool:
    size = sum(pieces[-1].span.end for pieces in files)
    return _ROOM * size < shutil.disk_usage(scratch).free


def _cut_file(
    name: Path, path: Path, options: ReadOptions, scratch: Path
) -> tuple[list[_Piece], list[Note]]:
    with explaining(name), path.open("rb") as stream:
        guessed = list[Note]()
        if encoding := options.encoding or find_encoding(stream):
            with (path := scratch / uuid4().hex).open("wb") as copy:
                copy.writelines(recode(stream, encoding))
            guessed += [] if options.encoding else describe_guess(stream, encoding)
        pieces = _cut(name, path, options)
    return pieces, guessed + pieces[0].table.layout.notes


def _open(content: Path | bytes) -> BinaryIO:
    return content.open("rb") if isinstance(content, Path) else io.BytesIO(content)


def _cut(name: Path, content: Path | bytes, options: ReadOptions) -> list[_Piece]:
    with _open(content) as stream:
        table, spans = study_text(stream, options)
    numeric = table.layout.shape.numeric
    if len(spans) > 1:  # To save time, seek totals in only two columns, which is enough here.
        numeric = [j for j in numeric if "".join(table.last_row[j : j + 1]).strip()] or numeric
        numeric = sorted({*numeric[:1], *numeric[-1:]})
    return [_Piece(name, content, table, span, numeric) for span in spans]


def _find_totals(counts: Sequence[_Count]) -> tuple[list[int], list[Note]]:
    """Return the positions of one file's totals, and the notes of all its pieces."""
    tallies = [count.tally for count in counts if count.tally is not None]
    totals, notes = reduce(Tally.merge, tallies).find_totals() if tallies else ([], [])
    return totals, notes + [note for count in counts for note in count.notes]


def _shorten(notes: list[Note], most: int = 12) -> list[Note]:
    """Keep the first few, with the warnings before the rest."""
    notes = sorted(dict.fromkeys(notes), key=lambda note: not note.is_warning)
    if len(notes) <= most:
        return notes
    more = f"There are {len(notes) - most:,} more such notes"
    return [*notes[:most], Note(more, None, notes[most].is_warning)]


def _match_columns(piece: _Piece, first: _Piece) -> list[int]:
    """Return where a file has each of the first file's columns."""
    names, wanted = piece.table.layout.names, first.table.layout.names
    if sorted(names) != sorted(wanted):
        odd = sorted(set(names) ^ set(wanted))
        raise ValueError(
            f"{piece.name.name} and {first.name.name} have different columns: {odd[:5]}."
        )
    return list(range(len(names))) if names == wanted else list(map(names.index, wanted))
