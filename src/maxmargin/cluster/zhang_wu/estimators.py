"""Zhang and Wu's three clusterers, as published."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.base.arrays import FloatArray
from maxmargin.base.validation import check_number
from maxmargin.cluster.zhang_wu.base import RelaxedClusterer
from maxmargin.kernels.features import KernelFunction
from maxmargin.kernels.views import View, resolve_views


class SVRMMC(RelaxedClusterer):
    """SVR-MMC: two clusters, by the convex relaxation of an SVR's objective over the labels.

    It is here for research. The relaxation collapses when it is solved, so good labels come from
    the start, and a fit warns of that. To cluster data, use `MaxMarginClustering`.

    Parameters
    ----------
    kernel : {"rbf", "poly", "linear"} or callable, default="rbf"
    variant : {"improved", "paper"}, default="improved"
        "paper" is the algorithm as printed: no intercept, one basis vector for each cut, an
        absolute η, a random start unless `init` is an array, the last step, and labels by sign.
        It ignores `select` and `normalize`, and its labels need not meet the balance.
    C : "auto" or float, default="auto"
        The cost of the mean error. "auto" is 100 (k - 1) / the total variance of the features.
    balance : "auto", float or one for each cluster, default="auto"
        The paper's l / n, from 0 for equal sizes to 1 for any. "auto" allows the start's
        imbalance, and at least 0.03.
    init : {"auto", "random"} or array of shape (n_rows,), default="auto"
        The first labelling: that of `MaxMarginClustering`, the paper's random one, or yours.
    select : {"best", "last"}, default="best"
        Return the step with the best integer objective, or the last, as the paper does.
    gamma, degree, coef0
        As in `MaxMarginClustering`.
    n_landmarks : "auto" or int, default="auto"
        The most basis vectors for each kernel. "auto" is 100.
    label_tol : float, default=0.01
        The paper's η, as a share of the first objective: no labelling that is violated by less
        is added.
    step_tol : float, default=5e-4
        The paper's tolerance τ: the level method ends at a squared step this short.
    level : float, default=0.5
        The paper's weight τ: where the level lies between the lower bound (0) and the upper (1).
    tol : float, default=1e-3
        The paper's ε: each regression's duality gap, over C.
    inherit : bool, default=True
        Keep the level method's planes when a labelling is added, which is the paper's GELM.
    max_iter : int, default=30
        The most steps of the level method, in all.
    n_jobs, random_state, verbose
        As in `MaxMarginClustering`.

    Attributes
    ----------
    labels_ : ndarray of shape (n_rows,)
    objective_ : float
        The integer objective of `labels_` and the returned regression.
    history_ : dict of ndarray
        For each step: "n_labellings"; the relaxed "objective"; the "lower" and "upper" bounds on
        its optimum over those labellings; "label_norm", the relaxed labels' standard deviation
        relative to the start's; and "best_objective", the least integer objective so far.
    C_ : float
    n_iter_ : int
    """

    def __init__(
        self,
        *,
        kernel: str | KernelFunction = "rbf",
        variant: str = "improved",
        C: float | str = "auto",
        balance: float | str | Sequence[float] = "auto",
        init: str | ArrayLike = "auto",
        select: str = "best",
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        label_tol: float = 0.01,
        step_tol: float = 5e-4,
        level: float = 0.5,
        tol: float = 1e-3,
        inherit: bool = True,
        max_iter: int = 30,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.variant = variant
        self.C = C
        self.balance = balance
        self.init = init
        self.select = select
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.label_tol = label_tol
        self.step_tol = step_tol
        self.level = level
        self.tol = tol
        self.inherit = inherit
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose


class SVRMKC(RelaxedClusterer):
    """SVR-MKC: `SVRMMC` with a learned weight for each of several kernels.

    Its other parameters, and its attributes, are those of `SVRMMC`.

    Parameters
    ----------
    kernels : list of {"rbf", "poly", "linear"} or callables, default=None
        None is an RBF kernel for each view, or without views the paper's linear, polynomial
        and RBF kernels. `gamma` may be a list too.
    views : list, default=None
        For each kernel, the columns that it reads: positions, names or a slice. None is all.
    normalize : bool, default=True
        Scale each kernel to a total variance of 1. Otherwise, as in the paper, the weights
        favour whichever kernel is largest.

    Attributes
    ----------
    kernel_weights_ : ndarray of shape (n_kernels,)
        The paper's θ at the returned step. They sum to 1.
    """

    def __init__(
        self,
        *,
        kernels: Sequence[str | KernelFunction] | None = None,
        views: Sequence[Any] | None = None,
        normalize: bool = True,
        variant: str = "improved",
        C: float | str = "auto",
        balance: float | str | Sequence[float] = "auto",
        init: str | ArrayLike = "auto",
        select: str = "best",
        gamma: float | str | Sequence[float | str] = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        label_tol: float = 0.01,
        step_tol: float = 5e-4,
        level: float = 0.5,
        tol: float = 1e-3,
        inherit: bool = True,
        max_iter: int = 30,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.kernels = kernels
        self.views = views
        self.normalize = normalize
        self.variant = variant
        self.C = C
        self.balance = balance
        self.init = init
        self.select = select
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.label_tol = label_tol
        self.step_tol = step_tol
        self.level = level
        self.tol = tol
        self.inherit = inherit
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _resolve_views(self) -> list[View]:
        default = ["linear", "poly", "rbf"] if self.views is None else "rbf"
        return resolve_views(self, default if self.kernels is None else self.kernels, self.views)

    def _scale_kernels(self, variances: FloatArray) -> FloatArray:
        if not self.normalize:
            return super()._scale_kernels(variances)
        return np.array([1.0 / variance if variance > 0 else 0.0 for variance in variances])

    def _store_weights(self, theta: FloatArray) -> None:
        self.kernel_weights_ = theta


class SVRM3C(RelaxedClusterer):
    """SVR-M3C: `SVRMMC` for any number of clusters, with one regression for each.

    Its other parameters, and its attributes, are those of `SVRMMC`.

    Parameters
    ----------
    n_clusters : int, default=3
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        kernel: str | KernelFunction = "rbf",
        variant: str = "improved",
        C: float | str = "auto",
        balance: float | str | Sequence[float] = "auto",
        init: str | ArrayLike = "auto",
        select: str = "best",
        gamma: float | str = "auto",
        degree: int = 3,
        coef0: float = 1.0,
        n_landmarks: int | str = "auto",
        label_tol: float = 0.1,
        step_tol: float = 5e-4,
        level: float = 0.5,
        tol: float = 1e-3,
        inherit: bool = True,
        max_iter: int = 30,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.kernel = kernel
        self.variant = variant
        self.C = C
        self.balance = balance
        self.init = init
        self.select = select
        self.gamma = gamma
        self.degree = degree
        self.coef0 = coef0
        self.n_landmarks = n_landmarks
        self.label_tol = label_tol
        self.step_tol = step_tol
        self.level = level
        self.tol = tol
        self.inherit = inherit
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def _count_clusters(self) -> int:
        return int(check_number("n_clusters", self.n_clusters, least=1, whole=True))
