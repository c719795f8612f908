"""M4's penalty: half the square of the classes' mean spread along w, Ω = ½((σ₀ + σ₁) / 2)²."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import FloatArray

Multiply = Callable[[FloatArray, FloatArray], FloatArray]
_TINY = 1e-100  # the least variance, since w = 0 is a possible answer


@dataclass(frozen=True)
class ShrunkCovariances:
    """Two positive definite matrices, mix[c] @ (S₀, S₁) + ridge I, for c = 0 and 1.

    S₀ and S₁ are given as `matrices`, or by a `multiply` like that of `PairCovariances`.
    """

    mix: FloatArray  # (2, 2)
    ridge: float
    matrices: tuple[FloatArray, FloatArray] | None = None
    multiply: Multiply | None = None

    def times(self, V: FloatArray, blend: FloatArray) -> FloatArray:
        """Multiply column j of V by their sum weighted by blend[:, j], through `multiply`."""
        product, raw = self.ridge * blend.sum(axis=0) * V, self.mix.T @ blend
        if not raw.any():
            return np.asarray(product)
        assert self.multiply is not None
        return np.asarray(product + self.multiply(V, raw))

    def images(self, w: FloatArray) -> FloatArray:
        """Return each matrix times w, as the two rows."""
        if self.matrices is not None:
            return np.asarray(self.mix @ [matrix @ w for matrix in self.matrices] + self.ridge * w)
        return self.times(np.column_stack([w, w]), np.eye(2)).T


@dataclass(frozen=True)
class Penalty:
    """Ω at a point, with its derivatives."""

    covariances: ShrunkCovariances
    w: FloatArray  # (n_features,)

    @cached_property
    def images(self) -> FloatArray:
        return self.covariances.images(self.w)

    @cached_property
    def sigmas(self) -> FloatArray:
        return np.asarray(np.sqrt(np.maximum(self.images @ self.w, _TINY)))

    @property
    def value(self) -> float:
        return float(self.sigmas.sum() ** 2 / 8)

    @property
    def gradient(self) -> FloatArray:
        return np.asarray(self._blend @ self.images)

    @cached_property
    def _blend(self) -> FloatArray:
        return np.asarray(self.sigmas.sum() / (4 * self.sigmas))

    @cached_property
    def _tilt(self) -> FloatArray:
        """The Hessian is the blend of the two matrices, less the outer square of this."""
        first, second = self.images / self.sigmas[:, None] ** 2
        return np.asarray((first - second) * np.sqrt(self.sigmas.prod()) / 2)

    def hessian(self) -> FloatArray:
        """Return the Hessian. The covariances must have matrices."""
        assert self.covariances.matrices is not None
        (first, second), raw = self.covariances.matrices, self._blend @ self.covariances.mix
        hessian = raw[0] * first + raw[1] * second - np.outer(self._tilt, self._tilt)
        hessian.flat[:: len(hessian) + 1] += self.covariances.ridge * self._blend.sum()
        return np.asarray(hessian)

    def hessian_times(self, v: FloatArray) -> FloatArray:
        blended = self.covariances.times(v[:, None], self._blend[:, None])[:, 0]
        return np.asarray(blended - self._tilt * (self._tilt @ v))

    def slope_along(self, step: FloatArray) -> Callable[[float], float]:
        """Return the derivative of t ↦ Ω(w + t step)."""
        curves = self.covariances.images(step) @ step
        terms = np.array([self.sigmas**2, self.images @ step, curves]).T.tolist()

        def slope(t: float) -> float:
            total = rate = 0.0
            for square, cross, curve in terms:
                sigma = max(square + t * (2 * cross + t * curve), _TINY) ** 0.5
                total, rate = total + sigma, rate + (cross + t * curve) / sigma
            return total * rate / 4

        return slope
