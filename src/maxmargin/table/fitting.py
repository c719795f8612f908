"""Fit a `TableModel` to a table of any size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.cluster.count.choice import MOST_COUNTED
from maxmargin.table.columns import Columns
from maxmargin.table.encoded_table import PlannedSample, TableLabels, encode_table
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.planning import Census
from maxmargin.table.groups import Groups
from maxmargin.table.model import TableModel, fit_encoded, keep_plan
from maxmargin.table.previous import Previous
from maxmargin.table.sentences.store import keeping_every_vector
from maxmargin.table.source import TableSource
from maxmargin.table.subject import Subject, find_subject
from maxmargin.table.survey import Survey, survey_block
from maxmargin.table.targets import Encoded, read_known
from maxmargin.table.training import plan_table, weigh_by_relevance


@dataclass(frozen=True)
class Fitted:
    """What the summary and the output need besides the model."""

    rows: Encoded  # the table's sample, before any weights of relevance
    n_used: int  # rows of the whole table
    subject: Subject
    guidance: dict[str, Any]  # the further arguments of `fit`, for the sample
    find_labels: Callable[[Any, Matrix], TableLabels]  # as `EncodedTable` has it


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
    """Plan the columns from the table's sample, and then fit to all of its rows.

    `known` is a column that gives a few rows their clusters. `prepare` sees the encoded sample
    before the fit, and may change the model's estimator. `documents_metric` is the metric to use if
    the rows are sparse counts of words. With `loads` or `groups`, the table must be whole.
    """
    name = known or model.target
    label_column = None if name is None else table.sample.find(name)
    if known:
        model.set_params(ignore=[*model.ignore, known])
    subject, sample = _plan(model, table, label_column, loads)
    if documents_metric and subject is Subject.WORDS and table.sample.matrix is not None:
        model.estimator.set_params(metric=documents_metric)
    rows = sample.rows
    if groups is not None:
        rows = replace(rows, groups=groups.codes[rows.used])
    if prepare:
        prepare(sample.encoder, rows)
    encoder, weighted = weigh_by_relevance(model, sample.encoder, rows)

    guidance: dict[str, Any] = {} if loads is None else {"load": loads}
    names, earlier = dict[int, str](), {}
    if known:
        guidance["known_labels"], names = read_known(sample.columns, known, _most_clusters(model))
    if previous is not None:
        names, earlier = previous.names, {"previous_labels": previous.labels}

    sample = replace(sample, encoder=encoder, rows=weighted)
    encoded = encode_table(table, sample, guidance, model.estimator)
    n_drawn = len(table.sample)  # The rows that a survey added after these would bias any figure.
    drawn = weighted.head(n_drawn).X
    fit_encoded(model, encoder, encoded.rows, drawn, **encoded.guidance, **earlier)
    if names:
        model.cluster_names_ = names
    if groups is not None:
        model.training_groups_ = groups.hashes
    guidance = {name: values[:n_drawn] for name, values in guidance.items()}
    n_used = len(table) - sample.n_unused
    return Fitted(rows.head(n_drawn), n_used, subject, guidance, encoded.find_labels)


def _most_clusters(model: TableModel) -> int:
    k = model.estimator.n_clusters
    most = model.estimator.max_clusters if k == "auto" else k
    return MOST_COUNTED if most == "auto" else int(most)


def _plan(
    model: TableModel, table: TableSource, label_column: int | None, loads: FloatArray | None
) -> tuple[Subject, PlannedSample]:
    """Plan the columns, unless the model is being updated and so keeps its plan."""
    columns = table.sample
    # Such a model may name columns that it left out, and that this table lacks.
    if kept := keep_plan(model, columns):
        return Subject.OTHER, PlannedSample(columns, *kept, label_column, n_unused=0)
    subject = find_subject(model, columns, len(table), loads)
    encoder, rows = plan_table(model, columns, subject)
    if len(columns) < len(table):
        return subject, _complete_plan(model, subject, encoder, table, label_column)
    return subject, PlannedSample(columns, encoder, rows, label_column, int((~rows.used).sum()))


def _complete_plan(
    model: TableModel,
    subject: Subject,
    encoder: TableEncoder,
    table: TableSource,
    label_column: int | None,
) -> PlannedSample:
    """Survey the table for what its sample missed, add those rows to the sample and plan again."""
    columns, counters = table.sample, dict[int, str]()
    for _ in range(2):  # A column that proves not to be constant needs its own survey.
        before = encoder.columns
        survey = table.map_reduce(
            partial(survey_block, before, label_column), Survey.merge, "Surveying the columns"
        )
        assert columns.positions is not None  # It is a sample.
        cells = pa.concat_tables([columns.cells, survey.rows])
        positions = np.append(columns.positions, survey.positions)
        columns = replace(columns, cells=cells, positions=positions)
        counters |= dict.fromkeys(_find_counters(encoder, table, columns), "identifier")
        census = Census(len(table), survey.n_missing, survey.levels)
        encoder, rows = plan_table(model, columns, subject, kinds=counters, census=census)
        pairs = zip(before, encoder.columns, strict=True)
        if not any(new.feature_names and not old.feature_names for old, new in pairs):
            break
    n_unused = 0
    if label_column is not None and is_classifier(model.estimator):
        n_unused = survey.n_missing[label_column]
    return PlannedSample(columns, encoder, rows, label_column, n_unused)


def _find_counters(encoder: TableEncoder, table: TableSource, columns: Columns) -> list[int]:
    """Return the columns that only count the rows. That shows in their whole range alone."""
    found = []
    for index, plan in enumerate(encoder.columns):
        if plan.kind == "number" and np.ptp(values := columns.numbers(index)) == len(table) - 1:
            drawn = values[: len(table.sample)]
            if np.array_equal(np.unique(drawn.round()), np.sort(drawn)):
                found.append(index)
    return found
