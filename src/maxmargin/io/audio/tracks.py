"""A sound track as FFmpeg decodes it, and how far each format's timestamps can be trusted."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain, groupby, islice
from math import inf
from pathlib import Path
from typing import Any

from maxmargin.base.errors import require
from maxmargin.io.audio.clock import JITTER, ROUNDING, Clock, Stamped, place, seconds_of
from maxmargin.io.audio.faults import Faults
from maxmargin.io.audio.parts import Part, PartReader, skip_tags

_SETTINGS = {
    "protocol_whitelist": "none",  # A playlist names other files and addresses. Follow none.
    # An MPEG stream has no list of its tracks. Look this far for sound that starts late.
    "analyzeduration": "30000000",  # microseconds
    "probesize": "50000000",  # bytes
}
_UNSTAMPED = ("mp3", "aac")  # FFmpeg counts their frames, and so misses those that are lost.
_EXACT = ("flac", "matroska", "mov")  # These state their length exactly.
_LENGTH_BY_TRACK = ("avi", "mov")  # Others state the length of their longest track.
_MOST_RETRIES = 100  # in a row; in an Ogg, each passes over 64 kB of damage
_MICROSECOND = 1e-6  # the unit of a container's times


@contextmanager
def open_track(path: Path, part: Part) -> Iterator[Any]:
    """Open the first sound track of a part of a file."""
    av = require("av", extra="audio")
    settings = _SETTINGS | ({"ignore_length": "1"} if part.outruns_header else {})
    # Releases from 19 on take tags in any encoding, and lack this argument.
    older = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
    with path.open("rb") as stream, ExitStack() as stack:

        def start(**more: str) -> Any:
            reader, options = PartReader(stream, part), settings | more
            return stack.enter_context(av.open(reader, "r", container_options=options, **older))

        try:
            container = start()
            if container.format.name == "aac":  # Its parser hides where bytes were passed over.
                container = start(fflags="+noparse")
            tracks = [t for t in container.streams.audio if (c := t.codec_context) and c.format]
            if not (tracks and (c := tracks[0].codec_context).rate and c.channels):
                raise ValueError("it is damaged, or has no sound that can be read.")
            yield tracks[0]
        except av.FFmpegError as error:
            raise ValueError(f"it is damaged, or is not audio ({error.strerror}).") from None


def read_track(track: Any, path: Path, part: Part, faults: Faults) -> Iterator[Any]:
    """Yield the frames, and the seconds of silence between them."""
    faults.is_unended |= not part.is_ended
    faults.outruns_header |= part.outruns_header
    kind, packets = _format_of(track), _packets(track, _states_length(track, path), faults)
    if track.codec_context.name == "flac":  # Or a damaged frame comes out as loud noise.
        track.codec_context.options = {"err_detect": "crccheck+explode"}
    first = list(islice(packets, 1))
    clock, packets = _clock_of(track, part, first), chain(first, packets)
    if kind in _UNSTAMPED:
        frames = _stamp_by_bytes(track, packets, path, faults)
    elif kind == "ogg":
        frames = _stamp_by_pages(track, packets, part, faults)
    else:
        frames = (stamped for packet in packets for stamped in _decode(track, packet, faults))
    held = ((frame, None) for frame, _ in _decode(track, None, faults))
    yield from place(chain(frames, held), clock, faults)


def stated_end(track: Any) -> float:
    """Return the timestamp up to which a header promises data, or a guess at it, or 0."""
    if not track.duration:
        return float((track.container.duration or 0) * _MICROSECOND)
    start = (track.start_time or 0) if _format_of(track) == "mov" else 0  # Some others include it.
    return _seconds(track, start + track.duration)


def _format_of(track: Any) -> str:
    return str(track.container.format.name).partition(",")[0]


def _seconds(track: Any, ticks: int) -> float:
    return ticks * float(track.time_base or 0)


def _clock_of(track: Any, part: Part, first_packets: list[Any]) -> Clock:
    """Start the clock at a video's earliest track, or at the first frame of a file of sound."""
    container, kind = track.container, _format_of(track)
    cover = require("av", extra="audio").stream.Disposition.attached_pic
    has_picture = any(not video.disposition & cover for video in container.streams.video)
    start = (container.start_time or 0) * _MICROSECOND
    origin = start if has_picture or kind == "mov" else None
    is_start_lost = kind == "ogg" and any((p.pos or 0) > part.header_size for p in first_packets)
    if kind in ("flac", *_UNSTAMPED) or (is_start_lost and len(container.streams) == 1):
        origin = 0.0
    is_bounded = kind in _EXACT and container.duration
    latest = max(start, 0) + container.duration * _MICROSECOND + 1 if is_bounded else inf
    return Clock(origin, latest, ROUNDING if kind == "flac" else JITTER, has_picture)


def _states_length(track: Any, path: Path) -> bool:
    """Say whether the length is from a header. FFmpeg may guess it from the size and bit rate."""
    if _format_of(track) != "mp3":
        return _format_of(track) not in ("ogg", "aac")
    with path.open("rb") as stream:
        size = path.stat().st_size - skip_tags(stream, 0)
    implied = stated_end(track) * (track.codec_context.bit_rate or 0) / 8
    return bool(track.start_time and implied > 1.01 * size)


def _packets(track: Any, has_length: bool, faults: Faults) -> Iterator[Any]:
    """Yield the track's packets, and note whether the file stops short of its stated end."""
    kind, end, reached = _format_of(track), stated_end(track), 0.0
    for packet in _demux(track.container, faults):
        is_ours = packet.stream_index == track.index
        if packet.pts is not None and (is_ours or kind not in _LENGTH_BY_TRACK):
            reached = max(reached, _seconds(packet, packet.pts + (packet.duration or 0)))
        if is_ours and packet.size:
            yield packet
    if kind in _UNSTAMPED and faults.places:  # Lost frames go uncounted, so `reached` is too low.
        return
    if has_length and end - reached > JITTER + min(0.02 * end, 1 if kind in _EXACT else inf):
        start = (track.container.start_time or 0) * _MICROSECOND if kind in _EXACT else 0
        faults.stated_length = end - start


def _demux(container: Any, faults: Faults) -> Iterator[Any]:
    """Yield the packets of every track, and go on after damage."""
    av, n_failures = require("av", extra="audio"), 0
    while n_failures < _MOST_RETRIES:
        try:
            for packet in container.demux():
                if not packet.size and packet.dts is None and packet.pos is None:
                    return  # PyAV ends with a dummy for each track.
                n_failures = 0
                yield packet
            return
        except av.FFmpegError:
            n_failures += 1
            faults.note_damage()


def _decode(track: Any, packet: Any, faults: Faults) -> Iterator[Stamped]:
    """Yield a packet's frames, or for None those that the decoder has held back."""
    try:
        frames = track.codec_context.decode(packet)
    except require("av", extra="audio").FFmpegError:
        faults.note_damage()
        return
    if packet is not None and packet.is_corrupt:
        faults.note_damage()
    for frame in frames:
        time, frame.pts = None if frame.pts is None else _seconds(track, frame.pts), None
        yield frame, time


def _stamp_by_pages(
    track: Any, packets: Iterator[Any], part: Part, faults: Faults
) -> Iterator[Stamped]:
    """Count back from each Ogg page's stated end. After lost pages, FFmpeg's times are early."""
    for position, group in groupby(packets, lambda packet: packet.pos):
        page = [stamped for packet in group for stamped in _decode(track, packet, faults)]
        end = _seconds(track, part.page_ends.get(position, 0))
        time = end - sum(seconds_of(frame) for frame, _ in page)
        for frame, stamp in page:
            yield frame, time if stamp is not None and time - stamp > JITTER else stamp
            time += seconds_of(frame)


def _stamp_by_bytes(
    track: Any, packets: Iterator[Any], path: Path, faults: Faults
) -> Iterator[Stamped]:
    """Add up the frames' lengths. Unreadable bytes count as time too, at the bit rate so far."""
    time, sound, n_bytes, expected = 0.0, 0.0, 0, 0
    with path.open("rb") as stream:
        for packet in packets:
            expected = skip_tags(stream, expected)  # Joined files have tags between them.
            position = expected if packet.pos is None else packet.pos
            if position < expected:
                continue
            for frame, _ in _decode(track, packet, faults):
                time += max(position - expected, 0) * sound / n_bytes if n_bytes else 0.0
                yield frame, time
                time, sound = time + seconds_of(frame), sound + seconds_of(frame)
                n_bytes, expected = n_bytes + packet.size, position + packet.size
