"""The decision of what to do with each column of a training table."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import FloatArray
from maxmargin.base.errors import InputError, warn
from maxmargin.table.columns import Columns, check_width, fold
from maxmargin.table.encoding import dates
from maxmargin.table.encoding.kinds import MAX_CATEGORIES, infer_kind
from maxmargin.table.encoding.levels import find_levels, match_levels
from maxmargin.table.encoding.plans import (
    ColumnPlan,
    DatePlan,
    EmbeddedPlan,
    FeatureGroup,
    TextPlan,
)
from maxmargin.table.encoding.vectors import read_vectors, vector_width
from maxmargin.table.encoding.words import find_vocabulary
from maxmargin.table.remedies import Remedy
from maxmargin.table.sentences.record import SentenceModel

_FLAGGED_SHARE, _FLAGGED_CELLS = 0.03, 10  # With this many empty cells, gaps get a feature.
_POOLED_FROM = 20  # With more categories, the rare ones share a feature.
# A category is rare if it has under this share of the rows, clipped to these counts.
_RARE_SHARE, _RARE_ROWS = 0.001, (3, 10)


@dataclass(frozen=True)
class Census:
    """The counts of a whole table, for a plan that is made from its sample."""

    n_rows: int
    n_missing: Mapping[int, int]  # for each column
    levels: Counter[tuple[int, str]]  # the rows of each column and folded category


@dataclass(frozen=True)
class Policy:
    """What a fit asks of the columns."""

    kinds: Mapping[int, str] = field(default_factory=dict)  # those that are settled
    is_automatic: bool = False  # whether to pool rare categories, and to flag gaps
    uses_dates: bool = False
    census: Census | None = None
    has_lags: bool = False  # Lags follow any trend, so a date then gets no feature for its age.
    sentence_model: SentenceModel | None = None  # It embeds the texts, in place of their words.


def plan_columns(
    columns: Columns, policy: Policy, keep_one: bool
) -> tuple[list[ColumnPlan], list[FeatureGroup]]:
    """Plan every column, and encode those that are used.

    With `keep_one`, a column that only counts the rows is used if nothing else is.
    """
    found: list[tuple[str, FloatArray | None]] = [
        (policy.kinds[index], None) if index in policy.kinds else infer_kind(columns, index)
        for index in range(len(columns.names))
    ]
    kinds = {kind for kind, _ in found}
    if keep_one and not kinds & {"number", "vector", "category", "text"}:
        found = [(kind if values is None else "number", values) for kind, values in found]
    plans, parts = [], []
    for index, (kind, values) in enumerate(found):
        if kind == "text" and "vector" in kinds and policy.sentence_model is None:
            kind = "description"
        plan, values = _plan_column(columns, index, kind, values, policy)
        if policy.census and plan.feature_names:
            plan = replace(plan, n_missing=policy.census.n_missing.get(index, plan.n_missing))
        if policy.is_automatic and plan.kind == "number" and _has_many_gaps(plan, columns, policy):
            plan = replace(plan, has_flag=True)
        plans.append(plan)
        parts += plan.encode(columns, values, None) if plan.feature_names else []
    return plans, parts


def _plan_column(
    columns: Columns, index: int, kind: str, values: FloatArray | None, policy: Policy
) -> tuple[ColumnPlan, FloatArray | None]:
    """Return the plan, and any numbers that were read for it."""
    name = columns.names[index]
    if kind == "number" and index in policy.kinds and _is_written_date(columns, index):
        return _plan_date(columns, index, policy.uses_dates, has_age=True)
    if kind == "date" and policy.uses_dates:
        return _plan_date(columns, index, True, has_age=not policy.has_lags)
    if kind == "number":
        values = columns.numbers(index) if values is None else values
        return _plan_number(name, values), values
    if kind == "vector":
        return _plan_vector(name, columns.cells[index]), None
    if kind == "category":
        return _plan_category(columns, index, policy), None
    if kind == "text" and policy.sentence_model:
        return _plan_embedded(name, columns.text(index), policy.sentence_model), None
    if kind == "text":
        return _plan_text(name, columns.text(index)), None
    return ColumnPlan(name, kind), None


def _has_many_gaps(plan: ColumnPlan, columns: Columns, policy: Policy) -> bool:
    n_rows = policy.census.n_rows if policy.census else len(columns)
    return plan.n_missing >= max(_FLAGGED_SHARE * n_rows, _FLAGGED_CELLS)


def _plan_number(name: str, values: FloatArray) -> ColumnPlan:
    known = values[~np.isnan(values)]
    if len(known) == 0:
        return ColumnPlan(name, "empty")
    low, high = float(known.min()), float(known.max())
    return ColumnPlan(name, "number", len(values) - len(known), float(np.median(known)), low, high)


def _is_written_date(columns: Columns, index: int) -> bool:
    return bool(columns.try_numbers(index)[1].any()) and infer_kind(columns, index)[0] == "date"


def _plan_date(
    columns: Columns, index: int, has_cycles: bool, has_age: bool
) -> tuple[ColumnPlan, FloatArray]:
    """`has_cycles` adds the weekday and the season, if the dates can show their effects."""
    name, (days, is_day_first) = columns.names[index], dates.read_days(columns, index)
    distinct = np.unique(days[~np.isnan(days)])
    if len(distinct) == 0 and not np.isnan(dates.read_days(columns, index, True)[0]).all():
        warn(
            f"Column {name!r} is left out, because its dates could have the day or the month "
            "first. Write them as 2024-12-31."
        )
    if len(distinct) < 2:
        return ColumnPlan(name, "date"), days
    span = _plan_number(name, days)
    is_daily = len(distinct) >= 14 and np.diff(distinct).min() < 7
    plan = DatePlan(
        *(name, "age", span.n_missing, span.fill, span.low, span.high),
        is_day_first=is_day_first,
        has_age=has_age,
        has_weekday=has_cycles and bool(is_daily),
        has_season=has_cycles and span.high - span.low > 0.9 * dates.YEAR and len(distinct) >= 12,
    )
    return plan if plan.feature_names else ColumnPlan(name, "date"), days


def _plan_vector(name: str, column: pa.ChunkedArray) -> ColumnPlan:
    check_width(width := vector_width(column))
    sample = read_vectors(column[:: 1 + len(column) // 1000], name, width)
    plan = _plan_number(name, sample.ravel())
    return replace(plan, kind="vector", n_missing=column.null_count, width=width)


def _plan_text(name: str, text: pa.Array) -> ColumnPlan:
    words, rarities = find_vocabulary(text)
    if not words:
        raise ValueError(f"Column {name!r} has no word that two of its texts share.")
    return TextPlan(name, "text", text.null_count, levels=words, rarities=rarities)


def _plan_embedded(name: str, text: pa.Array, model: SentenceModel) -> ColumnPlan:
    if text.null_count == len(text):
        raise ValueError(f"Column {name!r} has no text to embed.")
    return EmbeddedPlan.of(name, text.null_count, model)


def _plan_category(columns: Columns, index: int, policy: Policy) -> ColumnPlan:
    name, text = columns.names[index], columns.text(index)
    if (count := len(pc.unique(text))) > MAX_CATEGORIES:
        raise InputError(
            f"Column {name!r} has {count:,} categories, and the limit is {MAX_CATEGORIES:,}.",
            Remedy.MANY_CATEGORIES,
        )
    levels = find_levels(text)
    if len(levels) == 1:
        return ColumnPlan(name, "constant")
    plan = ColumnPlan(name, "category", text.null_count, levels=levels)
    if not policy.is_automatic or len(levels) <= _POOLED_FROM:
        return plan
    if policy.census and (index, fold(levels[0])) in policy.census.levels:
        counts = np.array([policy.census.levels[index, fold(level)] for level in levels])
    else:
        counts = np.bincount(match_levels(text, levels))
    is_common = counts >= np.clip(_RARE_SHARE * counts.sum(), *_RARE_ROWS)
    if (n_rare := int(np.count_nonzero(~is_common))) < 2 or not is_common.any():
        return plan
    return replace(plan, levels=[levels[i] for i in np.flatnonzero(is_common)], n_pooled=n_rare)
