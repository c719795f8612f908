"""What a fit says of its clusters: their centres, their exemplars and how sure a row's is."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    Matrix,
    dense,
    indicators,
    mean_operator,
    ranks_in_groups,
    row_products,
    squared_norms,
)
from maxmargin.base.threads import THREADED_FROM, side_by_side
from maxmargin.cluster.typical.members import EXEMPLARS, Members
from maxmargin.rows.blocks import Block
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.certainty import Memberships
from maxmargin.scoring.nodes import Node
from maxmargin.scoring.winners import Winners

_MOST_DENSE_CELLS = 2**25
_RUN_ROWS = 64  # of each cluster, in the mean


@dataclass(frozen=True, eq=False)
class Exemplars(Sequence[Matrix]):
    """The exemplars of very many clusters, which are held in one matrix."""

    rows: Matrix  # one cluster's after another's
    starts: IntArray  # (n_clusters + 1,)

    def __len__(self) -> int:
        return len(self.starts) - 1

    def __getitem__(self, index: Any) -> Any:
        if isinstance(place := range(len(self))[index], range):
            return [self[each] for each in place]
        return self.rows[self.starts[place] : self.starts[place + 1]]


@dataclass(frozen=True)
class Summary:
    """The centres and the exemplars are in the input's columns."""

    centres: Matrix | None  # sparse if the rows are, and the clusters very many
    exemplars: Sequence[Matrix] | None
    outlier_score: Node
    link: Node  # from a row's scores and its outlier score to probabilities


def summarise(
    source: RowSource,
    drawn: Sample,
    labels: IntArray,
    tree: Node,
    outlier_score: Node,
    outlier_limit: float | None,
    compare: Node,
) -> Summary:
    """`labels` are the source's. If its rows are not in memory, the centres are the sample's."""
    k, n_jobs = tree(drawn.X[:1]).shape[1], source.n_jobs
    predicted = ArraySource(drawn.X, n_jobs=n_jobs).map_rows(Winners(tree))
    predicted = predicted if drawn.y is None else np.where(drawn.y >= 0, drawn.y, predicted)
    members = Members.draw(drawn, predicted, tree, k, n_jobs)
    if isinstance(source, ArraySource):
        centres, is_empty = _find_centres(source.attach(y=labels), k)
    else:
        centres, is_empty = _find_centres(ArraySource(drawn.X, drawn.weight, predicted), k)
    if len(missed := np.flatnonzero(is_empty)):
        centres[missed] = dense(members.best_for(missed))
    calls: list[Any] = [
        partial(members.memberships, outlier_score),
        partial(members.exemplars, compare),
    ]
    link, exemplars = side_by_side(calls, n_jobs if members.rows.X.size >= THREADED_FROM else 1)
    link = replace(link, reaches=link.reaches.clip(max=outlier_limit or np.inf))
    return Summary(centres, [drawn.X[rows] for rows in exemplars], outlier_score, link)


def summarise_small_groups(
    drawn: Sample, tree: Node, k: int, outlier_score: Node, width: float
) -> Summary:
    """Describe very many clusters, without a score for each row and cluster."""
    labels = Winners(tree)(drawn.X)
    centres = mean_operator(labels, drawn.weight, k) @ drawn.X
    products = row_products(drawn.X, np.arange(len(drawn)), centres, labels)
    ranks = ranks_in_groups(labels, squared_norms(drawn.X) - 2 * products)
    best = np.lexsort((ranks, labels))
    best = best[ranks[best] < EXEMPLARS]
    exemplars = Exemplars(drawn.X[best], np.searchsorted(labels[best], np.arange(k + 1)))
    centres = dense(centres) if k * centres.shape[1] <= _MOST_DENSE_CELLS else centres
    link = Memberships(np.full(k, width / 4), np.full(k, np.inf))
    return Summary(centres, exemplars, outlier_score, link)


def _find_centres(source: ArraySource, k: int) -> tuple[FloatArray, BoolArray]:
    """Return each cluster's weighted mean, and whether it is empty.

    In a cluster without weight, the rows count alike.
    """
    labels, weight = np.asarray(source.rows.y), source.rows.weight
    if weight is not None:
        weight = np.where(np.bincount(labels, weight, k)[labels] > 0, weight, 1.0)
        weight = weight / np.bincount(labels, weight, k)[labels]
    scale = 2.0 ** (_RUN_ROWS * k).bit_length()  # so that no run's sum overflows

    def add_up(block: Block) -> tuple[Matrix, FloatArray]:
        # Float32 rows are not copied. Their runs are short enough to be summed as they are.
        is_single = block.X.dtype == np.float32 and not sparse.issparse(block.X)
        runs = np.arange(len(block), dtype=np.int32) // (_RUN_ROWS * k if is_single else len(block))
        members = indicators(np.asarray(block.y) + k * runs, k * (runs[-1] + 1))
        members.data = (block.weights() / scale).astype(np.float32 if is_single else float)
        sums = members.T @ block.X
        sums = sums.reshape(-1, k, sums.shape[1]).sum(axis=0, dtype=float) if is_single else sums
        return sums, np.bincount(np.asarray(block.y), members.data, k).astype(float)

    blocks = source.attach(weight).long_blocks()
    sums, totals = blocks.map_reduce(add_up, lambda a, b: (a[0] + b[0], a[1] + b[1]))
    return dense(sums) / (totals + (totals == 0))[:, None], totals == 0
