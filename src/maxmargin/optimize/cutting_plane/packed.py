"""A tall matrix in 16 bits a cell, for products that take as long as it takes to read it.

Each tile of rows has a scale for each column, so an extreme row coarsens only its own tile. Sums
within a tile are in float32, which rounds far less than the cells do.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import reordered
from maxmargin.base.threads import ordered_map

_TILE = 512  # rows
_BATCH = 8  # tiles that one thread holds in float64 while it packs them


class PackedMatrix:
    """A cell is within 1 / 65,534 of the largest in its tile's column."""

    def __init__(
        self, make_rows: Callable[[slice], FloatArray], shape: tuple[int, int], n_threads: int
    ) -> None:
        (self._n_rows, width), self._n_threads = shape, n_threads
        n_tiles = -(-self._n_rows // _TILE)
        self._cells = np.empty((n_tiles, width, _TILE), np.int16)
        self._scales = np.empty((n_tiles, width))

        def pack(part: slice) -> None:
            rows = make_rows(slice(part.start * _TILE, part.stop * _TILE))
            rows = np.pad(rows, ((0, -len(rows) % _TILE), (0, 0)))
            tiles = rows.reshape(len(rows) // _TILE, _TILE, width)
            scales = self._scales[part] = np.abs(tiles).max(axis=1) / 32767 + 1e-300
            tiles /= scales[:, None]
            self._cells[part] = np.rint(tiles, out=tiles).astype(np.int16).transpose(0, 2, 1)

        parts = (slice(first, first + _BATCH) for first in range(0, n_tiles, _BATCH))
        list(ordered_map(pack, parts, n_threads))
        # A product is so short that starting threads for each would add a third to its time.
        self._pool = ThreadPoolExecutor(n_threads)

    def times(self, coef: FloatArray) -> FloatArray:
        """Return `matrix @ coef`."""
        result = np.empty(self._n_rows)
        self._each(
            lambda part: _times(
                self._cells[part], self._scales[part] * coef, result[part.start * _TILE :]
            )
        )
        return result

    def weigh(self, weights: FloatArray) -> FloatArray:
        """Return `weights @ matrix`."""
        sums = np.empty_like(self._scales)
        self._each(
            lambda part: _weigh(self._cells[part], weights[part.start * _TILE :], sums[part])
        )
        return np.asarray(np.einsum("tj,tj->j", sums, self._scales))

    def _each(self, task: Callable[[slice], None]) -> None:
        """Give each thread a run of tiles. No tile's result depends on which run it is in."""
        step = -(-len(self._cells) // self._n_threads)
        own, *others = (slice(first, first + step) for first in range(0, len(self._cells), step))
        pending = [self._pool.submit(task, part) for part in others]
        task(own)
        for future in pending:
            future.result()


@reordered
def _times(cells: IntArray, coefs: FloatArray, result: FloatArray) -> None:
    total = np.empty(_TILE, np.float32)
    for t in range(len(cells)):
        for i in range(_TILE):
            total[i] = 0.0
        for j in range(cells.shape[1]):
            coef = np.float32(coefs[t, j])
            for i in range(_TILE):
                total[i] += coef * np.float32(cells[t, j, i])
        out = result[t * _TILE : (t + 1) * _TILE]
        for i in range(len(out)):
            out[i] = total[i]


@reordered
def _weigh(cells: IntArray, weights: FloatArray, sums: FloatArray) -> None:
    single = np.zeros(_TILE, np.float32)  # Past the last row, the cells are 0.
    for t in range(len(cells)):
        own = weights[t * _TILE : (t + 1) * _TILE]
        for i in range(len(own)):
            single[i] = own[i]
        for j in range(cells.shape[1]):
            total = np.float32(0.0)
            for i in range(_TILE):
                total += single[i] * np.float32(cells[t, j, i])
            sums[t, j] = total
