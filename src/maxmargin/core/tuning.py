"""A kernel's width and ridge for labelled rows, by leave-one-out error on a sample.

Ridge regression stands in for the final model. It has an exact leave-one-out formula, so one
eigendecomposition judges every ridge of a width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import linalg

from maxmargin.core.arrays import FloatArray, Matrix, dense
from maxmargin.core.features import FeatureMap, GraphMap, NystroemMap
from maxmargin.core.kernel_spec import KernelSpec, count_neighbors
from maxmargin.core.landmarks import choose_landmarks, find_neighbors
from maxmargin.core.neighbors import LandmarkSearch
from maxmargin.core.progress import stage
from maxmargin.core.rows import ArraySource, RowSource
from maxmargin.core.sampling import Sample, draw_sample

_LANDMARK_ROWS = 20_000
_TRIAL_ROWS = 2000
_TRIAL_LANDMARKS = 400
_RIDGES = np.logspace(0, -6, 13)
_WIDEST, _NARROWEST = -4, 8  # gamma = 2 ** this / total variance


@dataclass(frozen=True)
class TunedKernel:
    """A feature map, and the ridge that suits it."""

    feature_map: FeatureMap
    ridge: float  # as a share of the features' total variance


def tune_kernel(
    source: RowSource,
    spec: KernelSpec,
    n_landmarks: int,
    seed: int,
    class_totals: FloatArray | None = None,
) -> TunedKernel:
    """Fit a kernel other than the linear one, with `n_landmarks` unless the spec has a count.

    `y` holds class numbers if each class's total weight is given, and real targets otherwise.
    """
    with stage("Choosing the kernel"):
        emphasis = None if class_totals is None else 1.0 / class_totals
        size = max(_LANDMARK_ROWS, spec.n_landmarks or 0)
        sample = draw_sample(source, size, seed, emphasis=emphasis)
        drawn = ArraySource(sample.X, sample.weight, sample.y, n_jobs=1)
        trial = draw_sample(drawn, _TRIAL_ROWS, seed + 1, emphasis=emphasis)
        assert trial.y is not None
        if class_totals is None:
            targets = trial.y[:, None]
        else:
            targets = np.where(trial.y[:, None] == np.arange(len(class_totals)), 1.0, -1.0)

        def judge(feature_map: FeatureMap) -> tuple[float, float]:
            features = dense(feature_map.transform(trial.X))
            return _best_ridge(features, targets, trial.shares, class_totals is not None)

        if spec.kernel == "graph":
            feature_map: FeatureMap = _fit_graph(sample, spec, n_landmarks, seed, source.n_jobs)
            _, ridge = judge(feature_map)
        else:
            landmarks = spec.landmarks(sample, n_landmarks, seed, source.n_jobs)
            few = landmarks
            if landmarks.shape[0] > _TRIAL_LANDMARKS:
                few = choose_landmarks(trial, _TRIAL_LANDMARKS, seed, source.n_jobs)

            @cache
            def attempt(power: int) -> tuple[float, float]:
                return judge(NystroemMap.fit(spec.function(trial, 2.0**power), few))

            power = _descend(lambda power: attempt(power)[0]) if spec.has_free_gamma else 0
            _, ridge = attempt(power)
            feature_map = NystroemMap.fit(spec.function(trial, 2.0**power), landmarks)
    # The penalty stays fixed while the loss adds up over more rows.
    seen = trial.counts.sum() / len(sample) * min(1.0, size / source.n_rows)
    return TunedKernel(feature_map, max(ridge * float(seen), float(_RIDGES[-1])))


def _fit_graph(
    sample: Sample, spec: KernelSpec, n_landmarks: int, seed: int, n_jobs: int | None
) -> GraphMap:
    # A row that is its own landmark would look unlike any new row, so landmarks stay fewer.
    landmarks: Matrix = spec.landmarks(sample, min(n_landmarks, 8 + len(sample) // 3), seed, n_jobs)
    search = LandmarkSearch(landmarks)
    found = find_neighbors(search, sample.X, count_neighbors(landmarks.shape[0]), n_jobs)
    return GraphMap.fit(search, found, sample.weight)


def _descend(error: Callable[[int], float]) -> int:
    """Walk downhill from 0, in steps of two and then of one."""
    best = 0
    for step in (2, -2, 1, -1):
        while _WIDEST <= best + step <= _NARROWEST and error(best + step) < error(best) * 0.999:
            best += step
    return best


def _best_ridge(
    features: FloatArray, targets: FloatArray, shares: FloatArray, is_margin: bool
) -> tuple[float, float]:
    """Return the least leave-one-out error, and its ridge."""
    root = np.sqrt(shares)[:, None]
    weighted = (features - shares @ features) * root
    values, vectors = linalg.eigh(weighted.T @ weighted, driver="evd")
    values, components = np.maximum(values, 0.0), weighted @ vectors
    centred = (targets - shares @ targets) * root
    projected, squares = components.T @ centred, components**2
    errors = []
    for ridge in _RIDGES * (values.sum() or 1.0):
        inverse = 1.0 / (values + ridge)
        residuals = centred - components @ (inverse[:, None] * projected)
        residuals /= np.maximum(1.0 - shares - squares @ inverse, 1e-12)[:, None]
        if is_margin:  # To overshoot a label is no error.
            residuals = np.maximum(residuals * targets, 0.0)
        errors.append(float((residuals**2).sum()))
    best = int(np.argmin(errors))
    return errors[best], float(_RIDGES[best])
