"""What SVRMMC, SVRMKC and SVRM3C share: from parameters to the loop, and back to attributes."""

from dataclasses import fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.errors import warn
from maxmargin.base.progress import show_progress
from maxmargin.base.threads import serial_libraries
from maxmargin.base.validation import check_choice, check_number, draw_seed
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.cluster.constraints.assignment import assign_rows
from maxmargin.cluster.constraints.bounds import SizeBounds, resolve_bounds
from maxmargin.cluster.constraints.record import Limits
from maxmargin.cluster.count.choice import Counts
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.kernel_space import AutomaticKernel
from maxmargin.cluster.geometry.sample import require_distinct
from maxmargin.cluster.pipeline import find_clusters
from maxmargin.cluster.request import Request
from maxmargin.cluster.zhang_wu.labellings import Iteration, RelaxationSettings, encode
from maxmargin.cluster.zhang_wu.printed import PrintedLoop
from maxmargin.cluster.zhang_wu.printed_basis import make_estimator
from maxmargin.cluster.zhang_wu.printed_svr import export_printed
from maxmargin.cluster.zhang_wu.relaxation import Relaxation, decoder
from maxmargin.kernels.names import kernel_of
from maxmargin.kernels.views import View
from maxmargin.optimize.convergence import Convergence
from maxmargin.optimize.cutting_plane.basis import check_differentiable
from maxmargin.optimize.cutting_plane.pilot import Pilot
from maxmargin.optimize.cutting_plane.solver import export_fits
from maxmargin.rows.inputs import hold_rows
from maxmargin.rows.sampling import draw_sample
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain, plus, sum_over_views
from maxmargin.scoring.nodes import Chain
from maxmargin.scoring.winners import Winners

_AUTO_C = 100.0  # for features of total variance 1; more fits any labelling, and less gives w = 0
_LEAST_BALANCE = 0.03  # More lets the labels leave the start's sizes, and drift towards a constant.
_COLLAPSED = 0.5  # of the relaxed labels' first size; a higher limit warns earlier and more often
_WIDTH_ROWS = 2000  # More give a steadier automatic gamma, which needs little precision.


class RelaxedClusterer(ScoringClusterer):
    """One of Zhang and Wu's clusterers. A subclass gives the kernels and the count of clusters."""

    def _store_weights(self, theta: FloatArray) -> None:
        """Keep the kernels' weights, if there can be several."""

    def _count_clusters(self) -> int:
        return 2

    def _resolve_views(self) -> list[View]:
        return [View(kernel_of(self))]

    def _scale_kernels(self, variances: FloatArray) -> FloatArray:
        return np.ones(len(variances))

    def fit(self, X: Matrix, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Cluster the rows of an array, a sparse matrix or a data frame. `y` is ignored."""
        k, seed = self._count_clusters(), draw_seed(self.random_state)
        source = hold_rows(self, X, sample_weight)
        self._require_rows(source.n_rows, k)
        views = self._resolve_views()
        check_differentiable(view.kernel for view in views)
        check_choice("variant", self.variant, ("improved", "paper"))
        shares = source.rows.weights() / source.rows.weights().sum()
        with serial_libraries(), show_progress(self.verbose):
            require_distinct(draw_sample(source, 4 * k, seed, min_distinct=k), k)
            start, bounds = self._start(source, k, seed)
            views = [_adapt(view, source, seed) for view in views]
            fit = self._fit_printed if self.variant == "paper" else self._fit_improved
            fit(source, views, shares, start, bounds, seed)
        return self

    def _fit_improved(
        self,
        source: ArraySource,
        views: list[View],
        shares: FloatArray,
        start: IntArray,
        bounds: SizeBounds,
        seed: int,
    ) -> None:
        pilot, k = Pilot(views, source, seed), len(bounds.lower)
        scales = self._scale_kernels(pilot.variances)
        settings = self._settings(scales * pilot.variances, bounds)
        bases = pilot.make_bases(encode(start, k), scales / len(views), settings.C)
        loop = Relaxation(bases, scales, shares, settings, [start], seed)
        convergence, answer = loop.run(), loop.answer
        assert answer is not None
        regressions = sum_over_views(views, *export_fits(bases, answer.fits))
        # The loop may have worked on rounded coordinates, and the labels must be `predict`'s.
        scores = chain(regressions, decoder(k))
        assignment = assign_rows(source, scores, bounds, keep_ties_whole=True, seed=seed)
        self.scoring_tree_ = plus(scores, assignment.prices)
        self._store_labels(assignment)
        self._store(loop, convergence, answer.objective, answer.theta, answer.is_constant)

    def _fit_printed(
        self,
        source: ArraySource,
        views: list[View],
        shares: FloatArray,
        start: IntArray,
        bounds: SizeBounds,
        seed: int,
    ) -> None:
        estimators = [make_estimator(view.of(source).rows.X, view.kernel, shares) for view in views]
        # Only an automatic C needs the kernels' variances.
        variances = Pilot(views, source, seed).variances if self.C == "auto" else np.ones(1)
        settings = replace(self._settings(variances, bounds), keep_best=False)
        loop = PrintedLoop(estimators, shares, settings, [start], np.random.default_rng([seed, 1]))
        convergence, last = loop.run(), loop.last
        terms = export_printed(estimators, last.fits, last.theta)
        regressions = sum_over_views(views, terms, np.zeros(len(last.fits)))
        self.scoring_tree_ = chain(regressions, decoder(2)) if loop.k == 2 else regressions
        self.labels_ = source.map_rows(Winners(self.scoring_tree_))
        is_one_cluster = np.ptp(self.labels_) == 0
        self._store(loop, convergence, loop.integer_objective(), last.theta, bool(is_one_cluster))

    def _settings(self, variances: FloatArray, bounds: SizeBounds) -> RelaxationSettings:
        check_choice("select", self.select, ("best", "last"))
        auto_C = _AUTO_C * max(len(bounds.lower) - 1, 1) / (float(variances.mean()) or 1.0)
        return RelaxationSettings(
            check_number("C", self.C, above=0, auto=True) or auto_C,
            bounds,
            check_number("label_tol", self.label_tol, least=0),
            check_number("step_tol", self.step_tol, least=0),
            check_number("level", self.level, above=0, below=1),
            check_number("tol", self.tol, above=0),
            check_number("max_iter", self.max_iter, least=1, whole=True),
            bool(self.inherit),
            self.select == "best",
        )

    def _start(self, source: ArraySource, k: int, seed: int) -> tuple[IntArray, SizeBounds]:
        n_rows = source.n_rows
        balance = _check_balance(self.balance, k)
        bounds = _balance_bounds(1.0 if balance is None else balance, n_rows, k)
        labels: IntArray
        if not isinstance(self.init, str):
            names, labels = np.unique(np.asarray(self.init), return_inverse=True)
            if np.shape(self.init) != (n_rows,) or len(names) != k:
                raise ValueError(
                    f"init must have a label for each of the {n_rows} rows, of {k} kinds."
                )
            if not bounds.admit(np.bincount(labels)):
                raise ValueError(
                    f"init has clusters of {np.bincount(labels).tolist()} rows, but balance="
                    f"{self.balance} allows {bounds.lower.tolist()} to {bounds.upper.tolist()}. "
                    "Raise balance."
                )
        elif self.init == "random" or (self.init == "auto" and self.variant == "paper"):
            labels = np.random.default_rng(seed).permutation(n_rows) % k
        else:
            check_choice("init", self.init, ("auto", "random"), other="an array of labels")
            embedder = Embedder(AutomaticKernel(), Chain(), True, seed, source.n_jobs)
            limits = Limits(bounds.lower.clip(0), bounds.upper, None, None, None)
            request = Request(Counts(k, k, is_automatic=False), embedder, limits, None)
            labels = find_clusters(source, request).assignment.labels
        if balance is None:
            # A constant fits a lopsided labelling cheaply, so allow only the start's imbalance.
            sizes = np.bincount(labels) * k / n_rows
            balance = max(1 - sizes.min(), (sizes.max() - 1) / max(k - 1, 1), _LEAST_BALANCE)
            bounds = _balance_bounds(balance, n_rows, k)
        return labels.astype(np.int32), bounds

    def _store(
        self,
        loop: Relaxation | PrintedLoop,
        convergence: Convergence,
        objective: float,
        theta: FloatArray,
        is_constant: bool,
    ) -> None:
        self.objective_, self.C_, self.n_iter_ = objective, loop.settings.C, convergence.n_iter
        self._store_weights(theta)
        self.history_ = {
            field.name: np.array([getattr(step, field.name) for step in loop.history])
            for field in fields(Iteration)
        }
        if is_constant and loop.k > 1:
            warn(
                "The model is constant, so its labels say nothing of the rows. Raise C, or use "
                "MaxMarginClustering."
            )
        norm = self.history_["label_norm"][-1]
        outcome = (
            "The labels come from the step with the best integer objective, and owe most to init."
            if loop.settings.keep_best
            else "The labels come from the last step, and may be no better than chance."
        )
        if norm < _COLLAPSED and loop.k > 1:
            warn(
                f"The relaxed labels collapsed to {norm:.0%} of their first size, as they do "
                f"whenever this relaxation is solved far enough. {outcome} "
                "MaxMarginClustering does not have this fault."
            )
        elif not convergence.converged:
            warn(
                f"The loop stopped short, at max_iter, with the relaxed labels at {norm:.0%} of "
                f"their first size. More steps lead towards their collapse. {outcome}"
            )
        if loop.was_cut_short:
            warn("A regression stopped short of tol. Lower C, raise tol, or scale the columns.")


def _adapt(view: View, source: ArraySource, seed: int) -> View:
    return replace(view, kernel=view.kernel.adapt(draw_sample(view.of(source), _WIDTH_ROWS, seed)))


def _check_balance(balance: Any, k: int) -> Any:
    """Return None for "auto", or one share, or one for each cluster."""
    if np.ndim(balance) == 0:
        return check_number("balance", balance, least=0, most=1, auto=True)
    if len(balance) != k:
        raise ValueError(f"balance must be one share, or one for each of the {k} clusters.")
    return np.array([check_number("balance", each, least=0, most=1) for each in balance])


def _balance_bounds(balance: Any, n_rows: int, k: int) -> SizeBounds:
    """Return (n - l) / k to (n + l (k - 1)) / k rows, for l = balance n, rounded outward."""
    least = np.floor(n_rows * (1 - balance) / k + 1e-9).astype(int)
    most = np.ceil(n_rows * (1 + balance * (k - 1)) / k - 1e-9).astype(int)
    return resolve_bounds(least.tolist(), most.tolist(), n_rows, k)
