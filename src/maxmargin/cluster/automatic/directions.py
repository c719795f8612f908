"""The margin step for diffuse rows, such as text, that no few components describe.

Each row goes to the cluster whose mean points most nearly its way, in all the columns. The row is
left out of that mean: among thousands of columns, its own share would hold it wherever it started.
"""

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, mean_operator, squared_norms
from maxmargin.scoring.nodes import Affine, Node

_ROUNDS = 12
_SETTLED = 2e-3  # the share of the weight that still moves in a round


class DirectionStep:
    """Fits a scorer to labels of one sample."""

    def __init__(self, rows: Matrix, shares: FloatArray, k: int) -> None:
        self.rows, self.shares, self.k = rows, shares, k

    def fit(self, labels: IntArray) -> tuple[Node, FloatArray]:
        """Return the scorer, and its scores for the sample."""
        means = self._means(labels)
        scorer = Affine(means.T / np.sqrt(squared_norms(means) + 1e-300), np.zeros(self.k))
        return scorer, scorer(self.rows)

    def improve(self, starts: list[IntArray]) -> IntArray:
        """Settle each start, and return the labels whose rows best follow their clusters."""
        return max(map(self._settle, starts), key=lambda found: found[1])[0]

    def _settle(self, labels: IntArray) -> tuple[IntArray, float]:
        norms, every = squared_norms(self.rows), np.arange(len(labels))
        for _ in range(_ROUNDS):
            means = self._means(labels)
            products, lengths = self.rows @ means.T, squared_norms(means)
            own, part = (
                products[every, labels],
                self.shares / np.bincount(labels, self.shares)[labels],
            )
            rest = np.maximum(lengths[labels] - 2 * part * own + part**2 * norms, 1e-12 * norms)
            scores = products / np.sqrt(lengths + 1e-300)
            scores[every, labels] = fits = (own - part * norms) / np.sqrt(rest + 1e-300)
            moved = scores.argmax(axis=1)
            if len(np.unique(moved)) < self.k or self.shares @ (moved != labels) < _SETTLED:
                break
            labels = moved
        return labels, float(self.shares @ fits)

    def _means(self, labels: IntArray) -> FloatArray:
        return np.asarray(self.rows.T @ mean_operator(labels, self.shares, self.k).toarray().T).T
