"""The kernels that are a formula in two rows: RBF, polynomial, and a user's own."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import (
    FloatArray,
    Matrix,
    column_moments,
    dense,
    find_origin,
    shift,
    squared_distances,
    squared_norms,
)
from maxmargin.kernels.base import Kernel, KernelParameters, KernelSum
from maxmargin.kernels.features import FeatureMap, KernelFunction, LandmarkMap
from maxmargin.rows.sampling import Sample


@dataclass(frozen=True, kw_only=True)
class FormulaKernel(Kernel):
    """A kernel that has a value, and a gradient, at any pair of points."""

    has_free_gamma: bool = False  # If so, `adapt` sets it.
    has_exact_gradient: ClassVar[bool] = False

    @abstractmethod
    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        """Return the value for each row of A and each row of B, of shape (n_a, n_b)."""

    def fit_features(
        self, sample: Sample, n_landmarks: int, seed: int, n_jobs: int | None
    ) -> FeatureMap:
        return LandmarkMap.nystroem(self, self.landmarks(sample, n_landmarks, seed, n_jobs))

    def column(self, A: Matrix, norms: FloatArray, b: FloatArray) -> FloatArray:
        """Return the value for each row of A and one point.

        Both are shifted to the origin already, and `norms` are the squared lengths of those rows.
        """
        return self(A, b[None])[:, 0]

    def sum_over(self, A: Matrix) -> KernelSum:
        """Return weighted sums of the values at the rows of A, here with finite differences."""

        def total(b: FloatArray, c: FloatArray) -> tuple[float, FloatArray]:
            step = 1e-6 * (float(np.abs(b).max()) or 1.0)
            values = c @ self(A, np.vstack([b, b + step * np.eye(len(b))]))
            return float(values[0]), (values[1:] - values[0]) / step

        return total

    @property
    def mean_shift_rate(self) -> float | None:
        """The r, if any, for which a sum's gradient / (r value) leads to a weighted mean."""
        return None


@dataclass(frozen=True)
class RBFKernel(FormulaKernel):
    """exp(-gamma |a - b|²). A free gamma is the sharpness over the rows' total variance."""

    gamma: float = 1.0
    origin: FloatArray | None = None  # changes no value, but keeps the squares small
    has_exact_gradient = True

    @classmethod
    def from_parameters(cls, parameters: KernelParameters) -> Self:
        gamma = parameters.gamma
        return cls(gamma or 1.0, has_free_gamma=gamma is None, n_landmarks=parameters.n_landmarks)

    def adapt(self, sample: Sample, sharpness: float = 1.0) -> Self:
        gamma = _scale_gamma(sample, sharpness) if self.has_free_gamma else self.gamma
        return replace(self, gamma=gamma, origin=find_origin(sample.X))

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        exponents = squared_distances(shift(A, self.origin), shift(B, self.origin))
        exponents *= -self.gamma
        return np.exp(exponents, out=exponents)

    def column(self, A: Matrix, norms: FloatArray, b: FloatArray) -> FloatArray:
        exponents = A @ (2 * b)
        exponents -= norms
        exponents -= b @ b
        exponents *= self.gamma
        return np.asarray(np.exp(np.minimum(exponents, 0.0, out=exponents), out=exponents))

    def sum_over(self, A: Matrix) -> KernelSum:
        shifted = shift(A, self.origin)
        norms, transposed = squared_norms(shifted), shifted.T

        def total(b: FloatArray, c: FloatArray) -> tuple[float, FloatArray]:
            b = shift(b, self.origin)
            terms = c * self.column(shifted, norms, b)
            value = float(terms.sum())
            return value, 2 * self.gamma * (transposed @ terms - value * b)

        return total

    @property
    def mean_shift_rate(self) -> float:
        return 2 * self.gamma


@dataclass(frozen=True)
class PolynomialKernel(FormulaKernel):
    """(gamma <a - origin, b - origin> + coef0) ** degree."""

    gamma: float = 1.0
    degree: int = 3
    coef0: float = 1.0
    origin: FloatArray | None = None
    has_exact_gradient = True

    @classmethod
    def from_parameters(cls, parameters: KernelParameters) -> Self:
        return cls(
            parameters.gamma or 1.0,
            parameters.degree,
            parameters.coef0,
            has_free_gamma=parameters.gamma is None,
            n_landmarks=parameters.n_landmarks,
        )

    def adapt(self, sample: Sample, sharpness: float = 1.0) -> Self:
        """A given gamma means the textbook kernel. Otherwise a far-off origin would drown it."""
        if not self.has_free_gamma:
            return replace(self, origin=np.zeros(sample.X.shape[1]))
        return replace(self, gamma=_scale_gamma(sample, sharpness), origin=find_origin(sample.X))

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        return self._raise(dense(shift(A, self.origin) @ shift(B, self.origin).T))

    def column(self, A: Matrix, norms: FloatArray, b: FloatArray) -> FloatArray:
        return self._raise(A @ b)

    def _raise(self, base: FloatArray) -> FloatArray:
        """Turn products into the kernel's values, in place."""
        base *= self.gamma
        base += self.coef0
        with np.errstate(over="ignore"):
            values = np.power(base, self.degree, out=base)
        if not np.isfinite(values).all():
            raise ValueError(
                "The polynomial kernel overflows. Scale the columns, or lower gamma or degree."
            )
        return values

    def sum_over(self, A: Matrix) -> KernelSum:
        shifted = shift(A, self.origin)

        def total(b: FloatArray, c: FloatArray) -> tuple[float, FloatArray]:
            base = self.gamma * (shifted @ shift(b, self.origin)) + self.coef0
            terms = c * base ** (self.degree - 1)
            return float(terms @ base), self.degree * self.gamma * (terms @ shifted)

        return total


@dataclass(frozen=True)
class UserKernel(FormulaKernel):
    """A user's function, with its answers checked."""

    function: KernelFunction

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        if sparse.issparse(A) or sparse.issparse(B):
            A, B = sparse.csr_array(A), sparse.csr_array(B)
        values = np.asarray(dense(self.function(A.astype(np.float64), B)), dtype=np.float64)
        expected = (A.shape[0], B.shape[0])
        if values.shape != expected:
            raise ValueError(
                f"kernel(A, B) must return a value for each pair of rows, of shape {expected}, "
                f"but it returned shape {values.shape}."
            )
        if not np.isfinite(values).all():
            raise ValueError("kernel(A, B) returned NaN or infinity. It must be finite.")
        return values


def _scale_gamma(sample: Sample, sharpness: float) -> float:
    """Return `sharpness` over the rows' mean squared distance from their mean."""
    _, variances = column_moments(shift(sample.X, find_origin(sample.X[:1000])), sample.weight)
    return sharpness / (float(variances.sum()) or 1.0)
