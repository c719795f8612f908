"""Maximum margin clustering of a row source, in linear time."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.base.progress import stage
from maxmargin.cluster.automatic.describe import Description, Kind, Space, find_space
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.cluster.constraints.assignment import assign_rows, assign_within_bounds
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.prices import Assignment
from maxmargin.cluster.constraints.transport import count_misplaced
from maxmargin.cluster.draft import Draft, draft_automatic, draft_kernel
from maxmargin.cluster.spectral.embedding import AutomaticKernel
from maxmargin.kernels.base import Kernel
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain, plus
from maxmargin.scoring.nodes import Chain, Node, Select
from maxmargin.scoring.winners import Winners

_BOUNDED_REFITS = 3
_PRICING_ROWS = 2000


@dataclass(frozen=True)
class Clustering:
    """A scorer, the labels that it gives, and how it was found."""

    tree: Node
    assignment: Assignment
    method: str


def find_coordinates(sample: Sample, kernel: Kernel, k: int, seed: int) -> Space:
    """Return the coordinates in which a kernel works. A named one takes the columns as they are."""
    if isinstance(kernel, AutomaticKernel):
        return find_space(sample, k, seed)
    return Space(Chain(), Kind.TABLE)


def cluster_rows(
    source: RowSource,
    sample: Sample,
    kernel: Kernel,
    space: Space,
    bounds: SizeBounds,
    seed: int,
    prepare: Node | None = None,
) -> Clustering:
    """Learn the clusters from a sample in some coordinates, then assign every row.

    `prepare` is what has been done to the sample's rows, and must be done to the source's.
    """
    k, n_rows, n_jobs = len(bounds.lower), source.n_rows, source.n_jobs
    with stage("Finding clusters"):
        if isinstance(kernel, AutomaticKernel):
            rows = Description.of(sample, space, k, seed, n_jobs)
            draft = draft_automatic(rows)
            if _forced_share(draft.rows, draft.labels, bounds, n_rows) > TUNING.forced_share:
                draft = draft_automatic(rows, is_compact=True)
        else:
            draft = draft_kernel(replace(sample, X=space.tree(sample.X)), kernel, k, seed, n_jobs)
        scorer = chain(prepare or Chain(), space.tree, _fit_within(draft, bounds, n_rows))
    assignment = assign_rows(
        source,
        scorer,
        bounds,
        keep_ties_whole=True,
        is_pinned=source.has_y,
        description="Assigning rows",
    )
    return Clustering(plus(scorer, assignment.prices), assignment, draft.method)


def _forced_share(rows: Sample, labels: IntArray, bounds: SizeBounds, n_rows: int) -> float:
    """Return the share of the rows that must move, however the clusters are numbered."""
    sizes = np.bincount(labels, rows.counts, len(bounds.lower)).astype(np.int64)
    sizes, scaled = sizes[bounds.match(sizes)], bounds.rescale(n_rows, int(sizes.sum()))
    return count_misplaced(sizes, sizes.clip(scaled.lower, scaled.upper)) / int(sizes.sum())


def _fit_within(draft: Draft, bounds: SizeBounds, n_rows: int) -> Node:
    """Fit the labels, number the clusters to suit the bounds, and refit while those bind."""
    k, X, counts, labels = len(bounds.lower), draft.rows.X, draft.rows.counts, draft.labels
    scorer = draft.fit(labels)
    sizes = np.bincount(Winners(scorer)(X), counts, k)
    order = np.arange(k) if draft.is_numbered else bounds.match(sizes)
    if bounds.rescale(n_rows, int(counts.sum())).admit(sizes[order]):
        return chain(scorer, Select(order))
    drawn = np.repeat(np.arange(len(counts)), counts)
    drawn = drawn[:: max(1, len(drawn) // max(_PRICING_ROWS, 50 * k))]
    scaled = bounds.rescale(n_rows, len(drawn))
    for _ in range(_BOUNDED_REFITS):
        scores = scorer(X)[:, order]
        prices = assign_within_bounds(scores[drawn], scaled).prices
        bounded = order[(scores + prices).argmax(axis=1)]
        if not prices.any() or np.array_equal(bounded, labels) or len(np.unique(bounded)) < k:
            break
        labels, scorer = bounded, draft.fit(bounded)
    return chain(scorer, Select(order))
