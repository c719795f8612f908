"""How well each cluster comes back under resampling, after Hennig (2007)."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags  # public, despite its name
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray, indicators
from maxmargin.base.errors import MaxMarginWarning
from maxmargin.base.progress import stage
from maxmargin.base.threads import map_tiles
from maxmargin.base.validation import check_number, draw_seed, is_dask
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.scoring.build import steps_of
from maxmargin.scoring.nodes import Chain, Outbid

_MOST_ROWS, _ROWS_PER_CLUSTER = 4000, 60  # from which the halves are drawn, whichever is more


def cluster_stability(
    estimator: Any,
    X: Any,
    *,
    n_resamples: int = 10,
    random_state: Any = 0,
    **fit_parameters: ArrayLike,
) -> FloatArray:
    """Return, for each cluster, how well it comes back when half of the rows are clustered anew.

    The figure is the mean Jaccard similarity to the most similar new cluster: the rows that both
    have, over the rows that either has. From 0.85 a cluster is firm, and below 0.6 it is arbitrary.
    A firm cluster need not be apart from the others: an even spread may always be cut alike.

    Parameters
    ----------
    estimator : clusterer
        Any that has `fit_predict`, or a `Pipeline` or `TableModel` that ends in one. If it is not
        fitted, a copy is fitted to `X` first. An automatic count is held at the fitted one, and
        limits are scaled to the resamples.
    X : array, sparse matrix or data frame, Dask's too
        The rows that it was fitted on. Up to 4000 are used, or 60 for each cluster.
    n_resamples : int, default=10
        The number of fits.
    random_state : int, RandomState, Generator or None, default=0
        Seeds the resamples and their fits.
    **fit_parameters
        Arguments of `fit` that have a value for each row, such as `load`.

    Returns
    -------
    stability : ndarray of shape (n_clusters,)
        From 0 to 1. It is NaN for a rare group, and for a cluster of which no resample had a row.

    Examples
    --------
    >>> from sklearn.datasets import make_blobs
    >>> from maxmargin import MaxMarginClustering, cluster_stability
    >>> X, _ = make_blobs(300, centers=[(0, 0), (0, 20), (20, 0)], random_state=0)
    >>> cluster_stability(MaxMarginClustering(3, random_state=0).fit(X), X).tolist()
    [1.0, 1.0, 1.0]
    """
    check_number("n_resamples", n_resamples, least=1, whole=True)
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        estimator = clone(estimator).fit(X, **fit_parameters)
    rng = np.random.default_rng(draw_seed(random_state))
    n_rows, (*transformers, clusterer) = None, _unwrap(estimator)
    if is_dask(X):
        if fit_parameters:
            raise ValueError("Dask rows take no further arguments. Pass a sample in memory.")
        X, n_rows = _collect(X, _count_rows(clusterer), rng)
    for transformer in transformers:  # They are kept as they were fitted.
        X = transformer.transform(X)
    per_row = {name.rpartition("__")[2]: np.asarray(v) for name, v in fit_parameters.items()}
    return Resamples.of(clusterer, X, per_row, n_rows, rng).stability(n_resamples, rng)


def _unwrap(estimator: Any) -> list[Any]:
    """Return the fitted transformers of any `Pipeline` or `TableModel`, and last its clusterer."""
    if isinstance(estimator, Pipeline):
        *earlier, last = (step for _, step in estimator.steps if step not in (None, "passthrough"))
        return [*earlier, *_unwrap(last)]
    if hasattr(estimator, "estimator_"):
        return [estimator, *_unwrap(estimator.estimator_)]
    return [estimator]


@dataclass(frozen=True)
class Resamples:
    """A fitted clusterer, and some of its rows."""

    estimator: Any
    X: Any
    labels: IntArray
    per_row: dict[str, Any]  # for `fit`
    totals: dict[str, float]  # of the "size" and the "load" that the whole fit shared out
    columns: IntArray | None  # each row's own, if the rows are precomputed

    @classmethod
    def of(
        cls, estimator: Any, X: Any, per_row: dict[str, Any], n_rows: int | None, rng: Generator
    ) -> "Resamples":
        """Draw from `X`, which may itself be a sample of `n_rows`."""
        n_given = np.shape(X)[0]
        kept = _choose(n_given, _count_rows(estimator), rng)
        rows = _safe_indexing(X, kept)
        labels = (
            estimator.predict(rows) if hasattr(estimator, "predict") else estimator.labels_[kept]
        )
        labels, load = np.asarray(labels), per_row.get("load", np.ones(n_given))
        totals = {"size": float(n_rows or n_given), "load": float(load.sum())}
        if getattr(estimator, "outliers", None):
            # They count towards no limit, and are not redrawn.
            inside = np.flatnonzero(labels >= 0)
            totals["size"] *= len(inside) / len(kept)
            totals["load"] *= load[kept[inside]].sum() / (load[kept].sum() or 1.0)
            kept, rows, labels = kept[inside], _safe_indexing(rows, inside), labels[inside]
        for step in steps_of(getattr(estimator, "scoring_tree_", Chain())):
            if isinstance(step, Outbid):  # A few rows of a rare group would not show it again.
                inside = np.flatnonzero(labels < estimator.n_clusters_ - step.count)
                kept, rows, labels = kept[inside], _safe_indexing(rows, inside), labels[inside]
        per_row = {name: values[kept] for name, values in per_row.items()}
        is_square = isinstance(estimator, BaseEstimator) and get_tags(estimator).input_tags.pairwise
        return cls(estimator, rows, labels, per_row, totals, kept if is_square else None)

    def stability(self, n_resamples: int, rng: Generator) -> FloatArray:
        """Return each cluster's mean, over the resamples that had a row of it."""
        k = getattr(self.estimator, "n_clusters_", None) or int(self.labels.max()) + 1
        n_kept = len(self.labels)
        size = max(n_kept // 2, min(2 * k, (n_kept + k) // 2))
        draws = [(_choose(n_kept, size, rng), int(rng.integers(2**31))) for _ in range(n_resamples)]
        # Only our own estimators are known to bear being fitted on several threads at once.
        n_jobs = self.estimator.n_jobs if isinstance(self.estimator, ScoringClusterer) else 1
        with (
            stage("Resampling", n_resamples, hide_inner=True) as advance,
            warnings.catch_warnings(),
        ):
            warnings.simplefilter("ignore", MaxMarginWarning)  # The whole fit gave them once.

            def compare(draw: tuple[IntArray, int]) -> tuple[FloatArray, BoolArray]:
                ours, theirs = self.labels[draw[0]], self._refit(*draw, k)
                advance(1)
                return _best_overlaps(ours, theirs, k), np.isin(np.arange(k), ours)

            totals, counts = np.sum(map_tiles(compare, draws, n_jobs), axis=0)
        return np.asarray(np.divide(totals, counts, out=np.full(k, np.nan), where=counts > 0))

    def _refit(self, half: IntArray, seed: int, k: int) -> IntArray:
        estimator = clone(self.estimator)
        given = estimator.get_params()
        per_row = {name: values[half] for name, values in self.per_row.items()}
        changes = self._scale_limits(given, k, len(half), per_row.get("load"))
        # A cluster that the half has missed would otherwise force another to split.
        n_present = max(len(np.setdiff1d(self.labels[half], -1)), min(k, 2))
        is_numbered = bool(changes) or "known_labels" in per_row
        if given.get("n_clusters") is not None and given.get("distance_threshold") is None:
            changes["n_clusters"] = k if is_numbered else n_present
        if "outliers" in given:
            changes["outliers"] = None
        if "random_state" in given:
            changes["random_state"] = seed
        if isinstance(estimator, ScoringClusterer):
            changes |= {"n_jobs": 1, "verbose": False}
        rows = _safe_indexing(self.X, half)
        rows = rows if self.columns is None else _safe_indexing(rows, self.columns[half], axis=1)
        return np.asarray(estimator.set_params(**changes).fit_predict(rows, **per_row))

    def _scale_limits(
        self, given: dict[str, Any], k: int, n_half: int, load: Any
    ) -> dict[str, Any]:
        """Shrink the limits with the rows, and round them outwards."""
        changes = {}
        for side, rounded, slack in (("min", np.floor, -1), ("max", np.ceil, 1)):
            if (limit := given.get(f"{side}_size")) is not None:
                whole = 1 if np.asarray(limit).dtype.kind == "f" else self.totals["size"]
                sizes = n_half * _feasible(np.divide(limit, whole), k, side)
                changes[f"{side}_size"] = rounded(sizes).astype(int).tolist()
            if (limit := given.get(f"{side}_load")) is not None and load is not None:
                loads = load.sum() * _feasible(np.divide(limit, self.totals["load"]), k, side)
                changes[f"{side}_load"] = (loads + slack * load.max()).clip(0.0).tolist()
        return changes


def _feasible(shares: FloatArray, k: int, side: str) -> FloatArray:
    """Loosen limits that an estimated total has made impossible."""
    total = float(np.broadcast_to(shares, k).sum())
    return np.asarray(shares / (max(total, 1.0) if side == "min" else min(total, 1.0)))


def _count_rows(estimator: Any) -> int:
    return max(_MOST_ROWS, _ROWS_PER_CLUSTER * getattr(estimator, "n_clusters_", 0))


def _choose(n_rows: int, most: int, rng: Generator) -> IntArray:
    return np.sort(rng.choice(n_rows, min(most, n_rows), replace=False))


def _collect(X: Any, most: int, rng: Generator) -> tuple[Any, int]:
    """Return some of Dask's rows in memory, and the number of all."""
    if not hasattr(X, "map_partitions"):
        X = X.compute_chunk_sizes() if np.isnan(X.shape[0]) else X
        return X[_choose(X.shape[0], most, rng)].compute(), X.shape[0]
    n_rows, seed = len(X), int(rng.integers(2**31))
    return X.sample(frac=min(most / n_rows, 1.0), random_state=seed).compute(), n_rows


def _best_overlaps(ours: IntArray, theirs: IntArray, k: int) -> FloatArray:
    """Return the Jaccard similarity of each of our clusters to the most similar of theirs."""
    both = (indicators(ours + 1, k + 1).T @ indicators(theirs + 1, theirs.max() + 2)).tocoo()
    either = np.bincount(ours + 1)[both.row] + np.bincount(theirs + 1)[both.col] - both.data
    best = np.zeros(k + 1)
    np.maximum.at(best, both.row, (both.col > 0) * both.data / either)
    return best[1:]
