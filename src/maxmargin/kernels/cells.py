"""Each dense row's neighbours, sought only where they are likely to be. A few may be missed.

The rows are divided into cells of k-means. A cell's rows look for their neighbours among the
2000 or so rows that are nearest to that cell. With no more rows than that, every pair is compared.
"""

from functools import partial

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, find_origin, group_rows, tiles
from maxmargin.base.threads import map_tiles
from maxmargin.kernels.centres import Points
from maxmargin.kernels.neighbors import LandmarkSearch, Neighbors

_CELL_ROWS = 128  # in the mean, or √(n_rows / 4) if that is more
_REACH = 16  # times as many rows are searched for each cell
_CELLS_AT_ONCE = 8
_LANES = 128
_FLOAT32_FLOOR = 1e-3  # of a row's squared length. Rounding spoils squared distances below this.
_KEY_FLOOR = 1e-4  # the same, where they only choose the rows to search


def search_cells(
    points: FloatArray, count: int, n_jobs: int | None, *, is_rough: bool = False
) -> Neighbors:
    """Return about the `count` nearest rows to each row, itself included.

    With `is_rough`, the distances are left as float32 gave them, to about four digits.
    """
    n_rows = len(points)
    rows = Points(points - find_origin(points[:: 1 + n_rows // 200]))
    found = Neighbors(np.empty((n_rows, count), np.int32), np.empty((n_rows, count)))
    cell_rows = max(_CELL_ROWS, int(np.sqrt(n_rows / 4)), count)
    centres = _find_centres(rows, max(n_rows // cell_rows, 1))
    cells, squares = rows.nearest(centres)
    members, table = group_rows(cells, len(centres)), rows.as_centres(rows.roughen(centres))
    # A row that is far from even its own centre may still be near to rows of other cells.
    allowances = (squares / (2 * rows.unit)).astype(np.float32)

    def search_some(some: slice) -> None:
        all_keys = table[some] @ rows.rough.T - allowances
        for centre, own, keys in zip(centres[some], members[some], all_keys, strict=True):
            size = min(max(_REACH * cell_rows, 2 * len(own)), n_rows)
            others, limit = _choose_lowest(keys, own, size)
            if size < n_rows and (limit * rows.unit < rows.floors(_KEY_FLOOR, own)).any():
                exact_keys = rows.norms - 2 * (rows.X @ centre) - squares / 2
                others = _choose_lowest(exact_keys, own, size)[0]
            _search_among(rows, own, others, found)

    map_tiles(search_some, tiles(len(centres), 1, _CELLS_AT_ONCE, least=1), n_jobs)
    if not is_rough:
        map_tiles(partial(_measure, points, found), tiles(n_rows, count * points.shape[1]), n_jobs)
    return found


def _choose_lowest(keys: FloatArray, own: IntArray, size: int) -> tuple[IntArray, float]:
    """Return `size` rows, a cell's own and those with the lowest keys, and the last one's key."""
    keys[own] = -np.inf
    limit = np.partition(keys, size - 1)[size - 1]
    return np.flatnonzero(keys <= limit), float(limit)


def _measure(points: FloatArray, found: Neighbors, tile: slice) -> None:
    """Replace some rows' distances by exact ones, and sort their neighbours again."""
    steps = points[found.indices[tile]] - points[tile, None]
    squares = np.einsum("ijk,ijk->ij", steps, steps)
    order = np.argsort(squares, axis=1, kind="stable")
    found.indices[tile] = np.take_along_axis(found.indices[tile], order, axis=1)
    found.distances[tile] = np.take_along_axis(squares, order, axis=1)


def _find_centres(rows: Points, count: int) -> FloatArray:
    """Run two rounds of Lloyd's algorithm on some of the rows."""
    some = Points(rows.X[np.random.default_rng(0).permutation(len(rows))[: 16 * count]])
    centres = some.X[:count]
    for _ in range(2):
        centres = some.means(some.nearest(centres)[0], np.ones(len(some)))
    return np.asarray(centres)


def _search_among(rows: Points, own: IntArray, others: IntArray, found: Neighbors) -> None:
    """Store the nearest of the other rows for each of a cell's own."""
    table, count = rows.as_centres(rows.rough.take(others, axis=0)), found.indices.shape[1]
    for tile in tiles(len(own), len(others), 2**19):
        places, squares = _least(table @ rows.rough[own[tile]].T, count)
        found.indices[own[tile]] = others[places]
        found.distances[own[tile]] = np.multiply(squares, rows.unit, dtype=float)
    if len(spoilt := own[found.distances[own, -1] < rows.floors(_FLOAT32_FLOOR, own)]):
        exact = LandmarkSearch(rows.X[others]).nearest(rows.X[spoilt], count)
        found.indices[spoilt], found.distances[spoilt] = others[exact.indices], exact.distances


def _least(squares: FloatArray, count: int) -> tuple[IntArray, FloatArray]:
    """Return the places and the values of each column's `count` least entries, the least first.

    The entries are dealt into lanes. The count-th least of the lanes' minima is a limit that hardly
    more than `count` entries pass. Those are sorted as integers of (column, value, place).
    """
    n_places, n_columns = squares.shape
    n_lanes = min(max(_LANES, count), n_places)
    minima = squares[: n_places // n_lanes * n_lanes].reshape(-1, n_lanes, n_columns).min(axis=0)
    limits = np.partition(minima.T.copy(), count - 1, axis=1)[:, count - 1].copy()
    passed = np.flatnonzero(squares <= limits)
    places, columns = np.divmod(passed, n_columns)
    values, bits = np.maximum(squares.take(passed), 0).view(np.int32), n_places.bit_length()
    keys = np.sort((((columns << 31) + (values & 0x7FFFFFFF)) << bits) + places)
    firsts = np.searchsorted(keys, np.arange(n_columns, dtype=np.int64) << (31 + bits))
    keys = keys[firsts[:, None] + np.arange(count)]
    return keys & (2**bits - 1), ((keys >> bits) & 0x7FFFFFFF).astype(np.int32).view(np.float32)
