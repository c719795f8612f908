"""The second stage: labellings of the described rows, each from its own idea of a cluster."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import IntArray, mean_operator
from maxmargin.cluster.automatic.describe import Description
from maxmargin.cluster.automatic.k_means import k_means, nearest_centres, split_into_pieces
from maxmargin.cluster.automatic.merging import AverageLinkage, CutLinkage
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.scoring.nodes import Normalize


@dataclass(frozen=True)
class Proposal:
    """A rule that labels the rows from 0 to k - 1. On odd rows it may leave a cluster empty."""

    name: str
    label: Callable[[Description], IntArray]


def _compact(rows: Description) -> IntArray:
    return k_means(rows.points, rows.shares, rows.k, rows.seed)


def _smoothed(rows: Description) -> IntArray:
    """Smoothing removes what a row does not share with its neighbours. Its direction is left."""
    return k_means(Normalize()(rows.smoothed), rows.shares, rows.k, rows.seed)


def _linked(rows: Description) -> IntArray:
    """Join small pieces along their links.

    Islands have no links, and would be left as clusters while real ones are joined. So from the
    last level that has k pieces of some size, the smaller ones go to the nearest of those.
    """
    count = max(
        rows.k, min(TUNING.spare_pieces + 3 * rows.k, len(rows.points) // TUNING.piece_rows)
    )
    levels = _join_pieces(rows, split_into_pieces(rows.smoothed, rows.shares, count, rows.seed))
    for labels in reversed(levels):
        is_large = np.bincount(labels, rows.shares) >= TUNING.least_linked / rows.k
        if is_large.sum() >= rows.k and not is_large.all():
            centres = mean_operator(labels, rows.shares, len(is_large)) @ rows.points
            homes = nearest_centres(centres, centres[is_large])[0]
            homes[is_large] = np.arange(is_large.sum())
            return _join_pieces(rows, homes[labels])[-1]
        if is_large.all():
            break
    return levels[-1]


def _join_pieces(rows: Description, pieces: IntArray) -> list[IntArray]:
    """Return ever coarser labels, down to k. Rows move at each level, which mends the seams."""
    graph, rng = rows.graph, np.random.default_rng(rows.seed)
    levels = [graph.refine(pieces, TUNING.level_rounds, rng)]
    while (count := int(levels[-1].max()) + 1) > rows.k:
        fewer = max(rows.k, int(TUNING.merge_factor * count))
        groups = AverageLinkage(graph.between(levels[-1], count)).merge(fewer)
        rounds = TUNING.refine_rounds if fewer == rows.k else TUNING.level_rounds
        levels.append(graph.refine(groups[levels[-1]], rounds, rng))
    return levels


def _dense_regions(rows: Description) -> IntArray:
    """Cut the spanning tree where the rows are sparsest."""
    rng = np.random.default_rng(rows.seed)
    return rows.graph.refine(rows.gaps.labels, TUNING.refine_rounds, rng)


def _merged_regions(rows: Description) -> IntArray:
    """Cut the tree into many pieces and join them by the cut, which a thin bridge cannot fool."""
    count, graph = min(max(20, 3 * rows.k), len(rows.points)), rows.graph
    pieces = rows.spanning_tree.split(rows.shares, count).labels
    labels = CutLinkage(graph.between(pieces, count)).merge(rows.k)[pieces]
    return graph.refine(labels, TUNING.refine_rounds, np.random.default_rng(rows.seed))


COMPACT = Proposal("k-means", _compact)
SMOOTHED = Proposal("k-means of smoothed rows", _smoothed)
LINKED = Proposal("linked pieces", _linked)
DENSE = Proposal("dense regions", _dense_regions)
GAPS = Proposal("wide gaps", lambda rows: rows.gaps.labels)
MERGED = Proposal("merged dense regions", _merged_regions)
