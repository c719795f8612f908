"""Figures of regressions."""

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.plot.axes import Axes, get_axes, thin


def regression_fit(truth: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the true values against the predictions, with the line of a perfect fit."""
    ax = _scatter(predicted, truth, "True", ax)
    middle = float(np.median(np.asarray(predicted)))
    ax.axline((middle, middle), slope=1, color="grey", linewidth=1)
    return ax


def residuals(truth: ArrayLike, predicted: ArrayLike, *, ax: Axes | None = None) -> Axes:
    """Draw the errors against the predictions. A pattern is something that the model missed."""
    ax = _scatter(predicted, np.asarray(truth) - np.asarray(predicted), "True − predicted", ax)
    ax.axhline(0, color="grey", linewidth=1)
    return ax


def _scatter(across: ArrayLike, up: ArrayLike, label: str, ax: Axes | None) -> Axes:
    points = np.column_stack([np.asarray(across), np.asarray(up)])
    ax = get_axes(ax)
    ax.scatter(*points[thin(len(points))].T, s=9, alpha=0.6, linewidths=0, rasterized=True)
    ax.set(xlabel="Predicted", ylabel=label)
    return ax
