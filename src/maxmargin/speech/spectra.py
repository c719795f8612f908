"""From samples, at any rate and in any pieces, to a power spectrum every 10 ms."""

from collections.abc import Iterable, Iterator
from typing import Any, TypeAlias

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from scipy import fft

from maxmargin.base.arrays import FloatArray
from maxmargin.base.errors import require
from maxmargin.base.validation import check_number

Audio: TypeAlias = ArrayLike | Iterable[ArrayLike]

FRAME_RATE = 100
N_BINS, BIN_WIDTH = 224, 8000 / 512  # up to 3500 Hz
DELAY = 0.2  # seconds; half a window, and what the resampler holds back
# 48 ms resolves the harmonics of a low voice. A longer window would blur the start of a word.
_RATE, _HOP, _WINDOW = 8000, 80, 384
_TAPER = np.hanning(_WINDOW).astype(np.float32)
_LOUDEST = 1e12  # Powers and their sums stay within float32.
_MOST_CHANNELS = 256
_PIECE = 2**18  # values; more cost fewer calls, and more memory


def split_audio(audio: Audio) -> Iterator[Any]:
    """Yield pieces of one bounded size at most, as (n_samples, n_channels)."""
    if isinstance(audio, bytes | bytearray):
        raise ValueError(
            'Give samples, not bytes: for 16-bit audio, numpy.frombuffer(data, "<i2").'
        )
    if isinstance(audio, str) or hasattr(audio, "__fspath__"):
        raise ValueError("Give samples, not a file's name: try soundfile.blocks(name, 2**18).")
    is_whole = hasattr(audio, "__array__") or isinstance(audio, list | tuple) or np.isscalar(audio)
    chunks: Any = [audio] if is_whole else audio
    for chunk in chunks:
        samples = np.asarray(chunk)
        if samples.dtype.kind not in "iuf" or samples.ndim not in (1, 2):
            raise ValueError(
                "Samples must be real numbers of shape (n_samples,) or (n_samples, n_channels), "
                f"not {samples.dtype} of shape {samples.shape}."
            )
        if samples.ndim == 1:
            samples = samples[:, None]
        elif samples.shape[1] > max(_MOST_CHANNELS, len(samples)):
            samples = samples.T  # It has a row for each channel, as librosa gives.
        if samples.size:
            step = max(1, _PIECE // samples.shape[1])
            yield from (samples[start : start + step] for start in range(0, len(samples), step))


def _centre(frames: FloatArray) -> FloatArray:
    """Subtract each frame's mean. What rounding leaves of a constant is silence."""
    centred = frames - (means := frames.mean(axis=1, keepdims=True))
    centred[np.einsum("ij,ij->i", centred, centred) < 1e-9 * _WINDOW * means[:, 0] ** 2] = 0.0
    return np.asarray(centred)


class Spectra:
    """Frame i is centred on (i + 0.5) / 100 s. Channels add as powers, so they cannot cancel.

    If it `centres` each frame, a constant offset changes nothing.
    """

    def __init__(self, sample_rate: float, centres: bool = True) -> None:
        self._centres = centres
        self._first: FloatArray | None = None  # (n_channels,)
        self.sample_rate = check_number("sample_rate", sample_rate, least=_RATE)
        self.n_samples = 0
        self._held: FloatArray | None = None  # (n_channels, n_samples) at 8 kHz
        self._resampler: Any = None
        self._n_frames = 0

    def push(self, piece: Any, is_last: bool = False) -> FloatArray | None:
        """Take a piece from `split_audio`, or None, and return the frames that it completes."""
        if piece is None and self._held is None:
            return None
        samples = self._check(piece)
        if self._held is None:
            self._held = np.zeros((samples.shape[1], (_WINDOW - _HOP) // 2), np.float32)
            if self.sample_rate != _RATE:
                self._resampler = require("soxr", extra="audio").ResampleStream(
                    self.sample_rate, _RATE, samples.shape[1], quality="LQ"
                )
        if self._centres and len(samples):  # An offset would also be a step at each end.
            self._first = samples[0].copy() if self._first is None else self._first
            samples = samples - self._first
        self.n_samples += len(samples)
        if self._resampler is not None:
            samples = self._resampler.resample_chunk(samples, last=is_last)
        tail = np.zeros((len(self._held), _WINDOW if is_last else 0), np.float32)
        self._held = held = np.concatenate([self._held, samples.T, tail], axis=1)
        count = min(
            (held.shape[1] - _WINDOW) // _HOP + 1,
            int(self.n_samples * FRAME_RATE / self.sample_rate) - self._n_frames,
        )
        if count <= 0:
            return None
        self._held, self._n_frames = held[:, count * _HOP :], self._n_frames + count
        power = np.zeros((count, N_BINS), np.float32)
        for channel in held:
            frames = sliding_window_view(channel, _WINDOW)[::_HOP][:count]
            spectrum = fft.rfft((_centre(frames) if self._centres else frames) * _TAPER, 512)
            spectrum = spectrum[:, :N_BINS]
            power += spectrum.real**2 + spectrum.imag**2
        return power

    def _check(self, piece: Any) -> FloatArray:
        n_channels = piece.shape[1] if self._held is None else len(self._held)
        if piece is None:
            return np.empty((0, n_channels), np.float32)
        if piece.shape[1] != n_channels:
            raise ValueError(f"The audio had {n_channels} channel(s), and now {piece.shape[1]}.")
        if not (float(piece.min()) > -_LOUDEST and float(piece.max()) < _LOUDEST):
            first = int((np.abs(piece.astype(float)) < _LOUDEST).all(axis=1).argmin())
            raise ValueError(
                "The audio has a sample that is NaN, infinite or beyond 1e12, first at "
                f"{(self.n_samples + first) / self.sample_rate:.3f} s. Repair it, or set it to 0."
            )
        # Only ratios of powers matter, so integers need no scaling. Unsigned ones rest midway.
        rest = 2.0 ** (8 * piece.itemsize - 1) if piece.dtype.kind == "u" else 0.0
        return np.ascontiguousarray(piece - rest if rest else piece, np.float32)
