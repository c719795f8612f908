"""The evidence for each count of clusters.

Two questions are kept apart. Whether there are clusters at all is judged against rows that have
none. Which count suits them best is judged by the idea of a cluster that fits the kind of rows.
"""

from dataclasses import replace
from functools import cache, partial

import numpy as np
from scipy.spatial.distance import pdist

from maxmargin.base.arrays import FloatArray
from maxmargin.cluster.automatic.describe import Description, Kind, Space
from maxmargin.cluster.automatic.k_means import split_into_pieces
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.cluster.count.excess_mass import find_excess_mass
from maxmargin.cluster.count.hierarchy import Hierarchy
from maxmargin.cluster.count.valleys import find_round_clusters
from maxmargin.cluster.evidence import chance_level, count_references, without_clusters
from maxmargin.scoring.nodes import Chain, Normalize

CHANCE = 0.5  # the evidence that rows without clusters seldom pass
MOST_COUNTED = 500  # for max_clusters="auto"


def weigh_levels(rows: Description, space: Space, most: int | None) -> FloatArray:
    """Return the curve of the evidence. Its highest entry says how clear the clusters are."""
    if _are_copies(rows):
        return np.append(np.zeros(len(rows.points)), 4 * CHANCE)
    if len(rows.points) < 3:
        return np.zeros(2)
    n_pieces = max(TUNING.most_pieces, 2 * (most or 0))
    n_round = _count_pieces(rows, TUNING.round_piece_rows, n_pieces)
    round_, clouds = find_round_clusters(rows, n_round), cache(partial(_draw_clouds, rows, space))
    if rows.kind is Kind.CATEGORIES:  # They have valleys between their values, clusters or not.
        round_ = round_.beyond(clouds()[0])
    if round_.merit.max() > TUNING.lasting_level:
        return 2 * CHANCE * round_.merit / TUNING.lasting_level
    rate = _RATINGS.get(rows.kind)
    n_linked = _count_pieces(rows, TUNING.piece_rows, TUNING.spare_pieces if rate else n_pieces)
    linked = Hierarchy.by_links(rows, n_linked)
    cleaner = _compare_cuts(linked, clouds())
    # A shape's hollows are evidence already.
    chance = TUNING.cloud_chance * chance_level(rows.sample)
    chance = TUNING.shape_chance if rows.kind is Kind.SHAPE else chance
    merit = rate(rows) if rate else round_.merit * (cleaner.max() <= chance)
    merit = merit if merit.any() else _rate_cuts(linked, cleaner)
    strength = max(cleaner.max() / chance, min(round_.sureness / TUNING.telling_valleys, 2.0))
    return np.asarray(CHANCE * strength * merit / (merit.max() or 1.0))


def _are_copies(rows: Description) -> bool:
    """Say whether the rows are many copies of a few, which do not lie on a grid as ratings do."""
    n_rows = len(rows.points)
    if not 2 <= n_rows <= TUNING.fewest_pieces <= rows.sample.counts.min():
        return False
    first, second = np.nonzero(~np.eye(n_rows, dtype=bool))
    return bool(pdist(rows.points[first] - rows.points[second]).min() > 1e-4)


def _count_pieces(rows: Description, rows_each: int, most: int) -> int:
    return min(max(len(rows.points) // rows_each, TUNING.fewest_pieces), most, len(rows.points))


def _draw_clouds(rows: Description, space: Space) -> list[Description]:
    """Return one or more sets of as many rows of the same kind, without clusters."""
    is_shuffled = rows.kind in (Kind.CATEGORIES, Kind.WORDS)
    sample = rows.sample if is_shuffled else replace(rows.sample, X=rows.points)
    draw = partial(without_clusters, sample, is_shuffled, np.random.default_rng(rows.seed))
    same = space if is_shuffled else Space(Chain(), rows.kind)
    clouds = [draw(int(sample.size)) for _ in range(count_references(sample))]
    return [Description.whole(cloud, same, rows.seed, rows.n_jobs) for cloud in clouds]


def _compare_cuts(ours: Hierarchy, clouds: list[Description]) -> FloatArray:
    """Return the curve of the log of how many times less the groups leak than a cloud's do."""
    # Among a few values that repeat, neighbours are ties, and their links mean nothing.
    is_lattice = ours.rows.kind is Kind.CATEGORIES and len(ours.pieces) < TUNING.lattice_rows
    if is_lattice or min(len(cloud.points) for cloud in clouds) < 3:
        return np.zeros(2)
    curves = [Hierarchy.by_links(cloud, ours.n_pieces).cuts.mean_leak for cloud in clouds]
    end = min(ours.n_pieces, *map(len, curves), max(ours.n_pieces // 2, TUNING.fewest_pieces) + 1)
    # More groups never leak less in a cloud, so a dip is noise.
    usual = np.maximum.accumulate(np.mean([curve[2:end] for curve in curves], axis=0))
    ratios = (usual + TUNING.least_leak) / (ours.cuts.mean_leak[2:end] + TUNING.least_leak)
    return np.append([0.0, 0.0], np.log(ratios))


def _rate_cuts(linked: Hierarchy, cleaner: FloatArray) -> FloatArray:
    """A good level cuts cleanly, and the next finer one has a group that leaks far more."""
    worst = linked.cuts.worst_leak[2 : len(cleaner) + 1] + TUNING.least_leak
    return np.asarray(cleaner + np.append([0.0, 0.0], np.diff(np.log(worst)))).clip(0.0)


def _rate_topics(rows: Description) -> FloatArray:
    """Topics divide without end, so a level's detail is weighed against the links that it cuts."""
    points = np.asarray(Normalize()(rows.smoothed))
    n_pieces = _count_pieces(rows, TUNING.piece_rows, 2 * MOST_COUNTED)
    pieces = split_into_pieces(points, rows.shares, n_pieces, rows.seed)
    pieces = rows.graph.refine(pieces, TUNING.level_rounds, np.random.default_rng(rows.seed))
    cuts = Hierarchy.by_distance(rows, points, pieces).cuts
    merit = cuts.inside**TUNING.cut_aversion * -np.log(cuts.by_chance)
    return np.asarray(merit[: 2 + len(merit) // 2])


# Other kinds of rows are rated by their cuts.
_RATINGS = {Kind.SHAPE: find_excess_mass, Kind.WORDS: _rate_topics, Kind.VECTORS: _rate_topics}
