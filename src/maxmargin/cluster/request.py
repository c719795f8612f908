"""`Request`: all that a fit is asked for."""

from dataclasses import dataclass

from maxmargin.base.arrays import FloatArray
from maxmargin.cluster.constraints.record import Limits
from maxmargin.cluster.count.choice import Counts
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.update import Earlier
from maxmargin.rows.sources import RowSource


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    counts: Counts
    embedder: Embedder
    limits: Limits
    outliers: float | str | None
    earlier: Earlier | None = None
    is_connected: bool = False
    depots: FloatArray | None = None  # (n_clusters, n_columns)

    def is_guided(self, source: RowSource) -> bool:
        """Say whether labels, places or limits steer the fit, so that gaps alone do not decide."""
        if self.earlier or self.is_connected or self.depots is not None:
            return True
        is_known = source.has_y and source.totals[0].max(initial=-1) >= 0
        return bool(is_known) or self.limits.may_bind(self.counts.least, source)
