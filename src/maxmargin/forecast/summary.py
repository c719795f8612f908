"""What a fit found, as plain data that is ready for JSON."""

from typing import Any

import numpy as np

from maxmargin.base.errors import warn
from maxmargin.forecast.backtest import Backtest, Origins
from maxmargin.forecast.features import Panel

_MOST_LISTED = 20  # series on which repeating did better


def describe_history(panel: Panel, horizon: int) -> dict[str, Any]:
    """Count the series and their gaps, and warn if over a third of the dates are gaps."""
    history = panel.history
    n_values = int(np.count_nonzero(~np.isnan(history.values)))
    n_gaps = int(history.lengths.sum()) - n_values
    if n_gaps > n_values / 2:
        warn(
            f"{n_gaps:,} of the {n_gaps + n_values:,} dates have no value. They count as unknown, "
            "so if no row means 0, add those rows."
        )
    next_dates = history.calendar.after(history.last.seconds, np.ones(1, int))
    return {
        "date": history.last.name,
        "horizon": horizon,
        "step": history.calendar.name,
        "seasons": list(history.calendar.periods),
        "n_series": len(history.starts),
        "n_values": n_values,
        "n_gaps": n_gaps,
        "n_intermittent": int(panel.scales.is_intermittent.sum()),
        "n_ending_early": int(np.sum(next_dates <= history.last.seconds.max())),
    }


def describe_backtest(
    panel: Panel, origins: Origins, test: Backtest, horizon: int, coverage: float
) -> dict[str, Any] | None:
    """Give the model's and the naive errors, and warn if the model lost or was not fully tested."""
    if test.n_steps < horizon:
        seen = f"past step {test.n_steps}" if test.n_steps else "at all"
        warn(f"The history is too short to test forecasts {seen}, so that band is a guess.")
    if not test.n_steps:
        return None
    # Rounding alone must not make a perfect forecast lose.
    excess = test.errors - test.naive_errors - 1e-5 * panel.scales.size * test.counts
    ratios = test.errors / np.maximum(test.naive_errors, 1e-9 * panel.scales.size)
    beaten = np.flatnonzero(excess > 0)
    total = test.counts.sum()
    if excess.sum() > 0:
        warn("In the backtest, repeating earlier values did better than these forecasts.")
    return {
        "n_origins": int(np.bincount(origins.series).max()),
        "n_series": int(np.count_nonzero(test.counts)),
        "error": float(test.errors.sum() / total),
        "naive_error": float(test.naive_errors.sum() / total),
        "coverage": coverage,
        "held": test.held,
        "n_beaten": len(beaten),
        "beaten": [
            {
                "series": series,
                "name": panel.history.name(series),
                "error": float(test.errors[series] / test.counts[series]),
                "naive_error": float(test.naive_errors[series] / test.counts[series]),
            }
            for series in beaten[np.argsort(-ratios[beaten], kind="stable")][:_MOST_LISTED].tolist()
        ],
    }
