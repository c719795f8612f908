"""Decoded frames, placed by their timestamps on the recording's own clock."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from math import inf
from typing import Any, TypeAlias

from maxmargin.io.audio.faults import Faults

Stamped: TypeAlias = tuple[Any, float | None]  # a frame, and its timestamp in seconds

JITTER = 0.1  # seconds by which an intact file's timestamps may stray; FFmpeg allows the same
ROUNDING = 0.002  # seconds; Matroska rounds to 1 ms
# A file gets at most an hour of silence, plus ten times its sound. So a wrong timestamp cannot
# make a small file slow to read.
_MOST_SILENCE, _SILENCE_PER_SOUND = 3600.0, 10.0
# To keep pace with a picture, at most 1 s plus 1% of the sound is dropped. Real clocks drift less.
_MOST_SKIPPED, _SKIPPED_PER_SOUND = 1.0, 0.01
_JUMP, _LOOK_AHEAD = 1.0, 64  # A jump of so many seconds is believed if so many frames confirm it.


@dataclass(frozen=True)
class Clock:
    """How to read one recording's timestamps, in seconds."""

    origin: float | None = None  # the timestamp of its start, or None for that of the first frame
    latest: float = inf  # Later timestamps are wrong.
    tolerance: float = JITTER
    has_picture: bool = False


def seconds_of(frame: Any) -> float:
    """Return a frame's length."""
    return float(frame.samples / frame.sample_rate)


def place(frames: Iterator[Stamped], clock: Clock, faults: Faults) -> Iterator[Any]:
    """Yield the frames, and before any that is late, the seconds of silence that put it in place.

    A frame's *lag* is its timestamp less the time that has been given out so far.

    - A lag ahead becomes silence, unless it is too long to believe.
    - A small lag behind a picture is made up by dropping the frame.
    - Any other lag, as where recordings were joined, is added to `shift` and ignored from then on.
    """
    start, origin, shift = faults.position, clock.origin, 0.0
    sound = skipped = lag = 0.0
    for frame, time in _without_strays(frames):
        length, last_lag = seconds_of(frame), lag
        if time is not None:
            origin = time if origin is None else origin
            lag = time - origin - (faults.position - start)
            shift = 0.0 if abs(lag) <= clock.tolerance else shift  # The timestamps are right again.
            lag -= shift
            is_late_start = clock.has_picture and not sound
            room = _MOST_SILENCE + _SILENCE_PER_SOUND * sound - (faults.position - start - sound)
            if lag > (ROUNDING if is_late_start or faults.is_after_damage else clock.tolerance):
                if time > clock.latest or lag > room:
                    faults.leap = faults.position if faults.leap is None else faults.leap
                    shift += lag
                else:
                    # A lag that grew by less than a frame at a time is drift, not lost sound.
                    if not is_late_start and lag - last_lag > min(0.9 * length, JITTER):
                        faults.note_damage()
                    faults.position += lag
                    yield lag
                lag = 0.0
            elif lag < -max(JITTER, length):
                if clock.has_picture and skipped - lag < _MOST_SKIPPED + _SKIPPED_PER_SOUND * sound:
                    skipped += length
                    continue
                shift, lag = shift + lag, 0.0
        sound += length
        faults.position, faults.is_after_damage = faults.position + length, False
        yield frame


def _without_strays(frames: Iterator[Stamped]) -> Iterator[Stamped]:
    """Replace by None a timestamp that is ahead of those after it, as a flipped bit causes."""
    last = inf
    for frame, time in frames:
        if time is None or time - last < _JUMP:
            last = last if time is None else time
            yield frame, time
            continue
        run = [(frame, time), *islice(frames, _LOOK_AHEAD)]
        last = [stamp for _, stamp in run if stamp is not None][-1]
        for held, stamp in run:
            yield held, None if stamp is None or stamp > last + JITTER else stamp
