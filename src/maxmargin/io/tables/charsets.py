"""A text's encoding. It is read in chunks, so that it need not fit in memory."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from typing import BinaryIO

import chardet

from maxmargin.base.errors import InputError
from maxmargin.table.notes import Note
from maxmargin.table.remedies import Remedy

_CHUNK = 2**16  # bytes


def find_encoding(stream: BinaryIO, given: str | None) -> tuple[str | None, list[Note]]:
    """Return the encoding, or None for UTF-8. A guessed code page gets a note with a word."""
    if given:
        return given, []
    chunks = _chunks(stream)
    first = next(chunks, b"")  # Plain ASCII tells nothing, so the sample starts where that ends.
    sample = first if not first.isascii() else next((c for c in chunks if not c.isascii()), first)
    sample += next(chunks, b"")
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB)["encoding"]
    if found in (None, "ascii", "utf-8", "UTF-8-SIG"):
        return None, []
    if found.lower().startswith("utf"):
        return found, []
    word = re.search(r"\w{0,20}[^\x00-\x7f]+\w*", sample.decode(found, "replace"))
    shown = f", which gives {word[0][:40]!r}" if word else ""
    return found, [Note(f"The file is not UTF-8, so it was read as {found}{shown}", "encoding")]


def recode(stream: BinaryIO, encoding: str) -> Iterator[bytes]:
    """Yield the text as UTF-8."""
    try:
        "".encode(encoding)  # It refuses the codecs that are not for text.
        yield from (text.encode() for text in codecs.iterdecode(_chunks(stream), encoding))
    except (UnicodeError, LookupError):
        raise InputError(f"it is not text in {encoding}.", Remedy.ENCODING) from None


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    stream.seek(0)
    return iter(partial(stream.read, _CHUNK), b"")
