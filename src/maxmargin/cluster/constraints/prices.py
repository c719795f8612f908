"""From optimal labels to prices by which `predict` gives those labels, one row at a time."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.shortlists import Shortlists
from maxmargin.cluster.constraints.transport import Transport, solve_transport
from maxmargin.optimize.convergence import Convergence

_MOST_UNITING_ROUNDS = 40


@dataclass(frozen=True)
class Assignment:
    """Labels, and the dual prices that show them to be optimal."""

    labels: IntArray  # (n_rows,); for rows that are not in memory, perhaps a lazy array
    prices: FloatArray  # (n_clusters,); labels == argmax(scores + prices), ties aside
    n_tied: int  # rows that the bounds took from a cluster that suits them exactly as well
    convergence: Convergence  # n_iter counts paths; gap is the duality gap, in score units


def settle_prices(
    lists: Shortlists, bounds: SizeBounds, solved: Transport, reach: float, keep_ties_whole: bool
) -> Assignment:
    """Move the prices away from ties by at most `reach`, and count the rows that still tie."""
    labels, prices, n_paths = solved
    dual = lists.values(prices).max(axis=1).sum()
    dual -= prices @ np.where(prices > 0, bounds.lower, bounds.upper)
    reach = min(reach, float(np.median(np.ptp(lists.scores, axis=1))))

    def centred(labels: IntArray, prices: FloatArray) -> Assignment:
        prices = _centre(lists, labels, prices, bounds, reach)
        predicted = lists.pick(lists.are_best(prices).argmax(axis=1))
        gap = max(float(dual - lists.scores_of(labels).sum()), 0.0)
        n_tied = int(np.count_nonzero(labels != predicted))
        return Assignment(labels, prices, n_tied, Convergence("converged", n_paths, gap))

    split = centred(labels, prices)
    if split.n_tied and keep_ties_whole and (whole := _unite_ties(lists, bounds, split.prices)):
        return centred(*whole)
    return split


def _centre(
    lists: Shortlists, labels: IntArray, prices: FloatArray, bounds: SizeBounds, reach: float
) -> FloatArray:
    """Move the prices so that no row ties unless it must.

    The prices that keep the labels are a system of difference constraints. The shortest
    distances from any one node solve it, and their mean lies in its relative interior.
    """
    k = len(prices)  # Node k holds the price 0 of an unbound cluster.
    sizes = np.bincount(labels, minlength=k)
    margins = (lists.scores_of(labels) + prices[labels])[:, None] - lists.values(prices)
    rows, places = np.nonzero((margins < reach) & (lists.clusters != labels[:, None]))
    rising = np.flatnonzero((sizes < bounds.upper) & (prices >= 0))
    falling = np.flatnonzero((sizes > bounds.lower) & (prices <= 0))
    starts = np.concatenate([labels[rows], rising, np.full(len(falling), k)])
    ends = np.concatenate([lists.clusters[rows, places], np.full(len(rising), k), falling])
    room = np.concatenate([margins[rows, places], prices[rising], -prices[falling]]).clip(0.0)
    order = np.argsort(room)
    least = order[np.unique((starts * (k + 1) + ends)[order], return_index=True)[1]]
    pairs = starts[least].astype(np.int32), ends[least].astype(np.int32)
    graph, change = sparse.csr_array((room[least], pairs), (k + 1, k + 1)), np.zeros(k + 1)
    for nodes in np.array_split(np.arange(k + 1), 1 + k // 256):
        change += csgraph.dijkstra(graph, indices=nodes, limit=reach).clip(max=reach).sum(axis=0)
    return np.asarray(prices + (change[:k] - change[k]) / (k + 1))


def _unite_ties(
    lists: Shortlists, bounds: SizeBounds, prices: FloatArray
) -> tuple[IntArray, FloatArray] | None:
    """Find labels and prices that meet the bounds and split no tied rows, or return None.

    Tied rows all go to the cluster with the highest price, which needs them most. If that puts
    another cluster out of bounds, the first is held at its new size and the rest solved again.
    """
    held = bounds
    for _ in range(_MOST_UNITING_ROUNDS):
        needs = np.where(lists.are_best(prices), prices[lists.clusters], -np.inf)
        labels = lists.pick(needs.argmax(axis=1))
        sizes = np.bincount(labels, minlength=len(prices))
        if bounds.admit(sizes):
            return labels, prices
        lower = np.where(prices > 0, np.maximum(held.lower, sizes), held.lower)
        upper = np.where(prices < 0, np.minimum(held.upper, sizes), held.upper)
        unchanged = np.array_equal(lower, held.lower) and np.array_equal(upper, held.upper)
        held = SizeBounds(lower, upper)
        if unchanged or not held.feasible(len(lists)):
            break
        if (solved := solve_transport(lists, held, prices)) is None:
            break
        prices = solved.prices
    return None
