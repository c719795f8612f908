"""Audio files, in and out, a chunk at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.base.errors import require, warn
from maxmargin.io.audio.faults import Faults
from maxmargin.io.audio.parts import find_parts
from maxmargin.io.audio.tracks import open_track, read_track, stated_end
from maxmargin.speech import Segment

AUDIO_SUFFIXES = (".wav", ".flac", ".ogg", ".mp3")  # that can be written
_CHUNK = 2**17  # samples; more cost fewer calls, and more memory
_FASTEST_OGG = 192_000  # samples a second; the encoder crashes not far above
_SUBTYPES = {"u8": "PCM_U8", "s24": "PCM_24", "s32": "PCM_32", "f32": "FLOAT", "f64": "DOUBLE"}


@dataclass(frozen=True)
class AudioFile:
    """The first sound track of a file that FFmpeg reads. Its content decides its format."""

    path: Path
    sample_rate: int = 8000
    n_channels: int = 1
    n_samples: int = 0  # as the header states, or as the file's size suggests; 0 if neither does
    subtype: str = "PCM_16"  # soundfile's name for its precision

    @classmethod
    def of(cls, path: Path) -> "AudioFile":
        """Read the header. A file of no bytes is a recording of no length."""
        if path.exists() and not path.is_file():
            raise ValueError("it is not a plain file.")
        if path.stat().st_size == 0:
            warn(f"{path} is empty.")
            return cls(path)
        with open_track(path, find_parts(path)[0]) as track:
            codec = track.codec_context
            kind = codec.name[4:7] if codec.name.startswith("pcm_") else None
            kind = kind or ("s24" if codec.format.name.startswith("s32") else "")
            n_samples = round(stated_end(track) * codec.rate)
            return cls(path, codec.rate, codec.channels, n_samples, _SUBTYPES.get(kind, "PCM_16"))

    def chunks(self) -> Iterator[FloatArray]:
        """Yield the samples up to the file's real end, as (n_samples, n_channels).

        They start with the recording, and are zeros wherever its timestamps leave a gap.
        """
        if self.path.stat().st_size == 0:
            return
        faults, layout = Faults(), None
        for part in find_parts(self.path):
            try:
                with open_track(self.path, part) as track:
                    layout = layout or track.codec_context.layout
                    yield from self._convert(read_track(track, self.path, part, faults), layout)
            except ValueError:
                if not part.start:
                    raise
                faults.note_damage()
        if faults.places and not faults.position:
            raise ValueError("it is damaged, or has no sound that can be read.")
        faults.report(self.path)

    def _convert(self, pieces: Iterator[Any], layout: Any) -> Iterator[FloatArray]:
        """Bring frames, and seconds of silence, to one form. Joined recordings may differ."""
        av = require("av", extra="audio")
        for form, group in groupby(pieces, _form_of):
            if form is None:
                n_samples = round(sum(group) * self.sample_rate)
                for start in range(0, n_samples, _CHUNK):
                    yield np.zeros((min(_CHUNK, n_samples - start), self.n_channels))
                continue
            converter = av.AudioResampler("dbl", layout, self.sample_rate, frame_size=_CHUNK)
            for done in chain.from_iterable(map(converter.resample, chain(group, [None]))):
                yield done.to_ndarray().reshape(-1, self.n_channels)

    def cut(self, segments: Sequence[Segment]) -> Iterator[tuple[int, FloatArray]]:
        """Yield each segment's number with its samples, in chunks. Seeking in MP3 is inexact."""
        spans = [[round(time * self.sample_rate) for time in segment] for segment in segments]
        number = position = 0
        for chunk in self.chunks():
            end = position + len(chunk)
            while number < len(spans) and spans[number][0] < end:
                first, stop = spans[number]
                yield number, chunk[max(first - position, 0) : stop - position]
                if stop > end:
                    break
                number += 1
            position = end

    def write(self, chunks: Iterator[FloatArray], stream: BinaryIO, suffix: str) -> None:
        """Write some of this file's samples, with its own precision if the format has that."""
        soundfile, kind = require("soundfile", extra="audio"), suffix[1:].upper()
        if kind == "OGG" and self.sample_rate > _FASTEST_OGG:
            raise ValueError(
                f"Ogg holds up to {_FASTEST_OGG:,} samples a second. Write WAV or FLAC."
            )
        subtype = self.subtype if soundfile.check_format(kind, self.subtype) else None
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


def _form_of(piece: Any) -> tuple[str, str, int] | None:
    if isinstance(piece, float):
        return None
    return piece.format.name, piece.layout.name, piece.sample_rate
