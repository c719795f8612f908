"""A small sketch of the training rows, by which a model knows them again in any order or format."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from maxmargin.core.arrays import IntArray, Matrix
from maxmargin.core.sampling import scramble

_KEPT = 20_000


@dataclass(frozen=True)
class Fingerprint:
    """The least hashes of the rows. A row whose hash is no larger than these can be looked up."""

    hashes: IntArray
    total: int  # of all the hashes, which tells the very same table
    repeats: float  # the share of rows that occur again, and so will occur in new data too

    @classmethod
    def of(cls, X: Matrix) -> "Fingerprint":
        hashes = _hash_rows(X)
        distinct, counts = np.unique(hashes, return_counts=True)
        return cls(
            distinct[:_KEPT], int(hashes.sum()), float(counts[counts > 1].sum() / len(hashes))
        )

    def overlap(self, X: Matrix) -> float:
        """Return the share of rows that were trained on, or 0 if chance explains it."""
        hashes = _hash_rows(X)
        if int(hashes.sum()) == self.total:
            return 1.0
        if len(self.hashes) == _KEPT:
            hashes = hashes[hashes <= self.hashes[-1]]
        if len(hashes) == 0:
            return 0.0
        share = float(np.isin(hashes, self.hashes).mean())
        noise = 3 * np.sqrt(self.repeats * (1 - self.repeats) / len(hashes))
        return share if share > self.repeats + noise + 0.02 else 0.0


def _hash_rows(X: Matrix) -> NDArray[Any]:
    """Sum a hash of each non-zero cell, rounded so that a file's last digits do not matter."""
    parts = []
    for start in range(0, X.shape[0], 16_384):
        rows = sparse.csr_array(X[start : start + 16_384])
        with np.errstate(over="ignore"):
            bits = rows.data.astype(np.float32).view(np.uint32).astype(np.uint64)
        cells = scramble(bits | (rows.indices.astype(np.uint64) << np.uint64(32)))
        sums = np.append(np.uint64(0), np.cumsum(np.where(bits > 0, cells, np.uint64(0))))
        parts.append(np.diff(sums[rows.indptr]))
    return np.concatenate(parts)
