"""Find speech in a recording, with no labels and no pretrained model.

Samples become spectra, a noise floor and features. A clustering of those scores each frame, a guard
refuses frames with no voice near, and the rest are joined into segments.
"""

from maxmargin.speech.detector import SpeechDetector, SpeechStream, detect_speech
from maxmargin.speech.segments import Segment

__all__ = ["Segment", "SpeechDetector", "SpeechStream", "detect_speech"]
