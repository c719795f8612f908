"""Audio files, in and out, a chunk at a time."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.base.errors import require, warn
from maxmargin.speech import Segment

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")
_CUT_SHORT = "seems to be cut short. What is there was used."
_CHUNK = 2**18  # samples; more cost fewer reads, and more memory


@dataclass(frozen=True)
class AudioFile:
    """A file that libsndfile reads. Its content decides its format, not its name."""

    path: Path
    sample_rate: int = 8000
    n_channels: int = 1
    n_samples: int = 0  # as the header states, which for MP3 is an estimate
    subtype: str = "PCM_16"

    @classmethod
    def of(cls, path: Path) -> "AudioFile":
        """Read the header. A file of no bytes is a recording of no length."""
        if path.exists() and not path.is_file():
            raise ValueError("it is not a plain file.")
        if path.stat().st_size == 0:
            warn(f"{path} is empty.")
            return cls(path)
        with _opened(path) as sound:
            cut = re.search(r"(?m)^ *(?:data|SSND) *: (\d+) \(should be (\d+)\)", sound.extra_info)
            if cut and int(cut[2]) < int(cut[1]) < 2**31 - 2**16:  # Pipes write "unknown" as huge.
                warn(f"{path} {_CUT_SHORT}")
            return cls(path, sound.samplerate, sound.channels, sound.frames, sound.subtype)

    def chunks(self) -> Iterator[FloatArray]:
        """Yield the samples, as (n_samples, n_channels)."""
        if self.n_samples:
            with _opened(self.path) as sound:
                # `blocks` trusts the header's length, and would invent samples past the end.
                while len(chunk := sound.read(_CHUNK, always_2d=True)):
                    yield chunk
                is_unended = (
                    "end-of-stream" in sound.extra_info.lower()
                )  # Ogg has no stated length.
                if is_unended or sound.tell() < 0.98 * self.n_samples:
                    warn(f"{self.path} {_CUT_SHORT}")

    def cut(self, segments: Sequence[Segment]) -> Iterator[tuple[int, FloatArray]]:
        """Yield each segment's number with its samples, in chunks. Seeking in MP3 is inexact."""
        spans = [[round(time * self.sample_rate) for time in segment] for segment in segments]
        number = position = 0
        for chunk in self.chunks():
            end = position + len(chunk)
            while number < len(spans) and spans[number][0] < end:
                yield (
                    number,
                    chunk[max(spans[number][0] - position, 0) : spans[number][1] - position],
                )
                if spans[number][1] > end:
                    break
                number += 1
            position = end

    def write(self, chunks: Iterator[FloatArray], stream: BinaryIO, suffix: str) -> None:
        """Write some of this file's samples, with its own precision if the format has that."""
        soundfile, kind = require("soundfile", extra="audio"), suffix[1:].upper()
        is_plain = self.subtype.startswith(("PCM", "FLOAT", "DOUBLE"))
        subtype = self.subtype if is_plain and soundfile.check_format(kind, self.subtype) else None
        settings = self.sample_rate, self.n_channels, subtype
        try:  # Through the descriptor, a full disk is an error. A Python stream's would be lost.
            with soundfile.SoundFile(
                stream.fileno(), "w", *settings, format=kind, closefd=False
            ) as out:
                for chunk in chunks:
                    out.write(chunk)
                if out.frames == 0:  # Most formats cannot hold no samples.
                    warn(f"{self.path} has no speech, so the output is 10 ms of silence.")
                    out.write(np.zeros((self.sample_rate // 100, self.n_channels)))
        except soundfile.LibsndfileError as error:
            raise ValueError(f"it cannot be written as {kind}. {error.error_string}") from None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    soundfile = require("soundfile", extra="audio")
    with path.open("rb") as stream:
        try:
            with soundfile.SoundFile(stream.fileno(), closefd=False) as sound:
                yield sound
        except soundfile.LibsndfileError as error:
            raise ValueError(
                f"it is damaged, or is not WAV, FLAC, Ogg or MP3 audio. {error.error_string}"
            ) from None
