"""From two classes' moments, or their wide rows, to their ridged minimax path."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from maxmargin.base.arrays import FloatArray
from maxmargin.classify.covariances import PairCovariances
from maxmargin.classify.minimax.frontier import END, MinimaxPath, diagonalise
from maxmargin.optimize.convergence import Convergence
from maxmargin.optimize.linear_systems import solve_conjugate
from maxmargin.rows.moments import Moments
from maxmargin.rows.sources import RowSource

_LEAST_RIDGE = 1e-11  # keeps repeated columns, and classes without spread, solvable
# The t at which w(t) is solved. More span the path more closely, and widen every pass.
_SNAPSHOTS = special.expit(np.array([-END, -5, -3, -1.5, 0, 1.5, 3, 5, END]))


@dataclass(frozen=True)
class Ridge:
    """What is added to each covariance: `share` times a variance of both classes together."""

    share: float | None  # None chooses it from the counts of columns and rows
    per_column: bool  # Use each column's own variance, or for kernel features their sum.

    def resolve(self, first: Moments, second: Moments) -> tuple[FloatArray, float]:
        """Return factors that bring that variance to 1, or 0 if constant, and the share."""
        variance = first.diagonal().merge(second.diagonal()).covariance
        if not self.per_column:
            variance = np.full_like(variance, variance.sum())
        scale = np.divide(1.0, np.sqrt(variance), out=np.zeros_like(variance), where=variance > 0)
        if self.share is not None:
            return scale, max(self.share, _LEAST_RIDGE)
        # The noise in a covariance's spectrum grows with the columns per row.
        n_columns = int(np.count_nonzero(scale))
        return scale, max(0.5 * n_columns / (first.size + second.size), _LEAST_RIDGE)


def path_from_moments(first: Moments, second: Moments, ridge: Ridge) -> MinimaxPath:
    """Return w(t) = ((1 - t) S₀ + t S₁ + ridge)⁻¹ (m₁ - m₀), from (d, d) covariances."""
    scale, share = ridge.resolve(first, second)
    used = np.flatnonzero(scale)
    scale = scale[used]
    S0, S1 = (
        moments.covariance[np.ix_(used, used)] * scale * scale[:, None] + share * np.eye(len(used))
        for moments in (first, second)
    )
    frontier, vectors = diagonalise(S0, S1, (second.mean - first.mean)[used] * scale)
    basis = np.zeros((len(first.mean), len(used)))
    basis[used] = vectors * scale[:, None]
    return MinimaxPath(frontier, basis, first.mean)


def path_from_rows(
    source: RowSource, pair: tuple[int, int], first: Moments, second: Moments, ridge: Ridge
) -> tuple[MinimaxPath, Convergence]:
    """Return the same path with no (d, d) matrix, given each column's moments, of shape (d,).

    Conjugate gradients give w(t) at a few t. The path is smooth, so the rest of it lies very near
    their span, where the problem is small. The bounds are exact for the rule found either way.
    """
    scale, share = ridge.resolve(first, second)
    gap = (second.mean - first.mean) * scale
    covariances = PairCovariances(source, pair, first, second)

    def multiply(V: FloatArray, t: FloatArray) -> FloatArray:
        product = covariances.multiply(V * scale[:, None], np.stack([1 - t, t]))
        return product * scale[:, None] + share * V

    right = np.tile(gap[:, None], len(_SNAPSHOTS))
    snapshots, convergence = solve_conjugate(lambda V: multiply(V, _SNAPSHOTS), right)
    span = np.linalg.qr(snapshots).Q
    S0, S1 = (span.T @ multiply(span, np.full(span.shape[1], t)) for t in (0.0, 1.0))
    frontier, vectors = diagonalise(S0, S1, gap @ span)
    return MinimaxPath(frontier, span @ vectors * scale[:, None], first.mean), convergence
