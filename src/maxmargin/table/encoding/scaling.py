"""The scaling of a table's features."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, Matrix, column_moments, dense, join_columns
from maxmargin.table.encoding.plans import FeatureGroup, Role
from maxmargin.table.encoding.taming import Curve

CurveChooser = Callable[[FloatArray], Curve | None]  # from a column's numbers


def describe_features(X: Matrix) -> FloatArray:
    """Return the mean and the standard deviation of each feature, (2, n_features)."""
    mean, variance = column_moments(X, np.ones(X.shape[0]))
    return np.array([mean, np.sqrt(variance)])


@dataclass(frozen=True)
class Scaling:
    """`(curve(features) - offset) / unit × weight`. Sparse features have no offset."""

    offset: FloatArray
    unit: FloatArray
    curves: Mapping[int, Curve] | None = None  # of the features whose long tails are shortened
    weight: FloatArray | None = None

    def __post_init__(self) -> None:
        is_weighted = self.weight is None or len(self.weight) == len(self.unit)
        if not is_weighted or any(place >= len(self.unit) for place in self.curves or ()):
            raise ValueError("A table's scales, curves and weights do not agree.")

    @classmethod
    def fit(
        cls, parts: list[FeatureGroup], scale: str, choose_curve: CurveChooser | None = None
    ) -> "Scaling":
        """Scale each part as `scale` and its role say. A number may first get a curve."""
        offsets, units, curves, start = [], [], {}, 0
        for values, role in parts:
            offset, unit = np.zeros(values.shape[1]), np.ones(values.shape[1])
            if scale == "none" or role is Role.FIXED:
                pass
            elif sparse.issparse(values):
                unit = dense(abs(values).max(axis=0)).ravel()
            elif role is Role.NUMBER and choose_curve and (curve := choose_curve(values[:, 0])):
                curves[start] = curve
                if scale != "range":  # Its bulk spans that range already.
                    offset[0], unit[0] = _measure(curve(values[:, 0]), scale)
            elif values.shape[1] == 1:
                offset[0], unit[0] = _measure(values[~np.isnan(values)], scale)
            elif role is Role.VECTOR:
                unit[:] = np.sqrt(values.var(axis=0).sum())
            elif role is Role.PLACE:
                offset, unit = np.array([_measure(column, scale) for column in values.T]).T
                unit[:] = unit.max()
            offsets.append(offset)
            units.append(np.where(unit > 0, unit, 1.0))
            start += len(unit)
        return cls(np.concatenate(offsets), np.concatenate(units), curves or None)

    def apply(self, parts: list[FeatureGroup]) -> Matrix:
        """Scale the parts, and join them."""
        ends, curves = np.cumsum([part.values.shape[1] for part in parts]), self.curves or {}
        blocks = [
            curves[end - 1](values) if role is Role.NUMBER and end - 1 in curves else values
            for (values, role), end in zip(parts, ends.tolist(), strict=True)
        ]
        if not any(map(sparse.issparse, blocks)):  # Column by column, with no further copy.
            joined = np.concatenate([block.T for block in blocks], dtype=np.float64).T
            joined -= self.offset
            joined /= self.unit
            return weigh_features(joined, self.weight)
        scaled = []
        for block, end in zip(blocks, ends, strict=True):
            span = slice(end - block.shape[1], end)
            if sparse.issparse(block):
                scaled.append(block @ sparse.diags_array(1.0 / self.unit[span]))
            else:
                scaled.append((block - self.offset[span]) / self.unit[span])
        return weigh_features(join_columns(scaled), self.weight)

    def undo(self, features: Matrix, places: slice = slice(None)) -> FloatArray:
        """Return some or all of the features, dense and in the table's own units."""
        weight = 1.0 if self.weight is None else self.weight[places]
        values = dense(features[:, places]) / weight * self.unit[places] + self.offset[places]
        for column, place in enumerate(range(len(self.unit))[places]):
            if self.curves and place in self.curves:
                values[:, column] = self.curves[place].undo(values[:, column])
        return values


def weigh_features(features: Matrix, weight: FloatArray | None) -> Matrix:
    """Multiply each feature by its weight, if there are weights."""
    if weight is None:
        return features
    return features @ sparse.diags_array(weight) if sparse.issparse(features) else features * weight


def _measure(values: FloatArray, scale: str) -> tuple[float, float]:
    if len(values) == 0:
        return 0.0, 1.0
    if scale == "range":
        return float(values.min()), float(np.ptp(values))
    return float(values.mean()), float(values.std())
