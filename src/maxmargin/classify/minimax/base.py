"""What the three minimax probability machines share: all but the choice of a point on the path."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, Matrix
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
from maxmargin.classify.minimax.frontier import Frontier, MinimaxPath, Rule, worst_case_accuracy
from maxmargin.classify.minimax.moment_checks import check_moments
from maxmargin.classify.minimax.paths import Ridge, path_from_moments, path_from_rows
from maxmargin.classify.pairwise import (
    PairRules,
    PairwiseClassifier,
    class_totals,
    list_pairs,
    map_pairs,
    name_pairs,
)
from maxmargin.kernels.features import FeatureMap, IdentityMap
from maxmargin.kernels.formulas import Kernel
from maxmargin.kernels.kernel_spec import KernelSpec
from maxmargin.kernels.tuning import Tuner
from maxmargin.rows.moments import ClassMoments, class_moments, merge_classes
from maxmargin.rows.sources import ArraySource, RowSource

_LANDMARKS = 500
_STREAM_UP_TO = 5000


class UnreachableError(ValueError):
    """No rule has the worst-case accuracy that was asked for."""


@dataclass(frozen=True)
class Training:
    """What a machine may consult to choose its rules."""

    feature_map: FeatureMap
    moments: ClassMoments
    source: RowSource | None = None
    held_out: RowSource | None = None
    seed: int = 0

    def join(self, rules: list[Rule]) -> PairRules:
        """Return the function that scores rows by each of the rules."""
        coef = np.column_stack([rule.coef for rule in rules])
        return PairRules(self.feature_map, coef, np.array([rule.intercept for rule in rules]))


class MinimaxClassifier(PairwiseClassifier):
    """A minimax probability machine. A subclass says which point of the path it takes."""

    _moments: ClassMoments

    def __init__(
        self,
        *,
        kernel: str | Kernel = "linear",
        ridge: float | str = "auto",
        n_folds: int | None = None,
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
            if n_folds:
                self.cross_fitted_worst_case_accuracy_ = self._cross_fit(source, n_folds, seed)
            self._fit_source(source, seed)
        return self

    def _moments_decide(self) -> bool:
        if self.kernel != "linear" or self.n_folds is not None:
            raise AttributeError(
                'Moments decide the model only with kernel="linear" and n_folds=None.'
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
        if is_first and hasattr(self, "_rules"):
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
            added = class_moments(source, IdentityMap().transform)
            self._moments = added if is_first else merge_classes(self._moments, added)
            if len(self._moments) == len(known):
                try:
                    self._solve_moments(self._moments, self._check_ridge())
                except UnreachableError as error:  # Later rows may put it within reach.
                    if hasattr(self, "_rules"):
                        del self._rules, self.worst_case_accuracy_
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

    def _review(self, rules: list[Rule], training: Training) -> None:
        """Warn of a subclass's degenerate answers."""

    def _check_ridge(self) -> float | None:
        ridge: float | None = check_number("ridge", self.ridge, least=0, auto=True)
        return ridge

    def _fit_source(self, source: RowSource, seed: int) -> None:
        spec, share = KernelSpec.of(self), self._check_ridge()
        source, held_out = self._hold_out(source, seed)
        is_linear = spec.kernel == "linear"
        tuner = Tuner(source, spec, seed, class_totals(source))
        feature_map = tuner.feature_map(_LANDMARKS, _LANDMARKS)
        if share is None and not is_linear:
            share = tuner.verdict.ridge
        is_wide = is_linear and source.n_columns > MATRIX_UP_TO
        moments = class_moments(
            source, feature_map.transform, full=not is_wide, description="Summarising the classes"
        )
        ridge, short = Ridge(share, per_column=is_linear), []

        def find_path(p: int, q: int) -> MinimaxPath:
            if not is_wide:
                return path_from_moments(moments[p], moments[q], ridge)
            path, convergence = path_from_rows(source, (p, q), moments[p], moments[q], ridge)
            if not convergence.converged:
                short.append(convergence.gap)
            return path

        self._solve(find_path, Training(feature_map, moments, source, held_out, seed))
        if is_linear and not is_wide:
            self._moments = moments
        if short:
            warn(
                f"The solver stopped short, at a relative residual of {max(short):.1g}. The bounds "
                "hold for the rule that it found, but a better one may exist. Raise ridge."
            )

    def _solve_moments(self, moments: ClassMoments, share: float | None) -> None:
        ridge = Ridge(share, per_column=True)
        self._solve(
            lambda p, q: path_from_moments(moments[p], moments[q], ridge),
            Training(IdentityMap(), moments),
        )

    def _solve(self, find_path: Callable[[int, int], MinimaxPath], training: Training) -> None:
        def solve_pair(p: int, q: int) -> tuple[Frontier, Rule]:
            path = find_path(p, q)
            is_void = path.frontier.is_void
            return path.frontier, path.rule(0.0) if is_void else self._choose(
                path, (p, q), training
            )

        k = len(self.classes_)
        solved = map_pairs(solve_pair, k, check_jobs(self.n_jobs))
        self._frontiers = [frontier for frontier, _ in solved]
        rules = [rule for _, rule in solved]
        self._rules = training.join(rules)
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

    def _cross_fit(self, source: RowSource, n_folds: int, seed: int) -> FloatArray:
        """Return Cantelli's bound on scores from models that did not see the rows."""
        rows, k = source.targets, len(self.classes_)
        assert rows.y is not None
        rng = np.random.default_rng(seed)
        members = [
            rng.permutation(np.flatnonzero((rows.y == c) & (rows.weights() > 0))) for c in range(k)
        ]
        if (fewest := min(map(len, members))) < n_folds:
            raise ValueError(
                f"n_folds={n_folds} needs that many rows of each class, but one has {fewest}."
            )
        moments: ClassMoments = {}
        for fold in range(n_folds):
            held = np.sort(np.concatenate([positions[fold::n_folds] for positions in members]))
            model = clone(self)
            model.classes_ = self.classes_
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", MaxMarginWarning)  # The full fit gives them.
                try:
                    model._fit_source(source.without(held), seed)
                except ValueError as error:
                    raise ValueError(f"In a fold of n_folds={n_folds}: {error}") from None
            scored = class_moments(source.subset(held), model._rules, full=False)
            moments = merge_classes(moments, scored)
        kappas = [
            m.mean / np.sqrt(m.diagonal().covariance + 1e-24) for _, m in sorted(moments.items())
        ]
        duels = [[-kappas[p][i], kappas[q][i]] for i, (p, q) in enumerate(list_pairs(k))]
        return _join_bounds(list(worst_case_accuracy(duels)), k)


def _join_bounds(accuracies: list[FloatArray], n_classes: int) -> FloatArray:
    """A row is right if it wins every duel of its class, so the duels' errors add up."""
    errors = np.bincount(np.ravel(list_pairs(n_classes)), 1.0 - np.ravel(accuracies))
    return np.asarray(np.maximum(1.0 - errors, 0.0))
