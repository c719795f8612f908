"""The generalised assignment problem, by simulated annealing.

    maximise  Σᵢ scores[i, labels[i]]   subject to   lower[r, p] <= total of r in p <= upper[r, p]

for each resource r, such as rows and load. It is NP-hard, so the result is only the best that was
seen. A move sends a row to another cluster, and often a row of that one onwards. Limits may be
broken on the way, at a penalty that rises for as long as they stay broken. With an `Adjacency`, a
row goes only to a cluster that it touches, and only if its own stays in one piece.
"""

import random
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.base.compiled import helper, in_place
from maxmargin.cluster.constraints.shortlists import Shortlists

# Sweeps from hot to cold, for each row and at most. Few rows settle early, and need many starts.
_CYCLE_PER_ROW, _LONGEST_CYCLE = 2, 400
_HOT, _COLD = 0.5, 0.005  # of a cluster's typical loss in a move
_RISE, _FALL = 1.15, 0.99  # of a penalty, in a sweep
_CHAIN_SHARE = 0.7  # of the moves, that send a second row onwards
_OVERTIME = 10  # times the sweeps of a cycle, that may follow it to mend the limits still broken
_MOST_SEARCHED = 200  # nodes, for a way around the one that leaves
_MOST_SURCHARGE = 1e9  # times a cluster's typical loss


class Resources(NamedTuple):
    """What the rows take of each resource, in units of about one row, and the limits on that."""

    amounts: FloatArray  # (n_rows, n_resources)
    lower: FloatArray  # (n_clusters, n_resources), as are the rest
    upper: FloatArray
    least_penalties: FloatArray  # for each unit beyond a limit


class Adjacency(NamedTuple):
    """A graph in CSR form, some of whose nodes are the rows. With no nodes there is no rule."""

    starts: IntArray
    neighbors: IntArray
    nodes: IntArray  # of each row
    owners: IntArray  # each node's cluster, which annealing overwrites
    queue: IntArray  # room for a search

    @classmethod
    def of(cls, *arrays: ArrayLike) -> "Adjacency":
        """Copy the first four fields, or with no arrays make the empty graph."""
        starts, neighbors, nodes, owners = (np.array(a, np.int64) for a in arrays or [()] * 4)
        return cls(starts, neighbors, nodes, owners, np.empty(_MOST_SEARCHED, np.int64))


def anneal(
    lists: Shortlists,
    labels: IntArray,
    resources: Resources,
    scales: FloatArray,
    n_sweeps: int,
    rng: np.random.Generator,
    adjacency: Adjacency | None = None,
) -> IntArray:
    """Return the best labels within the limits, or if none was seen, those that miss them least.

    `scales` holds each cluster's typical loss in a move.
    """
    places = (lists.clusters == labels[:, None]).argmax(axis=1)
    listers = np.argsort(lists.clusters, axis=None, kind="stable") // lists.clusters.shape[1]
    edges = np.append(0, np.bincount(lists.clusters.ravel(), minlength=len(scales)).cumsum())
    clusters, scores = np.array(lists.clusters, np.int32), np.array(lists.scores, np.float64)
    n_cycles = -(-n_sweeps // min(_CYCLE_PER_ROW * len(labels), _LONGEST_CYCLE))
    problem = listers, edges, resources, adjacency or Adjacency.of(), scales
    for _ in range(n_cycles):
        least = resources.least_penalties
        work = places.copy(), np.zeros(least.shape), least.copy(), np.zeros(len(scales), bool)
        seed = int(rng.integers(2**31))
        _cool(clusters, scores, places, *problem, *work, n_sweeps // n_cycles, seed)
    return lists.pick(places)


@in_place
def _cool(
    clusters: IntArray,
    scores: FloatArray,
    best: IntArray,
    listers: IntArray,
    edges: IntArray,
    resources: Resources,
    adjacency: Adjacency,
    scales: FloatArray,
    places: IntArray,
    totals: FloatArray,
    penalties: FloatArray,
    is_broken: BoolArray,
    n_sweeps: int,
    seed: int,
) -> None:
    """Start from `best`, each row's place on its list, and overwrite it with any better ones.

    The rows that list cluster q are `listers[edges[q] : edges[q + 1]]`. The arrays from
    `places` on are its working space.
    """
    random.seed(seed)  # This is Numba's own generator, of which each thread has one.
    (n_rows, length), has_rule = clusters.shape, len(adjacency.nodes) > 0
    gain, best_gain, least_missed = 0.0, 0.0, np.inf
    for i in range(len(adjacency.nodes)):
        adjacency.owners[adjacency.nodes[i]] = clusters[i, places[i]]
    for sweep in range(_OVERTIME * n_sweeps):
        _add_up(clusters, places, resources.amounts, totals)  # afresh, so no rounding builds up
        missed, n_broken = _adapt(resources, totals, scales, penalties, is_broken, sweep == 0)
        if missed < least_missed:
            _copy(places, best)
            least_missed, best_gain = missed, gain
        if sweep >= n_sweeps and n_broken == 0:
            break
        heat = _HOT * (_COLD / _HOT) ** min(sweep / n_sweeps, 1.0)
        for i in range(n_rows):
            to = (places[i] + 1 + int(random.random() * (length - 1))) % length
            p, q = clusters[i, places[i]], clusters[i, to]
            if sweep >= n_sweeps and not (is_broken[p] or is_broken[q]):
                continue
            if has_rule and not _touches(adjacency, i, q):
                continue
            rise, j, onward = scores[i, to] - scores[i, places[i]], -1, 0
            for _ in range(length * int(random.random() < _CHAIN_SHARE)):
                drawn = listers[edges[q] + int(random.random() * (edges[q + 1] - edges[q]))]
                if clusters[drawn, places[drawn]] == q:
                    j, onward = drawn, _onward(clusters, drawn, places[drawn], p, random.random())
                    break
            if has_rule and j >= 0 and not _touches(adjacency, j, clusters[j, onward]):
                j = -1
            cost, n_more = _shift(resources, penalties, totals, i, p, q)
            if j >= 0:
                rise += scores[j, onward] - scores[j, places[j]]
                further, n_further = _shift(resources, penalties, totals, j, q, clusters[j, onward])
                cost, n_more = cost + further, n_more + n_further
            if (
                cost > rise and cost - rise > -heat * scales[p] * np.log(1.0 - random.random())
            ) or (has_rule and not _hand_over(adjacency, i, q, j, clusters[j, onward])):
                if j >= 0:
                    _shift(resources, penalties, totals, j, clusters[j, onward], q)
                _shift(resources, penalties, totals, i, q, p)
                continue
            places[i], gain, n_broken = to, gain + rise, n_broken + n_more
            if j >= 0:
                places[j] = onward
            if n_broken == 0 and (least_missed > 0 or gain > best_gain):
                _copy(places, best)
                least_missed, best_gain = 0.0, gain


# The steps below use loops, which compile several times faster than operations on whole arrays.


@helper
def _miss(total: float, lower: float, upper: float) -> float:
    return max(total - upper, lower - total, 0.0)


@helper
def _shift(
    resources: Resources, penalties: FloatArray, totals: FloatArray, row: int, p: int, q: int
) -> tuple[float, int]:
    """Move a row's amounts. Return the rise in the penalty, and in the count of broken limits."""
    amounts, lower, upper, _ = resources
    cost, n_more = 0.0, 0
    for cluster, sign in ((p, -1.0), (q, 1.0)):
        for r in range(amounts.shape[1]):
            before = _miss(totals[cluster, r], lower[cluster, r], upper[cluster, r])
            totals[cluster, r] += sign * amounts[row, r]
            after = _miss(totals[cluster, r], lower[cluster, r], upper[cluster, r])
            cost += penalties[cluster, r] * (after - before)
            n_more += int(after > 0) - int(before > 0)
    return cost, n_more


@helper
def _adapt(
    resources: Resources,
    totals: FloatArray,
    scales: FloatArray,
    penalties: FloatArray,
    is_broken: BoolArray,
    is_first: bool,
) -> tuple[float, int]:
    """Raise the penalties of broken limits and lower the rest. Return their miss and count."""
    _, lower, upper, least = resources
    missed, n_broken = 0.0, 0
    for p in range(len(scales)):
        is_broken[p] = False
        for r in range(totals.shape[1]):
            miss = _miss(totals[p, r], lower[p, r], upper[p, r])
            surcharge = 1.0 if is_first else (penalties[p, r] - least[p, r]) / scales[p]
            surcharge *= _RISE if miss > 0 else _FALL
            penalties[p, r] = least[p, r] + scales[p] * min(max(surcharge, _COLD), _MOST_SURCHARGE)
            is_broken[p] |= miss > 0
            missed, n_broken = missed + miss, n_broken + int(miss > 0)
    return missed, n_broken


@helper
def _add_up(clusters: IntArray, places: IntArray, amounts: FloatArray, totals: FloatArray) -> None:
    totals.fill(0.0)
    for row in range(len(places)):
        for r in range(amounts.shape[1]):
            totals[clusters[row, places[row]], r] += amounts[row, r]


@helper
def _copy(source: IntArray, target: IntArray) -> None:
    for row in range(len(source)):
        target[row] = source[row]


@helper
def _touches(adjacency: Adjacency, row: int, cluster: int) -> bool:
    starts, neighbors, nodes, owners, _ = adjacency
    found = False
    for link in range(starts[nodes[row]], starts[nodes[row] + 1]):
        found |= owners[neighbors[link]] == cluster
    return found


@helper
def _hand_over(adjacency: Adjacency, i: int, q: int, j: int, onward: int) -> bool:
    """Give row i to q, and any row j onwards, unless that would break a cluster apart."""
    nodes, owners = adjacency.nodes, adjacency.owners
    if not _may_leave(adjacency, nodes[i]):
        return False
    p, owners[nodes[i]] = owners[nodes[i]], q
    if j < 0:
        return True
    if _touches(adjacency, j, onward) and _may_leave(adjacency, nodes[j]):
        owners[nodes[j]] = onward
        return True
    owners[nodes[i]] = p
    return False


@helper
def _may_leave(adjacency: Adjacency, node: int) -> bool:
    """Say whether a short search that avoids the node joins all its neighbours in its cluster.

    While the search lasts, a neighbour that it has yet to reach is -1, and a reached node -2.
    """
    starts, neighbors, _, owners, queue = adjacency
    p, n_wanted, n_queued, n_done = owners[node], -1, 0, 0
    owners[node] = -2
    for link in range(starts[node], starts[node + 1]):
        if owners[neighbors[link]] == p:
            owners[neighbors[link]], queue[0], n_queued = -1, neighbors[link], 1
            n_wanted += 1
    if n_queued:
        owners[queue[0]] = -2
    while n_wanted > 0 and n_done < n_queued:
        for link in range(starts[queue[n_done]], starts[queue[n_done] + 1]):
            other = neighbors[link]
            if (owners[other] == p or owners[other] == -1) and n_queued < len(queue):
                n_wanted -= int(owners[other] == -1)
                owners[other], queue[n_queued] = -2, other
                n_queued += 1
        n_done += 1
    for place in range(n_queued):
        owners[queue[place]] = p
    for link in range(starts[node], starts[node + 1]):
        if owners[neighbors[link]] == -1:
            owners[neighbors[link]] = p
    owners[node] = p
    return n_wanted == 0


@helper
def _onward(clusters: IntArray, row: int, place: int, p: int, chance: float) -> int:
    """Return where on its list an ousted row goes: half the time to p, which makes a swap."""
    length = len(clusters[row])
    for back in range(length if chance < 0.5 else 0):
        if clusters[row, back] == p:
            return back
    return (place + 1 + int(2 * chance % 1 * (length - 1))) % length
