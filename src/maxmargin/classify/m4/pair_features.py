"""KernelFunction features for each pair of classes, on the landmarks of those two classes alone.

With many classes, landmarks shared by all would leave few near any one boundary.
"""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, stack
from maxmargin.classify.pairwise import list_pairs
from maxmargin.kernels.features import FeatureMap, LandmarkMap
from maxmargin.kernels.landmarks import choose_landmarks
from maxmargin.kernels.tuning import Tuner, WidthTuner

# For one pair. More fit finer boundaries, and each Newton step costs their cube.
_FEW_LANDMARKS, _MANY_LANDMARKS = 400, 1000


@dataclass(frozen=True)
class PairFeatures:
    """The map that prediction uses, and from it the map of each pair."""

    shared: FeatureMap
    owners: IntArray | None = None  # each landmark's class, if pairs have their own

    @classmethod
    def fit(cls, tuner: Tuner, n_classes: int, seed: int, n_jobs: int | None) -> "PairFeatures":
        """Give each class half of a pair's landmarks, or every row if every pair has so few."""
        # The work is the pairs times the cube of the landmarks, so many pairs get fewer.
        many = int(_MANY_LANDMARKS / len(list_pairs(n_classes)) ** 0.25)
        few = min(_FEW_LANDMARKS, many)
        if not isinstance(tuner, WidthTuner):  # Only a formula's features can be divided.
            return cls(tuner.feature_map(few, many))
        count, sample = tuner.count_landmarks(few, many), tuner.sample
        assert sample.y is not None
        sizes, parts = np.bincount(sample.y), []
        for c in range(len(sizes)):
            mine = np.flatnonzero(sample.y == c)
            share = max((count + 1) // 2, count - int(np.delete(sizes, c).max()))
            parts.append(choose_landmarks(sample.select(mine), share, seed, n_jobs))
        owners = np.repeat(np.arange(len(sizes)), [part.shape[0] for part in parts])
        return cls(LandmarkMap(tuner.kernel, stack(parts)), owners)

    def of(self, pair: tuple[int, int]) -> FeatureMap:
        """Return the features on which a pair is solved."""
        if self.owners is None:
            return self.shared
        assert isinstance(self.shared, LandmarkMap)
        mine = np.flatnonzero(np.isin(self.owners, pair))
        return LandmarkMap.nystroem(self.shared.kernel, self.shared.landmarks[mine])

    def widen(self, pair: tuple[int, int], own: FeatureMap, coef: FloatArray) -> FloatArray:
        """Turn coefficients of a pair's own features into those of the shared ones."""
        if self.owners is None:
            return coef
        assert isinstance(own, LandmarkMap)
        assert own.whitening is not None
        shared = np.zeros(len(self.owners))
        shared[np.isin(self.owners, pair)] = own.whitening @ coef
        return shared
