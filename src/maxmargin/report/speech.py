"""The report on some recordings."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from maxmargin import plot
from maxmargin.base.arrays import FloatArray
from maxmargin.io.audio.files import AudioFile
from maxmargin.report import html
from maxmargin.report.text import tell_recording
from maxmargin.speech import Segment
from maxmargin.speech.spectra import FRAME_RATE

_CLOSE_UP = 60  # seconds; a longer close-up shows more, and blurs single words
_MOST_LISTED = 500  # segments; more make a longer page


@dataclass(frozen=True)
class Finding:
    """The speech in one file."""

    audio: AudioFile
    scores: FloatArray
    segments: list[Segment]

    def describe(self) -> dict[str, Any]:
        """Summarise it as plain data."""
        return {
            "file": str(self.audio.path),
            "seconds": len(self.scores) / FRAME_RATE,
            "speech_seconds": round(sum(end - start for start, end in self.segments), 2),
            "n_segments": len(self.segments),
        }


def speech_page(summary: dict[str, Any], findings: list[Finding]) -> str:
    """Show each recording's spectrogram, scores and segments."""
    sections = {"Files that failed": html.lines(summary["errors"])}
    for finding in findings:
        figures = html.figure(
            partial(_draw, finding, None),
            "The spectrogram, and the scores. Speech is above 0, and the segments are green.",
            is_wide=True,
        )
        if len(finding.scores) > 2 * _CLOSE_UP * FRAME_RATE:
            figures += html.figure(
                partial(_draw, finding, _CLOSE_UP), "The first minute.", is_wide=True
            )
        listed = [
            [number, f"{start:.2f}", f"{end:.2f}", f"{end - start:.2f}"]
            for number, (start, end) in enumerate(finding.segments[:_MOST_LISTED], 1)
        ]
        table = html.table(["Segment", "Start, s", "End, s", "Length, s"], listed)
        is_all = len(listed) == len(finding.segments)
        which = "The segments" if is_all else f"The first {len(listed)} segments"
        sections[str(finding.audio.path)] = (
            html.lines([tell_recording(finding.describe())])
            + figures
            + (f"<details><summary>{which}</summary>{table}</details>" if listed else "")
        )
    return html.page("Speech", summary["warnings"], sections)


def _opening(audio: AudioFile, seconds: int) -> Iterator[FloatArray]:
    n_left = seconds * audio.sample_rate
    for chunk in audio.chunks():
        yield chunk[:n_left]
        if (n_left := n_left - len(chunk)) <= 0:
            return


def _draw(finding: Finding, seconds: int | None, ax: Any) -> None:
    ax.set_axis_off()
    above, below = ax.figure.subplots(2, sharex=True, height_ratios=[3, 2])
    audio = finding.audio
    chunks = audio.chunks() if seconds is None else _opening(audio, seconds)
    plot.spectrogram(chunks, audio.sample_rate, ax=above).set_xlabel("")
    plot.speech_scores(
        finding.scores[: seconds and seconds * FRAME_RATE], finding.segments, ax=below
    )
