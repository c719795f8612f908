"""The automatic `tube_scale`, by the error on rows that a trial fit has not seen.

The tube costs more the more the predictions vary within a neighbourhood. That steadies a fit to
noise, and it flattens one to a series that really swings, such as one with a weekly cycle.
"""

from dataclasses import replace

import numpy as np

from maxmargin.regress.tube import TubeProblem, solve_tube

_SCALES = (0.0, 0.1, 0.25, 0.5)
_TRIAL_ROWS, _HELD_ONE_IN = 2000, 3  # More rows choose more surely, and each scale is one more fit.
_TOL, _MAX_ITER = 1e-3, 60


def choose_tube_scale(problem: TubeProblem, is_series: bool) -> float:
    """Return the scale whose fit has the least absolute error. A series holds out its end."""
    used = np.flatnonzero(problem.shares > 0)
    # One fixed shuffle, so that a fit to a few rows is the same without a random_state.
    used = (used if is_series else np.random.default_rng(0).permutation(used))[-_TRIAL_ROWS:]
    if len(used) < _HELD_ONE_IN:
        return _SCALES[0]
    fitted, held = np.split(used, [-(len(used) // _HELD_ONE_IN)])
    trial, X, y = problem.on_rows(fitted), problem.X[held], problem.y[held]
    fits = (solve_tube(replace(trial, tube_scale=scale), _TOL, _MAX_ITER) for scale in _SCALES)
    errors = [problem.shares[held] @ np.abs(y - X @ fit.w - fit.b) for fit in fits]
    return _SCALES[int(np.argmin(errors))]
