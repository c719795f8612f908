"""From an estimator's kernel parameters and a sample to a fitted feature map."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from maxmargin.base.arrays import Matrix, column_moments, find_origin, shift
from maxmargin.base.validation import check_choice, check_number
from maxmargin.kernels.formulas import Kernel, PolynomialKernel, RBFKernel, UserKernel
from maxmargin.kernels.landmarks import choose_landmarks
from maxmargin.rows.sampling import Sample

KERNEL_NAMES = ("graph", "rbf", "poly", "polynomial", "linear")


@dataclass(frozen=True)
class KernelSpec:
    """A kernel as a user asked for it. None stands for "auto"."""

    kernel: str | Kernel
    gamma: float | None = None
    degree: int = 3
    coef0: float = 1.0
    n_landmarks: int | None = None

    @classmethod
    def of(cls, estimator: Any, auto: bool = False) -> "KernelSpec":
        """Check an estimator's kernel parameters. `auto` allows `kernel="auto"`."""
        kernel = estimator.kernel
        if not callable(kernel):
            names = ("auto", *KERNEL_NAMES) if auto else KERNEL_NAMES
            check_choice("kernel", kernel, names, other="a function kernel(A, B)")
            kernel = "poly" if kernel == "polynomial" else kernel
        return cls(
            kernel,
            check_number("gamma", estimator.gamma, above=0, auto=True),
            check_number("degree", estimator.degree, least=1, whole=True),
            check_number("coef0", estimator.coef0, least=0),
            check_number("n_landmarks", estimator.n_landmarks, least=1, whole=True, auto=True),
        )

    @property
    def has_free_gamma(self) -> bool:
        return self.gamma is None and self.kernel in ("rbf", "poly")

    def function(self, sample: Sample, sharpness: float = 1.0) -> Kernel:
        """Return the RBF, polynomial or user's kernel.

        An automatic gamma is `sharpness` / the total variance.
        """
        if callable(self.kernel):
            return UserKernel(self.kernel)
        origin = find_origin(sample.X)
        gamma = self.gamma or sharpness / (total_variance(sample) or 1.0)
        if self.kernel == "rbf":
            return RBFKernel(gamma, origin)
        # A given gamma means the textbook kernel. Otherwise a far-off origin would drown it.
        origin = origin if self.gamma is None else np.zeros_like(origin)
        return PolynomialKernel(gamma, self.degree, self.coef0, origin)

    def landmarks(self, sample: Sample, default: int, seed: int, n_jobs: int | None) -> Matrix:
        """Choose `n_landmarks` landmarks, or `default` of them."""
        return choose_landmarks(sample, self.n_landmarks or default, seed, n_jobs)


def total_variance(sample: Sample) -> float:
    """Return the mean squared distance of the rows from their mean."""
    _, variances = column_moments(shift(sample.X, find_origin(sample.X[:1000])), sample.weight)
    return float(variances.sum())


def count_neighbors(n_landmarks: int, n_groups: int = 1, thinning: float = 1.0) -> int:
    """Return how many landmarks a row reaches: enough to connect a group, too few to leave it."""
    count = min(round(float(np.sqrt(n_landmarks)) / 2 / thinning), n_landmarks // n_groups)
    return min(max(3, count), n_landmarks)
