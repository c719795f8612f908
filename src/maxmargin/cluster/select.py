"""The choice, without labels, of the candidate whose boundaries pass fewest rows.

Methods are tried from the plainest to the most flexible. A flexible one finds a cheaper cut even in
noise, so it is taken only if its cost is clearly below every earlier one.
"""

from collections import ChainMap
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.threads import map_tiles
from maxmargin.cluster.boundaries import ROWS, Boundary
from maxmargin.cluster.candidates import Candidate, Labeller
from maxmargin.cluster.geometry.gaussian import settle_mixture
from maxmargin.cluster.geometry.record import Geometry, fills
from maxmargin.cluster.tuning import TUNING
from maxmargin.scoring.winners import Winners


@dataclass(frozen=True)
class Method:
    """How to make one candidate, and when to prefer it."""

    name: str
    label: Labeller
    boundary: Boundary
    threshold: float = 1.0  # It is taken if its cost is below this multiple of the least so far.
    is_mixture: bool = False  # whether expectation maximisation moves the rows first


def select(methods: Sequence[Method], geometry: Geometry, k: int, has_gaps: bool) -> Candidate:
    """Return the candidate of the last method that passes its threshold, or else of the first.

    With `has_gaps`, k - 1 gaps that are clearly wider than all others overrule that choice.
    """
    first, *others = methods
    start = first.label(geometry, k)
    if k == 1 or not others:
        return Candidate.on(geometry, first.name, start, k, first.boundary)
    best = _propose(first, start, geometry, k)
    least = best.cost

    def can_pass(method: Method) -> bool:
        """Say whether a cut of 0 would pass."""
        return method.threshold * least > TUNING.cut_floor

    def propose_all(labeller: Labeller) -> dict[Method, Candidate]:
        labels = start if labeller is first.label else labeller(geometry, k)
        return {m: _propose(m, labels, geometry, k) for m in others if m.label is labeller}

    others = list(filter(can_pass, others))
    labellers = list(dict.fromkeys(method.label for method in others))
    proposed = ChainMap(*map_tiles(propose_all, labellers, geometry.step_jobs))
    for method in filter(can_pass, others):
        if proposed[method].cost < method.threshold * least:
            best = proposed[method]
        least = min(least, proposed[method].cost)
    return _follow_wide_gaps(best, geometry) if has_gaps and k < len(geometry.points) else best


def _follow_wide_gaps(best: Candidate, geometry: Geometry) -> Candidate:
    """Cut the spanning tree at its widest gaps, if they stand out and give other clusters.

    Neighbours reach across the gaps between thin curves, so the graph's cut cannot judge those.
    Small islands become clusters only if the gaps between larger parts do not stand out.
    """
    k, tree = best.k, geometry.spanning_tree
    gaps = tree.split(geometry.shares, k)
    if gaps.margin < TUNING.wide_gap and tree.is_wide.any():
        gaps = tree.split(geometry.shares, k, keeps_islands=True)
    overlaps = overlaps_of(gaps.labels, best.labels, geometry.shares, k)
    agreement = min(overlaps.max(axis=axis).sum() for axis in (0, 1))
    if gaps.margin < TUNING.wide_gap or agreement > TUNING.same_share:
        return best
    return Candidate.on(geometry, "wide gaps", gaps.labels, k, ROWS)


def overlaps_of(a: IntArray, b: IntArray, shares: FloatArray, k: int) -> FloatArray:
    """Return the (k, k) shares of the rows that have each label in `a` and each in `b`."""
    return np.asarray(np.bincount(a.astype(np.intp) * k + b, shares, k**2), float).reshape(k, k)


def _propose(method: Method, labels: IntArray, geometry: Geometry, k: int) -> Candidate:
    """Cost the labels, or those that their boundary gives back if they cost more."""
    doubt = 0.0
    if method.is_mixture and fills(labels, k):
        labels, doubt = settle_mixture(geometry.points, geometry.shares, labels, k)
    candidate = Candidate.on(geometry, method.name, labels, k, method.boundary)
    # A mixture whose parts overlap has split one cluster into its core and its tails.
    cost = cost_of(geometry, labels, k) if doubt <= TUNING.most_doubt else np.inf
    if cost < np.inf and not (method.boundary.keeps_labels or candidate.is_compact):
        cost = max(cost, cost_of(geometry, Winners(candidate.scorer)(candidate.rows.X), k))
    return replace(candidate, cost=cost)


def cost_of(geometry: Geometry, labels: IntArray, k: int) -> float:
    """Return (normalised cut + floor) × √mean(1 / (k × share)).

    The second factor is 1 for equal sizes. Without it, cutting off a few stray rows would be best.
    """
    if not fills(labels, k):
        return np.inf
    unevenness = float(np.mean(1.0 / (k * np.bincount(labels, geometry.shares, k))))
    return (geometry.graph.cut(labels, k) + TUNING.cut_floor) * float(np.sqrt(unevenness))
