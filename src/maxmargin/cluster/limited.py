"""From a draft to clusters within limits.

Limits that the draft nearly meets only shift its boundaries. Shifted far, a curved boundary breaks
a cluster into distant pieces, so limits that must move many rows give compact groups instead.
"""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.progress import stage
from maxmargin.cluster.automatic.choice import cost_of
from maxmargin.cluster.automatic.describe import NARROW, Description
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.cluster.compact.places import Places
from maxmargin.cluster.compact.search import find_groups, pack_groups
from maxmargin.cluster.constraints.assignment import assign_rows
from maxmargin.cluster.constraints.demands import Demands
from maxmargin.cluster.constraints.packing import Packer
from maxmargin.cluster.draft import Draft, draft_automatic, draft_k_means, draft_kernel
from maxmargin.kernels.base import Kernel, LinearKernel
from maxmargin.rows.sampling import Sample, thin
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


@dataclass(frozen=True)
class _Numbered:
    """A draft whose clusters are numbered as the limits are."""

    draft: Draft
    scorer: Node
    order: IntArray  # the draft's cluster for each number
    labels: IntArray  # of the places
    forced: float  # the share of the places, or of their load, that the limits would move


def limit_automatic(rows: Description, places: Places, demands: Demands) -> Limited:
    """Keep the rows' own clusters if the limits allow, or else find compact ones."""
    seed, is_narrow = rows.seed, rows.kind in NARROW
    if is_narrow and rows.k > TUNING.most_shapes:  # The search for shapes may be wasted.
        plain = _plain_start(rows.drawn, places, demands, seed)
        if plain and plain.forced > TUNING.forced_share:
            return _compact(places, plain.labels, demands, seed)
    own = _number(draft_automatic(rows), places, demands)
    if own.forced <= (0.0 if own.draft.is_compact else TUNING.forced_share) or not demands.may_bind:
        return _shift(own, places, demands, seed)
    compact = _compact(places, own.labels, demands, seed)
    has_rival = not (is_narrow or own.draft.is_compact or own.draft.is_numbered or demands.loads)
    if not has_rival or own.forced > TUNING.most_forced_share:
        return compact
    is_few = rows.k <= TUNING.most_shapes
    scorer = _rebalance(own, rows, demands) if is_few else _refit(own, demands)
    own_cost, compact_cost = (
        cost_of(rows, _bounded(each, own.draft.rows, demands)) for each in (scorer, compact.scorer)
    )
    is_better = own_cost < TUNING.own_bar * compact_cost
    return Limited(scorer, own.draft.method) if is_better else compact


def limit_scores(
    method: str, scores: Sample, places: Places, demands: Demands, seed: int
) -> Limited | None:
    """Take points that are each cluster's score already, unless the limits must move many."""
    draft = Draft(method, scores, scores.X.argmax(axis=1), lambda _: Chain())
    own = _number(draft, places, demands)
    return _shift(own, places, demands, seed) if own.forced <= TUNING.forced_share else None


def limit_kernel(
    drawn: Sample, kernel: Kernel, places: Places, demands: Demands, seed: int, n_jobs: int | None
) -> Limited:
    """Shift a curved kernel's boundaries. The linear one gives compact groups if a limit binds."""
    is_flat = isinstance(kernel, LinearKernel)
    if is_flat and (plain := _plain_start(drawn, places, demands, seed)) and plain.forced > 0:
        return _compact(places, plain.labels, demands, seed)
    own = _number(draft_kernel(drawn, kernel, demands.k, seed, n_jobs), places, demands)
    if is_flat and demands.may_bind and own.forced > 0:
        return _compact(places, own.labels, demands, seed)
    return _shift(own, places, demands, seed)


def _plain_start(drawn: Sample, places: Places, demands: Demands, seed: int) -> _Numbered | None:
    """Return k-means, unless nothing is limited or some labels are known."""
    if not demands.may_bind or drawn.y is not None:
        return None
    some = thin(drawn, max(TUNING.least_rows, TUNING.rows_per_cluster * demands.k), seed)
    return _number(draft_k_means(some, demands.k, seed), places, demands)


def _number(draft: Draft, places: Places, demands: Demands) -> _Numbered:
    judged = places if demands.may_bind else Places.of(draft.rows)
    scorer = draft.fit(draft.labels)
    labels = Winners(scorer)(judged.points)
    order = np.arange(demands.k) if draft.is_numbered else demands.numbering(labels)
    labels = np.where(judged.pins >= 0, judged.pins, np.argsort(order)[labels])
    forced = demands.by_force(labels)[0].forced_share(labels)
    return _Numbered(draft, chain(scorer, Select(order)), order, labels, forced)


def _shift(own: _Numbered, places: Places, demands: Demands, seed: int) -> Limited:
    """Keep the clusters, and move only the rows that the limits force out."""
    method, labels = own.draft.method, own.labels
    if demands.loads is None:
        return Limited(_refit(own, demands) if own.forced else own.scorer, method)
    if own.forced:
        packer = Packer(demands.by_force(labels), places.pins, seed)
        labels = packer.pack(lambda rows: own.scorer(places.points[rows]))
    return Limited(own.scorer, method, labels=labels)


def _compact(places: Places, start: IntArray, demands: Demands, seed: int) -> Limited:
    limits, labels, prices = demands.by_force(start), None, None
    with stage("Forming compact groups"):
        if demands.loads is None:
            groups = find_groups(places, limits[0], start, seed)
            centres, prices = groups.centres, groups.relaxed.prices
        else:
            centres, labels = pack_groups(places, limits, start, seed)
    return Limited(centre_scores(centres), "compact groups within the limits", prices, labels)


def _refit(own: _Numbered, demands: Demands) -> Node:
    """Fit the boundary again to the labels that the size bounds give, a few times."""
    draft, order, labels, scorer = own.draft, own.order, own.draft.labels, own.scorer
    for _ in range(_REFITS):
        bounded = order[_bounded(scorer, draft.rows, demands)]
        if np.array_equal(bounded, labels) or len(np.unique(bounded)) < demands.k:
            break
        labels, scorer = bounded, chain(draft.fit(bounded), Select(order))
    return scorer


def _rebalance(own: _Numbered, rows: Description, demands: Demands) -> Node:
    """Move rows to the clusters whose random walks visit them most, so whole branches move."""
    draft, order, graph = own.draft, own.order, rows.graph
    labels: IntArray = np.argsort(order)[draft.labels]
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
