"""Kernel functions: each maps two sets of rows to the matrix of their similarities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, Matrix, dense, shift, squared_distances

Kernel: TypeAlias = Callable[[Matrix, Matrix], FloatArray]


@dataclass(frozen=True)
class RBFKernel:
    """exp(-gamma |a - b|²)."""

    gamma: float
    origin: FloatArray  # changes no value, but keeps the squares small

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        exponents = squared_distances(shift(A, self.origin), shift(B, self.origin))
        exponents *= -self.gamma
        return np.exp(exponents, out=exponents)


@dataclass(frozen=True)
class PolynomialKernel:
    """(gamma <a - origin, b - origin> + coef0) ** degree."""

    gamma: float
    degree: int
    coef0: float
    origin: FloatArray

    def __call__(self, A: Matrix, B: Matrix) -> FloatArray:
        base = dense(shift(A, self.origin) @ shift(B, self.origin).T)
        base *= self.gamma
        base += self.coef0
        with np.errstate(over="ignore"):
            values = np.power(base, self.degree, out=base)
        if not np.isfinite(values).all():
            raise ValueError(
                "The polynomial kernel overflows. Scale the columns, or lower gamma or degree."
            )
        return values


@dataclass(frozen=True)
class UserKernel:
    """A user's function, with its answers checked."""

    function: Kernel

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
