"""The best labels within size bounds, for any number of rows.

Prices from a sample place most rows for good. Only the rows near a boundary are gathered for the
exact solver, and that set widens until the prices move too little to affect any other row.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, tiles
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.many_clusters import assign_among_many
from maxmargin.cluster.constraints.prices import Assignment, settle_prices
from maxmargin.cluster.constraints.scans import (
    Labeller,
    Preferences,
    Scan,
    count_block,
    find_margins,
    scan_block,
)
from maxmargin.cluster.constraints.shortlists import Shortlists
from maxmargin.cluster.constraints.transport import count_misplaced, quotas_at, solve_transport
from maxmargin.optimize.convergence import Convergence
from maxmargin.rows.blocks import Block
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import plus
from maxmargin.scoring.nodes import Chain, Node

_WARM_START_FROM_ROWS = 1000  # With fewer, prices from a sample cost more than they save.
# One row in this many sets the first prices. A denser sample leaves fewer rows in doubt, and is
# itself a larger problem.
_SAMPLE_STEP = 8
_SAMPLE_SCORES = 2**22  # the most scores in that sample, at 8 bytes each
_MOST_DENSE_CLUSTERS = 24  # With more, it takes less memory to hold every row's shortlist.


def assign_within_bounds(scores: FloatArray, bounds: SizeBounds) -> Assignment:
    """Maximise Σ scores[i, labels[i]] within the size bounds. `scores` is (n_rows, n_clusters)."""
    return assign_rows(ArraySource(scores, n_jobs=1), Chain(), bounds)


def assign_rows(
    source: RowSource,
    score: Node,
    bounds: SizeBounds,
    *,
    prices: FloatArray | None = None,
    keep_ties_whole: bool = False,
    is_fixed: bool = False,
    loyalty: float = 0.0,
    description: str | None = None,
    seed: int = 0,
) -> Assignment:
    """Assign a source's rows by `score`, which maps rows to an (n_rows, n_clusters) array.

    With `keep_ties_whole`, a cluster may go past what its bound needs so that tied rows stay
    together. The labels are then the best for their sizes, at a cost that the gap reports.
    `prices` are a guess, which only saves time. Where tied rows must part, `seed` says which go.
    If `is_fixed`, `y` is each row's cluster or -1, and must leave the bounds feasible.
    `loyalty` is added to the score of any previous cluster that `y` gives a row.
    """
    if not bounds.feasible(source.n_rows):
        raise ValueError(f"No cluster sizes that sum to {source.n_rows} meet {bounds}.")
    k, preferences = len(bounds.lower), Preferences(score, is_fixed, loyalty)
    is_held = source.holds_labels or loyalty > 0  # The previous labels are in memory too.
    if _seldom_bind(bounds, source.n_rows):
        count = partial(count_block, preferences, k, is_held)
        blocks = source.long_blocks() if preferences.winners.is_tiled else source.blocks()
        scan = blocks.map_reduce(count, Scan.merge, description)
        if (found := _settle(scan, bounds, np.zeros(k), keep_ties_whole, seed)) is not None:
            return _collect(source, preferences, scan, np.zeros(k), *found)
    if k > _MOST_DENSE_CLUSTERS:
        guess = np.zeros(k) if prices is None else prices
        return _assign_among_many(
            source, preferences, bounds, guess, keep_ties_whole, description, seed
        )
    for start, reach in _guess_prices(source, preferences, bounds):
        scan_one = partial(scan_block, preferences, start, reach, is_held)
        scan = source.map_reduce(scan_one, Scan.merge, description)
        if (found := _settle(scan, bounds, start, keep_ties_whole, seed)) is not None:
            break
    assert found is not None  # The last scan keeps every row.
    return _collect(source, preferences, scan, start, *found)


def label_rows(source: RowSource, score: Node, k: int, description: str) -> Assignment:
    """Give each row its best cluster, whatever sizes that makes."""
    count = partial(count_block, preferences := Preferences(score), k, source.holds_labels)
    scan, none = source.map_reduce(count, Scan.merge, description), np.empty(0, np.intp)
    unmoved = Assignment(none, np.zeros(k), 0, Convergence("converged", 0, 0.0))
    return _collect(source, preferences, scan, np.zeros(k), none, none, unmoved)


def _seldom_bind(bounds: SizeBounds, n_rows: int) -> bool:
    """Say whether the bounds ask little more than that no cluster is empty."""
    is_loose = bounds.lower.max() < _SAMPLE_STEP and bounds.upper.min() >= n_rows
    return bool(is_loose and n_rows >= _WARM_START_FROM_ROWS)


def _assign_among_many(
    source: RowSource,
    preferences: Preferences,
    bounds: SizeBounds,
    guess: FloatArray,
    keep_ties_whole: bool,
    description: str | None,
    seed: int,
) -> Assignment:
    """Hold a shortlist for every row that is not fixed."""
    k, is_fixed = len(bounds.lower), preferences.is_fixed
    labels = (
        np.array(source.targets.y, np.int32) if is_fixed else np.full(source.n_rows, -1, np.int32)
    )
    free, fixed = np.flatnonzero(labels < 0), np.bincount(labels[labels >= 0], minlength=k)
    rows, left = source.subset(free), SizeBounds(bounds.lower - fixed, bounds.upper - fixed)

    order, back = shuffle_rows(len(free), seed)

    def lister(prices: FloatArray, length: int, kept: IntArray | None) -> Shortlists:
        list_block = partial(
            _list_block, preferences, prices, length, None if kept is None else kept[back]
        )
        return Shortlists.join(list(rows.map(list_block, description))).select(order)

    result = Assignment(free, np.zeros(k), 0, Convergence("converged", 0, 0.0))
    if len(free):
        result = assign_among_many(lister, left, guess, keep_ties_whole)
        labels[free] = result.labels[back]
    return replace(result, labels=_hand_over(source, labels, k))


def _hand_over(source: RowSource, labels: IntArray, k: int) -> Any:
    """Return labels that are in memory, in the form that suits the source."""
    if isinstance(source, ArraySource):
        return labels.astype(np.int32, copy=False)
    sizes = sum(np.bincount(labels[tile], minlength=k) for tile in tiles(len(labels), 1))
    return source.collect_labels(partial(_slice, labels), np.asarray(sizes))


def shuffle_rows(n_rows: int, seed: int) -> tuple[IntArray, IntArray]:
    """Return a random order, and its inverse. The solvers part tied rows by their positions."""
    order, back = np.random.default_rng(seed).permutation(n_rows), np.empty(n_rows, np.intp)
    back[order] = np.arange(n_rows)
    return order, back


def _list_block(
    preferences: Preferences, prices: FloatArray, length: int, kept: IntArray | None, block: Block
) -> Shortlists:
    parts = []
    for tile in tiles(len(block), len(prices)):
        rows = block.select(tile, block.start + tile.start)
        own = None if kept is None else _slice(kept, rows)
        parts.append(Shortlists.of_best(preferences.scores(rows), prices, length, own))
    return Shortlists.join(parts)


def _slice(labels: IntArray, block: Block) -> IntArray:
    return labels[block.start : block.start + len(block)].astype(np.int32, copy=False)


def _collect(
    source: RowSource,
    preferences: Preferences,
    scan: Scan,
    start: FloatArray,
    near: IntArray,
    before: IntArray,
    result: Assignment,
) -> Assignment:
    """Return the labels of all the rows: the scan's, but for those of the near rows."""
    if scan.labels:
        labels = np.concatenate(scan.labels)
        labels[near] = result.labels
        return replace(result, labels=_hand_over(source, labels, len(start)))
    k, is_moved = len(start), result.labels != before
    sizes = scan.sizes - np.bincount(before, minlength=k) + np.bincount(result.labels, minlength=k)
    priced = replace(preferences, score=plus(preferences.score, start))
    labeller = Labeller(priced, near[is_moved], result.labels[is_moved])
    return replace(result, labels=source.collect_labels(labeller, sizes))


def _guess_prices(
    source: RowSource, preferences: Preferences, bounds: SizeBounds
) -> Iterator[tuple[FloatArray, float]]:
    """Yield prices, with ever larger margins up to which a row may yet have to move."""
    n_rows, k = source.n_rows, len(bounds.lower)
    prices: FloatArray = np.zeros(k)
    if n_rows >= _WARM_START_FROM_ROWS:
        step = max(_SAMPLE_STEP, n_rows * k // _SAMPLE_SCORES)
        n_sampled = n_rows // step
        scaled = bounds.rescale(n_rows, n_sampled)
        # One row of every few, so that neither sorted nor periodic rows mislead it.
        offsets = np.random.default_rng(0).integers(step, size=n_sampled)
        scores = _score_some(source, preferences, np.arange(n_sampled) * step + offsets)
        prices = assign_within_bounds(scores, scaled).prices
        margins, share = find_margins(scores + prices)[1], 8 * np.sqrt(k / n_sampled)
        while share < 0.5:
            yield prices, float(np.quantile(margins, share))
            share *= 4
    yield prices, np.inf


def _score_some(source: RowSource, preferences: Preferences, positions: IntArray) -> FloatArray:
    if not isinstance(source, ArraySource):
        return np.concatenate(list(source.subset(positions).map(preferences.scores)))
    picks = ArraySource(positions[:, None], n_jobs=source.n_jobs)  # It spares a copy of the rows.
    return np.asarray(picks.map_rows(lambda rows: preferences.scores(source.take(rows[:, 0]))))


def _settle(
    scan: Scan, bounds: SizeBounds, start: FloatArray, keep_ties_whole: bool, seed: int
) -> tuple[IntArray, IntArray, Assignment] | None:
    """Return the near rows, their labels in the scan and their assignment, or None if too few."""
    none, sizes = np.empty(0, np.intp), scan.sizes
    n_kept = sum(len(positions) for positions, _, _ in scan.kept)
    is_all_fixed = n_kept == 0 and scan.far_margin == np.inf
    if is_all_fixed or (not start.any() and bounds.admit(sizes)):
        return none, none, Assignment(none, start, 0, Convergence("converged", 0, 0.0))
    if n_kept == 0:
        return None
    positions, margins, scores = (np.concatenate(part) for part in zip(*scan.kept, strict=True))
    n_near, near = 256 + 4 * count_misplaced(sizes, quotas_at(start, sizes, bounds)), none
    while len(near) < n_kept:
        n_near = min(n_near, n_kept)
        near = np.flatnonzero(
            margins <= np.partition(margins, n_near - 1)[n_near - 1] + 4 * scan.noise
        )
        far_margin = float(np.delete(margins, near).min(initial=scan.far_margin))
        before = (scores[near] + start).argmax(axis=1)
        far_sizes = sizes - np.bincount(before, minlength=len(sizes))
        # A lower bound may go negative: at 0 it would justify a price that the real one does not.
        left = SizeBounds(bounds.lower - far_sizes, bounds.upper - far_sizes)
        if left.feasible(len(near)):
            order, back = shuffle_rows(len(near), seed)
            lists = Shortlists.of_all(scores[near[order]])
            solved = solve_transport(lists, left, start)
            assert solved is not None  # Every cluster is listed.
            result = settle_prices(lists, left, solved, far_margin / 8, keep_ties_whole)
            if np.ptp(result.prices - start) + scan.noise < far_margin:
                return positions[near], before, replace(result, labels=result.labels[back])
        n_near = 3 * len(near)
    return None
