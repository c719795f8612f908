"""The columns of wide rows that hold anything, so that a linear solver carries no others."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import IntArray
from maxmargin.rows.blocks import Block
from maxmargin.rows.sources import RowSource

_WIDE_FROM = 200  # columns; with fewer, a pass to count the cells saves nothing
_SPARSE_BELOW = 0.1  # of the cells


@dataclass(frozen=True)
class LeanRows:
    """Rows without their empty columns, and sparse if they are mostly zeros."""

    source: RowSource
    columns: IntArray | None = None  # those that are kept, or None for all
    is_sparse: bool = False

    @classmethod
    def of(cls, source: RowSource) -> "LeanRows":
        """Make one pass over rows that are wide, and leave any others as they are."""
        if source.n_columns < _WIDE_FROM:
            return cls(source)
        used, n_cells = source.map_reduce(
            _count_cells, lambda a, b: (np.union1d(a[0], b[0]), a[1] + b[1])
        )
        columns = used if 0 < 2 * len(used) <= source.n_columns else None
        width = source.n_columns if columns is None else len(columns)
        is_sparse = width >= _WIDE_FROM and n_cells < _SPARSE_BELOW * source.n_rows * width
        if columns is None and not is_sparse:
            return cls(source)

        def narrow(block: Block) -> Block:
            X = block.X if columns is None else block.X[:, columns]
            return replace(block, X=sparse.csr_array(X) if is_sparse else X)

        narrowed = source.recode(narrow)
        narrowed.n_columns = width
        return cls(narrowed, columns, is_sparse)


def _count_cells(block: Block) -> tuple[IntArray, int]:
    if sparse.issparse(block.X):
        return np.unique(block.X.indices), int(block.X.nnz)
    counts = np.count_nonzero(block.X, axis=0)
    return np.flatnonzero(counts), int(counts.sum())
