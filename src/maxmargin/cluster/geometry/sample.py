"""The rows from which clusters are learned: a sample that grows with k, without extreme rows."""

from collections.abc import Sequence

import numpy as np

from maxmargin.base.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    Matrix,
    find_origin,
    shift,
    squared_norms,
)
from maxmargin.base.progress import stage
from maxmargin.base.threads import map_row_tiles
from maxmargin.cluster.constraints.known import Known
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.views import View
from maxmargin.rows.sampling import Sample, draw_sample
from maxmargin.rows.sources import RowSource


def sample_rows(
    source: RowSource, size: int, k: int, seed: int, emphasis: FloatArray | None = None
) -> Sample:
    """Draw `size` rows, of which k are distinct if any are. `y` holds any known labels."""
    with stage("Sampling rows"):
        return draw_sample(source, size, seed, min_distinct=k, emphasis=emphasis)


def emphasise(known: Known | None, previous_sizes: IntArray | None) -> FloatArray | None:
    """Return the factor on the chance to be drawn, for each value of `y`.

    All the known rows are drawn, unless they are many, and enough of each previous cluster.
    """
    parts = [np.full(len(known.counts), 4 / (known.weight_share or 1.0))] if known else []
    if previous_sizes is not None:  # Their values count down from -2.
        drawn = TUNING.drawn_rows * previous_sizes.clip(1) / max(previous_sizes.sum(), 1)
        parts.append(np.maximum(TUNING.rows_per_cluster / drawn, 1.0)[::-1])
    return np.concatenate([*parts, [1.0]]) if parts else None


def require_distinct(sample: Sample, k: int) -> None:
    """Refuse a sample, drawn with `min_distinct=k`, that has fewer distinct rows."""
    if len(sample) < k:
        raise ValueError(
            f"Cannot make {k} clusters of {len(sample)} distinct "
            f"row{'s' if len(sample) > 1 else ''}. Ask for fewer clusters."
        )


def drop_extreme_rows(
    sample: Sample, views: Sequence[View], k: int, n_jobs: int | None = 1
) -> Sample:
    """Leave out the few rows that lie far beyond all the others, in any view.

    One such row would set every scale and take a cluster. It still gets a label.
    """
    is_extreme = np.zeros(len(sample), bool)
    for view in views:
        is_extreme |= _is_extreme(view.read(sample.X), sample, n_jobs)
    kept = np.flatnonzero(~is_extreme)
    is_enough = len(kept) >= k and sample.counts[kept].sum() >= TUNING.least_rows_per_cluster * k
    return sample.select(kept) if is_extreme.any() and is_enough else sample


def _is_extreme(X: Matrix, sample: Sample, n_jobs: int | None) -> BoolArray:
    origin = find_origin(X[:: 1 + len(sample) // 1000])
    squares = map_row_tiles(lambda rows: squared_norms(shift(rows, origin)), X, n_jobs)
    order = np.argsort(-squares, kind="stable")
    most = max(TUNING.extreme_rows, TUNING.extreme_share * sample.counts.sum())
    is_few = (sample.counts[order].cumsum() <= most) & (sample.shares[order].cumsum() <= 0.1)
    edge = squares[order[is_few.sum()]]  # of all the rows but those few
    return np.asarray((squares > TUNING.extreme_reach**2 * edge) & (edge > 0))
