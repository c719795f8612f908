"""Boundaries: from the labels of a sample to a node that scores any row for each cluster."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, mean_operator
from maxmargin.cluster.geometry.gaussian import fit_linear, fit_quadratic
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.centres import nearest_centres
from maxmargin.scoring.build import centre_scores, chain
from maxmargin.scoring.nodes import Affine, NearestRows, Node, Normalize


@dataclass(frozen=True)
class Boundary:
    """A family of boundaries. `fit` takes the rows, their shares, their labels and k."""

    name: str
    fit: Callable[[Matrix, FloatArray, IntArray, int], Node]
    keeps_labels: bool = False  # whether it gives any labels back as they were
    reads_columns: bool = False  # in place of the embedded points

    def affordable(self, k: int, n_components: int, n_columns: int) -> "Boundary":
        """Return this boundary, or the linear one if this would make too large a model."""
        if self is QUADRATIC and k * n_components**2 > TUNING.most_covariance_cells:
            return LINEAR
        is_large = k > n_components and k * n_columns > TUNING.most_topic_cells
        return LINEAR if self is WORDS and is_large else self


def _nearest_centre(points: Matrix, shares: FloatArray, labels: IntArray, k: int) -> Node:
    return centre_scores(dense(mean_operator(labels, shares, k) @ points))


def _nearest_direction(X: Matrix, shares: FloatArray, labels: IntArray, k: int) -> Node:
    """Score a row by its cosine with each cluster's mean, which keeps a topic's rare words."""
    means = Normalize()(dense(mean_operator(labels, shares, k) @ Normalize()(X)))
    return chain(Normalize(), Affine(np.ascontiguousarray(means.T), np.zeros(k)))


def _most_linked(links: Matrix, shares: FloatArray, labels: IntArray, k: int) -> Node:
    """Score a row by its links to each cluster, less those that chance would give it there."""
    volumes = np.bincount(labels, np.asarray(links.sum(axis=0)), k)
    return Affine(np.eye(k)[labels] - volumes / (volumes.sum() or 1.0), np.zeros(k))


def _nearest_row(points: FloatArray, shares: FloatArray, labels: IntArray, k: int) -> Node:
    """Score a point by each cluster's nearest row, after Hart's condensing.

    Rows are kept until each of the rest is much nearer to its own cluster than to another. So they
    are kept densely beside a narrow gap, and hardly at all far from one.
    """
    rng = np.random.default_rng(0)
    own, other = np.full((2, len(points)), np.inf)  # squared distances to the rows kept so far
    is_kept = np.zeros(len(points), bool)
    added = np.unique(labels, return_index=True)[1]
    # The kept rows grow by half in a round, until few are still wanted.
    while len(added) and is_kept.sum() < max(TUNING.drawn_rows, TUNING.rows_per_cluster * k):
        is_kept[added] = True
        for label in np.unique(labels[added]):
            distances = nearest_centres(points, points[added[labels[added] == label]])[1]
            np.minimum(own, distances, out=own, where=labels == label)
            np.minimum(other, distances, out=other, where=labels != label)
        added = np.flatnonzero(~is_kept & (own > TUNING.kept_ratio**2 * other))
        added = rng.permutation(added)[: 8 + is_kept.sum() // 2]
    kept = np.flatnonzero(is_kept)
    kept = kept[np.argsort(labels[kept], kind="stable")]
    return NearestRows(points[kept], np.searchsorted(labels[kept], np.arange(k)))


CENTRES = Boundary("nearest centre boundary", _nearest_centre)
LINEAR = Boundary("linear boundary", fit_linear)
QUADRATIC = Boundary("quadratic boundary", fit_quadratic)
ROWS = Boundary("nearest row boundary", _nearest_row, keeps_labels=True)
WORDS = Boundary("nearest mean of words", _nearest_direction, reads_columns=True)
VOTES = Boundary("vote of the links", _most_linked, keeps_labels=True, reads_columns=True)
