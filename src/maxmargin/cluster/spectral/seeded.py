"""Clusters that a few known rows steer, along a kernel's components and the unguided clusters."""

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.cluster.self_training import SelfTraining, add_stand_ins, spread_of
from maxmargin.cluster.spectral.embedding import Embedding
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import chain, linear_scores
from maxmargin.scoring.nodes import Lookup, Node, Sum

_CLUSTER_WEIGHT = 0.7


class SeededStep:
    """Fits a scorer to a sample's known rows, whose pin is not -1, and to guesses at the rest."""

    def __init__(
        self, sample: Sample, pins: IntArray, unguided: Node, embedding: Embedding, k: int
    ) -> None:
        self.embedding, self.unguided, scores = embedding, unguided, unguided(sample.X)
        clusters, components = scores.argmax(axis=1), embedding.spectrum.components
        members, root = np.eye(k)[clusters], np.sqrt(embedding.smoother)
        self._component_units = root / spread_of(components * root, sample.shares)
        self._cluster_unit = _CLUSTER_WEIGHT / spread_of(members, sample.shares)
        features = np.hstack([components * self._component_units, members * self._cluster_unit])
        pins = add_stand_ins(pins, clusters, scores, k)
        self._training = SelfTraining(features, sample.shares, pins, k)

    def start(self) -> IntArray:
        """Return the labels to which the known rows lead."""
        return self._training.label()

    def fit(self, labels: IntArray) -> Node:
        """Return the scorer of some labels."""
        spectrum, weights = self.embedding.spectrum, self._training.regress(labels)
        along, table, constant = np.split(weights, [len(spectrum.values), len(weights) - 1])
        along = self._component_units[:, None] * along
        table = self._cluster_unit * table + constant - spectrum.offset @ along
        return Sum(
            [
                linear_scores(self.embedding.feature_map, spectrum.basis @ along),
                chain(self.unguided, Lookup(table)),
            ]
        )
