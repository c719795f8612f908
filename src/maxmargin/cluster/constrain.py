"""From a candidate to one that meets the limits on sizes and loads.

Limits that the candidate nearly meets only shift its boundaries. Shifted far, a curved boundary
breaks a cluster into distant parts, so limits that must move many rows give compact groups instead.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, squared_norms
from maxmargin.base.progress import stage
from maxmargin.cluster.boundaries import CENTRES
from maxmargin.cluster.candidates import Candidate
from maxmargin.cluster.constraints.assignment import assign_rows, shuffle_rows
from maxmargin.cluster.constraints.compact.points import WeightedPoints
from maxmargin.cluster.constraints.compact.search import find_groups, pack_groups
from maxmargin.cluster.constraints.compact.tuning import TUNING as COMPACT
from maxmargin.cluster.constraints.packing import Packer
from maxmargin.cluster.constraints.previous import add_loyalty
from maxmargin.cluster.constraints.record import Constraints
from maxmargin.cluster.constraints.relaxation import Scorer, in_tiles
from maxmargin.cluster.geometry.k_means import k_means
from maxmargin.cluster.geometry.record import Geometry, fills
from maxmargin.cluster.recipes import Recipe
from maxmargin.cluster.select import cost_of
from maxmargin.cluster.tuning import TUNING
from maxmargin.rows.sampling import Sample, thin
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import chain, plus
from maxmargin.scoring.nodes import Chain, Node, Select
from maxmargin.scoring.winners import Winners

_REFITS = 3
_PRICING_ROWS = 2000  # or 50 for each cluster


class _Numbered(NamedTuple):
    """A candidate whose clusters are renumbered, so that cluster i is to meet the i-th limit."""

    scorer: Node
    order: IntArray  # the candidate's cluster for each number
    labels: IntArray  # of the rows on which limits are judged
    forced: float  # the share of those rows, or of their load, that the limits would move


@dataclass(frozen=True)
class Constrainer:
    """One fit's limits. They are judged on the drawn rows, or on all if there are loads."""

    given: Constraints
    source: RowSource
    prepare: Node  # from the source's rows to the geometry's
    geometry: Geometry
    recipe: Recipe

    def k_means_if_limits_decide(self) -> Candidate | None:
        """Return k-means if the limits would replace any clusters, which saves the search."""
        geometry, k = self.geometry, self.given.k
        is_worth_trying = self.recipe.is_planar and k > TUNING.most_shapes
        is_worth_trying |= self.recipe.forced_share == 0
        if not (is_worth_trying and self.given.may_bind) or geometry.drawn.y is not None:
            return None
        size = max(TUNING.least_rows, TUNING.rows_per_cluster * k)
        rows = thin(geometry.drawn_points, size, geometry.seed)
        labels = k_means(rows.X, rows.shares, k, geometry.seed)
        start = Candidate("k-means", rows, labels, k, CENTRES)
        return start if self._number(start).forced > self.recipe.forced_share else None

    def apply(self, candidate: Candidate) -> Candidate:
        """Shift the boundaries if the limits move few rows, or else form compact groups."""
        own, recipe, constraints = self._number(candidate), self.recipe, self._constraints
        # Clusters that are compact already lose nothing by being formed again within the limits.
        tolerated = 0.0 if candidate.is_compact and recipe.forced_share < 1 else recipe.forced_share
        if own.forced <= tolerated or not constraints.may_bind:
            return self._shift(candidate, own)
        compact = self._compact(own.labels, candidate.k)
        is_plain = candidate.is_compact or recipe.is_planar or recipe.forced_share == 0
        is_bound = candidate.fixed_labels is not None or constraints.loads is not None
        if is_plain or is_bound or own.forced > TUNING.most_forced_share:
            return compact
        # In many dimensions, clusters on the graph may still be far better than compact ones.
        move = self._rebalance if candidate.k <= TUNING.most_shapes else self._refit
        moved = candidate.with_scorer(move(candidate, own))
        points = replace(candidate.rows, X=self.geometry.points)
        own_cost = cost_of(self.geometry, self._bounded(moved.scorer, candidate.rows), candidate.k)
        compact_cost = cost_of(self.geometry, self._bounded(compact.scorer, points), candidate.k)
        return moved if own_cost < TUNING.own_threshold * compact_cost else compact

    def keep(self, candidate: Candidate) -> Candidate:
        """Pack any loads into the clusters of an update or of depots. Prices meet sizes later."""
        if self.given.loads is None:
            return candidate
        rows = self._rows_for(candidate)

        def score(some: IntArray) -> FloatArray:
            scores = candidate.scorer(rows.points[some])
            return add_loyalty(scores, rows.fixed_labels[some], candidate.loyalty)

        every, fixed = np.arange(len(rows.weights)), rows.fixed_labels.clip(-1)
        best = [score(some).argmax(axis=1) for some in in_tiles(every, candidate.k)]
        labels = np.where(fixed >= 0, fixed, np.concatenate(best))
        return replace(candidate, assigned=self._pack(score, labels, fixed))

    def _pack(self, score: Scorer, labels: IntArray, fixed: IntArray) -> IntArray:
        """Repack the shuffled rows if their labels break a limit. Return labels in source order."""
        limits = self._constraints.tightest_first(labels)
        if limits[0].forced_share(labels):
            labels = Packer(limits, fixed, self.geometry.seed).pack(score)
        return labels[self._shuffle[1]]

    @cached_property
    def _shuffle(self) -> tuple[IntArray, IntArray]:
        """A random order in which loads are packed, and its inverse."""
        return shuffle_rows(self.source.n_rows, self.geometry.seed)

    @cached_property
    def _constraints(self) -> Constraints:
        """The given constraints, with any loads in the shuffled order."""
        if (loads := self.given.loads) is None:
            return self.given
        return replace(self.given, loads=replace(loads, amounts=loads.amounts[self._shuffle[0]]))

    @cached_property
    def _points(self) -> WeightedPoints:
        return self._gather(self.geometry.embed, self.geometry.drawn_points)

    def _rows_for(self, candidate: Candidate) -> WeightedPoints:
        is_raw = candidate.boundary.reads_columns
        return self._gather(Chain(), self.geometry.drawn) if is_raw else self._points

    def _gather(self, embed: Node, drawn: Sample) -> WeightedPoints:
        """Return the drawn rows, or with loads all the rows, shuffled. Extreme ones weigh 0."""
        if self.given.loads is None:
            return WeightedPoints.of(drawn)
        points, rows = self.source.map_rows(chain(self.prepare, embed)), self.source.targets
        is_usual = squared_norms(points) <= TUNING.extreme_reach**2 * squared_norms(drawn.X).max()
        fixed = np.full(len(rows), -1) if rows.y is None else rows.y
        return WeightedPoints(points, rows.weights() * is_usual, fixed).select(self._shuffle[0])

    def _number(self, candidate: Candidate) -> _Numbered:
        constraints = self._constraints
        if constraints.may_bind:
            judged = self._rows_for(candidate)
        else:
            judged = WeightedPoints.of(candidate.rows)
        labels = Winners(candidate.scorer)(judged.points)
        is_numbered = candidate.fixed_labels is not None
        order = np.arange(candidate.k) if is_numbered else constraints.numbering(labels)
        labels = np.where(judged.fixed_labels >= 0, judged.fixed_labels, np.argsort(order)[labels])
        forced = constraints.tightest_first(labels)[0].forced_share(labels)
        return _Numbered(chain(candidate.scorer, Select(order)), order, labels, forced)

    def _shift(self, candidate: Candidate, own: _Numbered) -> Candidate:
        """Keep the clusters, and move only the rows that the limits force out."""
        if self.given.loads is None:
            return candidate.with_scorer(self._refit(candidate, own) if own.forced else own.scorer)
        rows = self._rows_for(candidate)
        labels = self._pack(lambda i: own.scorer(rows.points[i]), own.labels, rows.fixed_labels)
        return replace(candidate.with_scorer(own.scorer), assigned=labels)

    def _compact(self, start: IntArray, k: int) -> Candidate:
        limits, seed = self._constraints.tightest_first(start), self.geometry.seed
        with stage("Forming compact groups"):
            points = self._points
            if self.given.loads is None:
                groups = find_groups(points, limits[0], start, seed)
                centres, prices, assigned = groups.centres, groups.relaxed.prices, None
            else:
                packer = Packer(limits, points.fixed_labels, seed)
                centres, labels = pack_groups(points, packer, start, seed, COMPACT.load_effort)
                prices, assigned = None, labels[self._shuffle[1]]
        rows = Sample(centres, np.ones(k), np.ones(k, np.intp))  # Each centre is its own cluster.
        name = "compact groups within the limits"
        return Candidate(name, rows, np.arange(k), k, CENTRES, prices=prices, assigned=assigned)

    def _refit(self, candidate: Candidate, own: _Numbered) -> Node:
        """Fit the boundary again to the labels that the size bounds give, a few times."""
        labels, scorer = candidate.labels, own.scorer
        for _ in range(_REFITS):
            bounded = own.order[self._bounded(scorer, candidate.rows)]
            if np.array_equal(bounded, labels) or not fills(bounded, candidate.k):
                break
            labels, scorer = bounded, chain(candidate.fit(bounded), Select(own.order))
        return scorer

    def _rebalance(self, candidate: Candidate, own: _Numbered) -> Node:
        """Move rows to the clusters whose random walks visit them most, so whole branches move."""
        graph, k = self.geometry.graph, candidate.k
        labels: IntArray = np.argsort(own.order)[candidate.labels]
        for _ in range(TUNING.balance_rounds):
            visits = graph.visit(np.eye(k)[labels] * graph.degrees[:, None], TUNING.balance_steps)
            moved = self._bounded(Chain(), replace(candidate.rows, X=visits))
            labels = moved if fills(moved, k) else labels
        return chain(candidate.fit(own.order[labels]), Select(own.order))

    def _bounded(self, scorer: Node, rows: Sample) -> IntArray:
        """Find the prices that meet the size bounds on a subsample, and label all these rows."""
        drawn = np.repeat(np.arange(len(rows)), rows.counts)
        drawn = drawn[:: max(1, len(drawn) // max(_PRICING_ROWS, 50 * self.given.k))]
        bounds = self.given.bounds.rescale(self.given.n_rows, len(drawn))
        prices = assign_rows(ArraySource(rows.X[drawn], n_jobs=1), scorer, bounds).prices
        return Winners(plus(scorer, prices))(rows.X)
