"""The rows that are divided into compact groups, and the sums of squares of their groups."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, mean_operator, squared_norms
from maxmargin.cluster.constraints.relaxation import Scorer
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import centre_scores


@dataclass(frozen=True)
class WeightedPoints:
    """The rows to be grouped."""

    points: Matrix  # near the origin, so that their squares lose no digits
    weights: FloatArray  # in their groups' means
    fixed_labels: IntArray  # each row's known group, or -1
    scales_costs: bool = False  # whether the weights count in the assignment too

    @classmethod
    def of(cls, sample: Sample) -> "WeightedPoints":
        """Return each row as often as it was drawn, since a size counts every copy."""
        fixed_labels = np.full(len(sample), -1) if sample.y is None else sample.y
        distinct = cls(sample.X, sample.shares / sample.counts, fixed_labels)
        if sample.counts.max() == 1:
            return distinct
        return distinct.select(np.repeat(np.arange(len(sample)), sample.counts))

    def select(self, rows: IntArray) -> "WeightedPoints":
        fixed = self.fixed_labels[rows]
        return WeightedPoints(self.points[rows], self.weights[rows], fixed, self.scales_costs)

    def means(self, labels: IntArray, last: FloatArray) -> FloatArray:
        """Return each group's mean. A group with no weight keeps its last centre."""
        has_weight = np.bincount(labels, self.weights, len(last)) > 0
        means = dense(mean_operator(labels, self.weights, len(last)) @ self.points)
        return np.where(has_weight[:, None], means, last)

    def squares(self, labels: IntArray, means: FloatArray) -> FloatArray:
        """Return each group's weighted sum of squared distances to its mean."""
        totals = np.bincount(labels, self._weighted_squares, len(means))
        masses = np.bincount(labels, self.weights, len(means))
        return np.maximum(totals - masses * squared_norms(means), 0.0)

    def scorer(self, centres: FloatArray) -> Scorer:
        """Return the function that scores rows by their nearness to each centre."""
        node = centre_scores(centres)
        if self.scales_costs:
            return lambda rows: node(self.points[rows]) * self.weights[rows, None]
        return lambda rows: node(self.points[rows])

    @cached_property
    def _weighted_squares(self) -> FloatArray:
        return self.weights * squared_norms(self.points)
