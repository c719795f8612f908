"""The `LocalSVR` estimator."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.base.arrays import Matrix, column_moments, find_origin, shift
from maxmargin.base.errors import warn
from maxmargin.base.progress import show_progress, stage
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_number, draw_seed
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.names import kernel_of
from maxmargin.kernels.tuning import make_tuner
from maxmargin.regress.base import ScoringRegressor
from maxmargin.regress.neighborhoods import average_neighbors
from maxmargin.regress.tube import TubeProblem, solve_tube
from maxmargin.scoring.build import linear_scores

# More fit finer functions, and each Newton step costs their square for every row.
_FEW_LANDMARKS, _MANY_LANDMARKS = 300, 600
_SPELLINGS = ("nearest", "centered", "centred", "causal")


class LocalSVR(ScoringRegressor):
    """Support vector regression in a tube that widens where the predictions vary.

    With s the standard deviation of the predictions over a row's neighbourhood, it minimises
    mean(max(|residual|, tube_scale s) + flatness s) + (alpha / 2) |w|².

    Parameters
    ----------
    tube_scale : float, default=0.5
        The tube's half-width, in local standard deviations. 0 gives median regression.
    flatness : float, default=0.0
        A further cost on local variation. Too much of it gives a constant.
    alpha : "auto" or float, default="auto"
        The ridge. "auto" follows the leave-one-out error of a sample.
    half_window : int, default=3
        A neighbourhood has 2 half_window + 1 rows, the row itself included.
    neighborhood : {"nearest", "centered", "causal"}, default="nearest"
        The nearest rows in the input, the rows on both sides in the table's order, or the rows
        before. Forecasts need "causal": with lagged inputs, later rows hold the target.
    kernel : {"linear", "rbf", "poly", "graph"} or callable, default="linear"
        A callable takes two matrices of rows and returns the matrix of their similarities.
    gamma, degree, coef0
        As in `MPMClassifier`.
    n_landmarks : "auto" or int, default="auto"
        The number of points on which a kernel is built: 300, or 600 where more of them help.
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
        predictions' variation, not the noise, so it is no prediction interval.
    objective_, alpha_ : float
        The minimum reached, and the ridge used.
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
        tube_scale: float = 0.5,
        flatness: float = 0.0,
        alpha: float | str = "auto",
        half_window: int = 3,
        neighborhood: str = "nearest",
        kernel: str | KernelFunction = "linear",
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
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
        self.tol = tol
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Matrix, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fit to rows, which must be in time order for a centred or causal neighbourhood.

        Weights scale each row's loss. Every row counts once as a neighbour, whatever its weight.
        """
        tube_scale = check_number("tube_scale", self.tube_scale, least=0)
        flatness = check_number("flatness", self.flatness, least=0)
        alpha = check_number("alpha", self.alpha, least=0, auto=True)
        half_window = check_number("half_window", self.half_window, least=1, whole=True)
        check_choice("neighborhood", self.neighborhood, _SPELLINGS)
        tol = check_number("tol", self.tol, above=0)
        max_iter = check_number("max_iter", self.max_iter, least=1, whole=True)
        source = self._check_targets(X, y, sample_weight)
        rows = source.rows
        assert rows.y is not None
        shares = rows.weights() / rows.weights().sum()
        level = float(np.median(rows.y))
        variance = float(column_moments(rows.y[:, None] - level, shares)[1][0])
        unit = np.sqrt(variance) or 1.0
        with serial_libraries(), show_progress(self.verbose):
            tuner = make_tuner(source, kernel_of(self), draw_seed(self.random_state))
            feature_map = tuner.feature_map(_FEW_LANDMARKS, _MANY_LANDMARKS)
            if alpha is None:  # |r| acts like r² / (2 |r|), so the ridge divides by a typical |r|.
                best = tuner.ridge
                alpha = best.share * best.variance / max(np.sqrt(best.error), 1e-3 * unit)
            features = source.map_rows(feature_map.transform)
            origin = find_origin(features[:: 1 + len(rows) // 200])
            with stage("Finding neighbours"):
                average = average_neighbors(rows.X, self.neighborhood, half_window, source.n_jobs)
            with stage("Solving"):
                features, targets = shift(features, origin), (rows.y - level) / unit
                problem = TubeProblem(
                    features, targets, shares, average, tube_scale, flatness, alpha * unit
                )
                fit = solve_tube(problem, tol, max_iter)
        self.intercept_ = float(level + unit * (fit.b - origin @ fit.w))
        self.scoring_tree_ = linear_scores(
            feature_map, unit * fit.w[:, None], np.array([self.intercept_])
        )
        self.tube_width_ = tube_scale * unit * fit.deviations
        self.objective_, self.alpha_ = float(unit * fit.objective), float(alpha)
        self.n_iter_ = fit.convergence.n_iter
        if not fit.convergence.converged:
            warn(
                f"The solver stopped short, at a relative gap of {fit.convergence.gap:.1g}. "
                "Raise max_iter, or scale the columns."
            )
        elif variance > 0 and np.ptp(features @ fit.w) < 2e-3:
            warn(
                "The fit collapsed to w ≈ 0, so it predicts a constant. Lower flatness, tube_scale "
                "or alpha, or check that the columns say anything about the target."
            )
        return self
