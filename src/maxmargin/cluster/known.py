"""Checks of the labels that a user knows."""

from typing import Any

import numpy as np

from maxmargin.core.arrays import IntArray
from maxmargin.core.bounds import SizeBounds


def check_known(known_labels: Any, n_rows: int, k: int) -> IntArray | None:
    """Return each row's cluster or -1, or None if no row is known."""
    if known_labels is None:
        return None
    labels = np.asarray(known_labels)
    if labels.shape != (n_rows,):
        raise ValueError(f"known_labels has shape {labels.shape}, but there are {n_rows} rows.")
    if labels.dtype.kind not in "iuf" or not np.isin(labels, np.arange(-1, k)).all():
        raise ValueError(
            f"known_labels must be whole numbers from 0 to {k - 1}, one less than the number of "
            "clusters, with -1 for an unknown row."
        )
    return labels.astype(np.int32) if labels.max() >= 0 else None


def check_room(pins: IntArray | None, bounds: SizeBounds) -> None:
    """Refuse known labels that leave no way to meet the bounds."""
    if pins is None:
        return
    pinned = np.bincount(pins[pins >= 0], minlength=len(bounds.lower))
    if not SizeBounds(np.maximum(bounds.lower, pinned), bounds.upper).feasible(len(pins)):
        raise ValueError(
            f"The size bounds cannot be met: known_labels puts {pinned.tolist()} rows in the "
            f"clusters, which must have from {bounds.lower.tolist()} to {bounds.upper.tolist()}. "
            "Loosen the bounds, or ask for fewer clusters."
        )
