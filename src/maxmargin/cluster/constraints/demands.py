"""All the limits of one fit, and how some labels stand to them."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.limits import Limit


@dataclass(frozen=True)
class Demands:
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

    def on_sizes(self, n_sampled: int) -> Limit:
        """Return the size bounds as a limit on a sample of the rows, or on all of them."""
        return Limit.of_sizes(self.bounds.rescale(self.n_rows, n_sampled), n_sampled)

    def limits(self, n_sampled: int) -> list[Limit]:
        """Return the limits on a sample. With loads, it must be all the rows."""
        return (
            [self.on_sizes(n_sampled)]
            if self.loads is None
            else [self.loads, self.on_sizes(n_sampled)]
        )

    def numbering(self, labels: IntArray) -> IntArray:
        """Return the cluster that takes each number, so that larger limits go to larger ones."""
        limits = self.limits(len(labels))
        uneven = (limit for limit in limits if np.ptp(limit.lower + limit.upper) > 0)
        return next(uneven, limits[-1]).match(labels)

    def by_force(self, labels: IntArray) -> list[Limit]:
        """Return the limits, with the one that moves most of these numbered rows first."""
        return sorted(self.limits(len(labels)), key=lambda limit: -limit.forced_share(labels))
