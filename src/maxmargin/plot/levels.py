"""The figure of a clusterer's hierarchy."""

from typing import Any

import numpy as np
from scipy.cluster.hierarchy import leaves_list

from maxmargin.base.arrays import FloatArray
from maxmargin.cluster.estimator import levels_of
from maxmargin.cluster.levels import Levels
from maxmargin.plot.axes import Axes, get_axes

_FEWEST_SHOWN = 12  # clusters, at the foot of the figure
_NUMBERED_SHARE = 0.03  # A narrower cluster has no room for its number.


def hierarchy(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw how the clusters of a fitted `MaxMarginClustering`, or of its `TableModel`, nest.

    Each block is a cluster, as wide as its share of the rows, and it divides into the blocks below.
    The fit's own clusters have colours. Lines mark `levels_`, with the numbers that `cut` gives.
    """
    levels = levels_of(getattr(model, "estimator_", model))
    size, k = len(levels.clusters), int(levels.clusters[-1]) + 1
    finest = min(max(round(1.3 * levels.suggested[-1]), _FEWEST_SHOWN), size)
    order = leaves_list(levels.linkage) if size > 1 else np.zeros(1, int)
    starts = np.empty(size)
    starts[order] = levels.shares[order].cumsum() - levels.shares[order]
    ax = get_axes(ax)
    blocks = _find_blocks(levels, starts)
    left, width, first, last, cluster = blocks[blocks[:, 2] <= finest].T
    colours = np.where(last < k, "0.75", [f"C{p % 10:.0f}" for p in cluster]).tolist()
    style = {"edgecolor": "white", "linewidth": 0.6, "alpha": 0.6, "align": "edge"}
    ax.bar(left, last - first + 1, width, first - 0.5, color=colours, **style)
    for count in levels.suggested:
        ax.axhline(count, color="black", linewidth=0.7, linestyle="-" if count == k else ":")
        groups = levels.groups(count)
        shares = np.bincount(groups, levels.shares)
        middles = np.bincount(groups, levels.shares * (starts + levels.shares / 2))
        for group in np.flatnonzero(shares >= _NUMBERED_SHARE):
            middle = middles[group] / shares[group]
            ax.text(middle, count, str(group), ha="center", va="bottom", size=8)
    ax.set(xlim=(0, 1), yscale="log", ylim=(finest + 0.5, 1))
    ax.set(xlabel="Share of the rows", ylabel="Number of clusters")
    ax.set_yticks(levels.suggested, list(map(str, levels.suggested)))
    ax.minorticks_off()
    return ax


def _find_blocks(levels: Levels, starts: FloatArray) -> FloatArray:
    """Return a row for each node of the hierarchy.

    It holds the node's left edge and width, the least and the greatest count of clusters at which
    the node is one of them, and a fitted cluster that it overlaps.
    """
    size = len(starts)
    blocks = np.ones((2 * size - 1, 5))
    blocks[:size] = np.c_[starts, levels.shares, [[1, size]] * size, levels.clusters]
    for step, pair in enumerate(levels.linkage[:, :2].astype(int)):
        blocks[pair, 2] = size - step
        left, width, _, _, cluster = blocks[pair].T
        blocks[size + step] = left.min(), width.sum(), 1, size - step - 1, cluster[0]
    return blocks
