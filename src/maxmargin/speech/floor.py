"""The noise floor of each frequency, as it changes with time.

It is the higher of two low percentiles, of the last 6 s and of the next 2 s. On either side of a
step in level, one of the two sees only the louder noise, so the step is not taken for speech.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from maxmargin.base.arrays import BoolArray, FloatArray
from maxmargin.speech.spectra import N_BINS
from maxmargin.speech.windows import Window, average

_BLOCK = 10  # frames that share a floor; more are quicker and steadier, and blur a step
# Blocks. Longer windows are surer to hold a pause, but follow a change later and add delay.
_PAST, _FUTURE = 60, 20
DELAY = (_FUTURE + 1) * _BLOCK  # frames
# Lower percentiles survive dense speech, and leave more of the noise above the floor. Two seconds
# may well hold no pause.
_PAST_SHARE, _FUTURE_SHARE, _END_SHARE = 0.3, 0.1, 0.2
# Further above the least level, a percentile is in dense speech. A lower limit lets the dips of an
# unsteady noise set the floor.
_ABOVE_LEAST = 7.0
_ENOUGH = 15  # blocks of sound, for one side to judge alone; with fewer it is mostly chance
_DEEPEST = 1e-4  # of the level nearby; below this, a floor would only magnify rounding
_SILENT = 1e-11  # a frame's power, at less than the last bit of 24


class Floor:
    """Pairs spectra with their floor. Digital silence has no say in it, and comes out as zeros."""

    def __init__(self) -> None:
        edge = np.full(N_BINS // 2, np.inf, np.float32)
        self._floors = Window(_find_floors, _PAST + 1, _FUTURE, edge)
        self._waiting = np.empty((0, N_BINS), np.float32)
        self._n_pooled = 0  # of the waiting frames

    def push(self, power: FloatArray | None, is_last: bool) -> tuple[FloatArray, FloatArray] | None:
        """Take more frames, and return those whose floor is now known, and that floor."""
        if power is not None:
            power[power.sum(axis=1) < _SILENT] = 0.0
            self._waiting = np.concatenate([self._waiting, power])
        fresh = self._waiting[self._n_pooled :]
        if is_last:
            fresh = np.pad(fresh, [(0, -len(fresh) % _BLOCK), (0, 0)])
        fresh = fresh[: len(fresh) // _BLOCK * _BLOCK]
        self._n_pooled += len(fresh)
        floors = self._floors.push(_pool(fresh), is_last)
        if floors is None:
            return None
        ready, self._waiting = np.split(self._waiting, [_BLOCK * len(floors)])
        self._n_pooled -= len(ready)
        return ready, floors.repeat(2, axis=1).repeat(_BLOCK, axis=0)[: len(ready)]


def _pool(power: FloatArray) -> FloatArray:
    """Return the mean of each block, for pairs of bins, or infinity if it has any silence."""
    blocks = power.reshape(-1, _BLOCK, N_BINS)
    sums = blocks.sum(axis=1)
    levels = average(sums[:, ::2] + sums[:, 1::2], 1, axis=1) / (2 * _BLOCK)
    levels[blocks.max(axis=2).min(axis=1) == 0] = np.inf
    return levels


def _find_floors(levels: FloatArray) -> FloatArray:
    levels = (levels[1:] + levels[:-1]) / 2
    windows = sliding_window_view(levels, _PAST + 1 + _FUTURE, axis=0)
    past, is_past_enough = _percentile(windows[..., : _PAST + 1], _PAST_SHARE)
    future, is_future_enough = _percentile(windows[..., _PAST:], _FUTURE_SHARE)
    floors = np.maximum(past, future)
    at_an_end = ~(is_past_enough & is_future_enough)
    floors[at_an_end] = _percentile(windows[at_an_end], _END_SHARE)[0]
    floors[~np.isfinite(floors)] = 0.0  # There is next to no sound at all.
    nearby = average(np.where(np.isfinite(levels), levels, 0), _FUTURE)[_PAST:-_FUTURE]
    lowest = _DEEPEST * (nearby + _DEEPEST * nearby.max(axis=1, keepdims=True))
    return np.asarray(np.maximum(floors, lowest + _SILENT / N_BINS))


def _percentile(windows: FloatArray, share: float) -> tuple[FloatArray, BoolArray]:
    """Return a percentile of each window's finite levels, and whether there are enough of those."""
    counts = np.isfinite(windows[:, 0]).sum(axis=1)
    ordered = np.array(windows, order="C")
    ordered.sort()
    ranks = (share * np.maximum(counts - 1, 0)).astype(int)
    found = np.minimum(ordered[np.arange(len(ranks)), :, ranks], _ABOVE_LEAST * ordered[..., 0])
    return found, counts >= _ENOUGH
