"""Ridge regression, whose exact leave-one-out error judges every ridge at the cost of one."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, tiles
from maxmargin.rows.hashes import NAMES_A_ROW, hash_rows
from maxmargin.rows.sampling import Sample

_RIDGES = np.logspace(0, -8, 17)  # over the total variance; a finer grid gains little


@dataclass(frozen=True)
class RidgeFit:
    """The best ridge regression on some features."""

    error: float  # mean squared, leaving one out
    share: float  # the ridge for the mean squared error of all the rows, over `variance`
    variance: float  # the features' total
    scores: FloatArray  # (n_rows, n_targets); each row's prediction when it is left out
    losses: FloatArray  # (n_ridges, n_rows); each row's part of the error, at every ridge tried


def count_draws(sample: Sample) -> IntArray:
    """Return how many independent rows each of a sample's stands for.

    Copies are left out together, or they would predict each other. But where the columns are so
    coarse that rows meet by chance, a new row will meet the old ones too.
    """
    if sample.counts.max() == 1:
        return sample.counts
    most = max(len(np.unique(hash_rows(sample.X[:, start::2]))) for start in (0, 1))
    return sample.counts if most < NAMES_A_ROW * len(sample) else np.ones_like(sample.counts)


def best_ridge(
    features: FloatArray, targets: FloatArray, shares: FloatArray, draws: IntArray, is_margin: bool
) -> RidgeFit:
    """Return the ridge λ with the least leave-one-out error, Σ shares[i] (r[i] / (1 - H[i, i]))².

    r holds the residuals of the weighted ridge regression, and H is its hat matrix. `features` is
    (n_rows, n_features), `targets` is (n_rows, n_targets) and `shares`, (n_rows,), sum to 1.
    To choose λ, one of a row's `draws` is left out at a time. The error that is returned leaves
    them all out, because a kernel could otherwise gain by being narrow enough to recall rows.
    """
    root = np.sqrt(shares)[:, None]
    weighted = features - shares @ features
    weighted *= root
    values, vectors = np.linalg.eigh(weighted.T @ weighted)  # SciPy's would hold Python's lock.
    values, components = np.maximum(values, 0.0), weighted @ vectors
    centred = (targets - shares @ targets) * root
    projected, squares = components.T @ centred, components**2
    variance = float(values.sum()) or 1.0

    inverses = 1.0 / (values + variance * _RIDGES[:, None])  # (n_ridges, n_features)
    leverages = shares + inverses @ squares.T

    def leave_out(ridges: slice, draws: IntArray | int) -> FloatArray:
        """Return the residuals, of shape (n_ridges, n_targets, n_rows)."""
        coefs = (inverses[ridges, None] * projected.T).reshape(-1, len(values))
        residuals = centred.T - (coefs @ components.T).reshape(-1, *centred.T.shape)
        residuals /= np.maximum(1.0 - leverages[ridges] / draws, 1e-12)[:, None]
        return np.asarray(residuals)

    def lose(ridges: slice, draws: IntArray | int) -> FloatArray:
        residuals = leave_out(ridges, draws)
        if is_margin:  # To overshoot a label is no error.
            residuals = np.maximum(residuals * targets.T, 0.0)
        return np.asarray((residuals**2).sum(axis=1))

    batches = tiles(len(_RIDGES), targets.size, least=1)
    losses = np.concatenate([lose(ridges, draws) for ridges in batches])
    errors = losses.sum(axis=1)
    # Of ridges that are as good as each other, the largest.
    best = judged = np.argmax(errors <= 1.001 * errors.min())
    if draws.max() > 1:
        losses = np.concatenate([lose(ridges, 1) for ridges in batches])
        judged = losses.sum(axis=1).argmin()
    scores = targets - leave_out(slice(judged, judged + 1), 1)[0].T / root
    return RidgeFit(float(losses[judged].sum()), float(_RIDGES[best]), variance, scores, losses)
