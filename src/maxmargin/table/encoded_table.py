"""A table as an estimator takes it: one matrix, or blocks that are encoded anew on every pass.

`encode_table` chooses between the two, so neither a fit nor its results ask which they have.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin.base.arrays import BoolArray, IntArray, Matrix
from maxmargin.rows.blocks import Block
from maxmargin.rows.partitioned import LazyLabels, PartitionedSource
from maxmargin.rows.partitions import Partition
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.levels import find_levels, match_levels
from maxmargin.table.numbers import SURELY_MISSING
from maxmargin.table.source import TableBlock, TableSource
from maxmargin.table.targets import Encoded


@dataclass(frozen=True)
class PlannedSample:
    """The rows that a fit plans from: the table's sample, and then any that a survey added."""

    columns: Columns
    encoder: TableEncoder
    rows: Encoded
    label_column: int | None  # the position of the target, or of the known clusters
    n_unused: int  # rows of the whole table, that lack a target or a lag


@dataclass(frozen=True)
class TableLabels:
    """The clusters of a table's rows."""

    of_sample: IntArray
    sizes: IntArray  # in the whole table
    of_block: Callable[[TableBlock], IntArray]


@dataclass(frozen=True)
class EncodedTable:
    """All of a table's rows, for `fit`."""

    rows: Encoded
    guidance: dict[str, Any]  # the further arguments of `fit` that the rows do not carry
    find_labels: Callable[[Any, Matrix], TableLabels]  # from the clusterer and the sample's X


def encode_table(
    table: TableSource, sample: PlannedSample, guidance: dict[str, Any], estimator: Any
) -> EncodedTable:
    """A whole table is its own sample, which is encoded already. Any other becomes a row source.

    That source carries the classes or the known clusters, and gives unused rows no weight.
    """
    if table.is_whole:
        return EncodedTable(sample.rows, guidance, _labels_in_memory)
    y, is_weighted = guidance.get("known_labels", sample.rows.y), sample.n_unused > 0
    lookup = None if y is None else _LabelLookup.of(sample, y)
    encode = partial(_encode_block, sample.encoder, lookup, is_weighted)
    partitions = table.then(encode)
    shape = sample.encoder.n_features, estimator.n_jobs, is_weighted, lookup is not None
    source = _EncodedSource(
        partitions, table.runner, *shape, table=table, encode=encode, unchanged=partitions
    )
    to_block = _without_features if source.holds_labels else encode
    return EncodedTable(
        Encoded(source, None, sample.rows.used), {}, partial(_lazy_labels, to_block)
    )


def _labels_in_memory(clusterer: Any, _: Matrix) -> TableLabels:
    labels, k = clusterer.labels_, getattr(clusterer, "n_clusters_", 0)
    return TableLabels(labels, np.bincount(labels + 1, minlength=1 + k)[1:], lambda _: labels)


def _lazy_labels(to_block: Callable[[TableBlock], Block], clusterer: Any, X: Matrix) -> TableLabels:
    label, sizes = clusterer.labels_.of, clusterer.labels_.sizes
    return TableLabels(clusterer.predict(X), sizes, lambda block: label(to_block(block)))


@dataclass(kw_only=True)
class _EncodedSource(PartitionedSource):
    table: TableSource
    encode: Callable[[TableBlock], Block]
    unchanged: list[Partition]  # the partitions before any change to their rows, targets or weights

    def take(self, positions: IntArray) -> Block:
        """Where it can, pick the rows first, so that only those are encoded."""
        if self.partitions is not self.unchanged or self.features is not None:
            return super().take(positions)
        return self.encode(TableBlock(0, self.table.take(positions)))

    def collect_labels(self, label: Callable[[Block], IntArray], sizes: IntArray) -> LazyLabels:
        """The labels are looked up, or worked out, as the rows are written."""
        return LazyLabels(self, label, sizes)


@dataclass(frozen=True)
class _LabelLookup:
    """The class or known cluster that each spelling in a column stands for."""

    index: int
    levels: list[str]
    values: NDArray[Any]
    has_value: BoolArray

    @classmethod
    def of(cls, sample: PlannedSample, y: NDArray[Any]) -> "_LabelLookup":
        assert sample.label_column is not None
        text = sample.columns.text(sample.label_column, SURELY_MISSING)
        levels = find_levels(text)
        codes = match_levels(text, levels)[sample.rows.used]
        values = np.full(len(levels), y[0], y.dtype)
        values[codes] = y
        return cls(sample.label_column, levels, values, np.isin(np.arange(len(levels)), codes))

    def __call__(self, columns: Columns) -> tuple[NDArray[Any], BoolArray]:
        distinct, codes = columns.distinct(self.index)
        places = match_levels(distinct.text(0, SURELY_MISSING), self.levels)[codes]
        if places.min() < 0:
            raise ValueError("The file changed while it was being read.")
        return self.values[places], self.has_value[places]


def _encode_block(
    encoder: TableEncoder, lookup: _LabelLookup | None, is_weighted: bool, block: TableBlock
) -> Block:
    X = encoder.transform(block.columns)
    if lookup is None:
        return Block(block.start, X)
    y, has_y = lookup(block.columns)
    return Block(block.start, X, has_y.astype(float) if is_weighted else None, y)


def _without_features(block: TableBlock) -> Block:
    return Block(block.start, np.empty((len(block.columns), 0)))
