"""From the features of frames, as they arrive, to guarded scores and segments."""

from functools import partial

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.base.threads import serial_libraries
from maxmargin.speech import guard
from maxmargin.speech.features import N_COLUMNS
from maxmargin.speech.learning import FrameClassifier
from maxmargin.speech.segments import Segment, Segmenter, SegmentLengths
from maxmargin.speech.windows import Window


class Decisions:
    """One recording's decisions. `lift` is added to every score."""

    def __init__(self, classifier: FrameClassifier, lift: float, rules: SegmentLengths) -> None:
        self._tree, self._lift, self.segmenter = classifier.tree, lift, Segmenter(rules)
        judge = partial(guard.guard, is_crowd=classifier.is_crowd)
        self._guard = Window(judge, guard.PAST, guard.FUTURE, np.append(np.zeros(N_COLUMNS), -1.0))
        self.scores: FloatArray = np.empty(0, np.float32)  # those that the last push settled

    def push(self, rows: FloatArray | None, is_last: bool) -> list[Segment]:
        """Take the features of more frames, and return the segments that they complete."""
        scored = None
        if rows is not None and len(rows):
            with serial_libraries():
                scored = np.column_stack([rows, self._tree(rows) + self._lift])
        settled = self._guard.push(scored, is_last)
        self.scores = self.scores[:0] if settled is None else settled.astype(np.float32)
        return self.segmenter.push(self.scores, is_last)
