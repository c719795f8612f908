"""How near is the sparse-kernel SVR to an exact one, and does SVRMMC fit half a million rows?"""

import warnings
from functools import partial

import numpy as np
from common import header, load_classes, peak_growth, resample, row, timed
from sklearn.datasets import make_friedman1
from sklearn.svm import SVR

from maxmargin import SVRMMC, SparseKernelSVR
from maxmargin.kernels.formulas import FormulaKernel, PolynomialKernel, RBFKernel
from maxmargin.optimize.cutting_plane.preimage import find_preimage
from maxmargin.optimize.simplex_qp import SimplexProgram

C = 500.0


def objective(penalty: float, residuals: np.ndarray) -> float:
    return penalty + C * np.abs(residuals - np.median(residuals)).mean()


def one_vector_for_each_cut(kernel: FormulaKernel, X: np.ndarray, y: np.ndarray) -> float:
    """Return the best objective within 100 cuts of the paper's problem (26)."""
    K, total = kernel(X, X), kernel.sum_over(X)
    vectors, scales, program = X[:1], np.zeros(1), SimplexProgram.of_zeros()
    best, residuals = np.inf, y
    for _ in range(100):
        cut = np.sign(residuals - np.median(residuals)) / len(y)
        start = X[np.argmax((cut @ K) ** 2 / K.diagonal())]
        b = find_preimage(kernel, partial(total, c=cut), start, X.std())
        vectors = np.vstack([vectors, b])
        gram = kernel(vectors, vectors)
        scales = np.append(scales, total(b, cut)[0] / gram[-1, -1])
        program.add(C * gram[-1] * scales * scales[-1], cut @ y)
        program.solve()
        coef = C * program.x * scales
        residuals = y - kernel(X, vectors) @ coef
        best = min(best, objective(coef @ gram @ coef / 2, residuals))
    return best


def distance_from_exact() -> None:
    X, y = make_friedman1(1000, 5, noise=1.0, random_state=0)
    rbf, poly = RBFKernel(1.0, np.zeros(5)), PolynomialKernel(1.0, 3, 1.0, np.zeros(5))
    header("Objective above the exact SVR's", ["Kernel", "SparseKernelSVR", "One vector a cut"])
    for names, kernels in [(["rbf"], [rbf]), (["poly"], [poly]), (["rbf", "poly"], [rbf, poly])]:
        K = np.mean([kernel(X, X) for kernel in kernels], axis=0)
        exact = SVR(kernel="precomputed", C=C / len(y), epsilon=0, tol=1e-7).fit(K, y)
        coef, support = exact.dual_coef_[0], exact.support_
        optimum = objective(coef @ K[np.ix_(support, support)] @ coef / 2, y - exact.predict(K))
        found = [SparseKernelSVR(kernel=names, gamma=1, C=C, random_state=0).fit(X, y).objective_]
        found += [one_vector_for_each_cut(kernels[0], X, y)] if len(kernels) == 1 else []
        row(" + ".join(names), *(f"{value / optimum - 1:.2%}" for value in found))


def half_a_million() -> None:
    X, _ = resample(load_classes("covtype_10k", (1, 2))[0], 500_000, noise=0.01)
    header(
        f"Covtype, resampled to 500,000 × 54 ({X.nbytes / 1e6:.0f} MB)",
        ["Kernel", "Seconds", "Extra MB"],
    )
    for kernel in ("linear", "rbf"):
        seconds, memory = timed(
            partial(peak_growth, partial(SVRMMC(kernel=kernel, random_state=0).fit, X))
        )
        row(kernel, f"{seconds:.0f}", f"{memory:.0f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    distance_from_exact()
    half_a_million()
