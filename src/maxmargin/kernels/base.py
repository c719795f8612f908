"""The contract of a kernel, and the two kernels that need no formula."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, Self, TypeAlias

import numpy as np

from maxmargin.base.arrays import FloatArray, Matrix, find_origin
from maxmargin.kernels.features import FeatureMap, GraphMap, LinearMap
from maxmargin.kernels.landmarks import choose_landmarks, find_neighbors
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.rows.sampling import Sample

# At a point b, (n_columns,), and for weights c, (n_rows,): Σ c[i] k(A[i], b) and its gradient by b.
KernelSum: TypeAlias = Callable[[FloatArray, FloatArray], tuple[float, FloatArray]]


@dataclass(frozen=True)
class KernelParameters:
    """An estimator's kernel parameters, checked. None stands for "auto"."""

    gamma: float | None
    degree: int
    coef0: float
    n_landmarks: int | None


@dataclass(frozen=True, kw_only=True)
class Kernel(ABC):
    """A similarity between rows, which can fit features whose inner products approximate it."""

    n_landmarks: int | None = None  # None leaves the count to the estimator
    is_linear: ClassVar[bool] = False  # If so, the features are the columns, and may be sparse.

    @classmethod
    def from_parameters(cls, parameters: KernelParameters) -> Self:
        """Return the kernel with those of the parameters that apply to it."""
        return cls(n_landmarks=parameters.n_landmarks)

    def adapt(self, sample: Sample, sharpness: float = 1.0) -> Self:
        """Return the kernel with any settings that follow the rows. `sharpness` scales a gamma."""
        return self

    @abstractmethod
    def fit_features(
        self, sample: Sample, n_landmarks: int, seed: int, n_jobs: int | None
    ) -> FeatureMap:
        """Return features on `n_landmarks` landmarks, unless the kernel has a count of its own."""

    def landmarks(self, sample: Sample, default: int, seed: int, n_jobs: int | None) -> Matrix:
        """Choose the kernel's own count of landmarks, or `default` of them."""
        return choose_landmarks(sample, self.n_landmarks or default, seed, n_jobs)


class LinearKernel(Kernel):
    """<a, b>, whose features are the columns."""

    is_linear = True

    def fit_features(
        self, sample: Sample, n_landmarks: int, seed: int, n_jobs: int | None
    ) -> FeatureMap:
        return LinearMap(find_origin(sample.X))


class GraphKernel(Kernel):
    """The chance that a random walk leads from a to b through one of their nearest landmarks."""

    def fit_features(
        self, sample: Sample, n_landmarks: int, seed: int, n_jobs: int | None
    ) -> FeatureMap:
        search = LandmarkSearch(self.landmarks(sample, n_landmarks, seed, n_jobs))
        found = find_neighbors(search, sample.X, count_neighbors(search.landmarks.shape[0]), n_jobs)
        return GraphMap.fit(search, found, sample.weight)


def count_neighbors(n_landmarks: int, n_groups: int = 1, thinning: float = 1.0) -> int:
    """Return how many landmarks a row reaches: enough to connect a group, too few to leave it."""
    count = min(round(float(np.sqrt(n_landmarks)) / 2 / thinning), n_landmarks // n_groups)
    return min(max(3, count), n_landmarks)
