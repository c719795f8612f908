"""The few clusters that each row could join, so that work and memory need not grow with k."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray

TIE = 1e-11  # Scores this close, relative to their size, differ by rounding alone.


@dataclass(frozen=True)
class Shortlists:
    """Some clusters for each row, in rising order, and the row's scores in them."""

    clusters: IntArray  # (n_rows, length)
    scores: FloatArray  # (n_rows, length)

    @classmethod
    def of_all(cls, scores: FloatArray) -> "Shortlists":
        """List every cluster. `scores` is (n_rows, n_clusters)."""
        clusters = np.arange(scores.shape[1], dtype=np.int32)
        return cls(np.broadcast_to(clusters, scores.shape), scores)

    @classmethod
    def of_best(
        cls, scores: FloatArray, prices: FloatArray, length: int, kept: IntArray | None = None
    ) -> "Shortlists":
        """List the clusters with the highest score + price, and among them each row's `kept`."""
        if length >= len(prices):
            return cls.of_all(scores)
        values, rows = scores + prices, np.arange(len(scores))
        clusters = np.empty((len(scores), length), np.int32)
        for place in range(length):  # For a short list this is faster than a partition.
            clusters[:, place] = values.argmax(axis=1) if place or kept is None else kept
            values[rows, clusters[:, place]] = -np.inf
        clusters.sort(axis=1)
        return cls(clusters, scores[rows[:, None], clusters])

    @classmethod
    def join(cls, parts: list["Shortlists"]) -> "Shortlists":
        """Return the rows of several lists as one."""
        return cls(np.vstack([p.clusters for p in parts]), np.vstack([p.scores for p in parts]))

    def __len__(self) -> int:
        return len(self.scores)

    def select(self, rows: IntArray | BoolArray | slice) -> "Shortlists":
        """Return some of the rows."""
        return Shortlists(self.clusters[rows], self.scores[rows])

    def with_scores(self, scores: FloatArray) -> "Shortlists":
        """Return the same lists with other scores, taken from an (n_rows, n_clusters) array."""
        return Shortlists(self.clusters, np.take_along_axis(scores, self.clusters, 1))

    def values(self, prices: FloatArray) -> FloatArray:
        """Return score + price."""
        return np.asarray(self.scores + prices[self.clusters])

    def pick(self, places: IntArray) -> IntArray:
        """Return the cluster at one place of each row's list."""
        return self.clusters[np.arange(len(self)), places]

    def scores_of(self, labels: IntArray) -> FloatArray:
        """Return each row's score in a cluster that is on its list."""
        places = (self.clusters == labels[:, None]).argmax(axis=1)
        return np.asarray(self.scores[np.arange(len(self)), places])

    def are_best(self, prices: FloatArray) -> BoolArray:
        """Mark each row's best cluster, and those that tie with it."""
        values = self.values(prices)
        noise = TIE * (np.abs(self.scores).max(axis=1, keepdims=True) + np.abs(prices).max())
        return np.asarray(values >= values.max(axis=1, keepdims=True) - noise)
