"""Checks of the labels that a user knows."""

import operator
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.rows.blocks import Block
from maxmargin.rows.sources import RowSource


@dataclass(frozen=True)
class Known:
    """The known rows of a source whose `y` is each row's cluster, or -1."""

    counts: IntArray  # (the highest known cluster + 1,)
    weight_share: float  # of all the rows' weight


def check_known(source: RowSource, k: int) -> tuple[RowSource, Known | None]:
    """Check the known labels in `y`, if the source has any, and count them."""
    if not source.has_y:
        return source, None

    def as_fixed_labels(block: Block) -> Block:
        labels = np.asarray(block.y)
        if labels.dtype.kind not in "iuf" or not np.isin(labels, np.arange(-1, k)).all():
            raise ValueError(
                f"known_labels must be whole numbers from 0 to {k - 1}, one less than the number "
                "of clusters, with -1 for an unknown row."
            )
        return replace(block, y=labels.astype(np.int32))

    def count(block: Block) -> FloatArray:
        places = np.asarray(block.y) + 1
        return np.array([np.bincount(places, w, k + 1) for w in (None, block.weight)], float)

    source = source.recode(as_fixed_labels)
    counts, weights = source.map_reduce(count, operator.add, "Counting the known rows")
    fixed = np.trim_zeros(counts[1:], "b").astype(np.int64)
    share = float(weights[1:].sum() / (weights.sum() or 1.0))
    return source, Known(fixed, share) if len(fixed) else None


def check_room(known: Known | None, bounds: SizeBounds, n_rows: int) -> None:
    """Refuse known labels that leave no way to meet the bounds."""
    if known is None:
        return
    fixed = np.pad(known.counts, (0, len(bounds.lower) - len(known.counts)))
    if not SizeBounds(np.maximum(bounds.lower, fixed), bounds.upper).feasible(n_rows):
        raise ValueError(
            f"The cluster sizes cannot be met: known_labels puts {fixed.tolist()} rows in the "
            f"clusters, which must have from {bounds.lower.tolist()} to {bounds.upper.tolist()}. "
            "Leave more rows unknown, loosen any bounds, or ask for fewer clusters."
        )
