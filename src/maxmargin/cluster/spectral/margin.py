"""The margin step: regress the clusters on the kernel's components, and score rows by the fit."""

import numpy as np

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    column_moments,
    dense,
    find_origin,
    mean_operator,
    shift,
    squared_norms,
    tiles,
)
from maxmargin.cluster.spectral.embedding import Embedding
from maxmargin.kernels.features import LinearMap
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import linear_scores
from maxmargin.scoring.nodes import Node, Sum

_TIE_BREAK = 1e-3


class MarginStep:
    """Fits a scorer to labels of one sample.

    With components U, smoother h and cluster means M of U, a row's score for cluster p is
    2 U (h M_p) - h · M_p², the gain in a ridge regression's fit to the cluster indicators.

    Rows on one island of a graph all score alike, which would leave size bounds to move rows at
    random. A thousandth of the k-means score is added, so that the nearest rows move.
    """

    def __init__(self, sample: Sample, embedding: Embedding, k: int) -> None:
        self.sample, self.embedding, self.k = sample, embedding, k
        self.origin = find_origin(sample.X[:: 1 + len(sample) // 1000])
        self.rows = shift(sample.X, self.origin)
        self._variance = float(column_moments(self.rows, sample.weight)[1].sum()) or 1.0

    def fit(self, labels: IntArray) -> Node:
        """Return the scorer of some labels."""
        spectrum, (weights, slope, intercept) = self.embedding.spectrum, self._regress(labels)
        along_kernel = linear_scores(self.embedding.feature_map, spectrum.basis @ weights)
        constant = intercept - spectrum.offset @ weights
        return Sum([along_kernel, linear_scores(LinearMap(self.origin), slope, constant)])

    def relabel(self, labels: IntArray) -> IntArray:
        """Return the labels that their scorer gives the sample, from the components at hand."""
        components, given = self.embedding.spectrum.components, np.empty(len(labels), np.intp)
        weights, slope, intercept = self._regress(labels)
        for tile in tiles(len(labels), self.k):
            scores = components[tile] @ weights + self.rows[tile] @ slope + intercept
            given[tile] = scores.argmax(axis=1)
        return given

    def _regress(self, labels: IntArray) -> tuple[FloatArray, FloatArray, FloatArray]:
        """Return each cluster's weights on the components and on the rows, and its constant."""
        components, smoother = self.embedding.spectrum.components, self.embedding.smoother
        average = mean_operator(labels, self.sample.weight, self.k)
        means, centres = average @ components, dense(average @ self.rows)
        gains = means**2 @ smoother
        nudge = _TIE_BREAK * max(float(gains.mean()), _TIE_BREAK) / self._variance
        intercept = -gains - nudge * squared_norms(centres)
        return 2.0 * (means * smoother).T, 2.0 * nudge * centres.T, intercept
