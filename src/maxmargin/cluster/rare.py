"""Rare groups: a few rows that a wide gap parts from all the others.

A sample holds too few of their rows, and every method prefers clusters of some size. So they are
found first, among all the rows. Each becomes a cluster, and the rest is clustered without them.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from itertools import compress

import numpy as np
from scipy import sparse, stats
from scipy.sparse import csgraph

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    squared_distances,
)
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.far_rows import Cover
from maxmargin.cluster.geometry.graph import mutual_groups
from maxmargin.cluster.levels import Levels
from maxmargin.cluster.tuning import TUNING
from maxmargin.kernels.row_search import nearest_others
from maxmargin.rows.blocks import Block
from maxmargin.rows.sampling import Sample, draw_sample, thin
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.build import centre_scores, chain
from maxmargin.scoring.nodes import Affine, Chain, Node, Outbid, Shift

_COVERED_ROWS = 2000
_FEWEST_BALLS, _MOST_BALLS = 32, 128  # or two for each cluster
_MOST_FAR_ROWS, _FAR_SHARE = 2000, 0.05
_FEWEST_FAR_ROWS, _FAR_CELLS = 500, 2**19  # Wide rows take longer to compare, so fewer are kept.
_MOST_PASSES = 3
_MOST_GROUPS = 50  # More are not rare, but the data's usual clusters.


@dataclass(frozen=True)
class RareGroups:
    """Any number of groups. With none, each method gives back what it gets."""

    rows: Sample | None = None  # some of each group's, as they were given
    rivals: Node = field(default_factory=Chain)  # scores the other rows' centres, and each group
    shares: tuple[float, ...] = ()  # of all the rows' weight

    @property
    def count(self) -> int:
        return len(self.shares)

    def label(self, X: Matrix) -> IntArray:
        """Return each row's group, or -1."""
        scores = self.rivals(X)
        return np.asarray(np.maximum(scores.argmax(axis=1) - scores.shape[1] + self.count, -1))

    def left_out_of(self, drawn: Sample) -> Sample:
        """Return the rows of a sample that are in none of the groups."""
        return drawn.select(np.flatnonzero(self.label(drawn.X) < 0))

    def outbid(self, scorer: Node) -> Node:
        """Return the node that scores the other clusters, and then these groups."""
        return Outbid(scorer, self.rivals, self.count) if self.count else scorer

    def add_to(self, find_levels: Callable[[], Levels]) -> Levels:
        """Return the other clusters' levels, with these groups as the last to be joined."""
        if self.rows is None:
            return find_levels()
        zeros = Affine(np.zeros((self.rows.X.shape[1], self.count)), np.zeros(self.count))
        return find_levels().with_clusters(np.array(self.shares), zeros)


@dataclass(frozen=True, eq=False)
class _Group:
    rows: IntArray  # among the far rows
    centre: FloatArray
    offset: float = 0.0  # from its centre's score, which puts its boundary amid the gap
    gap: float = 0.0  # in standard deviations of the rows on either side


def find_rare_groups(
    source: RowSource, drawn: Sample, embedder: Embedder, k: int, most: int
) -> RareGroups:
    """Return the groups that can have one of at most `most` clusters, of which there are about k.

    Sparse rows are left alone, since words and categories have gaps everywhere.
    """
    share = min(TUNING.rare_share, TUNING.least_part / k)
    if most < 2 or share * source.n_rows < TUNING.rare_rows or sparse.issparse(drawn.X):
        return RareGroups()
    bulk = embedder.prepare(thin(drawn, _COVERED_ROWS, embedder.seed), k)
    count = int(np.clip(2 * k, _FEWEST_BALLS, _MOST_BALLS))
    if (cover := Cover.of(bulk, embedder.metric, count, embedder.seed)) is None:
        return RareGroups()
    far, groups = _search(source, cover, cover.place(bulk.X))
    if not groups:
        return RareGroups()
    gather = partial(_gather, far, cover, float(drawn.weight.sum()), groups)
    # The far rows may be only some of a group's, so the sample judges its size too.
    found = gather(groups)
    sampled = np.bincount(found.label(drawn.X) + 1, drawn.shares, found.count + 1)[1:]
    groups = list(compress(groups, np.maximum(sampled, found.shares) < share))
    if not 0 < len(groups) <= _MOST_GROUPS:
        return RareGroups()
    room = most - _count_islands(gather(groups).left_out_of(drawn), embedder, k)
    widest = sorted(groups, key=lambda group: -group.gap)[: max(room, 0)]
    return (
        gather(sorted(widest, key=lambda g: -far.weight[g.rows].sum())) if widest else RareGroups()
    )


def _search(source: RowSource, cover: Cover, near: FloatArray) -> tuple[Sample, list[_Group]]:
    """Return the far rows, and the groups among them."""
    most = np.clip(_FAR_CELLS // source.n_columns, _FEWEST_FAR_ROWS, _MOST_FAR_ROWS)
    size, passes, seen = int(min(_FAR_SHARE * source.n_rows, most)), list[Block](), cover
    while True:
        passes.append(seen.find_far_rows(source, near, size))
        rows = Block.join(passes)
        if len(rows) < TUNING.rare_rows:
            return Sample(rows.X, rows.weights(), np.ones(len(rows), np.intp)), []
        far = draw_sample(ArraySource(rows.X, rows.weight), len(rows), 0)
        points = cover.place(cover.metric(far.X))
        proposed = _propose_groups(points, cover, source.n_jobs)
        groups = _keep_parted(proposed, points, near, cover.centres)
        if len(passes) == _MOST_PASSES or 2 * sum(len(g.rows) for g in groups) < size * len(passes):
            return far, groups
        seen = cover  # These groups may have crowded others out, so look again without them.
        for group in groups:
            seen = seen.with_ball(points[group.rows])


def _gather(
    far: Sample, cover: Cover, total: float, every: list[_Group], groups: list[_Group]
) -> RareGroups:
    """Return some of the groups. The rows of the others stay with the bulk."""
    every = [group for group in every if group not in groups] + groups
    scores = centre_scores(np.vstack([cover.centres, *(group.centre for group in every)]))
    offsets = np.append(np.zeros(len(cover.centres)), [group.offset for group in every])
    scores = Affine(scores.weights / cover.unit, scores.intercept - offsets)
    rng, size = np.random.default_rng(0), TUNING.rows_per_cluster
    return RareGroups(
        far.select(np.concatenate([rng.permutation(group.rows)[:size] for group in groups])),
        chain(cover.metric, Shift(cover.origin), scores),
        tuple(float(far.weight[group.rows].sum() / total) for group in groups),
    )


def _propose_groups(points: FloatArray, cover: Cover, n_jobs: int | None) -> list[_Group]:
    """Return the components of mutual neighbours, but for those that a discrete value sets off."""
    if (n_rows := len(points)) < TUNING.rare_rows:
        return []
    neighbors = nearest_others(points, TUNING.rare_rows - 1, n_jobs, is_rough=True).indices
    groups = []
    for rows in mutual_groups(neighbors, np.arange(n_rows), TUNING.rare_rows):
        own = points[rows]
        steps = (cover.centres - own.mean(axis=0)) ** 2
        step = steps[ball := steps.sum(axis=1).argmin()]
        # Near copies of one row count as one row, which must lie far out to stand for a group.
        missing = 2 * cover.squares[ball] - 4 * own.var(axis=0).sum()
        is_far = step.sum() > TUNING.rare_gap**2 * missing
        is_discrete = np.mean(own == np.median(own, axis=0), axis=0) > 0.5
        if is_far and step[is_discrete].sum() < step.sum() / 2:
            groups.append(_Group(rows, own.mean(axis=0)))
    return groups


def _keep_parted(
    groups: list[_Group], far: FloatArray, near: FloatArray, centres: FloatArray
) -> list[_Group]:
    """Return the groups that a wide gap parts from all the other rows.

    Two parts of one group hide each other's gap, so the worst that fail are dropped first.
    """
    points = np.vstack([far, near])
    while groups:
        every = np.vstack([centres, *(group.centre for group in groups)])
        squares = squared_distances(every, points)
        measured = [
            _measure_gap(group, place, squares, every, len(far))
            for place, group in enumerate(groups, len(centres))
        ]
        failed = [i for i, group in enumerate(measured) if group.gap < TUNING.rare_gap]
        if not failed:
            return measured
        failed = sorted(failed, key=lambda i: measured[i].gap)[: 1 + len(failed) // 4]
        groups = [group for i, group in enumerate(groups) if i not in failed]
    return []


def _measure_gap(
    group: _Group, place: int, squares: FloatArray, centres: FloatArray, n_far: int
) -> _Group:
    """Order the points by their margin for the group's centre, and find the widest gap below it.

    `squares` is (n_centres, n_points), and the group's centre is at `place`.
    """
    own, size = squares[place].copy(), len(group.rows)
    others = np.delete(squares, place, axis=0)
    margins = (others.min(axis=0) - own) / 2
    # Each row is left out of its own mean. In many columns, any few rows would else seem apart.
    is_copy = np.isin(own.astype(np.float32), own[group.rows].astype(np.float32))
    fair = margins - is_copy * own * ((size / (size - 1)) ** 2 - 1) / 2
    ordered = np.sort(fair[fair <= np.median(fair[group.rows])])[::-1]
    rival = np.bincount(others[:, group.rows].argmin(axis=0)).argmax()
    spread = margins[n_far:][(others[:, n_far:].argmin(axis=0) == rival) & (margins[n_far:] < 0)]
    deviation = max(
        np.std(fair[group.rows]), stats.iqr(spread, scale="normal") if len(spread) else 0.0, 1e-12
    )
    gaps = -np.diff(ordered) / deviation
    # A gap below a large cluster is not this group's.
    gaps = gaps[ordered[1:] >= np.quantile(fair[n_far:], 1 - 2 * TUNING.rare_share, method="lower")]
    if len(wide := np.flatnonzero(gaps >= TUNING.rare_gap)) == 0:
        return _Group(group.rows, group.centre, gap=gaps.max(initial=0.0))
    offset = float(ordered[wide[0] : wide[0] + 2].mean())
    if own[fair > offset].max() > 16 * own[group.rows].mean():  # It has taken in another group.
        return group
    return _Group(np.flatnonzero(fair[:n_far] > offset), group.centre, offset, gaps[wide[0]])


def _count_islands(drawn: Sample, embedder: Embedder, k: int) -> int:
    """Return how many parts of the other rows are not linked at all. Those keep their clusters."""
    sample = embedder.prepare(thin(drawn, TUNING.least_rows, embedder.seed), k)
    if len(sample) < 3:
        return len(sample)
    geometry = embedder.geometry(sample, embedder.embed(sample, k), k)
    return int(csgraph.connected_components(geometry.graph.links, directed=False)[0])
