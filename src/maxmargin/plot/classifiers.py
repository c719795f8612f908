"""Figures of classifiers, and of linear models."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn import metrics
from sklearn.utils.multiclass import unique_labels

from maxmargin.base.arrays import BoolArray, FloatArray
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


def roc_curve(
    truth: ArrayLike, scores: ArrayLike, classes: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw the share of a class that is caught against the share of other rows that are flagged.

    `scores` has a column for each of `classes`, or only one for the second of two.
    """
    ax = get_axes(ax)
    for name, is_own, score in _each_class(truth, scores, classes):
        false, true, _ = metrics.roc_curve(is_own, score)
        ax.plot(false, true, label=f"{name}: area {metrics.auc(false, true):.3f}")
    ax.plot([0, 1], [0, 1], color="grey", linewidth=1)
    return _finish(ax, "Other rows flagged (false positive rate)", "Caught (recall)", "lower right")


def precision_recall(
    truth: ArrayLike, scores: ArrayLike, classes: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw the precision against the recall. A dotted line is a class's share of the rows."""
    ax = get_axes(ax)
    for name, is_own, score in _each_class(truth, scores, classes):
        precision, recall, _ = metrics.precision_recall_curve(is_own, score, drop_intermediate=True)
        label = f"{name}: mean precision {metrics.average_precision_score(is_own, score):.3f}"
        (line,) = ax.plot(recall, precision, drawstyle="steps-post", label=label)
        ax.axhline(is_own.mean(), color=line.get_color(), linestyle=":", linewidth=1)
    return _finish(ax, "Caught (recall)", "Right when flagged (precision)", "lower left")


def calibration(
    truth: ArrayLike, chances: ArrayLike, classes: ArrayLike, *, ax: Axes | None = None
) -> Axes:
    """Draw how often a class occurs against its probability. With over two, the likeliest one's."""
    truth, chances, classes = np.asarray(truth), np.asarray(chances), np.asarray(classes)
    if len(classes) == 2:
        nothing = "", truth[:0], chances[:0, 0]  # if the rows have only one class
        name, is_own, chance = next(_each_class(truth, chances, classes), nothing)
    else:
        name, chance = "the likeliest class", chances.max(axis=1)
        is_own = classes[chances.argmax(axis=1)] == truth
    groups = np.array_split(np.argsort(chance), np.clip(len(chance) // 30, 2, 10))
    means = [[part[rows].mean() for rows in groups if len(rows)] for part in (chance, is_own)]
    ax = get_axes(ax)
    ax.plot(*means, "o-", label=name)
    ax.plot([0, 1], [0, 1], color="grey", linewidth=1)
    return _finish(ax, "Probability given", "Share that were so", "upper left")


def _each_class(
    truth: ArrayLike, scores: ArrayLike, classes: ArrayLike
) -> Iterator[tuple[str, BoolArray, FloatArray]]:
    """Yield the rarer of two classes, or up to ten of more, those that rank worst first."""
    truth, classes = np.asarray(truth), np.asarray(classes)
    columns = np.asarray(scores).reshape(len(truth), -1).T
    columns = np.vstack([-columns, columns]) if len(columns) == 1 else columns
    each = [
        (literal(label), truth == label, own) for label, own in zip(classes, columns, strict=True)
    ]
    each = [entry for entry in each if 0 < entry[1].sum() < len(truth)]
    if len(classes) == 2:
        yield from sorted(each, key=lambda entry: -entry[1].sum())[-1:]
    else:
        yield from sorted(each, key=lambda entry: metrics.roc_auc_score(*entry[1:]))[:10]


def _finish(ax: Axes, across: str, up: str, corner: str) -> Axes:
    ax.set(xlim=(-0.01, 1.01), ylim=(-0.01, 1.01), xlabel=across, ylabel=up)
    lines = [line for line in ax.lines if not re.fullmatch(r"_child\d+", line.get_label())]
    ax.legend(lines, [f" {line.get_label()}" for line in lines], loc=corner, fontsize=8)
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
