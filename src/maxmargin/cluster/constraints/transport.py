"""The transportation problem with many sources and few sinks, solved exactly in memory.

    maximise  Σᵢ scores[i, labels[i]]   subject to   lower[p] <= size of p <= upper[p]

The dual has one price for each cluster. Labels are optimal if each maximises score + price,
and a price is positive only at a lower bound and negative only at an upper bound.
"""

import heapq

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import Loop, helper
from maxmargin.cluster.constraints.bounds import SizeBounds

_COMPILE_FROM_STEPS = 40_000  # about as long in Python as loading the compiled loop


def solve_transport(
    scores: FloatArray, bounds: SizeBounds, prices: FloatArray
) -> tuple[IntArray, FloatArray, int]:
    """Return optimal labels, their prices and the count of paths, starting from any prices.

    `scores` is (n_rows, n_clusters), the labels are (n_rows,) and the prices (n_clusters,).
    """
    n_rows, k = scores.shape
    labels = np.argmax(scores + prices, axis=1)
    sizes = np.bincount(labels, minlength=k)
    quotas = quotas_at(prices, sizes, bounds)
    n_paths = count_misplaced(sizes, quotas)
    if n_paths == 0:
        return labels, prices, 0
    is_small = n_rows * k + n_paths * k * k < _COMPILE_FROM_STEPS and not _move_rows.loaded
    potentials = np.append(prices, 0.0)
    (_move_rows.interpreted if is_small else _move_rows)(
        np.require(scores, np.float64, ["C", "W"]),
        labels,
        potentials,
        np.append(sizes - quotas, quotas.sum() - n_rows),
        bounds.upper - quotas,
        quotas - bounds.lower,
    )
    prices = potentials[:k] - potentials[k]
    sizes = np.bincount(labels, minlength=k)
    # Rounding leaves traces of a price where there can be none.
    prices[(prices > 0) & (sizes > bounds.lower) | (prices < 0) & (sizes < bounds.upper)] = 0.0
    return labels, prices, n_paths


def quotas_at(prices: FloatArray, sizes: IntArray, bounds: SizeBounds) -> IntArray:
    """Return the sizes nearest to `sizes` at which these prices would be optimal."""
    free = np.clip(sizes, bounds.lower, bounds.upper)
    return np.where(prices > 0, bounds.lower, np.where(prices < 0, bounds.upper, free))


def count_misplaced(sizes: IntArray, quotas: IntArray) -> int:
    """Return the count of one-row paths that separate the sizes from an optimum."""
    return int(max(np.maximum(sizes - quotas, 0).sum(), np.maximum(quotas - sizes, 0).sum()))


def centre_prices(
    scores: FloatArray, labels: IntArray, prices: FloatArray, bounds: SizeBounds, reach: float
) -> FloatArray:
    """Move the prices, by at most `reach`, so that no row ties unless it must.

    The prices that keep the labels are a system of difference constraints. The shortest
    distances from any one node solve it, and their mean lies in its relative interior.
    """
    k = len(prices)
    sizes = np.bincount(labels, minlength=k)
    values = scores + prices
    room = np.full((k + 1, k + 1), reach)  # Node k holds the price 0 of an unbound cluster.
    np.minimum.at(room[:k, :k], labels, values[np.arange(len(labels)), labels, None] - values)
    room[:k, k] = np.where((sizes < bounds.upper) & (prices >= 0), prices, reach)
    room[k, :k] = np.where((sizes > bounds.lower) & (prices <= 0), -prices, reach)
    room = np.clip(room, 0.0, reach)
    np.fill_diagonal(room, 0.0)
    for via in range(k + 1):
        room = np.minimum(room, room[:, via, None] + room[via])
    change = room.mean(axis=0)
    return np.asarray(prices + (change[:k] - change[k]))


@Loop
def _move_rows(
    scores: FloatArray,
    labels: IntArray,
    potentials: FloatArray,
    excess: IntArray,
    can_grow: IntArray,
    can_shrink: IntArray,
) -> None:
    """Successive shortest paths over the clusters and a pool, node k, that trades their quotas.

    The arc from p to q moves the row of p that loses least by going to q. A heap for each pair
    keeps those rows in order, and drops a row that has left p when it comes to the top.
    """
    n_rows, k = scores.shape
    heaps = [[(np.inf, -1)] for _ in range(k * k)]
    for row in range(n_rows):
        _offer(heaps, scores, row, labels[row])
    costs = np.full((k + 1, k + 1), np.inf)
    for p in range(k):
        _refresh(costs, heaps, labels, p)
    parents = np.empty(k + 1, np.int64)
    for _ in range(np.maximum(excess, 0).sum()):
        for p in range(k):
            costs[p, k] = 0.0 if can_grow[p] > 0 else np.inf
            costs[k, p] = 0.0 if can_shrink[p] > 0 else np.inf
        q = _cheapest_path(costs, potentials, excess, parents)
        excess[q] += 1
        while parents[q] >= 0:  # Backwards, so that each arc moves the row that it priced.
            p = parents[q]
            if p == k or q == k:
                cluster, step = (p, 1) if q == k else (q, -1)
                can_grow[cluster] -= step
                can_shrink[cluster] += step
            else:
                row = heaps[p * k + q][0][1]
                labels[row] = q
                _offer(heaps, scores, row, q)
                _refresh(costs, heaps, labels, p)
                _refresh(costs, heaps, labels, q)
            q = p
        excess[q] -= 1


@helper
def _offer(heaps: list[list[tuple[float, int]]], scores: FloatArray, row: int, p: int) -> None:
    k = scores.shape[1]
    for q in range(k):
        if q != p:
            heapq.heappush(heaps[p * k + q], (scores[row, p] - scores[row, q], row))


@helper
def _refresh(
    costs: FloatArray, heaps: list[list[tuple[float, int]]], labels: IntArray, p: int
) -> None:
    k = len(costs) - 1
    for q in range(k):
        heap = heaps[p * k + q]
        while heap[0][1] >= 0 and labels[heap[0][1]] != p:
            heapq.heappop(heap)
        costs[p, q] = heap[0][0]


@helper
def _cheapest_path(
    costs: FloatArray, potentials: FloatArray, excess: IntArray, parents: IntArray
) -> int:
    """Run Dijkstra from every surplus to the nearest deficit, raise the prices and return it."""
    n_nodes = len(excess)
    distances = np.where(excess > 0, 0.0, np.inf)
    done = np.zeros(n_nodes, np.bool_)
    parents[:] = -1
    p = 0
    for _ in range(n_nodes):
        p = -1
        for q in range(n_nodes):
            if not done[q] and (p < 0 or distances[q] < distances[p]):
                p = q
        if excess[p] < 0:
            break
        done[p] = True
        for q in range(n_nodes):
            distance = distances[p] + max(costs[p, q] + potentials[p] - potentials[q], 0.0)
            if not done[q] and distance < distances[q]:
                distances[q], parents[q] = distance, p
    for q in range(n_nodes):
        potentials[q] += min(distances[q], distances[p])
    return p
