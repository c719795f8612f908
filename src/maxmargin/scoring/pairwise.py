"""The nodes that compare a row with every training row, or read such comparisons.

As with any node, what they compute must never change.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    dense,
    find_origin,
    like,
    ranks_in_groups,
    shift,
    squared_distances,
    squared_norms,
    tiles,
)
from maxmargin.kernels.row_search import RowSearch
from maxmargin.rows.sampling import uniform_at
from maxmargin.scoring.nodes import Node

_MISSING = 1e100  # the distance to a row that a sparse matrix does not list
_SEARCHED_ROWS = 64  # at a time, each of which may be compared with millions


@dataclass(frozen=True, eq=False)
class Square(Node):
    """The square of each cell."""

    def __call__(self, X: Matrix) -> FloatArray:
        return np.asarray(np.square(dense(X), dtype=np.float64))


@dataclass(frozen=True, eq=False)
class Links(Node):
    """From distances to sparse links, which sum to 1: exp(-(d - d₁) / σ) for the nearest rows.

    d₁ is the least distance above 0, and σ is 1.3 times the mean of d - d₁ over the nearest five
    of those, or a tenth of that over all. In a sparse row, only the stored cells are distances.
    """

    n_neighbors: int

    def __call__(self, X: Matrix) -> Matrix:
        n_rows = X.shape[0]
        rows, columns, distances = _nearest_cells(X, self.n_neighbors + 1)
        ranks = ranks_in_groups(rows, np.where(distances > 0, distances, np.inf))
        least = np.bincount(rows, distances * (ranks == 0), n_rows)
        beyond = np.maximum(distances - least[rows], 0.0)

        def mean(count: int) -> FloatArray:
            is_counted = (ranks < count) & (distances > 0)
            totals, counts = (np.bincount(rows, v * is_counted, n_rows) for v in (beyond, 1.0))
            return np.asarray(totals / counts.clip(1))

        widths = np.maximum(1.3 * mean(5), 0.1 * mean(self.n_neighbors))
        links = np.exp(-beyond / np.where(widths > 0, widths, 1.0)[rows])
        links /= np.bincount(rows, links, n_rows)[rows]
        return sparse.csr_array((links, (rows.astype(np.int32), columns.astype(np.int32))), X.shape)


def _nearest_cells(X: Matrix, count: int) -> tuple[IntArray, IntArray, FloatArray]:
    """Return the row, the column and the value of each row's `count` least stored cells."""
    if sparse.issparse(X):
        rows = np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))
        is_kept = ranks_in_groups(rows, X.data) < count
        return rows[is_kept], X.indices[is_kept], X.data[is_kept].astype(np.float64)
    columns = np.argsort(X, axis=1, kind="stable")[:, :count]
    rows = np.repeat(np.arange(len(X)), columns.shape[1])
    return rows, columns.ravel(), X[rows, columns.ravel()].astype(np.float64)


@dataclass(frozen=True, eq=False)
class NearestMember(Node):
    """Minus the squared distance from x to each cluster's nearest row, for very many clusters.

    Without `rows`, x holds the distances to them. In a sparse x, only stored cells are distances.
    """

    labels: IntArray  # (n_rows,); each cluster has a row
    rows: Matrix | None = None  # (n_rows, n_in)

    @cached_property
    def _by_cluster(self) -> tuple[IntArray, IntArray]:
        order = np.argsort(self.labels, kind="stable")
        return order, np.searchsorted(self.labels[order], np.arange(self.labels.max() + 1))

    @cached_property
    def _shifted(self) -> tuple[FloatArray, Matrix]:
        assert self.rows is not None
        origin = find_origin(self.rows[:: 1 + len(self.labels) // 1000])
        return origin, shift(self.rows, origin)

    def __call__(self, X: Matrix) -> FloatArray:
        parts = tiles(max(X.shape[0], 1), len(self.labels), 2**20)
        return np.concatenate([self._score(X[tile]) for tile in parts])

    def _score(self, X: Matrix) -> FloatArray:
        if self.rows is not None:
            origin, rows = self._shifted
            squares = squared_distances(shift(like(X, rows), origin), rows)
        elif sparse.issparse(X):
            cells, squares = X.tocoo(), np.full(X.shape, _MISSING**2)
            squares[cells.row, cells.col] = np.square(cells.data, dtype=np.float64)
        else:
            squares = np.square(X, dtype=np.float64)
        order, starts = self._by_cluster
        return np.asarray(-np.minimum.reduceat(squares[:, order], starts, axis=1))

    def winners(self, X: Matrix) -> IntArray:
        """Return the cluster of each row's nearest row, without a score for every cluster."""
        if self.rows is not None:
            return self.labels[self._find_nearest(like(X, self.rows))]
        if not sparse.issparse(X):
            return np.asarray(self.labels[X.argmin(axis=1)])
        rows, columns, _ = _nearest_cells(X, 1)
        labels = np.zeros(X.shape[0], self.labels.dtype)
        labels[rows] = self.labels[columns]
        return labels

    @cached_property
    def _keys(self) -> tuple[FloatArray, FloatArray, IntArray]:
        """A direction, the rows' sorted places along it, and their order."""
        assert self.rows is not None
        direction = uniform_at(np.arange(self.rows.shape[1]), 0)
        order = np.argsort(places := self.rows @ direction, kind="stable")
        return direction, (places[order][1:] + places[order][:-1]) / 2, order

    @cached_property
    def _search(self) -> RowSearch:
        return RowSearch(self.rows)

    def _find_nearest(self, X: Matrix) -> IntArray:
        """A training row is found at once, by its place along one direction."""
        assert self.rows is not None
        direction, edges, order = self._keys
        nearest: IntArray = order[np.searchsorted(edges, X @ direction)]
        new = np.flatnonzero(squared_norms(X - self.rows[nearest]) > 1e-28 * squared_norms(X))
        for start in range(0, len(new), _SEARCHED_ROWS):
            some = new[start : start + _SEARCHED_ROWS]
            nearest[some] = self._search.nearest(X[some], 1).indices[:, 0]
        return nearest
