"""All the limits of one fit: as the user gave them, and for a count of clusters."""

from bisect import bisect
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.constraints.bounds import SizeBounds, Sizes, as_rows, resolve_bounds
from maxmargin.cluster.constraints.known import Known, check_room
from maxmargin.cluster.constraints.limits import (
    Limit,
    Loads,
    check_fixed_loads,
    check_load,
    each_cluster_load,
    resolve_loads,
)
from maxmargin.rows.sources import ArraySource, RowSource


@dataclass(frozen=True)
class Constraints:
    """Size bounds for `n_rows` rows, and perhaps a limit on their loads."""

    bounds: SizeBounds
    n_rows: int
    loads: Limit | None = None

    @property
    def k(self) -> int:
        return len(self.bounds.lower)

    @property
    def may_bind(self) -> bool:
        """Whether more is asked than that no cluster is empty."""
        is_sized = self.bounds.lower.max() > 1 or self.bounds.upper.min() < self.n_rows
        return bool(is_sized) or self.loads is not None

    def size_limit(self, n_sampled: int) -> Limit:
        """Return the size bounds as a limit on a sample of the rows, or on all of them."""
        return Limit.of_sizes(self.bounds.rescale(self.n_rows, n_sampled), n_sampled)

    def limits(self, n_sampled: int) -> list[Limit]:
        """Return the limits on a sample. With loads, it must be all the rows."""
        sizes = self.size_limit(n_sampled)
        return [sizes] if self.loads is None else [self.loads, sizes]

    def numbering(self, labels: IntArray) -> IntArray:
        """Return the cluster that takes each number, so that larger limits go to larger ones."""
        limits = self.limits(len(labels))
        uneven = (limit for limit in limits if np.ptp(limit.lower + limit.upper) > 0)
        return next(uneven, limits[-1]).match(labels)

    def tightest_first(self, labels: IntArray) -> list[Limit]:
        """Return the limits, from the one that these labels miss by the largest share."""
        return sorted(self.limits(len(labels)), key=lambda limit: -limit.forced_share(labels))


@dataclass(frozen=True)
class Limits:
    """The estimator's four limits, and each row's load, unchecked."""

    min_size: Sizes = None
    max_size: Sizes = None
    min_load: Loads = None
    max_load: Loads = None
    load: ArrayLike | None = None
    allows_empty: bool = False  # as an update does, where no limit asks for rows

    @property
    def are_given(self) -> bool:
        limits = self.min_size, self.max_size, self.min_load, self.max_load
        return any(limit is not None for limit in limits)

    def may_bind(self, k: int, source: RowSource) -> bool:
        """Say whether the limits could change k clusters. Those that cannot be met do."""
        try:
            return self.are_given and self.resolve(k, source, None, self.load_of(source)).may_bind
        except ValueError:
            return True

    def load_of(self, source: RowSource) -> FloatArray | None:
        """Return the checked loads, if there are any."""
        if self.load is not None and not isinstance(source, ArraySource):
            raise ValueError("Loads need all the rows in memory. Pass an array or a data frame.")
        return None if self.load is None else check_load(self.load, source.n_rows)

    def fewest_clusters(self, n_rows: int, load: FloatArray | None) -> int:
        """Return a lower bound on the count of clusters, from a scalar max_size or max_load."""
        count = 1.0
        if self.max_size is not None and np.ndim(self.max_size) == 0:
            count = n_rows / max(np.ceil(as_rows("max_size", self.max_size, n_rows, 1)[0]), 1.0)
        if load is not None and self.max_load is not None and np.ndim(self.max_load) == 0:
            room = each_cluster_load("max_load", self.max_load, 1)[0]
            count = max(count, load.sum() / room if room else 1.0)
        return int(np.clip(count, 1, max(n_rows, 1)))

    def resolve(
        self, k: int, source: RowSource, known: Known | None, load: FloatArray | None
    ) -> Constraints:
        """Return the constraints on k clusters, or say why they cannot be met."""
        bounds = resolve_bounds(self.min_size, self.max_size, n_rows := source.n_rows, k)
        if self.allows_empty and self.min_size is None:
            bounds = replace(bounds, lower=0 * bounds.lower)
        check_room(known, bounds, n_rows)
        loads = resolve_loads(load, self.min_load, self.max_load, n_rows, k)
        if loads is not None and known is not None:
            check_fixed_loads(loads, np.asarray(source.targets.y).clip(-1))
        return Constraints(bounds, n_rows, loads)

    def possible_counts(
        self, wanted: range, source: RowSource, known: Known | None, load: FloatArray | None
    ) -> range:
        """Return the counts of clusters that can meet the limits, or say why none can."""
        least = min(self.fewest_clusters(source.n_rows, load), wanted[-1])
        least = max(wanted.start, least, 0 if known is None else len(known.counts))
        wanted = range(least, wanted.stop)

        def refusal(count: int) -> ValueError | None:
            try:
                self.resolve(count, source, known, load)
            except ValueError as error:
                return error
            return None

        # Upper limits need enough clusters, and lower ones few enough, so the counts form one run.
        first = next((count for count in wanted if refusal(count) is None), None)
        if first is None:
            raise cast(ValueError, refusal(wanted[0]))
        later = range(first, wanted.stop)
        return later[: bisect(later, False, lo=1, key=lambda count: refusal(count) is not None)]
