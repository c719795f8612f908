"""A map of groups of places."""

import numpy as np
from scipy import spatial

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.plot.axes import MOST_NUMBERED, OUTLIER_COLOUR, Axes, get_axes, literal, thin
from maxmargin.table.results.territories import Territories

_N_COLOURS = 10


def territory_map(
    found: Territories, labels: IntArray, titles: list[str], *, ax: Axes | None = None
) -> Axes:
    """Draw rows of two coordinates to scale, with neighbouring groups in different colours."""
    rows, centres, names, aspect = found.rows, found.centres, found.names, 1.0
    ax = get_axes(ax)
    if found.is_on_globe:
        west = _western_edge(rows[:, 1])
        aspect = 1 / max(np.cos(np.radians(rows[:, 0].mean())), 0.2)
        rows, centres = (
            np.c_[(each[:, 1] - west) % 360 + west, each[:, 0]] for each in (rows, centres)
        )
        names = names[::-1]
        ax.xaxis.set_major_formatter(lambda x, _: f"{(x + 180) % 360 - 180:g}")
    shown, colours = thin(len(labels)), _colours(centres)
    colours = np.append(colours, OUTLIER_COLOUR)  # for the label -1
    ax.scatter(*rows[shown].T, c=colours[labels[shown]], s=9, linewidths=0)
    for number in np.setdiff1d(labels, -1) if len(centres) <= MOST_NUMBERED else []:
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "edgecolor": colours[number]}
        ax.text(
            *centres[number], literal(titles[number]), ha="center", va="center", size=9, bbox=box
        )
    ax.set(xlabel=literal(names[0]), ylabel=literal(names[1]), aspect=aspect)
    return ax


def _western_edge(longitudes: FloatArray) -> float:
    """Return the middle of the widest empty span, so that no group is cut by the map's edge."""
    ordered = np.sort(longitudes)
    gaps = np.diff(ordered, prepend=ordered[-1] - 360)
    return float(ordered[gaps.argmax()] - gaps.max() / 2)


def _colours(centres: FloatArray) -> np.ndarray:
    """Give each group in turn the colour whose nearest holder is farthest."""
    count = min(len(centres), 3 * _N_COLOURS)
    near = spatial.KDTree(centres).query(centres, list(range(1, count + 1)))[1]
    colours = np.full(len(centres), -1)
    for group, others in enumerate(near):
        held = colours[others].tolist()
        colours[group] = max(range(_N_COLOURS), key=lambda c: held.index(c) if c in held else count)
    return np.array([f"C{colour}" for colour in colours])
