"""The transportation problem with many sources and few sinks, solved exactly in memory.

    maximise  Σᵢ scores[i, labels[i]]   subject to   lower[p] <= size of p <= upper[p]

Each row may join the clusters on its shortlist. The dual has one price for each cluster. Labels are
optimal if each maximises score + price, and a price is positive only at a lower bound and negative
only at an upper bound.
"""

import heapq
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import Loop, helper
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.shortlists import Shortlists

_COMPILE_FROM_STEPS = 150_000  # about as long in Python as loading the compiled loop


class Transport(NamedTuple):
    """Optimal labels, and the prices that prove them."""

    labels: IntArray  # (n_rows,)
    prices: FloatArray  # (n_clusters,)
    n_paths: int


def solve_transport(lists: Shortlists, bounds: SizeBounds, prices: FloatArray) -> Transport | None:
    """Solve from any prices. Return None if the shortlists leave no way to meet the bounds."""
    k, places = len(prices), lists.values(prices).argmax(axis=1)
    labels = lists.pick(places).astype(np.int64)
    sizes = np.bincount(labels, minlength=k)
    quotas = quotas_at(prices, sizes, bounds)
    n_paths = count_misplaced(sizes, quotas)
    if n_paths == 0:
        return Transport(labels, prices, 0)
    steps = lists.scores.size + n_paths * k * lists.scores.shape[1]
    potentials = np.append(prices, 0.0)
    excess = np.append(sizes - quotas, quotas.sum() - len(labels))
    _move_rows.for_steps(steps, _COMPILE_FROM_STEPS)(
        np.require(lists.clusters, np.int32, ["C", "W"]),
        np.require(lists.scores, np.float64, ["C", "W"]),
        labels,
        potentials,
        excess,
        np.array([bounds.upper - quotas, quotas - bounds.lower]),
    )
    if excess.any():
        return None
    prices = potentials[:k] - potentials[k]
    sizes = np.bincount(labels, minlength=k)
    # Rounding leaves traces of a price where there can be none.
    prices[(prices > 0) & (sizes > bounds.lower) | (prices < 0) & (sizes < bounds.upper)] = 0.0
    return Transport(labels, prices, n_paths)


def quotas_at(prices: FloatArray, sizes: IntArray, bounds: SizeBounds) -> IntArray:
    """Return the sizes nearest to `sizes` at which these prices would be optimal."""
    free = np.clip(sizes, bounds.lower, bounds.upper)
    return np.where(prices > 0, bounds.lower, np.where(prices < 0, bounds.upper, free))


def count_misplaced(sizes: IntArray, quotas: IntArray) -> int:
    """Return the count of one-row paths that separate the sizes from an optimum."""
    return int(max(np.maximum(sizes - quotas, 0).sum(), np.maximum(quotas - sizes, 0).sum()))


class _Arcs(NamedTuple):
    """The arc from p to q moves the row of p that loses least by going to q.

    The arcs that leave a cluster form a linked list. A heap for each keeps its rows in order, and
    drops a row that has left p when it comes to the top.
    """

    first: IntArray  # (n_clusters,); -1 ends a list
    following: list[int]
    targets: list[int]
    losses: list[float]
    heaps: list[list[tuple[float, int]]]


@Loop
def _move_rows(
    clusters: IntArray,
    scores: FloatArray,
    labels: IntArray,
    potentials: FloatArray,
    excess: IntArray,
    room: IntArray,
) -> None:
    """Successive shortest paths over the clusters and a pool, node k, that trades their quotas.

    `room` is (2, k): how far each quota can grow, and shrink. It stops if a surplus has no way out.
    """
    k = len(excess) - 1
    arcs = _Arcs(np.full(k, -1), [-1], [-1], [np.inf], [[(np.inf, -1)]])
    for row in range(len(labels)):
        _offer(arcs, clusters[row], scores[row], row, labels[row])
    parents, taken = np.empty(k + 1, np.int64), np.empty(k + 1, np.int64)
    while excess.max() > 0:
        for source in np.flatnonzero(excess > 0):
            q = _cheapest_path(arcs, room, potentials, excess, source, parents, taken)
            if q < 0:
                return
            excess[q] += 1
            excess[source] -= 1
            while q != source:  # Backwards, so that each arc moves the row that it priced.
                p = parents[q]
                if p == k or q == k:
                    cluster, step = (p, 1) if q == k else (q, -1)
                    room[0, cluster] -= step
                    room[1, cluster] += step
                else:
                    row = arcs.heaps[taken[q]][0][1]
                    labels[row] = q
                    _offer(arcs, clusters[row], scores[row], row, q)
                    _drop_leavers(arcs, labels, p)
                q = p


@helper
def _offer(arcs: _Arcs, clusters: IntArray, scores: FloatArray, row: int, p: int) -> None:
    """Put a row of p on the arcs to the other clusters of its shortlist."""
    first, following, targets, losses, heaps = arcs
    own = 0.0
    for place in range(len(clusters)):
        own = scores[place] if clusters[place] == p else own
    for place in range(len(clusters)):
        q, loss, arc = clusters[place], own - scores[place], first[p]
        if q == p:
            continue
        while arc >= 0 and targets[arc] != q:
            arc = following[arc]
        if arc < 0:
            following.append(first[p])
            targets.append(q)
            losses.append(np.inf)
            heaps.append([(np.inf, -1)])
            arc = first[p] = len(targets) - 1
        heapq.heappush(heaps[arc], (loss, row))
        losses[arc] = min(losses[arc], loss)


@helper
def _drop_leavers(arcs: _Arcs, labels: IntArray, p: int) -> None:
    first, following, _, losses, heaps = arcs
    arc = first[p]
    while arc >= 0:
        heap = heaps[arc]
        while heap[0][1] >= 0 and labels[heap[0][1]] != p:
            heapq.heappop(heap)
        losses[arc], arc = heap[0][0], following[arc]


@helper
def _cheapest_path(
    arcs: _Arcs,
    room: IntArray,
    potentials: FloatArray,
    excess: IntArray,
    source: int | np.integer,
    parents: IntArray,
    taken: IntArray,
) -> int:
    """Run Dijkstra to the nearest deficit, move the prices and return it, or -1 if there is none.

    Each node is reached from its parent, by the arc that it has `taken`.
    """
    first, following, targets, losses, _ = arcs
    k = len(excess) - 1
    distances, queue = np.full(k + 1, np.inf), [(0.0, int(source))]
    distances[source] = 0.0

    def reach(p: int, q: int, loss: float, arc: int) -> None:
        distance = distances[p] + max(loss + potentials[p] - potentials[q], 0.0)
        if distance < distances[q]:
            distances[q], parents[q], taken[q] = distance, p, arc
            heapq.heappush(queue, (distance, q))

    while queue:
        distance, p = heapq.heappop(queue)
        if distance > distances[p]:
            continue
        if excess[p] < 0:
            for q in range(k + 1):
                potentials[q] += min(distances[q] - distance, 0.0)
            return p
        if p == k:
            for q in range(k):
                if room[1, q] > 0:
                    reach(p, q, 0.0, -1)
            continue
        if room[0, p] > 0:
            reach(p, k, 0.0, -1)
        arc = first[p]
        while arc >= 0:
            reach(p, targets[arc], losses[arc], arc)
            arc = following[arc]
    return -1
