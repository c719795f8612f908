"""Matplotlib, loaded on first need."""

from typing import Any, TypeAlias

from maxmargin.core.errors import require

Axes: TypeAlias = Any  # matplotlib.axes.Axes, which may not be installed


def get_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    if ax is not None:
        return ax
    return require("matplotlib.pyplot", extra="plot").subplots(layout="constrained")[1]


def literal(text: object) -> str:
    """Keep Matplotlib from reading a user's text as mathematics."""
    return str(text).replace("$", r"\$")
