"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_DRAFT = ".maxmargin-"  # starts the name of a file that is being written


@contextmanager
def replace_file(path: Path) -> Iterator[BinaryIO]:
    """Yield a stream that takes the place of `path` only if the block ends without an error."""
    if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
        with _naming(path), path.open("wb") as stream:
            yield stream
        return
    target = path.resolve()  # A link keeps pointing at the new content.
    draft = _draft_of(target)
    try:
        with _naming(path):
            with draft.open("xb") as stream:
                if target.exists():
                    shutil.copymode(target, draft)
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def create_folder(path: Path) -> Iterator[Path]:
    """Yield a folder that becomes `path`, which is absent or empty, if the block ends well."""
    target = path.resolve()
    draft = _draft_of(target)
    try:
        with _naming(path):
            draft.mkdir()
            yield draft
            if target.exists():
                target.rmdir()
            draft.rename(target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Blame the path for an error that names a draft, or no file."""
    try:
        yield
    except OSError as error:
        name = str(error.filename or _DRAFT)
        name = str(path) if _DRAFT in name else name
        raise OSError(error.errno, error.strerror or str(error), name) from error


def _draft_of(target: Path) -> Path:
    return target.with_name(f"{_DRAFT}{secrets.token_hex(8)}.tmp")
