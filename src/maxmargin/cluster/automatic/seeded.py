"""Clusters that a few known rows steer.

A ridge regression of the known labels spreads them along the kernel's components, the columns
and the clusters found without them. It is then refitted while the other rows, at their predicted
labels, gain weight.
"""

import numpy as np
from scipy import optimize

from maxmargin.base.arrays import FloatArray, IntArray, mean_operator, squared_norms
from maxmargin.cluster.automatic.choice import Choice
from maxmargin.cluster.automatic.embedding import Embedding
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import chain, linear_scores
from maxmargin.scoring.nodes import Affine, Lookup, Node, Sum

_RIDGE = 0.03
_GUESS_WEIGHTS = np.geomspace(0.03, 3, 5)  # of all the other rows, against the known ones
_CLUSTER_WEIGHT = 0.7
_STAND_INS = 10  # rows that play the part of known ones in a cluster that has none


class SeededStep:
    """Fits a scorer to a sample's known rows, whose pin is not -1, and to guesses at the rest."""

    def __init__(
        self,
        sample: Sample,
        pins: IntArray,
        choice: Choice,
        embedding: Embedding,
        k: int,
        use_columns: bool,
    ) -> None:
        self.shares, self.embedding, self.k = sample.shares, embedding, k
        self.unguided, scores = choice.step.fit(choice.labels)
        clusters = scores.argmax(axis=1)
        blocks = [
            embedding.spectrum.components * np.sqrt(embedding.smoother),
            sample.X if use_columns else np.empty((len(sample), 0)),
            np.eye(k)[clusters],
        ]
        spreads = [self.shares @ squared_norms(block - self.shares @ block) for block in blocks]
        self._units = [1.0, 1.0, _CLUSTER_WEIGHT] / np.sqrt(np.maximum(spreads, 1e-12))
        self._edges = np.cumsum([block.shape[1] for block in blocks])
        scaled = [unit * block for unit, block in zip(self._units, blocks, strict=True)]
        self._features = np.column_stack([*scaled, np.ones(len(sample))])
        pins = _add_stand_ins(pins, clusters, scores, k)
        known = np.flatnonzero(pins >= 0)
        self._gram, self._moment = self._normal_equations(known, pins[known])
        self._gram += _RIDGE * np.diag(np.append(np.ones(self._edges[-1]), 0.0))

    def start(self) -> IntArray:
        """Return the labels to which the known rows lead."""
        labels = (self._features @ np.linalg.solve(self._gram, self._moment)).argmax(axis=1)
        for weight in _GUESS_WEIGHTS[:-1]:
            labels = (self._features @ self._regress(labels, weight)).argmax(axis=1)
        return np.asarray(labels)

    def fit(self, labels: IntArray) -> tuple[Node, FloatArray]:
        """Return the scorer, and its scores for the sample."""
        weights = self._regress(labels, _GUESS_WEIGHTS[-1])
        *parts, constant = np.split(weights, self._edges)
        along, slope, table = (unit * part for unit, part in zip(self._units, parts, strict=True))
        spectrum, along = self.embedding.spectrum, np.sqrt(self.embedding.smoother)[:, None] * along
        table = table + constant - spectrum.offset @ along
        terms = [
            linear_scores(self.embedding.feature_map, spectrum.basis @ along),
            chain(self.unguided, Lookup(table)),
        ]
        if len(slope):
            terms.append(Affine(slope, np.zeros(self.k)))
        return Sum(terms), self._features @ weights

    def _regress(self, guesses: IntArray, weight: float) -> FloatArray:
        gram, moment = self._normal_equations(np.arange(len(guesses)), guesses)
        return np.linalg.solve(self._gram + weight * gram, self._moment + weight * moment)

    def _normal_equations(self, rows: IntArray, labels: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each cluster weighs the same, so that a large one cannot swallow the rest."""
        average, features = (
            mean_operator(labels, self.shares[rows], self.k) / self.k,
            self._features[rows],
        )
        return (features.T * average.sum(axis=0)) @ features, (average @ features).T


def _add_stand_ins(pins: IntArray, clusters: IntArray, scores: FloatArray, k: int) -> IntArray:
    """Give each label with no known row some rows of an unguided cluster that no label claims."""
    votes = np.zeros((k, k))
    np.add.at(votes, (pins[pins >= 0], clusters[pins >= 0]), 1.0)
    matched = optimize.linear_sum_assignment(
        votes / np.maximum(votes.sum(axis=1, keepdims=True), 1), maximize=True
    )[1]
    pins = pins.copy()
    for label in np.flatnonzero(votes.sum(axis=1) == 0):
        members = np.flatnonzero((clusters == matched[label]) & (pins < 0))
        surest = members[np.argsort(-scores[members, matched[label]], kind="stable")][
            : len(members) // 2 + 1
        ]
        pins[surest[:: 1 + len(surest) // _STAND_INS]] = label
    return pins
