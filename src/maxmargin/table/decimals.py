"""Plain decimals, such as -12.5, parsed in a compiled loop that is quicker than Arrow's cast."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from maxmargin.base.arrays import FloatArray
from maxmargin.base.compiled import Loop

_WORTH_LOADING = 2_000_000  # cells in all; fewer take less time than loading the loop
_POWERS = np.array([float(10**places) for places in range(16)])


def parse_decimals(text: pa.Array, out: FloatArray) -> bool:
    """Fill `out`, with NaN for an empty cell. Return False to leave the cells to another parser."""
    if text.type != pa.string() or text.null_count or not len(text):
        return False
    if not _parse.is_worth(len(text), _WORTH_LOADING):
        return False
    return _parse(*view_bytes(text), out)


def view_bytes(text: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32]]:
    """Return the bytes behind a string array, and where its cells start and the last one ends."""
    _, starts, data = text.buffers()
    starts = np.frombuffer(starts, np.int32)[text.offset :][: len(text) + 1]
    return np.frombuffer(data or b"", np.uint8), starts


@Loop
def _parse(data: NDArray[np.uint8], starts: NDArray[np.int32], out: FloatArray) -> bool:
    """Up to 15 digits and their power of ten are exact floats, so the quotient rounds correctly."""
    for row in range(len(out)):
        start, end = np.uint64(starts[row]), np.uint64(starts[row + 1])
        if start == end:
            out[row] = np.nan
            continue
        is_negative = data[start] == ord("-")
        digits, n_digits, n_whole = 0, 0, -1
        for place in range(start + np.uint64(is_negative), end):
            digit = np.int64(data[place]) - ord("0")
            if digit >= 0 and digit <= 9:
                digits, n_digits = 10 * digits + int(digit), n_digits + 1
            elif data[place] == ord(".") and n_whole < 0:
                n_whole = n_digits
            else:
                return False
        if not 0 < n_digits <= 15:
            return False
        out[row] = (
            (1.0 - 2 * is_negative) * digits / _POWERS[n_digits - n_whole if n_whole >= 0 else 0]
        )
    return True
