"""Round clusters, which may overlap: a level of Ward's hierarchy that lasts, and has valleys.

An even spread also has levels that last, where its parts form a lattice. But there the rows are
as dense between two centres as at them.
"""

from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, mean_operator, squared_distances
from maxmargin.cluster.geometry.k_means import lloyd, micro_clusters
from maxmargin.cluster.geometry.linkage import WardLinkage, groups_after
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.tuning import TUNING

_ROWS_EACH = 4  # in a micro-cluster, on average, so that clusters of a few rows show


class Valleys(NamedTuple):
    """Between each cluster's centre and the nearest other."""

    depth: float  # the median log ratio of the density at the centres to that midway
    shallowest: float  # the least of those ratios
    sureness: float  # of all of them together, in standard errors


class RoundClusters(NamedTuple):
    """What Ward's hierarchy says."""

    merit: FloatArray  # a curve: how long each level lasts, if it was found to have valleys
    sureness: float  # the most at any level that was examined
    shallowest: float  # of the valleys at the best level

    @property
    def is_lasting(self) -> bool:
        """Whether a level lasts so long that no other criterion is needed."""
        return bool(self.merit.max() > TUNING.lasting_level)

    @property
    def strength(self) -> float:
        """Up to 1 may be chance. Valleys alone give up to 2, and a lasting level gives more."""
        by_valleys = min(self.sureness / TUNING.telling_valleys, 2.0)
        return max(by_valleys, 2 * float(self.merit.max()) / TUNING.lasting_level)


def lifetimes(ending: FloatArray, making: FloatArray) -> FloatArray:
    """Return the curve of √k × log(the cost of the join that ends level k / the one that made it).

    Both costs start from the last join. By chance their log ratio falls as 1 / √k. The curve stops
    at half as many groups as there were at first, since finer levels are mostly single rows.
    """
    levels = np.arange(2, min(len(ending) + 1, 2 + (len(ending) + 1) // 2))
    ratios = (ending[levels - 2] + 1e-12) / (making[levels - 1] + 1e-12)
    return np.append([-np.inf, -np.inf], np.sqrt(levels) * np.log(ratios))


def find_round_clusters(rows: Geometry, most: int) -> RoundClusters:
    """Join some micro-clusters by Ward's rule, and examine the few levels that last longest."""
    count = min(max(len(rows.points) // _ROWS_EACH, 12), 2 * most)
    micro = micro_clusters(rows.points, rows.shares, count, rows.seed)
    sizes = np.asarray(np.bincount(micro, rows.shares), np.float64)
    count = len(sizes)
    joins = list(WardLinkage(mean_operator(micro, rows.shares, count) @ rows.points, sizes).joins())
    costs = np.array([join.cost for join in reversed(joins)])
    lives = lifetimes(costs, costs)
    merit, shallowest, sureness = np.zeros(len(lives)), np.zeros(len(lives)), 0.0
    for k in 2 + np.argsort(-lives[2:], kind="stable")[: TUNING.examined_levels]:
        labels = groups_after(joins[: count - k], count)[micro]
        start = mean_operator(labels, rows.shares, k) @ rows.points
        found = _measure_valleys(rows, lloyd(rows.points, rows.shares, start).centres)
        is_sure = found.sureness > TUNING.sure_valleys and found.shallowest > TUNING.ridge_depth
        merit[k] = max(lives[k] * min(found.depth, 1.0) * is_sure, 0.0)
        shallowest[k], sureness = found.shallowest, max(sureness, found.sureness)
    return RoundClusters(merit, sureness, shallowest[merit.argmax()])


def _measure_valleys(rows: Geometry, centres: FloatArray) -> Valleys:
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
