"""Very many clusters of a few rows each, such as duplicates: when to seek them, and how.

Such a cluster is smaller than a row's neighbourhood, so the graph's cut cannot judge it. The
hierarchy is then the average linkage of the rows themselves.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, mean_operator, squared_norms
from maxmargin.base.errors import warn
from maxmargin.base.progress import stage
from maxmargin.cluster.constraints.assignment import label_rows
from maxmargin.cluster.count.choice import CLEAR, Counts, Evidence, rate_counts
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.average_linkage import link_rows
from maxmargin.cluster.geometry.linkage import Join, groups_after
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.geometry.sample import require_distinct
from maxmargin.cluster.levels import Levels, as_scipy
from maxmargin.cluster.recipes import Recipe
from maxmargin.cluster.result import Clusters
from maxmargin.cluster.tuning import TUNING
from maxmargin.cluster.typical.outliers import Inliers
from maxmargin.cluster.typical.references import keep_references
from maxmargin.cluster.typical.summary import summarise_small_groups
from maxmargin.kernels.neighbors import Neighbors
from maxmargin.kernels.row_search import nearest_others
from maxmargin.rows.sampling import Sample, draw_sample
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Chain

_MOST_COMPARED = 3000  # clusters. The other methods compare every pair of them.


def are_small(wanted: Counts, n_rows: int, rows: Matrix, embedder: Embedder) -> bool:
    """Say whether a threshold or a given count asks for small groups of these sampled rows.

    In few columns, k-means divides the rows more evenly, and is used for as long as it is quick.
    Small topics, whose rows are only faintly alike, are found better on the graph.
    """
    if wanted.is_automatic:
        return wanted.threshold is not None
    if (k := wanted.most) < TUNING.many_groups or n_rows > TUNING.small_group * k:
        return False
    if k > _MOST_COMPARED:
        return True
    if rows.shape[1] < TUNING.vector_components:
        return False
    distances = embedder.distances_from(rows, np.arange(0, rows.shape[0], 1 + n_rows // 200))
    nearest = np.partition(distances, 1, axis=1)[:, 1]  # The first is the row itself.
    is_tight = np.median(nearest) < TUNING.tight_group * np.median(distances)
    if sparse.issparse(rows) and embedder.has_coordinates:  # A short text would be near to all.
        lengths = squared_norms(embedder.metric(rows))
        is_tight &= np.allclose(lengths[lengths > 0], lengths.max())
    return bool(is_tight or n_rows <= TUNING.least_rows_per_cluster * k)


def shows_small_groups(
    geometry: Geometry, recipe: Recipe, embedder: Embedder, evidence: Evidence
) -> bool:
    """Say whether the rows form many more islands than the clusters that were counted.

    If the islands form clusters themselves, they are mere near copies, and do not count.
    """
    if not recipe.has_graph or recipe.criterion is None or len(geometry.points) < 3:
        return False
    labels = _find_islands(geometry.neighbors)
    sizes = np.bincount(labels, geometry.shares)
    n_groups = np.count_nonzero(np.bincount(labels, geometry.sample.counts) > 1)  # not lone rows
    is_many = n_groups > max(2 * TUNING.many_groups, TUNING.level_ratio * evidence.peak)
    if not is_many or sizes.max() > TUNING.largest_island:
        return False
    means = mean_operator(labels, geometry.shares, len(sizes)) @ geometry.sample.X
    centres = draw_sample(ArraySource(means), len(sizes), 0)
    embedding = embedder.embed(centres, evidence.peak)
    coarse = embedder.geometry(centres, embedding, evidence.peak)
    return rate_counts(coarse, embedding.recipe, TUNING.many_groups).strength <= 1


def join_islands(inliers: Inliers, embedder: Embedder, wanted: Counts) -> Clusters | None:
    """Return as many clusters as the sample has islands, if that count is allowed."""
    sample = _prepare(inliers, embedder)
    labels = _find_islands(nearest_others(sample.X, TUNING.neighbors, embedder.n_jobs))
    if not wanted.least <= (count := int(labels.max()) + 1) <= (wanted.ceiling or count):
        return None
    n_lone = np.count_nonzero(np.bincount(labels, sample.counts) == 1)
    if sample.size < 0.9 * inliers.source.n_rows and n_lone > sample.size / 100:
        warn(
            f"The sample shows {count} small clusters, and has probably missed others. To find "
            'those too, use all the rows, with sample_size="all".'
        )
    found = join_single_rows(inliers, embedder, count, None)
    return replace(found, evidence_by_count={count: CLEAR})


def _find_islands(neighbors: Neighbors) -> IntArray:
    """Return the connected components of the neighbour graph.

    If the sorted lengths of the links have a wide gap, the links beyond that gap are dropped.
    """
    n_rows, ordered = len(neighbors.indices), np.sort(neighbors.distances, axis=None)
    inner, step = ordered[n_rows // 2 : -n_rows // 10], max(n_rows // 100, 1)
    ratios = inner[step:] / (inner[:-step] + 1e-300)
    longest = np.inf
    if ratios.max(initial=0.0) > TUNING.empty_band**2:
        longest = inner[ratios.argmax() + np.array([0, step])].mean()
    rows, places = np.nonzero(neighbors.distances <= longest)
    pairs = rows.astype(np.int32), neighbors.indices[rows, places]
    links = sparse.csr_array((np.ones(len(rows)), pairs), (n_rows, n_rows))
    return np.asarray(csgraph.connected_components(links, directed=False)[1])


def join_single_rows(
    inliers: Inliers, embedder: Embedder, count: int, threshold: float | None
) -> Clusters:
    """Join rows until `count` clusters are left, or until they are `threshold` apart."""
    sample = _prepare(inliers, embedder)
    with inliers.mentioning_outliers():
        require_distinct(sample, count)
    with stage("Joining the nearest rows"):
        joins = link_rows(embedder.distances(sample, threshold), sample.weight, count, threshold)
    # Identical rows stay together even at a threshold of 0, since `predict` cannot part them.
    k = count if threshold is None else 1 + sum(j.cost >= threshold and j.cost > 0 for j in joins)
    made, later = joins[: len(sample) - k], joins[len(sample) - k :]
    groups = groups_after(made, len(sample))
    # The largest group gets the number 0.
    labels = np.argsort(np.argsort(-np.bincount(groups, sample.counts), kind="stable"))[groups]
    tree, summary = embedder.nearest_member(sample, labels), None
    assignment = label_rows(inliers.source, tree, k, "Assigning rows")
    if embedder.has_coordinates:
        last = (made or later or [Join(0, 0, 0.0)])[-1].cost
        square = (2 * last if embedder.changes_units else last**2) or 1.0
        score = inliers.score or chain(
            embedder.metric, keep_references(sample, Chain(), embedder.seed)
        )
        drawn = inliers.drawn.joined(inliers.rare)
        summary = summarise_small_groups(drawn, tree, k, score, square)
    later = [Join(int(labels[kept]), int(labels[gone]), cost) for kept, gone, cost in later]
    shares = np.bincount(labels, sample.shares).astype(float)
    return Clusters(
        k,
        "average linkage of the rows, nearest row boundary",
        tree,
        replace(assignment, labels=inliers.restore(assignment.labels)),
        embedding=None,
        evidence_by_count=None,
        outlier_limit=inliers.limit,
        summary=summary,
        find_levels=partial(_coarser_levels, later, shares),
    )


def _prepare(inliers: Inliers, embedder: Embedder) -> Sample:
    """Keep rare and extreme rows, since a cluster may be a single row."""
    drawn = inliers.drawn.joined(inliers.rare)
    return drawn.transformed(embedder.metric) if embedder.changes_units else drawn


def _coarser_levels(joins: list[Join], shares: FloatArray) -> Levels:
    linkage = as_scipy(joins, np.array([join.cost for join in joins]))
    return Levels(None, np.arange(len(shares)), shares, linkage, [len(shares)])
