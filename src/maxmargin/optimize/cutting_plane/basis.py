"""The space in which the cutting-plane SVR keeps one kernel's cuts."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray, Matrix, column_moments, dense, find_origin, shift
from maxmargin.base.threads import count_threads
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import FeatureMap, LandmarkMap, LinearMap
from maxmargin.kernels.formulas import FormulaKernel
from maxmargin.optimize.cutting_plane.packed import PackedMatrix
from maxmargin.optimize.cutting_plane.preimage import find_preimage
from maxmargin.rows.sources import ArraySource

_BASIS_VECTORS = 100  # by default; more fit finer functions, and each costs every prediction
_SEARCH_ROWS = 4000  # More place a basis vector more exactly, and slow each step of its search.
_CANDIDATES = 200  # More give that search a better start, and each holds a column of values.


class Basis(ABC):
    """Orthonormal directions in a kernel's feature space."""

    variance: float  # the total of the kernel's features
    rank: int  # the count of directions. A new one leaves the others as they are.
    room = 0  # for more directions

    @abstractmethod
    def combine(self, coef: FloatArray) -> FloatArray:
        """Return F @ coef, where F, (n_rows, rank), holds the rows' coordinates."""

    @abstractmethod
    def project(self, weights: FloatArray) -> FloatArray:
        """Return weights @ F."""

    def grow(self, weights: FloatArray) -> None:  # noqa: B027
        """Add a direction, if there is room, that brings Σ weights[i] φ(X[i]) nearer the span."""

    def columns_from(self, first: int) -> Iterable[FloatArray]:
        """Return the columns of F that `grow` has added since the rank was `first`."""
        return []

    @abstractmethod
    def extend(self, source: ArraySource) -> "Basis":
        """Return the present directions, with the coordinates of other rows."""

    @abstractmethod
    def export(self, coef: FloatArray) -> tuple[FeatureMap, FloatArray, FloatArray]:
        """Return F @ coef as a map of new rows, its coefficients and a constant."""


class LinearBasis(Basis):
    """The columns themselves. A cut's basis vector is then exact."""

    def __init__(self, X: Matrix, weight: FloatArray) -> None:
        self._origin = find_origin(X[:: 1 + X.shape[0] // 1000])
        self._features = shift(X, self._origin)
        self.variance = float(column_moments(self._features, weight)[1].sum())
        self.rank = X.shape[1]

    def combine(self, coef: FloatArray) -> FloatArray:
        return np.asarray(self._features @ coef)

    def project(self, weights: FloatArray) -> FloatArray:
        return np.asarray(self._features.T @ weights)

    def extend(self, source: ArraySource) -> Basis:
        return LinearBasis(source.rows.X, source.rows.weights())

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
        self._seen = np.empty((size, len(self._searched)))  # the searched rows' part of those
        self.rank, self.room = 0, size

    def combine(self, coef: FloatArray) -> FloatArray:
        return np.asarray(coef @ self._columns[: self.rank])

    def project(self, weights: FloatArray) -> FloatArray:
        return np.asarray(self._columns[: self.rank] @ weights)

    def columns_from(self, first: int) -> Iterable[FloatArray]:
        return self._columns[first : self.rank]

    def grow(self, weights: FloatArray) -> None:
        if not self.room:
            return
        rank = self.rank
        weights, seen = weights[self._searched], self._seen[:rank].T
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
            self._columns[rank] = (column - self.combine(along)) / np.sqrt(left)
            self._seen[rank] = self._columns[rank, self._searched]
            self._factor[rank, : rank + 1] = *along, np.sqrt(left)
            self._vectors, self.rank, self.room = vectors, rank + 1, self.room - 1

    def extend(self, source: ArraySource) -> Basis:
        if self.rank == 0:  # The kernel is 0 everywhere that it was tried.
            return make_basis(source, self._kernel, 0)
        whitener, X = self._unwhiten(np.eye(self.rank)), source.rows.X
        features = PackedMatrix(
            lambda rows: self._kernel(X[rows], self._vectors) @ whitener,
            (source.n_rows, self.rank),
            count_threads(source.n_jobs),
        )
        return PackedBasis(self, features)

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


class PackedBasis(Basis):
    """Another basis's directions, with the coordinates of many rows in a quarter of the memory."""

    def __init__(self, basis: Basis, features: PackedMatrix) -> None:
        self._basis, self._features = basis, features
        self.variance, self.rank = basis.variance, basis.rank

    def combine(self, coef: FloatArray) -> FloatArray:
        return self._features.times(coef)

    def project(self, weights: FloatArray) -> FloatArray:
        return self._features.weigh(weights)

    def extend(self, source: ArraySource) -> Basis:
        return self._basis.extend(source)

    def export(self, coef: FloatArray) -> tuple[FeatureMap, FloatArray, FloatArray]:
        return self._basis.export(coef)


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
