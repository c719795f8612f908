"""Row sources: every pass over the data is a map over blocks whose results merge in order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix, stack
from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, ordered_map

R = TypeVar("R")

# Block edges decide the order of sums, so they depend on the data's shape alone.
_BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**22


def locate(positions: IntArray, start: int, n_rows: int) -> slice:
    """Return which of the sorted `positions` lie among the `n_rows` from `start` on."""
    return slice(*np.searchsorted(positions, [start, start + n_rows]))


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
        return self.select(positions[locate(positions, self.start, len(self))] - self.start)

    def spans(self) -> list[slice]:
        """Return the blocks in which the rows are worked on."""
        n_rows, width = len(self), 1 if sparse.issparse(self.X) else max(self.X.shape[1], 1)
        size = min(_BLOCK_ROWS, max(64, _BLOCK_CELLS // width))
        if n_rows > size:  # An even count of equal blocks keeps two threads equally busy.
            size = -(-n_rows // (2 * -(-n_rows // (2 * size))))
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def within(self, span: slice) -> "Block":
        """Return one of the `spans`. All the rows are not sliced, which would copy sparse ones."""
        is_whole = span.start == 0 and span.stop >= len(self)
        return self if is_whole else self.select(span, self.start + span.start)

    def split(self) -> Iterator["Block"]:
        """Yield the block of each of the `spans`."""
        return map(self.within, self.spans())

    @staticmethod
    def join(blocks: list["Block"]) -> "Block":
        """Return the rows of several blocks as one."""
        return Block(
            0,
            stack([block.X for block in blocks]),
            None if blocks[0].weight is None else stack([block.weight for block in blocks]),
            None if blocks[0].y is None else stack([block.y for block in blocks]),
        )


class RowSource(ABC):
    """Rows that can be read any number of times, a block at a time.

    A function that is mapped may run in another process, so it must not hold the source.
    """

    n_rows: int
    n_columns: int
    n_jobs: int | None
    is_weighted: bool
    has_y: bool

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

    @abstractmethod
    def take(self, positions: IntArray) -> Block:
        """Gather the rows at the sorted `positions` in memory."""

    @abstractmethod
    def subset(self, positions: IntArray) -> "RowSource":
        """Return a source of the rows at the sorted `positions`."""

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

    def defer(self, label: Callable[[Block], IntArray]) -> Any:
        """Return the labels of all the rows, in the form that suits the source."""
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

    def map(self, function: Callable[[Block], R], description: str | None = None) -> Iterator[R]:
        spans = self.rows.spans()
        n_threads = min(count_threads(self.n_jobs), len(spans))
        with stage(description, len(spans)) as advance:
            for result in ordered_map(
                lambda span: function(self.rows.within(span)), spans, n_threads
            ):
                advance(1)
                yield result

    def take(self, positions: IntArray) -> Block:
        return self.rows.select(positions)

    def subset(self, positions: IntArray) -> "ArraySource":
        return self if len(positions) == self.n_rows else self._of(self.take(positions))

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
