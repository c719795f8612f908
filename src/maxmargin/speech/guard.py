"""The guard: two clusters are found even in pure noise, so speech must also be near a voice."""

import numpy as np
from scipy import ndimage

from maxmargin.base.arrays import BoolArray, FloatArray
from maxmargin.speech.features import IS_SOUND, LEVEL, MODULATION, VOICING

# Frames. A longer past recalls talk through longer pauses. A longer future keeps more unvoiced
# sounds beside a voice, and adds delay.
PAST, FUTURE = 800, 75
_LEAST_VOICING = 0.2  # Steady noise has 0.12 ± 0.01. A higher limit loses faint voices.
# A hum is harmonic too, but steady. A higher limit loses drawn-out vowels.
_LEAST_MODULATION = -1.5
# The log level, 7 dB, by which a voice must stand above other voices. More refuses more babble, and
# more soft speech.
_ABOVE_A_CROWD = 1.6
# Frames of voice in the last 8 s, from which talk is going on. Fewer let more faint sounds through.
_TALK = 30
# The log level, 11 dB, below which noise can hide a voice's harmonics. A higher one lets louder
# noises pass during talk.
_FAINT = 2.5
_REFUSED = -1.0  # the score about which refused frames lie


def find_voice(features: FloatArray, is_crowd: bool = False) -> BoolArray:
    """Say which frames have harmonics, in a sound that rises and falls."""
    is_voice = features[:, VOICING] > _LEAST_VOICING
    is_voice &= features[:, MODULATION] > _LEAST_MODULATION
    return is_voice & (features[:, LEVEL] > _ABOVE_A_CROWD) if is_crowd else is_voice


def near(marks: BoolArray, reach: int) -> BoolArray:
    """Say which frames are within `reach` of a marked one."""
    return np.asarray(ndimage.maximum_filter1d(marks, 2 * reach + 1))


def guard(rows: FloatArray, is_crowd: bool) -> FloatArray:
    """Smooth the scores in the last column, and lower those of frames with no voice near."""
    # Words start sharply and fade slowly, so the average looks mostly back.
    scores = ndimage.correlate1d(rows[:, -1], np.full(7, 1 / 7), origin=2)
    is_voice = find_voice(rows, is_crowd) & (rows[:, -1] > 0)
    inner, so_far = slice(PAST, -FUTURE), np.cumsum(is_voice)
    is_talk = so_far[PAST + FUTURE :] - so_far[: -PAST - FUTURE] >= _TALK
    is_faint = ~near(rows[:, LEVEL] > _FAINT, FUTURE)[inner]
    is_allowed = (near(is_voice, FUTURE)[inner] | (is_talk & is_faint)) & (
        rows[inner, IS_SOUND] > 0
    )
    # The shift keeps the refused frames in their order, for the choice of a pause.
    return np.asarray(np.where(is_allowed, scores[inner], _REFUSED + np.tanh(scores[inner]) / 2))
