"""Each sparse row's neighbours among very many rows. Some of the nearest may be missed.

The rows that share a row's rarest columns make a shortlist, which is measured exactly.
"""

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, squared_norms, tiles
from maxmargin.base.compiled import in_place
from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.kernels.neighbors import Neighbors

_POSTINGS = 4000  # stored cells of other rows, which a sparse row may visit
_SHORTLIST = 4  # times the count of neighbours, which are measured exactly


def search_postings(X: Matrix, count: int, n_jobs: int | None) -> Neighbors:
    """Return about the `count` nearest rows to each row, itself included."""
    n_rows, norms = X.shape[0], squared_norms(X)
    rarest_first = np.argsort(np.bincount(X.indices, minlength=X.shape[1]), kind="stable")
    columns = sparse.csc_array(X)[:, rarest_first]
    X, inverse_lengths = sparse.csr_array(columns), 1 / np.sqrt(norms + 1e-300)
    by_row, by_column = (
        (M.indptr.astype(np.int64), M.indices.astype(np.int32), np.asarray(M.data, np.float64))
        for M in (X, columns)
    )

    def search(tile: slice) -> Neighbors:
        rows = np.arange(n_rows)[tile]
        shortlists = np.empty((len(rows), min(_SHORTLIST * count, n_rows)), np.int32)
        products = np.empty(shortlists.shape)
        work = np.zeros(n_rows), np.full(n_rows, -1), np.empty(n_rows, np.int32)
        _shortlist(*by_row, *by_column, inverse_lengths, rows[0], shortlists, products, *work)
        _multiply(*by_row, rows[0], shortlists, products, np.zeros(X.shape[1]))
        squares = np.maximum(norms[rows, None] + norms[shortlists] - 2 * products, 0.0)
        best = np.argsort(squares, axis=1, kind="stable")[:, :count]
        return Neighbors(*(np.take_along_axis(a, best, axis=1) for a in (shortlists, squares)))

    return Neighbors.join(ordered_map(search, tiles(n_rows, 1, 4096), count_threads(n_jobs)))


@in_place
def _shortlist(
    row_starts: IntArray,
    row_columns: IntArray,
    row_values: FloatArray,
    column_starts: IntArray,
    column_rows: IntArray,
    column_values: FloatArray,
    inverse_lengths: FloatArray,
    first_row: int,
    shortlists: IntArray,
    scores: FloatArray,
    sums: FloatArray,
    marks: IntArray,
    met: IntArray,
) -> None:
    """List the rows with the highest cosines in the postings. The last three are working space."""
    n_rows, length = len(inverse_lengths), shortlists.shape[1]
    for i in range(len(shortlists)):
        row, n_met, n_left = first_row + i, 0, _POSTINGS
        for cell in range(row_starts[row], row_starts[row + 1]):
            first = column_starts[row_columns[cell]]
            size = min(column_starts[row_columns[cell] + 1] - first, n_left)
            for place in range(first, first + size):
                other = column_rows[place]
                if marks[other] != row:
                    marks[other], sums[other], met[n_met] = row, 0.0, other
                    n_met += 1
                sums[other] += row_values[cell] * column_values[place]
            n_left -= size
        spare = row
        while n_met < length:  # Too few rows share a column, so any others will do.
            if marks[spare] != row:
                marks[spare], sums[spare], met[n_met] = row, 0.0, spare
                n_met += 1
            spare = (spare + 1) % n_rows
        for j in range(n_met):  # an insertion sort of the highest
            score, place = sums[met[j]] * inverse_lengths[met[j]], min(j, length - 1)
            if j < length or score > scores[i, place]:
                while place > 0 and scores[i, place - 1] < score:
                    scores[i, place] = scores[i, place - 1]
                    shortlists[i, place] = shortlists[i, place - 1]
                    place -= 1
                scores[i, place], shortlists[i, place] = score, met[j]


@in_place
def _multiply(
    starts: IntArray,
    columns: IntArray,
    values: FloatArray,
    first_row: int,
    shortlists: IntArray,
    products: FloatArray,
    spread: FloatArray,
) -> None:
    """Fill in each row's products with its shortlist. `spread` holds one row at a time, dense."""
    for i in range(len(shortlists)):
        own = range(starts[first_row + i], starts[first_row + i + 1])
        for cell in own:
            spread[columns[cell]] = values[cell]
        for j in range(shortlists.shape[1]):
            product = 0.0
            for cell in range(starts[shortlists[i, j]], starts[shortlists[i, j] + 1]):
                product += spread[columns[cell]] * values[cell]
            products[i, j] = product
        for cell in own:
            spread[columns[cell]] = 0.0
