"""Blocks: runs of rows in memory, with their weights and targets."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, Matrix, stack

# Larger blocks spread the cost of a call, and smaller ones stay in the cache. Their edges decide
# the order of sums, so they depend on the data's shape alone.
_BLOCK_ROWS = 4096
_BLOCK_CELLS = 2**22
# The least and the most for a pass that does so little with a row that calls would take most time.
LONG_ROWS = 32_768, 131_072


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

    def keeps(self, omitted: IntArray) -> BoolArray:
        """Mark the rows that are not at a source's sorted positions."""
        is_kept = np.ones(len(self), bool)
        is_kept[omitted[locate(omitted, self.start, len(self))] - self.start] = False
        return is_kept

    def slices(self, most_rows: int = _BLOCK_ROWS) -> list[slice]:
        """Divide the rows into runs that are small enough to work on."""
        n_rows, width = len(self), 1 if sparse.issparse(self.X) else max(self.X.shape[1], 1)
        size = min(most_rows, max(64, _BLOCK_CELLS // width))
        if n_rows > size:  # An even count of equal blocks keeps two threads equally busy.
            size = -(-n_rows // (2 * -(-n_rows // (2 * size))))
        return [slice(start, start + size) for start in range(0, n_rows, size)]

    def within(self, rows: slice) -> "Block":
        """Return one of the `slices`. A whole block is not sliced, which would copy sparse rows."""
        is_whole = rows.start == 0 and rows.stop >= len(self)
        return self if is_whole else self.select(rows, self.start + rows.start)

    def split(self) -> Iterator["Block"]:
        """Yield the block of each of the `slices`."""
        return map(self.within, self.slices())

    @staticmethod
    def join(blocks: list["Block"]) -> "Block":
        """Return the rows of several blocks as one."""
        return Block(
            0,
            stack([block.X for block in blocks]),
            None if blocks[0].weight is None else stack([block.weight for block in blocks]),
            None if blocks[0].y is None else stack([block.y for block in blocks]),
        )
