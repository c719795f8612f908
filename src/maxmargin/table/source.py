"""A table as pieces that are read on demand, with a sample of its rows in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import pyarrow as pa

from maxmargin.base.arrays import IntArray
from maxmargin.rows.partitions import Part, Runner, Threads
from maxmargin.rows.sampling import draw_positions
from maxmargin.rows.sources import locate
from maxmargin.table.columns import Columns
from maxmargin.table.numbers import CITED_ROW

R = TypeVar("R")

_SAMPLE_ROWS, _SAMPLE_CELLS = 100_000, 4_000_000


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of a table."""

    start: int
    columns: Columns
    place: str = ""  # where they are, for a message

    def give_to(self, function: Callable[["Piece"], R]) -> R:
        """Call the function, and say in any error from where its rows are counted."""
        try:
            return function(self)
        except ValueError as error:
            raise ValueError(f"{self.place}{error}") if self.place else error from None


@dataclass
class PiecedTable:
    """`head` has the columns and the reader's notes, and the rows too if the table `is_whole`."""

    parts: list[Part]
    runner: Runner
    head: Columns
    is_whole: bool = False

    @classmethod
    def of(cls, columns: Columns) -> "PiecedTable":
        """Take a table that is in memory."""
        part = Part(lambda start: [Piece(start, columns)], len(columns))
        return cls([part], Threads(1), columns, is_whole=True)

    def __len__(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @cached_property
    def sample(self) -> Columns:
        """All the rows if they are in memory, and otherwise a random sample of them."""
        if self.is_whole:
            return self.head
        cells = pa.concat_tables(self.map(partial(_pick, self._drawn), "Sampling the table"))
        return replace(self.head, cells=cells.combine_chunks())

    @cached_property
    def _drawn(self) -> IntArray:
        size = min(_SAMPLE_ROWS, max(1000, _SAMPLE_CELLS // len(self.head.names)))
        return draw_positions(len(self), size, seed=0)[0]

    @contextmanager
    def citing_sample(self) -> Iterator[None]:
        """Make an error that cites a row of the sample cite its row in the table."""
        try:
            yield
        except ValueError as error:
            if self.is_whole:
                raise
            rows = {str(place): str(row + 1) for place, row in enumerate(self._drawn.tolist(), 1)}
            raise ValueError(
                CITED_ROW.sub(lambda row: rows.get(row[0], row[0]), str(error))
            ) from None

    def gather(self) -> "PiecedTable":
        """Read all the rows into memory."""
        cells = pa.concat_tables(self.map(lambda piece: piece.columns.cells))
        return PiecedTable.of(replace(self.head, cells=cells))

    def map(self, function: Callable[[Piece], R], description: str | None = None) -> Iterator[R]:
        """Yield the result for each piece, in order."""
        return self.runner.map(self.then(function), None if self.is_whole else description)

    def reduce(
        self, function: Callable[[Piece], R], merge: Callable[[R, R], R], description: str
    ) -> R:
        """Merge the results for all the pieces."""
        return self.runner.reduce(
            self.then(function), merge, None if self.is_whole else description
        )

    def then(self, function: Callable[[Piece], Any]) -> list[Part]:
        """Return the parts whose pieces go through the function."""
        return [part.then(partial(Piece.give_to, function=function)) for part in self.parts]


def _pick(positions: IntArray, piece: Piece) -> pa.Table:
    here = locate(positions, piece.start, len(piece.columns))
    return piece.columns.cells.take(positions[here] - piece.start)
