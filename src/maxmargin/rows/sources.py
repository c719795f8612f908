"""Row sources: rows with their weights and targets, in memory or read on demand."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, stack
from maxmargin.base.threads import count_threads
from maxmargin.rows.blocks import LONG_ROWS, Block
from maxmargin.rows.partitions import Blocks, Partition, Threads

R = TypeVar("R")


class RowSource(ABC):
    """Rows that can be read any number of times, a block at a time."""

    n_rows: int
    n_columns: int
    n_jobs: int | None
    is_weighted: bool
    has_y: bool
    groups: IntArray | None = None  # of rows that are not independent. No other source inherits it.

    @property
    def holds_labels(self) -> bool:
        """Whether to keep a label for each row, or else to work it out again from the row."""
        return True

    @abstractmethod
    def blocks(self) -> Blocks[Block]:
        """Return the blocks that a pass visits."""

    def long_blocks(self) -> Blocks[Block]:
        """Return blocks for a pass that makes no wide features. They may have many more rows."""
        return self.blocks()

    def map(self, function: Callable[[Block], R], description: str | None = None) -> Iterator[R]:
        """Yield `function(block)` for every block, in row order."""
        return self.blocks().map(function, description)

    def map_reduce(
        self,
        function: Callable[[Block], R],
        merge: Callable[[R, R], R],
        description: str | None = None,
    ) -> R:
        """Merge the results of all blocks, from the first to the last."""
        return self.blocks().map_reduce(function, merge, description)

    def map_rows(
        self, function: Callable[[Matrix], Matrix], description: str | None = None
    ) -> Matrix:
        """Apply a function that gives one result for each row, and join the results."""
        joined, results, start = None, [], 0
        for result in self.map(lambda block: function(block.X), description):
            if sparse.issparse(result):
                results.append(result)
                continue
            if joined is None:  # Filled in place, so that the result is not held twice.
                joined = np.empty((self.n_rows, *result.shape[1:]), result.dtype)
            joined[start : start + len(result)] = result
            start += len(result)
        return stack(results) if results else joined

    def times(self, vector: FloatArray) -> FloatArray:
        """Return each row's product with a vector."""
        return np.asarray(self.map_rows(lambda X: X @ vector))

    @abstractmethod
    def take(self, positions: IntArray) -> Block:
        """Gather the rows at the sorted `positions` in memory."""

    @abstractmethod
    def subset(self, positions: IntArray) -> "RowSource":
        """Return a source of the rows at the sorted `positions`."""

    @abstractmethod
    def omit(self, positions: IntArray) -> "RowSource":
        """Return a source of all the rows but those at the sorted `positions`."""

    @abstractmethod
    def attach(
        self, weight: FloatArray | None = None, y: NDArray[Any] | None = None
    ) -> "RowSource":
        """Return the source with these weights or targets, one for each row."""

    @abstractmethod
    def recode(self, function: Callable[[Block], Block], is_weighted: bool = False) -> "RowSource":
        """Return the source whose blocks have other weights or targets."""

    @abstractmethod
    def transform(self, function: Callable[[Matrix], Matrix]) -> "RowSource":
        """Return the source of the rows' features."""

    def collect_labels(self, label: Callable[[Block], IntArray], sizes: IntArray) -> Any:
        """Return the labels of all the rows, as an array that is lazy if the rows are."""
        return np.concatenate(list(self.map(label)))

    def without(self, positions: IntArray) -> "RowSource":
        """Return the source in which these rows have no weight."""
        weight = self.targets.weights().copy()
        weight[positions] = 0.0
        return self.attach(weight)

    @cached_property
    def targets(self) -> Block:
        """Every row's weight and target, in memory, with no columns."""
        return Block.join(list(self.map(lambda block: replace(block, X=np.empty((len(block), 0))))))

    @cached_property
    def totals(self) -> tuple[NDArray[Any], FloatArray]:
        """The sorted values of `y` that have weight, and the total weight of each."""
        return self.map_reduce(
            lambda block: _add_up(np.asarray(block.y), block.weights()),
            lambda a, b: _add_up(*map(np.concatenate, zip(a, b, strict=True))),
            "Counting the labels",
        )


def _add_up(y: NDArray[Any], weight: FloatArray) -> tuple[NDArray[Any], FloatArray]:
    are_small = y.dtype.kind == "i" and y.min(initial=0) >= 0 and y.max(initial=0) < len(y)
    if are_small:  # These need no sorting.
        totals = np.bincount(y, weight).astype(float)
        values = np.arange(len(totals), dtype=y.dtype)
    else:
        values = np.unique(y)
        totals = np.bincount(np.searchsorted(values, y), weight, len(values)).astype(float)
    return values[totals > 0], totals[totals > 0]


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
        self.rows = self.targets = Block(0, X, weight, y)
        self.n_rows, self.n_columns = X.shape
        self.n_jobs, self.is_weighted, self.has_y = n_jobs, weight is not None, y is not None

    def blocks(self) -> Blocks[Block]:
        return self._blocks(self.rows.slices())

    def long_blocks(self) -> Blocks[Block]:
        return self._blocks(self.rows.slices(int(np.clip(self.n_rows // 16, *LONG_ROWS))))

    def _blocks(self, slices: list[slice]) -> Blocks[Block]:
        # Slicing copies sparse rows, so the threads share it.
        partitions = [
            Partition.of_block(
                partial(_within, self.rows, rows), rows.stop - rows.start, rows.start
            )
            for rows in slices
        ]
        return Blocks(partitions, Threads(min(count_threads(self.n_jobs), len(partitions) or 1)))

    def times(self, vector: FloatArray) -> FloatArray:
        is_one_block = len(self.rows.slices()) == 1
        return np.asarray(self.rows.X @ vector) if is_one_block else super().times(vector)

    def take(self, positions: IntArray) -> Block:
        return self.rows.select(positions)

    def subset(self, positions: IntArray) -> "ArraySource":
        return self if len(positions) == self.n_rows else self._of(self.take(positions))

    def omit(self, positions: IntArray) -> "ArraySource":
        return self.subset(np.delete(np.arange(self.n_rows), positions))

    def attach(
        self, weight: FloatArray | None = None, y: NDArray[Any] | None = None
    ) -> "ArraySource":
        given: dict[str, Any] = {"weight": weight, "y": y}
        return self._of(replace(self.rows, **{k: v for k, v in given.items() if v is not None}))

    def recode(
        self, function: Callable[[Block], Block], is_weighted: bool = False
    ) -> "ArraySource":
        return self._of(function(self.rows))

    def transform(self, function: Callable[[Matrix], Matrix]) -> "ArraySource":
        return self._of(replace(self.rows, X=self.map_rows(function)))

    @cached_property
    def totals(self) -> tuple[NDArray[Any], FloatArray]:
        return _add_up(np.asarray(self.rows.y), self.rows.weights())

    def _of(self, rows: Block) -> "ArraySource":
        return ArraySource(rows.X, rows.weight, rows.y, n_jobs=self.n_jobs)


def _within(whole: Block, rows: slice, _: int) -> Block:
    return whole.within(rows)
