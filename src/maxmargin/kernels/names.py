"""From an estimator's parameters to its kernel. Only this module reads a kernel's name."""

from collections.abc import Mapping
from typing import Any

from maxmargin.base.validation import check_choice, check_number
from maxmargin.kernels.base import GraphKernel, Kernel, KernelParameters, LinearKernel
from maxmargin.kernels.formulas import PolynomialKernel, RBFKernel, UserKernel

KERNELS: Mapping[str, type[Kernel]] = {
    "graph": GraphKernel,
    "rbf": RBFKernel,
    "poly": PolynomialKernel,
    "polynomial": PolynomialKernel,
    "linear": LinearKernel,
}


def kernel_of(estimator: Any, choices: Mapping[str, type[Kernel]] = KERNELS) -> Kernel:
    """Check an estimator's kernel parameters, and return its one kernel."""
    return make_kernel(estimator.kernel, estimator.gamma, estimator, choices)


def make_kernel(
    kernel: Any, gamma: Any, estimator: Any, choices: Mapping[str, type[Kernel]]
) -> Kernel:
    """Return the kernel of a name or a function, with the estimator's other kernel parameters."""
    if not callable(kernel):
        check_choice("kernel", kernel, list(choices), other="a function kernel(A, B)")
    parameters = KernelParameters(
        check_number("gamma", gamma, above=0, auto=True),
        check_number("degree", estimator.degree, least=1, whole=True),
        check_number("coef0", estimator.coef0, least=0),
        check_number("n_landmarks", estimator.n_landmarks, least=1, whole=True, auto=True),
    )
    if callable(kernel):
        return UserKernel(kernel, n_landmarks=parameters.n_landmarks)
    return choices[kernel].from_parameters(parameters)
