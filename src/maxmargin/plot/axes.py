"""Matplotlib, loaded on first need."""

from typing import Any, TypeAlias

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.base.errors import require

Axes: TypeAlias = Any  # matplotlib.axes.Axes, which may not be installed
OUTLIER_COLOUR = "black"
MOST_NUMBERED = 50  # clusters; more numbers would hide the rows


def get_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", extra="plot").subplots(layout="constrained")[1]


def literal(text: object) -> str:
    """Return a user's text short enough for a label, and never as mathematics or control codes."""
    shown = "".join(c if c.isprintable() else " " for c in str(text))
    return (shown if len(shown) <= 32 else shown[:31] + "…").replace("$", r"\$")


def label_box(colour: str) -> dict[str, Any]:
    """Return the style of the box around a cluster's name."""
    return {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": colour}


def thin(n_rows: int) -> IntArray:
    """Return the rows to draw: all of them, or as many as a picture can show."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(n_rows, 4000), replace=False))
