"""The step length for a convex function, from its slope alone."""

from collections.abc import Callable
from typing import Any

from maxmargin.base.compiled import helper


@helper
def find_step(slope: Callable[..., float], start: float, *line: Any) -> float:
    """Return t > 0 at which a rising `slope(t, *line)` is a tenth of `start`, its value at 0.

    It tries 1 first, as Newton's method would. Slopes stay accurate near an optimum, where
    differences of values are lost to rounding.
    """
    low, at_low, high, at_high, t = 0.0, start, -1.0, 0.0, 1.0
    for _ in range(60):
        value = slope(t, *line)
        if abs(value) <= -0.1 * start:
            return t
        if value < 0:
            low, at_low = t, value
        else:
            high, at_high = t, value
        if high < 0:  # There is no bracket yet.
            t *= 4
        else:  # The secant, kept away from the ends so that the bracket shrinks.
            t = low + (high - low) * min(max(at_low / (at_low - at_high), 0.05), 0.7)
    return low
