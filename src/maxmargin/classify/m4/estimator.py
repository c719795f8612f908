"""The `MaxiMinMarginClassifier` estimator."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.class_weight import compute_class_weight

from maxmargin.base.arrays import Matrix
from maxmargin.base.errors import warn
from maxmargin.base.progress import show_progress
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_number, draw_seed
from maxmargin.classify.covariances import MATRIX_UP_TO
from maxmargin.classify.m4.hinge import InseparableError
from maxmargin.classify.m4.pair_features import PairFeatures
from maxmargin.classify.m4.two_classes import M4Settings, MarginRule, fit_pair
from maxmargin.classify.pairwise import (
    PairwiseClassifier,
    class_totals,
    list_pairs,
    map_pairs,
    name_pairs,
)
from maxmargin.kernels.base import Kernel
from maxmargin.kernels.features import KernelFunction, LinearMap
from maxmargin.kernels.names import kernel_of
from maxmargin.kernels.tuning import Tuner, make_tuner
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import linear_scores

_THREADS_FROM_CELLS = 2_000_000  # A pass over fewer takes less time than starting threads.


class MaxiMinMarginClassifier(PairwiseClassifier):
    """The Maxi-Min Margin Machine (M4): an SVM whose margin is in each class's own spread.

    For each pair of classes it minimises ½((σ₀ + σ₁) / 2)² + C Σ hinge, where σ is a class's
    standard deviation along w, and then moves the boundary towards the tighter class.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        The cost of a unit of slack. `numpy.inf` is the hard margin.
    kernel : {"linear", "rbf", "poly", "graph"} or callable, default="linear"
        A callable takes two matrices of rows and returns the matrix of their similarities.
    covariance : {"class", "pooled", "identity"}, default="class"
        Each class's own covariance, the mean of the two, or the identity, which gives the SVM.
    shrinkage : "auto" or float, default="auto"
        How far, from 0 to 1, each covariance moves towards a sphere of the mean variance.
        The automatic C and shrinkage follow the leave-one-out error of a sample.
    class_weight : dict or "balanced", default=None
        Multiplies the cost of each class's slack.
    gamma, degree, coef0
        As in `MPMClassifier`.
    n_landmarks : "auto" or int, default="auto"
        The number of points on which each pair's kernel is built. "auto" is 400, or 1000 where
        more of them help, and fewer with many classes. With one for every row it is exact.
    tol : float, default=1e-8
        The duality gap at which to stop, relative to the objective.
    max_iter : int, default=500
        The most Newton steps on one set of rows.
    n_jobs, random_state, verbose
        As in `MPMClassifier`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    margin_ : ndarray of shape (n_pairs,)
        ρ: the distance from the boundary to each class's margin, in that class's standard
        deviations. Pairs are in the order (0, 1), (0, 2), ..., (1, 2), ...
    support_ : ndarray
        The training rows on or inside any pair's margin that hold its rule in place.
    objective_, C_, shrinkage_, n_iter_ : ndarray of shape (n_pairs,)
        The minimum reached, the settings used and the count of Newton steps.
    coef_ : ndarray of shape (n_pairs, n_features)
        For the linear kernel. Each pair's rule is positive for its second class.
    intercept_ : ndarray of shape (n_pairs,)

    Examples
    --------
    The second class is three times as wide, so it gets three quarters of the gap from 1 to 9.

    >>> from maxmargin import MaxiMinMarginClassifier
    >>> model = MaxiMinMarginClassifier(C=float("inf"), shrinkage=0)
    >>> model = model.fit([[-1], [1], [9], [15]], ["a", "a", "b", "b"])
    >>> model.predict([[2.9], [3.1]]).tolist(), model.margin_.round(3).tolist()
    (['a', 'b'], [2.0])
    """

    def __init__(
        self,
        *,
        C: float | str = "auto",
        kernel: str | KernelFunction = "linear",
        covariance: str = "class",
        shrinkage: float | str = "auto",
        class_weight: dict[Any, float] | str | None = None,
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        tol: float = 1e-8,
        max_iter: int = 500,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.covariance = covariance
        self.shrinkage = shrinkage
        self.class_weight = class_weight
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to the rows of an array, a sparse matrix or a data frame, Dask's too."""
        source = self._weigh_classes(self._check_labelled(X, y, sample_weight))
        kernel, seed, k = kernel_of(self), draw_seed(self.random_state), len(self.classes_)
        totals = class_totals(source)
        tuner = make_tuner(source, kernel, seed, totals)
        with serial_libraries(), show_progress(self.verbose):
            settings = self._check_settings(kernel, source, tuner, float(totals.sum()))
            features = PairFeatures.fit(tuner, k, seed, source.n_jobs)
            # The threads go to the pairs, unless each pair must read the rows for itself.
            by_pair = isinstance(source, ArraySource) and k > 2
            rules = map_pairs(
                lambda p, q: self._fit_pair(source, features, (p, q), settings, by_pair),
                k,
                source.n_jobs if by_pair else 1,
            )
        self._store(features, rules)
        return self

    def _weigh_classes(self, source: RowSource) -> RowSource:
        if self.class_weight is None:
            return source
        totals = class_totals(source)
        if isinstance(self.class_weight, dict):
            factors = compute_class_weight(
                self.class_weight, classes=self.classes_, y=self.classes_
            )
        else:
            check_choice("class_weight", self.class_weight, ["balanced"], other="a dict")
            factors = totals.mean() / totals
        if not np.all((factors > 0) & np.isfinite(factors)):
            raise ValueError(f"class_weight must be positive, not {self.class_weight!r}.")
        return source.recode(
            lambda rows: replace(rows, weight=rows.weights() * factors[rows.y]), True
        )

    def _check_settings(
        self, kernel: Kernel, source: RowSource, tuner: Tuner, total: float
    ) -> M4Settings:
        C = check_number("C", self.C, above=0, most=np.inf, auto=True)
        check_choice("covariance", self.covariance, ("class", "pooled", "identity"))
        shrinkage = check_number("shrinkage", self.shrinkage, least=0, most=1, auto=True)
        tol = check_number("tol", self.tol, above=0)
        max_iter = check_number("max_iter", self.max_iter, least=1, whole=True)
        is_auto = C is None or (shrinkage is None and self.covariance != "identity")
        ridge = tuner.ridge.share * tuner.ridge.variance * total if is_auto else 0.0
        has_matrices = not kernel.is_linear or source.n_columns <= MATRIX_UP_TO
        return M4Settings(C, self.covariance, shrinkage, ridge, has_matrices, tol, max_iter)

    def _fit_pair(
        self,
        source: RowSource,
        features: PairFeatures,
        pair: tuple[int, int],
        settings: M4Settings,
        is_serial: bool,
    ) -> MarginRule:
        targets, own = source.targets, features.of(pair)
        mine = np.flatnonzero(np.isin(np.asarray(targets.y), pair) & (targets.weights() > 0))
        y = np.asarray(np.asarray(targets.y)[mine] == pair[1], dtype=np.intp)
        rows = source.subset(mine).attach(y=y)
        rows.n_jobs = 1 if is_serial else source.n_jobs
        if not isinstance(own, LinearMap):
            rows = rows.transform(own.transform)
        if isinstance(rows, ArraySource) and rows.rows.X.size < _THREADS_FROM_CELLS:
            rows.n_jobs = 1
        try:
            rule = fit_pair(rows, y, targets.weights()[mine], settings)
        except InseparableError:
            raise ValueError(
                f"The hard margin cannot be met: {name_pairs(self.classes_, [pair])} are not "
                'separable with this kernel. Use a finite C, or C="auto".'
            ) from None
        return replace(
            rule,
            coef=features.widen(pair, own, rule.coef),
            support=mine[rule.support],
        )

    def _store(self, features: PairFeatures, rules: list[MarginRule]) -> None:
        coef = np.column_stack([rule.coef for rule in rules])
        intercept = np.array([rule.intercept for rule in rules])
        self._store_rules(linear_scores(features.shared, coef, intercept))
        self.margin_ = np.array([rule.margin for rule in rules])
        self.support_ = np.unique(np.concatenate([rule.support for rule in rules]))
        self.objective_ = np.array([rule.objective for rule in rules])
        self.C_ = np.array([rule.C for rule in rules])
        self.shrinkage_ = np.array([rule.shrinkage for rule in rules])
        self.n_iter_ = np.array([rule.convergence.n_iter for rule in rules])
        solved = list(zip(list_pairs(len(self.classes_)), rules, strict=True))
        if short := [pair for pair, rule in solved if not rule.convergence.converged]:
            warn(
                f"The solver stopped short for {name_pairs(self.classes_, short)}, at a relative "
                f"gap of {max(rule.convergence.gap for rule in rules):.1g}. Raise max_iter, or "
                "scale the columns."
            )
        if collapsed := [pair for pair, rule in solved if rule.is_collapsed]:
            warn(
                f"The fit collapsed to w ≈ 0 for {name_pairs(self.classes_, collapsed)}: every row "
                'gets one class, and margin_ means nothing. Try class_weight="balanced", or '
                'kernel="rbf".'
            )
