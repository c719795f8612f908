"""What the three minimax probability machines share: all but the choice of a point on the path."""

import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.errors import MaxMarginWarning, warn
from maxmargin.base.progress import show_progress
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import (
    check_jobs,
    check_number,
    check_rows,
    check_target,
    check_weights,
    draw_seed,
)
from maxmargin.classify.covariances import MATRIX_UP_TO
from maxmargin.classify.folds import shuffle_classes, take_fold
from maxmargin.classify.minimax.frontier import Frontier, MinimaxPath, Rule, worst_case_accuracy
from maxmargin.classify.minimax.moment_checks import check_moments
from maxmargin.classify.minimax.paths import Ridge
from maxmargin.classify.minimax.training import Training
from maxmargin.classify.pairwise import (
    PairwiseClassifier,
    list_pairs,
    map_pairs,
    name_pairs,
    pairs_without,
)
from maxmargin.kernels.features import KernelFunction, LinearMap
from maxmargin.kernels.names import kernel_of
from maxmargin.rows.columns import LeanRows
from maxmargin.rows.moments import ClassMoments, class_moments, merge_classes
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import on_columns
from maxmargin.scoring.nodes import Node

_STREAM_UP_TO = 5000  # columns, at which each class's covariance takes 200 MB
_REMEDY = 'Try a smaller gamma or kernel="linear", or add rows.'


class UnreachableError(ValueError):
    """No rule has the worst-case accuracy that was asked for."""


@dataclass(frozen=True)
class _Solution:
    """Each pair's frontier and rule."""

    training: Training
    frontiers: list[Frontier]
    rules: list[Rule]
    residual: float  # the worst of any conjugate gradients that stopped short


class MinimaxClassifier(PairwiseClassifier):
    """A minimax probability machine. A subclass says which point of the path it takes."""

    _moments: ClassMoments

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "linear",
        ridge: float | str = "auto",
        n_folds: int | None = None,
        probability: bool = False,
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.ridge = ridge
        self.n_folds = n_folds
        self.probability = probability
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of an array, a sparse matrix or a data frame, Dask's too."""
        n_folds = (
            None
            if self.n_folds is None
            else check_number("n_folds", self.n_folds, least=2, whole=True)
        )
        seed = draw_seed(self.random_state)
        with serial_libraries(), show_progress(self.verbose):
            source = self._check_labelled(X, y, sample_weight)
            self._check_settings()
            is_linear, is_wide = kernel_of(self).is_linear, source.n_columns > MATRIX_UP_TO
            lean = LeanRows.of(source) if is_linear and is_wide else LeanRows(source)
            lean.source.groups = source.groups
            if n_folds:
                self.cross_fitted_worst_case_accuracy_ = self._cross_fit(lean.source, n_folds, seed)
            solution = self._learn(lean.source, seed)
            self._calibrate(source, refit := partial(self._refit, solution, lean), seed)
            if is_linear and not is_wide:
                self._moments = solution.training.moments
            self._store(solution, lean.columns)
            assert solution.training.tuner is not None
            # Among many classes a rare one is always at risk, since it gets few landmarks.
            favours_size = self._uses_priors() or len(self.classes_) > 2
            suspects = solution.training.tuner.doubtful_classes(favours_size)
            self._check_recognition(source, suspects, refit, seed, _REMEDY)
        return self

    def _moments_decide(self) -> bool:
        if self.kernel != "linear" or self.n_folds is not None or self.probability:
            raise AttributeError(
                'Moments decide the model only with kernel="linear", n_folds=None and '
                "probability=False."
            )
        return True

    @available_if(lambda self: self._moments_decide())  # type: ignore[untyped-decorator]
    def partial_fit(
        self,
        X: Matrix,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add rows. The model is the one that `fit` gives on all the rows so far.

        The first call must name all the `classes`, and the model predicts once it has seen each.
        """
        is_first = not hasattr(self, "_moments")
        if is_first and hasattr(self, "scoring_tree_"):
            raise ValueError(
                "This model kept no covariances to add to: it was wide, had a kernel, or was made "
                "from moments without counts. Start a new model, and call only partial_fit."
            )
        if is_first and classes is None:
            raise ValueError(
                "The first call of partial_fit must name all the classes: classes=[...]."
            )
        X = check_rows(self, X, reset=is_first)
        if X.shape[1] > _STREAM_UP_TO:
            raise ValueError(
                f"partial_fit keeps a d × d matrix for each class, so it takes up to "
                f"{_STREAM_UP_TO} columns, not {X.shape[1]}. Use fit, which needs no such matrix."
            )
        labels = check_target(self, y, X.shape[0])
        known = self.classes_ if classes is None else unique_labels(classes)
        if len(known) < 2 or not (is_first or np.array_equal(known, self.classes_)):
            raise ValueError("classes must list two or more, and the same ones in every call.")
        if len(unknown := np.setdiff1d(unique_labels(labels, known), known)):
            raise ValueError(f"y has labels that are not among the classes: {unknown.tolist()}.")
        self.classes_ = known
        self._check_settings()
        weight, codes = check_weights(sample_weight, len(labels)), np.searchsorted(known, labels)
        source = ArraySource(X, weight, codes, n_jobs=check_jobs(self.n_jobs))
        with serial_libraries():
            added = class_moments(source, LinearMap().transform, ends=True)
            self._moments = added if is_first else merge_classes(self._moments, added)
            if len(self._moments) == len(known):
                try:
                    self._solve_moments(self._moments, self._check_ridge())
                except UnreachableError as error:  # Later rows may put it within reach.
                    if hasattr(self, "scoring_tree_"):
                        del self.scoring_tree_, self.worst_case_accuracy_
                    warn(f"The rows are kept, but there is no model yet. {error}")
        return self

    @classmethod
    def from_moments(
        cls,
        means: ArrayLike,
        covariances: ArrayLike,
        *,
        classes: ArrayLike | None = None,
        counts: ArrayLike | None = None,
        **parameters: Any,
    ) -> Self:
        """Make a fitted linear model from each class's mean and covariance alone.

        Parameters
        ----------
        means : array of shape (n_classes, n_features)
        covariances : array of shape (n_classes, n_features, n_features)
        classes : array of shape (n_classes,), default=0, 1, ...
        counts : array of shape (n_classes,), default=None
            The rows behind each estimate. Without them the moments count as exact, so that
            `ridge="auto"` adds nothing, and the classes as equally common.
        **parameters
            Those of the constructor.
        """
        model = cls(**parameters)
        try:
            model._moments_decide()
        except AttributeError as error:
            raise ValueError(str(error)) from None
        model.classes_, moments = check_moments(means, covariances, classes, counts)
        model.n_features_in_ = len(moments[0].mean)
        model._check_settings()
        ridge = model._check_ridge()
        with serial_libraries():
            model._solve_moments(moments, 0.0 if ridge is None and counts is None else ridge)
        if counts is not None:
            model._moments = moments
        return model

    def tradeoff_curve(self, classes: ArrayLike | None = None, n_points: int = 201) -> FloatArray:
        """Return the best pairs of plug-in worst-case accuracies, of shape (n_points, 2).

        The columns follow `classes`, which names two of them and defaults to `classes_`.
        Down the rows, the first falls from its highest value to 0 and the second rises.
        """
        check_is_fitted(self)
        known = self.classes_.tolist()
        wanted = known if classes is None else list(np.asarray(classes, dtype=object).ravel())
        if len(wanted) != 2 or wanted[0] == wanted[1] or any(c not in known for c in wanted):
            raise ValueError(f"A curve joins two classes. Name two of {known} with classes=.")
        p, q = map(known.index, wanted)
        frontier = self._frontiers[list_pairs(len(known)).index((min(p, q), max(p, q)))]
        curve = frontier.curve(check_number("n_points", n_points, least=2, whole=True))
        return curve if p < q else curve[::-1, ::-1]

    def _choose(self, path: MinimaxPath, pair: tuple[int, int], training: Training) -> Rule:
        """Return the rule for a pair of classes. By default it is the balanced one."""
        return path.rule(path.frontier.balanced())

    def _hold_out(self, source: RowSource, seed: int) -> tuple[RowSource, RowSource | None]:
        """Return the rows to train on, and any that `_choose` needs to have played no part."""
        return source, None

    def _check_settings(self) -> None:
        """Check a subclass's parameters, once `classes_` is known."""

    def _uses_priors(self) -> bool:
        """Say whether the rules favour a class for its size."""
        return False

    def _review(self, rules: list[Rule], training: Training) -> None:
        """Warn of a subclass's degenerate answers."""

    def _review_sides(self, rule: Rule, training: Training, remedy: str) -> None:
        """Warn if the one rule of two classes gives every training row to one of them."""
        source = training.source
        if source is None or rule.means[0] < 0 < rule.means[1]:  # Each mean has rows beyond it.
            return
        is_second = source.map_rows(training.join([rule]))[source.targets.weights() > 0] > 0
        if is_second.all() or not is_second.any():
            self._warn_of_one_class([(0, 1)], remedy)

    def _check_ridge(self) -> float | None:
        ridge: float | None = check_number("ridge", self.ridge, least=0, auto=True)
        return ridge

    def _learn(self, source: RowSource, seed: int) -> _Solution:
        kernel, share = kernel_of(self), self._check_ridge()
        source, held_out = self._hold_out(source, seed)
        return self._solve(replace(Training.of(source, kernel, share, seed), held_out=held_out))

    def _solve_moments(self, moments: ClassMoments, share: float | None) -> None:
        self._store(self._solve(Training(LinearMap(), Ridge(share, per_column=True), moments)))

    def _solve(self, training: Training) -> _Solution:
        def solve_pair(p: int, q: int) -> tuple[Frontier, Rule, float]:
            path = training.path((p, q))
            rule = path.rule(0.0) if path.frontier.is_void else self._choose(path, (p, q), training)
            return path.frontier, rule, path.residual

        solved = map_pairs(solve_pair, len(self.classes_), check_jobs(self.n_jobs))
        frontiers, rules, residuals = zip(*solved, strict=True)
        return _Solution(training, list(frontiers), list(rules), max(residuals))

    def _refit(
        self, solution: _Solution, lean: LeanRows, held: IntArray, classes: list[int] | None = None
    ) -> Node:
        """Return the rules at the same points of the paths that the other rows give.

        With `classes`, the pairs that have none of them keep their rules.
        """
        training, k = solution.training.on(lean.source.without(held)), len(self.classes_)
        chosen = dict(zip(list_pairs(k), solution.rules, strict=True))
        kept = pairs_without(solution.rules, k, classes)

        def follow(p: int, q: int) -> Rule:
            if (p, q) in kept:
                return kept[p, q]
            return training.path((p, q)).rule(chosen[p, q].position).shifted(chosen[p, q].offset)

        return on_columns(lean.columns, training.join(map_pairs(follow, k, lean.source.n_jobs)))

    def _store(self, solution: _Solution, columns: IntArray | None = None) -> None:
        training, rules, k = solution.training, solution.rules, len(self.classes_)
        self._frontiers = solution.frontiers
        self.scoring_tree_ = self._by_class(on_columns(columns, training.join(rules)))
        self.worst_case_accuracy_ = _join_bounds([rule.accuracies for rule in rules], k)
        if lone := [c for c in range(k) if training.moments[c].count == 1]:
            warn(
                f"Class {self.classes_.tolist()[lone[0]]!r} has one row, so its spread is unknown "
                "and worst_case_accuracy_ means nothing for it. Add rows of that class."
            )
        pairs = zip(list_pairs(k), self._frontiers, strict=True)
        if void := [pair for pair, frontier in pairs if frontier.is_void]:
            warn(
                f"The means of {name_pairs(self.classes_, void)} are equal, so no rule on these "
                'features tells them apart, and the first is always chosen. Try kernel="rbf".'
            )
        else:
            self._review(rules, training)
        if residual := solution.residual:
            warn(
                f"The solver stopped short, at a relative residual of {residual:.1g}. The bounds "
                "hold for the rule that it found, but a better one may exist. Raise ridge."
            )

    def _cross_fit(self, source: RowSource, n_folds: int, seed: int) -> FloatArray:
        """Return Cantelli's bound on scores from models that did not see the rows."""
        k = len(self.classes_)
        members = shuffle_classes(source.targets, k, seed)
        if (fewest := min(map(len, members))) < n_folds:
            raise ValueError(
                f"n_folds={n_folds} needs that many rows of each class, but one has {fewest}."
            )
        moments: ClassMoments = {}
        for fold in range(n_folds):
            held = take_fold(members, fold, n_folds)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", MaxMarginWarning)  # The full fit gives them.
                try:
                    solution = self._learn(source.without(held), seed)
                except ValueError as error:
                    raise ValueError(f"In a fold of n_folds={n_folds}: {error}") from None
            score = solution.training.join(solution.rules)
            scored = class_moments(source.subset(held), score, full=False)
            moments = merge_classes(moments, scored)
        kappas = [
            m.mean / np.sqrt(m.diagonal().covariance + 1e-24) for _, m in sorted(moments.items())
        ]
        pairs = [[-kappas[p][i], kappas[q][i]] for i, (p, q) in enumerate(list_pairs(k))]
        return _join_bounds(list(worst_case_accuracy(pairs)), k)


def _join_bounds(accuracies: list[FloatArray], n_classes: int) -> FloatArray:
    """Return each class's bound, 1 - Σ (1 - its bound against another class), from the pairs'.

    A row is right only if it wins against every other class, so those errors add up.
    """
    errors = np.bincount(np.ravel(list_pairs(n_classes)), 1.0 - np.ravel(accuracies))
    return np.asarray(np.maximum(1.0 - errors, 0.0))
