"""The margin step that measures each cluster's margin in its own spread, as M4 does for classes.

Each cluster is a Gaussian whose covariance is shrunk towards the clusters' common one, and that
towards a sphere. Rows share their weight between clusters, which keeps a boundary from locking
in wherever it started.
"""

import numpy as np
from scipy import special

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.rows.sampling import uniform_at
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.nodes import Quadratic

_OWN = 0.7
_SPHERE = 0.15
_ROUNDS = 10
_ROWS, _ROWS_EACH = 5000, 800
_SETTLED = 1e-3  # the share of the weight that still moves in a round


class GaussianStep:
    """Fits a scorer to labels of one sample. `is_round` keeps every cluster the same sphere."""

    def __init__(
        self,
        points: FloatArray,
        shares: FloatArray,
        k: int,
        *,
        is_round: bool = False,
        n_jobs: int | None = 1,
    ) -> None:
        self.points, self.shares, self.k, self.is_round = points, shares, k, is_round
        self.n_jobs = n_jobs

    def fit(self, labels: IntArray) -> tuple[Quadratic, FloatArray]:
        """Return the scorer, and its scores for the sample."""
        scorer = self._estimate(np.eye(self.k)[labels])
        return scorer, self._score(scorer)

    def improve(self, labels: IntArray) -> IntArray:
        """Alternate between the clusters and the rows' parts in them."""
        # Drawn by weight, some of a large sample settle as well as all of it.
        if len(labels) > (enough := max(_ROWS, _ROWS_EACH * self.k)):
            chances = np.minimum(self.shares * enough, 1.0)
            drawn = np.flatnonzero(uniform_at(np.arange(len(labels)), 0) < chances)
            shares = self.shares[drawn] / chances[drawn]
            some = GaussianStep(
                self.points[drawn], shares / shares.sum(), self.k, n_jobs=self.n_jobs
            )
            return np.asarray(self._score(some.settle(labels[drawn])).argmax(axis=1))
        return np.asarray(self._score(self.settle(labels)).argmax(axis=1))

    def settle(self, labels: IntArray) -> Quadratic:
        parts = np.eye(self.k)[labels]
        for _ in range(_ROUNDS):
            scorer = self._estimate(parts)
            last, parts = parts, special.softmax(self._score(scorer), axis=1)
            if self.shares @ np.abs(parts - last).sum(axis=1) < 2 * _SETTLED:
                break
        return scorer

    def _score(self, scorer: Quadratic) -> FloatArray:
        return np.asarray(ArraySource(self.points, n_jobs=self.n_jobs).map_rows(scorer))

    def _estimate(self, parts: FloatArray) -> Quadratic:
        weights = np.ascontiguousarray(parts.T) * self.shares
        totals = weights.sum(axis=1) + 1e-100
        means, identity = weights @ self.points / totals[:, None], np.eye(self.points.shape[1])
        if self.is_round:
            return Quadratic(means, np.tile(identity, (self.k, 1, 1)), np.zeros(self.k))
        own = np.empty((self.k, *identity.shape))
        for p, weight in enumerate(weights):
            rows = np.flatnonzero(weight > 1e-4 * self.shares)  # The rest add nothing but time.
            centred = (self.points[rows] - means[p]) * np.sqrt(weight[rows] / totals[p])[:, None]
            own[p] = centred.T @ centred
        common = np.tensordot(totals, own, 1)
        # The points' total variance is about 1, and clusters may be single points.
        sphere = max(float(np.trace(common)), 1e-10) / len(identity) * identity
        common = (1 - _SPHERE) * common + _SPHERE * sphere
        factors = np.linalg.cholesky(_OWN * own + (1 - _OWN) * common)
        log_volumes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        roots = np.ascontiguousarray(np.linalg.inv(factors).transpose(0, 2, 1))
        return Quadratic(means, roots, np.log(totals) - log_volumes)
