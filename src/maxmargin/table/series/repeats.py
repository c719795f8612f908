"""Dates that occur twice in one series: a clock change, or several series in one table."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.dates import DAY, weekday

_AUTUMNS = (2, 3, 8, 9, 10)  # the months, from 0, in which clocks go back in either hemisphere


def number_keys(
    columns: Columns, indices: Iterable[int], codes: IntArray | None = None
) -> IntArray:
    """Number the distinct combinations of some columns, and of any `codes`, as they first occur."""
    codes = np.zeros(len(columns), np.int32) if codes is None else codes
    for index in indices:
        distinct, places = columns.distinct(index)
        trimmed = distinct.text(0, [""]).dictionary_encode("encode")
        own = trimmed.indices.to_numpy()[places]
        joined = codes.astype(np.int64) * len(trimmed.dictionary) + own if codes.any() else own
        codes = pa.array(joined).dictionary_encode().indices.to_numpy()
    return codes


def is_clock_change(seconds: FloatArray) -> BoolArray:
    """Say which times lie in the small hours of an autumn Sunday, when an hour may come twice."""
    days = seconds // DAY
    months = days.astype("M8[D]").astype("M8[M]").astype(int) % 12
    return np.asarray((weekday(days) == 6) & np.isin(months, _AUTUMNS) & (seconds % DAY < 4 * 3600))


def find_series_keys(
    columns: Columns, pairs: IntArray, rows: IntArray, taken: set[int]
) -> list[str]:
    """Return a column, or up to three, within whose groups the codes of `pairs` never repeat.

    `pairs` has a code for each of the table's rows, of which only `rows` count. A column with a
    value for nearly every row would always do that, so it is not tried.
    """
    most = 4 * np.bincount(pairs[rows]).max()  # Not every series has every date.
    sizes = {i: pc.count_distinct(columns.text(i, [""])).as_py() for i in range(len(columns.names))}
    others = sorted(
        (i for i in sizes if i not in taken and 1 < sizes[i] <= min(most, len(rows) / 2)),
        key=sizes.__getitem__,
    )[:20]
    chosen: list[str] = []
    while others and len(chosen) < 3:
        counts = [len(np.unique(number_keys(columns, [i], pairs)[rows])) for i in others]
        best = others.pop(int(np.argmax(counts)))
        chosen, pairs = [*chosen, columns.names[best]], number_keys(columns, [best], pairs)
        if max(counts) == len(rows):
            return chosen
    return []
