"""`SpeechDetector`, its stream, and `detect_speech`."""

from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_number, draw_seed
from maxmargin.speech import features, guard, spectra
from maxmargin.speech.features import N_COLUMNS, Features
from maxmargin.speech.learning import METHODS, Lesson, learn
from maxmargin.speech.segments import Rules, Segment, Segmenter
from maxmargin.speech.spectra import FRAME_RATE, Audio, split_audio
from maxmargin.speech.windows import Window

_PAUSE, _PAUSE_IN_ALL_SPEECH = 0.35, 1.0
_BATCH = 8192  # frames


def detect_speech(samples: Audio, sample_rate: float, **options: Any) -> list[Segment]:
    """Return the segments of speech in a recording, learning from that recording alone.

    The arguments are those of `SpeechDetector.fit`, and the options those of `SpeechDetector`.

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin.speech import detect_speech
    >>> detect_speech(np.random.default_rng(0).normal(size=80_000), 8000)
    []
    """
    return SpeechDetector(**options).fit(samples, sample_rate).segments_


class SpeechDetector(BaseEstimator):  # type: ignore[misc]
    """Learns from a recording, without labels, to tell its speech from its noise.

    Every parameter but `method` and `random_state` may be changed after the fit.

    Parameters
    ----------
    method : {"maxmargin", "svrmmc", "svrmkc"}, default="maxmargin"
        "maxmargin" clusters four views of the frames, with a kernel each. The others are Zhang and
        Wu's setting, for research: two multiple-observation features, with one kernel or two.
    sensitivity : float, default=0.5
        From 0 to 1. More keeps more faint speech, and more of the noise beside it.
    min_speech : float, default=0.1
        The shortest speech to keep, in seconds.
    min_pause : "auto" or float, default="auto"
        The shortest pause between segments, before padding. "auto" is 0.35 s, or 1 s if the
        recording is nearly all speech.
    padding : float, default=0.03
        The seconds added at both ends of a segment.
    max_length : float, default=None
        The longest segment, in seconds. A longer one is split at its clearest pause.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the sample of frames and the landmarks.

    Attributes
    ----------
    scores_ : ndarray of shape (n_frames,)
        A score for each 10 ms of the training recording. Speech is above 0.
    """

    def __init__(
        self,
        *,
        method: str = "maxmargin",
        sensitivity: float = 0.5,
        min_speech: float = 0.1,
        min_pause: float | str = "auto",
        padding: float = 0.03,
        max_length: float | None = None,
        random_state: Any = 0,
    ) -> None:
        self.method = method
        self.sensitivity = sensitivity
        self.min_speech = min_speech
        self.min_pause = min_pause
        self.padding = padding
        self.max_length = max_length
        self.random_state = random_state

    def fit(self, samples: Audio, sample_rate: float) -> Self:
        """Learn from a recording, at 8000 samples a second or more.

        `samples` are integers or floats, of shape (n_samples,) or (n_samples, n_channels), or an
        iterator of such chunks, such as `soundfile.blocks` gives. It is read once.
        """
        self._check_parameters(Lesson())
        extractor = Features(sample_rate)
        parts = [*map(extractor.push, split_audio(samples)), extractor.push(None, True)]
        empty = np.empty((0, N_COLUMNS), np.float32)
        rows = np.concatenate([empty, *(part for part in parts if part is not None)])
        del parts
        with serial_libraries():
            self._lesson = learn(rows, self.method, draw_seed(self.random_state))
        stream, segments, scores = self.stream(sample_rate), [], []
        for start in range(0, len(rows) + 1, _BATCH):
            segments += stream._decide(rows[start : start + _BATCH], start + _BATCH > len(rows))
            scores.append(stream.scores)
        self.scores_, self._spans = np.concatenate(scores), np.reshape(segments, (-1, 2))
        return self

    @property
    def segments_(self) -> list[Segment]:
        """The segments of the training recording."""
        return [Segment(*span) for span in self._spans.tolist()]

    def predict(self, samples: Audio, sample_rate: float) -> list[Segment]:
        """Return the segments of speech in any recording, by what was learned in `fit`."""
        return self._apply(samples, sample_rate)[1]

    def decision_function(self, samples: Audio, sample_rate: float) -> FloatArray:
        """Return a score for each 10 ms of any recording. Speech is above 0."""
        return self._apply(samples, sample_rate)[0]

    def _apply(self, samples: Audio, sample_rate: float) -> tuple[FloatArray, list[Segment]]:
        stream = self.stream(sample_rate)
        segments, scores = stream.push(samples), stream.scores
        segments += stream.close()
        return np.concatenate([scores, stream.scores]), segments

    def stream(self, sample_rate: float) -> "SpeechStream":
        """Return a stream, which takes a recording in chunks of any size."""
        check_is_fitted(self, "_lesson")
        return SpeechStream(self._lesson, *self._check_parameters(self._lesson), sample_rate)

    def _check_parameters(self, lesson: Lesson) -> tuple[float, Rules]:
        """Return what is added to every score, and the rules for segments."""
        check_choice("method", self.method, METHODS)
        sensitivity = check_number("sensitivity", self.sensitivity, least=0, most=1)
        speech = check_number("min_speech", self.min_speech, least=0)
        pause = check_number("min_pause", self.min_pause, least=0, auto=True)
        if pause is None:
            pause = _PAUSE_IN_ALL_SPEECH if lesson.is_all_speech else _PAUSE
        padding, most = check_number("padding", self.padding, least=0), None
        if self.max_length is not None:
            longest = check_number("max_length", self.max_length, least=max(2 * speech, 0.1))
            most = int(longest * FRAME_RATE + 1e-6)
        lengths = [round(seconds * FRAME_RATE) for seconds in (speech, pause, padding)]
        return 2 * sensitivity - 1, Rules(lengths[0], lengths[1], lengths[2], most)


class SpeechStream:
    """A fitted detector's pass over one recording. How that is cut changes no decision.

    Attributes
    ----------
    scores : ndarray
        The scores of the frames that the last call settled. Each call continues from the last.
    score_delay : float
        A frame's score is settled, at the latest, once this many further seconds are pushed.
    delay : float
        The same for a segment, from its end. It does not apply to a split at `max_length`.
    """

    def __init__(self, lesson: Lesson, lift: float, rules: Rules, sample_rate: float) -> None:
        self._lesson, self._lift, self._is_closed = lesson, lift, False
        self._features, self._segmenter = Features(sample_rate), Segmenter(rules)
        edge = np.append(np.zeros(N_COLUMNS), -1.0)
        judge = partial(guard.guard, is_crowd=lesson.is_crowd)
        self._guard = Window(judge, guard.PAST, guard.FUTURE, edge)
        self.scores: FloatArray = np.empty(0, np.float32)
        self.score_delay = spectra.DELAY + (features.DELAY + guard.FUTURE) / FRAME_RATE
        self.delay = self.score_delay + self._segmenter.gap / FRAME_RATE

    def push(self, samples: Audio) -> list[Segment]:
        """Take the next samples, and return the segments that they complete."""
        if self._is_closed:
            raise ValueError("The stream is closed. Ask the detector for a new one.")
        found, scores = [], [self.scores[:0]]
        for piece in split_audio(samples):
            if (rows := self._features.push(piece)) is not None:
                found += self._decide(rows, False)
                scores.append(self.scores)
        self.scores = np.concatenate(scores)
        return found

    def close(self) -> list[Segment]:
        """End the recording, and return the remaining segments."""
        self.push([])
        self._is_closed = True
        return self._decide(self._features.push(None, True), True)

    def _decide(self, rows: FloatArray | None, is_last: bool) -> list[Segment]:
        scored = None
        if rows is not None and len(rows):
            with serial_libraries():
                scored = np.column_stack([rows, self._lesson(rows) + self._lift])
        settled = self._guard.push(scored, is_last)
        self.scores = self.scores[:0] if settled is None else settled.astype(np.float32)
        return self._segmenter.push(self.scores, is_last)
