"""First labellings of a sample, and the choice between them."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from maxmargin.cluster.embedding import Embedding
from maxmargin.core.arrays import FloatArray, IntArray, Matrix
from maxmargin.core.threads import count_threads, ordered_map

_RESTART_ROWS = 2000
_SLIVER = 0.1  # of an equal share


def choose_start(
    rows: Matrix, shares: FloatArray, embedding: Embedding, k: int, seed: int, n_jobs: int | None
) -> IntArray:
    """Return k-means of the rows, or of their leading components, whichever costs less.

    A start with a sliver of a cluster comes last, since cutting off outliers always looks cheap.
    """
    directions = np.column_stack([embedding.spectrum.components[:, : k - 1], np.ones(len(shares))])
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    with warnings.catch_warnings():
        # Too few distinct directions leave a cluster empty, and that start then loses.
        warnings.simplefilter("ignore", ConvergenceWarning)
        starts = list(
            ordered_map(
                lambda points: _k_means(points, shares, k, seed),
                [rows, directions],
                count_threads(n_jobs) if len(shares) > _RESTART_ROWS else 1,
            )
        )

    def rank(labels: IntArray) -> tuple[bool, bool, float]:
        least = np.bincount(labels, shares, k).min()
        # Rounded, so that two numberings of one partition tie.
        return least == 0, least < _SLIVER / k, round(embedding.cost(labels), 12)

    return min(starts, key=rank)


def _k_means(points: Matrix, shares: FloatArray, k: int, seed: int) -> IntArray:
    """Restart ten times on some of the points, and finish the best on all of them."""
    if sparse.issparse(points):  # KMeans refuses 64-bit indices.
        indices, starts = points.indices.astype(np.int32), points.indptr.astype(np.int32)
        points = sparse.csr_array((points.data, indices, starts), shape=points.shape)
    model = KMeans(k, n_init=10, random_state=seed)
    n_tried = max(_RESTART_ROWS, 20 * k)
    if len(shares) > 2 * n_tried:
        drawn = np.random.default_rng(seed).choice(len(shares), n_tried, replace=False, p=shares)
        # A point's chance to be drawn stands for its weight, up to certainty.
        model.fit(points[drawn], sample_weight=np.maximum(shares[drawn], 1.0 / n_tried))
        model = KMeans(k, init=model.cluster_centers_, n_init=1, random_state=seed)
    return np.asarray(model.fit(points, sample_weight=shares).labels_)
