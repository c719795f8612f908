"""Feature maps: a kernel as explicit features, so that solvers are linear."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from scipy import linalg, sparse

from maxmargin.base.arrays import FloatArray, Matrix, shift
from maxmargin.base.errors import warn
from maxmargin.kernels.neighbors import LandmarkSearch, Neighbors

KernelFunction: TypeAlias = Callable[[Matrix, Matrix], FloatArray]


class FeatureMap(ABC):
    """Maps each row, on its own, to features."""

    @abstractmethod
    def transform(self, X: Matrix) -> Matrix:
        """Return the features of one block, dense or sparse, of shape (n_rows, n_features)."""


@dataclass(frozen=True)
class LinearMap(FeatureMap):
    """The columns themselves, measured from any origin. Solvers that centre them need none."""

    origin: FloatArray | None = None  # (n_columns,)

    def transform(self, X: Matrix) -> Matrix:
        return shift(X, self.origin)


@dataclass(frozen=True)
class LandmarkMap(FeatureMap):
    """A kernel's values at some landmarks. Whitened, their inner products are the kernel's."""

    kernel: KernelFunction
    landmarks: Matrix  # (n_landmarks, n_columns)
    whitening: FloatArray | None = None  # (n_landmarks, n_features)

    @classmethod
    def nystroem(cls, kernel: KernelFunction, landmarks: Matrix) -> "LandmarkMap":
        """Return the features k(x, L) k(L, L)^(-1/2), which are exact at the landmarks L."""
        gram = kernel(landmarks, landmarks)
        if np.abs(gram - gram.T).max() > 1e-5 * np.abs(gram).max():
            raise ValueError("The kernel is not symmetric: kernel(A, B) must be kernel(B, A).T.")
        values, vectors = np.linalg.eigh(gram)
        if values[0] < -1e-4 * abs(values[-1]):
            warn(
                "The kernel is not positive semi-definite, so only its positive part is used. "
                "It must be a similarity, not a distance."
            )
        kept = values > 1e-12 * abs(values[-1])  # The rest is rounding error.
        if not kept.any():
            return cls(kernel, landmarks, np.zeros((len(gram), 1)))
        return cls(kernel, landmarks, vectors[:, kept] / np.sqrt(values[kept]))

    def transform(self, X: Matrix) -> Matrix:
        values = self.kernel(X, self.landmarks)
        return values if self.whitening is None else values @ self.whitening


def whiten_by_pivots(gram: FloatArray) -> FloatArray:
    """Return W, of shape (n, rank), for which W' gram W = I, by Cholesky's factor with pivots.

    It is far quicker than eigenvectors, and needs a positive semi-definite matrix.
    """
    factor, pivots, rank, _ = linalg.lapack.dpstrf(gram, 1e-12 * gram.diagonal().max())
    whitening = np.zeros((len(gram), max(rank, 1)))
    if rank:
        whitening[pivots[:rank] - 1] = linalg.lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
    return whitening


@dataclass(frozen=True)
class GraphMap(FeatureMap):
    """A random walk from a row to its nearest landmarks and back to the rows.

    Two rows are similar if they share landmarks, so the kernel follows the data's shape and
    needs no width.
    """

    search: LandmarkSearch
    n_neighbors: int
    scale: FloatArray  # (n_landmarks,); 1 / sqrt(the share of the walk that each receives)

    def __post_init__(self) -> None:
        # The compiled search checks no index, and these values can come from a file.
        if not 1 <= self.n_neighbors <= len(self.scale) == self.search.landmarks.shape[0]:
            raise ValueError("The counts of neighbours, landmarks and scales do not agree.")

    @classmethod
    def fit(cls, search: LandmarkSearch, found: Neighbors, weight: FloatArray) -> "GraphMap":
        """Fit to a sample's neighbours, whose count becomes that of the map."""
        n_landmarks = search.landmarks.shape[0]
        steps = _step_probabilities(found) * (weight / weight.sum())[:, None]
        received = np.bincount(found.indices.ravel(), steps.ravel(), n_landmarks)
        scale = np.divide(1.0, np.sqrt(received), out=np.zeros(n_landmarks), where=received > 0)
        return cls(search, found.indices.shape[1], scale)

    def transform(self, X: Matrix) -> Matrix:
        return self.from_neighbors(self.search.nearest(X, self.n_neighbors))

    def from_neighbors(self, found: Neighbors) -> Matrix:
        """Return the features of rows whose neighbours are known."""
        values = _step_probabilities(found) * self.scale[found.indices]
        starts = np.arange(0, values.size + 1, self.n_neighbors, dtype=np.int32)
        return sparse.csr_array(
            (values.ravel(), found.indices.flatten(), starts), shape=(len(values), len(self.scale))
        )


def _step_probabilities(found: Neighbors) -> FloatArray:
    """Weigh landmarks by their distance beyond the nearest, which varies even in many columns."""
    beyond = np.array(found.distances.T, order="C")  # NumPy is slow along a short last axis.
    beyond -= beyond[0].copy()
    width = sum(beyond[1:], beyond[0]) / len(beyond)
    beyond /= -np.where(width > 0, width, 1.0)
    steps = np.exp(beyond, out=beyond)
    steps /= sum(steps[1:], steps[0])
    return steps.T
