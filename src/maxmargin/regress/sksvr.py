"""The `SparseKernelSVR` estimator."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.base.arrays import FloatArray
from maxmargin.base.errors import warn
from maxmargin.base.progress import stage
from maxmargin.base.validation import check_number
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.tuning import make_tuner
from maxmargin.kernels.views import View, resolve_views
from maxmargin.optimize.cutting_plane.basis import check_differentiable
from maxmargin.optimize.cutting_plane.pilot import Pilot
from maxmargin.optimize.cutting_plane.solver import CuttingPlaneSVR, export_fits
from maxmargin.regress.base import ScoringRegressor, discount_wild
from maxmargin.rows.columns import LeanRows
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import sum_over_views

_LEAST_RIDGE = 1e-5  # The count of cuts grows with C, and a smaller ridge gains little.


class SparseKernelSVR(ScoringRegressor):
    """Zhang and Wu's sparse-kernel SVR: absolute-error regression on a few basis vectors.

    It minimises ½|w|² + C mean|y - f(x)| by cutting planes, in time linear in the rows. The cost
    of a prediction depends on `n_landmarks` alone. With several kernels it is their MKSVR.

    Parameters
    ----------
    C : "auto" or float, default="auto"
        The cost of the mean error. It is the number of rows times the C of scikit-learn's `SVR`.
        "auto" follows the leave-one-out error of a sample.
    kernel : {"rbf", "poly", "linear"}, callable or a list of them, default="rbf"
        A callable takes two matrices of rows and returns the matrix of their similarities.
    kernel_weights : array of shape (n_kernels,), default=None
        The weight of each kernel in their sum. None gives each 1 / n_kernels.
    views : list, default=None
        For each kernel, the columns that it reads: positions, names or a slice. None is all.
    gamma : "auto", float or a list of them, default="auto"
    degree, coef0
        As in `MPMClassifier`.
    n_landmarks : "auto" or int, default="auto"
        The most basis vectors for each kernel. "auto" is 100.
    coverage, shuffle
        As in `LocalSVR`.
    tol : float, default=1e-3
        The paper's ε: the duality gap at which to stop, over C, as a share of the targets' mean
        distance from their median.
    max_iter : int, default=2000
        The most cuts.
    n_jobs, random_state, verbose
        As in `MPMClassifier`.

    Attributes
    ----------
    objective_, C_ : float
        The value reached, and the C used.
    n_iter_ : int
    coef_ : ndarray of shape (n_features,)
        For one linear kernel on all the columns.
    intercept_ : float

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin import SparseKernelSVR
    >>> x = np.linspace(0, 6, 200)[:, None]
    >>> model = SparseKernelSVR(random_state=0).fit(x, np.sin(x[:, 0]))
    >>> model.predict([[np.pi / 2]]).round(1).tolist()
    [1.0]
    """

    def __init__(
        self,
        *,
        C: float | str = "auto",
        kernel: str | KernelFunction | Sequence[str | KernelFunction] = "rbf",
        kernel_weights: ArrayLike | None = None,
        views: Sequence[Any] | None = None,
        gamma: float | str | Sequence[float | str] = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        coverage: float | None = None,
        shuffle: bool = True,
        tol: float = 1e-3,
        max_iter: int = 2000,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.kernel_weights = kernel_weights
        self.views = views
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.coverage = coverage
        self.shuffle = shuffle
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _fit_rows(self, source: ArraySource, seed: int) -> None:
        C = check_number("C", self.C, above=0, auto=True)
        tol = check_number("tol", self.tol, above=0)
        max_iter = check_number("max_iter", self.max_iter, least=1, whole=True)
        source = discount_wild(source) if C is None else source
        views = [_narrow(view, source) for view in resolve_views(self, self.kernel, self.views)]
        check_differentiable(view.kernel for view in views)
        theta = self._check_kernel_weights(len(views))
        targets, weight = source.rows.y, source.rows.weights()
        assert targets is not None
        level = float(np.median(targets))
        unit = float(np.average(np.abs(targets - level), weights=weight)) or 1.0
        adapted, costs = [], []
        for view, share in zip(views, theta, strict=True):
            tuner = make_tuner(view.of(source), view.kernel, seed)
            adapted.append(replace(view, kernel=tuner.kernel))
            if C is None and share > 0:  # |r| acts like r² / (2 |r|).
                best = tuner.ridge
                ridge = max(best.share, _LEAST_RIDGE) * best.variance * share
                costs.append((best.error, max(np.sqrt(best.error), 0.01 * unit) / ridge))
        C = C or float(min(costs)[1])  # The kernel that predicts best sets it.
        with stage("Cutting"):
            y = np.asarray((targets - level) / unit, np.float64)
            bases = Pilot(adapted, source, seed).make_bases(y[:, None], theta, C / unit)
            solver = CuttingPlaneSVR(bases, weight / weight.sum(), C / unit)
            fit = solver.solve(y, theta, tol, max_iter)
        terms, intercept = export_fits(bases, [fit])
        terms, intercept = (
            [(features, unit * coef) for features, coef in terms],
            level + unit * intercept,
        )
        self.scoring_tree_ = sum_over_views(views, terms, intercept)
        self.intercept_ = float(intercept[0])
        self.objective_, self.C_, self.n_iter_ = unit**2 * fit.objective, C, fit.convergence.n_iter
        if not fit.convergence.converged:
            warn(
                f"The solver stopped short, at a gap of {fit.convergence.gap:.1g}. "
                "Raise max_iter or tol, lower C, or scale the columns."
            )

    def _check_kernel_weights(self, count: int) -> FloatArray:
        if self.kernel_weights is None:
            return np.full(count, 1.0 / count)
        theta = np.asarray(self.kernel_weights, dtype=np.float64)
        if theta.shape != (count,) or not (np.all((theta >= 0) & (theta < np.inf)) and theta.any()):
            raise ValueError(
                f"kernel_weights must be {count} numbers of at least 0, one for each kernel and "
                f"not all 0, not {self.kernel_weights!r}."
            )
        return theta


def _narrow(view: View, source: ArraySource) -> View:
    """Return a linear view without its empty columns, and any other as it is."""
    if not view.kernel.is_linear or (used := LeanRows.of(view.of(source)).columns) is None:
        return view
    return replace(view, columns=used if view.columns is None else view.columns[used])
