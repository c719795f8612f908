"""Functions of neighbouring frames, whose results do not depend on how the frames arrive."""

from collections.abc import Callable

import numpy as np
from scipy import ndimage

from maxmargin.base.arrays import FloatArray


class Window:
    """Applies a function that reads `past` rows before each row and `future` rows after it.

    The function gets the rows with that context, and returns results for the rows within it.
    Beyond the ends of the recording, the context is the row `edge`.
    """

    def __init__(
        self, function: Callable[[FloatArray], FloatArray], past: int, future: int, edge: FloatArray
    ) -> None:
        self.function, self.past, self.future, self.edge = function, past, future, edge
        self._held = self._beyond(past)

    def push(self, rows: FloatArray | None, is_last: bool) -> FloatArray | None:
        """Take more rows, and return the results that they complete, if any."""
        parts = [self._held, rows, self._beyond(self.future) if is_last else None]
        self._held = held = np.concatenate([part for part in parts if part is not None])
        n_ready = len(held) - self.past - self.future
        if n_ready <= 0:
            return None
        self._held = held[n_ready:]
        return self.function(held)

    def _beyond(self, count: int) -> FloatArray:
        return np.repeat(self.edge[None], count, axis=0)


def average(values: FloatArray, reach: int, axis: int = 0) -> FloatArray:
    """Average over ±`reach`. Each sum is made afresh: a running one would recall where it began."""
    weights = np.full(2 * reach + 1, 1 / (2 * reach + 1))
    return np.asarray(ndimage.correlate1d(values, weights, axis, mode="nearest"))
