"""Dask arrays and data frames as row sources. Only this module needs Dask.

Each pass is one graph of plain tasks, so Dask repeats whatever a lost worker held.
"""

import warnings
import weakref
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any, TypeVar
from uuid import uuid4

import dask
import dask.array as da
import numpy as np
from sklearn.utils.validation import validate_data

from maxmargin.base.arrays import IntArray, Matrix
from maxmargin.base.errors import located
from maxmargin.base.progress import stage
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_block, check_jobs, check_target, check_weights, is_dask
from maxmargin.rows.blocks import Block
from maxmargin.rows.partitioned import PartitionedSource
from maxmargin.rows.partitions import Partition, line_up
from maxmargin.rows.sources import ArraySource

R = TypeVar("R")

_FAN_IN = 8  # results that one task merges: more makes fewer tasks, which hold more at once


@dataclass(frozen=True)
class Workers:
    """Runs a task for each partition, on the current Dask scheduler.

    With a `window`, `map` holds the results of only so many partitions at a time.
    """

    window: int | None = None

    def map(self, partitions: Sequence[Partition], description: str | None) -> Iterator[Any]:
        size = self.window or len(partitions)
        with stage(description, len(partitions)) as advance:
            for first in range(0, len(partitions), size):
                for results in dask.compute(
                    *(_task(p, list) for p in partitions[first : first + size])
                ):
                    advance(1)
                    yield from results

    def reduce(
        self, partitions: Sequence[Partition], merge: Callable[[R, R], R], description: str | None
    ) -> R:
        fold = partial(reduce, merge)
        tasks = [_task(partition, fold) for partition in partitions]
        while len(tasks) > 1:
            groups = (tasks[first : first + _FAN_IN] for first in range(0, len(tasks), _FAN_IN))
            tasks = [_delay(fold, "merge")(group) for group in groups]
        with stage(description):
            result: R = tasks[0].compute()
        return result


class _Sealed:
    """A function that Dask passes on without looking inside it for tasks."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        with serial_libraries():
            return self.function(*arguments)


def _task(partition: Partition, gather: Callable[[Iterator[Any]], Any]) -> Any:
    bare = replace(partition, read=range)

    def run(read: Callable[[int], Any]) -> Any:
        return gather(map(bare.finish, read(bare.start)))

    return _delay(run, "pass")(
        partition.read if is_dask(partition.read) else _Sealed(partition.read)
    )


def _delay(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    """Each call is a task of its own, whose key starts with the name."""
    return lambda *arguments: dask.delayed(_Sealed(function), pure=False)(
        *arguments, dask_key_name=f"maxmargin-{name}-{uuid4().hex}"
    )


@dataclass
class CollectionSource(PartitionedSource):
    """The rows of a Dask collection, whose labels are one too."""

    inputs: Any = None  # Persisted rows stay on the workers only while something refers to them.

    def collect_labels(self, label: Callable[[Block], IntArray], sizes: IntArray) -> Any:
        tasks = [
            (_task(partition.then(label), next), partition.n_rows) for partition in self.partitions
        ]
        labels = da.concatenate([da.from_delayed(task, (n,), np.int32) for task, n in tasks])
        weakref.finalize(labels.dask, list, [self.inputs])  # This refers to them as long as needed.
        return labels


def open_collection(estimator: Any, X: Any, extras: dict[str, Any]) -> CollectionSource:
    """Open rows with their weights and targets, in that order. Those not Dask's are left out."""
    inputs = X, extras
    X, names = _as_matrix(estimator, X, reset=True)
    vectors = {name: _as_vector(name, v) for name, v in extras.items() if is_dask(v)}
    X, *known = _with_lengths([X, *vectors.values()])
    if X.shape[0] == 0:
        raise ValueError("X has no rows.")
    columns = dict.fromkeys(extras, [None] * X.numblocks[0])
    for name, vector in zip(vectors, known, strict=True):
        if len(vector) != len(X):
            raise ValueError(f"{name} has {len(vector)} values, but X has {len(X)} rows.")
        columns[name] = list(vector.rechunk((X.chunks[0],)).to_delayed())
    reader = _delay(lambda *values: partial(_read, names, *values), "read")
    readers = map(reader, X.to_delayed().ravel(), *columns.values())
    is_weighted, has_y = (name in vectors for name in extras)
    n_jobs = check_jobs(estimator.n_jobs)
    partitions = line_up(readers, map(int, X.chunks[0]))
    return CollectionSource(
        partitions, Workers(), X.shape[1], n_jobs, is_weighted, has_y, inputs=inputs
    )


def _read(names: Any, X: Any, weight: Any, y: Any, start: int) -> list[Block]:
    X = check_block(X, names, start)
    if y is not None:
        y = np.asarray(y)
        if y.dtype == object and (typed := np.array(y.tolist())).dtype.kind in "biuf":
            y = typed  # Dask turns pandas' nullable types into objects.
        y = check_target(None, y, X.shape[0])
    return [Block(start, X, check_weights(weight, X.shape[0], is_block=True), y)]


def map_collection(estimator: Any, X: Any, function: Callable[[Matrix], Matrix]) -> Any:
    """Return a Dask array of a row-by-row function's results, and compute nothing."""
    X, names = _as_matrix(estimator, X, reset=False)
    empty = function(np.zeros((1, X.shape[1])))[:0]

    lengths = X.chunks[0]

    def apply(rows: Any, block_id: tuple[int, ...]) -> Matrix:
        if rows.shape[0] == 0:
            return empty
        try:
            rows = check_block(rows, names, 0)
        except ValueError as error:
            place = f"In partition {block_id[0]}, counting from its start: "
            raise located(error, place, _count_above(lengths, block_id[0])) from None
        with serial_libraries():
            return ArraySource(rows, n_jobs=1).map_rows(function)

    shape: dict[str, Any] = (
        {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
    )
    name = f"maxmargin-predict-{uuid4().hex}"
    return da.map_blocks(apply, X, name=name, meta=empty, dtype=empty.dtype, **shape)


def _count_above(lengths: Sequence[float], partition: int) -> int:
    """Return the rows of the earlier partitions, or 0 if Dask does not know them."""
    return int(np.nan_to_num(sum(lengths[:partition])))


def _as_matrix(estimator: Any, X: Any, *, reset: bool) -> tuple[Any, Any]:
    """Check the columns against the estimator. Return whole rows in each block, and the names."""
    if X.ndim != 2:
        raise ValueError(f"X must have rows and columns, but it has {X.ndim} dimension(s).")
    if isinstance(X, da.Array):
        header = np.empty((1, X.shape[1]))
    else:
        import pandas as pd  # Dask's data frames need it.

        header, X = pd.DataFrame(0.0, [0], X.columns), _as_array(X)
    validate_data(estimator, header, reset=reset, skip_check_array=True)
    return X if X.numblocks[1] == 1 else X.rechunk({1: -1}), getattr(
        estimator, "feature_names_in_", None
    )


def _as_array(values: Any) -> Any:
    with warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", ".*extension dtypes"
        )  # Each block is checked as it is read.
        return values if isinstance(values, da.Array) else values.to_dask_array()


def _as_vector(name: str, values: Any) -> Any:
    values = _as_array(values)
    if values.shape[1:] not in ((), (1,)):
        raise ValueError(f"{name} must have one value for each row, but has shape {values.shape}.")
    return values if values.ndim == 1 else values[:, 0]


def _with_lengths(arrays: list[Any]) -> list[Any]:
    """Find the lengths of the blocks that do not know theirs, all in one pass."""
    count = _delay(lambda block: block.shape[0], "count")
    with stage("Counting the rows"):
        lengths = dask.compute(
            *(
                list(map(count, a.to_delayed().ravel())) if np.isnan(a.shape[0]) else a.chunks[0]
                for a in arrays
            )
        )
    return [
        da.Array(a.dask, a.name, (tuple(found), *a.chunks[1:]), a.dtype)
        for a, found in zip(arrays, lengths, strict=True)
    ]
