"""The features on which each pair of classes is solved, and the way back to those that predict.

With many classes, landmarks shared by all would leave few near any one boundary, so a pair's
kernel is built on the landmarks of its two classes alone.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, dense, find_origin, shift, stack
from maxmargin.classify.covariances import MATRIX_UP_TO
from maxmargin.classify.pairwise import class_totals
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import FeatureMap, LandmarkMap, LinearMap, whiten_by_pivots
from maxmargin.kernels.formulas import FormulaKernel, UserKernel
from maxmargin.kernels.landmarks import choose_landmarks
from maxmargin.kernels.pair_tuning import PairTuner
from maxmargin.kernels.tuning import Tuner, WidthTuner, make_tuner
from maxmargin.rows.columns import LeanRows
from maxmargin.rows.sources import ArraySource, RowSource

# For one pair. More fit finer boundaries, and each Newton step costs their cube.
_LEAST_LANDMARKS, _FEW_LANDMARKS, _MANY_LANDMARKS = 60, 400, 1000
_ALL_LANDMARKS = 1300  # Many classes share so many, since prediction pays for each.
# Conjugate gradients are quick on sparse rows and slow on full ones, which get larger matrices.
_SPARSE_SPAN_UP_TO = 400  # rows of a pair
_MATRIX_CELLS = 25_000_000  # of all the classes' covariances


class OwnFeatures(NamedTuple):
    """One pair's features, and the function from their coefficients to the shared ones."""

    rows: RowSource
    widen: Callable[[FloatArray], FloatArray]
    origin: FloatArray | None = None  # the shared features at which these are 0, if not 0


@dataclass(frozen=True)
class CommonFeatures:
    """The same features for every pair, which can then share each class's moments."""

    shared: FeatureMap
    has_matrices: bool  # Otherwise the covariances are not formed.


@dataclass(frozen=True)
class PairFeatures(ABC):
    """Other features for each pair, which are linear in the shared ones."""

    shared: FeatureMap

    @abstractmethod
    def of(self, pair: tuple[int, int], rows: RowSource) -> OwnFeatures:
        """Return the features of a pair's rows."""


def tune_pairs(source: RowSource, kernel: Kernel, seed: int) -> Tuner:
    """Return the tuner that suits the count of classes."""
    totals = class_totals(source)
    if (
        isinstance(kernel, FormulaKernel)
        and (most := _most_landmarks(len(totals))) < _FEW_LANDMARKS
    ):
        return PairTuner(source, kernel, seed, min(kernel.n_landmarks or most, _FEW_LANDMARKS))
    return make_tuner(source, kernel, seed, totals)


def _most_landmarks(n_classes: int) -> int:
    """Return the most that one pair gets by default."""
    return int(np.clip(2 * _ALL_LANDMARKS // n_classes, _LEAST_LANDMARKS, _MANY_LANDMARKS))


def choose_features(
    tuner: Tuner, lean: LeanRows, n_classes: int, seed: int
) -> CommonFeatures | PairFeatures:
    """Return the features that make a pair's problem smallest."""
    many = _most_landmarks(n_classes)
    few, source = min(_FEW_LANDMARKS, many), lean.source
    if isinstance(tuner, WidthTuner):
        return _OwnLandmarks.fit(tuner, tuner.count_landmarks(few, many), seed, source.n_jobs)
    if not tuner.kernel.is_linear:
        return CommonFeatures(tuner.feature_map(few, many), True)
    most_rows = np.sort(np.bincount(np.asarray(source.targets.y)))[-2:].sum()
    widest = max(MATRIX_UP_TO, np.sqrt(_MATRIX_CELLS / n_classes))
    if most_rows <= min(_SPARSE_SPAN_UP_TO if lean.is_sparse else widest, 0.8 * source.n_columns):
        return _Span(LinearMap())
    return CommonFeatures(LinearMap(), source.n_columns <= widest and not lean.is_sparse)


@dataclass(frozen=True)
class _OwnLandmarks(PairFeatures):
    shared: LandmarkMap
    owners: IntArray  # each landmark's class

    @classmethod
    def fit(cls, tuner: WidthTuner, count: int, seed: int, n_jobs: int | None) -> "_OwnLandmarks":
        """Give each class half of a pair's landmarks, or every row if every pair has so few."""
        sample = tuner.sample
        assert sample.y is not None
        sizes, parts = np.bincount(sample.y), []
        for c in range(len(sizes)):
            mine = np.flatnonzero(sample.y == c)
            share = max((count + 1) // 2, count - int(np.delete(sizes, c).max()))
            parts.append(choose_landmarks(sample.select(mine), share, seed, n_jobs))
        owners = np.repeat(np.arange(len(sizes)), [part.shape[0] for part in parts])
        return cls(LandmarkMap(tuner.kernel, stack(parts)), owners)

    def of(self, pair: tuple[int, int], rows: RowSource) -> OwnFeatures:
        mine = np.flatnonzero((self.owners == pair[0]) | (self.owners == pair[1]))
        kernel, landmarks = self.shared.kernel, self.shared.landmarks[mine]
        if isinstance(kernel, UserKernel):  # It may not be positive semi-definite.
            own = LandmarkMap.nystroem(kernel, landmarks)
        else:
            own = LandmarkMap(kernel, landmarks, whiten_by_pivots(kernel(landmarks, landmarks)))
        return OwnFeatures(rows.transform(own.transform), partial(self._widen, mine, own))

    def _widen(self, mine: IntArray, own: LandmarkMap, coef: FloatArray) -> FloatArray:
        assert own.whitening is not None
        shared = np.zeros(len(self.owners))
        shared[mine] = own.whitening @ coef
        return shared


class _Span(PairFeatures):
    """Coordinates in the span of a pair's few rows, in which the best rule lies."""

    def of(self, pair: tuple[int, int], rows: RowSource) -> OwnFeatures:
        block = rows.take(np.arange(rows.n_rows))
        X = shift(block.X, origin := find_origin(block.X))
        whitening = whiten_by_pivots(gram := dense(X @ X.T))
        features = ArraySource(gram @ whitening, block.weight, block.y, n_jobs=1)
        return OwnFeatures(features, lambda coef: X.T @ (whitening @ coef), origin)
