"""Columns that are known ahead, such as a promotion, and their effect on each series.

Effects are fitted by ridge regression on differences: from one step to the next, and then from one
season to the next. That removes trend and season. Each series' effects are shrunk towards those of
all the series together.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, dense
from maxmargin.forecast.features import Panel
from maxmargin.forecast.history import History
from maxmargin.forecast.results import Future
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
    columns: Columns, encoder: TableEncoder | None, history: History, future: Future
) -> FloatArray | None:
    """Return each cell's features, (n_cells, n_features). Every future date must have a row."""
    if encoder is None:
        return None
    assert history.rows is not None
    n_steps = future.steps.max(axis=1)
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


def remove_effects(
    panel: Panel, features: FloatArray | None, ends: IntArray, shared: FloatArray | None = None
) -> tuple[Panel, FloatArray | None]:
    """Fit each series' effects on its values up to `ends`, and subtract them from all its values.

    Also return the shared effects, (n_features,), which are fitted too unless they are given.
    """
    if features is None:
        return panel, None
    identity = np.eye(features.shape[1])
    if shared is None:
        gram, moment = identity / _SHARED_SPREAD**2, np.zeros(len(identity))
        for own_gram, own_moment in _normal_equations(panel, features, ends):
            gram, moment = gram + own_gram, moment + own_moment
        shared = np.linalg.solve(gram, moment)
    prior, parts = identity / _OWN_SPREAD**2, np.split(features, panel.history.starts[1:])
    each = zip(parts, _normal_equations(panel, features, ends), strict=True)
    effects = np.concatenate(
        [X @ np.linalg.solve(gram + prior, moment + prior @ shared) for X, (gram, moment) in each]
    )
    return replace(panel, values=panel.values - effects, effects=effects), shared


def _normal_equations(
    panel: Panel, features: FloatArray, ends: IntArray
) -> Iterator[tuple[FloatArray, FloatArray]]:
    """Yield each series' X'X and X'y, of the differences, divided by the variance of y."""
    history, values = panel.history, panel.values
    period = min(history.calendar.periods, default=0)
    for start, end in zip(history.starts, ends + 1, strict=True):
        changes = np.diff(np.column_stack([values[start:end], features[start:end]]), axis=0)
        if period and len(changes) > 2 * period:
            changes = changes[period:] - changes[:-period]
        changes = changes[~np.isnan(changes[:, 0])]
        products = changes.T @ changes
        products *= len(changes) / max(products[0, 0], 1e-4 * len(changes), 1e-4)
        yield products[1:, 1:], products[1:, 0]
