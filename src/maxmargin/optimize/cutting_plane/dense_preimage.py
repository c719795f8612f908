"""The search for a basis vector, compiled for the RBF and polynomial kernels on dense rows.

The search needs little precision, so it reads the rows in float32. It takes them a tile at a time,
which is still in the cache when the gradient needs it again.
"""

import math

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.base.compiled import dot, helper, reordered
from maxmargin.kernels.formulas import PolynomialKernel, RBFKernel
from maxmargin.optimize.cutting_plane.preimage import mean_shift, quasi_newton

_TILE = 2**16  # cells
_LEAST_EXPONENT = -50.0  # Smaller terms would be subnormal in float32, which is slow.


class DenseSearch:
    """Holds the rows, times √gamma. They must be shifted to the kernel's origin already."""

    def __init__(self, kernel: RBFKernel | PolynomialKernel, X: FloatArray, spread: float) -> None:
        self._kernel, self._scale = kernel, math.sqrt(kernel.gamma)
        self._used = np.flatnonzero(X.any(axis=0))  # No search moves along an empty column.
        with np.errstate(over="ignore"):  # A search then keeps its start.
            self._rows = np.ascontiguousarray(X[:, self._used] * self._scale, np.float32)
        self._norms = np.einsum("ij,ij->i", self._rows, self._rows, dtype=np.float64)
        self._spread, self._radius = spread * self._scale, math.sqrt(self._norms.max())
        self._n_columns = X.shape[1]

    def __call__(self, weights: FloatArray, row: int) -> FloatArray:
        """Return the basis vector for Σ weights[i] φ(X[i]), sought from X[row]."""
        kernel, start = self._kernel, self._rows[row].astype(np.float64)
        if isinstance(kernel, RBFKernel):
            found = _seek_rbf(start, self._rows, weights, self._norms)
        else:
            shape = self._radius, float(kernel.coef0), int(kernel.degree)
            found = _seek_polynomial(start, self._spread, self._rows, weights, *shape)
        b = np.zeros(self._n_columns)
        b[self._used] = found / self._scale
        return b


@reordered
def _seek_rbf(
    start: FloatArray, rows: FloatArray, weights: FloatArray, norms: FloatArray
) -> FloatArray:
    return mean_shift(_rbf_total, start, 2.0, rows, weights, norms)


@reordered
def _seek_polynomial(
    start: FloatArray,
    spread: float,
    rows: FloatArray,
    weights: FloatArray,
    radius: float,
    coef0: float,
    degree: int,
) -> FloatArray:
    return quasi_newton(_polynomial_cost, start, spread, rows, weights, radius, coef0, degree)


@helper
def _rbf_total(
    b: FloatArray, rows: FloatArray, weights: FloatArray, norms: FloatArray
) -> tuple[float, FloatArray]:
    """Return Σ weights exp(-|row - b|²), and its gradient."""
    single, own = _single(b), dot(b, b)
    value, gradient, height = 0.0, np.zeros(len(b)), _TILE // (len(b) + 1) + 16
    for first in range(0, len(rows), height):
        tile, c, squares = rows[first : first + height], weights[first:], norms[first:]
        terms = tile @ single
        for i in range(len(terms)):
            term = c[i] * _exp(2.0 * terms[i] - squares[i] - own)
            terms[i] = term
            value += term
        _add_to(gradient, terms @ tile)
    for j in range(len(b)):
        gradient[j] = 2 * (gradient[j] - value * b[j])
    return value, gradient


@helper
def _polynomial_cost(
    b: FloatArray, rows: FloatArray, weights: FloatArray, radius: float, coef0: float, degree: int
) -> tuple[float, FloatArray]:
    """Return -log(|Σ weights (row·b + coef0)^degree| / √k(b, b)), and its gradient."""
    single, own = _single(b), dot(b, b) + coef0
    inverse = 1 / (radius * math.sqrt(dot(b, b)) + abs(coef0))  # It keeps every power within ±1.
    value, gradient, height = 0.0, np.zeros(len(b)), _TILE // (len(b) + 1) + 16
    for first in range(0, len(rows), height):
        tile, c = rows[first : first + height], weights[first:]
        bases, terms = tile @ single, np.empty(len(tile), np.float32)
        for i in range(len(terms)):
            bases[i], terms[i] = (bases[i] + coef0) * inverse, c[i]
        for _ in range(degree - 1):
            for i in range(len(terms)):
                terms[i] *= bases[i]
        for i in range(len(terms)):
            value += np.float64(terms[i]) * bases[i]
        _add_to(gradient, terms @ tile)
    if value == 0 or own <= 0:
        return np.inf, np.zeros(len(b))
    for j in range(len(b)):
        gradient[j] = degree * (b[j] / own - gradient[j] * inverse / value)
    return degree * math.log(math.sqrt(own) * inverse) - math.log(abs(value)), gradient


@helper
def _exp(x: float) -> float:
    """Return exp(x) for x <= 0, to 6 digits, as exp(x / 256)²⁵⁶. Unlike libm's, it vectorises."""
    t = min(max(x, _LEAST_EXPONENT), 0.0) / 256
    series = 1 + t * (1 + t * (1 / 2 + t * (1 / 6 + t * (1 / 24 + t * (1 / 120 + t * (1 / 720))))))
    for _ in range(8):
        series *= series
    return series


@helper
def _single(vector: FloatArray) -> FloatArray:
    single = np.empty(len(vector), np.float32)
    for j in range(len(vector)):
        single[j] = vector[j]
    return single


@helper
def _add_to(total: FloatArray, part: FloatArray) -> None:
    for j in range(len(total)):
        total[j] += part[j]
