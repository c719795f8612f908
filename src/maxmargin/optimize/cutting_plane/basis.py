"""The space in which the cutting-plane SVR keeps one kernel's cuts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray, Matrix, column_moments, dense, find_origin, shift
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import FeatureMap, LandmarkMap, LinearMap
from maxmargin.kernels.formulas import FormulaKernel
from maxmargin.optimize.cutting_plane.preimage import find_preimage
from maxmargin.rows.sources import ArraySource

_BASIS_VECTORS = 100  # by default; more fit finer functions, and each costs every prediction
_SEARCH_ROWS = 4000  # More place a basis vector more exactly, and slow each step of its search.
_CANDIDATES = 200  # More give that search a better start, and each holds a column of values.


class Basis(ABC):
    """Orthonormal directions in a kernel's feature space."""

    variance: float  # the total of the kernel's features

    @property
    @abstractmethod
    def features(self) -> Matrix:
        """The rows' coordinates, (n_rows, rank). A new direction only adds a column."""

    @abstractmethod
    def grow(self, weights: FloatArray) -> None:
        """Add a direction, if there is room, that brings Σ weights[i] φ(X[i]) nearer the span."""

    @abstractmethod
    def export(self, coef: FloatArray) -> tuple[FeatureMap, FloatArray, FloatArray]:
        """Return `features @ coef` as a map of new rows, its coefficients and a constant."""


class LinearBasis(Basis):
    """The columns themselves. A cut's basis vector is then exact."""

    def __init__(self, X: Matrix, weight: FloatArray) -> None:
        self._origin = find_origin(X[:: 1 + X.shape[0] // 1000])
        self._features = shift(X, self._origin)
        self.variance = float(column_moments(self._features, weight)[1].sum())

    @property
    def features(self) -> Matrix:
        return self._features

    def grow(self, weights: FloatArray) -> None:
        """The span is complete already."""

    def export(self, coef: FloatArray) -> tuple[FeatureMap, FloatArray, FloatArray]:
        return LinearMap(), coef, -self._origin @ coef


class KernelBasis(Basis):
    """The span of basis vectors, one for each cut until there are `size`.

    Each stands for the part of its cut that the earlier ones miss, and every cut is projected
    onto all of them. That is far tighter than one vector for each cut, and the cuts stay valid.
    """

    def __init__(self, source: ArraySource, kernel: FormulaKernel, size: int, seed: int) -> None:
        self._source, self._kernel = source, kernel
        rng, weight = np.random.default_rng(seed), source.rows.weights()
        usable = np.flatnonzero(weight)
        self._searched = np.sort(rng.choice(usable, min(len(usable), _SEARCH_ROWS), replace=False))
        rows = source.take(self._searched).X.astype(np.float64)
        self._sum = kernel.sum_over(rows)
        self._spread = np.sqrt(
            column_moments(shift(rows, find_origin(rows)), weight[self._searched])[1].sum()
        )
        self._starts = rng.permutation(len(self._searched))[: max(_CANDIDATES, size)]
        self._start_rows = rows[self._starts]
        self._start_values = kernel(rows, self._start_rows)
        among = self._start_values[self._starts]
        self._start_norms = np.maximum(among.diagonal(), 1e-300)
        self.variance = float(among.diagonal().mean() - among.mean())
        self._vectors = np.empty((0, source.n_columns))
        self._factor = np.zeros((size, size))  # Cholesky's, of the vectors' Gram matrix
        self._columns = np.empty((size, source.n_rows))

    @property
    def features(self) -> Matrix:
        return self._columns[: len(self._vectors)].T

    def grow(self, weights: FloatArray) -> None:
        rank = len(self._vectors)
        if rank == len(self._factor):
            return
        weights, seen = weights[self._searched], self.features[self._searched]
        coordinates = weights @ seen
        missed = weights @ self._start_values - seen[self._starts] @ coordinates
        start = dense(self._start_rows[[int(np.argmax(missed**2 / self._start_norms))]])[0]
        known, known_weights = self._kernel.sum_over(self._vectors), self._unwhiten(coordinates)

        def total(b: FloatArray) -> tuple[float, FloatArray]:
            value, gradient = self._sum(b, weights)
            less, less_gradient = known(b, known_weights) if rank else (0.0, 0.0)
            return value - less, gradient - less_gradient

        vectors = np.vstack(
            [self._vectors, find_preimage(self._kernel, total, start, self._spread)]
        )
        products = self._kernel(vectors, vectors[-1:])[:, 0]
        along = (
            linalg.solve_triangular(self._factor[:rank, :rank], products[:-1], lower=True)
            if rank
            else products[:0]
        )
        left = products[-1] - along @ along
        if left > 1e-7 * products[-1]:  # Otherwise it lies in the span, up to rounding.
            column = self._source.map_rows(lambda X: self._kernel(X, vectors[-1:])[:, 0])
            self._columns[rank] = (column - self.features @ along) / np.sqrt(left)
            self._factor[rank, : rank + 1] = *along, np.sqrt(left)
            self._vectors = vectors

    def export(self, coef: FloatArray) -> tuple[FeatureMap, FloatArray, FloatArray]:
        constant = np.zeros(coef.shape[1:])
        if len(coef) == 0:
            return LinearMap(), np.zeros((self._source.n_columns, *coef.shape[1:])), constant
        return (
            LandmarkMap(self._kernel, self._vectors[: len(coef)]),
            self._unwhiten(coef),
            constant,
        )

    def _unwhiten(self, coef: FloatArray) -> FloatArray:
        if len(coef) == 0:
            return coef
        factor = self._factor[: len(coef), : len(coef)]
        return np.asarray(linalg.solve_triangular(factor, coef, lower=True, trans="T"))


def check_differentiable(kernels: Iterable[Kernel]) -> None:
    """Basis vectors move freely, so a kernel that needs them must have a gradient."""
    if not all(kernel.is_linear or isinstance(kernel, FormulaKernel) for kernel in kernels):
        raise ValueError(
            "The cutting-plane SVR needs a differentiable kernel: 'linear', 'rbf', 'poly' or a "
            "function, not 'graph'."
        )


def make_basis(source: ArraySource, kernel: Kernel, seed: int) -> Basis:
    """Return the basis for a differentiable kernel that is adapted to the source."""
    if isinstance(kernel, FormulaKernel):
        return KernelBasis(source, kernel, kernel.n_landmarks or _BASIS_VECTORS, seed)
    return LinearBasis(source.rows.X, source.rows.weights())
