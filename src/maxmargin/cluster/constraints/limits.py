"""Limits on what the rows of each cluster add up to: their count, or their load."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.constraints.bounds import SizeBounds, for_each_cluster

Loads: TypeAlias = float | Sequence[float] | NDArray[Any] | None

_ROUNDING = 1e-13  # of the total, by which a sum of loads may miss a limit that it equals


@dataclass(frozen=True)
class Limit:
    """lower[p] <= the sum of `amounts` over the rows of cluster p <= upper[p]."""

    name: str  # "size" or "load"
    amounts: FloatArray  # (n_rows,); at least 0
    lower: FloatArray  # (n_clusters,)
    upper: FloatArray  # (n_clusters,); finite

    @classmethod
    def of_sizes(cls, bounds: SizeBounds, n_rows: int) -> "Limit":
        return cls("size", np.ones(n_rows), bounds.lower.astype(float), bounds.upper.astype(float))

    @property
    def tolerance(self) -> float:
        return _ROUNDING * float(self.amounts.sum())

    def totals(self, labels: IntArray) -> FloatArray:
        """Return each cluster's sum. A row whose label is -1 counts for none."""
        return np.asarray(np.bincount(labels + 1, self.amounts, len(self.lower) + 1)[1:], float)

    def misses(self, labels: IntArray) -> FloatArray:
        """Return how far each cluster is above its limit, or as a negative number, below it."""
        totals = self.totals(labels)
        misses = totals - totals.clip(self.lower, self.upper)
        return np.where(np.abs(misses) > self.tolerance, misses, 0.0)

    def forced_share(self, labels: IntArray) -> float:
        """Return the share of the total that must move to another cluster."""
        misses = self.misses(labels)
        moved = max(misses.clip(0).sum(), -misses.clip(max=0).sum())
        return float(moved / (self.amounts.sum() or 1.0))

    def tightened(self, n_rows: float) -> "Limit":
        """Move both limits inward by `n_rows` × the mean load, using at most half the slack.

        The relaxation splits rows, so it must leave room for rounding them to whole ones.
        """
        if self.name == "size":
            return self
        total, k = float(self.amounts.sum()), len(self.lower)
        wanted = np.minimum(n_rows * total / len(self.amounts), (self.upper - self.lower) / 4)
        rise = np.minimum(wanted, (total - self.lower.sum()) / (2 * k)) * (self.lower > 0)
        fall = np.minimum(wanted, (self.upper.sum() - total) / (2 * k))
        return Limit(self.name, self.amounts, self.lower + rise, self.upper - fall)

    def select(self, rows: IntArray) -> "Limit":
        """Return the limit for a sample, in proportion to its total."""
        share = self.amounts[rows].sum() / (self.amounts.sum() or 1.0)
        return Limit(self.name, self.amounts[rows], share * self.lower, share * self.upper)

    def match(self, labels: IntArray) -> IntArray:
        """Return the cluster that takes each limit: the larger the limit, the larger the total."""
        clusters = np.empty(len(self.lower), np.intp)
        by_limit = np.argsort(-self.lower - self.upper, kind="stable")
        clusters[by_limit] = np.argsort(-self.totals(labels), kind="stable")
        return clusters


def resolve_loads(
    load: ArrayLike | None, min_load: Loads, max_load: Loads, n_rows: int, k: int
) -> Limit | None:
    """Check the loads and their limits, and refuse those that plainly cannot be met.

    Return None if there are no limits, or if all labels meet them.
    """
    if min_load is None and max_load is None:
        if load is not None:
            raise ValueError("load was given without a limit. Set min_load or max_load too.")
        return None
    if load is None:
        raise ValueError("min_load and max_load need each row's load: call fit(X, load=...).")
    amounts = check_load(load, n_rows)
    lower = each_cluster_load("min_load", 0.0 if min_load is None else min_load, k)
    upper = each_cluster_load("max_load", np.inf if max_load is None else max_load, k)
    total = float(amounts.sum())
    noise, heaviest = _ROUNDING * total, int(amounts.argmax())
    if np.any(lower > upper):
        p = int(np.argmax(lower > upper))
        raise _unmet(
            f"min_load ({lower[p]:.10g}) is above max_load ({upper[p]:.10g}). "
            "Lower the first, or raise the second."
        )
    if upper.sum() < total - noise:
        raise _unmet(
            f"the loads add up to {total:.10g}, but max_load leaves room for {upper.sum():.10g} "
            f"in {k} clusters. Raise it, or ask for more clusters."
        )
    if lower.sum() > total + noise:
        raise _unmet(
            f"min_load asks for {lower.sum():.10g} over {k} clusters, but the loads add up to "
            f"{total:.10g}. Lower it, or ask for fewer clusters."
        )
    if amounts[heaviest] > upper.max() + noise:
        raise _unmet(
            f"the heaviest row has a load of {amounts[heaviest]:.10g}, and max_load is at most "
            f"{upper.max():.10g}. Raise it, or split that row."
        )
    if lower.max() <= amounts.min() and upper.min() >= total - noise:
        return None
    return Limit("load", amounts, lower, np.minimum(upper, total))


def check_fixed_loads(limit: Limit, fixed_labels: IntArray) -> None:
    """Refuse known labels that put too much in a cluster."""
    totals = limit.totals(fixed_labels)
    if np.any(is_over := totals > limit.upper + limit.tolerance):
        p = int(is_over.argmax())
        raise _unmet(
            f"the known rows of cluster {p} have a load of {totals[p]:.10g}, and its max_load is "
            f"{limit.upper[p]:.10g}. Raise it, or leave more rows unknown."
        )


def _unmet(reason: str) -> ValueError:
    """Return the error for limits that no labels can meet."""
    return ValueError(f"The load limits cannot be met: {reason}")


def check_load(load: ArrayLike, n_rows: int) -> FloatArray:
    """Return one finite load of at least 0 for each row, or say what is wrong."""
    try:
        amounts = np.asarray(load, np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"load must hold numbers: {error}") from None
    if amounts.shape != (n_rows,):
        raise ValueError(f"load has shape {amounts.shape}, but there are {n_rows} rows.")
    if not (is_valid := (amounts >= 0) & (amounts < 1e100)).all():
        row = int(is_valid.argmin())
        raise ValueError(
            f"load must be finite and at least 0, but is {amounts[row]:g} in row {row}."
        )
    return amounts


def each_cluster_load(name: str, given: Any, k: int) -> FloatArray:
    """Return one limit for each cluster, or say what is wrong with those given."""
    values = np.asarray(given)
    if values.dtype.kind not in "iuf" or values.ndim > 1 or not np.all(values >= 0):
        raise ValueError(
            f"{name} must be a number of at least 0, or one for each cluster, not {given!r}."
        )
    return np.array(for_each_cluster(name, values, k), np.float64)
