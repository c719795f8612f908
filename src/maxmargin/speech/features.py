"""What is measured of each frame: views to cluster, and the evidence that the guard reads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from maxmargin.base.arrays import FloatArray
from maxmargin.speech import floor
from maxmargin.speech.spectra import N_BINS, Spectra
from maxmargin.speech.tones import find_tones
from maxmargin.speech.windows import Window, average

# The columns of the features.
LEVELS, BANDS, HARMONICS, MODULATIONS = slice(0, 2), slice(2, 10), slice(10, 13), slice(13, 14)
VIEWS = (LEVELS, BANDS, HARMONICS, MODULATIONS)
PAPER_VIEWS = (slice(14, 15), slice(15, 16))
LEVEL, MODULATION, VOICING, IS_SOUND, N_COLUMNS = 1, 13, 16, 17, 18

_REACH = 28  # frames of context: twice the longest average. More would add to the delay.
DELAY = floor.DELAY + _REACH
_LOWEST = 12  # bins: 190 Hz. Lower ones add rumble, and higher ones lose low voices.
# Eight bands. More follow a coloured noise, and each is less steady.
_BAND_EDGES = np.geomspace(_LOWEST + 10, N_BINS + 10, 9).round().astype(int) - 10
_VOICED = 128  # bins: 2 kHz. Above that, harmonics blur and mostly add noise.
# At 4 kHz: pitches of 400 to 60 Hz. A wider range admits whistles and hum.
_PERIODS = slice(10, 67)
_DIP = 0.7  # of the floor; noise that dips lower must not become a cluster of its own
_NOISE_RATIO = 0.5  # A likelihood ratio below this speaks for noise. Lower keeps fainter speech.


class Features:
    """Turns pieces of audio into a row of features for each frame.

    Without `has_paper_views`, those columns are not worked out, and hold 0.
    """

    def __init__(self, sample_rate: float, has_paper_views: bool = True, version: int = 2) -> None:
        self.spectra, self._floor = Spectra(sample_rate, centres=version > 1), floor.Floor()
        silence, combine = np.zeros((1, N_BINS), np.float32), _combine if version > 1 else _describe
        self._measure = partial(_measure, has_paper_views)
        edge = self._measure(silence, silence.copy())[0]
        self._context = Window(partial(combine, has_paper_views), _REACH, _REACH, edge)

    def push(self, piece: Any, is_last: bool = False) -> FloatArray | None:
        """Take a piece from `split_audio`, or None, and return the rows that it completes."""
        power = self.spectra.push(piece, is_last)
        if power is None and not is_last:
            return None
        found = self._floor.push(power, is_last)
        return self._context.push(None if found is None else self._measure(*found), is_last)


# A saved detector names the version that it learned on. A change that moves any feature, or what
# the guard makes of them, adds an entry and leaves the older ones as they are. Version 1
# heard a constant offset, and took tones for voices.
EXTRACTORS: dict[int, Callable[[float, bool], Features]] = {
    1: partial(Features, version=1),
    2: Features,
}


def _measure(has_paper_views: bool, power: FloatArray, noise: FloatArray) -> FloatArray:
    """Measure single frames. Digital silence passes for noise at the floor."""
    is_sound = power.any(axis=1)
    power[~is_sound], noise[~is_sound] = 1.0, 1.0
    ratios = power / noise
    level = power[:, _LOWEST:].sum(axis=1) / noise[:, _LOWEST:].sum(axis=1)
    bands = np.add.reduceat(ratios, _BAND_EDGES[:-1], axis=1) / np.diff(_BAND_EDGES)
    likelihood = _likelihood_ratio(ratios) if has_paper_views else np.zeros(len(power))

    # Harmonics are a regular ripple on the spectrum, and so a peak in its transform.
    heights = np.sqrt(ratios[:, :_VOICED])
    heights[:, :_LOWEST] = heights[:, _LOWEST : 2 * _LOWEST].mean(axis=1, keepdims=True)
    ripple = heights - ndimage.uniform_filter1d(heights, 21, axis=1)
    peak = fft.irfft(ripple, 256)[:, _PERIODS].max(axis=1)
    echo = fft.irfft(heights**2, 256)
    periodicity = echo[:, _PERIODS].max(axis=1) / (echo[:, 0] + 1e-12)
    # Below 1250 Hz, harmonics outlast the most noise.
    low_peak = fft.irfft(ripple[:, :80], 256)[:, _PERIODS].max(axis=1) * (_VOICED / 80)
    voicing = low_peak / (heights[:, :80].mean(axis=1) + 1e-6)
    strongest = _LOWEST + ratios[:, _LOWEST:-1].argmax(axis=1)
    columns = [level, likelihood, peak, periodicity, voicing, is_sound, bands, strongest, power]
    return np.hstack([np.reshape(c, (len(power), -1)) for c in columns], dtype=np.float32)


def _likelihood_ratio(ratios: FloatArray) -> FloatArray:
    """Return the logarithm of Sohn's ratio for each frame, from its powers over the noise's."""
    above = np.maximum(ratios[:, _LOWEST:], 1.0)
    return np.asarray((above - np.log(above)).mean(axis=1) - 1.0)


def _combine(has_paper_views: bool, measured: FloatArray) -> FloatArray:
    features = _describe(has_paper_views, measured)
    strongest, power = measured[:, 14], measured[:, 15:]
    features[find_tones(power, strongest)[_REACH:-_REACH], VOICING] = 0.0
    return features


def _describe(has_paper_views: bool, measured: FloatArray) -> FloatArray:
    level, likelihood, peak, periodicity, voicing, is_sound = measured.T[:6]
    bands = measured[:, 6:14]

    def log_average(values: FloatArray, reach: int, least: float = 0.01) -> FloatArray:
        return np.asarray(np.log(np.maximum(average(values, reach) + 0.01, least)))

    def observe(reach: int) -> FloatArray:
        return weigh_hypotheses(likelihood - _NOISE_RATIO, reach) if has_paper_views else likelihood

    swing = ((log_average(bands, 2) - log_average(bands, 14)) ** 2).mean(axis=1)
    columns = [
        *(log_average(level, 2, _DIP), log_average(level, 8, _DIP)),
        log_average(bands, 8, _DIP),
        *(log_average(peak, 2), log_average(peak, 14), average(periodicity, 8)),
        log_average(swing, 14),
        *(observe(reach) for reach in (2, 14)),
        average(voicing, 5),
        is_sound,
    ]
    return np.column_stack(columns)[_REACH:-_REACH]


def weigh_hypotheses(ratios: FloatArray, reach: int) -> FloatArray:
    """Stand in for the paper's multiple-observation feature, which it does not define.

    A hypothesis marks the frames within ±`reach` as speech or not, with one change at most, and
    scores the log-likelihood ratios of those that it calls speech. The feature is the arcsinh of
    the best score with speech at the centre, less the best without.
    """
    windows = sliding_window_view(np.pad(ratios, reach), 2 * reach + 1)
    early = np.pad(np.cumsum(windows, axis=1), [(0, 0), (1, 0)])  # speech before each change
    late = early[:, -1:] - early  # speech after it
    before, after = slice(reach + 1), slice(reach + 1, None)
    speech = np.maximum(late[:, before].max(axis=1), early[:, after].max(axis=1))
    pause = np.maximum(early[:, before].max(axis=1), late[:, after].max(axis=1))
    return np.asarray(np.arcsinh(speech - pause))
