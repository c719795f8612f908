"""The two covariances of M4's penalty, moved towards a sphere, and the cost of slack."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.classify.covariances import PairCovariances
from maxmargin.rows.moments import Moments
from maxmargin.rows.sources import RowSource

_LEAST_SHRINKAGE = 1e-11  # keeps repeated columns, and classes without spread, solvable
# For an automatic setting, the penalty on the mean hinge is
# 4p(1 - p) (_SPREAD_WEIGHT w'Sw + _RIDGE_WEIGHT ridge |w|²) / 2, with the best ridge of a
# regression. p is either class's share, because ignoring a rare class saves only so much loss.
# Larger weights give a wider and steadier margin, which follows the training rows less closely.
_SPREAD_WEIGHT = 0.003
_RIDGE_WEIGHT = 0.5


@dataclass(frozen=True)
class ImplicitCovariances:
    """The matrices mix[c] @ (S₀, S₁) + ridge I, from a `multiply` like `PairCovariances`'s."""

    mix: FloatArray  # (2, 2)
    ridge: float
    multiply: Callable[[FloatArray, FloatArray], FloatArray]

    def times(self, V: FloatArray, blend: FloatArray) -> FloatArray:
        """Multiply column j of V by their sum weighted by blend[:, j]."""
        product, raw = self.ridge * blend.sum(axis=0) * V, self.mix.T @ blend
        return np.asarray(product + self.multiply(V, raw) if raw.any() else product)

    def __matmul__(self, w: FloatArray) -> FloatArray:
        return self.times(np.column_stack([w, w]), np.eye(2)).T.ravel()


# Two positive definite matrices, one above the other, or what multiplies a vector as they would.
ShrunkCovariances: TypeAlias = FloatArray | ImplicitCovariances


@dataclass(frozen=True)
class Regularisation:
    """A user's settings, where None stands for "auto", and what the automatic ones follow."""

    C: float | None
    covariance: str
    shrinkage: float | None
    ridge: float = 0.0  # a regression's best, for the sum of the squared errors
    n_columns: int | None = None  # with those that are empty, if the features leave any out

    @property
    def is_automatic(self) -> bool:
        return self.C is None or (self.shrinkage is None and self.covariance != "identity")


def regularise(
    source: RowSource, first: Moments, second: Moments, given: Regularisation
) -> tuple[ShrunkCovariances, float, float]:
    """Return the shrunk covariances, C and the shrinkage. They are matrices if the moments are."""
    d, total = len(first.mean), first.weight + second.weight
    variance = float(first.variances.sum() + second.variances.sum()) / 2
    variance = variance or float(np.sum((second.mean - first.mean) ** 2))
    mean_variance = variance / (given.n_columns or d) or 1.0
    spread_part, ridge_part = _SPREAD_WEIGHT * total, _RIDGE_WEIGHT * given.ridge / mean_variance
    C = total**2 / (4 * first.weight * second.weight) / (spread_part + ridge_part)
    if given.covariance == "identity":
        shrinkage, mix, ridge, C = 1.0, np.zeros((2, 2)), 1.0, C / mean_variance
    else:
        automatic = ridge_part / (spread_part + ridge_part)
        shrinkage = automatic if given.shrinkage is None else given.shrinkage
        own = 1.0 if given.covariance == "class" else 0.5
        mix = (1 - shrinkage) * np.array([[own, 1 - own], [1 - own, own]])
        ridge = max(shrinkage, _LEAST_SHRINKAGE) * mean_variance
    covariances: ShrunkCovariances
    if first.scatter.ndim == 2:
        cells = mix @ np.array([first.covariance.ravel(), second.covariance.ravel()])
        cells[:, :: d + 1] += ridge
        covariances = cells.reshape(2 * d, d)
    else:
        multiply = PairCovariances(source, (0, 1), first, second).multiply
        covariances = ImplicitCovariances(mix, ridge, multiply)
    return covariances, given.C or C, shrinkage
