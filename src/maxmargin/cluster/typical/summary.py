"""What a fit says of its clusters: their centres, their exemplars and how sure a row's is."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from maxmargin.base.arrays import (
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
from maxmargin.cluster.typical.members import EXEMPLARS, Members
from maxmargin.rows.blocks import Block
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import ArraySource, RowSource
from maxmargin.scoring.certainty import Memberships
from maxmargin.scoring.nodes import Node
from maxmargin.scoring.winners import Winners

_MOST_DENSE_CELLS = 2**25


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
    members = Members.draw(drawn, predicted, tree, k)
    link = members.memberships(outlier_score, n_jobs)
    link = replace(link, reaches=link.reaches.clip(max=outlier_limit or np.inf))
    if isinstance(source, ArraySource):
        centres = _find_centres(source.attach(y=labels), k)
    else:
        centres = _find_centres(ArraySource(drawn.X, drawn.weight, predicted), k)
    sizes = np.bincount(labels if isinstance(source, ArraySource) else predicted, minlength=k)
    if len(missed := np.flatnonzero(sizes == 0)):
        centres[missed] = dense(members.best_for(missed))
    return Summary(
        centres, [drawn.X[rows] for rows in members.exemplars(compare)], outlier_score, link
    )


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


def _find_centres(source: ArraySource, k: int) -> FloatArray:
    """Return the weighted mean of each cluster in `y`, or the plain one if it has no weight."""
    labels, weight = np.asarray(source.rows.y), source.rows.weight
    if weight is not None:
        weight = np.where(np.bincount(labels, weight, k)[labels] > 0, weight, 1.0)

    def add_up(block: Block) -> Matrix:
        members = indicators(np.asarray(block.y), k)
        members.data = block.weights()
        return members.T @ block.X

    totals = np.bincount(labels, weight, k)
    sums = dense(source.attach(weight).long_blocks().map_reduce(add_up, operator.add))
    return np.asarray(sums / (totals + (totals == 0))[:, None])
