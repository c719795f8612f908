"""From whatever a user passes as X to a row source, and predictions in the form that suits it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import validate_data

from maxmargin.base.arrays import Matrix
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import (
    check_block,
    check_jobs,
    check_rows,
    check_target,
    check_weights,
    is_dask,
    is_on_disk,
)
from maxmargin.rows.blocks import Block
from maxmargin.rows.partitioned import PartitionedSource
from maxmargin.rows.partitions import Partition, Threads
from maxmargin.rows.sources import ArraySource, RowSource


def hold_rows(estimator: Any, X: Any, sample_weight: Any) -> ArraySource:
    """Start a fit that needs all the rows in memory."""
    X = check_rows(estimator, X.rows.X if isinstance(X, ArraySource) else X, reset=True)
    weight = check_weights(sample_weight, X.shape[0])
    return ArraySource(X, weight, n_jobs=check_jobs(estimator.n_jobs))


def open_rows(
    estimator: Any, X: Any, sample_weight: Any, y: Any = None, y_name: str = "y"
) -> RowSource:
    """Start a fit that only makes passes over the rows, wherever they are."""
    if isinstance(X, RowSource):  # The command has made it, with its weights and targets.
        validate_data(estimator, np.empty((1, X.n_columns)), skip_check_array=True)
        return X
    source: RowSource
    if is_dask(X):
        from maxmargin.rows.dask_source import open_collection

        source = open_collection(estimator, X, {"sample_weight": sample_weight, y_name: y})
        sample_weight, y = (None if is_dask(values) else values for values in (sample_weight, y))
    elif is_on_disk(X):
        source = _open_mapped(estimator, X, reset=True)
    else:
        source = hold_rows(estimator, X, None)
    if y is not None and y_name == "y":
        y = check_target(estimator, y, source.n_rows)
    elif y is not None and (y := np.asarray(y)).shape != (source.n_rows,):
        raise ValueError(f"{y_name} has shape {y.shape}, but there are {source.n_rows} rows.")
    return source.attach(check_weights(sample_weight, source.n_rows), y)


def map_new_rows(estimator: Any, X: Any, function: Callable[[Matrix], Matrix]) -> Matrix:
    """Check rows against a fitted estimator, and apply a row-by-row function. Dask's stay lazy."""
    if is_dask(X):
        from maxmargin.rows.dask_results import map_collection

        return map_collection(estimator, X, function)
    source = open_new_rows(estimator, X)
    # For one row, limiting the threads would take most of the time.
    if isinstance(source, ArraySource) and source.n_rows == 1:
        return function(source.rows.X)
    with serial_libraries():
        return source.map_rows(function)


def open_new_rows(estimator: Any, X: Any) -> RowSource:
    """Check rows in memory or on disk against a fitted estimator."""
    if is_on_disk(X):
        return _open_mapped(estimator, X, reset=False)
    return ArraySource(check_rows(estimator, X, reset=False), n_jobs=check_jobs(estimator.n_jobs))


def computed(*values: Any) -> list[Any]:
    """Return vectors in memory, to score them."""
    return [v.compute() if is_dask(v) else v for v in values]


def _open_mapped(estimator: Any, X: Any, *, reset: bool) -> PartitionedSource:
    validate_data(estimator, X, reset=reset, skip_check_array=True)
    n_jobs = check_jobs(estimator.n_jobs)
    partition = Partition(partial(_slices, np.asarray(X)), len(X), transforms=(_checked,))
    return PartitionedSource([partition], Threads(n_jobs), X.shape[1], n_jobs)


def _slices(X: Matrix, start: int) -> Iterator[Block]:
    return Block(start, X).split()


def _checked(block: Block) -> Block:
    return replace(block, X=check_block(block.X, None, block.start))
