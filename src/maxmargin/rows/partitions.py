"""The one map-and-merge mechanism: partitions that a runner reads, on threads or on Dask."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from itertools import chain
from typing import Any, Generic, Protocol, TypeVar

from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, ordered_map, serial_libraries

B = TypeVar("B")
R = TypeVar("R")


@dataclass(frozen=True)
class Partition:
    """Consecutive rows, which `read(start)` yields in blocks of bounded size, as often as asked."""

    read: Callable[[int], Iterable[Any]]  # For a Dask collection, a task that gives this function.
    n_rows: int
    start: int = 0  # as read, before any transform leaves rows out
    transforms: tuple[Callable[[Any], Any], ...] = ()  # applied to each block in turn

    @classmethod
    def of_block(cls, read: Callable[[int], Any], n_rows: int, start: int = 0) -> "Partition":
        """Make a partition of one block. It is read as a transform, so threads share that work."""
        return cls(lambda start: [start], n_rows, start, (read,))

    def finish(self, block: Any) -> Any:
        """Apply the transforms."""
        with serial_libraries():
            return reduce(lambda value, function: function(value), self.transforms, block)

    def then(self, function: Callable[[Any], Any]) -> "Partition":
        """Return the partition with one more transform."""
        return replace(self, transforms=(*self.transforms, function))


def line_up(
    readers: Iterable[Any],
    lengths: Iterable[int],
    make: Callable[[Any, int, int], Partition] = Partition,
) -> list[Partition]:
    """Return the partitions that have rows, one after another."""
    partitions, start = [], 0
    for read, n_rows in zip(readers, lengths, strict=True):
        if n_rows:
            partitions.append(make(read, n_rows, start))
        start += n_rows
    return partitions


class Runner(Protocol):
    """Reads partitions, somewhere."""

    def map(self, partitions: Sequence[Partition], description: str | None) -> Iterator[Any]:
        """Yield what the transforms make of each block, in order."""

    def reduce(
        self, partitions: Sequence[Partition], merge: Callable[[R, R], R], description: str | None
    ) -> R:
        """Merge those results in a fixed order."""


@dataclass(frozen=True)
class Threads:
    """Reads in order, while threads work on the last few blocks."""

    n_jobs: int | None = None

    def map(self, partitions: Sequence[Partition], description: str | None) -> Iterator[Any]:
        with stage(description, len(partitions)) as advance:

            def blocks() -> Iterator[tuple[Partition, Any]]:
                for partition in partitions:
                    yield from ((partition, block) for block in partition.read(partition.start))
                    advance(1)

            yield from ordered_map(
                lambda job: job[0].finish(job[1]), blocks(), count_threads(self.n_jobs)
            )

    def reduce(
        self, partitions: Sequence[Partition], merge: Callable[[R, R], R], description: str | None
    ) -> R:
        result: R = reduce(merge, self.map(partitions, description))
        return result


@dataclass(frozen=True)
class Blocks(Generic[B]):
    """The blocks of some partitions, over which a pass can be made.

    A function that is mapped or merged may run in another process, and more than once. So it must
    not hold the source or change its arguments.
    """

    partitions: Sequence[Partition]
    runner: Runner
    split: Callable[[B], Iterable[B]] = lambda block: [block]  # into any number of smaller ones

    def map(self, function: Callable[[B], R], description: str | None = None) -> Iterator[R]:
        """Yield `function(block)` for every block, in row order. Calls may run in parallel."""
        partitions = self._then(partial(_map_each, self.split, function))
        return chain.from_iterable(self.runner.map(partitions, description))

    def map_reduce(
        self, function: Callable[[B], R], merge: Callable[[R, R], R], description: str | None = None
    ) -> R:
        """Merge the results of all the blocks, in an order that the runner's size cannot change."""
        partitions = self._then(partial(_reduce_each, self.split, function, merge))
        result: R = self.runner.reduce(partitions, partial(_merge_some, merge), description)[0]
        return result

    def _then(self, function: Callable[[B], Any]) -> list[Partition]:
        return [partition.then(function) for partition in self.partitions]


def _map_each(split: Callable[[B], Iterable[B]], function: Callable[[B], R], block: B) -> list[R]:
    return list(map(function, split(block)))


def _reduce_each(
    split: Callable[[B], Iterable[B]],
    function: Callable[[B], R],
    merge: Callable[[R, R], R],
    block: B,
) -> list[R]:
    """Return a list of one result, or of none if a transform has left the block empty."""
    results = ([function(smaller)] for smaller in split(block))
    return reduce(partial(_merge_some, merge), results, [])


def _merge_some(merge: Callable[[R, R], R], a: list[R], b: list[R]) -> list[R]:
    return [merge(a[0], b[0])] if a and b else a or b
