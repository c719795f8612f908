"""`SpeechDetector`, its stream, and `detect_speech`."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_number, draw_seed
from maxmargin.speech import features, guard, spectra
from maxmargin.speech.decisions import Decisions
from maxmargin.speech.features import EXTRACTORS, N_COLUMNS, Features
from maxmargin.speech.learning import METHODS, learn
from maxmargin.speech.segments import Segment, SegmentLengths
from maxmargin.speech.spectra import FRAME_RATE, Audio, split_audio

# Seconds. A longer pause bridges the gaps between words, and keeps the noise between phrases.
_PAUSE, _PAUSE_IN_ALL_SPEECH = 0.35, 1.0
_BATCH = 8192  # frames scored at once: more hold more memory, and fewer repeat the guard's context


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
        check_parameters(self)
        extractor = EXTRACTORS[max(EXTRACTORS)](sample_rate, self.method != "maxmargin")
        parts = [*map(extractor.push, split_audio(samples)), extractor.push(None, True)]
        empty = np.empty((0, N_COLUMNS), np.float32)
        rows = np.concatenate([empty, *(part for part in parts if part is not None)])
        del parts
        with serial_libraries():
            self._classifier = learn(rows, self.method, draw_seed(self.random_state))
        decisions, segments, scores = self._decisions(), [], []
        for start in range(0, len(rows) + 1, _BATCH):
            segments += decisions.push(rows[start : start + _BATCH], start + _BATCH > len(rows))
            scores.append(decisions.scores)
        self.scores_, self._spans = np.concatenate(scores), np.reshape(segments, (-1, 2))
        return self

    @property
    def segments_(self) -> list[Segment]:
        """The segments of the training recording."""
        return [Segment(*span) for span in self._spans.tolist()]

    def predict(self, samples: Audio, sample_rate: float) -> list[Segment]:
        """Return the segments of speech in any recording, by what was learned in `fit`."""
        return listen(self, samples, sample_rate)[1]

    def decision_function(self, samples: Audio, sample_rate: float) -> FloatArray:
        """Return a score for each 10 ms of any recording. Speech is above 0."""
        return listen(self, samples, sample_rate)[0]

    def stream(self, sample_rate: float) -> "SpeechStream":
        """Return a stream, which takes a recording in chunks of any size."""
        check_is_fitted(self, "_classifier")
        decisions = self._decisions()
        return SpeechStream(self._classifier.extractor(sample_rate), decisions)

    def _decisions(self) -> Decisions:
        return Decisions(self._classifier, *check_parameters(self, self._classifier.is_all_speech))


def check_parameters(
    detector: SpeechDetector, is_all_speech: bool = False
) -> tuple[float, SegmentLengths]:
    """Return what is added to every score, and the rules for segments."""
    check_choice("method", detector.method, METHODS)
    sensitivity = check_number("sensitivity", detector.sensitivity, least=0, most=1)
    speech = check_number("min_speech", detector.min_speech, least=0)
    pause = check_number("min_pause", detector.min_pause, least=0, auto=True)
    if pause is None:
        pause = _PAUSE_IN_ALL_SPEECH if is_all_speech else _PAUSE
    padding, most = check_number("padding", detector.padding, least=0), None
    if detector.max_length is not None:
        longest = check_number("max_length", detector.max_length, least=max(2 * speech, 0.1))
        most = int(longest * FRAME_RATE + 1e-6)
    lengths = [round(seconds * FRAME_RATE) for seconds in (speech, pause, padding)]
    return 2 * sensitivity - 1, SegmentLengths(lengths[0], lengths[1], lengths[2], most)


def listen(
    detector: SpeechDetector, samples: Audio, sample_rate: float
) -> tuple[FloatArray, list[Segment]]:
    """Return a whole recording's scores and its segments, from one pass of a fitted detector."""
    stream = detector.stream(sample_rate)
    segments, scores = stream.push(samples), stream.scores
    segments += stream.close()
    return np.concatenate([scores, stream.scores]), segments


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

    def __init__(self, extractor: Features, decisions: Decisions) -> None:
        self._features, self._decisions, self._is_closed = extractor, decisions, False
        self.scores: FloatArray = decisions.scores
        self.score_delay = spectra.DELAY + (features.DELAY + guard.FUTURE) / FRAME_RATE
        self.delay = self.score_delay + decisions.segmenter.gap / FRAME_RATE

    def push(self, samples: Audio) -> list[Segment]:
        """Take the next samples, and return the segments that they complete."""
        if self._is_closed:
            raise ValueError("The stream is closed. Ask the detector for a new one.")
        found, scores = [], [self.scores[:0]]
        for piece in split_audio(samples):
            if (rows := self._features.push(piece)) is not None:
                found += self._decisions.push(rows, False)
                scores.append(self._decisions.scores)
        self.scores = np.concatenate(scores)
        return found

    def close(self) -> list[Segment]:
        """End the recording, and return the remaining segments."""
        self.push([])
        self._is_closed = True
        found = self._decisions.push(self._features.push(None, True), True)
        self.scores = self._decisions.scores
        return found
