"""Figures of a recording and the speech in it."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.plot.axes import Axes, get_axes
from maxmargin.speech import Segment
from maxmargin.speech.spectra import BIN_WIDTH, FRAME_RATE, N_BINS, Audio, Spectra, split_audio

_COLUMNS = 1500  # A picture keeps from this many to twice as many, however long the recording.


def spectrogram(samples: Audio, sample_rate: float, *, ax: Axes | None = None) -> Axes:
    """Draw the frequencies that the speech detector hears. `samples` may be chunks."""
    spectra, step = Spectra(sample_rate), 1
    columns = rest = np.empty((0, N_BINS), np.float32)
    for piece in split_audio(samples):
        if (power := spectra.push(piece)) is not None:
            rest = np.concatenate([rest, power])
            whole, rest = np.split(rest, [len(rest) // step * step])
            columns = np.concatenate([columns, whole.reshape(-1, step, N_BINS).mean(axis=1)])
        while len(columns) >= 2 * _COLUMNS:
            if len(columns) % 2:
                columns, rest = columns[:-1], np.concatenate([columns[[-1] * step], rest])
            columns, step = (columns[::2] + columns[1::2]) / 2, 2 * step
    ax = get_axes(ax)
    if len(columns):
        levels = 10 * np.log10(columns.T + 1e-12)
        top = np.percentile(levels, 99.5)
        extent = 0, len(columns) * step / FRAME_RATE, 0, N_BINS * BIN_WIDTH
        ax.imshow(
            levels, "magma", aspect="auto", origin="lower", extent=extent, vmin=top - 55, vmax=top
        )
    ax.set(xlabel="Seconds", ylabel="Hz")
    return ax


def speech_scores(
    scores: ArrayLike, segments: Sequence[Segment], *, ax: Axes | None = None
) -> Axes:
    """Draw a detector's scores over time, with the segments shaded."""
    ax, values = get_axes(ax), np.asarray(scores)
    starts = np.arange(0, len(values), 1 + len(values) // (2 * _COLUMNS))
    if len(values):
        low, high = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        ax.fill_between(starts / FRAME_RATE, low, high, color="#1c2330", linewidth=0.6, zorder=3)
        ax.set_xlim(0, len(values) / FRAME_RATE)
    spans = [(start, end - start) for start, end in segments]
    ax.broken_barh(spans, (0, 1), transform=ax.get_xaxis_transform(), facecolor="#b5e0b5")
    ax.axhline(0, color="grey", linewidth=1)
    ax.set(xlabel="Seconds", ylabel="Score")
    return ax
