"""The third stage: the choice, without labels, of the way whose boundaries pass fewest rows.

The ways are tried from the plainest to the freest. A freer one finds a cheaper cut even in noise,
so it is taken only if its cut is clearly below every earlier one.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.cluster.automatic.boundaries import CENTRES, LINEAR, QUADRATIC, ROWS, Boundary
from maxmargin.cluster.automatic.describe import Description, Kind
from maxmargin.cluster.automatic.gaussian import settle_mixture
from maxmargin.cluster.automatic.proposals import (
    COMPACT,
    DENSE,
    GAPS,
    LINKED,
    MERGED,
    SMOOTHED,
    Proposal,
)
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.scoring.winners import Winners


@dataclass(frozen=True)
class Way:
    """A proposal, and the boundary that is fitted to it."""

    proposal: Proposal
    boundary: Boundary
    bar: float = np.inf  # It is taken if its cost is below this multiple of the least before it.
    settles: bool = False  # whether a Gaussian mixture first moves the proposed rows

    @property
    def name(self) -> str:
        mixture = ", Gaussian mixture" if self.settles else ""
        return f"{self.proposal.name}{mixture}, {self.boundary.name} boundary"


@dataclass(frozen=True)
class Choice:
    """A way, and the labels to which its boundary is fitted."""

    way: Way
    labels: IntArray


PLAIN = Way(COMPACT, CENTRES)
_MIXTURE = Way(COMPACT, QUADRATIC, TUNING.mixture_bar, settles=True)

# What is tried after `PLAIN`.
WAYS: Mapping[Kind, Sequence[Way]] = {
    Kind.CATEGORIES: [],
    Kind.SHAPE: [_MIXTURE, Way(DENSE, ROWS, TUNING.gap_bar), Way(MERGED, ROWS, TUNING.gap_bar)],
    Kind.CLOUD: [_MIXTURE],
    Kind.WORDS: [Way(SMOOTHED, LINEAR, TUNING.smoothed_bar)],
    Kind.VECTORS: [
        Way(SMOOTHED, LINEAR, TUNING.smoothed_bar),
        Way(LINKED, QUADRATIC, TUNING.linked_vectors_bar),
    ],
    Kind.TABLE: [
        _MIXTURE,
        Way(LINKED, QUADRATIC, TUNING.linked_bar),
        Way(LINKED, ROWS, TUNING.linked_rows_bar),
    ],
}


def choose(rows: Description) -> Choice:
    """Return the way with the best cut, unless gaps that stand out part the rows otherwise.

    The cut is a soft margin, and the gaps are a hard one. Along a thin curve of few rows, the links
    reach across gaps that the tree still sees.
    """
    best = best_cut(rows, WAYS[rows.kind])
    if rows.kind is not Kind.SHAPE or not 1 < rows.k < len(rows.points):
        return best
    overlaps = np.bincount(rows.gaps.labels * rows.k + best.labels, rows.shares, rows.k**2)
    is_same = overlaps.reshape(rows.k, rows.k).max(axis=0).sum() > TUNING.same_share
    if is_same or rows.gaps.margin < TUNING.wide_gap:
        return best
    return Choice(Way(GAPS, ROWS), GAPS.label(rows))


def best_cut(rows: Description, ways: Sequence[Way]) -> Choice:
    """Return the last of the ways that passes its bar, or plain k-means if none does."""
    propose = cache(lambda proposal: proposal.label(rows))
    best = Choice(PLAIN, propose(PLAIN.proposal))
    if rows.k == 1 or not ways:
        return best
    least = cost_of(rows, best.labels)
    for way in (_afford(way, rows) for way in ways):
        if way.bar * least <= TUNING.cut_floor:  # Even a cut of 0 would not pass.
            continue
        labels, cost = attempt(rows, way, propose(way.proposal))
        if cost < way.bar * least:
            best = Choice(way, labels)
        least = min(least, cost)
    return best


def _afford(way: Way, rows: Description) -> Way:
    is_costly = rows.k * rows.points.shape[1] ** 2 > TUNING.most_covariance_cells
    return replace(way, boundary=LINEAR) if way.boundary is QUADRATIC and is_costly else way


def attempt(rows: Description, way: Way, labels: IntArray) -> tuple[IntArray, float]:
    """Return the labels to fit, and their cost or that of what their boundary gives, if higher."""
    if way.settles and rows.fills(labels):
        mixture = settle_mixture(rows.points, rows.shares, labels, rows.k)
        if mixture.doubt > TUNING.most_doubt:  # They have split a cloud into core and tails.
            return labels, np.inf
        labels = mixture.labels
    cost = cost_of(rows, labels)
    if way.boundary.keeps_labels or cost == np.inf:
        return labels, cost
    return labels, max(cost, cost_of(rows, Winners(way.boundary.fit(rows, labels))(rows.points)))


def cost_of(rows: Description, labels: IntArray) -> float:
    """Return the cut, raised as the sizes differ, since a few stray rows are cheap to cut off."""
    if not rows.fills(labels):
        return np.inf
    unevenness = float(np.mean(1.0 / (rows.k * rows.sizes(labels))))  # 1 for equal sizes
    return (rows.graph.cut(labels, rows.k) + TUNING.cut_floor) * float(np.sqrt(unevenness))
