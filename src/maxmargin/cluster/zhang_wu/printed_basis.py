"""The paper's estimate_basis: one vector β φ(b) in place of a cut's image Σ G[i] φ(x[i])."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import (
    FloatArray,
    Matrix,
    column_moments,
    dense,
    find_origin,
    shift,
    squared_norms,
)
from maxmargin.base.sparse_products import CompactRows
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import FeatureMap, LandmarkMap, LinearMap
from maxmargin.kernels.formulas import FormulaKernel, PolynomialKernel, RBFKernel
from maxmargin.optimize.cutting_plane.dense_preimage import DenseSearch
from maxmargin.optimize.cutting_plane.preimage import find_preimage

_BASIS_VECTORS, _LINEAR_CUTS = 100, 300  # The paper sets no limit, and its loop need not end.
_SPARSE_UP_TO = 0.25  # of the cells. Products with emptier rows are faster in sparse form.


class BasisEstimator(ABC):
    """Keeps one kernel's β and b for each cut of the regression in hand."""

    def __init__(self, most: int, n_columns: int) -> None:
        self.most = most
        self.betas, self.vectors = np.ones(most), np.zeros((most, n_columns))

    @abstractmethod
    def estimate(self, z: int, cut: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Set β and b of cut z. Return their product with those of cuts 0 to z, (z + 1,)."""

    @abstractmethod
    def predict(self, alpha: FloatArray) -> FloatArray:
        """Return Σ alpha[t] β[t] k(b[t], x) for each row, over the first cuts: (27)."""

    @abstractmethod
    def export(self, vectors: FloatArray, coef: FloatArray) -> tuple[FeatureMap, FloatArray]:
        """Return Σ coef[t] k(vectors[t], x) as a map of new rows, and its coefficients."""


class ExactEstimator(BasisEstimator):
    """For the linear kernel, β is 1 and b is the image itself: (28)."""

    def __init__(self, X: Matrix) -> None:
        X, self._n_columns = X.astype(np.float64, copy=False), X.shape[1]
        counts = np.asarray((X != 0).sum(axis=0)).ravel()
        self._used = np.flatnonzero(counts)
        X = X if counts.all() else X[:, self._used]
        is_mostly_zero = counts.sum() <= _SPARSE_UP_TO * X.shape[0] * X.shape[1]
        self._sum_rows: Callable[[FloatArray], FloatArray] = partial(np.matmul, X.T)
        self._sum_columns: Callable[[FloatArray], FloatArray] = partial(np.matmul, X)
        if is_mostly_zero or sparse.issparse(X):
            rows = CompactRows(X)
            self._sum_rows, self._sum_columns = rows.weigh, rows.times
        self._last_cut: FloatArray = np.zeros(X.shape[0])
        super().__init__(_LINEAR_CUTS, X.shape[1])

    def estimate(self, z: int, cut: FloatArray, rng: np.random.Generator) -> FloatArray:
        return np.asarray(self.vectors[: z + 1] @ self._store_image(z, cut))

    def _store_image(self, z: int, cut: FloatArray) -> FloatArray:
        # Most rows keep their sign from one cut to the next, and a sparse sum skips those.
        b = self.vectors[z - 1] + self._sum_rows(cut - self._last_cut) if z else self._sum_rows(cut)
        self.vectors[z], self._last_cut = b, cut
        return np.asarray(b)

    def predict(self, alpha: FloatArray) -> FloatArray:
        return self._sum_columns(alpha @ self.vectors[: len(alpha)])

    def export(self, vectors: FloatArray, coef: FloatArray) -> tuple[FeatureMap, FloatArray]:
        planes = np.zeros((self._n_columns, coef.shape[1]))
        planes[self._used] = vectors.T @ coef
        return LinearMap(), planes


class WideEstimator(ExactEstimator):
    """With more columns than rows, it is quicker to multiply the cuts' values at the rows."""

    def __init__(self, X: Matrix) -> None:
        super().__init__(X)
        self._values = np.empty((self.most, X.shape[0]))

    def estimate(self, z: int, cut: FloatArray, rng: np.random.Generator) -> FloatArray:
        self._values[z] = self._sum_columns(self._store_image(z, cut))
        return np.asarray(self._values[: z + 1] @ cut)

    def predict(self, alpha: FloatArray) -> FloatArray:
        return np.asarray(alpha @ self._values[: len(alpha)])


class SearchingEstimator(BasisEstimator):
    """For other kernels, b is sought from a random row. Vectors are kept less the origin."""

    def __init__(self, X: Matrix, kernel: FormulaKernel, shares: FloatArray) -> None:
        super().__init__(kernel.n_landmarks or _BASIS_VECTORS, X.shape[1])
        X = X.astype(np.float64, copy=False)
        self._spread = np.sqrt(column_moments(shift(X, find_origin(X[:1000])), shares)[1].sum())
        self._exported, self._origin, self._search = kernel, np.zeros(X.shape[1]), None
        if isinstance(kernel, RBFKernel | PolynomialKernel):
            self._origin += 0.0 if kernel.origin is None else kernel.origin
            X, kernel = shift(X, kernel.origin), replace(kernel, origin=None)
            if not sparse.issparse(X):
                self._search = DenseSearch(kernel, X, self._spread)
        self._X, self._kernel, self._sum = X, kernel, kernel.sum_over(X)
        self._usable = np.flatnonzero(shares)
        self._row_norms, self._norms = squared_norms(X), np.zeros(self.most)
        self._values = np.empty((self.most, X.shape[0]))

    def estimate(self, z: int, cut: FloatArray, rng: np.random.Generator) -> FloatArray:
        kernel, row = self._kernel, self._usable[int(rng.random() * len(self._usable))]
        if self._search:
            b = self._search(cut, row)
        else:
            start = dense(self._X[[row]])[0]
            b = find_preimage(kernel, lambda b: self._sum(b, cut), start, self._spread)
        self.vectors[z], self._norms[z], known = b, b @ b, slice(z + 1)
        values = self._values[z] = kernel.column(self._X, self._row_norms, b)
        products = kernel.column(self.vectors[known], self._norms[known], b)
        beta = self.betas[z] = values @ cut / (products[z] or 1.0)
        return np.asarray(beta * self.betas[known] * products)

    def predict(self, alpha: FloatArray) -> FloatArray:
        return np.asarray(alpha * self.betas[: len(alpha)] @ self._values[: len(alpha)])

    def export(self, vectors: FloatArray, coef: FloatArray) -> tuple[FeatureMap, FloatArray]:
        is_used = coef.any(axis=1) | (np.arange(len(coef)) == 0)
        return LandmarkMap(self._exported, vectors[is_used] + self._origin), coef[is_used]


def make_estimator(X: Matrix, kernel: Kernel, shares: FloatArray) -> BasisEstimator:
    """Return the estimator for a differentiable kernel that is adapted to the rows."""
    if isinstance(kernel, FormulaKernel):
        return SearchingEstimator(X, kernel, shares)
    return WideEstimator(X) if X.shape[1] > X.shape[0] else ExactEstimator(X)
