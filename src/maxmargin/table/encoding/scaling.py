"""The scaling of a table's features."""

from collections.abc import Container
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, Matrix, dense, join_columns


@dataclass(frozen=True)
class Scaling:
    """`(features - offset) / unit`. Sparse features are only divided."""

    offset: FloatArray
    unit: FloatArray

    @classmethod
    def fit(cls, parts: list[Matrix], scale: str, joint: Container[int] = ()) -> "Scaling":
        """Scale each one-column part as `scale` says. A category's marks stay 0 and 1.

        Each `joint` part has one unit for all its columns, which keeps its distances true.
        """
        offsets, units = [], []
        for index, part in enumerate(parts):
            offset, unit = np.zeros(part.shape[1]), np.ones(part.shape[1])
            if scale != "none" and sparse.issparse(part):
                unit = dense(abs(part).max(axis=0)).ravel()
            elif scale != "none" and part.shape[1] == 1:
                offset[0], unit[0] = _measure(part[~np.isnan(part)], scale)
            elif scale != "none" and index in joint:
                offset, unit = np.array([_measure(column, scale) for column in part.T]).T
                unit[:] = unit.max()
            offsets.append(offset)
            units.append(np.where(unit > 0, unit, 1.0))
        return cls(np.concatenate(offsets), np.concatenate(units))

    def apply(self, parts: list[Matrix]) -> Matrix:
        """Scale the parts, and join them."""
        if not any(map(sparse.issparse, parts)):  # Column by column, with no further copy.
            joined = np.concatenate([part.T for part in parts], dtype=np.float64).T
            joined -= self.offset
            joined /= self.unit
            return joined
        scaled, start = [], 0
        for part in parts:
            span = slice(start, start := start + part.shape[1])
            if sparse.issparse(part):
                scaled.append(part @ sparse.diags_array(1.0 / self.unit[span]))
            else:
                scaled.append((part - self.offset[span]) / self.unit[span])
        return join_columns(scaled)


def _measure(values: FloatArray, scale: str) -> tuple[float, float]:
    if len(values) == 0:
        return 0.0, 1.0
    if scale == "range":
        return float(values.min()), float(np.ptp(values))
    return float(values.mean()), float(values.std())
