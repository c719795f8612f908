"""First labellings of a sample."""

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    dense,
    indicators,
    mean_operator,
    scale_rows,
    squared_norms,
)
from maxmargin.cluster.automatic.k_means import nearest_centres
from maxmargin.cluster.automatic.merging import CutLinkage
from maxmargin.cluster.spectral.embedding import Embedding

_PIECES = 12  # at least, from which clusters are merged
_MERGE_FROM = 4  # clusters
_CLEAR = 0.6  # of the other starts' cost, below which a merged start is offered for fewer clusters


def farthest_first(points: Matrix, shares: FloatArray, k: int) -> IntArray:
    """Start each cluster at the row farthest from those before. K-means can miss a small one."""
    centres = [np.asarray(shares @ points)]
    norms, nearest = squared_norms(points), np.full(len(shares), np.inf)
    for _ in range(k - 1):
        nearest = np.minimum(
            nearest, norms - 2 * (points @ centres[-1]) + centres[-1] @ centres[-1]
        )
        centres.append(dense(points[[int(nearest.argmax())]])[0])
    return _lloyd(points, shares, nearest_centres(points, np.array(centres))[0], k, rounds=4)


def _lloyd(points: Matrix, shares: FloatArray, labels: IntArray, k: int, rounds: int) -> IntArray:
    """Take a few k-means steps, at far less overhead than a `KMeans` fit."""
    for _ in range(rounds):
        centres = dense(mean_operator(labels, shares, k) @ points)
        last, labels = labels, nearest_centres(points, centres)[0]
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
    members = scale_rows(indicators(labels, int(labels.max()) + 1), embedding.shares)
    sums = dense(members.T @ embedding.scales[0])
    return CutLinkage(sums @ sums.T).merge(k)[labels]
