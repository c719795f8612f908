"""The SVR's loss, Σ shares[i] |r[i] - b| at the best intercept b, and the cuts that bound it."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import Loop, reordered

_BRACKET_ROWS = 2048  # These bracket the median. More narrow the bracket, and take longer to sort.
_BRACKET = 0.04  # on each side of the median. It is 3.6 standard errors of those rows' own.


@dataclass(frozen=True)
class Cut:
    """A vector g with Σ shares g = 0. It has three values, so a row takes one byte."""

    signs: IntArray  # (n_rows,); of the residuals about the intercept
    values: tuple[float, float, float]  # g where the sign is -1, 0 and 1

    def dot(self, vector: FloatArray) -> float:
        """Return g'vector."""
        return _dot(self.signs, self.values, vector)

    def add_to(self, total: FloatArray, factor: float, shares: FloatArray) -> FloatArray:
        """Add factor × shares × g to `total`, and return that."""
        _add(self.signs, self.values, factor, shares, total)
        return total


class AbsoluteLoss:
    """With `is_centred`, the intercept is the residuals' mean, and otherwise their median."""

    def __init__(self, shares: FloatArray, is_centred: bool) -> None:
        self._shares, self._is_centred = shares, is_centred
        self._places = np.random.default_rng(0).random(_BRACKET_ROWS)

    def __call__(self, residuals: FloatArray) -> tuple[float, float]:
        """Return the loss and the intercept."""
        return self.along(residuals, 0.0, residuals)

    def along(self, residuals: FloatArray, t: float, change: FloatArray) -> tuple[float, float]:
        """Return the loss and the intercept of residuals - t × change."""
        if not self._is_centred:
            return self._about_quantile(residuals, t, change, self._shares, 0.5, 1.0)
        values = residuals - t * change
        mean = float(self._shares @ values)
        return float(self._shares @ np.abs(values - mean)), mean

    def cut(self, residuals: FloatArray) -> Cut:
        """Return the cut that is tight at these residuals."""
        intercept = self(residuals)[1]
        signs = (residuals > intercept).view(np.int8) - (residuals < intercept).view(np.int8)
        excess = _dot(signs, (-1.0, 0.0, 1.0), self._shares)
        if self._is_centred:
            return Cut(signs, (-1 - excess, -excess, 1 - excess))
        tied = _dot(signs, (0.0, 1.0, 0.0), self._shares)
        return Cut(signs, (-1.0, min(max(-excess / tied, -1.0), 1.0) if tied else 0.0, 1.0))

    def _about_quantile(
        self,
        start: FloatArray,
        t: float,
        change: FloatArray,
        shares: FloatArray,
        level: float,
        total: float,
    ) -> tuple[float, float]:
        """Take as the intercept the value that has `level` of the shares' `total` below it.

        As in Floyd and Rivest's selection, a sample says which few rows can hold that value.
        """
        if len(start) > 2 * _BRACKET_ROWS:
            rows = (self._places * len(start)).astype(np.intp)
            levels = (level / total + np.array([-_BRACKET, _BRACKET])).clip(0, 0.999)
            drawn = shares[rows]
            low, high = _quantiles(start[rows] - t * change[rows], drawn, levels * drawn.sum())
            below, outside, near, own = _bracket(start, t, change, shares, low, high)
            inside = float(own.sum())
            if below + 1e-9 < level < below + inside - 1e-9:
                if low == high:
                    return outside, float(low)
                if 2 * len(near) < len(start):
                    loss, b = self._about_quantile(near, 0.0, near, own, level - below, inside)
                    above = total - below - inside
                    return loss + outside + below * (b - low) + above * (high - b), b
        values = start - t * change
        # If the level falls between two values, this is their mean.
        b = float(_quantiles(values, shares, level + np.array([-1e-12, 1e-12])).sum()) / 2
        return float(shares @ np.abs(values - b)), b


def _quantiles(values: FloatArray, shares: FloatArray, levels: FloatArray) -> FloatArray:
    order = values.argsort()
    return values[order[shares[order].cumsum().searchsorted(levels)]]


@Loop
def _bracket(
    start: FloatArray, t: float, change: FloatArray, shares: FloatArray, low: float, high: float
) -> tuple[float, float, FloatArray, FloatArray]:
    """Compare start - t × change with the range from `low` to `high`.

    Return the share below it, the weighted distance from it, and the values and shares within it.
    """
    below, outside, count = 0.0, 0.0, 0
    near, own = np.empty(len(start)), np.empty(len(start))
    for i in range(len(start)):  # It has no branch, since half of them would be mispredicted.
        value, share = start[i] - t * change[i], shares[i]
        distance = abs(value - min(max(value, low), high))
        below += share * (value < low)
        outside += share * distance
        near[np.uintp(count)], own[np.uintp(count)] = value, share
        count += distance == 0
    return below, outside, near[:count], own[:count]


@reordered
def _dot(signs: IntArray, values: tuple[float, float, float], vector: FloatArray) -> float:
    (low, tie, high), total = values, 0.0
    for i in range(len(signs)):
        total += vector[i] * (low if signs[i] < 0 else high if signs[i] > 0 else tie)
    return total


@reordered
def _add(
    signs: IntArray,
    values: tuple[float, float, float],
    factor: float,
    shares: FloatArray,
    total: FloatArray,
) -> None:
    low, tie, high = values
    for i in range(len(signs)):
        total[i] += factor * shares[i] * (low if signs[i] < 0 else high if signs[i] > 0 else tie)
