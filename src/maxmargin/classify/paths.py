"""From two classes' moments, or their wide rows, to their ridged minimax path."""

import operator
from dataclasses import dataclass

import numpy as np
from scipy import special

from maxmargin.classify.minimax import END, Path, diagonalise
from maxmargin.core.arrays import FloatArray, shift
from maxmargin.core.conjugate import solve_conjugate
from maxmargin.core.moments import Moments
from maxmargin.core.results import Convergence
from maxmargin.core.rows import Block, RowSource

_LEAST_RIDGE = 1e-11  # keeps repeated columns, and classes without spread, solvable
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


def path_from_moments(first: Moments, second: Moments, ridge: Ridge) -> Path:
    """Diagonalise the two covariances."""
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
    return Path(frontier, basis, first.mean)


def path_from_rows(
    source: RowSource, pair: tuple[int, int], first: Moments, second: Moments, ridge: Ridge
) -> tuple[Path, Convergence]:
    """Find the path with no d × d matrix, given each column's moments.

    Conjugate gradients give w(t) at a few t. The path is smooth, so the rest of it lies very near
    their span, where the problem is small. The bounds are exact for the rule found either way.
    """
    scale, share = ridge.resolve(first, second)
    gap = (second.mean - first.mean) * scale
    # Only a column that is far from 0 for its spread needs centring, and that one is full.
    origin = np.where(np.abs(first.mean) * scale > 100, first.mean, 0.0)
    means = np.stack([first.mean, second.mean]) - origin
    totals = np.array([first.weight, second.weight])

    def multiply(V: FloatArray, t: FloatArray) -> FloatArray:
        """Multiply each column of V by (1 - t) S₀ + t S₁, for that column's t."""
        W = V * scale[:, None]
        blend, offsets = np.stack([1 - t, t]) / totals[:, None], means @ W

        def product(block: Block) -> FloatArray:
            rows = block.where(np.isin(np.asarray(block.y), pair))
            side = np.asarray(rows.y == pair[1], dtype=np.intp)
            X = shift(rows.X, origin) if origin.any() else rows.X
            return np.asarray(
                X.T @ ((X @ W - offsets[side]) * blend[side] * rows.weights()[:, None])
            )

        return np.asarray(source.map_reduce(product, operator.add) * scale[:, None] + share * V)

    right = np.tile(gap[:, None], len(_SNAPSHOTS))
    snapshots, convergence = solve_conjugate(lambda V: multiply(V, _SNAPSHOTS), right)
    span = np.linalg.qr(snapshots).Q
    S0, S1 = (span.T @ multiply(span, np.full(span.shape[1], t)) for t in (0.0, 1.0))
    frontier, vectors = diagonalise(S0, S1, gap @ span)
    return Path(frontier, span @ vectors * scale[:, None], first.mean), convergence
