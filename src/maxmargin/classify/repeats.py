"""Rows that repeat far beyond chance, and so are not the independent draws that a guarantee needs.

A table of a few categories repeats its rows honestly. Copies show in one of two other ways.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from maxmargin.base.arrays import Matrix
from maxmargin.base.errors import warn
from maxmargin.base.validation import is_dask
from maxmargin.rows.blocks import Block
from maxmargin.rows.hashes import NAMES_A_ROW, LeastHashes, hash_rows
from maxmargin.rows.sampling import scramble

_HARMFUL_SHARE = 0.15  # of the distinct rows; if fewer repeat, a bound is hardly weaker
_FEWEST = 10  # rows that repeat; fewer are no evidence
_FALSE_ALARMS = 1e-6


@dataclass(frozen=True)
class Repeats:
    """For each class, sketches of its rows, of their even columns and of their odd columns."""

    sketches: dict[Any, list[LeastHashes]]

    @classmethod
    def of(cls, X: Matrix, y: NDArray[Any]) -> "Repeats":
        """Sketch one block."""
        even, odd = hash_rows(X[:, ::2]), hash_rows(X[:, 1::2])
        parts = even + scramble(odd), even, odd
        return cls({c: [LeastHashes.of(h[y == c]) for h in parts] for c in np.unique(y).tolist()})

    @classmethod
    def of_any(cls, X: Any, y: NDArray[Any]) -> "Repeats":
        """Sketch whatever some classifier takes as rows. Of Dask's, the first partition will do."""
        X = X.partitions[0].compute() if is_dask(X) else X
        cells = sparse.csr_array(X) if sparse.issparse(X) else _as_numbers(X)
        found = cls({})
        for block in Block(0, cells, y=y[: cells.shape[0]]).split():
            found = found.merge(cls.of(block.X, np.asarray(block.y)))
        return found

    def merge(self, other: "Repeats") -> "Repeats":
        merged = self.sketches | other.sketches
        for c in self.sketches.keys() & other.sketches.keys():
            merged[c] = list(map(LeastHashes.merge, self.sketches[c], other.sketches[c]))
        return Repeats(merged)

    def warn_of_copies(self) -> None:
        """Warn if the rows of any class are copies."""
        for name, (rows, *halves) in self.sketches.items():
            if _share_one_count(rows) or _repeat_only_whole(rows, halves):
                warn(
                    f"The rows of class {name!r} repeat far beyond chance: each distinct row "
                    f"occurs {rows.counts.mean():.1f} times in the mean. The guarantee needs "
                    "independent rows, so it does not hold if these are copies. Keep one of each."
                )
                return


def _share_one_count(rows: LeastHashes) -> bool:
    """Counts in independent draws are about Poisson, so none above 1 is shared by over a third."""
    n_alike = int(np.unique(rows.counts[rows.counts > 1], return_counts=True)[1].max(initial=0))
    return n_alike > 0 and bool(special.bdtrc(n_alike - 1, len(rows.counts), 1 / 3) < _FALSE_ALARMS)


def _repeat_only_whole(rows: LeastHashes, halves: list[LeastHashes]) -> bool:
    """Rows that agree by chance in all their columns would agree far more often in half of them."""
    n_repeated = np.count_nonzero(rows.counts > 1)
    return bool(n_repeated >= max(_FEWEST, _HARMFUL_SHARE * len(rows.counts))) and all(
        half.n_distinct >= NAMES_A_ROW * rows.n_distinct for half in halves
    )


def _as_numbers(X: Any) -> Matrix:
    """Return rows of numbers as they are, and for any others a number for each distinct cell."""
    cells = np.asarray(X, dtype=None if hasattr(X, "shape") else object)
    if cells.ndim == 0:  # It names the rows, as a path does.
        return np.empty((0, 1))
    cells = cells.reshape(len(cells), -1)
    if cells.dtype.kind in "biuf":
        return cells
    codes: dict[str, int] = {}
    return np.reshape(
        [codes.setdefault(repr(cell), len(codes)) for cell in cells.flat], cells.shape
    )
