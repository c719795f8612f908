"""Rows that are not in memory: parts that can be read again and again, on threads or on Dask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, ordered_map, serial_libraries
from maxmargin.rows.sources import Block, RowSource

R = TypeVar("R")
Step = Callable[[Any], Any]


@dataclass(frozen=True)
class Part:
    """Consecutive rows, which `read(start)` yields in pieces of bounded size."""

    read: Callable[[int], Iterable[Any]]  # For a Dask collection, a task that gives this function.
    n_rows: int
    start: int = 0  # as read, before any step leaves rows out
    steps: tuple[Step, ...] = ()  # applied to each piece in turn

    def finish(self, piece: Any) -> Any:
        """Apply the steps."""
        with serial_libraries():
            return reduce(lambda value, step: step(value), self.steps, piece)

    def then(self, step: Step) -> "Part":
        """Return the part with one more step."""
        return replace(self, steps=(*self.steps, step))


def line_up(readers: Iterable[Any], lengths: Iterable[int]) -> list[Part]:
    """Return the parts that have rows, one after another."""
    parts, start = [], 0
    for read, n_rows in zip(readers, lengths, strict=True):
        if n_rows:
            parts.append(Part(read, n_rows, start))
        start += n_rows
    return parts


class Runner(Protocol):
    """Reads parts, somewhere."""

    def map(self, parts: Sequence[Part], description: str | None) -> Iterator[Any]:
        """Yield what the steps make of each piece, in order."""

    def reduce(
        self, parts: Sequence[Part], merge: Callable[[R, R], R], description: str | None
    ) -> R:
        """Merge those results in a fixed order."""


@dataclass(frozen=True)
class Threads:
    """Reads in order, while threads work on the last few pieces."""

    n_jobs: int | None = None

    def map(self, parts: Sequence[Part], description: str | None) -> Iterator[Any]:
        with stage(description, len(parts)) as advance:

            def pieces() -> Iterator[tuple[Part, Any]]:
                for part in parts:
                    yield from ((part, piece) for piece in part.read(part.start))
                    advance(1)

            yield from ordered_map(
                lambda job: job[0].finish(job[1]), pieces(), count_threads(self.n_jobs)
            )

    def reduce(
        self, parts: Sequence[Part], merge: Callable[[R, R], R], description: str | None
    ) -> R:
        result: R = reduce(merge, self.map(parts, description))
        return result


@dataclass
class PartSource(RowSource):
    """Parts whose steps end in a `Block`. What is derived from it is worked out on each pass."""

    parts: list[Part]
    runner: Runner
    n_columns: int
    n_jobs: int | None = None
    is_weighted: bool = False
    has_y: bool = False
    # Features can be far wider than rows, so they come last, for one small block at a time.
    features: Callable[[Matrix], Matrix] | None = None

    def __post_init__(self) -> None:
        self._edges = np.cumsum([0, *(part.n_rows for part in self.parts)])
        self.n_rows = int(self._edges[-1])

    def map(self, function: Callable[[Block], R], description: str | None = None) -> Iterator[R]:
        step = partial(_map_blocks, self._on_features(function))
        parts = [part.then(step) for part in self.parts]
        return (result for found in self.runner.map(parts, description) for result in found)

    def map_reduce(
        self,
        function: Callable[[Block], R],
        merge: Callable[[R, R], R],
        description: str | None = None,
    ) -> R:
        step = partial(_reduce_blocks, self._on_features(function), merge)
        parts = [part.then(step) for part in self.parts]
        result: R = self.runner.reduce(parts, partial(_merge_some, merge), description)[0]
        return result

    def take(self, positions: IntArray) -> Block:
        return Block.join(list(self.subset(positions).map(lambda block: block)))

    def subset(self, positions: IntArray) -> "PartSource":
        ends = np.searchsorted(positions, self._edges).tolist()
        parts = [
            replace(part.then(partial(_pick, positions[low:high], low)), n_rows=high - low)
            for part, low, high in zip(self.parts, ends, ends[1:], strict=False)
            if high > low
        ]
        return replace(self, parts=parts)

    def attach(
        self, weight: FloatArray | None = None, y: NDArray[Any] | None = None
    ) -> "PartSource":
        given = {name: v for name, v in {"weight": weight, "y": y}.items() if v is not None}
        parts = [
            part.then(partial(_attach, {name: v[low:high] for name, v in given.items()}, low))
            for part, low, high in zip(self.parts, self._edges, self._edges[1:], strict=False)
        ]
        is_weighted, has_y = self.is_weighted or "weight" in given, self.has_y or "y" in given
        return replace(self, parts=parts, is_weighted=is_weighted, has_y=has_y)

    def recode(self, function: Callable[[Block], Block], is_weighted: bool = False) -> "PartSource":
        parts = [part.then(function) for part in self.parts]
        return replace(self, parts=parts, is_weighted=self.is_weighted or is_weighted)

    def transform(self, function: Callable[[Matrix], Matrix]) -> "PartSource":
        assert self.features is None
        return replace(
            self, features=function, n_columns=function(self.take(np.arange(1)).X).shape[1]
        )

    def _on_features(self, function: Callable[[Block], R]) -> Callable[[Block], R]:
        features = self.features
        if features is None:
            return function
        return lambda block: function(replace(block, X=features(block.X)))


def _map_blocks(function: Callable[[Block], R], piece: Block) -> list[R]:
    return list(map(function, piece.split()))


def _reduce_blocks(
    function: Callable[[Block], R], merge: Callable[[R, R], R], piece: Block
) -> list[R]:
    """Return a list of one result, or of none if a step has left the piece empty."""
    return [reduce(merge, map(function, piece.split()))] if len(piece) else []


def _merge_some(merge: Callable[[R, R], R], a: list[R], b: list[R]) -> list[R]:
    return [merge(a[0], b[0])] if a and b else a or b


def _pick(positions: IntArray, start: int, piece: Block) -> Block:
    return replace(
        piece.pick(positions), start=start + int(np.searchsorted(positions, piece.start))
    )


def _attach(given: dict[str, Any], start: int, piece: Block) -> Block:
    span = slice(piece.start - start, piece.start - start + len(piece))
    return replace(piece, **{name: values[span] for name, values in given.items()})
