"""From frame scores, as they arrive, to segments."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.speech.spectra import FRAME_RATE
from maxmargin.speech.windows import average


class Segment(NamedTuple):
    """A stretch of speech, from `start` to `end` in seconds."""

    start: float
    end: float


@dataclass(frozen=True)
class SegmentLengths:
    """Lengths in frames."""

    min_speech: int
    min_pause: int
    padding: int
    max_length: int | None


class Segmenter:
    """Joins the frames with positive scores across short pauses, and pads and splits the result."""

    def __init__(self, rules: SegmentLengths) -> None:
        self.rules = rules
        self.gap = max(rules.min_pause, 2 * rules.padding + 1)  # Padded segments never touch.
        self._n_frames = 0
        self._first = self._last = -1  # The open stretch of speech, if `_first` is not -1,
        self._begin = 0  # and where the part of it that is not yet given out begins.
        self._recent = np.empty(0)  # the scores that a split may need

    def push(self, scores: FloatArray, is_last: bool) -> list[Segment]:
        """Take more scores, and return the segments that no later score can change."""
        edges = np.flatnonzero(np.diff(scores > 0, prepend=False, append=False)) + self._n_frames
        self._n_frames += len(scores)
        self._recent = np.concatenate([self._recent, scores])
        found = []
        for first, last in edges.reshape(-1, 2).tolist():
            if first - self._last >= self.gap:
                found += self._close()
            if self._first < 0:
                self._first, self._begin = first, max(first - self.rules.padding, 0)
            self._last = last
        if is_last or self._n_frames - self._last >= self.gap:
            found += self._close()
        elif self._is_long_enough():
            found += self._split(self._last)
        needed = (
            self.gap + self.rules.min_speech + self.rules.padding + (self.rules.max_length or 0)
        )
        self._recent = self._recent[-needed:]
        return [Segment(start / FRAME_RATE, end / FRAME_RATE) for start, end in found]

    def _is_long_enough(self) -> bool:
        return self._first >= 0 and self._last - self._first >= self.rules.min_speech

    def _close(self) -> list[tuple[int, int]]:
        end = min(self._last + self.rules.padding, self._n_frames)
        found = [*self._split(end), (self._begin, end)] if self._is_long_enough() else []
        self._first = -1
        return found

    def _split(self, end: int) -> list[tuple[int, int]]:
        """Cut at the lowest scores, while more than the longest segment is left before `end`."""
        most, found = self.rules.max_length, []
        while most is not None and end - self._begin > most:
            place = self._begin - (self._n_frames - len(self._recent))
            depths = average(self._recent[place : place + most], 5)
            earliest = max(most // 4, self.rules.min_speech, 1)
            latest = max(most - self.rules.min_speech, earliest + 1)
            cut = self._begin + earliest + int(depths[earliest:latest].argmin())
            found.append((self._begin, cut))
            self._begin = cut
        return found
