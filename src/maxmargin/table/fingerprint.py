"""A small sketch of the training rows, by which a model knows them again in any order or format."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from maxmargin.base.arrays import Matrix
from maxmargin.rows.blocks import Block
from maxmargin.rows.hashes import KEPT, Hashes, LeastHashes, hash_rows
from maxmargin.rows.sources import ArraySource, RowSource

_Sketch: TypeAlias = tuple[LeastHashes, int]  # with the total of all the hashes


@dataclass(frozen=True)
class Fingerprint:
    """The least hashes of the rows. A row whose hash is no larger than these can be looked up."""

    hashes: Hashes
    total: int  # of all the hashes, which tells the very same table
    repeats: float  # the share of rows that occur again, and so will occur in new data too

    @classmethod
    def of(cls, rows: Matrix | RowSource) -> "Fingerprint":
        source = rows if isinstance(rows, RowSource) else ArraySource(rows)
        least, total = source.map_reduce(_sketch, _merge, "Noting the training rows")
        counts = least.counts
        return cls(least.hashes, total, float(counts[counts > 1].sum() / counts.sum()))

    def compare(self, X: Matrix) -> NDArray[np.uint64]:
        """Return three sums, which add up over blocks: the count of rows that can be looked up,
        the count of those that were trained on, and the total of all the hashes.
        """
        hashes = np.concatenate([self.hashes[:0], *(hash_rows(b.X) for b in Block(0, X).split())])
        looked = hashes[hashes <= self.hashes[-1]] if len(self.hashes) == KEPT else hashes
        return np.array([len(looked), np.isin(looked, self.hashes).sum(), hashes.sum()], np.uint64)

    def overlap(self, compared: NDArray[np.uint64]) -> float:
        """Return the share of rows that were trained on, or 0 if chance explains it."""
        n_looked, n_found, total = compared.tolist()
        if total == self.total:
            return 1.0
        if n_looked == 0:
            return 0.0
        share, noise = n_found / n_looked, 3 * np.sqrt(self.repeats * (1 - self.repeats) / n_looked)
        return float(share if share > self.repeats + noise + 0.02 else 0.0)


def _sketch(block: Block) -> _Sketch:
    hashes = hash_rows(block.where(np.ones(len(block), bool)).X)  # the rows with weight
    return LeastHashes.of(hashes), int(hashes.sum())


def _merge(a: _Sketch, b: _Sketch) -> _Sketch:
    return a[0].merge(b[0]), (a[1] + b[1]) % 2**64
