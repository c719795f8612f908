"""A kernel's width, ridge and size for labelled rows, by leave-one-out error on a sample.

Ridge regression stands in for the final model. Wild rows are left out of the trial.

A width that suits the common classes can be so narrow that a new row of a rare, diffuse class is
near no landmark. So with three classes or more, a second, even trial weighs each class alike.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, find_origin, shift
from maxmargin.base.progress import stage
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import FeatureMap, LandmarkMap, LinearMap, whiten_by_pivots
from maxmargin.kernels.formulas import FormulaKernel, RBFKernel
from maxmargin.kernels.landmarks import choose_landmarks
from maxmargin.kernels.ridge import RidgeFit, best_ridge, count_draws
from maxmargin.rows.sampling import Sample, draw_sample, thin
from maxmargin.rows.sources import RowSource
from maxmargin.rows.wild import tame_rows

_LANDMARK_ROWS = 20_000  # More place the landmarks better, and slow each Lloyd step.
# A larger trial ranks the widths more surely, and costs rows × landmarks² for each width.
_TRIAL_ROWS, _TRIAL_LANDMARKS = 2000, 400
_EVEN_ROWS, _EVEN_CLASS_ROWS, _EVEN_LANDMARKS = 600, 20, 200  # likewise, of the even trial
_GRAPH_LANDMARKS = 500  # More follow finer shapes, and solvers pay their square.
_WORTH_MORE = 0.97  # of the error on half the landmarks; nearer 1 buys small gains with much time
_WIDEST, _NARROWEST = -4, 8  # gamma = 2 ** this / total variance; a wider range can overfit
_EVEN_WEIGHT = 2.0  # of the even trial; more guards rare classes better, at a cost to common ones
_ERROR_OF_A_GUESS = 4.0  # for each of many classes against the rest, with targets of 1 and -1
_SELDOM = 0.2  # of a class's rows; more would have the model check classes that it does recognise


class Tuner(ABC):
    """Makes the automatic choices for one source and kernel, each when it is first asked for."""

    def __init__(
        self, source: RowSource, kernel: Kernel, seed: int, class_totals: FloatArray | None
    ) -> None:
        self._source, self._given, self._seed = source, kernel, seed
        self._emphasis = None if class_totals is None else 1.0 / class_totals

    @property
    def kernel(self) -> Kernel:
        """The kernel, at its best width if it has one."""
        return self._given

    @property
    @abstractmethod
    def ridge(self) -> RidgeFit:
        """The ridge that suits the kernel."""

    @abstractmethod
    def feature_map(self, few: int, many: int) -> FeatureMap:
        """Fit the kernel's features. A formula has `few` or `many` landmarks by default."""

    def doubtful_classes(self, uses_priors: bool) -> IntArray:
        """Return the classes whose left-out rows a curved kernel's trial seldom recognises.

        `uses_priors` says whether the model favours a class for its size. Either way, a row counts
        only if its class is likelier than that size alone would make it.
        """
        if self._given.is_linear:  # Classes mask each other in a linear regression.
            return np.empty(0, np.intp)
        rows, scores = self._class_scores()
        y, k = np.asarray(rows.y), scores.shape[1]
        chances, priors = (scores + 1) / 2, np.bincount(y, rows.shares, k)
        ranked = chances if uses_priors else chances / np.where(priors > 0, priors, np.inf)
        is_won = (ranked.argmax(axis=1) == y) & (chances[np.arange(len(y)), y] > priors[y])
        return np.flatnonzero(np.bincount(y, is_won * _balance(rows).weight, k) < _SELDOM)

    def _class_scores(self) -> tuple[Sample, FloatArray]:
        """Return some rows, and their leave-one-out scores for each class against the rest."""
        return self._trial, self.ridge.scores

    @cached_property
    def sample(self) -> Sample:
        """The rows from which landmarks are chosen."""
        size = max(_LANDMARK_ROWS, self._given.n_landmarks or 0)
        return draw_sample(self._source, size, self._seed, emphasis=self._emphasis)

    @cached_property
    def _trial(self) -> Sample:
        is_wide = self._given.is_linear and self._source.n_columns > _TRIAL_ROWS // 2
        size = _TRIAL_ROWS // 2 if is_wide else _TRIAL_ROWS
        trial = draw_sample(self._source, size, self._seed + 1, emphasis=self._emphasis)
        if self._emphasis is None and trial.y is not None:
            trial = trial.select(tame_rows(trial.y[:, None]))
        return trial.select(tame_rows(trial.X, None if self._emphasis is None else trial.y))

    def _regress(self, features: Matrix, rows: Sample | None = None) -> RidgeFit:
        trial = self._trial if rows is None else rows
        assert trial.y is not None
        targets = trial.y[:, None]
        if self._emphasis is not None:
            targets = np.where(targets == np.arange(len(self._emphasis)), 1.0, -1.0)
        is_margin = self._emphasis is not None
        found = best_ridge(dense(features), targets, trial.shares, count_draws(trial), is_margin)
        return replace(found, share=found.share * self._share_seen(trial))

    def _share_seen(self, sample: Sample) -> float:
        """Return the factor that keeps a penalty fixed while the loss adds up over more rows."""
        n_drawn = int(sample.counts.sum())
        return n_drawn / self._source.n_rows if n_drawn >= _TRIAL_ROWS // 2 else 1.0


def make_tuner(
    source: RowSource, kernel: Kernel, seed: int, class_totals: FloatArray | None = None
) -> Tuner:
    """`y` holds class numbers if each class's total weight is given, and real targets otherwise."""
    if isinstance(kernel, FormulaKernel):
        return WidthTuner(source, kernel, seed, class_totals)
    return (_ColumnTuner if kernel.is_linear else _GraphTuner)(source, kernel, seed, class_totals)


class _ColumnTuner(Tuner):
    """The columns are the features, so only a ridge needs any rows."""

    @cached_property
    def ridge(self) -> RidgeFit:
        return self._regress(_principal_coordinates(self._trial.X))

    def feature_map(self, few: int, many: int) -> FeatureMap:
        return LinearMap()


class _GraphTuner(Tuner):
    """A graph has no width, so the ridge is judged on the final features."""

    @cached_property
    def ridge(self) -> RidgeFit:
        return self._regress(self._features.transform(self._trial.X))

    def feature_map(self, few: int, many: int) -> FeatureMap:
        return self._features

    @cached_property
    def _features(self) -> FeatureMap:
        # A row that is its own landmark would look unlike any new row, so landmarks stay fewer.
        count = min(_GRAPH_LANDMARKS, 8 + len(self.sample) // 3)
        return self._given.fit_features(self.sample, count, self._seed, self._source.n_jobs)


class WidthTuner(Tuner):
    """Tries a formula at several widths, and on fewer landmarks than the model gets."""

    _given: FormulaKernel
    _error_of_a_guess = _ERROR_OF_A_GUESS

    def __init__(
        self, source: RowSource, kernel: FormulaKernel, seed: int, class_totals: FloatArray | None
    ) -> None:
        super().__init__(source, kernel, seed, class_totals)
        self._ridge_at = cache(self._try_width)

    @cached_property
    def kernel(self) -> FormulaKernel:
        return self._given.adapt(self._trial, 2.0**self._power)

    @property
    def ridge(self) -> RidgeFit:
        return self._ridge_at(self._power)

    def feature_map(self, few: int, many: int) -> FeatureMap:
        count = self.count_landmarks(few, many)
        return self.kernel.fit_features(self.sample, count, self._seed, self._source.n_jobs)

    def count_landmarks(self, few: int, many: int) -> int:
        """Return the count asked for, or `many` if halving the trial's landmarks costs much."""
        if self._given.n_landmarks or few == many or len(self.sample) <= few:
            return self._given.n_landmarks or few
        half = choose_landmarks(self._trial, _TRIAL_LANDMARKS // 2, self._seed, self._source.n_jobs)
        features = _trial_features(self.kernel, half, self._trial.X)
        return many if self.ridge.error < _WORTH_MORE * self._regress(features).error else few

    @cached_property
    def _trial_landmarks(self) -> Matrix:
        count = min(self._given.n_landmarks or _TRIAL_LANDMARKS, _TRIAL_LANDMARKS)
        return choose_landmarks(self._trial, count, self._seed, self._source.n_jobs)

    @cached_property
    def _power(self) -> int:
        if not self._given.has_free_gamma:
            return 0
        with stage("Choosing the kernel's width"):
            most = _NARROWEST
            if self._emphasis is not None and len(self._emphasis) > 2:
                # Wider first: once a class is lost, a narrower kernel costs it nothing more.
                most = _descend(cache(self._judge_on_all_classes), -2)
            # One class against the rest likes a narrower kernel than a pair does, so the even
            # trial only sets a limit.
            found = _descend(lambda power: self._ridge_at(min(power, most)).error, 2)
            return min(found, most)

    def _judge_on_all_classes(self, power: int) -> float:
        """Add the even trial's error to the first's, each as a share of a guess's.

        Each class is judged at its own best ridge. The small one that tight classes need would
        overfit a diffuse class at every width, and so hide the width that suits it.
        """
        rows, _ = self._even_trial
        losses = self._regress(self._even_features(power), rows).losses
        by_class = np.array([np.bincount(np.asarray(rows.y), each) for each in losses])
        even = float(by_class.min(axis=0).sum()) / _ERROR_OF_A_GUESS
        return self._ridge_at(power).error / self._error_of_a_guess + _EVEN_WEIGHT * even

    @cached_property
    def _even_trial(self) -> tuple[Sample, Matrix]:
        """A few rows, among which every class has the same weight, and their landmarks."""
        size = max(_EVEN_ROWS, _EVEN_CLASS_ROWS * len(self._source.totals[1]))
        rows = _balance(thin(_balance(self._trial), size, self._seed))
        return rows, choose_landmarks(rows, _EVEN_LANDMARKS, self._seed, self._source.n_jobs)

    def _even_features(self, power: int) -> Matrix:
        kernel, (rows, landmarks) = self._given.adapt(self._trial, 2.0**power), self._even_trial
        return _trial_features(kernel, landmarks, rows.X)

    def _try_width(self, power: int) -> RidgeFit:
        kernel = self._given.adapt(self._trial, 2.0**power)
        return self._regress(_trial_features(kernel, self._trial_landmarks, self._trial.X))


def _trial_features(kernel: FormulaKernel, landmarks: Matrix, X: Matrix) -> Matrix:
    """Return Nyström features. An RBF kernel is definite, so quick pivots can whiten it."""
    if not isinstance(kernel, RBFKernel):
        return LandmarkMap.nystroem(kernel, landmarks).transform(X)
    return kernel(X, landmarks) @ whiten_by_pivots(kernel(landmarks, landmarks))


def _balance(rows: Sample) -> Sample:
    """Return labelled rows with a weight of 1 for each class."""
    y = np.asarray(rows.y)
    return replace(rows, weight=rows.weight / np.bincount(y, rows.weight)[y])


def _principal_coordinates(X: Matrix) -> FloatArray:
    """Return dense rows with the same distances, and no more columns than rows."""
    X = shift(X, find_origin(X[:100]))
    if X.shape[1] <= X.shape[0]:
        return dense(X)
    values, vectors = linalg.eigh(dense(X @ X.T), driver="evd")
    return np.asarray(vectors * np.sqrt(np.maximum(values, 0.0)))


def _descend(error: Callable[[int], float], step: int) -> int:
    """Walk downhill from 0 in steps of 2, the given way first. Then try 1 to the better side."""

    def at(power: int) -> float:
        return error(power) if _WIDEST <= power <= _NARROWEST else np.inf

    best = 0
    for stride in (step, -step):
        while at(best + stride) < at(best) * 0.999:
            best += stride
    between = best + (step if at(best + step) <= at(best - step) else -step) // 2
    return between if at(between) < at(best) * 0.999 else best
