"""The two covariances of M4's penalty, moved towards a sphere, and the cost of slack."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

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
# Under a large ridge every row lies inside the margin, and the hinge then gives them all to the
# larger class. So the ridge is held to where such rows would push the mean scores this far apart.
_LEAST_GAP = 8.0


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


class Shrinkage(NamedTuple):
    """C, and a class's shrunk covariance: own × its own + other × the other's + ridge I."""

    C: float
    share: float  # of the way to a sphere
    own: float
    other: float
    ridge: float


def choose_shrinkage(first: Moments, second: Moments, given: Regularisation) -> Shrinkage:
    """Resolve the automatic settings for one pair."""
    total = first.weight + second.weight
    variance = (first.total_variance + second.total_variance) / 2
    gap, rarity = second.mean - first.mean, total**2 / (4 * first.weight * second.weight)
    squared_gap = float(gap @ gap)
    mean_variance = (variance or squared_gap) / (given.n_columns or len(gap)) or 1.0
    most = rarity * total / 2 * squared_gap / _LEAST_GAP
    spread_part = _SPREAD_WEIGHT * total
    ridge_part = min(_RIDGE_WEIGHT * given.ridge, most or np.inf) / mean_variance
    C = rarity / (spread_part + ridge_part)
    if given.covariance == "identity":
        return Shrinkage(float(given.C or C / mean_variance), 1.0, 0.0, 0.0, 1.0)
    share = ridge_part / (spread_part + ridge_part) if given.shrinkage is None else given.shrinkage
    own = (1.0 - share) * (1.0 if given.covariance == "class" else 0.5)
    ridge = max(share, _LEAST_SHRINKAGE) * mean_variance
    return Shrinkage(float(given.C or C), share, own, 1.0 - share - own, ridge)


def shrink(source: RowSource, first: Moments, second: Moments, by: Shrinkage) -> ShrunkCovariances:
    """Return the shrunk covariances. They are matrices if the moments are."""
    d, mix = len(first.mean), np.array([[by.own, by.other], [by.other, by.own]])
    if first.scatter.ndim == 1:
        multiply = PairCovariances(source, (0, 1), first, second).multiply
        return ImplicitCovariances(mix, by.ridge, multiply)
    cells = mix @ np.array([first.covariance.ravel(), second.covariance.ravel()])
    cells[:, :: d + 1] += by.ridge
    return np.reshape(cells, (2 * d, d))
