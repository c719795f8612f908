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
from maxmargin.table.source import TableSource

# Of text, or of numbers once they are unpacked. A whole table is read once, but takes memory.
WHOLE_BYTES = 2**26
_GZIP = b"\x1f\x8b"
_TABLE_NAME = re.compile(r"(?i)\.(parquet|parq|pq|csv|tsv)(\.gz)?$")


def open_table(
    path: Path, options: ReadOptions, runner: Runner, scratch: Path, stream: bool | None = None
) -> TableSource:
    """Open a file, a folder of files or "-". `stream` overrules what the size suggests.

    A large input that cannot be read in partitions where it is gets unpacked into `scratch`.
    """
    files = _list_folder(path) if path.is_dir() else [path]
    with explaining(path):
        is_large = stream is None and _is_plain(path) and path.stat().st_size >= WHOLE_BYTES
        if path.is_dir() or stream or is_large:
            places = {file: _locate(file, scratch) for file in files}
        elif _is_plain(path) and find_format(_peek(path)) == "text":
            return TableSource.of(read_text(path, options))
        else:
            with _unpacked(path) as source:
                data = source.read(WHOLE_BYTES if stream is None else -1)
                if stream is False or (len(data) < WHOLE_BYTES and not _is_dense(data)):
                    return TableSource.of(read_bytes(data, options))
                places = {
                    path: path.resolve() if _is_plain(path) else _spool(data, source, scratch)
                }
                del data
        formats = {find_format(_peek(place)) for place in places.values()}
        if formats == {"parquet"}:
            table = split_parquet(places, path, options, runner)
        elif formats == {"text"}:
            table = split_text(places, options, runner, scratch)
        elif path.is_dir():
            raise ValueError("its files must be all Parquet, or all CSV.")
        else:
            warn(f"{path} is read whole, because only CSV and Parquet can be streamed.")
            return TableSource.of(read_bytes(places[path].read_bytes(), options))
        is_small = 8 * len(table) * len(table.head.names) <= WHOLE_BYTES
        is_whole = path.is_dir() and (is_small if stream is None else not stream)
        return table.gather() if is_whole else table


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
        if _is_plain(path):  # After a peek, a read would copy all its bytes once more.
            yield opened
            return
        raw: Any = opened if hasattr(opened, "peek") else io.BufferedReader(opened)
        yield gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP) else raw


def _is_plain(path: Path) -> bool:
    return str(path) != "-" and path.is_file() and not _peek(path).startswith(_GZIP)


def _locate(path: Path, scratch: Path) -> Path:
    """Return a file of the same unpacked bytes, which can be read at any place."""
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


def _is_dense(data: bytes) -> bool:
    """Say whether this is a small Parquet file that unpacks to a large table."""
    if find_format(data) != "parquet":
        return False
    about = parquet.read_metadata(pa.BufferReader(data))
    return bool(8 * about.num_rows * about.num_columns > WHOLE_BYTES)
