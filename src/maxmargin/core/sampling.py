"""Samples of a row source that depend only on the seed, the weights and each row's position."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.core.arrays import FloatArray, IntArray, Matrix, stack
from maxmargin.core.rows import Block, RowSource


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

    @property
    def shares(self) -> FloatArray:
        """The weights, scaled to sum to 1."""
        return np.asarray(self.weight / self.weight.sum())


def uniform_at(positions: IntArray, seed: int) -> FloatArray:
    """Return a number in (0, 1) for each position: the SplitMix64 stream, read at random."""
    state = (positions.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    return np.asarray(((scramble(state + np.uint64(seed)) >> np.uint64(12)) + 0.5) / 2.0**52)


def scramble(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Mix each number's bits, one to one. Model files hold the results, so this cannot change."""
    for bits, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        state = (state ^ (state >> np.uint64(bits))) * np.uint64(factor)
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
    rows = source.take(positions)
    sample = _merge_identical(
        rows.X, np.maximum(rows.weights(), floor / _emphasis(rows, emphasis)), rows.y
    )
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


def _emphasis(block: Block, emphasis: FloatArray | None) -> FloatArray | float:
    return 1.0 if emphasis is None else emphasis[block.y]


def _top_priorities(
    source: RowSource, size: int, seed: int, emphasis: FloatArray | None
) -> tuple[IntArray, FloatArray]:
    def prioritise(block: Block) -> tuple[IntArray, FloatArray]:
        positions = np.arange(block.start, block.start + len(block))
        return positions, block.weights() * _emphasis(block, emphasis) / uniform_at(positions, seed)

    def prune(parts: list[tuple[IntArray, FloatArray]]) -> tuple[IntArray, FloatArray]:
        positions, priorities = (np.concatenate(column) for column in zip(*parts, strict=True))
        if len(positions) <= size:
            return positions, priorities
        kept = np.sort(np.argpartition(priorities, -size)[-size:])
        return positions[kept], priorities[kept]

    parts, n_held, floor = [], 0, 0.0
    for positions, priorities in source.map(prioritise):
        above = priorities > floor
        parts.append((positions[above], priorities[above]))
        n_held += int(above.sum())
        if n_held > 2 * size:
            parts, n_held = [prune(parts)], size
            floor = float(parts[0][1].min())
    return prune(parts)


def _merge_identical(X: Matrix, weight: FloatArray, y: NDArray[Any] | None = None) -> Sample:
    X = X.astype(np.float64)
    if sparse.issparse(X):
        X.sum_duplicates()
        X.eliminate_zeros()
        spans = map(slice, X.indptr[:-1], X.indptr[1:])
        keys = (X.indices[span].tobytes() + X.data[span].tobytes() for span in spans)
    else:
        X += 0.0  # -0.0 and 0.0 are one value with two spellings.
        keys = np.ascontiguousarray(X).view(f"V{8 * X.shape[1]}").ravel().tolist()
    targets = np.zeros(len(weight)) if y is None else y
    seen: dict[tuple[bytes, float], int] = {}
    pairs = zip(keys, targets.tolist(), strict=True)
    first = np.array([seen.setdefault(pair, row) for row, pair in enumerate(pairs)], dtype=np.intp)
    distinct, group, counts = np.unique(first, return_inverse=True, return_counts=True)
    # Sorting along a fixed direction gives shuffled, repeated, weighted, dense and sparse
    # forms of the same rows one order, and so one result.
    along = X @ uniform_at(np.arange(X.shape[1]), 0)
    order = np.lexsort((targets[distinct], along[distinct]))
    totals, kept = np.bincount(group, weight).astype(np.float64), distinct[order]
    return Sample(X[kept], totals[order], counts[order], None if y is None else y[kept])
