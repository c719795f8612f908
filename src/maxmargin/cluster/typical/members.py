"""What typifies each fitted cluster, and how sharply it ends."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    dense,
    find_origin,
    indicators,
    mean_operator,
    ranks_in_groups,
    shift,
    squared_norms,
    tiles,
)
from maxmargin.base.threads import map_row_tiles, shared_property
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.row_search import nearest_others
from maxmargin.rows.sampling import Sample, uniform_at
from maxmargin.scoring.build import steps_of
from maxmargin.scoring.certainty import Memberships
from maxmargin.scoring.nodes import Chain, NearestRows, Node

EXEMPLARS = 5  # of each cluster
_TILE_CELLS = 2**19  # scores at a time; all of them at once would grow with the square of k


@dataclass(frozen=True)
class Members:
    """Some rows of each cluster, in the input's columns."""

    rows: Sample
    positions: IntArray  # among the rows from which they were drawn
    labels: IntArray
    ranks: IntArray  # a random order within each cluster
    tree: Node  # which scores the clusters
    k: int
    n_jobs: int | None

    @classmethod
    def draw(
        cls, sample: Sample, labels: IntArray, tree: Node, k: int, n_jobs: int | None = 1
    ) -> "Members":
        """Take all of a small cluster, and a fair sample of a large one."""
        ranks = ranks_in_groups(labels, uniform_at(np.arange(len(labels)), 0))
        kept = np.flatnonzero(ranks < max(TUNING.least_rows // k, TUNING.rows_per_cluster))
        return cls(sample.select(kept), kept, labels[kept], ranks[kept], tree, k, n_jobs)

    def _score_tiles(self) -> Iterator[tuple[slice, FloatArray]]:
        for tile in tiles(len(self.labels), self.k, _TILE_CELLS):
            yield tile, self._first_scores if tile.start == 0 else self.tree(self.rows.X[tile])

    @shared_property
    def _first_scores(self) -> FloatArray:
        """The scores of the first tile of rows, which is usually the only one."""
        first = tiles(len(self.labels), self.k, _TILE_CELLS)[0]
        return np.asarray(map_row_tiles(self.tree, self.rows.X[first], self.n_jobs))

    @shared_property
    def _rivalry(self) -> tuple[IntArray, FloatArray]:
        parts = [find_rivals(scores, self.labels[tile]) for tile, scores in self._score_tiles()]
        rivals, margins = map(np.concatenate, zip(*parts, strict=True))
        return rivals, margins

    def best_for(self, clusters: IntArray) -> Matrix:
        """Return the row that each of these clusters scores highest."""
        scores = np.concatenate([scores[:, clusters] for _, scores in self._score_tiles()])
        return self.rows.X[scores.argmax(axis=0)]

    def exemplars(self, compare: Node) -> list[IntArray]:
        """Return each cluster's rows nearest to its mean, among the half that it holds most firmly.

        Without that condition, a ring's would all lie on its inner edge.
        """
        labels, points = self.labels, compare(self.rows.X)
        points = shift(points, find_origin(points[:: 1 + len(labels) // 200]))
        means = dense(mean_operator(labels, self.rows.weight, self.k) @ points)
        products = np.concatenate(
            [
                np.take_along_axis(np.asarray(points[tile] @ means.T), labels[tile, None], 1)[:, 0]
                for tile in tiles(len(labels), self.k, _TILE_CELLS)
            ]
        )
        distances = squared_norms(points) - 2 * products
        firmness = ranks_in_groups(labels, -self._rivalry[1] if self.k > 1 else distances)
        is_loose = firmness >= np.maximum(np.bincount(labels) * 0.75, EXEMPLARS)[labels]
        order = np.lexsort((distances, is_loose, labels))
        edges = np.searchsorted(labels[order], np.arange(1, self.k))
        return [self.positions[rows[:EXEMPLARS]] for rows in np.split(order, edges)]

    def memberships(self, outlier_score: Node) -> Memberships:
        """Return the node that turns a row's scores and outlier score into probabilities."""
        steps = steps_of(self.tree)
        widths: FloatArray = np.ones(self.k)
        nearest = [i for i, step in enumerate(steps) if isinstance(step, NearestRows)]
        if self.k > 1 and len(self.labels) > 1:
            head = Chain(steps[: nearest[0]]) if nearest else None
            widths = self._spacings(head) if head else self._overlaps()
        return Memberships(_fill_gaps(widths), self._reaches(outlier_score))

    def _spacings(self, head: Node) -> FloatArray:
        """Return 2 × each cluster's squared mean distance to neighbours: a density's bandwidth."""
        near = nearest_others(head(self.rows.X), TUNING.near_neighbors, self.n_jobs, is_rough=True)
        means = mean_operator(self.labels, self.rows.weight, self.k)
        return np.asarray(2 * (means @ np.sqrt(near.distances).mean(axis=1)) ** 2)

    def _margins(self) -> tuple[IntArray, IntArray, FloatArray]:
        """Return each cluster's margins over its chief rival, on the rows of both.

        The first two arrays hold the row and the cluster of each pair.
        """
        labels, (rivals, margins) = self.labels, self._rivalry
        is_close = ranks_in_groups(labels, margins) <= np.bincount(labels)[labels] // 4
        votes = indicators(labels[is_close], self.k).T @ indicators(rivals[is_close], self.k)
        chief, parts = np.ravel(votes.argmax(axis=1)), []  # SciPy 1.13 gives a column.
        for tile, scores in self._score_tiles():
            own = labels[tile]
            theirs = np.nonzero(own[:, None] == chief)
            rows, pairs = np.append(np.arange(len(own)), theirs[0]), np.append(own, theirs[1])
            margins = scores[rows, pairs] - scores[rows, chief[pairs]]
            parts.append((tile.start + rows, pairs, margins))
        rows, pairs, margins = map(np.concatenate, zip(*parts, strict=True))
        return rows, pairs, margins

    def _overlaps(self) -> FloatArray:
        """Fit two Gaussians to the margins between each cluster and its chief rival.

        The boundary has cut off the tails that overlap, so the rows on each side look further
        apart than they are. Expectation maximisation gives those tails back.
        """
        k, labels = self.k, self.labels
        rows, pairs, margins = self._margins()
        # Stray rows far out would pass for a wide overlap.
        counts = np.bincount(pairs, minlength=k).clip(1)
        usual = np.bincount(pairs, np.sqrt(np.abs(margins)), k) / counts
        is_usual = np.abs(margins) <= TUNING.usual_margins * usual[pairs] ** 2
        weight, parts = self.rows.shares[rows] * is_usual, 1.0 * (labels[rows] == pairs)

        def total(values: FloatArray) -> FloatArray:
            return np.asarray(np.bincount(pairs, weight * values, k)) + 1e-100

        whole, first = total(np.ones(1)), total(margins)
        spread = total((margins - (first / whole)[pairs]) ** 2) / whole
        for _ in range(TUNING.overlap_rounds):
            size, own_first = total(parts), total(parts * margins)
            rest = np.maximum(whole - size, 1e-100)
            own, other = own_first / size, (first - own_first) / rest
            within = np.maximum(spread - size * rest * ((own - other) / whole) ** 2, 1e-9 * spread)
            slopes = np.where(rest > 1e-9 * whole, (own - other) / within, 0.0)
            offsets = np.log(size / rest) - slopes * (own + other) / 2
            parts = special.expit(slopes[pairs] * margins + offsets[pairs])
        return np.divide(1.0, slopes, out=np.zeros(k), where=slopes > 0)

    def _reaches(self, outlier_score: Node) -> FloatArray:
        """Return an outlier score that few of each cluster's own rows pass."""
        some = np.flatnonzero(self.ranks < max(TUNING.reach_rows // self.k, 8))
        values = outlier_score(self.rows.X[some])[:, 0]
        some, logs = some[values > 0], np.log(values[values > 0])
        if len(some) == 0:  # Every row has many copies.
            return np.full(self.k, np.inf)
        labels = self.labels[some]
        means = mean_operator(labels, np.ones(len(some)), self.k) @ logs
        means[np.bincount(labels, minlength=self.k) == 0] = logs.mean()
        spread = np.sqrt(np.mean((logs - means[labels]) ** 2))
        beyond = max(TUNING.reach_spreads * spread, np.log(TUNING.least_outlier_ratio))
        return np.asarray(np.exp(means + beyond))


def find_rivals(scores: FloatArray, labels: IntArray) -> tuple[IntArray, FloatArray]:
    """Return each row's best other cluster, and its own cluster's margin over that."""
    every, others = np.arange(len(labels)), scores.copy()
    others[every, labels] = -np.inf
    return others.argmax(axis=1), scores[every, labels] - others.max(axis=1)


def _fill_gaps(widths: FloatArray) -> FloatArray:
    """Give a cluster that had too few rows the others' median."""
    is_known = np.isfinite(widths) & (widths > 0)
    return np.where(is_known, widths, np.median(widths[is_known]) if is_known.any() else 1.0)
