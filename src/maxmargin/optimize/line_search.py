"""The step length for a convex function, from its slope alone."""

from collections.abc import Callable


def find_step(slope: Callable[[float], float], start: float) -> float:
    """Return t > 0 at which a rising slope has shrunk to a tenth of `start`, its value at 0.

    It tries 1 first, as Newton's method would. Slopes stay accurate near an optimum, where
    differences of values are lost to rounding.
    """
    low, at_low, high, at_high, t = 0.0, start, None, 0.0, 1.0
    for _ in range(60):
        value = slope(t)
        if abs(value) <= -0.1 * start:
            return t
        if value < 0:
            low, at_low = t, value
        else:
            high, at_high = t, value
        if high is None:
            t *= 4
        else:  # The secant, kept away from the ends so that the bracket shrinks.
            t = low + (high - low) * min(max(at_low / (at_low - at_high), 0.05), 0.7)
    return low
