"""Fit a `TableModel` to a table of any size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sklearn.base import is_classifier

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.cluster.count.choice import MOST_COUNTED
from maxmargin.rows.blocks import Block
from maxmargin.rows.partitioned import LazyLabels, PartitionedSource
from maxmargin.rows.partitions import Partition
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.levels import find_levels, match_levels
from maxmargin.table.encoding.planning import Census
from maxmargin.table.groups import Groups
from maxmargin.table.model import TableModel, fit_encoded, keep_plan
from maxmargin.table.numbers import SURELY_MISSING
from maxmargin.table.previous import Previous
from maxmargin.table.sentences.store import keeping_every_vector
from maxmargin.table.source import TableBlock, TableSource
from maxmargin.table.subject import Subject, find_subject
from maxmargin.table.survey import Survey, survey_block
from maxmargin.table.targets import Encoded, read_known
from maxmargin.table.training import plan_table, weigh_by_relevance


@dataclass(frozen=True)
class Fitted:
    """What the summary and the output need besides the model."""

    rows: Encoded  # the table's sample, before any weights of relevance
    n_used: int
    subject: Subject
    guidance: dict[str, Any]  # the further arguments of `fit`, for those rows
    to_block: Callable[[TableBlock], Block] | None = None  # for lazy labels, if it is streamed


@keeping_every_vector()
def fit_table(
    model: TableModel,
    table: TableSource,
    known: str | None = None,
    prepare: Callable[[TableEncoder, Encoded], object] | None = None,
    loads: FloatArray | None = None,
    documents_metric: str | None = None,
    previous: Previous | None = None,
    groups: Groups | None = None,
) -> Fitted:
    """Fit, with `known` naming the cluster of a few rows. `prepare` sees the rows before that.

    With `loads` or `groups`, the table must be whole. `documents_metric` is for sparse counts of
    words.
    """
    columns, name = table.sample, known or model.target
    labels = None if name is None else columns.find(name)
    if known:
        model.set_params(ignore=[*model.ignore, known])
    # A model that is updated may name columns that it left out, and that this table lacks.
    kept = keep_plan(model, columns)
    subject = Subject.OTHER if kept else find_subject(model, columns, len(table), loads)
    if documents_metric and subject is Subject.WORDS and columns.matrix is not None:
        model.estimator.set_params(metric=documents_metric)
    encoder, rows = kept or plan_table(model, columns, subject)
    n_unlabelled = len(columns) - int(rows.used.sum())
    if len(columns) < len(table) and not kept:
        encoder, columns, rows, n_unlabelled = _complete_plan(
            model, subject, encoder, table, labels
        )
    if groups is not None:
        rows = replace(rows, groups=groups.codes[rows.used])
    if prepare:
        prepare(encoder, rows)
    encoder, weighted = weigh_by_relevance(model, encoder, rows)
    y, has_y, names, guidance = rows.y, rows.used, dict[int, str](), dict[str, Any]()
    earlier = {} if previous is None else {"previous_labels": previous.labels}
    if loads is not None:
        guidance["load"] = loads
    if known and labels is not None:
        k = model.estimator.n_clusters
        most = model.estimator.max_clusters if k == "auto" else k
        y, names = read_known(columns, labels, MOST_COUNTED if most == "auto" else most)
        guidance["known_labels"] = y
    names = names if previous is None else previous.names
    if table.is_whole:
        fit_encoded(model, encoder, weighted, **guidance, **earlier)
        _name_clusters(model, names)
        if groups is not None:
            model.training_groups_ = groups.hashes
        return Fitted(rows, rows.X.shape[0], subject, guidance)

    lookup = None if labels is None or y is None else _Lookup.of(columns, labels, y, has_y)
    is_weighted = is_classifier(model.estimator) and n_unlabelled > 0
    encode = partial(_encode, encoder, lookup, is_weighted)
    shape = rows.X.shape[1], model.estimator.n_jobs, is_weighted, lookup is not None
    encoded = table.then(encode)
    source = _EncodedSource(
        encoded, table.runner, *shape, table=table, encode=encode, plain=encoded
    )
    # The rows that the survey added would bias the figures.
    used = rows.used[: len(table.sample)]
    drawn = slice(int(used.sum()))
    fit_encoded(model, encoder, Encoded(source, None, has_y), weighted.X[drawn], **earlier)
    _name_clusters(model, names)
    sample = Encoded(rows.X[drawn], None if rows.y is None else rows.y[drawn], used)
    guidance = {name: values[drawn] for name, values in guidance.items()}
    to_block = _without_features if source.holds_labels else encode
    return Fitted(sample, len(table) - is_weighted * n_unlabelled, subject, guidance, to_block)


def _name_clusters(model: TableModel, names: dict[int, str]) -> None:
    if names:
        model.cluster_names_ = names


@dataclass(kw_only=True)
class _EncodedSource(PartitionedSource):
    table: TableSource
    encode: Callable[[TableBlock], Block]
    plain: list[Partition]  # the partitions before any change to their rows, targets or weights

    def take(self, positions: IntArray) -> Block:
        """Where it can, pick the rows first, so that only those are encoded."""
        if self.partitions is not self.plain or self.features is not None:
            return super().take(positions)
        return self.encode(TableBlock(0, self.table.take(positions)))

    def collect_labels(self, label: Callable[[Block], IntArray], sizes: IntArray) -> LazyLabels:
        """The labels are looked up, or worked out, as the rows are written."""
        return LazyLabels(self, label, sizes)


def _complete_plan(
    model: TableModel,
    subject: Subject,
    encoder: TableEncoder,
    table: TableSource,
    labels: int | None,
) -> tuple[TableEncoder, Columns, Encoded, int]:
    """Plan again, with the rows that the sample missed. Also count the rows with no label."""
    columns, counters = table.sample, dict[int, str]()
    for _ in range(2):  # A column that proves not to be constant needs its own survey.
        before = encoder.columns
        survey = table.map_reduce(
            partial(survey_block, before, labels), Survey.merge, "Surveying the columns"
        )
        assert columns.positions is not None  # It is a sample.
        cells = pa.concat_tables([columns.cells, survey.rows])
        positions = np.append(columns.positions, survey.positions)
        columns = replace(columns, cells=cells, positions=positions)
        counters |= dict.fromkeys(_find_counters(encoder, table, columns), "identifier")
        census = Census(len(table), survey.n_missing, survey.levels)
        encoder, rows = plan_table(model, columns, subject, kinds=counters, census=census)
        if all(
            a.feature_names or not b.feature_names
            for a, b in zip(before, encoder.columns, strict=True)
        ):
            break
    return encoder, columns, rows, 0 if labels is None else survey.n_missing[labels]


def _find_counters(encoder: TableEncoder, table: TableSource, columns: Columns) -> list[int]:
    """Return the columns that only count the rows, which no sample can show."""
    found = []
    for index, plan in enumerate(encoder.columns):
        if plan.kind == "number" and np.ptp(values := columns.numbers(index)) == len(table) - 1:
            drawn = values[: len(table.sample)]
            if np.array_equal(np.unique(drawn.round()), np.sort(drawn)):
                found.append(index)
    return found


@dataclass(frozen=True)
class _Lookup:
    """The class or known cluster that each spelling in a column stands for."""

    index: int
    levels: list[str]
    values: NDArray[Any]
    has_value: BoolArray

    @classmethod
    def of(cls, columns: Columns, index: int, y: NDArray[Any], has_y: BoolArray) -> "_Lookup":
        text = columns.text(index, SURELY_MISSING)
        levels = find_levels(text)
        codes = match_levels(text, levels)[has_y]
        values = np.full(len(levels), y[0], y.dtype)
        values[codes] = y
        return cls(index, levels, values, np.isin(np.arange(len(levels)), codes))

    def __call__(self, columns: Columns) -> tuple[NDArray[Any], BoolArray]:
        distinct, codes = columns.distinct(self.index)
        places = match_levels(distinct.text(0, SURELY_MISSING), self.levels)[codes]
        if places.min() < 0:
            raise ValueError("The file changed while it was being read.")
        return self.values[places], self.has_value[places]


def _without_features(block: TableBlock) -> Block:
    return Block(block.start, np.empty((len(block.columns), 0)))


def _encode(
    encoder: TableEncoder, lookup: _Lookup | None, is_weighted: bool, block: TableBlock
) -> Block:
    X = encoder.transform(block.columns)
    if lookup is None:
        return Block(block.start, X)
    y, has_y = lookup(block.columns)
    return Block(block.start, X, has_y.astype(float) if is_weighted else None, y)
