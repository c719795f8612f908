"""The boundaries between clusters of words, which the principal components cannot draw.

A small topic is known by a few rare words, and the components have lost those.
"""

import numpy as np

from maxmargin.base.arrays import dense, mean_operator
from maxmargin.cluster.automatic.describe import Description, Kind
from maxmargin.cluster.automatic.proposals import SMOOTHED
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Node, Normalize

METHOD = f"{SMOOTHED.name}, nearest mean of words"


def fit_topics(rows: Description) -> Node | None:
    """Return the cosine of a row with each cluster's mean, or None where that does not suit.

    No cut chooses here, because it can favour k-means with one large cluster of leftovers.
    """
    X, k = rows.sample.X, rows.k
    is_small = k <= rows.points.shape[1] or k * X.shape[1] <= TUNING.most_topic_cells
    if rows.kind is not Kind.WORDS or rows.sample.y is not None or k == 1 or not is_small:
        return None
    means = dense(mean_operator(SMOOTHED.label(rows), rows.shares, k) @ Normalize()(X))
    cosines = chain(Normalize(), Affine(np.ascontiguousarray(Normalize()(means).T), np.zeros(k)))
    return cosines if rows.fills(cosines(X).argmax(axis=1)) else None
