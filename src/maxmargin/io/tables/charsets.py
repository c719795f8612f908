"""A text's encoding. Its bytes come in chunks, so that it need not fit in memory."""

import codecs
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from maxmargin.base.errors import InputError
from maxmargin.table.notes import Note
from maxmargin.table.remedies import Remedy

_MARKS = [
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
]
_STUDIED = 2**22  # bytes; more give a surer guess, and a slower one


def find_encoding(chunks: Iterable[bytes], given: str | None) -> tuple[str | None, list[Note]]:
    """Return the encoding, or None for UTF-8, and a note if it is a guess."""
    chunks = iter(chunks)
    first = next(chunks, b"")
    if known := given or next((name for mark, name in _MARKS if first.startswith(mark)), None):
        return known, []
    head = first[:4096]
    if head.count(0) > len(head) / 4:
        return "utf-16-le" if head[1::2].count(0) > head[::2].count(0) else "utf-16-be", []
    decoder = codecs.getincrementaldecoder("utf-8")()
    try:
        for chunk in chain([first], chunks):
            if decoder.getstate()[0] or not chunk.isascii():
                decoder.decode(chunk)
        decoder.decode(b"", final=True)
    except UnicodeDecodeError as error:
        guess = _guess_legacy(error.object[max(error.start - _STUDIED // 2, 0) :][:_STUDIED])
        return guess, [Note(f"The file is not UTF-8, so it was read as {guess}", "encoding")]
    return None, []


def recode(chunks: Iterable[bytes], encoding: str) -> Iterator[bytes]:
    """Yield the text as UTF-8."""
    try:
        "".encode(encoding)  # It refuses the codecs that are not for text.
        yield from (text.encode() for text in codecs.iterdecode(chunks, encoding))
    except (UnicodeError, LookupError):
        raise InputError(f"it is not text in {encoding}.", Remedy.ENCODING) from None


def _guess_legacy(data: bytes) -> str:
    """Western text has lone accented letters, which detectors often place in another code page."""
    odd = re.findall(rb"[\x80-\xff]+", data)
    if sum(map(len, odd)) > 2.5 * len(odd):
        from charset_normalizer import from_bytes

        if best := from_bytes(data).best():
            return best.encoding
    return "windows-1252"
