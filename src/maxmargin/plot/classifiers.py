"""Figures of classifiers."""

from typing import Any

from maxmargin.plot.axes import Axes, get_axes, literal


def tradeoff_curve(model: Any, classes: Any = None, *, ax: Axes | None = None) -> Axes:
    """Draw the trade-off between two classes' plug-in worst-case accuracies.

    `model` is a fitted minimax probability machine. With two classes its own point is marked.
    With more, `classes` names the pair.
    """
    curve = model.tradeoff_curve(classes)
    known = model.classes_.tolist()
    first, second = known if classes is None else classes
    ax = get_axes(ax)
    ax.plot(curve[:, 0], curve[:, 1], label="best possible")
    if len(known) == 2:
        point = [model.worst_case_accuracy_[known.index(name)] for name in (first, second)]
        ax.plot(*point, "o", label="this model", clip_on=False)
    ax.set(
        xlim=(0, 1),
        ylim=(0, 1),
        xlabel=f"Worst-case accuracy on {literal(first)} (plug-in)",
        ylabel=f"Worst-case accuracy on {literal(second)} (plug-in)",
    )
    ax.legend()
    return ax
