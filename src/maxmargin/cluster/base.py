"""What the clusterers share."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    ClusterMixin,
    TransformerMixin,
)
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.base.errors import warn
from maxmargin.base.validation import check_weights
from maxmargin.cluster.constraints.prices import Assignment
from maxmargin.rows.inputs import map_new_rows, open_new_rows
from maxmargin.rows.partitioned import is_lazy
from maxmargin.rows.sampling import draw_positions
from maxmargin.scoring.nodes import Node
from maxmargin.scoring.winners import Winners

_SCORED_ROWS = 5000


class ScoringClusterer(
    ClassNamePrefixFeaturesOutMixin,  # type: ignore[misc]
    TransformerMixin,  # type: ignore[misc]
    ClusterMixin,  # type: ignore[misc]
    BaseEstimator,  # type: ignore[misc]
):
    """A clusterer that gives each row the cluster that its scoring tree scores highest."""

    scoring_tree_: Node

    def decision_function(self, X: Matrix) -> FloatArray:
        """Return a score for each row and cluster. The highest wins."""
        check_is_fitted(self, "scoring_tree_")
        return cast(FloatArray, self._map(X, self.scoring_tree_))

    def predict(self, X: Matrix) -> IntArray:
        """Return each row's cluster, or -1 for an outlier. Size bounds do not bind new rows."""
        check_is_fitted(self, "scoring_tree_")
        return cast(IntArray, self._map(X, self._labeller()))

    def transform(self, X: Matrix) -> FloatArray:
        """Return how far each cluster's score lies below the row's best score.

        As with KMeans, the least is the row's own cluster's. Here that is always 0.
        """
        check_is_fitted(self, "scoring_tree_")
        return cast(FloatArray, self._map(X, partial(_gaps_to_best, self.scoring_tree_)))

    def score(self, X: Matrix, y: Any = None, sample_weight: ArrayLike | None = None) -> float:
        """Return the mean silhouette of up to 5000 rows in their predicted clusters, from -1 to 1.

        Higher is better, and more clusters do not always raise it, so `GridSearchCV` can use it.
        It favours round clusters. An outlier counts as 0, as do all the rows if they get one
        cluster. Rows of a precomputed matrix are compared by their entries. `y` is ignored.
        """
        from sklearn.metrics import silhouette_samples  # It is slow to import, and seldom needed.

        check_is_fitted(self, "scoring_tree_")
        source = open_new_rows(self, X)
        source = source.attach(check_weights(sample_weight, source.n_rows))
        rows = source.take(np.sort(draw_positions(source.n_rows, _SCORED_ROWS, 0)[0]))
        labels, values = self._labeller()(rows.X), np.zeros(len(rows))
        members = np.flatnonzero(labels >= 0)
        if 1 < len(np.unique(labels[members])) < len(members):
            metric = "cosine" if getattr(self, "metric", None) == "cosine" else "euclidean"
            values[members] = silhouette_samples(rows.X[members], labels[members], metric=metric)
        return float(np.average(values, weights=rows.weight))

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self, "scoring_tree_")
        return int(getattr(self, "n_clusters_", None) or getattr(self, "n_clusters", 2))

    def _labeller(self) -> Callable[[Matrix], IntArray]:
        return Winners(self.scoring_tree_)

    def _map(self, X: Matrix, function: Callable[[Matrix], Matrix]) -> Matrix:
        return map_new_rows(self, X, function)

    def _require_rows(self, n_rows: int, k: int) -> None:
        if n_rows < k:
            raise ValueError(
                f"Cannot make {k} clusters of {n_rows} row{'s' if n_rows > 1 else ''} "
                f"(n_samples={n_rows}). Ask for fewer clusters."
            )

    def _store_labels(self, assignment: Assignment) -> None:
        self.labels_ = assignment.labels
        if assignment.n_tied:
            warn(
                f"The size bounds split identical or tied rows: {assignment.n_tied} of them are "
                "not in the cluster that predict gives. Looser bounds would keep them together."
            )

    def __getstate__(self) -> dict[str, Any]:
        """Leave out lazy labels, since a pickle does not hold the rows that they come from."""
        return {name: value for name, value in super().__getstate__().items() if not is_lazy(value)}

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _gaps_to_best(tree: Node, X: Matrix) -> FloatArray:
    scores = tree(X)
    return np.asarray(scores.max(axis=1, keepdims=True) - scores)
