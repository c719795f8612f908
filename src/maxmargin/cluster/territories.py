"""Territories: groups of places that are connected, lie around depots, or stay near a former plan.

A place's squared distance from its centre counts by its load, as in Hess's model. The
transportation problem then gives convex cells, and annealing puts whole places in them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import spatial

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.errors import warn_of_rows
from maxmargin.cluster.constraints.compact.connected import ConnectedPacker, join_strays
from maxmargin.cluster.constraints.compact.places import Places, find_detached
from maxmargin.cluster.constraints.compact.points import WeightedPoints
from maxmargin.cluster.constraints.compact.search import pack_groups
from maxmargin.cluster.constraints.compact.tuning import TUNING
from maxmargin.cluster.constraints.limits import Limit
from maxmargin.cluster.constraints.packing import Packer, PackingError
from maxmargin.cluster.constraints.record import Constraints
from maxmargin.cluster.constraints.relaxation import Scorer, in_tiles
from maxmargin.scoring.pairwise import NearestMember


@dataclass(frozen=True)
class Task:
    """What is to be divided. The arrays have an entry for each row."""

    X: FloatArray
    constraints: Constraints
    weights: FloatArray  # of the rows' distances
    fixed_labels: IntArray
    start: IntArray  # without regard to limits, or in an update the previous groups, with -1s
    is_update: bool
    is_connected: bool
    depots: FloatArray | None
    seed: int


def plan_territories(task: Task, places: Places, positions: IntArray) -> IntArray:
    """Return each row's group, within the limits. Warn of the `positions` of any detached rows."""
    labels = _plan(task, places)
    if not task.is_connected:
        return labels
    if not np.array_equal(_site_labels(places, labels)[places.sites], labels):
        places = places.jittered()  # The plan has split the rows of some site.
    weights = np.asarray(np.bincount(places.sites, task.weights), float)
    is_detached = find_detached(places.graph, _site_labels(places, labels), weights)[places.sites]
    if is_detached.any():
        share = task.weights[is_detached].sum() / task.weights.sum()
        warn_of_rows(
            "No plan was found that keeps every group in one piece within the limits. These "
            f"rows, with {share:.1%} of the load, are detached from their groups:",
            positions[is_detached],
        )
    return labels


def _plan(task: Task, places: Places) -> IntArray:
    """Connect the groups by firm links, or else by any links, or else by splitting shared sites.

    If all that fails, meet only the limits, and stay near the last plan that was tried.
    """
    failed = None
    for sites in _site_layouts(task, places):
        graphs = [sites.firm_graph, sites.graph] if task.is_connected else [None]
        summed = _Sites.of(task, sites)
        for graph in graphs:
            try:
                return summed.divide(graph)[sites.sites]
            except PackingError as error:
                failed, failure = error.labels[sites.sites], error
    if not task.is_connected or failed is None:
        raise failure
    return _Sites.of(replace(task, start=failed, is_update=True), places.jittered()).divide(None)


def _site_layouts(task: Task, places: Places) -> Iterator[Places]:
    """Yield one site for each place, unless known labels split one. Then one for each row."""
    known = np.unique(np.c_[places.sites, task.fixed_labels][task.fixed_labels >= 0], axis=0)
    if len(np.unique(known[:, 0])) == len(known):
        yield places
    if len(places.flat) < len(places.sites):
        yield places.jittered()


def _site_labels(places: Places, labels: IntArray) -> IntArray:
    """Return the highest label among each site's rows."""
    highest = np.full(len(places.flat), -1)
    np.maximum.at(highest, places.sites, labels)
    return highest


@dataclass(frozen=True)
class _Sites:
    """A task whose rows are added up at their sites."""

    task: Task
    weighted: WeightedPoints
    limits: list[Limit]  # the one that binds most comes first
    start: IntArray
    depots: FloatArray | None

    @classmethod
    def of(cls, task: Task, places: Places) -> "_Sites":
        def total(values: FloatArray) -> FloatArray:
            return np.asarray(np.bincount(places.sites, values), float)

        # A place with no load still belongs with its neighbours.
        weights = total(task.weights + TUNING.least_load * (task.weights.mean() or 1.0))
        points, origin = np.empty((len(places.flat), task.X.shape[1])), task.X.mean(axis=0)
        points[places.sites] = task.X - origin
        unit = np.abs(points).max() or 1.0
        depots = None if task.depots is None else (task.depots - origin) / unit
        start, fixed = _site_labels(places, task.start), _site_labels(places, task.fixed_labels)
        limits = task.constraints.tightest_first(task.start)
        if not any(limit.forced_share(task.start) for limit in limits):
            limits = task.constraints.limits(len(task.start))
        limits = [replace(limit, amounts=total(limit.amounts)) for limit in limits]
        has_loads = task.constraints.loads is not None
        weighted = WeightedPoints(points / unit, weights / weights.mean(), fixed, has_loads)
        return cls(task, weighted, limits, np.where(fixed >= 0, fixed, start), depots)

    def divide(self, graph: Matrix | None) -> IntArray:
        """Return each site's group, or raise a `PackingError`."""
        task, weighted = self.task, self.weighted
        if task.is_update or not task.constraints.may_bind:
            return self._repair(graph)
        if self.depots is not None:
            return self._improve(self._packer(graph, task.seed), weighted.scorer(self.depots), None)
        plans, effort = [], TUNING.territory_effort
        n_starts = int(np.clip(TUNING.territory_rows // len(self.start), 1, TUNING.most_starts))
        for seed in np.random.default_rng(task.seed).integers(2**31, size=n_starts).tolist():
            packer = self._packer(graph, seed)
            try:
                centres, labels = pack_groups(weighted, packer, self.start, seed, effort)
                plans.append((weighted.squares(labels, centres).sum(), labels))
            except PackingError:
                if not plans:
                    raise
        return min(plans, key=lambda plan: plan[0])[1]

    def _packer(self, graph: Matrix | None, seed: int) -> Packer:
        given = self.limits, self.weighted.fixed_labels, seed
        return Packer(*given) if graph is None else ConnectedPacker(*given, graph)

    def _repair(self, graph: Matrix | None) -> IntArray:
        """Change the start as little as connectedness and the limits allow."""
        weighted, previous, k = self.weighted, self.start, self.task.constraints.k
        points, old = weighted.points, np.flatnonzero(previous >= 0)
        labels = previous[old[spatial.KDTree(points[old]).query(points)[1]]]
        labels[old] = previous[old]
        if graph is not None:
            labels = join_strays(graph, labels, weighted.weights, weighted.fixed_labels)
        if not any(limit.forced_share(labels) for limit in self.limits):
            return np.asarray(labels)
        centres = weighted.means(labels, np.zeros((k, points.shape[1])))
        mean_square = weighted.squares(labels, centres).sum() / weighted.weights.sum() or 1.0
        loyalties = TUNING.loyalty * mean_square * (weighted.weights + TUNING.row_loyalty)
        centres = centres if self.depots is None else self.depots
        nearness = replace(weighted, scales_costs=True).scorer(centres)

        def score(rows: IntArray) -> FloatArray:
            is_previous = previous[rows, None] == np.arange(k)
            return np.asarray(nearness(rows) + loyalties[rows, None] * is_previous)

        try:
            return self._improve(self._packer(graph, self.task.seed), score, labels)
        except PackingError:  # The former plan is too far from the limits to be moved step by step.
            return self._improve(self._packer(graph, self.task.seed), score, None)

    def _improve(self, packer: Packer, score: Scorer, labels: IntArray | None) -> IntArray:
        """Anneal again for as long as that gains, since each time frees other rows."""
        parts, last = in_tiles(np.arange(len(self.start)), self.task.constraints.k), -np.inf
        for _ in range(TUNING.load_rounds):
            labels = packer.pack(score, labels)
            total = sum(score(rows)[np.arange(len(rows)), labels[rows]].sum() for rows in parts)
            if total <= last:
                break
            last = total
        assert labels is not None
        return labels


def nearest_place(X: FloatArray, places: Places, labels: IntArray, k: int) -> NearestMember:
    """Return the node that gives a place the group of the nearest fitted one.

    It keeps the sites on a border, and any others that those would mislabel. A group with no rows
    gets a site far from all.
    """
    rows = np.unique(places.sites, return_index=True)[1]
    points, own = np.asarray(X[rows], np.float64), labels[rows]
    is_kept = places.on_borders(own)
    is_kept[np.unique(own, return_index=True)[1]] = True
    while True:  # Each round keeps more sites.
        nearest = spatial.KDTree(points[is_kept]).query(points)[1]
        is_missed = (own[is_kept][nearest] != own) & ~is_kept
        if not is_missed.any():
            break
        is_kept |= is_missed
    empty = np.setdiff1d(np.arange(k), own)
    far = points.max(axis=0) + 1e6 * (np.ptp(points, axis=0).max() or 1.0)
    members = np.vstack([points[is_kept], *[far] * len(empty)])
    return NearestMember(np.append(own[is_kept], empty), members)
