"""The best labels within size bounds where clusters are too many to hold all their scores.

Each row lists its few best clusters at the present prices. The problem on those lists is solved,
and the lists are made again at its prices, until no row would rather be elsewhere.
"""

from collections.abc import Callable
from itertools import count
from typing import TypeAlias

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, ranks_in_groups
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.prices import Assignment, settle_prices
from maxmargin.cluster.constraints.shortlists import TIE, Shortlists
from maxmargin.cluster.constraints.transport import Transport, solve_transport

# From the prices, a length and a cluster to keep for each row: `Shortlists.of_best` of all rows.
Lister: TypeAlias = Callable[[FloatArray, int, IntArray | None], Shortlists]

_FIRST_LENGTH = 5
_MOST_CELLS = 2**22  # in lists that are made longer, merely to meet the bounds


def assign_among_many(
    lister: Lister, bounds: SizeBounds, prices: FloatArray, keep_ties_whole: bool
) -> Assignment:
    """Solve exactly, starting from any prices. At worst the lists grow until they are complete."""
    solved = improve(lister, bounds, prices, _FIRST_LENGTH, None)
    for n_rounds in count():
        lists = lister(solved.prices, _FIRST_LENGTH + n_rounds**2 // 4, solved.labels)
        is_own = lists.clusters == solved.labels[:, None]
        if np.count_nonzero(lists.are_best(solved.prices) & is_own) == len(lists):
            break
        found = solve_transport(lists, bounds, solved.prices)
        assert found is not None  # The lists hold the last labels, which meet the bounds.
        solved = found._replace(n_paths=solved.n_paths + found.n_paths)
    far_margin = _far_margin(lists, solved.prices)
    while far_margin == 0 and lists.scores.size < _MOST_CELLS:  # Some list holds only ties.
        lists = lister(solved.prices, 3 * lists.scores.shape[1], solved.labels)
        far_margin = _far_margin(lists, solved.prices)
    result = settle_prices(lists, bounds, solved, far_margin / 8, keep_ties_whole)
    if np.ptp(result.prices - solved.prices) < far_margin:
        return result
    return settle_prices(lists, bounds, solved, far_margin / 8, keep_ties_whole=False)


def _far_margin(lists: Shortlists, prices: FloatArray) -> float:
    """Return how far prices may move before a row could prefer a cluster that it has not listed."""
    if lists.scores.shape[1] == len(prices):
        return np.inf
    values = lists.values(prices)
    margins = np.ptp(values, axis=1)
    return float(np.where(margins > 8 * TIE * np.abs(values).max(axis=1), margins, 0.0).min())


def improve(
    lister: Lister, bounds: SizeBounds, prices: FloatArray, length: int, labels: IntArray | None
) -> Transport:
    """Solve on one set of shortlists. The result is within bounds, and no worse than `labels`."""
    lists = lister(prices, length, labels)
    if (solved := solve_transport(lists, bounds, prices)) is not None:
        return solved
    if 3 * lists.scores.size <= _MOST_CELLS:  # Arbitrary labels would set extreme prices.
        return improve(lister, bounds, prices, 3 * length, None)
    return improve(lister, bounds, prices, length, _any_labels(lists, bounds, prices))


def _any_labels(lists: Shortlists, bounds: SizeBounds, prices: FloatArray) -> IntArray:
    """Meet the bounds by sending each cluster's least attached rows to any cluster with room."""
    values, k = lists.values(prices), len(prices)
    labels = lists.pick(values.argmax(axis=1))
    sizes = np.bincount(labels, minlength=k)
    quotas = np.clip(sizes, np.maximum(bounds.lower, 0), bounds.upper)
    spare = len(labels) - quotas.sum()
    room = bounds.upper - quotas if spare > 0 else quotas - np.maximum(bounds.lower, 0)
    quotas += np.sign(spare) * np.clip(abs(spare) - (room.cumsum() - room), 0, room)
    leavers = ranks_in_groups(labels, -np.ptp(values, axis=1)) >= quotas[labels]
    labels[leavers] = np.repeat(np.arange(k), np.maximum(quotas - sizes, 0))
    return labels
