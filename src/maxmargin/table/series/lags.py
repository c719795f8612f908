"""A series, carried on past its last known value."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, Matrix, dense, stack
from maxmargin.table.encoding.encoder import TableEncoder

_NUDGE = 0.1  # of the series' scale, by which the first step is moved to see what follows


class PredictorInput(NamedTuple):
    """Rows to predict, and how many times wider each one's interval is than that of one step."""

    X: Matrix
    widening: FloatArray | float = 1.0


def extend_series(
    X: Matrix, series: FloatArray, encoder: TableEncoder, predict: Callable[[Matrix], FloatArray]
) -> PredictorInput:
    """Fill the lags of the rows after the last known value, each from the forecasts before it.

    An error at one step carries into the later ones. So the interval widens by the root of the
    summed squares of the impulse response, which is measured by nudging the first forecast.
    """
    known, lags, scaling = np.flatnonzero(~np.isnan(series)), encoder.lag_features, encoder.scaling
    start = known[-1] + 1 if len(known) else len(series)
    if len(series) - start < 2:
        return PredictorInput(X)
    future, response = dense(X[start:]).copy(), np.zeros(len(series) - start)
    weight = 1.0 if scaling.weight is None else scaling.weight[lags]
    nudge = _NUDGE * (float(np.nanstd(series)) or 1.0)
    # The forecast and a nudged copy run side by side, each with its latest value first.
    latest = np.append(series[:start][::-1], np.full(encoder.lags, np.nan))[: encoder.lags]
    paths = np.tile(latest, (2, 1))
    for step, row in enumerate(future):
        pair = np.tile(row, (2, 1))
        pair[:, lags] = (paths - scaling.offset[lags]) / scaling.unit[lags] * weight
        if not (np.abs(pair) < 1e100).all():  # A lag is missing, or the forecast has run away.
            break
        row[lags], values = pair[0, lags], predict(pair) + np.array([0.0, nudge * (step == 0)])
        paths, response[step] = np.c_[values, paths[:, :-1]], (values[1] - values[0]) / nudge
    filled = stack([X[:start], sparse.csr_array(future) if sparse.issparse(X) else future])
    return PredictorInput(filled, np.append(np.ones(start), np.sqrt(np.cumsum(response**2))))
