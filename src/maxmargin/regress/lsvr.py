"""The `LocalSVR` estimator."""

from dataclasses import replace
from typing import Any

import numpy as np

from maxmargin.base.arrays import column_moments, find_origin, shift
from maxmargin.base.errors import warn
from maxmargin.base.progress import stage
from maxmargin.base.validation import check_choice, check_number
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.names import kernel_of
from maxmargin.kernels.tuning import make_tuner
from maxmargin.regress.base import ScoringRegressor, discount_wild
from maxmargin.regress.neighborhoods import average_neighbors
from maxmargin.regress.tube import TubeFit, TubeProblem, solve_tube
from maxmargin.regress.tube_scale import choose_tube_scale
from maxmargin.rows.columns import LeanRows
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import linear_scores, on_columns

# More fit finer functions, and each Newton step costs their square for every row.
_FEW_LANDMARKS, _MANY_LANDMARKS = 300, 600
_SPELLINGS = ("nearest", "centered", "centred", "causal")


class LocalSVR(ScoringRegressor):
    """Support vector regression in a tube that widens where the predictions vary.

    With s the standard deviation of the predictions over a row's neighbourhood, it minimises
    mean(max(|residual|, tube_scale s) + flatness s) + (alpha / 2) |w|².

    Parameters
    ----------
    tube_scale : "auto" or float, default="auto"
        The tube's half-width, in local standard deviations. 0 gives median regression. "auto"
        tries values up to 0.5, and takes the one with the least error on held-out rows.
    flatness : float, default=0.0
        A further cost on local variation. Too much of it gives a constant.
    alpha : "auto" or float, default="auto"
        The ridge. "auto" follows the leave-one-out error of a sample.
    half_window : int, default=3
        A neighbourhood has 2 half_window + 1 rows, the row itself included.
    neighborhood : {"nearest", "centered", "causal"}, default="nearest"
        The nearest rows in the input, the rows on both sides in the table's order, or the rows
        before. Forecasts need "causal": with lagged inputs, later rows hold the target.
        Every row counts once as a neighbour, whatever its weight.
    kernel : {"linear", "rbf", "poly", "graph"} or callable, default="linear"
        A callable takes two matrices of rows and returns the matrix of their similarities.
    gamma, degree, coef0
        As in `MPMClassifier`.
    n_landmarks : "auto" or int, default="auto"
        The number of points on which a kernel is built: 300, or 600 where more of them help.
    coverage : float, default=None
        A share such as 0.9 adds `predict_interval`. It takes a second fit, without a third of the
        rows, and leaves `predict` as it is.
    shuffle : bool, default=True
        False says that the rows are in time order, so the latest ones are held out. A centred or
        causal neighbourhood says so too.
    tol : float, default=1e-4
        The duality gap at which to stop, relative to the objective.
    max_iter : int, default=200
        The most Newton steps.
    n_jobs, random_state, verbose
        As in `MPMClassifier`.

    Attributes
    ----------
    tube_width_ : ndarray of shape (n_rows,)
        How far the tube reaches on each side of each training row's prediction. It follows the
        predictions' variation, not the noise, so use `predict_interval` for a band.
    objective_, tube_scale_, alpha_ : float
        The minimum reached, and the settings used.
    n_iter_ : int
    coef_ : ndarray of shape (n_features,)
        For the linear kernel.
    intercept_ : float

    Examples
    --------
    >>> import numpy as np
    >>> from maxmargin import LocalSVR
    >>> x = np.linspace(0, 1, 50)[:, None]
    >>> model = LocalSVR(neighborhood="causal").fit(x, 3 * x[:, 0] + 1)
    >>> model.predict([[0.5]]).round(1).tolist()
    [2.5]
    """

    def __init__(
        self,
        *,
        tube_scale: float | str = "auto",
        flatness: float = 0.0,
        alpha: float | str = "auto",
        half_window: int = 3,
        neighborhood: str = "nearest",
        kernel: str | KernelFunction = "linear",
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        coverage: float | None = None,
        shuffle: bool = True,
        tol: float = 1e-4,
        max_iter: int = 200,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.tube_scale = tube_scale
        self.flatness = flatness
        self.alpha = alpha
        self.half_window = half_window
        self.neighborhood = neighborhood
        self.kernel = kernel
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

    @property
    def _is_series(self) -> bool:
        return not self.shuffle or self.neighborhood != "nearest"

    def _fit_rows(self, source: ArraySource, seed: int) -> None:
        tube_scale = check_number("tube_scale", self.tube_scale, least=0, auto=True)
        flatness = check_number("flatness", self.flatness, least=0)
        alpha = check_number("alpha", self.alpha, least=0, auto=True)
        half_window = check_number("half_window", self.half_window, least=1, whole=True)
        check_choice("neighborhood", self.neighborhood, _SPELLINGS)
        tol = check_number("tol", self.tol, above=0)
        max_iter = check_number("max_iter", self.max_iter, least=1, whole=True)
        kernel, source = kernel_of(self), discount_wild(source) if alpha is None else source
        lean = LeanRows.of(source) if kernel.is_linear else LeanRows(source)
        y, weight = np.asarray(source.rows.y), source.rows.weights()
        shares, level = weight / weight.sum(), float(np.median(y))
        spread = float(np.sqrt(column_moments(y[:, None] - level, shares)[1][0]))
        unit, tuner = spread or 1.0, make_tuner(lean.source, kernel, seed)
        feature_map = tuner.feature_map(_FEW_LANDMARKS, _MANY_LANDMARKS)
        if alpha is None:  # |r| acts like r² / (2 |r|), so the ridge divides by a typical |r|.
            best = tuner.ridge
            alpha = best.share * best.variance / max(np.sqrt(best.error), 1e-3 * unit)
        features = lean.source.map_rows(feature_map.transform)
        features = shift(features, origin := find_origin(features[:: 1 + len(y) // 200]))
        with stage("Finding neighbours"):
            X = lean.source.take(np.arange(len(y))).X
            average = average_neighbors(X, self.neighborhood, half_window, source.n_jobs)
        with stage("Solving"):
            targets = (y - level) / unit
            problem = TubeProblem(features, targets, shares, average, 0.0, flatness, alpha * unit)
            if tube_scale is None:
                tube_scale = choose_tube_scale(problem, self._is_series)
            fit = solve_tube(replace(problem, tube_scale=tube_scale), tol, max_iter)
        self.intercept_ = float(level + unit * (fit.b - origin @ fit.w))
        scores = linear_scores(feature_map, unit * fit.w[:, None], np.array([self.intercept_]))
        self.scoring_tree_ = on_columns(lean.columns, scores)
        self.tube_scale_, self.tube_width_ = tube_scale, tube_scale * unit * fit.deviations
        self.objective_, self.alpha_ = float(unit * fit.objective), float(alpha)
        self.n_iter_ = fit.convergence.n_iter
        _warn_of_failure(fit, is_constant=spread > 0 and np.ptp(features @ fit.w) < 2e-3)


def _warn_of_failure(fit: TubeFit, is_constant: bool) -> None:
    if not fit.convergence.converged:
        warn(
            f"The solver stopped short, at a relative gap of {fit.convergence.gap:.1g}. "
            "Raise max_iter, or scale the columns."
        )
    elif is_constant:
        warn(
            "The fit collapsed to w ≈ 0, so it predicts a constant. Lower flatness, tube_scale "
            "or alpha, or check that the columns say anything about the target."
        )
