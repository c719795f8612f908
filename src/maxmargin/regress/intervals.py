"""Split conformal intervals, whose width follows the local noise.

One part of the rows gives a regressor and the shape of a band around it. The other part, which
neither has seen, only stretches that band until it holds enough of them. A new row that is
exchangeable with those then lies inside with at least the probability asked for.
"""

import math
from dataclasses import replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, column_moments, dense
from maxmargin.regress.noise import fit_noise
from maxmargin.rows.groups import one_of_each, with_their_groups
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.bands import Band
from maxmargin.scoring.nodes import Node

_HELD_ONE_IN = 3  # More held rows steady the coverage, and leave a poorer regressor.
_ENOUGH_HELD, _LATEST_HELD = 10_000, 500  # A series drifts, so its older rows say less.
_NOISE_ROWS, _NOISE_COLUMNS = 20_000, 50  # More of either take longer, and narrow little.
_LEAST_SIZE = 0.05  # of the typical error; it keeps a band open where the training rows fit exactly


def split_rows(
    weight: FloatArray, coverage: float, is_series: bool, seed: int, groups: IntArray | None = None
) -> tuple[IntArray, IntArray]:
    """Return the sorted positions of the rows to fit, and of those held out: a series' latest.

    Of a group that is held out, one row sets the width and none is fitted.
    """
    used = one_of_each(np.flatnonzero(weight > 0), groups, seed)
    least, unit = (
        math.ceil(round(coverage / (1 - coverage), 9)),
        "rows" if groups is None else "groups",
    )
    n_needed = _HELD_ONE_IN * max(least, 1)
    if len(used) < n_needed:
        raise ValueError(
            f"A coverage of {coverage:g} needs at least {n_needed:,} {unit}, since a third are "
            f"held out to set the width, and there are {len(used):,}. Add rows, or lower the "
            "coverage."
        )
    enough = _LATEST_HELD if is_series else _ENOUGH_HELD
    n_held = min(len(used) // _HELD_ONE_IN, max(enough, 10 * least))
    if is_series:
        return np.arange(used[-n_held]), used[-n_held:]
    held = np.sort(np.random.default_rng(seed).choice(used, n_held, replace=False))
    return np.delete(np.arange(len(weight)), with_their_groups(held, groups)), held


def fit_band(
    centre: Node, fitted: ArraySource, held: ArraySource, coverage: float, seed: int
) -> Band:
    """Return the interval around `centre`, a regressor that has seen the `fitted` rows alone."""
    band = _shape_band(centre, fitted, coverage, np.random.default_rng(seed))
    predicted = held.map_rows(centre)
    errors, room = np.asarray(held.rows.y)[:, None] - predicted, held.map_rows(band) - predicted
    return replace(
        band, reach=band.reach * conformal_quantile((errors / room).max(axis=1), coverage)
    )


def conformal_quantile(values: FloatArray, share: float) -> float:
    """Return the value that a new one stays below with this probability, or else the largest."""
    rank = max(math.ceil(round((len(values) + 1) * share, 9)), 1)
    return float(np.sort(values)[min(rank, len(values)) - 1])


def _shape_band(
    centre: Node, source: ArraySource, coverage: float, rng: np.random.Generator
) -> Band:
    """Return a band that follows the size and the skew of the training rows' errors."""
    used = np.flatnonzero(source.rows.weights() > 0)
    source = source.subset(np.sort(rng.permutation(used)[:_NOISE_ROWS]))
    predicted = source.map_rows(centre)
    errors = np.asarray(source.rows.y) - predicted[:, 0]
    unit = float(np.quantile(np.abs(errors), 0.7) or np.abs(errors).mean()) or 1.0
    sizes = np.abs(errors) / unit + _LEAST_SIZE
    columns = _telling_columns(source.rows.X, np.log(sizes))
    inputs = np.hstack([dense(source.rows.X[:, columns]), predicted])
    noise = fit_noise(inputs, sizes, rng)
    sides = np.array([-1.0, 1.0])
    tails = np.quantile(errors / np.exp(noise(inputs)[:, 0]), 0.5 + sides * coverage / 2)
    return Band(centre, columns, noise, sides * np.maximum(sides * tails, _LEAST_SIZE * unit))


def _telling_columns(X: Matrix, values: FloatArray) -> IntArray:
    """Return all of a few columns, or of many those that are most correlated with the values."""
    variances = column_moments(X, np.full(len(values), 1 / len(values)))[1]
    strengths = ((values - values.mean()) @ X) ** 2 / np.where(variances > 0, variances, np.inf)
    return np.sort(np.argsort(-strengths, kind="stable")[:_NOISE_COLUMNS])
