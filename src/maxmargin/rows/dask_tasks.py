"""Passes over partitions, as Dask tasks.

Each pass is one graph of plain tasks, so Dask repeats whatever a lost worker held.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias, TypeVar
from uuid import uuid4

import dask
import numpy as np

from maxmargin.base.progress import stage
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import is_dask
from maxmargin.rows.blocks import Block
from maxmargin.rows.hashes import hash_rows
from maxmargin.rows.partitions import Partition
from maxmargin.rows.sampling import scramble

R = TypeVar("R")

CHANGED = (
    "The Dask collection gave other rows, or another order, when it was computed again. A shuffle, "
    "a merge or a random draw can do that. Persist it first, with rows = rows.persist(), and take "
    "X, y and any weights from the result."
)
_FAN_IN = 8  # results that one task merges: more makes fewer tasks, which hold more at once
_CHECKED_COLUMNS = 8  # More notice a change in more columns, and slow every pass.


class Checksum(NamedTuple):
    """Of a block's rows with their targets and weights."""

    in_any_order: int
    in_order: int

    @classmethod
    def of(cls, block: Block) -> "Checksum":
        hashes = hash_rows(block.X[:, :: 1 + block.X.shape[1] // _CHECKED_COLUMNS])
        for values in (block.y, block.weight):
            if values is not None:
                is_number = values.dtype.kind in "biuf"
                codes = (
                    values if is_number else np.unique(values.astype(str), return_inverse=True)[1]
                )
                hashes = scramble(hashes + hash_rows(codes[:, None]))
        places = np.arange(1, 2 * len(hashes), 2, dtype=np.uint64)
        return cls(int(hashes.sum()), int(hashes @ places))


Checksums: TypeAlias = dict[int, Checksum]  # by each block's first row


@dataclass(frozen=True)
class Workers:
    """Runs a task for each partition, on the current Dask scheduler.

    With a `window`, `map` holds the results of only so many partitions at a time. With `seen`,
    every pass must meet the same rows, and in the same order wherever their positions matter.
    """

    window: int | None = None
    seen: Checksums | None = None
    needs_order: bool = False  # even to merge results

    def map(self, partitions: Sequence[Partition], description: str | None) -> Iterator[Any]:
        size = self.window or len(partitions)
        with stage(description, len(partitions)) as advance:
            for first in range(0, len(partitions), size):
                tasks = [self._task(p, list) for p in partitions[first : first + size]]
                for results, checksums in dask.compute(*tasks):
                    self._compare(checksums, needs_order=True)
                    advance(1)
                    yield from results

    def reduce(
        self, partitions: Sequence[Partition], merge: Callable[[R, R], R], description: str | None
    ) -> R:
        def join(group: list[tuple[R, Checksums]]) -> tuple[R, Checksums]:
            results, checksums = zip(*group, strict=True)
            return reduce(merge, results), reduce(dict.__or__, checksums)

        tasks = [self._task(partition, partial(reduce, merge)) for partition in partitions]
        while len(tasks) > 1:
            groups = (tasks[first : first + _FAN_IN] for first in range(0, len(tasks), _FAN_IN))
            tasks = [delay(join, "merge")(group) for group in groups]
        with stage(description):
            found: tuple[R, Checksums] = tasks[0].compute()
        self._compare(found[1], self.needs_order)
        return found[0]

    def lazily(self, partition: Partition) -> Any:
        """Return the task that gives a partition's one result, if its rows are still the same."""
        checker = replace(self, seen={partition.start: (self.seen or {})[partition.start]})

        def check(outcome: tuple[Any, Checksums]) -> Any:
            checker._compare(outcome[1], needs_order=True)  # noqa: SLF001
            return outcome[0]

        return delay(check, "check")(self._task(partition, next))

    def _task(self, partition: Partition, gather: Callable[[Iterator[Any]], Any]) -> Any:
        bare, is_checked = replace(partition, read=range), self.seen is not None

        def run(read: Callable[[int], Any]) -> tuple[Any, Checksums]:
            blocks = read(bare.start)
            checksums = {b.start: Checksum.of(b) for b in blocks} if is_checked else {}
            return gather(map(bare.finish, blocks)), checksums

        read = partition.read
        return delay(run, "pass")(read if is_dask(read) else _Sealed(read))

    def _compare(self, checksums: Checksums, needs_order: bool) -> None:
        for start, found in checksums.items():
            assert self.seen is not None
            first = self.seen.setdefault(start, found)
            if found != first and (needs_order or found.in_any_order != first.in_any_order):
                raise ValueError(CHANGED)


class _Sealed:
    """A function that Dask passes on without looking inside it for tasks."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        with serial_libraries():
            return self.function(*arguments)


def delay(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Each call is a task of its own, whose key starts with the name."""
    return lambda *arguments: dask.delayed(_Sealed(function), pure=False)(
        *arguments, dask_key_name=f"maxmargin-{name}-{uuid4().hex}"
    )
