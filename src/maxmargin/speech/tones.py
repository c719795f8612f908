"""Tones and notes have harmonics, as a voice does. But they hold their pitch, and never swell."""

import numpy as np
from scipy import ndimage

from maxmargin.base.arrays import BoolArray, FloatArray

# The frames, before or after, at which a pitch must be the same. A longer hold spares more
# drawn-out vowels, and misses shorter notes. The second is for a telephone's pairs of close tones,
# which beat, and come round every 50 ms.
_HOLDS = np.array([[3, 6, 9, 12], [5, 10, 15, 20]])
_DRIFTS = 0.004, 0.002  # of the frequency; more finds fainter tones, and takes vowels for them
_SWELL = 0.6  # the log power, 2.6 dB, by which a sound may depart from an even fade
_AROUND = 7  # frames beside a held pitch, in which its start or its end blurs it


def find_tones(power: FloatArray, peaks: FloatArray) -> BoolArray:
    """Say which frames are in or beside a sound whose strongest frequency stays the same.

    `power` is (n_frames, n_bins), and `peaks` holds each frame's strongest bin, away from the ends.
    """
    frames, bins = np.arange(len(power)), peaks.astype(np.intp)

    def level(lag: int, step: int = 0) -> FloatArray:
        return np.asarray(
            np.log(power[np.clip(frames + lag, 0, len(power) - 1), bins + step] + 1e-30)
        )

    def offsets(lag: int) -> FloatArray:
        """Return where the peak lies within its bin, so many frames later, or NaN if it is gone."""
        below, at, above = (level(lag, step) for step in (-1, 0, 1))
        bend = 2 * at - below - above
        return np.asarray((above - below) / np.where(bend > 1e-3, 2 * bend, np.nan))

    now, is_held = offsets(0), np.zeros(len(power), bool)
    for lags, drift in zip([*_HOLDS, *-_HOLDS], 2 * _DRIFTS, strict=True):
        swell = level(lags[1]) - (level(0) + level(lags[-1])) / 2
        holds = [np.abs(offsets(lag) - now) < drift * bins for lag in lags]
        is_held |= np.all(holds, axis=0) & (np.abs(swell) < _SWELL)
    return np.asarray(ndimage.maximum_filter1d(is_held, 2 * _AROUND + 1))
