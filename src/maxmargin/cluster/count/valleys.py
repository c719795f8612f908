"""Round clusters, which may overlap: a level of Ward's hierarchy that lasts, and has valleys.

An even spread also has levels that last, where its pieces form a lattice. But there the rows are
as dense between two centres as at them.
"""

from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, column_moments, mean_operator, squared_distances
from maxmargin.cluster.automatic.describe import Description
from maxmargin.cluster.automatic.k_means import lloyd, split_into_pieces
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.cluster.count.hierarchy import Hierarchy


class Valleys(NamedTuple):
    """Between each cluster's centre and the nearest other."""

    depth: float  # the median log ratio of the density at the centres to that midway
    shallowest: float  # the least of those ratios
    sureness: float  # of all of them together, in standard errors


class RoundClusters(NamedTuple):
    """What Ward's hierarchy says."""

    merit: FloatArray  # a curve: how long each level lasts, if it was found to have valleys
    sureness: float  # the most at any level that was examined
    tree: Hierarchy

    def beyond(self, shuffled: Description) -> "RoundClusters":
        """Keep the levels that explain clearly more variance than any could in shuffled rows.

        k centres span k - 1 directions, and so explain no more than the variance along those.
        """
        levels, variances = (
            np.arange(len(self.merit)),
            column_moments(shuffled.points, shuffled.shares)[1],
        )
        most = np.cumsum(np.r_[0.0, 0.0, -np.sort(-variances)]).take(levels, mode="clip")
        merit = self.merit * (np.cumsum(self.tree.costs)[levels] > TUNING.explained_ratio * most)
        return RoundClusters(merit, self.sureness * merit.any(), self.tree)


def find_round_clusters(rows: Description, n_pieces: int) -> RoundClusters:
    """Examine the few levels that last longest."""
    pieces = split_into_pieces(rows.points, rows.shares, n_pieces, rows.seed)
    tree = Hierarchy.by_distance(rows, rows.points, pieces)
    costs = tree.costs + 1e-12
    levels = np.arange(2, min(tree.n_pieces, 2 + tree.n_pieces // 2))
    # By chance, the log ratio of two costs in a row falls as the root of the level.
    lives = np.log(costs[levels] / costs[levels + 1]) * np.sqrt(levels)
    merit, sureness = np.zeros(len(levels) + 2), 0.0
    for place in np.argsort(-lives, kind="stable")[: TUNING.examined_levels]:
        k = int(levels[place])
        start = mean_operator(tree.labels(k), rows.shares, k) @ rows.points
        found = _measure_valleys(rows, lloyd(rows.points, rows.shares, start).cluster_centers_)
        is_sure = found.sureness > TUNING.sure_valleys and found.shallowest > TUNING.ridge_depth
        merit[k] = max(lives[place] * min(found.depth, 1.0) * is_sure, 0.0)
        sureness = max(sureness, found.sureness)
    return RoundClusters(merit, sureness, tree)


def _measure_valleys(rows: Description, centres: FloatArray) -> Valleys:
    """Count the rows in equal balls, at two centres and midway. The sparser one sets the size."""
    k, weight = len(centres), rows.shares * rows.sample.size
    # Only the directions between the centres tell them apart. The others would blur the balls.
    axes = np.linalg.qr((centres[1:] - centres[0]).T).Q
    points, centres = rows.points @ axes, centres @ axes
    squares = squared_distances(centres, points)
    sizes = np.bincount(squares.argmin(axis=0), minlength=k)
    ranks = np.minimum(np.maximum(sizes // 3, 1), len(weight) - 1)
    radii = np.array(
        [np.partition(own, rank)[rank] for own, rank in zip(squares, ranks, strict=True)]
    )
    others = (squared_distances(centres, centres) + np.diag(np.full(k, np.inf))).argmin(axis=1)
    reach = np.maximum(radii, radii[others])[:, None]
    peaks = np.minimum((squares < reach) @ weight, (squares[others] < reach) @ weight)
    midway = (squared_distances((centres + centres[others]) / 2, points) < reach) @ weight
    # A valley is often counted from both of its sides.
    error = np.sqrt(2 * (peaks + midway).sum() + 1e-12)
    depths = np.log((peaks + 1) / (midway + 1))
    # Among few rows of many columns, some direction has a valley by chance.
    trust = max(1 - 2 * rows.points.shape[1] / len(weight), 0.0)
    return Valleys(np.median(depths), depths.min(), trust * (peaks - midway).sum() / error)
