"""A table as blocks that are read on demand, with a sample of its rows in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa

from maxmargin.base.arrays import IntArray
from maxmargin.base.errors import located
from maxmargin.rows.blocks import locate
from maxmargin.rows.partitions import Blocks, Partition, Runner, Threads
from maxmargin.rows.sampling import draw_positions
from maxmargin.table.columns import Columns

R = TypeVar("R")

# A larger sample gives steadier medians and cross-validation, and takes more time and memory.
_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 4_000_000


@dataclass(frozen=True)
class TableBlock:
    """Consecutive rows of a table."""

    start: int
    columns: Columns
    place: str = ""  # where they are, for a message
    offset: int = 0  # the rows between that place and these

    def give_to(self, function: Callable[["TableBlock"], R]) -> R:
        """Call the function, and say in any error from where its rows are counted."""
        try:
            return function(self)
        except ValueError as error:
            raise (
                located(error, self.place, self.start - self.offset) if self.place else error
            ) from None


@dataclass
class TableSource:
    """`head` has the columns and the reader's notes, and the rows too if the table `is_whole`."""

    partitions: list[Partition]
    runner: Runner
    head: Columns
    is_whole: bool = False

    @classmethod
    def of(cls, columns: Columns) -> "TableSource":
        """Take a table that is in memory."""
        partition = Partition(lambda start: [TableBlock(start, columns)], len(columns))
        return cls([partition], Threads(1), columns, is_whole=True)

    def __len__(self) -> int:
        return sum(partition.n_rows for partition in self.partitions)

    @cached_property
    def sample(self) -> Columns:
        """All the rows if they are in memory, and otherwise a random sample of them."""
        if self.is_whole:
            return self.head
        size = min(_SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // len(self.head.names)))
        return self.take(draw_positions(len(self), size, seed=0)[0], "Sampling the table")

    def take(self, positions: IntArray, description: str | None = None) -> Columns:
        """Gather the rows at the sorted `positions` in memory."""
        needed = [
            p for p in self.partitions if len(positions[locate(positions, p.start, p.n_rows)])
        ]
        parts = replace(self, partitions=needed).map(partial(_pick, positions), description)
        cells = pa.concat_tables(parts).combine_chunks()
        return replace(self.head, cells=cells, positions=positions)

    def gather(self) -> "TableSource":
        """Read all the rows into memory."""
        cells = pa.concat_tables(self.map(lambda block: block.columns.cells))
        return TableSource.of(replace(self.head, cells=cells))

    def with_column(self, name: str, read: Callable[[int, int], pa.Array]) -> "TableSource":
        """Add a last column, whose cells `read` gives from a first row up to another."""
        extend = partial(_extend, name, read)
        head = extend(TableBlock(0, self.head)).columns
        if self.is_whole:
            return TableSource.of(head)
        return TableSource([each.then(extend) for each in self.partitions], self.runner, head)

    def in_blocks_of(self, n_rows: int) -> "TableSource":
        """Limit a streamed table's blocks, for features that are far wider than their cells."""
        if self.is_whole:
            return self
        smaller = [
            Partition(partial(_read_in_pieces, each, n_rows), each.n_rows, each.start)
            for each in self.partitions
        ]
        return TableSource(smaller, self.runner, self.head)

    def map(
        self, function: Callable[[TableBlock], R], description: str | None = None
    ) -> Iterator[R]:
        """Yield the result for each block, in order."""
        return self._blocks().map(_locating(function), None if self.is_whole else description)

    def map_reduce(
        self,
        function: Callable[[TableBlock], R],
        merge: Callable[[R, R], R],
        description: str,
        of_sample: Callable[[], R] | None = None,
    ) -> R:
        """Merge the results for all the blocks.

        `of_sample` gives the sample's result from work that is done already. It spares a whole
        table the pass, since its one block is its sample.
        """
        if self.is_whole and of_sample:
            return of_sample()
        return self._blocks().map_reduce(_locating(function), merge, description)

    def then(self, function: Callable[[TableBlock], Any]) -> list[Partition]:
        """Return the partitions whose blocks go through the function."""
        return [partition.then(_locating(function)) for partition in self.partitions]

    def _blocks(self) -> Blocks[TableBlock]:
        return Blocks(self.partitions, self.runner)


def _extend(name: str, read: Callable[[int, int], pa.Array], block: TableBlock) -> TableBlock:
    more = read(block.start, block.start + len(block.columns))
    cells = block.columns.cells.append_column(name, more)
    return replace(block, columns=replace(block.columns, cells=cells))


def _read_in_pieces(partition: Partition, n_rows: int, start: int) -> Iterator[TableBlock]:
    for block in map(partition.finish, partition.read(start)):
        for offset in range(0, len(block.columns), n_rows):
            cells = block.columns.cells.slice(offset, n_rows)
            columns = replace(block.columns, cells=cells, positions=offset + np.arange(len(cells)))
            yield TableBlock(block.start + offset, columns, block.place, offset)


def _pick(positions: IntArray, block: TableBlock) -> pa.Table:
    here = locate(positions, block.start, len(block.columns))
    return block.columns.cells.take(positions[here] - block.start)


def _locating(function: Callable[[TableBlock], R]) -> Callable[[TableBlock], R]:
    return partial(TableBlock.give_to, function=function)
