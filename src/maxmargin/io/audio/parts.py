"""The recordings that one file holds end to end, which FFmpeg would not read whole by itself."""

import mmap
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from io import RawIOBase
from pathlib import Path
from typing import Any, BinaryIO

_OGG_PAGE = re.compile(rb"OggS\x00([\x00-\x07])(.{8}).{12}(.)", re.DOTALL)
_FIRST_PAGE, _LAST_PAGE = 2, 4  # flags
_TAGS = (b"ID3", b"TAG", b"APETAGEX")
_PADDING = 4096  # bytes after a WAV's last chunk that are not taken for sound


@dataclass
class Part:
    """A range of bytes that is a recording of its own. Positions within it count from `start`."""

    start: int
    stop: int
    is_ended: bool = True
    outruns_header: bool = False  # A WAV has more sound than it states.
    header_size: int = 0  # of an Ogg
    # From each Ogg page's position to its granule, which is the timestamp of the page's end.
    page_ends: dict[int, int] = field(default_factory=dict)


class PartReader(RawIOBase):
    """A part of an open file, as a file."""

    def __init__(self, stream: BinaryIO, part: Part) -> None:
        self.name, self._stream, self._part = stream.name, stream, part
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        start = min(self._part.start + self._position, self._part.stop)
        self._stream.seek(start)
        data = self._stream.read(min(len(buffer), self._part.stop - start))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = 0) -> int:
        base = (0, self._position, self._part.stop - self._part.start)[whence]
        self._position = max(base + offset, 0)
        return self._position


def find_parts(path: Path) -> list[Part]:
    """Return the links of a chained Ogg, the WAVs that were joined, or else the whole file."""
    with path.open("rb") as stream:
        head = stream.read(12)
        if not (_is_wav(head) or head.startswith(b"OggS")):
            return [Part(0, path.stat().st_size)]
        with mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return list(_wav_parts(data) if _is_wav(head) else _ogg_links(data))


def skip_tags(stream: BinaryIO, position: int) -> int:
    """Return the position after any ID3 tags that start at this one."""
    while True:
        stream.seek(position)
        head = stream.read(10)
        if head.startswith(b"TAG"):
            position += 128
        elif head.startswith(b"ID3"):  # Its size has seven bits to a byte.
            position += 10 + sum(byte << 7 * place for place, byte in enumerate(head[:5:-1]))
        else:
            return position


def _ogg_links(data: mmap.mmap) -> Iterator[Part]:
    """Split where streams begin anew. Ogg states no length, but marks a stream's last page."""
    link, is_in_header, flags = Part(0, len(data)), True, _FIRST_PAGE
    for page in _OGG_PAGE.finditer(data):
        if page[1][0] & _FIRST_PAGE and not flags & _FIRST_PAGE:
            link.stop = page.start()
            yield link
            link, is_in_header = Part(page.start(), len(data)), True
        flags, granule = page[1][0], int.from_bytes(page[2], "little", signed=True)
        body = page.end() + page[3][0]
        end = body + sum(data[page.end() : body])
        link.page_ends[page.start() - link.start] = granule
        link.is_ended = bool(flags & _LAST_PAGE) and end <= len(data)
        if is_in_header := is_in_header and granule <= 0:
            link.header_size = end - link.start
    yield link


def _is_wav(head: bytes) -> bool:
    return head[:4] == b"RIFF" and head[8:12] == b"WAVE"


def _wav_parts(data: mmap.mmap) -> Iterator[Part]:
    """Split at each WAV header. Bytes after the samples are sound, unless a chunk or a tag."""
    start, at, last = 0, 12, b""
    while len(data) - at > _PADDING:
        at += data[at] == 0 and (at - start) % 2  # Not every writer pads a chunk of odd size.
        head = data[at : at + 12]
        end = at + 8 + int.from_bytes(head[4:8], "little")
        if _is_wav(head):
            yield Part(start, at)
            start, at, last = at, at + 12, b""
        elif head[:4] == b"data" or (re.match(rb"[ -~]{4}", head) and end <= len(data)):
            at, last = end, head[:4]
        else:
            has_more = last == b"data" and not head.startswith(_TAGS)
            yield Part(start, len(data), outruns_header=has_more)
            return
    yield Part(start, len(data), is_ended=last != b"data" or at <= len(data))
