"""First labellings of a sample."""

import numpy as np
from scipy import linalg, sparse
from sklearn.cluster import KMeans

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, mean_operator, squared_norms
from maxmargin.cluster.automatic.embedding import Embedding

_RESTART_ROWS = 2000
_PIECES = 12  # at least, from which clusters are merged
_MERGE_FROM, _CLEAR = 4, 0.6


def k_means(points: Matrix, shares: FloatArray, k: int, seed: int) -> IntArray:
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


def farthest_first(points: Matrix, shares: FloatArray, k: int) -> IntArray:
    """Start each cluster at the row farthest from those before. K-means can miss a small one."""
    centres = [np.asarray(shares @ points)]
    norms, nearest = squared_norms(points), np.full(len(shares), np.inf)
    for _ in range(k - 1):
        nearest = np.minimum(
            nearest, norms - 2 * (points @ centres[-1]) + centres[-1] @ centres[-1]
        )
        centres.append(dense(points[[int(nearest.argmax())]])[0])
    return _lloyd(points, shares, _nearest(points, np.array(centres)), k, rounds=4)


def _nearest(points: Matrix, centres: FloatArray) -> IntArray:
    return np.asarray((points @ centres.T - squared_norms(centres) / 2).argmax(axis=1))


def _lloyd(points: Matrix, shares: FloatArray, labels: IntArray, k: int, rounds: int) -> IntArray:
    """Take a few k-means steps, at far less overhead than a `KMeans` fit."""
    for _ in range(rounds):
        last, labels = labels, _nearest(points, dense(mean_operator(labels, shares, k) @ points))
        if shares @ (last != labels) < 1e-3:
            break
    return labels


def spectral_starts(embedding: Embedding, k: int) -> list[IntArray]:
    """Return the labellings that a kernel's leading components suggest."""
    components, shares = embedding.spectrum.components, embedding.shares
    starts = [split_directions(components, shares, k)]
    if embedding.is_graph:
        # The wider graph's leading components, found within the span of the nearer one's.
        spread = embedding.scales[1].T @ (components * shares[:, None])
        rotation = np.linalg.eigh(spread.T @ spread)[1][:, ::-1]
        starts.append(split_directions(components @ rotation[:, : k - 1], shares, k))
        merged = _merge(embedding, split_directions(components, shares, max(2 * k + 1, _PIECES)), k)
        # With few clusters, merging often cuts a long one in two, so it must be much the cleanest.
        if k >= _MERGE_FROM or embedding.cost(merged, k) < _CLEAR * min(
            embedding.cost(s, k) for s in starts
        ):
            starts.append(merged)
    return starts


def split_directions(components: FloatArray, shares: FloatArray, k: int) -> IntArray:
    """Group the rows by their direction in the first k - 1 components and a constant.

    Clean clusters are orthogonal there, so a pivoted QR finds a row of each, with no restarts.
    """
    points = np.column_stack([components[:, : k - 1], np.ones(len(shares))])
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    first = points @ np.linalg.eigh((points.T * shares) @ points)[1][:, -1]
    # The tilt makes the first pivot a typical row, where rounding would otherwise choose it.
    pivots = linalg.qr(points.T * (1 + 0.01 * np.abs(first)), mode="r", pivoting=True)[1][
        : points.shape[1]
    ]
    left, _, right = np.linalg.svd(points[pivots].T, full_matrices=False)
    return _lloyd(points, shares, (points @ left @ right).argmax(axis=1), len(pivots), rounds=20)


def _merge(embedding: Embedding, labels: IntArray, k: int) -> IntArray:
    """Join the pair of clusters that lowers the normalised cut most, until k are left."""
    labels = np.unique(labels, return_inverse=True)[1]
    count = int(labels.max()) + 1
    sizes = np.bincount(labels, embedding.shares)
    sums = (
        dense(mean_operator(labels, embedding.shares, count) @ embedding.scales[0]) * sizes[:, None]
    )
    links, groups = sums @ sums.T, np.arange(count)
    for left in range(count, k, -1):
        member = np.eye(left)[groups]
        joint, size = member.T @ links @ member, sizes @ member
        own = joint.diagonal()
        gains = (
            (own + own[:, None] + 2 * joint) / (size + size[:, None])
            - own / size
            - (own / size)[:, None]
        )
        np.fill_diagonal(gains, -np.inf)
        kept, gone = np.unravel_index(gains.argmax(), gains.shape)
        groups = np.unique(np.where(groups == gone, kept, groups), return_inverse=True)[1]
    return np.asarray(groups[labels])
