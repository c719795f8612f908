"""A kernel's width, ridge and size for labelled rows, by leave-one-out error on a sample.

Ridge regression stands in for the final model. It has an exact leave-one-out formula, so one
eigendecomposition judges every ridge of a width.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray, Matrix, dense, find_origin, shift
from maxmargin.base.progress import stage
from maxmargin.kernels.features import FeatureMap, GraphMap, IdentityMap, NystroemMap
from maxmargin.kernels.formulas import Kernel
from maxmargin.kernels.kernel_spec import KernelSpec, count_neighbors
from maxmargin.kernels.landmarks import choose_landmarks, find_neighbors
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.rows.sampling import Sample, draw_sample
from maxmargin.rows.sources import ArraySource, RowSource

_LANDMARK_ROWS = 20_000
_TRIAL_ROWS = 2000
_TRIAL_LANDMARKS = 400
_GRAPH_LANDMARKS = 500
_RIDGES = np.logspace(0, -8, 17)  # as shares of the features' total variance
_WIDEST, _NARROWEST = -4, 8  # gamma = 2 ** this / total variance


@dataclass(frozen=True)
class Verdict:
    """The best ridge regression on some features."""

    error: float  # mean squared, leaving one out
    ridge: float  # for the mean squared error of all the rows, as a share of `variance`
    variance: float  # the features' total


class Tuner:
    """Makes the automatic choices for one source and kernel, each when it is first asked for.

    `y` holds class numbers if each class's total weight is given, and real targets otherwise.
    """

    def __init__(
        self, source: RowSource, spec: KernelSpec, seed: int, class_totals: FloatArray | None = None
    ) -> None:
        self._source, self._spec, self._seed = source, spec, seed
        self._emphasis = None if class_totals is None else 1.0 / class_totals
        self._judge_width = cache(self._judge_width_once)

    @cached_property
    def sample(self) -> Sample:
        """The rows from which landmarks are chosen."""
        size = max(_LANDMARK_ROWS, self._spec.n_landmarks or 0)
        return draw_sample(self._source, size, self._seed, emphasis=self._emphasis)

    @cached_property
    def kernel(self) -> Kernel:
        """The RBF, polynomial or user's kernel, at its best width."""
        return self._spec.function(self._trial, 2.0**self._power)

    @cached_property
    def verdict(self) -> Verdict:
        """The ridge that suits the kernel."""
        if self._spec.kernel == "linear":
            return self._judge(_principal_coordinates(self._trial.X))
        if self._spec.kernel == "graph":
            return self._judge(self._graph.transform(self._trial.X))
        return self._judge_width(self._power)

    def count_landmarks(self, few: int, many: int) -> int:
        """Return the count asked for, or `many` if halving the trial's landmarks costs much."""
        if self._spec.n_landmarks or few == many or len(self.sample) <= few:
            return self._spec.n_landmarks or few
        half = choose_landmarks(self._trial, _TRIAL_LANDMARKS // 2, self._seed, self._source.n_jobs)
        error = self._judge(NystroemMap.fit(self.kernel, half).transform(self._trial.X)).error
        return many if self.verdict.error < 0.97 * error else few

    def feature_map(self, few: int, many: int) -> FeatureMap:
        """Fit the kernel's features, on one of two counts of landmarks unless one was asked for."""
        if self._spec.kernel == "linear":
            return IdentityMap()
        if self._spec.kernel == "graph":
            return self._graph
        count = self.count_landmarks(few, many)
        landmarks = choose_landmarks(self.sample, count, self._seed, self._source.n_jobs)
        return NystroemMap.fit(self.kernel, landmarks)

    @cached_property
    def _trial(self) -> Sample:
        is_wide = self._spec.kernel == "linear" and self._source.n_columns > _TRIAL_ROWS // 2
        size = _TRIAL_ROWS // 2 if is_wide else _TRIAL_ROWS
        return draw_sample(self._source, size, self._seed + 1, emphasis=self._emphasis)

    @cached_property
    def _trial_landmarks(self) -> Matrix:
        count = min(self._spec.n_landmarks or _TRIAL_LANDMARKS, _TRIAL_LANDMARKS)
        return choose_landmarks(self._trial, count, self._seed, self._source.n_jobs)

    @cached_property
    def _graph(self) -> GraphMap:
        # A row that is its own landmark would look unlike any new row, so landmarks stay fewer.
        count = min(_GRAPH_LANDMARKS, 8 + len(self.sample) // 3)
        n_jobs = self._source.n_jobs
        search = LandmarkSearch(self._spec.landmarks(self.sample, count, self._seed, n_jobs))
        reach = count_neighbors(search.landmarks.shape[0])
        found = find_neighbors(search, self.sample.X, reach, n_jobs)
        return GraphMap.fit(search, found, self.sample.weight)

    @cached_property
    def _power(self) -> int:
        if not self._spec.has_free_gamma:
            return 0
        with stage("Choosing the kernel's width"):
            return _descend(lambda power: self._judge_width(power).error)

    def _judge_width_once(self, power: int) -> Verdict:
        kernel = self._spec.function(self._trial, 2.0**power)
        feature_map = NystroemMap.fit(kernel, self._trial_landmarks)
        rows = ArraySource(self._trial.X, n_jobs=self._source.n_jobs)
        return self._judge(rows.map_rows(feature_map.transform))

    def _judge(self, features: Matrix) -> Verdict:
        trial = self._trial
        assert trial.y is not None
        targets = trial.y[:, None]
        if self._emphasis is not None:
            targets = np.where(targets == np.arange(len(self._emphasis)), 1.0, -1.0)
        found = _best_ridge(dense(features), targets, trial.shares, self._emphasis is not None)
        # The penalty stays fixed while the loss adds up over more rows.
        n_drawn = int(trial.counts.sum())
        seen = n_drawn / self._source.n_rows if n_drawn >= _TRIAL_ROWS // 2 else 1.0
        return Verdict(found.error, found.ridge * seen, found.variance)


def _principal_coordinates(X: Matrix) -> FloatArray:
    """Return dense rows with the same distances, and no more columns than rows."""
    X = shift(X, find_origin(X[:100]))
    if X.shape[1] <= X.shape[0]:
        return dense(X)
    values, vectors = linalg.eigh(dense(X @ X.T), driver="evd")
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0.0)))


def _descend(error: Callable[[int], float]) -> int:
    """Walk downhill from 0, in steps of two and then of one."""
    best = 0
    for step in (2, -2, 1, -1):
        while _WIDEST <= best + step <= _NARROWEST and error(best + step) < error(best) * 0.999:
            best += step
    return best


def _best_ridge(
    features: FloatArray, targets: FloatArray, shares: FloatArray, is_margin: bool
) -> Verdict:
    root = np.sqrt(shares)[:, None]
    weighted = (features - shares @ features) * root
    values, vectors = linalg.eigh(weighted.T @ weighted, driver="evd")
    values, components = np.maximum(values, 0.0), weighted @ vectors
    centred = (targets - shares @ targets) * root
    projected, squares = components.T @ centred, components**2
    variance, errors = float(values.sum()) or 1.0, []
    for ridge in _RIDGES * variance:
        inverse = 1.0 / (values + ridge)
        residuals = centred - components @ (inverse[:, None] * projected)
        residuals /= np.maximum(1.0 - shares - squares @ inverse, 1e-12)[:, None]
        if is_margin:  # To overshoot a label is no error.
            residuals = np.maximum(residuals * targets, 0.0)
        errors.append(float((residuals**2).sum()))
    # Of ridges that are as good as each other, the largest.
    best = int(np.argmax(np.array(errors) <= 1.001 * min(errors)))
    return Verdict(errors[best], float(_RIDGES[best]), variance)
