"""A map of groups of places."""

from collections.abc import Sequence

import numpy as np
from scipy import spatial

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.errors import require
from maxmargin.plot.axes import (
    MOST_NUMBERED,
    OUTLIER_COLOUR,
    Axes,
    get_axes,
    label_box,
    literal,
    thin,
)
from maxmargin.table.results.territories import Territories

_N_COLOURS = 10


def territory_map(
    found: Territories,
    titles: list[str],
    loads: FloatArray | None = None,
    *,
    ax: Axes | None = None,
) -> Axes:
    """Draw the outlines to scale, with neighbours in unlike colours. A dot's area is its load."""
    ax, labels, names = get_axes(ax), found.labels, found.names
    rows, centres = found.on_map(found.rows), found.on_map(found.centres)
    if found.is_on_globe:
        names = names[::-1]
        ax.xaxis.set_major_formatter(lambda x, _: f"{(x + 180) % 360 - 180:g}")
    colours = np.append(_colours(centres), OUTLIER_COLOUR)  # for the label -1
    for rings, colour in zip(found.outlines, colours, strict=False):
        if rings:
            _outline(ax, rings, colour)
    shown, weights = thin(len(labels)), np.ones(len(labels)) if loads is None else loads
    areas = (8 * weights[shown] / (weights.mean() or 1.0)).clip(2, 250)
    ax.scatter(*rows[shown].T, c=colours[labels[shown]], s=areas, linewidths=0, alpha=0.8)
    if found.has_depots:
        ax.scatter(*centres.T, c="black", marker="*", s=130, edgecolors="white", zorder=4)
    totals = np.bincount(labels + 1, weights, len(centres) + 1)[1:]
    for number in range(len(centres)) if len(centres) <= MOST_NUMBERED else []:
        if found.has_depots or number in labels:
            text = f"{literal(titles[number])}\n{_short(totals[number])}"
            _label(ax, text, centres[number], colours[number], is_above=found.has_depots)
    stretch = 1 / max(np.cos(np.radians(rows[:, 1].mean())), 0.2) if found.is_on_globe else 1.0
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]), aspect=stretch)
    return ax


def _outline(ax: Axes, rings: Sequence[FloatArray], colour: str) -> None:
    paths, patches = (require(f"matplotlib.{name}", "plot") for name in ("path", "patches"))
    path = paths.Path.make_compound_path(*(paths.Path(ring, closed=True) for ring in rings))
    ax.add_patch(patches.PathPatch(path, facecolor=(colour, 0.2), edgecolor="0.3", linewidth=0.6))


def _label(ax: Axes, text: str, point: FloatArray, colour: str, *, is_above: bool) -> None:
    box = label_box(colour) | {"alpha": 0.85}
    style = {"ha": "center", "va": "bottom" if is_above else "center", "size": 8, "bbox": box}
    ax.annotate(text, point, (0, 8 * is_above), textcoords="offset points", **style)


def _short(total: float) -> str:
    for size, letter in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if total >= max(size, 1e4):
            return f"{total / size:.3g}{letter}"
    return f"{total:.4g}"


def _colours(centres: FloatArray) -> np.ndarray:
    """Give each group in turn a colour that none of its nearest groups has."""
    count = min(len(centres), 3 * _N_COLOURS)
    near: IntArray = spatial.KDTree(centres).query(centres, list(range(1, count + 1)))[1]
    colours = np.full(len(centres), -1)
    for group, others in enumerate(near):
        held = colours[others].tolist()
        colours[group] = max(range(_N_COLOURS), key=lambda c: held.index(c) if c in held else count)
    return np.array([f"C{colour}" for colour in colours])
