"""Find speech in a recording, with no labels and no pretrained model."""

from maxmargin.speech.detector import SpeechDetector, SpeechStream, detect_speech
from maxmargin.speech.segments import Segment

__all__ = ["Segment", "SpeechDetector", "SpeechStream", "detect_speech"]
