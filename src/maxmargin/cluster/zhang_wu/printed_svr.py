"""The sparse-kernel SVR exactly as Zhang and Wu print it (Algorithms 2 and 4).

    maximise over α ≥ 0, Σ α ≤ C:   α'G'y - ½ α'(Σ_q θ_q K̂_q ∘ β_q β_q')α          (26)

A column of G is a cut's signs over n. The cut's image Ψ = Σ G[i] φ(x[i]) is replaced by one basis
vector, β φ(b). There is no intercept.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import BoolArray, FloatArray, tiles
from maxmargin.base.compiled import reordered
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
    grams, y = np.zeros((len(estimators), most, most)), np.ascontiguousarray(y)
    kernels = list(zip(grams, (C * theta).tolist(), estimators, strict=True))
    cuts = dict[bytes, None]()  # In order, the rows at which each cut is positive, as bits.
    cut, is_above, gain, loss = _most_violated_cut(y, np.zeros(len(y)), shares)
    bits = np.packbits(is_above).tobytes()
    for z in range(most):
        cuts[bits], products = None, np.zeros(z + 2)
        for gram, scale, estimator in kernels:
            own = gram[z, : z + 1] = estimator.estimate(z, cut, rng)
            products[1:] += scale * own
        program.add(products, gain)
        square, x = program.solve(), program.x
        slack = float(x @ program.gains) - square  # ξ
        f = reduce(np.add, [estimator.predict(scale * x[1:]) for _, scale, estimator in kernels])
        cut, is_above, gain, loss = _most_violated_cut(y, f, shares)
        # An estimated image may leave a known cut violated, but adding it again would not help.
        bits = np.packbits(is_above).tobytes()
        if is_converged := bits in cuts or loss <= slack + tol:
            break
    alpha, found = C * x[1:], slice(len(cuts))
    lower = grams[:, found, found]  # Only the lower triangles are filled.
    return PrintedFit(
        shares * _sum_signs(list(cuts), alpha, len(y)),
        alpha,
        np.array([estimator.betas[found] for estimator in estimators]),
        [estimator.vectors[found].copy() for estimator in estimators],
        2 * (lower @ alpha @ alpha) - lower.diagonal(axis1=1, axis2=2) @ alpha**2,
        f,
        C * (slack + square / 2),
        bool(is_converged),
    )


def _sum_signs(cuts: list[bytes], alpha: FloatArray, n_rows: int) -> FloatArray:
    """Return Σ α[t] times the signs of cut t, which are packed as bits."""
    above = np.zeros(n_rows)
    for tile in tiles(len(cuts), n_rows):
        packed = np.frombuffer(b"".join(cuts[tile]), np.uint8).reshape(-1, len(cuts[0]))
        above += alpha[tile] @ np.unpackbits(packed, axis=1, count=n_rows)
    return np.asarray(2 * above - alpha.sum())


@reordered
def _most_violated_cut(
    y: FloatArray, f: FloatArray, shares: FloatArray
) -> tuple[FloatArray, BoolArray, float, float]:
    """Return the cut (24), where it is positive, its product with y, and ξ' (25)."""
    cut, is_above, gain, loss = np.empty(len(y)), np.empty(len(y), np.bool_), 0.0, 0.0
    for i in range(len(y)):
        is_above[i] = y[i] >= f[i]
        cut[i] = shares[i] if y[i] >= f[i] else -shares[i]
        gain += cut[i] * y[i]
        loss += cut[i] * (y[i] - f[i])
    return cut, is_above, gain, loss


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
