"""Columns that are known ahead, such as a promotion, and their effect on each series.

An effect is found from changes: those from one step to the next, less the same a season before.
Neither a trend nor a season is in those. Each series' effects are shrunk towards the shared ones.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, dense
from maxmargin.forecast.history import History
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.kinds import infer_kind
from maxmargin.table.encoding.planning import Policy
from maxmargin.table.encoding.surprises import ColumnWarnings
from maxmargin.table.series.calendar import spell

MAX_FEATURES = 100
_OWN_SPREAD, _SHARED_SPREAD = 0.07, 1.0  # the priors' standard deviations, on the shared scale


def plan_known(columns: Columns, indices: Sequence[int]) -> TableEncoder:
    """Read each column as numbers if they vary, and otherwise as categories."""
    some = replace(columns, cells=columns.cells.select(list(indices)))
    is_number = (infer_kind(some, index)[1] is not None for index in range(len(indices)))
    kinds = {index: "number" if flag else "category" for index, flag in enumerate(is_number)}
    encoder = TableEncoder.fit(some, Policy(kinds), "standard")[0]
    if encoder.n_features > MAX_FEATURES:
        widest = max(encoder.columns, key=lambda plan: len(plan.feature_names))
        raise ValueError(
            f"The known columns make {encoder.n_features:,} features, and the limit is "
            f"{MAX_FEATURES}. Column {widest.name!r} makes the most."
        )
    return encoder


def read_known(
    columns: Columns, encoder: TableEncoder, history: History, n_steps: IntArray
) -> FloatArray:
    """Return the features of each cell, (n_cells, n_features). Each series needs `n_steps` more."""
    assert history.rows is not None
    steps = np.arange(1, n_steps.max() + 1)
    is_absent = (history.rows[history.ends[:, None] + steps] < 0) & (steps <= n_steps[:, None])
    if history.last.zone:  # The hour that the clocks skip has no row.
        is_absent &= (is_absent.sum(axis=1) * history.calendar.seconds > 3600)[:, None]
    if is_absent.any():
        series, step = np.argwhere(is_absent)[0]
        date = history.calendar.after(history.last.seconds[series], step + 1)
        names = ", ".join(repr(plan.name) for plan in encoder.columns)
        raise ValueError(
            f"The table has no row for {spell(float(date))}"
            + f" of {history.name(series)[:60]!r}" * bool(history.keys)
            + f". Add a row for each date to forecast, with {names} filled in and the target empty."
        )
    features = dense(encoder.transform(columns, warned := ColumnWarnings()))
    warned.issue()
    return np.asarray(features[history.rows], np.float64)


def share_effects(
    history: History, values: FloatArray, features: FloatArray, ends: IntArray
) -> FloatArray:
    """Return the effects, (n_features,), that suit all the series up to `ends`."""
    gram, pull = np.eye(features.shape[1]) / _SHARED_SPREAD**2, np.zeros(features.shape[1])
    for own_gram, own_pull in _evidence(history, values, features, ends):
        gram, pull = gram + own_gram, pull + own_pull
    return np.asarray(np.linalg.solve(gram, pull))


def find_effects(
    history: History, values: FloatArray, features: FloatArray, ends: IntArray, shared: FloatArray
) -> FloatArray:
    """Return what the known columns add to each cell, (n_cells,)."""
    prior = np.eye(len(shared)) / _OWN_SPREAD**2
    parts = zip(
        np.split(features, history.starts[1:]),
        _evidence(history, values, features, ends),
        strict=True,
    )
    return np.concatenate(
        [own @ np.linalg.solve(gram + prior, pull + prior @ shared) for own, (gram, pull) in parts]
    )


def _evidence(
    history: History, values: FloatArray, features: FloatArray, ends: IntArray
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield each series' X'X and X'y over the variance of its changes."""
    period = min(history.calendar.periods, default=0)
    for start, end in zip(history.starts, ends + 1, strict=True):
        changes = np.diff(np.column_stack([values[start:end], features[start:end]]), axis=0)
        if period and len(changes) > 2 * period:
            changes = changes[period:] - changes[:-period]
        changes = changes[~np.isnan(changes[:, 0])]
        products = changes.T @ changes
        products *= len(changes) / max(products[0, 0], 1e-4 * len(changes), 1e-4)
        yield products[1:, 1:], products[1:, 0]
