"""A text's encoding. It is read in chunks, so that it need not fit in memory."""

import codecs
import re
from collections.abc import Iterator
from functools import partial
from itertools import dropwhile, islice
from typing import BinaryIO

import chardet

from maxmargin.base.errors import InputError
from maxmargin.table.notes import Note
from maxmargin.table.remedies import Remedy

_CHUNK, _SAMPLED_CHUNKS = 2**13, 16  # The detector weighs only the first 16 KiB of its sample.
# benchmarks/code_pages.py judges the next two. The prior decides only where accents are very few.
_WESTERN_PRIOR = b"the names of the things"
_CANDIDATES = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le"),
    *("utf-32", "utf-32-be", "utf-32-le", "mac-roman", "koi8-r", "koi8-u", "cp850", "cp874"),
    *(f"cp{page}" for page in range(1250, 1259)),
    *("big5hkscs", "cp932", "cp949", "euc_jis_2004", "gb18030", "iso2022_jp_2"),
]
_LETTERS = r'[^\x00- ,;|"]{0,20}'
_SHOWN_WORDS, _SOUGHT_WORDS = 12, 100


def find_encoding(stream: BinaryIO) -> str | None:
    """Return the likeliest encoding, or None for UTF-8. The sample starts where ASCII ends."""
    chunks: Iterator[bytes] = dropwhile(bytes.isascii, _chunks(stream))
    sample = b"".join(islice(chunks, _SAMPLED_CHUNKS))
    sample = _as_prose(sample) or next(_chunks(stream), b"")
    found = chardet.detect(sample, include_encodings=_CANDIDATES)["encoding"]
    return None if found in (None, "ascii", "utf-8", "UTF-8-SIG") else found


def _as_prose(cells: bytes) -> bytes:
    """Return each word once, between spaces, since the detector knows prose and not tables."""
    if not cells or b"\0" in cells:  # UTF-16 and UTF-32 cannot be split at single bytes.
        return cells
    return b" ".join(dict.fromkeys([_WESTERN_PRIOR, *re.split(rb'[ ,;"\t\r\n]', cells)]))


def recode(stream: BinaryIO, encoding: str) -> Iterator[bytes]:
    """Yield the text as UTF-8."""
    try:
        "".encode(encoding)  # It refuses the codecs that are not for text.
        yield from (text.encode() for text in codecs.iterdecode(_chunks(stream), encoding))
    except (UnicodeError, LookupError):
        raise InputError(f"it is not text in {encoding}.", Remedy.ENCODING) from None


def describe_guess(stream: BinaryIO, encoding: str) -> list[Note]:
    """Return a warning of a guessed code page, with words that show its non-ASCII characters."""
    if encoding.lower().startswith("utf"):
        return []
    words, unshown = _find_accented_words(codecs.iterdecode(_chunks(stream), encoding))
    shown = list[str]()
    while unshown and len(shown) < _SHOWN_WORDS:
        shown.append(max(words, key=lambda word: len(unshown.intersection(word))))
        unshown.difference_update(shown[-1])
    text = (
        f"The file is not UTF-8, so it was read as {encoding}, which is a guess. Check its words: "
        f"{', '.join(map(repr, shown))}{' and more' * bool(unshown)}"
    )
    return [Note(text, "encoding", is_warning=True)]


def _find_accented_words(texts: Iterator[str]) -> tuple[list[str], set[str]]:
    """Return the first word with each character that is not ASCII, and those characters."""
    words, seen = list[str](), set[str]()
    for text in texts:
        while found := re.search(f"[^\\x00-\\x7f{''.join(sorted(seen))}]", text):
            before = re.findall(f"{_LETTERS}\\Z", text[max(found.start() - 20, 0) : found.start()])
            after = re.findall(_LETTERS, text[found.end() : found.end() + 20])
            words.append(before[0] + found[0] + after[0])
            seen.update(letter for letter in words[-1] if not letter.isascii())
            if len(words) == _SOUGHT_WORDS:
                return words, seen
    return words, seen


def _chunks(stream: BinaryIO) -> Iterator[bytes]:
    stream.seek(0)
    return iter(partial(stream.read, _CHUNK), b"")
