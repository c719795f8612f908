"""The recordings on which speech detection is judged, each with the truth for every 10 ms."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
import soundfile
import soxr
from common import data_path
from scipy import signal

RATE, HOP = 8000, 80
SPEAKERS = ["george", "jackson", "lucas", "nicolas", "theo", "yweweler"]
NOISES = ["babble", "boat", "dishes", "rain", "restaurant", "street", "train", "wind"]
MEETINGS = ["dev01", "trn01", "trn03", "trn05", "trn07", "trn09", "tst01"]
ALL_SPEECH = ["trn03", "trn09"]
_TELEPHONE = signal.butter(4, [300, 3400], "bandpass", fs=RATE, output="sos")


class Recording(NamedTuple):
    samples: np.ndarray
    rate: int
    truth: np.ndarray


def read(name: str) -> tuple[np.ndarray, int]:
    return soundfile.read(data_path(f"speech/{name}.flac"))


def read_labels(name: str) -> np.ndarray:
    return np.loadtxt(data_path(f"speech/{name}.txt"), usecols=(0, 1), ndmin=2)


def to_frames(segments: object, n_frames: int) -> np.ndarray:
    marks = np.zeros(n_frames, bool)
    for start, end in segments:
        marks[round(100 * start) : round(100 * end)] = True
    return marks


def meeting(name: str) -> Recording:
    samples, rate = read(f"meetings/{name}")
    truth = to_frames(read_labels(f"meetings/{name}"), 100 * len(samples) // rate)
    return Recording(samples, rate, truth)


def noise_alone(name: str) -> Recording:
    samples, rate = read(f"noise/{name}")
    return Recording(samples, rate, np.zeros(100 * len(samples) // rate, bool))


@cache
def _digits(speaker: str) -> list[np.ndarray]:
    samples = signal.sosfilt(_TELEPHONE, read(f"digits/{speaker}")[0])
    return [samples[a:b] for a, b in (RATE * read_labels(f"digits/{speaker}")).astype(int)]


@cache
def _noise(name: str) -> np.ndarray:
    return signal.sosfilt(_TELEPHONE, soxr.resample(*read(f"noise/{name}"), RATE))


def mixture(noises: list[str], snr: float, seed: int, seconds: int = 60) -> Recording:
    """Return strings of 1 to 7 digits, between pauses of 0.3 to 1.4 s, in each noise in turn."""
    rng, size = np.random.default_rng(seed), seconds * RATE
    speech, is_speech, at = np.zeros(size + 10 * RATE), np.zeros(size + 10 * RATE, bool), 0
    while (at := at + int(rng.uniform(0.3, 1.4) * RATE)) < size:
        digits = _digits(rng.choice(SPEAKERS))
        words = np.concatenate([digits[i] for i in rng.integers(100, size=rng.integers(1, 8))])
        span = slice(at, at := at + len(words))
        speech[span], is_speech[span] = words / words.std() * 10 ** rng.uniform(-0.15, 0.15), True
    speech, is_speech = speech[:size], is_speech[:size]
    level = speech[is_speech].std()
    for name, part in zip(noises, np.array_split(speech, len(noises)), strict=True):
        noise = np.resize(np.roll(_noise(name), rng.integers(len(_noise(name)))), len(part))
        part += noise * level / noise.std() * 10 ** (-snr / 20)
    return Recording(0.03 * speech, RATE, is_speech[HOP // 2 :: HOP])


def mixtures(snr: float, seed: int) -> Iterator[Recording]:
    for place, name in enumerate(NOISES * 2):
        yield mixture([name], snr, 100 * seed + place)


def with_silence(recording: Recording) -> Recording:
    """Append 30 s of zeros. They have no truth, so that they earn no accuracy."""
    return recording._replace(samples=np.append(recording.samples, np.zeros(30 * RATE)))


def with_step(recording: Recording, decibels: float) -> Recording:
    samples = recording.samples.copy()
    samples[len(samples) // 2 :] *= 10 ** (decibels / 20)
    return recording._replace(samples=samples / max(1, np.abs(samples).max()))


def clips(recording: Recording) -> Iterator[Recording]:
    for start in (1000, 3000, 5000):
        samples = recording.samples[HOP * start : HOP * (start + 200)]
        yield Recording(samples, RATE, recording.truth[start : start + 200])


def groups(seed: int) -> dict[str, list[Recording]]:
    """Return every group."""
    plain = list(mixtures(5, seed))
    orders = [np.random.default_rng(seed + i).permutation(NOISES).tolist() for i in range(8)]
    return {
        "0 dB": list(mixtures(0, seed)),
        "5 dB": plain,
        "10 dB": list(mixtures(10, seed)),
        "Meetings": list(map(meeting, MEETINGS)),
        "Noise alone": list(map(noise_alone, NOISES)),
        "All speech": list(map(meeting, ALL_SPEECH)),
        "Silence added": list(map(with_silence, plain)),
        "15 dB step": [with_step(r, 15 if i < 8 else -15) for i, r in enumerate(plain)],
        "Eight noises": [mixture(o, 5, 100 * seed + i, 120) for i, o in enumerate(orders)],
        "2 s clips": [clip for recording in plain for clip in clips(recording)],
    }
