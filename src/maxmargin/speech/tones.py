"""Tones and notes have harmonics, as a voice does. Unlike a voice, they hold their pitch."""

import numpy as np
from scipy import ndimage

from maxmargin.base.arrays import BoolArray, FloatArray

# The frames, before or after, at which a pitch must be the same. A longer hold spares more
# drawn-out vowels, and misses shorter notes. The second is for a telephone's pairs of close tones,
# which beat, and come round every 50 ms.
_HOLDS = np.array([[3, 6, 9, 12], [5, 10, 15, 20]])
_DRIFTS = 0.004, 0.002  # of the frequency; more finds fainter tones, and takes vowels for them
_AROUND = 7  # frames beside a held pitch, in which its start or its end blurs it


def find_tones(power: FloatArray, peaks: FloatArray) -> BoolArray:
    """Say which frames are in or beside a sound whose strongest frequency stays the same.

    `power` is (n_frames, n_bins), and `peaks` holds each frame's strongest bin, away from the ends.
    """
    frames, bins = np.arange(len(power)), peaks.astype(np.intp)

    def offsets(lag: int) -> FloatArray:
        """Return where the peak lies within its bin, so many frames later, or NaN if it is gone."""
        rows = np.clip(frames + lag, 0, len(power) - 1)
        below, at, above = (np.log(power[rows, bins + step] + 1e-30) for step in (-1, 0, 1))
        bend = 2 * at - below - above
        return np.asarray((above - below) / np.where(bend > 1e-3, 2 * bend, np.nan))

    now, is_held = offsets(0), np.zeros(len(power), bool)
    for lags, drift in zip([*_HOLDS, *-_HOLDS], 2 * _DRIFTS, strict=True):
        is_held |= np.all([np.abs(offsets(lag) - now) < drift * bins for lag in lags], axis=0)
    return np.asarray(ndimage.maximum_filter1d(is_held, 2 * _AROUND + 1))
