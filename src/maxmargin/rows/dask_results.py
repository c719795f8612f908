"""Lazy predictions for Dask arrays and data frames."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np

from maxmargin.base.arrays import Matrix
from maxmargin.base.errors import located
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_block
from maxmargin.rows.dask_source import as_array, check_columns
from maxmargin.rows.sources import ArraySource


class FrameResults(da.Array):  # type: ignore[misc]
    """A Dask array of results for a frame's rows, which can be assigned to that frame.

    A plain array has a graph of its own, in which the frame's rows may be divided or shuffled
    otherwise. But `assign` calls a value that can be called, and this one then gives a column
    within the frame's own graph.
    """

    rows: Any
    of_partition: Callable[[Any], Any]

    @classmethod
    def of(cls, array: Any, rows: Any, of_partition: Callable[[Any], Any]) -> "FrameResults":
        results = cls(array.dask, array.name, array.chunks, array.dtype)
        results.rows, results.of_partition = rows, of_partition
        return results

    def __getitem__(self, key: Any) -> Any:
        part, whole = super().__getitem__(key), self.of_partition
        is_column = isinstance(key, tuple) and list(map(type, key)) == [slice, int]
        if not (is_column and key[0] == slice(None)):
            return part
        return self.of(part, self.rows, lambda rows: whole(rows)[key])

    def __call__(self, frame: Any) -> Any:
        if self.ndim != 1:
            raise ValueError("Only one column can be assigned at a time, such as results[:, 1].")
        column = partial(_as_column, self.of_partition)
        meta = None, object if self.dtype.kind == "U" else self.dtype
        return frame.map_partitions(column, self.rows, meta=meta, align_dataframes=False)


def map_collection(estimator: Any, X: Any, function: Callable[[Matrix], Matrix]) -> Any:
    """Return a Dask array of a row-by-row function's results, and compute nothing."""
    names, matrix = check_columns(estimator, X, reset=False), as_array(X)
    empty, lengths = function(np.zeros((1, matrix.shape[1])))[:0], matrix.chunks[0]

    def apply(rows: Any) -> Matrix:
        if rows.shape[0] == 0:
            return empty
        with serial_libraries():
            return ArraySource(check_block(rows, names, 0), n_jobs=1).map_rows(function)

    def apply_to_block(rows: Any, block_id: tuple[int, ...]) -> Matrix:
        try:
            return apply(rows)
        except ValueError as error:
            place = f"In partition {block_id[0]}, counting from its start: "
            raise located(error, place, _count_above(lengths, block_id[0])) from None

    shape: dict[str, Any] = (
        {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (lengths, empty.shape[1:])}
    )
    name = f"maxmargin-predict-{uuid4().hex}"
    array = da.map_blocks(apply_to_block, matrix, name=name, meta=empty, dtype=empty.dtype, **shape)
    is_frame = not isinstance(X, da.Array)
    return FrameResults.of(array, X, lambda rows: apply(rows.to_numpy())) if is_frame else array


def _as_column(of_partition: Callable[[Any], Any], frame: Any, rows: Any) -> Any:
    import pandas as pd  # Dask's data frames need it.

    return pd.Series(of_partition(rows), frame.index)


def _count_above(lengths: Sequence[float], partition: int) -> int:
    """Return the rows of the earlier partitions, or 0 if Dask does not know them."""
    return int(np.nan_to_num(sum(lengths[:partition])))
