"""The sparse-kernel SVR exactly as Zhang and Wu print it (Algorithms 2 and 4).

    maximise over α ≥ 0, Σ α ≤ C:   α'G'y - ½ α'(Σ_q θ_q K̂_q ∘ β_q β_q')α          (26)

A column of G is a cut's signs over n. The cut's image Ψ = Σ G[i] φ(x[i]) is replaced by one basis
vector, β φ(b). There is no intercept.
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray
from maxmargin.cluster.zhang_wu.printed_basis import BasisEstimator
from maxmargin.kernels.features import FeatureMap
from maxmargin.optimize.simplex_qp import SimplexProgram


@dataclass(frozen=True)
class PrintedFit:
    """A solution of (26) over the cuts that were found."""

    duals: FloatArray  # Gα, (n_rows,); the objective's slope by each target
    alpha: FloatArray  # (n_cuts,)
    betas: FloatArray  # (n_kernels, n_cuts)
    vectors: list[FloatArray]  # for each kernel, (n_cuts, n_columns)
    lengths: FloatArray  # (n_kernels,); α'(K̂ ∘ ββ')α
    predictions: FloatArray  # (n_rows,)
    objective: float  # O
    is_converged: bool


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
    # Variable 0 is a cut of zeros, whose weight is what Σ α leaves of C.
    program, most = SimplexProgram.of_zeros(), min(estimator.most for estimator in estimators)
    grams, weighted = (
        np.zeros((len(estimators), most, most)),
        list(zip(theta, estimators, strict=True)),
    )
    cuts = dict[bytes, None]()  # In order, the rows at which each cut is positive, as bits.
    is_above, signed = y >= 0, np.array([-1.0, 1.0])
    bits = np.packbits(is_above).tobytes()
    for z in range(most):
        cuts[bits], cut, products = None, shares * signed.take(is_above), np.zeros(z + 2)
        for gram, (share, estimator) in zip(grams, weighted, strict=True):
            own = gram[z, : z + 1] = gram[: z + 1, z] = estimator.estimate(z, cut, rng)
            products[1:] += C * share * own
        program.add(products, cut @ y)
        penalty, alpha = C * program.solve() / 2, C * program.x[1:]
        objective = float(alpha @ program.gains[1:] - penalty)
        residuals = y
        for share, estimator in weighted:
            residuals = residuals - estimator.predict(share * alpha)
        is_above = residuals >= 0
        # A cut that is in the set already adds nothing, however much its estimate leaves violated.
        is_known = (bits := np.packbits(is_above).tobytes()) in cuts
        if (
            is_converged := is_known
            or shares @ np.abs(residuals) <= (objective - penalty) / C + tol
        ):
            break
    above, found = np.zeros(len(y)), slice(len(cuts))
    for weight, bits in zip(alpha, cuts, strict=True):
        if weight:
            above += weight * np.unpackbits(np.frombuffer(bits, np.uint8), count=len(y))
    return PrintedFit(
        shares * (2 * above - alpha.sum()),
        alpha,
        np.array([estimator.betas[found] for estimator in estimators]),
        [estimator.vectors[found].copy() for estimator in estimators],
        grams[:, found, found] @ alpha @ alpha,
        y - residuals,
        objective,
        bool(is_converged),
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
