"""The transportation problem with many sources and few sinks, solved exactly in memory.

    maximise  Σᵢ scores[i, labels[i]]   subject to   lower[p] <= size of p <= upper[p]

Each row may join the clusters on its shortlist. The dual has one price for each cluster. Labels are
optimal if each maximises score + price, and a price is positive only at a lower bound and negative
only at an upper bound.
"""

from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import helper, in_place
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.heaps import Heaps, meld, remove
from maxmargin.cluster.constraints.shortlists import Shortlists

_COMPILE_FROM_STEPS = 80_000  # about as long in Python as loading the compiled loop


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
    room = np.concatenate([bounds.upper - quotas, quotas - bounds.lower]).astype(np.int64)
    _move_rows.for_steps(steps, _COMPILE_FROM_STEPS)(
        np.require(lists.clusters, np.int32, ["C", "W"]),
        np.require(lists.scores, np.float64, ["C", "W"]),
        labels,
        potentials,
        excess,
        room,
        *_start_arcs(room, min(k * k, lists.scores.size * lists.scores.shape[1])),
        *Heaps.of(lists.scores.size + k + 1),
        np.empty((k + 1, 2), np.int64),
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


# The graph's nodes are the clusters and a pool, node k, that trades their quotas. The arc from p to
# q moves the row of p that loses least by going to q. So each arc has a heap of its rows, in which
# a row's entry is row × the shortlists' length + q's place on its list.
# These are the columns of the table of arcs. Those that leave a node form a linked list.
_TARGET, _NEXT, _HEAP = range(3)


def _start_arcs(room: IntArray, most: int) -> tuple[IntArray, FloatArray, IntArray]:
    """Return the table of arcs, their losses, and each node's first arc followed by their count.

    Arc p leads from p to the pool, and arc k + q from the pool to q. `room` says how often each of
    those can be used. There is space for `most` others.
    """
    k = len(room) // 2
    arcs, losses = np.empty((2 * k + most, 3), np.int64), np.empty(2 * k + most)
    arcs[:k], losses[: 2 * k] = (k, -1, -1), np.where(room > 0, 0.0, np.inf)
    arcs[k : 2 * k, _TARGET], arcs[k : 2 * k, _NEXT] = np.arange(k), [*range(k + 1, 2 * k), -1]
    return arcs, losses, np.append(np.arange(k + 1, dtype=np.int64), 2 * k)


@in_place
def _move_rows(
    clusters: IntArray,
    scores: FloatArray,
    labels: IntArray,
    potentials: FloatArray,
    excess: IntArray,
    room: IntArray,
    arcs: IntArray,
    losses: FloatArray,
    firsts: IntArray,
    keys: FloatArray,
    links: IntArray,
    steps: IntArray,
) -> None:
    """Send each surplus along successive shortest paths. Stop if one has no way out."""
    k, is_left = len(excess) - 1, True
    for row in range(len(labels)):
        _place(clusters, scores, arcs, losses, firsts, keys, links, row, -1, labels[row])
    while is_left:
        is_left = False
        for source in range(k + 1):
            if excess[source] <= 0:
                continue
            q = _cheapest_path(potentials, excess, arcs, losses, firsts, keys, links, steps, source)
            if q < 0:
                return
            excess[q] += 1
            excess[source] -= 1
            is_left = is_left or excess[source] > 0
            while q != source:  # Backwards, so that each arc moves the row that it priced.
                p, arc = steps[q, 0], steps[q, 1]
                if arc < 2 * k:
                    back = (arc + k) % (2 * k)
                    room[arc], room[back] = room[arc] - 1, room[back] + 1
                    losses[arc] = 0.0 if room[arc] > 0 else np.inf
                    losses[back] = 0.0 if room[back] > 0 else np.inf
                else:
                    row = arcs[arc, _HEAP] // clusters.shape[1]
                    _place(clusters, scores, arcs, losses, firsts, keys, links, row, p, q)
                    labels[row] = q
                q = p


@helper
def _place(
    clusters: IntArray,
    scores: FloatArray,
    arcs: IntArray,
    losses: FloatArray,
    firsts: IntArray,
    keys: FloatArray,
    links: IntArray,
    row: int,
    old: int,
    new: int,
) -> None:
    """Take a row off the arcs that leave its old cluster, if any, and put it on the new one's."""
    length, own = clusters.shape[1], 0.0
    for place in range(length):
        own = scores[row, place] if clusters[row, place] == new else own
    for turn in range(length * (old < 0), 2 * length):
        p, place = (old, turn) if turn < length else (new, turn - length)
        q, arc, entry = clusters[row, place], firsts[p], row * length + place
        if q == p:
            continue
        while arc >= 0 and arcs[arc, _TARGET] != q:
            arc = arcs[arc, _NEXT]
        if arc < 0:
            arc = firsts[-1]
            arcs[arc, _TARGET], arcs[arc, _NEXT], arcs[arc, _HEAP] = q, firsts[p], -1
            firsts[p], firsts[-1] = arc, arc + 1
        if turn < length:
            top = remove(keys, links, arcs[arc, _HEAP], entry)
        else:
            keys[entry] = own - scores[row, place]
            top = meld(keys, links, arcs[arc, _HEAP], entry)
        arcs[arc, _HEAP], losses[arc] = top, keys[top] if top >= 0 else np.inf


@helper
def _cheapest_path(
    potentials: FloatArray,
    excess: IntArray,
    arcs: IntArray,
    losses: FloatArray,
    firsts: IntArray,
    keys: FloatArray,
    links: IntArray,
    steps: IntArray,
    source: int,
) -> int:
    """Run Dijkstra to the nearest deficit, move the prices and return it, or -1 if there is none.

    The last entries of the heaps are the nodes, with their distances as keys. `steps` gets the node
    and the arc by which each is reached.
    """
    start = len(keys) - len(excess)
    for entry in range(start, len(keys)):
        keys[entry], links[entry, 0] = np.inf, -1
    queue, keys[start + source] = start + source, 0.0
    while queue >= 0:
        p, distance = queue - start, keys[queue]
        if excess[p] < 0:
            for q in range(len(excess)):
                potentials[q] += min(keys[start + q] - distance, 0.0)
            return p
        queue, arc = remove(keys, links, queue, queue), firsts[p]
        while arc >= 0:
            q = arcs[arc, _TARGET]
            further = distance + max(losses[arc] + potentials[p] - potentials[q], 0.0)
            if further < keys[start + q]:
                if keys[start + q] < np.inf:
                    queue = remove(keys, links, queue, start + q)
                keys[start + q], steps[q, 0], steps[q, 1] = further, p, arc
                queue = meld(keys, links, queue, start + q)
            arc = arcs[arc, _NEXT]
    return -1
