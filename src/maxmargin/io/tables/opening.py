"""Open a table of any size: whole if it is small, and otherwise as partitions to read on demand."""

import gzip
import io
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any
from uuid import uuid4

import pyarrow as pa
from pyarrow import parquet

from maxmargin.base.errors import warn
from maxmargin.io.tables.checks import explaining
from maxmargin.io.tables.csv_files import read_text, split_text
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.parquet_partitions import split_parquet
from maxmargin.io.tables.read import HEAD_BYTES, find_format, read_bytes
from maxmargin.rows.partitions import Runner
from maxmargin.table.columns import Columns
from maxmargin.table.source import TableSource

# A table is streamed from this size of text, or of unpacked numbers. Below it, it is held whole.
WHOLE_BYTES = 2**26
_GZIP = b"\x1f\x8b"
_TABLE_NAME = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv)(\.gz)?$")


def open_table(
    path: Path, options: ReadOptions, runner: Runner, scratch: Path, stream: bool | None = None
) -> TableSource:
    """Open a file, a folder of files or "-". `stream` overrules what the size suggests.

    A large input that cannot be read in partitions where it is gets unpacked into `scratch`.
    """
    if path.is_dir():
        return _open_folder(path, options, runner, scratch, stream)
    with explaining(path):
        if stream is None and _is_plain(path):
            stream = _is_large(path)
        if stream is False:
            return TableSource.of(_read_whole(path, options))
        content = _locate(path, scratch) if stream else _read_or_spool(path, scratch)
        if isinstance(content, bytes):
            return TableSource.of(read_bytes(content, options))
        if (table := _split({path: content}, path, options, runner, scratch)) is not None:
            return table
        warn(f"{path} is read whole, because only CSV and Parquet can be streamed.")
        return TableSource.of(_read_whole(content, options))


def _open_folder(
    folder: Path, options: ReadOptions, runner: Runner, scratch: Path, stream: bool | None
) -> TableSource:
    files = _list_folder(folder)
    with explaining(folder):
        places = {file: _locate(file, scratch) for file in files}
        if (table := _split(places, folder, options, runner, scratch)) is None:
            raise ValueError("its files must be all Parquet, or all CSV.")
        if stream is None:
            stream = _takes_much_memory(len(table), len(table.head.names))
        return table if stream else table.gather()


def _split(
    places: dict[Path, Path], root: Path, options: ReadOptions, runner: Runner, scratch: Path
) -> TableSource | None:
    """Open files as partitions, or return None unless they are all Parquet or all text.

    `places` maps each file's name to where its unpacked bytes are.
    """
    formats = {find_format(_peek(place)) for place in places.values()}
    if formats == {"parquet"}:
        return split_parquet(places, root, options, runner)
    return split_text(places, options, runner, scratch) if formats == {"text"} else None


def _read_whole(path: Path, options: ReadOptions) -> Columns:
    if not _is_plain(path):
        with _unpacked(path) as source:
            return read_bytes(source.read(), options)
    if find_format(_peek(path)) == "text":  # Its spans are read one by one, which saves a copy.
        return read_text(path, options)
    return read_bytes(path.read_bytes(), options)


def _read_or_spool(path: Path, scratch: Path) -> bytes | Path:
    """Return a pipe's or a gzip file's bytes if the table is small, and else a file of them."""
    with _unpacked(path) as source:
        data: bytes = source.read(WHOLE_BYTES)
        if len(data) >= WHOLE_BYTES or _is_large_parquet(data, pa.BufferReader(data)):
            return _spool(data, source, scratch)
    return data


def _list_folder(folder: Path) -> list[Path]:
    """Return the tables in a folder and below it, with part-2 before part-10."""
    files = [
        path
        for path in folder.rglob("*")
        if path.is_file() and not any(n[0] in "._" for n in path.relative_to(folder).parts)
    ]
    tables = [path for path in files if _TABLE_NAME.search(path.name)]
    if not tables:
        raise ValueError(f"{folder} holds no .parquet, .csv or .tsv file.")
    if others := sorted(set(files) - set(tables)):
        warn(f"Skipped {len(others):,} file(s) that are not Parquet or CSV, such as {others[0]}.")
    return sorted(tables, key=lambda path: re.sub("[0-9]+", lambda n: n[0].zfill(20), str(path)))


@contextmanager
def _unpacked(path: Path) -> Iterator[Any]:
    with nullcontext(sys.stdin.buffer) if str(path) == "-" else path.open("rb") as opened:
        raw: Any = opened if hasattr(opened, "peek") else io.BufferedReader(opened)
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw


def _is_plain(path: Path) -> bool:
    """Say whether this is a regular file that is not gzipped."""
    return str(path) != "-" and path.is_file() and not _peek(path).startswith(_GZIP)


def _locate(path: Path, scratch: Path) -> Path:
    """Return a seekable file of the unpacked bytes: the file itself, or a copy in `scratch`."""
    if _is_plain(path):
        return path.resolve()
    with _unpacked(path) as source:
        return _spool(b"", source, scratch)


def _spool(first: bytes, rest: Any, scratch: Path) -> Path:
    with (path := scratch / uuid4().hex).open("wb") as copy:
        copy.write(first)
        shutil.copyfileobj(rest, copy, 2**20)
    return path


def _peek(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def _is_large(path: Path) -> bool:
    return path.stat().st_size >= WHOLE_BYTES or _is_large_parquet(_peek(path), path)


def _is_large_parquet(head: bytes, file: Path | pa.BufferReader) -> bool:
    """Say whether a file is Parquet that unpacks to a large table, however small it is itself."""
    if find_format(head) != "parquet":
        return False
    about = parquet.read_metadata(file)
    return _takes_much_memory(about.num_rows, about.num_columns)


def _takes_much_memory(n_rows: int, n_columns: int) -> bool:
    return 8 * n_rows * n_columns > WHOLE_BYTES
