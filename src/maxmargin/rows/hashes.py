"""Hashes of rows, and a sketch of them that stays small and merges over blocks."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.base.arrays import IntArray, Matrix
from maxmargin.rows.sampling import scramble

Hashes: TypeAlias = NDArray[np.uint64]

KEPT = 20_000  # hashes; more show a smaller overlap of two tables, and enlarge a model file
# Distinct halves of rows, for each distinct row. Fewer mean that cells meet by chance.
NAMES_A_ROW = 0.9


def hash_rows(X: Matrix) -> Hashes:
    """Sum a hash of each non-zero cell, rounded so that a file's last digits do not matter."""
    is_sparse = sparse.issparse(X)
    with np.errstate(over="ignore"):
        values = (X.data if is_sparse else X).astype(np.float32)
    places = (X.indices if is_sparse else np.arange(X.shape[1])).astype(np.uint64)
    cells = scramble(values.view(np.uint32) | (places << np.uint64(32))) * (values != 0)
    if not is_sparse:
        return np.asarray(cells.sum(axis=1))
    return np.asarray(np.diff(np.append(np.uint64(0), np.cumsum(cells))[X.indptr]))


@dataclass(frozen=True)
class LeastHashes:
    """The least distinct hashes, and how often each occurs: a random sample of distinct rows."""

    hashes: Hashes
    counts: IntArray

    @classmethod
    def of(cls, hashes: Hashes) -> "LeastHashes":
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(distinct[:KEPT], counts[:KEPT])

    def merge(self, other: "LeastHashes") -> "LeastHashes":
        is_full = len(self.hashes) == KEPT
        low = slice(np.searchsorted(other.hashes, self.hashes[-1], "right") if is_full else None)
        hashes = np.concatenate([self.hashes, other.hashes[low]])
        order = np.argsort(hashes, kind="stable")  # It merges two sorted runs in linear time.
        hashes = hashes[order]
        firsts = np.flatnonzero(np.append(True, hashes[1:] != hashes[:-1])[: len(order)])
        counts = np.add.reduceat(np.concatenate([self.counts, other.counts[low]])[order], firsts)
        return LeastHashes(hashes[firsts[:KEPT]], counts[:KEPT])

    @property
    def n_distinct(self) -> float:
        """The count of all the distinct hashes, estimated if only some are kept."""
        return len(self.hashes) * (2.0**64 / self.hashes[-1] if len(self.hashes) == KEPT else 1.0)
