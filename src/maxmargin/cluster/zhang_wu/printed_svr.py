"""The sparse-kernel SVR exactly as Zhang and Wu print it (Algorithms 2 and 4).

    maximise over α ≥ 0, Σ α ≤ C:   α'G'y - ½ α'(Σ_q θ_q K̂_q ∘ β_q β_q')α          (26)

A column of G is a cut's signs over n. The cut's image Ψ = Σ G[i] φ(x[i]) is replaced by one basis
vector, β φ(b). There is no intercept.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray, Matrix, column_moments, dense, find_origin, shift
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import FeatureMap, LandmarkMap, LinearMap
from maxmargin.kernels.formulas import FormulaKernel
from maxmargin.optimize.cutting_plane.preimage import find_preimage
from maxmargin.optimize.simplex_qp import minimise_on_simplex

_BASIS_VECTORS, _LINEAR_CUTS = 100, 300  # The paper sets no limit, and its loop need not end.


class BasisEstimator:
    """The paper's estimate_basis, for one kernel and the rows that it reads."""

    def __init__(self, X: Matrix, kernel: Kernel, shares: FloatArray) -> None:
        self._X = X.astype(np.float64, copy=False)
        self.n_columns = X.shape[1]
        self._kernel = kernel if isinstance(kernel, FormulaKernel) else None
        self.most = kernel.n_landmarks or _BASIS_VECTORS if self._kernel else _LINEAR_CUTS
        self._sum = self._kernel.sum_over(self._X) if self._kernel else None
        self._usable = np.flatnonzero(shares)
        self._spread = np.sqrt(
            column_moments(shift(self._X, find_origin(X[:1000])), shares)[1].sum()
        )

    def __call__(self, cut: FloatArray, rng: np.random.Generator) -> tuple[float, FloatArray]:
        """Return β and b. They are exact if linear (28), and else sought from a random row."""
        kernel, total = self._kernel, self._sum
        if kernel is None or total is None:
            return 1.0, np.asarray(cut @ self._X)
        start = dense(self._X[[rng.choice(self._usable)]])[0]
        b = find_preimage(kernel, lambda b: total(b, cut), start, self._spread)
        return total(b, cut)[0] / (float(kernel(b[None], b[None])[0, 0]) or 1.0), b

    def values(self, b: FloatArray, among: FloatArray | None = None) -> FloatArray:
        """Return the kernel's value between b and each row, or each of some basis vectors."""
        rows = self._X if among is None else among
        return np.asarray(self._kernel(rows, b[None])[:, 0] if self._kernel else rows @ b)

    def export(self, vectors: FloatArray, coef: FloatArray) -> tuple[FeatureMap, FloatArray]:
        """Return Σ coef[t] k(vectors[t], x) as a map of new rows, and its coefficients."""
        if self._kernel is None:
            return LinearMap(), vectors.T @ coef
        is_used = coef.any(axis=1) | (np.arange(len(coef)) == 0)
        return LandmarkMap(self._kernel, vectors[is_used]), coef[is_used]


@dataclass(frozen=True)
class PrintedFit:
    """A solution of (26) over the cuts that were found."""

    cuts: FloatArray  # G, (n_rows, n_cuts)
    alpha: FloatArray  # (n_cuts,)
    betas: FloatArray  # (n_kernels, n_cuts)
    vectors: list[FloatArray]  # for each kernel, (n_cuts, n_columns)
    lengths: FloatArray  # (n_kernels,); α'(K̂ ∘ ββ')α
    predictions: FloatArray  # (n_rows,)
    objective: float  # O
    is_converged: bool

    @property
    def duals(self) -> FloatArray:
        """Gα, the objective's slope by each target."""
        return self.cuts @ self.alpha


def solve_printed(
    estimators: list[BasisEstimator],
    y: FloatArray,
    shares: FloatArray,
    theta: FloatArray,
    C: float,
    tol: float,
    rng: np.random.Generator,
) -> PrintedFit:
    """Add the most violated cut (24) until its violation is within `tol` of the slack."""
    n_kernels, most = len(estimators), min(estimator.most for estimator in estimators)
    # Entry 0 is a cut of zeros, whose weight is what Σ α leaves of C.
    cuts, gains = np.zeros((most + 1, len(y))), np.zeros(most + 1)
    betas, grams = np.zeros((n_kernels, most + 1)), np.zeros((n_kernels, most + 1, most + 1))
    images = np.zeros_like(cuts)
    vectors = [np.zeros((most + 1, estimator.n_columns)) for estimator in estimators]
    weights: FloatArray = np.ones(1)
    cut = shares * np.where(y >= 0, 1.0, -1.0)
    for z in range(1, most + 1):
        cuts[z], gains[z], new, known = cut, cut @ y, slice(1, z + 1), slice(z + 1)
        for q, estimator in enumerate(estimators):
            betas[q, z], b = estimator(cuts[z], rng)
            vectors[q][z] = b
            products = betas[q, z] * betas[q, new] * estimator.values(b, vectors[q][new])
            grams[q, z, new] = grams[q, new, z] = products
            images[z] += theta[q] * betas[q, z] * estimator.values(b)
        gram = np.tensordot(theta, grams[:, known, known], 1)
        weights = minimise_on_simplex(C * gram, gains[known], np.append(weights, 0.0))
        alpha = C * weights
        f, penalty = alpha @ images[known], alpha @ gram @ alpha / 2
        objective = float(alpha @ gains[known] - penalty)
        cut = shares * np.where(y - f >= 0, 1.0, -1.0)
        # A cut that is in the set already adds nothing, however much its estimate leaves violated.
        is_known = (cuts[new] == cut).all(axis=1).any()
        if is_converged := is_known or shares @ np.abs(y - f) <= (objective - penalty) / C + tol:
            break
    lengths, stacked = grams[:, known, known] @ alpha @ alpha, [each[new] for each in vectors]
    return PrintedFit(
        cuts[new].T, alpha[1:], betas[:, new], stacked, lengths, f, objective, bool(is_converged)
    )


def export_printed(
    estimators: list[BasisEstimator], fits: list[PrintedFit], theta: FloatArray
) -> list[tuple[FeatureMap, FloatArray]]:
    """Return each kernel's map of new rows, and its coefficients with a column for each fit."""
    return [
        estimator.export(
            np.vstack([fit.vectors[q] for fit in fits]),
            linalg.block_diag(*[(theta[q] * fit.alpha * fit.betas[q])[:, None] for fit in fits]),
        )
        for q, estimator in enumerate(estimators)
    ]
