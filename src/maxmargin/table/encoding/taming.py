"""A rising curve that shortens a column's long tail, and draws in its outliers.

Ranks would do that too, but they would also close the gaps between clusters. So a column is
log-transformed, and only if it needs that. Its bulk is the range of the middle 96% of its values.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

from maxmargin.base.arrays import BoolArray, FloatArray

_FEW_VALUES = 12  # A column with no more values is a scale of grades, and gets no curve.
_BULK = 0.02, 0.98  # the quantiles at the ends of the bulk
# A tail is long if the bulk reaches _SKEW times as far from the median on its side as on the other,
# and the next 1.8% of the rows go on for _TAIL of that reach. A Gaussian's go on for 0.4 of it, and
# an exponential's for 0.7.
_SKEW, _TAIL = 2.0, 0.6
# In widths of the bulk, beyond its ends: where outliers begin, and whence values are drawn in.
_FAR, _MARGIN = 1.0, 0.15
_KNOTS = np.r_[0.0, special.expit(np.linspace(-9, 9, 73)), 1.0]


@dataclass(frozen=True)
class Curve:
    """The straight pieces between some knots. It is flat beyond them."""

    knots: FloatArray
    levels: FloatArray  # The bulk of the rows lies between 0 and 1.

    def __post_init__(self) -> None:
        if not 0 < len(self.knots) == len(self.levels):
            raise ValueError("A curve's knots and levels do not agree.")

    def __call__(self, values: FloatArray) -> FloatArray:
        return np.interp(values, self.knots, self.levels)

    def undo(self, levels: FloatArray) -> FloatArray:
        return np.interp(levels, self.levels, self.knots)


def find_curve(values: FloatArray) -> Curve | None:
    """Return None unless the column has a long tail or an outlier."""
    ordered = np.sort(values)
    low, middle, high = _quantiles(ordered, [_BULK[0], 0.5, _BULK[1]])
    if low == high or np.count_nonzero(np.diff(ordered)) < _FEW_VALUES:
        return None
    side = 1 if high - middle >= middle - low else -1  # The longer tail is made the upper one.
    ordered = side * ordered[::side]
    low, middle, high, end = _quantiles(ordered, [_BULK[0], 0.5, _BULK[1], 0.998])
    knots = np.unique(_quantiles(ordered, [*_KNOTS, *_BULK]))
    levels = (knots - low) / (high - low)
    if high - middle > _SKEW * (middle - low) and end - high > _TAIL * (high - middle):
        levels = _log_transform(levels, (np.median(ordered[ordered > low]) - low) / (high - low))
    elif levels[0] > -_FAR and levels[-1] < 1 + _FAR:
        return None
    inner = levels.clip(-_MARGIN, 1 + _MARGIN)
    levels = inner + np.sign(levels - inner) * np.log1p(20 * np.abs(levels - inner)) / 20
    return Curve(knots, levels) if side > 0 else Curve(-knots[::-1], 1 - levels[::-1])


def find_helpful_curve(y: NDArray[Any], has_y: BoolArray, values: FloatArray) -> Curve | None:
    """Return a column's curve, unless the target follows the column as it is more closely.

    `y` holds floats, or the numbers of classes.
    """
    if (curve := find_curve(values)) is None:
        return None
    plain, curved = (_explained(each[has_y], y) for each in (values, curve(values)))
    return curve if curved > plain else None


def _explained(values: FloatArray, y: NDArray[Any]) -> float:
    """Return the share of the values' variance that `y` explains, up to a factor."""
    values = values - values.mean()
    if y.dtype.kind == "f":
        shared = (values @ (y - y.mean())) ** 2
    else:
        shared = np.sum(np.bincount(y, values) ** 2 / np.bincount(y))
    return float(shared / (values @ values or 1.0))


def _quantiles(ordered: FloatArray, shares: list[float]) -> FloatArray:
    return np.asarray(ordered[np.rint(np.multiply(shares, len(ordered) - 1)).astype(int)])


def _log_transform(levels: FloatArray, middle: float) -> FloatArray:
    """Take log(1 + level / knee), with a knee that brings the median near the bulk's centre."""
    if middle >= 0.5:
        return levels
    # Half of this knee would centre the median exactly, but would stretch the low end.
    knee = 2 * middle**2 / (1 - 2 * middle)
    bent = np.where(levels > 0, np.log1p(levels.clip(0.0) / knee), levels / knee)
    return np.asarray(bent / np.log1p(1 / knee))
