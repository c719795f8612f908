"""The fourth stage: from labels of the described rows to a node that scores any point."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, mean_operator
from maxmargin.cluster.automatic.describe import Description
from maxmargin.cluster.automatic.gaussian import fit_linear, fit_quadratic
from maxmargin.cluster.automatic.k_means import nearest_centres
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.scoring.build import centre_scores
from maxmargin.scoring.nodes import NearestRows, Node


@dataclass(frozen=True)
class Boundary:
    """A family of boundaries, and how to fit one to labels that leave no cluster empty."""

    name: str
    fit: Callable[[Description, IntArray], Node]
    keeps_labels: bool = False  # whether it gives any labels back as they were


def fit_centres(points: Matrix, shares: FloatArray, k: int, labels: IntArray) -> Node:
    """Score a point by how near it is to each cluster's mean."""
    return centre_scores(dense(mean_operator(labels, shares, k) @ points))


def _nearest_centre(rows: Description, labels: IntArray) -> Node:
    return fit_centres(rows.points, rows.shares, rows.k, labels)


def _linear(rows: Description, labels: IntArray) -> Node:
    return fit_linear(rows.points, rows.shares, labels, rows.k)


def _quadratic(rows: Description, labels: IntArray) -> Node:
    return fit_quadratic(rows.points, rows.shares, labels, rows.k)


def _nearest_row(rows: Description, labels: IntArray) -> Node:
    """Keep enough rows that each of the rest is much nearer to its own cluster than to another.

    So rows are kept densely beside a narrow gap, and hardly at all far from one.
    """
    points, rng = rows.points, np.random.default_rng(rows.seed)
    own, other = np.full((2, len(points)), np.inf)  # squared distances to the rows kept so far
    is_kept = np.zeros(len(points), bool)
    added = np.unique(labels, return_index=True)[1]
    while len(added):  # The kept rows grow by half in a round, until few are still wanted.
        is_kept[added] = True
        for label in np.unique(labels[added]):
            distances = nearest_centres(points, points[added[labels[added] == label]])[1]
            np.minimum(own, distances, out=own, where=labels == label)
            np.minimum(other, distances, out=other, where=labels != label)
        added = np.flatnonzero(~is_kept & (own > TUNING.kept_ratio**2 * other))
        added = rng.permutation(added)[: 8 + is_kept.sum() // 2]
    kept = np.flatnonzero(is_kept)
    kept = kept[np.argsort(labels[kept], kind="stable")]
    return NearestRows(points[kept], np.searchsorted(labels[kept], np.arange(rows.k)))


CENTRES = Boundary("nearest centre", _nearest_centre)
LINEAR = Boundary("linear", _linear)
QUADRATIC = Boundary("quadratic", _quadratic)
ROWS = Boundary("nearest row", _nearest_row, keeps_labels=True)
