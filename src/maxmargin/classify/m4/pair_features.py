"""Kernel features for each pair of classes, on the landmarks of those two classes alone.

With many classes, landmarks shared by all would leave few near any one boundary.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, stack
from maxmargin.kernels.features import FeatureMap, KernelValues, NystroemMap
from maxmargin.kernels.landmarks import choose_landmarks
from maxmargin.kernels.tuning import Tuner


@dataclass(frozen=True)
class PairFeatures:
    """The map that prediction uses, and from it the map of each pair."""

    shared: FeatureMap
    owners: IntArray | None = None  # each landmark's class, if pairs have their own

    @classmethod
    def on_landmarks(
        cls, tuner: Tuner, count: int, seed: int, n_jobs: int | None
    ) -> "PairFeatures":
        """Give each class about half of `count`, and every row if every pair's rows are so few."""
        sample = tuner.sample
        assert sample.y is not None
        sizes, parts = np.bincount(sample.y), []
        for c in range(len(sizes)):
            mine = np.flatnonzero(sample.y == c)
            share = max((count + 1) // 2, count - int(np.delete(sizes, c).max()))
            parts.append(choose_landmarks(sample.select(mine), share, seed, n_jobs))
        owners = np.repeat(np.arange(len(sizes)), [part.shape[0] for part in parts])
        return cls(KernelValues(tuner.kernel, stack(parts)), owners)

    def of(self, pair: tuple[int, int]) -> FeatureMap:
        """Return the features on which a pair is solved."""
        if self.owners is None:
            return self.shared
        assert isinstance(self.shared, KernelValues)
        mine = np.flatnonzero(np.isin(self.owners, pair))
        return NystroemMap.fit(self.shared.kernel, self.shared.landmarks[mine])

    def spread_out(self, pair: tuple[int, int], own: FeatureMap, coef: FloatArray) -> FloatArray:
        """Turn coefficients of a pair's own features into those of the shared ones."""
        if self.owners is None:
            return coef
        assert isinstance(own, NystroemMap)
        shared = np.zeros(len(self.owners))
        shared[np.isin(self.owners, pair)] = own.whitening @ coef
        return shared
