"""Samples of a row source that depend only on the seed, the weights and each row's position."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix, stack, tiles
from maxmargin.base.threads import map_row_tiles, map_tiles
from maxmargin.rows.blocks import Block
from maxmargin.rows.sources import RowSource


@dataclass(frozen=True)
class Sample:
    """Distinct rows in float64, in an order that does not depend on the source's."""

    X: Matrix
    weight: FloatArray  # (n_distinct,); positive, and stands for the unsampled rows too
    counts: IntArray  # (n_distinct,); how often each row was drawn
    y: NDArray[Any] | None = None  # If there is one, rows that differ in it are distinct.

    def __len__(self) -> int:
        return len(self.weight)

    def select(self, rows: slice | IntArray) -> "Sample":
        """Return some of the rows."""
        return Sample(
            self.X[rows],
            self.weight[rows],
            self.counts[rows],
            None if self.y is None else self.y[rows],
        )

    def transformed(self, function: Callable[[Matrix], Matrix]) -> "Sample":
        """Return the sample of what a function makes of the rows. More may then be identical."""
        return _merge_identical(function(self.X), self.weight, self.y, self.counts)

    def joined(self, other: "Sample | None") -> "Sample":
        """Return these rows and then any others, which drops `y`."""
        if other is None:
            return self
        parts = zip(
            (self.X, self.weight, self.counts), (other.X, other.weight, other.counts), strict=True
        )
        return Sample(*(stack(list(pair)) for pair in parts))

    @property
    def size(self) -> float:
        """How many rows of evidence were drawn."""
        return float(self.counts.sum())

    @property
    def shares(self) -> FloatArray:
        """The weights, scaled to sum to 1."""
        return np.asarray(self.weight / self.weight.sum())


def uniform_at(positions: IntArray, seed: int) -> FloatArray:
    """Return a number in (0, 1) for each position: the SplitMix64 stream, read at random."""
    return np.asarray(((_bits_at(positions, seed) >> np.uint64(12)) + 0.5) / 2.0**52)


def _bits_at(positions: IntArray, seed: int) -> NDArray[np.uint64]:
    step = 0x9E3779B97F4A7C15
    state = positions.astype(np.uint64) * np.uint64(step)
    state += np.uint64((step + int(seed)) % 2**64)
    return scramble(state)


def scramble(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Mix each number's bits, one to one. Model files hold the results, so this cannot change."""
    for bits, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = state ^ (state >> np.uint64(bits))
        state *= np.uint64(factor)
    return state ^ (state >> np.uint64(31))


def draw_sample(
    source: RowSource,
    size: int,
    seed: int,
    min_distinct: int = 1,
    emphasis: FloatArray | None = None,
) -> Sample:
    """Draw up to `size` rows of positive weight, and merge the identical ones.

    This is priority sampling: the rows with the largest weight / uniform are kept, and a light
    row's weight is raised to the largest priority left out, which makes weighted sums unbiased.
    The sample has `min_distinct` rows if the source does, however rare they are. `emphasis[y]`
    multiplies the priority of each class, to draw enough rows of a rare one.
    """
    positions, priorities = _top_priorities(source, size + 1, seed, emphasis)
    floor = 0.0
    if len(positions) > size:
        floor = float(priorities.min())
        positions = np.delete(positions, priorities.argmin())
    if len(positions) == 0:
        raise ValueError("Every sample_weight is zero. At least one weight must be above zero.")
    rows = source.take(positions)
    weight = np.maximum(rows.weights(), floor / _emphasis(rows, emphasis))
    sample = _merge_identical(rows.X, weight, rows.y, n_jobs=source.n_jobs)
    if len(sample) >= min_distinct or floor == 0.0:
        return sample

    head = slice(min_distinct)

    def first_distinct(block: Block) -> Sample:
        block = block.select(block.weights() > 0)
        return _merge_identical(block.X, block.weights(), block.y).select(head)

    def join(a: Sample, b: Sample) -> Sample:
        y = None if a.y is None else stack([a.y, b.y])
        return _merge_identical(stack([a.X, b.X]), stack([a.weight, b.weight]), y)

    rare = source.map_reduce(first_distinct, lambda a, b: join(a, b).select(head))
    return join(sample, rare)


def thin(sample: Sample, size: int, seed: int, is_favoured: BoolArray | None = None) -> Sample:
    """Keep `size` of the rows by priority sampling, and up to as many favoured ones besides."""
    if len(sample) <= size:
        return sample
    priorities = sample.weight / uniform_at(np.arange(len(sample)), seed + 1)
    kept, weight = [], sample.weight.copy()
    is_favoured = np.zeros(len(sample), bool) if is_favoured is None else is_favoured
    for rows in (np.flatnonzero(is_favoured), np.flatnonzero(~is_favoured)):
        rows = rows[np.argsort(-priorities[rows], kind="stable")]
        kept.append(rows[:size])
        weight[rows] = np.maximum(weight[rows], priorities[rows[size:]].max(initial=0.0))
    return replace(sample, weight=weight).select(np.sort(np.concatenate(kept)))


def _emphasis(block: Block, emphasis: FloatArray | None) -> FloatArray | float:
    return 1.0 if emphasis is None else emphasis[block.y]


class _TopPriorities:
    """The positions of the highest priorities so far, and perhaps some lower ones."""

    def __init__(self, size: int, positions: IntArray, priorities: FloatArray) -> None:
        self.size, self.candidates, self.floor = size, [(positions, priorities)], 0.0

    def merge(self, later: "_TopPriorities") -> "_TopPriorities":
        """Return the highest of both, and change neither: Dask may have to merge them again."""
        merged = copy(self)
        kept = [(places[p > self.floor], p[p > self.floor]) for places, p in later.candidates]
        merged.candidates = [*self.candidates, *(pair for pair in kept if len(pair[0]))]
        if len(merged.candidates) > 64 or sum(len(p) for p, _ in merged.candidates) > 2 * self.size:
            merged.candidates = [top := merged.top()]
            merged.floor = float(top[1].min()) if len(top[1]) == self.size else 0.0
        return merged

    def top(self) -> tuple[IntArray, FloatArray]:
        positions, priorities = (
            np.concatenate(pair) for pair in zip(*self.candidates, strict=True)
        )
        kept = np.flatnonzero(priorities > 0)
        if len(kept) > self.size:
            kept = np.sort(np.argpartition(priorities, -self.size)[-self.size :])
        return positions[kept], priorities[kept]


def draw_positions(
    n_rows: int, size: int, seed: int, n_jobs: int | None = 1
) -> tuple[IntArray, FloatArray]:
    """Return the top priorities of rows that all weigh 1, which need not be read for that."""

    def below(share: float, tile: slice) -> IntArray:
        positions = np.arange(tile.start, min(tile.stop, n_rows))
        return positions[_bits_at(positions, seed) < np.uint64(share * 2.0**64)]

    # The chance that too few numbers lie below this share is under 1e-20.
    share = (size + 10 * size**0.5 + 100) / max(n_rows, 1)
    if share < 1:
        positions = stack(map_tiles(partial(below, share), tiles(n_rows, 4), n_jobs))
    else:
        positions = np.arange(n_rows)
    return _TopPriorities(size, positions, 1.0 / uniform_at(positions, seed)).top()


def _top_priorities(
    source: RowSource, size: int, seed: int, emphasis: FloatArray | None
) -> tuple[IntArray, FloatArray]:
    def prioritise(block: Block) -> _TopPriorities:
        positions = np.arange(block.start, block.start + len(block))
        weight = block.weights() * _emphasis(block, emphasis)
        return _TopPriorities(size, positions, weight / uniform_at(positions, seed))

    if emphasis is None and not source.is_weighted:
        return draw_positions(source.n_rows, size, seed, source.n_jobs)
    return source.map_reduce(prioritise, _TopPriorities.merge).top()


def _first_copies(X: Matrix, targets: NDArray[Any], along: FloatArray) -> IntArray:
    """Return, for each row, the first that has the same cells and target."""
    # Only rows that lie at one place along a direction need comparing.
    _, places, counts = np.unique(along, return_inverse=True, return_counts=True)
    suspects = np.flatnonzero(counts[places] > 1)
    if sparse.issparse(X):
        spans = map(slice, X.indptr[suspects], X.indptr[suspects + 1])
        keys = [X.indices[span].tobytes() + X.data[span].tobytes() for span in spans]
    else:
        keys = _as_float64(X[suspects]).view(f"V{8 * X.shape[1]}").ravel().tolist()
    first, seen = np.arange(X.shape[0]), dict[tuple[bytes, float], int]()
    triples = zip(suspects.tolist(), keys, targets[suspects].tolist(), strict=True)
    first[suspects] = [seen.setdefault((key, target), row) for row, key, target in triples]
    return first


def _merge_identical(
    X: Matrix,
    weight: FloatArray,
    y: NDArray[Any] | None = None,
    counts: IntArray | None = None,
    n_jobs: int | None = 1,
) -> Sample:
    # Sorting along a fixed direction gives shuffled, repeated, weighted, dense and sparse
    # forms of the same rows one order, and so one result.
    direction = uniform_at(np.arange(X.shape[1]), 0)
    if sparse.issparse(X):
        X = X.astype(np.float64)
        X.sum_duplicates()
        X.eliminate_zeros()
        along = X @ direction
    else:  # Unlike BLAS, `einsum` rounds alike wherever a row stands.
        along = map_row_tiles(lambda R: np.einsum("ij,j->i", _as_float64(R), direction), X, n_jobs)
    targets = np.zeros(len(weight)) if y is None else y
    distinct, group = np.unique(_first_copies(X, targets, along), return_inverse=True)
    counts = np.bincount(group, counts).astype(np.intp)
    order = np.lexsort((targets[distinct], along[distinct]))
    totals, kept = np.bincount(group, weight).astype(np.float64), distinct[order]
    rows = X[kept] if sparse.issparse(X) else _gather(X, kept, n_jobs)
    return Sample(rows, totals[order], counts[order], None if y is None else y[kept])


def _gather(X: FloatArray, rows: IntArray, n_jobs: int | None) -> FloatArray:
    found = np.empty((len(rows), X.shape[1]))
    parts = tiles(len(rows), max(X.shape[1], 1), 2**18)
    map_tiles(lambda tile: _as_float64(X[rows[tile]], found[tile]), parts, n_jobs)
    return found


def _as_float64(X: FloatArray, out: FloatArray | None = None) -> FloatArray:
    """Return a C-ordered float64 copy. Adding 0 makes -0.0 and 0.0 one value."""
    return np.asarray(np.add(X, 0.0, out=out, dtype=np.float64, order="C"))
