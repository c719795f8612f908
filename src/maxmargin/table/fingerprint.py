"""A small sketch of the training rows, by which a model knows them again in any order or format."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.base.arrays import IntArray, Matrix
from maxmargin.rows.blocks import Block
from maxmargin.rows.sampling import scramble
from maxmargin.rows.sources import ArraySource, RowSource

_Sketch: TypeAlias = tuple[NDArray[Any], IntArray, int]  # the least hashes, their counts, the total

_KEPT = 20_000  # hashes; more show a smaller overlap, and enlarge the model file


@dataclass(frozen=True)
class Fingerprint:
    """The least hashes of the rows. A row whose hash is no larger than these can be looked up."""

    hashes: IntArray
    total: int  # of all the hashes, which tells the very same table
    repeats: float  # the share of rows that occur again, and so will occur in new data too

    @classmethod
    def of(cls, rows: Matrix | RowSource) -> "Fingerprint":
        source = rows if isinstance(rows, RowSource) else ArraySource(rows)
        hashes, counts, total = source.map_reduce(_sketch, _merge, "Noting the training rows")
        return cls(hashes, total, float(counts[counts > 1].sum() / counts.sum()))

    def compare(self, X: Matrix) -> NDArray[np.uint64]:
        """Return the rows that can be looked up, those found and all the hashes, as sums."""
        hashes = np.concatenate([self.hashes[:0], *map(_hash_rows, Block(0, X).split())])
        looked = hashes[hashes <= self.hashes[-1]] if len(self.hashes) == _KEPT else hashes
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
    hashes = _hash_rows(block.where(np.ones(len(block), bool)))
    distinct, counts = np.unique(hashes, return_counts=True)
    return distinct, counts, int(hashes.sum())


def _merge(a: _Sketch, b: _Sketch) -> _Sketch:
    low = slice(np.searchsorted(b[0], a[0][-1], "right") if len(a[0]) == _KEPT else None)
    hashes = np.concatenate([a[0], b[0][low]])
    order = np.argsort(hashes, kind="stable")  # It merges two sorted runs in linear time.
    firsts = np.flatnonzero(np.append(True, hashes[order][1:] != hashes[order][:-1])[: len(order)])
    counts = np.add.reduceat(np.concatenate([a[1], b[1][low]])[order], firsts)
    return hashes[order[firsts[:_KEPT]]], counts[:_KEPT], (a[2] + b[2]) % 2**64


def _hash_rows(block: Block) -> NDArray[Any]:
    """Sum a hash of each non-zero cell, rounded so that a file's last digits do not matter."""
    X, is_sparse = block.X, sparse.issparse(block.X)
    with np.errstate(over="ignore"):
        values = (X.data if is_sparse else X).astype(np.float32)
    places = (X.indices if is_sparse else np.arange(X.shape[1])).astype(np.uint64)
    cells = scramble(values.view(np.uint32) | (places << np.uint64(32))) * (values != 0)
    if not is_sparse:
        return np.asarray(cells.sum(axis=1))
    return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(cells))[X.indptr]))
