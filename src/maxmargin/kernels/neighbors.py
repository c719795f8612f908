"""Exact search for each row's nearest landmarks.

Float32 products shortlist the landmarks, with room for their rounding error. The shortlist is
settled by float64 distances, summed column by column, and then by index. So a row's result
depends neither on the rows beside it nor on whether the compiled or the NumPy form ran.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    dense,
    find_origin,
    like,
    shift,
    squared_norms,
    tiles,
)
from maxmargin.base.compiled import helper, in_place

_TILE_ROWS = 96  # at least; with fewer, BLAS spends most of its time copying the landmarks
_NEIGHBOR_COST = 200  # of each neighbour in the NumPy form, in comparisons with one landmark
_WORTH_LOADING = 3e8  # comparisons in all; fewer take less time than loading the compiled loop


@dataclass(frozen=True)
class Neighbors:
    """Each row's nearest landmarks, nearest first."""

    indices: IntArray  # (n_rows, count)
    distances: FloatArray  # (n_rows, count); squared

    @classmethod
    def join(cls, parts: Iterable["Neighbors"]) -> "Neighbors":
        """Return those of several blocks as one."""
        indices, distances = zip(*((part.indices, part.distances) for part in parts), strict=True)
        return cls(np.concatenate(indices), np.concatenate(distances))

    def first(self, count: int) -> "Neighbors":
        """Return only the nearest few."""
        return Neighbors(self.indices[:, :count], self.distances[:, :count])


class LandmarkSearch:
    """Finds the nearest of fixed landmarks, for dense or sparse rows."""

    def __init__(self, landmarks: Matrix) -> None:
        self.landmarks = landmarks
        self._origin = find_origin(
            landmarks if sparse.issparse(landmarks) else landmarks[:: 1 + len(landmarks) // 200]
        )
        shifted = shift(landmarks, self._origin)
        norms = squared_norms(shifted)
        if sparse.issparse(landmarks):
            self._table = sparse.csr_array(shifted.T * -2.0)
            self._norms = norms
        else:
            # With x scaled to the float32 range, [x, 1] @ table = |x - landmark|² - |x|².
            self._scale = 1.0 / (float(np.sqrt(norms.max())) or 1.0)
            table = np.vstack([-2.0 * self._scale * shifted.T, self._scale**2 * norms])
            self._table = np.ascontiguousarray(table, dtype=np.float32)

    def nearest(self, X: Matrix, count: int) -> Neighbors:
        """Return the `count` nearest landmarks of each row of one block."""
        X = like(X, self.landmarks)
        n_rows = X.shape[0]
        if X.shape[1] != self.landmarks.shape[1]:
            raise ValueError("The rows and the landmarks have different counts of columns.")
        found = Neighbors(np.empty((n_rows, count), np.int32), np.empty((n_rows, count)))
        if sparse.issparse(X):
            self._search_sparse(X, found)
        else:
            self._search_dense(X, found)
        return found

    def _search_sparse(self, X: Matrix, found: Neighbors) -> None:
        """Rank by the products alone, which for sparse rows are in float64 already."""
        X = shift(X, self._origin).sorted_indices()
        norms = squared_norms(X)
        count = found.indices.shape[1]
        for start in range(0, X.shape[0], 4 * _TILE_ROWS):
            tile = slice(start, start + 4 * _TILE_ROWS)
            distances = dense(X[tile] @ self._table) + self._norms + norms[tile, None]
            limit = np.partition(distances, count - 1, axis=1)[:, count - 1, None]
            rows, columns = np.nonzero(~(distances > limit))
            _keep_nearest(rows, columns, np.maximum(distances[rows, columns], 0.0), found, tile)

    def _search_dense(self, X: FloatArray, found: Neighbors) -> None:
        n_landmarks, count = len(self.landmarks), found.indices.shape[1]
        work = len(X) * (n_landmarks + _NEIGHBOR_COST * count)
        is_compiled = _settle_compiled.is_worth(work, _WORTH_LOADING)
        n_lanes = min(n_landmarks, max(64, 16 * (count // 6)))
        lanes = np.empty(n_lanes, np.float32), np.empty(n_lanes + 1, np.uint32)
        shortlist = np.zeros(n_landmarks + 4, np.uint32), np.empty(n_landmarks + 4)
        landmarks = np.require(self.landmarks, np.float64, ["C", "W"])
        for tile in tiles(len(X), max(n_landmarks, X.shape[1]), 2**18, _TILE_ROWS):
            rows = np.require(X[tile], np.float64, ["C", "W"])
            scaled = np.ones((len(rows), len(self._table)), np.float32)
            with np.errstate(over="ignore", invalid="ignore"):
                np.multiply(rows - self._origin, self._scale, out=scaled[:, :-1])
                norms = squared_norms(scaled[:, :-1]).astype(np.float64)
                given = rows, landmarks, scaled @ self._table, norms
                nearest = found.indices[tile], found.distances[tile]
                if is_compiled:
                    _settle_compiled(*given, *nearest, *lanes, *shortlist)
                else:
                    _settle(*given, Neighbors(*nearest))


def _settle(
    X: FloatArray, landmarks: FloatArray, products: FloatArray, norms: FloatArray, found: Neighbors
) -> None:
    """Shortlist the landmarks by the products, and store the nearest by their exact distances."""
    count = found.indices.shape[1]
    kth = np.partition(_lane_minima(products, count), count - 1, axis=1)[:, count - 1]
    limit = (kth + _rounding_room(kth, norms, X.shape[1])).astype(np.float32)
    rows, columns = np.divmod(np.flatnonzero(~(products > limit[:, None])), len(landmarks))
    distances = np.empty(len(rows))
    for pairs in tiles(len(rows), X.shape[1]):  # Ties can make the shortlist long.
        gaps = X[rows[pairs]] - landmarks[columns[pairs]]
        # A running sum adds in the compiled loop's order; `sum` adds in pairs.
        distances[pairs] = np.cumsum(gaps * gaps, axis=1)[:, -1]
    _keep_nearest(rows, columns, distances, found, slice(None))


def _lane_minima(values: FloatArray, count: int) -> FloatArray:
    """Deal each row's values into lanes, and return each lane's least."""
    n_rows, width = values.shape
    n_lanes = min(max(128, 4 * count), width)
    return np.asarray(values[:, : width - width % n_lanes].reshape(n_rows, -1, n_lanes).min(axis=1))


def _keep_nearest(
    rows: IntArray, columns: IntArray, distances: FloatArray, found: Neighbors, tile: slice
) -> None:
    """Store the nearest of each row's candidates, which are sorted by row and then by column."""
    n_rows, count = found.indices[tile].shape
    firsts = np.searchsorted(rows, np.arange(n_rows))
    kept = np.lexsort((distances, rows))[firsts[:, None] + np.arange(count)]
    found.indices[tile] = columns[kept]
    found.distances[tile] = distances[kept]


@helper
def _rounding_room(product: Matrix, norm: Matrix, n_columns: int) -> Matrix:
    """Bound how far rounding can lift a near landmark's product above `product`.

    Each product is within (d + 4) 2⁻²⁴ (|x| + |landmark|)² of the truth, and a landmark that
    matters has |landmark| <= |x| + distance. The last term covers underflow.
    """
    return (n_columns + 4) * 2.0**-23 * (8.0 * norm + 2.0 * np.abs(product + norm)) + 1e-35


@in_place
def _settle_compiled(
    X: FloatArray,
    landmarks: FloatArray,
    products: FloatArray,
    norms: FloatArray,
    indices: IntArray,
    distances: FloatArray,
    minima: FloatArray,
    lanes: IntArray,
    shortlist: IntArray,
    exact: FloatArray,
) -> None:
    """Do as `_settle` does. The last four arrays are working space."""
    for row in range(len(X)):
        _fold_minima(products[row], minima)
        kth = _bound_kth(minima, indices.shape[1])
        limit = np.float32(kth + _rounding_room(kth, norms[row], X.shape[1]))
        length = _fill_shortlist(products[row], minima, limit, lanes, shortlist)
        _measure(X[row], landmarks, shortlist, length, exact)
        _rank(shortlist, exact, length, indices[row], distances[row])


# The steps below avoid branches that depend on the data, which would mostly be mispredicted.


@helper
def _fold_minima(values: FloatArray, minima: FloatArray) -> None:
    """Deal the values into lanes, and keep each lane's least.

    The k-th least of these minima is at least the k-th least value, and rarely much more.
    """
    width = len(minima)
    for lane in range(width):
        minima[lane] = values[lane]
    whole = len(values) // width * width
    for start in range(width, whole, 3 * width):
        # Three rounds at a time. Past the end, a round repeats, which changes no minimum.
        a, b, c = start, min(start + width, whole - width), min(start + 2 * width, whole - width)
        for lane in range(width):
            least = min(values[np.uint64(a + lane)], values[np.uint64(b + lane)])
            minima[lane] = min(min(least, values[np.uint64(c + lane)]), minima[lane])
    for lane in range(len(values) - whole):
        minima[lane] = min(values[np.uint64(whole + lane)], minima[lane])


@helper
def _bound_kth(values: FloatArray, k: int) -> float:
    """Bisect for a value that at least k, and few more, of the values do not exceed."""
    low = high = values[0]
    for i in range(len(values)):
        low, high = min(low, values[i]), max(high, values[i])
    if k == 1:
        return float(low)
    for _ in range(8):
        middle = np.float32(0.5) * (low + high)
        count = np.int32(0)
        for i in range(len(values)):
            count = np.int32(count + np.int32(values[i] <= middle))
        low, high = (low, middle) if count >= k else (middle, high)
    return float(high)


@helper
def _fill_shortlist(
    values: FloatArray, minima: FloatArray, limit: np.float32, lanes: IntArray, shortlist: IntArray
) -> int:
    if not np.abs(limit) < 1e30:  # The row is so far out that float32 may have overflowed.
        for index in range(len(values)):
            shortlist[index] = index
        return len(values)
    n_lanes = length = 0
    for lane in range(len(minima)):
        lanes[np.uint32(n_lanes)] = lane
        n_lanes += minima[lane] <= limit
    for start in range(0, len(values), len(minima)):
        for i in range(n_lanes):
            index = start + lanes[i]
            if index < len(values):
                shortlist[np.uint32(length)] = index
                length += values[np.uint32(index)] <= limit
    return length


@helper
def _measure(
    x: FloatArray, landmarks: FloatArray, shortlist: IntArray, length: int, exact: FloatArray
) -> None:
    """Store the exact squared distances, four at a time so that the additions overlap."""
    for i in range(0, length, 4):
        a, b, c, d = shortlist[i], shortlist[i + 1], shortlist[i + 2], shortlist[i + 3]
        sum_a = sum_b = sum_c = sum_d = 0.0
        for column in range(len(x)):
            gap_a, gap_b = x[column] - landmarks[a, column], x[column] - landmarks[b, column]
            gap_c, gap_d = x[column] - landmarks[c, column], x[column] - landmarks[d, column]
            sum_a += gap_a * gap_a
            sum_b += gap_b * gap_b
            sum_c += gap_c * gap_c
            sum_d += gap_d * gap_d
        exact[i], exact[i + 1], exact[i + 2], exact[i + 3] = sum_a, sum_b, sum_c, sum_d


@helper
def _rank(
    shortlist: IntArray, exact: FloatArray, length: int, indices: IntArray, distances: FloatArray
) -> None:
    """Place each candidate by counting those before it. The shortlist is in index order."""
    for i in range(length):
        place = 0
        for j in range(length):
            place += (exact[j] < exact[i]) | ((exact[j] == exact[i]) & (j < i))
        if place < len(indices):
            indices[place] = shortlist[i]
            distances[place] = exact[i]
