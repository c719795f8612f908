"""Row sources: every pass over the data is a map over blocks whose results merge in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.core.arrays import BoolArray, FloatArray, IntArray, Matrix, stack
from maxmargin.core.progress import stage
from maxmargin.core.threads import count_threads, ordered_map

R = TypeVar("R")

# Block edges decide the order of sums, so they depend on the data's shape alone.
_BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**22


@dataclass(frozen=True)
class Block:
    """Consecutive rows of a source."""

    start: int  # the position of the first row
    X: Matrix
    weight: FloatArray | None = None
    y: NDArray[Any] | None = None

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def weights(self) -> FloatArray:
        """Return the weights, which are ones where none were given."""
        return np.ones(len(self)) if self.weight is None else self.weight

    def select(self, rows: slice | NDArray[Any], start: int = 0) -> "Block":
        """Return some of the rows, counted from this block's first, as a block at `start`."""
        return Block(
            start,
            self.X[rows],
            None if self.weight is None else self.weight[rows],
            None if self.y is None else self.y[rows],
        )

    def where(self, mask: BoolArray) -> "Block":
        """Return the rows that are marked and have weight, with no copy if that is all of them."""
        if self.weight is not None:
            mask = mask & (self.weight > 0)
        return self if mask.all() else self.select(np.flatnonzero(mask))

    def pick(self, positions: IntArray) -> "Block":
        """Return those of a source's rows at the sorted `positions` that lie in this block."""
        low, high = np.searchsorted(positions, [self.start, self.start + len(self)])
        return self.select(positions[low:high] - self.start)


class RowSource(ABC):
    """Rows that can be read any number of times, a block at a time."""

    n_rows: int
    n_columns: int
    n_jobs: int | None

    @abstractmethod
    def map(self, function: Callable[[Block], R], description: str | None = None) -> Iterator[R]:
        """Yield `function(block)` for every block, in row order. Calls may run in parallel."""

    def map_reduce(
        self,
        function: Callable[[Block], R],
        merge: Callable[[R, R], R],
        description: str | None = None,
    ) -> R:
        """Merge the results of all blocks, from the first to the last."""
        return reduce(merge, self.map(function, description))

    def map_rows(
        self, function: Callable[[Matrix], Matrix], description: str | None = None
    ) -> Matrix:
        """Apply a function that gives one result for each row, and join the results."""
        joined, parts, start = None, [], 0
        for part in self.map(lambda block: function(block.X), description):
            if sparse.issparse(part):
                parts.append(part)
                continue
            if joined is None:  # Filled in place, so that the result is not held twice.
                joined = np.empty((self.n_rows, *part.shape[1:]), part.dtype)
            joined[start : start + len(part)] = part
            start += len(part)
        return stack(parts) if parts else joined

    def take(self, positions: IntArray) -> Block:
        """Gather the rows at the sorted `positions` in memory."""
        parts = list(self.map(lambda block: block.pick(positions)))
        return Block(
            0,
            stack([part.X for part in parts]),
            None if parts[0].weight is None else stack([part.weight for part in parts]),
            None if parts[0].y is None else stack([part.y for part in parts]),
        )

    def subset(self, positions: IntArray) -> "RowSource":
        """Return a source of the rows at the sorted `positions`."""
        rows = self.take(positions)
        return ArraySource(rows.X, rows.weight, rows.y, n_jobs=self.n_jobs)


class ArraySource(RowSource):
    """A dense or CSR matrix in memory, mapped on threads without a copy."""

    def __init__(
        self,
        X: Matrix,
        weight: FloatArray | None = None,
        y: NDArray[Any] | None = None,
        *,
        n_jobs: int | None = None,
    ) -> None:
        self.rows = Block(0, X, weight, y)
        self.n_rows, self.n_columns = X.shape
        self.n_jobs = n_jobs

    def map(self, function: Callable[[Block], R], description: str | None = None) -> Iterator[R]:
        width = 1 if sparse.issparse(self.rows.X) else self.n_columns
        size = min(_BLOCK_ROWS, max(64, _BLOCK_CELLS // width))
        if self.n_rows > size:  # An even count of equal blocks keeps two threads equally busy.
            size = -(-self.n_rows // (2 * -(-self.n_rows // (2 * size))))
        starts = range(0, self.n_rows, size)

        def apply(start: int) -> R:
            if size >= self.n_rows:  # Slicing a sparse matrix would copy it.
                return function(self.rows)
            return function(self.rows.select(slice(start, start + size), start))

        n_threads = min(count_threads(self.n_jobs), len(starts))
        with stage(description, len(starts)) as advance:
            for result in ordered_map(apply, starts, n_threads):
                advance(1)
                yield result

    def take(self, positions: IntArray) -> Block:
        return self.rows.select(positions)

    def without(self, positions: IntArray) -> "ArraySource":
        """Return the source in which these rows have no weight."""
        weight = self.rows.weights().copy()
        weight[positions] = 0.0
        return ArraySource(self.rows.X, weight, self.rows.y, n_jobs=self.n_jobs)
