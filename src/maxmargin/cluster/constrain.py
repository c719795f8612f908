"""From a candidate to one that meets the limits on sizes and loads.

Limits that the candidate nearly meets only shift its boundaries. Shifted far, a curved boundary
breaks a cluster into distant parts, so limits that must move many rows give compact groups instead.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, squared_norms, tiles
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
    """How a candidate stands to the limits, once its clusters have their numbers."""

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
        start = Candidate(
            "k-means", rows, k_means(rows.X, rows.shares, k, geometry.seed), k, CENTRES
        )
        return start if self._number(start).forced > self.recipe.forced_share else None

    def apply(self, candidate: Candidate) -> Candidate:
        """Number the clusters as the limits are. Keep them if those allow, or find compact ones."""
        own, recipe, constraints = self._number(candidate), self.recipe, self._constraints
        is_free = candidate.is_compact and recipe.forced_share < 1  # Compact groups lose nothing.
        if own.forced <= (0.0 if is_free else recipe.forced_share) or not constraints.may_bind:
            return self._shift(candidate, own)
        compact = self._compact(own.labels, candidate.k)
        is_plain = candidate.is_compact or recipe.is_planar or recipe.forced_share == 0
        is_bound = candidate.fixed_labels is not None or constraints.loads is not None
        if is_plain or is_bound or own.forced > TUNING.most_forced_share:
            return compact
        # In many dimensions, clusters on the graph may still be far better than compact ones.
        is_few = candidate.k <= TUNING.most_shapes
        moved = candidate.with_scorer((self._rebalance if is_few else self._refit)(candidate, own))
        points = replace(candidate.rows, X=self.geometry.points)
        own_cost, compact_cost = (
            cost_of(self.geometry, self._bounded(each.scorer, rows), candidate.k)
            for each, rows in ((moved, candidate.rows), (compact, points))
        )
        return moved if own_cost < TUNING.own_threshold * compact_cost else compact

    def keep(self, candidate: Candidate) -> Candidate:
        """Keep the clusters of an update or of depots. Sizes are met later, by prices."""
        if self.given.loads is None:
            return candidate
        rows = self._rows_for(candidate)

        def score(some: IntArray) -> FloatArray:
            scores = candidate.scorer(rows.points[some])
            return add_loyalty(scores, rows.fixed_labels[some], candidate.loyalty)

        every, fixed = np.arange(len(rows.weights)), rows.fixed_labels.clip(-1)
        best = [score(every[tile]).argmax(axis=1) for tile in tiles(len(every), candidate.k)]
        labels = np.where(fixed >= 0, fixed, np.concatenate(best))
        if (limits := self._constraints.by_force(labels))[0].forced_share(labels):
            labels = Packer(limits, fixed, self.geometry.seed).pack(score)
        return replace(candidate, assigned=labels[self._shuffle[1]])

    @cached_property
    def _shuffle(self) -> tuple[IntArray, IntArray]:
        """A random order in which loads are packed, and its inverse."""
        return shuffle_rows(
            0 if self.given.loads is None else self.source.n_rows, self.geometry.seed
        )

    @cached_property
    def _constraints(self) -> Constraints:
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
        """With loads, take all the rows. An extreme one gets no weight in its group's mean."""
        if self.given.loads is None:
            return WeightedPoints.of(drawn)
        points, rows = self.source.map_rows(chain(self.prepare, embed)), self.source.targets
        is_usual = squared_norms(points) <= TUNING.extreme_reach**2 * squared_norms(drawn.X).max()
        fixed = np.full(len(rows), -1) if rows.y is None else rows.y
        return WeightedPoints(points, rows.weights() * is_usual, fixed).select(self._shuffle[0])

    def _number(self, candidate: Candidate) -> _Numbered:
        constraints = self._constraints
        judged = (
            self._rows_for(candidate) if constraints.may_bind else WeightedPoints.of(candidate.rows)
        )
        labels = Winners(candidate.scorer)(judged.points)
        is_numbered = candidate.fixed_labels is not None
        order = np.arange(candidate.k) if is_numbered else constraints.numbering(labels)
        labels = np.where(judged.fixed_labels >= 0, judged.fixed_labels, np.argsort(order)[labels])
        forced = constraints.by_force(labels)[0].forced_share(labels)
        return _Numbered(chain(candidate.scorer, Select(order)), order, labels, forced)

    def _shift(self, candidate: Candidate, own: _Numbered) -> Candidate:
        """Keep the clusters, and move only the rows that the limits force out."""
        if self.given.loads is None:
            return candidate.with_scorer(self._refit(candidate, own) if own.forced else own.scorer)
        labels, rows = own.labels, self._rows_for(candidate)
        if own.forced:
            packer = Packer(
                self._constraints.by_force(labels), rows.fixed_labels, self.geometry.seed
            )
            labels = packer.pack(lambda some: own.scorer(rows.points[some]))
        return replace(candidate.with_scorer(own.scorer), assigned=labels[self._shuffle[1]])

    def _compact(self, start: IntArray, k: int) -> Candidate:
        limits, seed, prices, assigned = (
            self._constraints.by_force(start),
            self.geometry.seed,
            None,
            None,
        )
        with stage("Forming compact groups"):
            if self.given.loads is None:
                groups = find_groups(self._points, limits[0], start, seed)
                centres, prices = groups.centres, groups.relaxed.prices
            else:
                packer = Packer(limits, self._points.fixed_labels, seed)
                centres, labels = pack_groups(
                    self._points, packer, start, seed, COMPACT.load_effort
                )
                assigned = labels[self._shuffle[1]]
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
        """Label the rows at the prices that bring some of them within the size bounds."""
        drawn = np.repeat(np.arange(len(rows)), rows.counts)
        drawn = drawn[:: max(1, len(drawn) // max(_PRICING_ROWS, 50 * self.given.k))]
        bounds = self.given.bounds.rescale(self.given.n_rows, len(drawn))
        prices = assign_rows(ArraySource(rows.X[drawn], n_jobs=1), scorer, bounds).prices
        return Winners(plus(scorer, prices))(rows.X)
