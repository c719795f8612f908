"""From a draft to clusters within limits.

Limits that the draft nearly meets only shift its boundaries. Shifted far, a curved boundary breaks
a cluster into distant pieces, so limits that must move many rows give compact groups instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.progress import stage
from maxmargin.cluster.automatic.choice import cost_of
from maxmargin.cluster.automatic.describe import Description
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.cluster.compact.places import Places
from maxmargin.cluster.compact.search import find_groups, pack_groups
from maxmargin.cluster.constraints.assignment import assign_rows
from maxmargin.cluster.constraints.demands import Demands
from maxmargin.cluster.constraints.packing import Packer
from maxmargin.cluster.draft import Draft
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import centre_scores, chain, plus
from maxmargin.scoring.nodes import Chain, Node, Select
from maxmargin.scoring.winners import Winners

_REFITS = 3
_PRICING_ROWS = 2000  # or 50 for each cluster


@dataclass(frozen=True)
class Limited:
    """A scorer of points, whose clusters are numbered as the limits are."""

    scorer: Node
    method: str
    prices: FloatArray | None = None  # near those that meet the size bounds
    labels: IntArray | None = None  # of all the rows, where there are loads


def fit_within_limits(draft: Draft, places: Places, demands: Demands, seed: int) -> Limited:
    """Keep the draft's clusters if the limits allow, or else find compact ones."""
    judged = places if demands.may_bind else Places.of(draft.rows)
    scorer, order, labels = _numbered(draft, judged, demands)
    forced = demands.by_force(labels)[0].forced_share(labels)
    if forced == 0:
        return Limited(scorer, draft.method, labels=None if demands.loads is None else labels)
    if forced <= draft.most_forced or not demands.may_bind:
        if demands.loads is None:
            return Limited(_refit(draft, order, demands), draft.method)
        packer = Packer(demands.by_force(labels), places.pins, seed)
        return Limited(scorer, draft.method, labels=packer.pack(lambda i: scorer(places.points[i])))
    with stage("Forming compact groups"):
        compact = _compact(places, labels, demands, seed)
    if (rows := draft.wide_rows) and demands.loads is None and forced <= TUNING.most_forced_share:
        is_few = demands.k <= TUNING.most_shapes
        scorer = (
            _rebalance(draft, rows, order, demands) if is_few else _refit(draft, order, demands)
        )
        own = Limited(scorer, draft.method)
        costs = [
            cost_of(rows, _bounded(each.scorer, draft.rows, demands)) for each in (own, compact)
        ]
        return own if costs[0] < TUNING.own_bar * costs[1] else compact
    return compact


def forced_share(draft: Draft, places: Places, demands: Demands) -> float:
    """Return the share of the rows, or of their load, that the limits would move."""
    labels = _numbered(draft, places, demands)[2]
    return demands.by_force(labels)[0].forced_share(labels)


def _numbered(draft: Draft, places: Places, demands: Demands) -> tuple[Node, IntArray, IntArray]:
    """Return the numbered scorer, the draft's cluster for each number, and the places' labels."""
    scorer = draft.fit(draft.labels)
    labels = Winners(scorer)(places.points)
    order = np.arange(demands.k) if draft.is_numbered else demands.numbering(labels)
    labels = np.where(places.pins >= 0, places.pins, np.argsort(order)[labels])
    return chain(scorer, Select(order)), order, labels


def _compact(places: Places, start: IntArray, demands: Demands, seed: int) -> Limited:
    limits, labels, prices = demands.by_force(start), None, None
    if demands.loads is None:
        groups = find_groups(places, limits[0], start, seed)
        centres, prices = groups.centres, groups.relaxed.prices
    else:
        centres, labels = pack_groups(places, limits, start, seed)
    return Limited(centre_scores(centres), "compact groups within the limits", prices, labels)


def _refit(draft: Draft, order: IntArray, demands: Demands) -> Node:
    """Fit the boundary again to the labels that the size bounds give, a few times."""
    labels, scorer = draft.labels, chain(draft.fit(draft.labels), Select(order))
    for _ in range(_REFITS):
        bounded = order[_bounded(scorer, draft.rows, demands)]
        if np.array_equal(bounded, labels) or len(np.unique(bounded)) < demands.k:
            break
        labels, scorer = bounded, chain(draft.fit(bounded), Select(order))
    return scorer


def _rebalance(draft: Draft, rows: Description, order: IntArray, demands: Demands) -> Node:
    """Move rows to the clusters whose random walks visit them most, so whole branches move."""
    labels: IntArray = np.argsort(order)[draft.labels]
    graph = rows.graph
    for _ in range(TUNING.balance_rounds):
        visits = graph.visit(
            np.eye(demands.k)[labels] * graph.degrees[:, None], TUNING.balance_steps
        )
        moved = _bounded(Chain(), replace(draft.rows, X=visits), demands)
        labels = moved if rows.fills(moved) else labels
    return chain(draft.fit(order[labels]), Select(order))


def _bounded(scorer: Node, rows: Sample, demands: Demands) -> IntArray:
    """Label the rows at the prices that bring some of them within the size bounds."""
    drawn = np.repeat(np.arange(len(rows)), rows.counts)
    drawn = drawn[:: max(1, len(drawn) // max(_PRICING_ROWS, 50 * demands.k))]
    bounds = demands.bounds.rescale(demands.n_rows, len(drawn))
    prices = assign_rows(ArraySource(rows.X[drawn], n_jobs=1), scorer, bounds).prices
    return Winners(plus(scorer, prices))(rows.X)
