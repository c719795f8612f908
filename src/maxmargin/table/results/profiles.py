"""What sets each cluster apart."""

import re
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    column_moments,
    dense,
    group_rows,
    mean_operator,
)
from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.levels import match_levels
from maxmargin.table.encoding.planning import Policy, plan_columns
from maxmargin.table.encoding.plans import ColumnPlan, DatePlan
from maxmargin.table.encoding.words import find_vocabulary, weigh_words

_BYSTANDERS = "not a coordinate", "not words"  # They shape no cluster, but may describe one.
AMOUNT = re.compile(
    r"(?i)^(?!.*(avg|average|mean|median|rate|ratio|(^|[\W_])(per|last|since)([\W_]|$)|%|pct))"
    r".*(spen[dt]|sales|revenue|turnover|amount|charges|profit|cost|monetary|quantity|units|orders)"
)
_PROFILED_ROWS, _DESCRIBED_TEXTS = 200_000, 20_000
_LEAST_LIFT = 1.75  # times as common in a cluster as outside it; less lets greetings describe one
_MOST_COLUMNS, _MOST_LEVELS, _TOP_WORDS = 100, 6, 6


def compare_clusters(
    X: Matrix, labels: IntArray, k: int = 0
) -> tuple[FloatArray, FloatArray, FloatArray]:
    """Return each cluster's column means, those of the other rows, and their difference in
    standard deviations. Each has shape (n_clusters, n_columns).
    """
    sizes, ones = np.bincount(labels, minlength=k)[:, None], np.ones(len(labels))
    inside = dense(mean_operator(labels, ones, len(sizes)) @ X)
    mean, variance = column_moments(X, ones)
    inside = np.where(sizes, inside, mean)  # A sample may miss a small cluster.
    others = len(labels) - sizes
    outside = np.where(others, (len(labels) * mean - sizes * inside) / np.maximum(others, 1), mean)
    varies = variance > 1e-24 * mean**2
    return inside, outside, (inside - outside) / np.where(varies, np.sqrt(variance), np.inf)


@dataclass(frozen=True)
class ProfileLine:
    """One figure for each cluster, in the table's own units."""

    column: str
    measure: str  # "median", "date" for the median of days from 1970, or "share"
    category: str | None
    values: FloatArray  # NaN where a cluster has no such cell
    overall: float
    contrasts: FloatArray  # with all the rows, in standard deviations of ranks or of marks
    totals: FloatArray | None = None  # each cluster's share of the sum, if the column is an amount


def profile_columns(
    encoder: TableEncoder, columns: Columns, labels: IntArray, k: int
) -> list[ProfileLine]:
    """Return lines for the numbers, dates and categories. Of very many, those that differ most."""
    columns = columns.take(rows := _draw_members(labels, _PROFILED_ROWS))
    plans = [
        _plan_bystander(columns, i) if p.kind in _BYSTANDERS else p
        for i, p in enumerate(encoder.columns)
    ]
    plans = [plan for plan in plans if plan.kind in ("number", "age", "category")]
    profile = partial(_profile, columns=columns, labels=labels[rows], k=k)
    lines = list(ordered_map(lambda plan: list(profile(plan)), plans, count_threads(None)))
    contrasts = [max((np.abs(line.contrasts).max() for line in own), default=0) for own in lines]
    return [line for i in _largest(np.array(contrasts), _MOST_COLUMNS) for line in lines[i]]


def _largest(values: FloatArray, count: int) -> IntArray:
    """Return the positions of the largest values, in the order in which they stand."""
    return np.sort(np.argsort(-values, kind="stable")[:count])


def _plan_bystander(columns: Columns, index: int) -> ColumnPlan:
    """Plan a column that made no feature. A fault in it must not stop the run."""
    alone = replace(columns, cells=columns.cells.select([index]))
    with warnings.catch_warnings(action="ignore"), suppress(ValueError):
        columns.find(columns.names[index])  # It refuses a name that two columns have.
        return plan_columns(alone, Policy(is_automatic=True), keep_one=False)[0][0]
    return ColumnPlan(columns.names[index], "ignored")


def _draw_members(labels: IntArray, most: int) -> IntArray:
    """Return the rows that are not outliers, or `most` of them at random."""
    if len(rows := np.flatnonzero(labels >= 0)) <= most:
        return rows
    return np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _profile(plan: ColumnPlan, columns: Columns, labels: IntArray, k: int) -> Iterator[ProfileLine]:
    index = columns.find(plan.name)
    if plan.kind == "category":
        codes, names = match_levels(columns.text(index), plan.levels), [*plan.levels, "(other)"]
        yield from _shares(plan.name, codes % len(names), names, labels, k)
        return
    values = plan.read(columns) if isinstance(plan, DatePlan) else columns.numbers(index)
    is_known = ~np.isnan(values)
    if is_known.any() and np.isin(values[is_known], (0, 1)).all():  # A median would say little.
        yield from _shares(plan.name, values[is_known].astype(int), ["0", "1"], labels[is_known], k)
    elif is_known.any():
        measure = "date" if isinstance(plan, DatePlan) else "median"
        values, own = values[is_known], labels[is_known]
        line = _medians(plan.name, measure, values, own, k)
        if measure == "median" and _is_amount(plan.name, values):
            line = replace(line, totals=np.bincount(own, values / values.sum(), k).astype(float))
        yield line
    if plan.has_flag:
        yield from _shares(plan.name, 1 * ~is_known, ["", "(empty)"], labels, k)


def _is_amount(name: str, values: FloatArray) -> bool:
    """Say whether a sum of the column may mean something: by its name, or by its long tail."""
    if AMOUNT.search(name):
        return bool(values.sum() > 0)
    return bool(values.min() >= 0 and values.std() > values.mean() > 0)


def _medians(name: str, measure: str, values: FloatArray, labels: IntArray, k: int) -> ProfileLine:
    groups = [values[rows] for rows in group_rows(labels, k)]
    medians = np.array([np.median(group) if len(group) else np.nan for group in groups])
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (counts.cumsum() - counts / 2)[places]  # SciPy's rankdata is slower.
    means = mean_operator(labels, np.ones(len(labels)), k) @ (ranks - ranks.mean())
    contrasts = means / (ranks.std() or 1.0)
    return ProfileLine(name, measure, None, medians, float(np.median(values)), contrasts)


def _shares(
    name: str, codes: IntArray, levels: list[str], labels: IntArray, k: int
) -> Iterator[ProfileLine]:
    pairs = labels.astype(np.int64) * len(levels) + codes
    counts = np.bincount(pairs, minlength=k * len(levels)).reshape(k, -1)
    sizes, overall = counts.sum(axis=1, keepdims=True), counts.sum(axis=0) / counts.sum()
    shares = np.where(sizes, counts / sizes.clip(1), np.nan)
    gaps = np.nan_to_num(shares - overall)
    used = np.flatnonzero(overall)
    used = used[1:] if len(used) == 2 else used  # One share of two tells the other.
    for j in used[_largest(np.abs(gaps[:, used]).max(axis=0), _MOST_LEVELS)]:
        contrasts = gaps[:, j] / max(np.sqrt(overall[j] * (1 - overall[j])), 0.3)
        level = levels[j] or "(empty)"
        yield ProfileLine(name, "share", level, shares[:, j], float(overall[j]), contrasts)


def find_top_words(
    encoder: TableEncoder, columns: Columns, labels: IntArray, k: int
) -> list[list[str]]:
    """Return the words that many of a cluster's texts have and few others', if there are texts."""
    names = [p.name for p in encoder.columns if p.kind in ("text", "embedded", "description")]
    rows = _draw_members(labels, _DESCRIBED_TEXTS)
    texts = [columns.text(columns.find(name)).take(rows).fill_null("") for name in names]
    if not texts:
        return []
    joined = pc.binary_join_element_wise(*texts, pa.scalar(" ", texts[0].type))
    words, rarities = find_vocabulary(joined)
    if not words:
        return []
    has_word = 1.0 * (weigh_words(joined, words, rarities) > 0)
    inside, outside, _ = compare_clusters(has_word, labels[rows], k)
    lifts = (inside + 0.005) / (outside.clip(0.0) + 0.005)
    gains = inside * np.log(lifts) * (lifts > _LEAST_LIFT)
    gains[:, [word in ENGLISH_STOP_WORDS for word in words]] = 0.0
    return [
        [words[j] for j in np.argsort(-own, kind="stable")[:_TOP_WORDS] if own[j] > 0]
        for own in gains
    ]
