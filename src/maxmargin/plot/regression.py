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


def intervals(
    truth: ArrayLike, predicted: ArrayLike, ends: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw some rows' intervals in the order of their predictions, and mark the values outside."""
    table = np.column_stack([np.asarray(truth), np.asarray(predicted), np.asarray(ends)])
    table = np.random.default_rng(0).permutation(table)[:150]
    true, _, low, high = table[np.argsort(table[:, 1])].T
    rows, is_held = np.arange(len(true)), (low <= true) & (true <= high)
    ax = get_axes(ax)
    ax.vlines(rows, low, high, color="C0", alpha=0.35, label="interval")
    ax.plot(rows[is_held], true[is_held], ".", color="C0", markersize=4, label="true value")
    ax.plot(rows[~is_held], true[~is_held], "x", color="C3", markersize=5, label="outside")
    ax.set(xlabel="Some rows, from the lowest prediction to the highest", xticks=[])
    ax.legend(fontsize=8)
    return ax


def forecast(
    times: ArrayLike,
    truth: ArrayLike,
    predicted: ArrayLike,
    ends: ArrayLike | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw a series and its predictions against time. Either may be NaN in places."""
    ax = get_axes(ax)
    ax.plot(times, truth, ".-", color="#333", linewidth=1, markersize=3, label="true")
    ax.plot(times, predicted, color="C1", linewidth=1.3, label="predicted")
    if ends is not None:
        ax.fill_between(
            times, *np.asarray(ends).T, color="C1", alpha=0.2, linewidth=0, label="interval"
        )
    ax.legend(fontsize=8, ncols=3, loc="lower right", bbox_to_anchor=(1, 1), frameon=False)
    return ax


def _scatter(across: ArrayLike, up: ArrayLike, label: str, ax: Axes | None) -> Axes:
    points = np.column_stack([np.asarray(across), np.asarray(up)])
    ax = get_axes(ax)
    ax.scatter(*points[thin(len(points))].T, s=9, alpha=0.6, linewidths=0, rasterized=True)
    ax.set(xlabel="Predicted", ylabel=label)
    return ax
