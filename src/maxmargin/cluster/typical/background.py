"""Noise that is spread evenly behind the clusters, and may be most of the rows.

Points that are drawn evenly from the rows' bounding box get the same outlier scores as such noise.
So their scores tell how much of it there is, and where it ends.
"""

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray
from maxmargin.cluster.tuning import TUNING
from maxmargin.scoring.certainty import OutlierScore

_PROBES = 1000
_LEVELS = np.array([0.35, 0.65])  # quantiles of their scores


def find_background(
    references: OutlierScore, values: FloatArray, shares: FloatArray, seed: int
) -> float | None:
    """Return the score that best parts clusters from even noise, or None unless there are both.

    `values` are the scores of some rows that have these shares.
    """
    if sparse.issparse(rows := references.rows):
        return None
    points = np.random.default_rng(seed).uniform(rows.min(0), rows.max(0), (_PROBES, rows.shape[1]))
    probes = np.sort(references(points)[:, 0])
    near, far = (values > np.quantile(probes, _LEVELS)[:, None]) @ shares / (1 - _LEVELS)
    # Both estimate the share of noise. For the mere tails of clusters, `far` is much the smaller.
    if near < TUNING.least_background or far < near / 2:
        return None
    order = np.argsort(values, kind="stable")
    noise = near * np.searchsorted(probes, values[order]) / _PROBES  # up to each score
    gains = shares[order].cumsum() - 2 * noise  # the clusters' rows that stay, less the noise's
    is_clear = gains.max() > max(TUNING.clean_outlier_share, TUNING.least_region / len(values))
    return float(values[order[gains.argmax()]]) if is_clear else None
