"""A clusterer that says how sure it is, and may leave outliers out."""

from dataclasses import replace
from functools import partial
from typing import Any, cast

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.utils import ClassifierTags
from sklearn.utils.validation import check_is_fitted

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.cluster.typical.inliers import Inliers
from maxmargin.cluster.typical.members import Members, find_centres, predict_members
from maxmargin.rows.inputs import map_new_rows
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Concatenate, Node
from maxmargin.scoring.winners import Winners


class CertainClusterer(ScoringClusterer):
    """Besides its scores, it measures how remote a row is from the training rows."""

    n_clusters: int | str
    n_clusters_: int
    n_jobs: int | None
    remoteness_: Node
    link_: Node  # from the scores and the remoteness to probabilities
    outlier_limit_: float  # of the remoteness, if outliers are left out

    def predict(self, X: Matrix) -> IntArray:
        """Return each row's cluster, or -1 for an outlier. Size bounds do not bind new rows."""
        if not hasattr(self, "outlier_limit_"):
            return super().predict(X)
        label = partial(_label, Winners(self.scoring_tree_), self.remoteness_, self.outlier_limit_)
        return cast(IntArray, map_new_rows(self, X, label))

    def predict_proba(self, X: Matrix) -> FloatArray:
        """Return each row's chance of being in each cluster. The predicted one has the largest.

        The chances even out near a boundary, and far from all the training rows.
        """
        remoteness = self._fitted_remoteness()
        both = [self.scoring_tree_, remoteness]
        return cast(FloatArray, map_new_rows(self, X, chain(Concatenate(both), self.link_)))

    def score_samples(self, X: Matrix) -> FloatArray:
        """Return how typical each row is: minus its mean distance to ten near training rows."""
        return cast(FloatArray, map_new_rows(self, X, partial(_score, self._fitted_remoteness())))

    def _fitted_remoteness(self) -> Node:
        check_is_fitted(self, "scoring_tree_")
        if not hasattr(self, "remoteness_"):
            raise NotFittedError(
                "This model was saved by a release that kept no training rows, so it cannot say "
                "how sure it is. Fit it again."
            )
        return self.remoteness_

    def _describe_clusters(self, inliers: Inliers, labels: IntArray, compare: Node) -> None:
        """Find the centres, the exemplars and the probabilities. `labels` are the inliers'."""
        tree, k, drawn = self.scoring_tree_, self.n_clusters_, inliers.drawn
        predicted = predict_members(drawn, tree, self.n_jobs)
        members = Members.draw(drawn, predicted, tree, k)
        link = members.memberships(self.remoteness_, self.n_jobs)
        limit = getattr(self, "outlier_limit_", None) or np.inf
        self.link_ = replace(link, reaches=link.reaches.clip(max=limit))
        self.exemplars_ = [drawn.X[rows] for rows in members.exemplars(compare)]
        if isinstance(source := inliers.source, ArraySource):
            self.cluster_centers_ = find_centres(source.attach(y=labels), k)
        else:
            self.cluster_centers_ = find_centres(ArraySource(drawn.X, drawn.weight, predicted), k)
            if len(missed := np.flatnonzero(np.bincount(predicted, minlength=k) == 0)):
                self.cluster_centers_[missed] = dense(members.best_for(missed))

    def __sklearn_tags__(self) -> Any:
        """scikit-learn's checks take the width of any `predict_proba` from these tags."""
        tags = super().__sklearn_tags__()
        tags.classifier_tags = ClassifierTags(multi_class=self.n_clusters != 2)
        return tags


def _label(winners: Winners, remoteness: Node, limit: float, X: Matrix) -> IntArray:
    return np.where(remoteness(X)[:, 0] > limit, np.int32(-1), winners(X))


def _score(remoteness: Node, X: Matrix) -> FloatArray:
    return np.asarray(-remoteness(X)[:, 0])
