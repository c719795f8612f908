"""Maximum margin clustering of a row source, in linear time."""

from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import IntArray, find_origin, squared_norms
from maxmargin.base.progress import stage
from maxmargin.cluster.automatic import topics
from maxmargin.cluster.automatic.describe import Description, Kind, Space, find_space
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.cluster.compact.places import Places
from maxmargin.cluster.constraints.assignment import assign_rows, shuffle_rows
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.demands import Demands
from maxmargin.cluster.constraints.prices import Assignment
from maxmargin.cluster.limited import Limited, limit_automatic, limit_kernel, limit_scores
from maxmargin.cluster.spectral.embedding import AutomaticKernel
from maxmargin.kernels.base import Kernel, LinearKernel
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain, plus
from maxmargin.scoring.nodes import Chain, Node, Shift


@dataclass(frozen=True)
class ClusterFit:
    """A scorer, the labels that it gives, and how it was found."""

    tree: Node
    assignment: Assignment
    method: str


def find_coordinates(
    sample: Sample, kernel: Kernel, k: int, seed: int, equalize: bool = True
) -> Space:
    """Return the coordinates in which a kernel works. A named one takes the columns as they are."""
    if isinstance(kernel, AutomaticKernel):
        return find_space(sample, k, seed, equalize)
    is_flat = isinstance(kernel, LinearKernel)
    return Space(Shift(find_origin(sample.X)) if is_flat else Chain(), Kind.TABLE)


def cluster_rows(
    source: RowSource,
    sample: Sample,
    kernel: Kernel,
    space: Space,
    demands: Demands,
    seed: int,
    prepare: Node | None = None,
    counted: Description | None = None,
) -> ClusterFit:
    """Learn the clusters from a sample in some coordinates, then assign every row.

    `prepare` is what has been done to the sample's rows, and must be done to the source's.
    `counted` describes the sample in that space, if the clusters have been counted there.
    """
    prepare = prepare or Chain()
    k, n_jobs, to_points = demands.k, source.n_jobs, chain(prepare, space.tree)
    order, back = shuffle_rows(0 if demands.loads is None else source.n_rows, seed)
    if (loads := demands.loads) is not None:  # They are packed in a random order.
        demands = replace(demands, loads=replace(loads, amounts=loads.amounts[order]))
    with stage("Finding clusters"):
        if isinstance(kernel, AutomaticKernel):
            rows = (
                counted.for_count(k) if counted else Description.of(sample, space, k, seed, n_jobs)
            )
            found = None
            if not space.is_of_views and (cosines := topics.fit_topics(rows)):
                to_scores, drawn = chain(prepare, cosines), replace(sample, X=cosines(sample.X))
                places = _places(source, to_scores, drawn, demands, order)
                if found := limit_scores(topics.METHOD, drawn, places, demands, seed):
                    to_points = to_scores
            found = found or limit_automatic(
                rows, _places(source, to_points, rows.drawn, demands, order), demands
            )
        else:
            drawn = replace(sample, X=space.tree(sample.X))
            places = _places(source, to_points, drawn, demands, order)
            found = limit_kernel(drawn, kernel, places, demands, seed, n_jobs)
    if found.labels is not None:
        found = replace(found, labels=found.labels[back])
    scorer = chain(to_points, found.scorer)
    assignment = _assign(source, scorer, demands.bounds, found, seed)
    return ClusterFit(plus(scorer, assignment.prices), assignment, found.method)


def _places(
    source: RowSource, to_points: Node, drawn: Sample, demands: Demands, order: IntArray
) -> Places:
    """Return the rows on which limits are judged: the drawn ones, or all if they have loads."""
    if demands.loads is None:
        return Places.of(drawn)
    points, rows = source.map_rows(to_points), source.targets
    is_tame = squared_norms(points) <= TUNING.wild_reach**2 * squared_norms(drawn.X).max()
    pins = np.full(len(rows), -1) if rows.y is None else rows.y
    return Places(points[order], (rows.weights() * is_tame)[order], pins[order])


def _assign(
    source: RowSource, scorer: Node, bounds: SizeBounds, found: Limited, seed: int
) -> Assignment:
    """Label every row. If loads have done that, find the prices that give the same sizes."""
    if found.labels is not None:
        bounds = SizeBounds(*[np.bincount(found.labels)] * 2)
    assignment = assign_rows(
        source,
        scorer,
        bounds,
        prices=found.prices,
        keep_ties_whole=found.labels is None,
        is_pinned=source.has_y,
        description="Assigning rows",
        seed=seed,
    )
    if found.labels is None:
        return assignment
    return replace(assignment, labels=found.labels.astype(np.int32), n_tied=0)
