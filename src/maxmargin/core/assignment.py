"""The best labels within size bounds, for any number of rows.

Prices from a sample place most rows for good. Only the rows near a boundary enter the exact
solver, and that set widens until the prices move too little to affect any other row.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxmargin.core.arrays import BoolArray, FloatArray, IntArray, Matrix, stack
from maxmargin.core.bounds import SizeBounds
from maxmargin.core.results import Convergence
from maxmargin.core.rows import ArraySource, Block, RowSource
from maxmargin.core.transport import centre_prices, count_misplaced, quotas_at, solve_transport

_WARM_START_FROM_ROWS = 1000
_SAMPLE_STEP = 8
_TIE = 1e-11  # Scores this close, relative to their size, differ by rounding alone.


@dataclass(frozen=True)
class Assignment:
    """Labels, and the prices that prove them."""

    labels: IntArray  # (n_rows,)
    prices: FloatArray  # (n_clusters,); labels == argmax(scores + prices), ties aside
    n_tied: int  # rows that the bounds took from a cluster that suits them exactly as well
    convergence: Convergence  # n_iter counts paths; gap is the duality gap, in score units


def assign_within_bounds(scores: FloatArray, bounds: SizeBounds) -> Assignment:
    """Give each row one cluster, maximising the total score within the size bounds."""
    return assign_rows(ArraySource(scores, n_jobs=1), np.asarray, bounds)


def assign_rows(
    source: RowSource,
    score: Callable[[Matrix], FloatArray],
    bounds: SizeBounds,
    *,
    keep_ties_whole: bool = False,
    pins: IntArray | None = None,
    description: str | None = None,
) -> Assignment:
    """Assign a source's rows by `score`, which maps rows to an (n_rows, n_clusters) array.

    It holds two numbers for each row, and the scores of the rows near a boundary. With
    `keep_ties_whole`, a cluster may go past what its bound needs so that tied rows stay
    together. The labels are then the best for their sizes, at a cost that the gap reports.
    `pins` fixes the cluster of each row for which it is not -1, and must leave the bounds feasible.
    """
    if not bounds.feasible(source.n_rows):
        raise ValueError(f"No cluster sizes that sum to {source.n_rows} meet {bounds}.")
    start = _sample_prices(source, score, bounds)
    labels, leads, noise = _scan(source, score, start, description)
    if pins is not None:
        labels[pins >= 0], leads[pins >= 0] = pins[pins >= 0], np.inf
    n_free = source.n_rows if pins is None else np.count_nonzero(pins < 0)
    sizes = np.bincount(labels, minlength=len(start))
    if n_free == 0 or (not start.any() and bounds.admit(sizes)):
        return Assignment(labels, start, 0, Convergence("converged", 0, 0.0))

    n_near = 256 + 4 * count_misplaced(sizes, quotas_at(start, sizes, bounds))
    while True:  # It ends, at the latest, when every free row is near.
        n_near = min(n_near, int(n_free))
        near = np.flatnonzero(leads <= np.partition(leads, n_near - 1)[n_near - 1] + 4 * noise)
        far_lead = float(np.delete(leads, near).min(initial=np.inf))
        far_sizes = sizes - np.bincount(labels[near], minlength=len(sizes))
        # A lower bound may go negative: at 0 it would justify a price that the real one does not.
        left = SizeBounds(bounds.lower - far_sizes, bounds.upper - far_sizes)
        if left.feasible(len(near)):
            scores = _score_some(source, score, near)
            result = _assign_near(scores, left, start, far_lead / 8, keep_ties_whole)
            if np.ptp(result.prices - start) + noise < far_lead:
                labels[near] = result.labels
                return Assignment(labels, result.prices, result.n_tied, result.convergence)
        n_near = 3 * len(near)


def _sample_prices(
    source: RowSource, score: Callable[[Matrix], FloatArray], bounds: SizeBounds
) -> FloatArray:
    n_rows = source.n_rows
    n_sampled = n_rows // _SAMPLE_STEP
    scaled = bounds.rescale(n_rows, n_sampled)
    if n_rows < _WARM_START_FROM_ROWS or (
        scaled.lower.max() == 0 and scaled.upper.min() >= n_sampled
    ):
        return np.zeros(len(bounds.lower))
    # One row of every few, so that neither sorted nor periodic rows mislead it.
    offsets = np.random.default_rng(0).integers(_SAMPLE_STEP, size=n_sampled)
    positions = np.arange(n_sampled) * _SAMPLE_STEP + offsets
    return assign_within_bounds(_score_some(source, score, positions), scaled).prices


def _score_some(
    source: RowSource, score: Callable[[Matrix], FloatArray], positions: IntArray
) -> FloatArray:
    def score_block(block: Block) -> FloatArray | None:
        rows = block.pick(positions)
        return score(rows.X) if len(rows) else None

    return np.asarray(stack([part for part in source.map(score_block) if part is not None]))


def _scan(
    source: RowSource,
    score: Callable[[Matrix], FloatArray],
    prices: FloatArray,
    description: str | None,
) -> tuple[IntArray, FloatArray, float]:
    """Return each row's best cluster, its lead over the next, and the lead that means a tie."""

    def scan_block(block: Block) -> tuple[int, IntArray, FloatArray, float]:
        values = score(block.X) + prices
        rows, best = np.arange(len(block)), values.argmax(axis=1)
        top = values[rows, best]
        values[rows, best] = -np.inf
        return block.start, best, top - values.max(axis=1), float(np.abs(top).mean())

    labels, leads, size = np.empty(source.n_rows, np.int32), np.empty(source.n_rows), 0.0
    for start, best, lead, block_size in source.map(scan_block, description):
        labels[start : start + len(best)] = best
        leads[start : start + len(best)] = lead
        size = max(size, block_size)
    return labels, leads, _TIE * (size + float(np.abs(prices).max()))


def _assign_near(
    scores: FloatArray, bounds: SizeBounds, start: FloatArray, reach: float, keep_ties_whole: bool
) -> Assignment:
    labels, prices, n_paths = solve_transport(scores, bounds, start)
    dual = (scores + prices).max(axis=1).sum()
    dual -= prices @ np.where(prices > 0, bounds.lower, bounds.upper)
    if keep_ties_whole:
        labels, prices = _unite_ties(scores, bounds, prices) or (labels, prices)
    reach = min(reach, float(np.ptp(scores, axis=1).mean()))
    prices = centre_prices(scores, labels, prices, bounds, reach)
    n_tied = int(np.count_nonzero(labels != _best_clusters(scores, prices).argmax(axis=1)))
    gap = max(float(dual - scores[np.arange(len(labels)), labels].sum()), 0.0)
    return Assignment(labels, prices, n_tied, Convergence("converged", n_paths, gap))


def _best_clusters(scores: FloatArray, prices: FloatArray) -> BoolArray:
    values = scores + prices
    noise = _TIE * (np.abs(scores).max(axis=1, keepdims=True) + np.abs(prices).max())
    return np.asarray(values >= values.max(axis=1, keepdims=True) - noise)


def _unite_ties(
    scores: FloatArray, bounds: SizeBounds, prices: FloatArray
) -> tuple[IntArray, FloatArray] | None:
    """Find labels and prices that meet the bounds and split no tied rows, or return None.

    Tied rows all go to the cluster with the highest price, which needs them most. If that puts
    another cluster out of bounds, the first is held at its new size and the rest solved again.
    """
    k = len(prices)
    held = bounds
    for _ in range(4 * k):
        labels = np.where(_best_clusters(scores, prices), prices, -np.inf).argmax(axis=1)
        sizes = np.bincount(labels, minlength=k)
        if bounds.admit(sizes):
            return labels, prices
        lower = np.where(prices > 0, np.maximum(held.lower, sizes), held.lower)
        upper = np.where(prices < 0, np.minimum(held.upper, sizes), held.upper)
        unchanged = np.array_equal(lower, held.lower) and np.array_equal(upper, held.upper)
        held = SizeBounds(lower, upper)
        if unchanged or not held.feasible(len(scores)):
            break
        _, prices, _ = solve_transport(scores, held, prices)
    return None
