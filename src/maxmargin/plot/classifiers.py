"""Figures of classifiers, and of linear models."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.utils.multiclass import unique_labels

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


def confusion_matrix(
    truth: ArrayLike,
    predicted: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the count of rows for each true and predicted class, shaded by its share of a row."""
    names = list(map(literal, unique_labels(truth, predicted)))
    counts = metrics.confusion_matrix(truth, predicted, sample_weight=sample_weight)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax = get_axes(ax)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= 15:
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            ax.text(
                column, row, f"{count:,.0f}", ha="center", va="center", color=colour, fontsize=9
            )
    ax.set_xticks(range(len(names)), names, rotation=90 if len("".join(names)) > 30 else 0)
    ax.set_yticks(range(len(names)), names)
    ax.set(xlabel="Predicted", ylabel="True")
    return ax


def weights(model: Any, names: Any = None, *, most: int = 15, ax: Axes | None = None) -> Axes:
    """Draw a linear model's largest weights. They compare only if its inputs share a scale.

    With more than two classes, a feature's weight is its mean size over the pairs of classes.
    """
    coef = np.atleast_2d(getattr(model, "estimator_", model).coef_)
    values = coef[0] if len(coef) == 1 else np.abs(coef).mean(axis=0)
    if names is None:
        names = getattr(model, "feature_names_", getattr(model, "feature_names_in_", []))
    shown = np.argsort(np.abs(values), kind="stable")[-most:]
    ax = get_axes(ax)
    ax.barh(range(len(shown)), values[shown], color=np.where(values[shown] > 0, "C0", "C1"))
    ax.set_yticks(range(len(shown)), [literal(names[i] if len(names) else i) for i in shown])
    towards = f", positive for {literal(model.classes_[1])}" if hasattr(model, "classes_") else ""
    ax.set_xlabel(f"Weight{towards}" if len(coef) == 1 else "Mean size of the weight")
    return ax
