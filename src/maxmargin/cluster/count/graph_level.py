"""Clusters on the graph: the finest level that keeps most links inside, and has valleys."""

from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.cluster.geometry.gaussian import shrink
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.tuning import TUNING

_STEPS = np.linspace(0, 1, 11)  # from one cluster's median to the other's


class Rating(NamedTuple):
    """What a criterion says of each count."""

    merit: FloatArray  # a curve
    labels: IntArray | None = None  # of the best count, if they are to be the clusters
    strength: float = 0.0  # how clear the clusters are. Up to 1 may be chance.


def rate_levels(geometry: Geometry) -> Rating:
    """Return coverage⁶ × entropy for each level, up to half as many clusters as micro-clusters."""
    return Rating(geometry.cuts.merit(TUNING.coverage_power)[: 2 + geometry.hierarchy.size // 2])


def rate_modularity(geometry: Geometry) -> Rating:
    """Return Newman's modularity of each level, which suits a graph whose links often stray."""
    cuts = geometry.cuts
    merit = np.maximum(cuts.coverage - np.exp(-cuts.entropy), 0.0)
    labels = geometry.hierarchy.labels(max(int(merit.argmax()), 2))
    return Rating(merit, geometry.refine(labels, by_modularity=True))


def rate_parted_levels(geometry: Geometry) -> Rating:
    """Take the best level of `rate_levels`, and join the clusters that no valley parts."""
    merit = rate_levels(geometry).merit
    labels = geometry.hierarchy.labels(max(int(merit.argmax()), 2))
    labels = _join_unparted(geometry, geometry.refine(labels))
    k = int(labels.max()) + 1
    return Rating(np.append(merit[:k], merit.max()) if k < merit.argmax() else merit, labels)


def _join_unparted(geometry: Geometry, labels: IntArray) -> IntArray:
    """Join pairs of clusters, from the best linked, unless a valley parts them or two are left.

    A graph has cheap cuts even inside one large Gaussian, and this undoes those. Both the pair and
    the groups that they are in by then must lack a valley, or one join would lead to the next.
    """
    groups = np.arange(labels.max() + 1)
    links = geometry.graph.between(labels, len(groups))
    means = np.triu(links / np.outer(links.sum(axis=1), links.sum(axis=1)), 1)
    for a, b in sorted(zip(*np.nonzero(means), strict=True), key=lambda pair: -means[pair]):
        is_open = groups[a] != groups[b] and len(np.unique(groups)) > 2
        if is_open and not (
            _has_valley(geometry, labels == a, labels == b)
            or _has_valley(geometry, groups[labels] == groups[a], groups[labels] == groups[b])
        ):
            groups[groups == groups[b]] = groups[a]
    return np.unique(groups, return_inverse=True)[1][labels]


def _has_valley(geometry: Geometry, *members: BoolArray) -> bool:
    """Say whether the density along two clusters' discriminant may dip well below that at each.

    Few rows cannot show that there is no valley, so small clusters are given the benefit.
    """
    groups = [geometry.points[rows] for rows in members]
    weights = [geometry.shares[rows] for rows in members]
    means = [weight @ rows / weight.sum() for rows, weight in zip(groups, weights, strict=True)]
    points, weight = np.vstack(groups), np.concatenate(weights)
    centred = np.vstack([rows - mean for rows, mean in zip(groups, means, strict=True)])
    covariance = shrink((centred.T * weight) @ centred / weight.sum(), TUNING.linear_sphere_share)
    axis = np.linalg.solve(covariance, means[1] - means[0])
    low, high = (np.median(rows @ axis) for rows in groups)
    places = (points @ axis - low) / (high - low + 1e-100)
    kernel = np.exp(-0.5 * ((places[:, None] - _STEPS) / _STEPS[1]) ** 2)
    density = weight * len(geometry.points) @ kernel  # in rows
    valley, expected = density[2:-2].min(), TUNING.valley_ratio * min(density[0], density[-1])
    error = np.sqrt(valley + TUNING.valley_ratio * expected + 1)
    return bool(valley - expected < TUNING.valley_errors * error)
