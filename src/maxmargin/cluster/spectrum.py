"""The leading principal components of a sample's kernel features."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from maxmargin.core.arrays import FloatArray, Matrix, dense, scale_rows

_DIRECT_UP_TO = 2000
_POWER_STEPS = 8


@dataclass(frozen=True)
class Spectrum:
    """Components `features @ basis - offset`, each of weighted mean 0 and variance 1."""

    values: FloatArray  # (rank,); the features' variance along each, largest first
    basis: FloatArray  # (n_features, rank)
    offset: FloatArray  # (rank,)
    components: FloatArray  # (n_rows, rank)

    def value(self, index: int) -> float:
        """Return a variance, which is 0 beyond the rank."""
        return float(self.values[index]) if index < len(self.values) else 0.0


def find_spectrum(features: Matrix, shares: FloatArray, rank: int, seed: int) -> Spectrum:
    """Return up to `rank` components of the rows, weighted by `shares`, which sum to 1."""
    mean = shares @ features
    n_features = len(mean)
    if n_features <= _DIRECT_UP_TO:
        weighted = scale_rows(features, np.sqrt(shares))
        covariance = dense(weighted.T @ weighted) - np.outer(mean, mean)
        values, vectors = _top_eigenpairs(covariance, rank)
    else:

        def times_covariance(V: FloatArray) -> FloatArray:
            centred = features @ V - mean @ V
            return np.asarray(features.T @ (centred * shares[:, None]))

        values, vectors = _subspace_iteration(times_covariance, n_features, rank, seed)
    kept = values > 1e-10 * max(values[0], 1e-4 * float(mean @ mean))  # The rest is rounding.
    basis = vectors[:, kept] / np.sqrt(values[kept])
    offset = mean @ basis
    return Spectrum(values[kept], basis, offset, features @ basis - offset)


def _top_eigenpairs(matrix: FloatArray, rank: int) -> tuple[FloatArray, FloatArray]:
    size = len(matrix)
    # Islands in a graph repeat an eigenvalue, and LAPACK's subset drivers can then come short.
    values, vectors = linalg.eigh(matrix, subset_by_index=(max(size - rank, 0), size - 1))
    if len(values) < min(rank, size):
        values, vectors = linalg.eigh(matrix, driver="evd")
    return values[::-1][:rank], vectors[:, ::-1][:, :rank]


def _subspace_iteration(
    multiply: Callable[[FloatArray], FloatArray], size: int, rank: int, seed: int
) -> tuple[FloatArray, FloatArray]:
    """Approximate the top eigenpairs of a matrix that is too large to form."""
    block = np.random.default_rng(seed).standard_normal((size, min(2 * rank, size)))
    for _ in range(_POWER_STEPS):
        block = np.linalg.qr(multiply(block)).Q
    values, rotation = _top_eigenpairs(block.T @ multiply(block), rank)
    return values, block @ rotation
