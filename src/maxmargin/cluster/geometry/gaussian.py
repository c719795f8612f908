"""Gaussian clusters, in which each margin is measured in the cluster's own spread, as M4's is.

Each covariance is shrunk towards the clusters' common one, and that towards a sphere.
"""

from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    group_rows,
    mean_operator,
    squared_distances,
    squared_norms,
)
from maxmargin.cluster.tuning import TUNING
from maxmargin.scoring.nodes import Affine, Quadratic

_SETTLED = 1e-3  # the share of the weight that still moves in a round


class Mixture(NamedTuple):
    """Where expectation maximisation ended."""

    labels: IntArray
    doubt: float  # the mean chance, under the mixture itself, that a row is in another cluster


def fit_quadratic(points: FloatArray, shares: FloatArray, labels: IntArray, k: int) -> Quadratic:
    """Return the log densities of the labelled clusters, each with its own covariance."""
    members = group_rows(labels, k)
    return _estimate(points, members, [shares[rows] for rows in members])


def fit_linear(points: FloatArray, shares: FloatArray, labels: IntArray, k: int) -> Affine:
    """Return the linear discriminant: the log densities under one covariance, less a constant."""
    means = mean_operator(labels, shares, k) @ points
    centred = (points - means[labels]) * np.sqrt(shares)[:, None]
    weights = np.linalg.solve(shrink(centred.T @ centred, TUNING.linear_sphere_share), means.T)
    priors = np.log(np.bincount(labels, shares, k) + 1e-100)
    return Affine(weights, priors - np.einsum("pi,ip->p", means, weights) / 2)


def settle_mixture(points: FloatArray, shares: FloatArray, labels: IntArray, k: int) -> Mixture:
    """Alternate between the Gaussians and the rows' parts in them, starting from some labels.

    A row has parts only in the few clusters that start nearest to it, so a round is linear in k.
    """
    near = _nearest_clusters(points, shares, labels, k).T.copy()  # (reach, n_rows), like `parts`
    parts, rough = 1.0 * (near == labels), points.astype(np.float32)
    cells = group_rows(near.ravel(), k)
    members, scores = [each % len(points) for each in cells], np.empty(near.size)
    for _ in range(TUNING.mixture_rounds):
        weights = (parts * shares).ravel()
        fit = _estimate(rough, members, [weights[each] for each in cells])
        means, roots = fit.means.astype(np.float32), fit.roots.astype(np.float32)
        for p, (each, rows) in enumerate(zip(cells, members, strict=True)):
            centred = rough.take(rows, axis=0)
            centred -= means[p]
            scores[each] = fit.intercept[p] - squared_norms(centred @ roots[p]) / 2
        by_row = scores.reshape(near.shape)
        last, parts = parts, np.exp(np.maximum(by_row - by_row.max(axis=0), -100.0))
        parts /= parts.sum(axis=0)
        if np.abs(parts - last).sum(axis=0) @ shares < 2 * _SETTLED:
            break
    labels = near[parts.argmax(axis=0), np.arange(len(points))]
    return Mixture(labels, float(1.0 - shares @ parts.max(axis=0)))


def _nearest_clusters(points: FloatArray, shares: FloatArray, labels: IntArray, k: int) -> IntArray:
    """Return each row's own cluster and those with the nearest means."""
    means, reach = mean_operator(labels, shares, k) @ points, min(TUNING.mixture_reach, k)
    near = []
    for rows in np.array_split(np.arange(len(points)), 1 + len(points) * k // 2**18):
        distances = squared_distances(points[rows], means)
        distances[np.arange(len(rows)), labels[rows]] = -1.0
        near.append(np.argpartition(distances, reach - 1, axis=1)[:, :reach].copy())
    return np.concatenate(near)


def _estimate(points: FloatArray, members: list[IntArray], weights: list[FloatArray]) -> Quadratic:
    """Fit each Gaussian to some rows, with their weights in it. All the weights sum to 1."""
    k, rank = len(members), points.shape[1]
    totals, means, own = np.empty(k), np.empty((k, rank)), np.empty((k, rank, rank))
    for p, (rows, weight) in enumerate(zip(members, weights, strict=True)):
        totals[p] = weight.sum() + 1e-100
        matters = np.flatnonzero(weight > 1e-7 * totals[p])  # The rest add nothing but time.
        some = points.take(rows[matters], axis=0)
        parts = (weight[matters] / (weight[matters].sum() or 1.0)).astype(points.dtype)
        means[p] = mean = parts @ some
        some -= mean
        some *= np.sqrt(parts)[:, None]
        own[p] = some.T @ some
    common = shrink(np.tensordot(totals, own, 1), TUNING.sphere_share)
    share = TUNING.own_covariance_share
    factors = np.linalg.cholesky(share * own + (1 - share) * common)
    log_volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    roots = np.ascontiguousarray(np.linalg.inv(factors).transpose(0, 2, 1))
    return Quadratic(means, roots, np.log(totals) - log_volumes)


def shrink(covariance: FloatArray, share: float) -> FloatArray:
    """Shrink towards a sphere. The points' total variance is about 1, and a cluster's may be 0."""
    variance = max(float(np.trace(covariance)), 1e-10) / len(covariance)
    return np.asarray((1 - share) * covariance + share * variance * np.eye(len(covariance)))
