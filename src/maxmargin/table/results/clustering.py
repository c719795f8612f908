"""The clusters of the table that a clusterer was fitted on."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, mean_operator
from maxmargin.cluster.stability import Resamples
from maxmargin.cluster.typical.members import Members
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.nodes import Chain
from maxmargin.table.columns import Columns
from maxmargin.table.fitting import Fitted
from maxmargin.table.model import TableModel
from maxmargin.table.source import TableBlock, TableSource

N_RESAMPLES = 5  # More give steadier figures, and each is a fit.
_JUDGED_ROWS = 5000  # from which the mean probabilities come


@dataclass(frozen=True)
class Clustering:
    """`columns`, `X` and `labels` are those of the table's sample. An outlier's label is -1."""

    model: TableModel
    columns: Columns
    fitted: Fitted
    labels: IntArray
    sizes: IntArray  # in the whole table
    n_rows: int  # of the whole table, with its outliers
    of_block: Callable[[TableBlock], IntArray]

    @classmethod
    def of(cls, model: TableModel, fitted: Fitted, table: TableSource) -> "Clustering":
        found = fitted.find_labels(model.estimator_, fitted.rows.X)
        return cls(
            model, table.sample, fitted, found.of_sample, found.sizes, len(table), found.of_block
        )

    @property
    def k(self) -> int:
        return len(self.sizes)

    @property
    def X(self) -> Matrix:
        return self.fitted.rows.X

    @cached_property
    def members(self) -> IntArray:
        """The positions of the rows that are not outliers."""
        return np.flatnonzero(self.labels >= 0)

    def all_labels(self, table: TableSource) -> IntArray:
        """Return the labels of the whole table, in memory."""
        return np.concatenate(list(table.map(self.of_block, "Comparing the clusters")))

    def typical_rows(self) -> list[IntArray]:
        """Return the positions of each cluster's exemplars among these rows."""
        rows, ones = self.members, np.ones(len(self.members))
        sample = Sample(self.X[rows], ones, ones.astype(int))
        members = Members.draw(
            sample, self.labels[rows], self.model.estimator_.scoring_tree_, self.k
        )
        return [rows[own] for own in members.exemplars(Chain())]

    def certainty(self) -> FloatArray:
        """Return each cluster's mean probability among its own rows, or 0 if none was drawn."""
        rows = self.members[:: 1 + len(self.members) // _JUDGED_ROWS]
        own = self.labels[rows]
        chances = self.model.estimator_.predict_proba(self.X[rows])[np.arange(len(rows)), own]
        return np.asarray(mean_operator(own, np.ones(len(rows)), self.k) @ chances)

    def stability(self, seed: int) -> FloatArray:
        """Return how well each cluster comes back in fits to half of the rows."""
        rng = np.random.default_rng(seed)
        rows = Resamples.of(self.model.estimator_, self.X, self.fitted.guidance, self.n_rows, rng)
        return rows.stability(N_RESAMPLES, rng)
