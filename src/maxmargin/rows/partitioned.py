"""Rows that are not in memory, and their lazy labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.validation import is_dask
from maxmargin.rows.blocks import Block
from maxmargin.rows.partitions import Blocks, Partition, Runner, Threads
from maxmargin.rows.sources import RowSource

_MOST_HELD_LABELS = 2**24  # at a byte or two each


@dataclass
class PartitionedSource(RowSource):
    """Partitions whose transforms end in a `Block`. Each pass reads and transforms them anew."""

    partitions: list[Partition]
    runner: Runner
    n_columns: int
    n_jobs: int | None = None
    is_weighted: bool = False
    has_y: bool = False
    # Features can be far wider than rows, so they come last, for one small block at a time.
    features: Callable[[Matrix], Matrix] | None = None

    def __post_init__(self) -> None:
        self._edges = np.cumsum([0, *(partition.n_rows for partition in self.partitions)])
        self.n_rows = int(self._edges[-1])

    @property
    def holds_labels(self) -> bool:
        """Dask's workers would each be sent all the labels."""
        return isinstance(self.runner, Threads) and self.n_rows <= _MOST_HELD_LABELS

    def blocks(self) -> Blocks[Block]:
        if self.features is None:
            return Blocks(self.partitions, self.runner, Block.split)
        return Blocks(self.partitions, self.runner, partial(_split_to_features, self.features))

    def take(self, positions: IntArray) -> Block:
        return Block.join(list(self.subset(positions).map(lambda block: block)))

    def subset(self, positions: IntArray) -> "PartitionedSource":
        ends = np.searchsorted(positions, self._edges).tolist()
        partitions = [
            replace(partition.then(partial(_pick, positions[low:high], low)), n_rows=high - low)
            for partition, low, high in zip(self.partitions, ends, ends[1:], strict=False)
            if high > low
        ]
        return replace(self, partitions=partitions)

    def omit(self, positions: IntArray) -> "PartitionedSource":
        """The result's `collect_labels` gives those of this source, with -1 for an omitted row."""
        ends = np.searchsorted(positions, self._edges).tolist()
        partitions = [
            replace(partition.then(partial(_omit, positions[low:high], low)), n_rows=n_rows)
            for partition, low, high in zip(self.partitions, ends, ends[1:], strict=False)
            if (n_rows := partition.n_rows - (high - low))
        ]
        shape = self.n_columns, self.n_jobs, self.is_weighted, self.has_y, self.features
        return _Remainder(partitions, self.runner, *shape, whole=self, omitted=positions)

    def attach(
        self, weight: FloatArray | None = None, y: NDArray[Any] | None = None
    ) -> "PartitionedSource":
        given = {name: v for name, v in {"weight": weight, "y": y}.items() if v is not None}
        partitions = [
            partition.then(partial(_attach, {name: v[low:high] for name, v in given.items()}, low))
            for partition, low, high in zip(
                self.partitions, self._edges, self._edges[1:], strict=False
            )
        ]
        is_weighted, has_y = self.is_weighted or "weight" in given, self.has_y or "y" in given
        return replace(self, partitions=partitions, is_weighted=is_weighted, has_y=has_y)

    def recode(
        self, function: Callable[[Block], Block], is_weighted: bool = False
    ) -> "PartitionedSource":
        partitions = [partition.then(function) for partition in self.partitions]
        return replace(self, partitions=partitions, is_weighted=self.is_weighted or is_weighted)

    def transform(self, function: Callable[[Matrix], Matrix]) -> "PartitionedSource":
        assert self.features is None
        return replace(
            self, features=function, n_columns=function(self.take(np.arange(1)).X).shape[1]
        )


@dataclass(kw_only=True)
class _Remainder(PartitionedSource):
    whole: PartitionedSource
    omitted: IntArray

    def collect_labels(self, label: Callable[[Block], IntArray], sizes: IntArray) -> Any:
        return self.whole.collect_labels(partial(_label_kept, label, self.omitted), sizes)


def _omit(positions: IntArray, n_earlier: int, block: Block) -> Block:
    start = block.start - n_earlier - int(np.searchsorted(positions, block.start))
    return block.select(np.flatnonzero(block.keeps(positions)), start)


def _label_kept(label: Callable[[Block], IntArray], omitted: IntArray, block: Block) -> IntArray:
    labels = np.full(len(block), -1, np.int32)
    if (is_kept := block.keeps(omitted)).any():
        labels[is_kept] = label(_omit(omitted, 0, block))
    return labels


def _pick(positions: IntArray, start: int, block: Block) -> Block:
    return replace(
        block.pick(positions), start=start + int(np.searchsorted(positions, block.start))
    )


def _attach(given: dict[str, Any], start: int, block: Block) -> Block:
    rows = slice(block.start - start, block.start - start + len(block))
    return replace(block, **{name: values[rows] for name, values in given.items()})


def _split_to_features(features: Callable[[Matrix], Matrix], block: Block) -> Iterator[Block]:
    return (replace(rows, X=features(rows.X)) for rows in block.split())


@dataclass(frozen=True, eq=False)
class LazyLabels:
    """The labels of rows that are too many to keep labels for. `numpy.asarray` computes them."""

    source: RowSource
    of: Callable[[Block], IntArray]  # the labels of any run of the source's rows
    sizes: IntArray  # (n_clusters,)

    def __len__(self) -> int:
        return self.source.n_rows

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.concatenate(list(self.source.map(self.of)), dtype=dtype)


def is_lazy(value: Any) -> bool:
    """Say whether this is an array that is worked out on demand, from rows that lie elsewhere."""
    return is_dask(value) or isinstance(value, LazyLabels)
