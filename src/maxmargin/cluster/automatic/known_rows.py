"""The way for rows of which a few have known labels."""

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.automatic.boundaries import CENTRES, LINEAR, QUADRATIC, ROWS, Boundary
from maxmargin.cluster.automatic.choice import cost_of
from maxmargin.cluster.automatic.describe import Description, Kind
from maxmargin.cluster.automatic.tuning import TUNING
from maxmargin.cluster.self_training import SelfTraining, add_stand_ins, spread_of
from maxmargin.scoring.winners import Winners


def spread_known_labels(rows: Description, pins: IntArray, clusters: IntArray) -> IntArray:
    """Regress the known labels on the points and the unguided clusters, and add the graph's vote.

    The cleaner the unguided clusters' cut, the more they are trusted.
    """
    has_graph = rows.kind is not Kind.CATEGORIES  # Their nearest neighbours are mostly ties.
    typicality = CENTRES.fit(rows, clusters)(rows.points)
    pins = add_stand_ins(pins, clusters, typicality, rows.k)
    trust = max(TUNING.least_trust, np.sqrt(TUNING.trusted_cost / cost_of(rows, clusters)))
    blocks = [(TUNING.point_size, rows.points), (trust, np.eye(rows.k)[clusters])]
    if has_graph:
        blocks.append((1.0, rows.smoothed))
    features = np.hstack([size / spread_of(block, rows.shares) * block for size, block in blocks])
    training = SelfTraining(features, rows.shares, pins, rows.k)
    labels = training.label(_walk_votes(rows, pins) if has_graph else 0.0)
    return np.where(pins >= 0, pins, labels)


def plainest_boundary(rows: Description, labels: IntArray) -> Boundary:
    """Return the first boundary that gives nearly all the labels back."""
    for boundary in [] if rows.kind is Kind.SHAPE else [LINEAR, QUADRATIC]:
        given = Winners(boundary.fit(rows, labels))(rows.points)
        missed = np.bincount(labels, rows.shares * (given != labels)) / rows.sizes(labels)
        if missed.mean() < TUNING.most_missed:
            return boundary
    return ROWS


def _walk_votes(rows: Description, pins: IntArray) -> FloatArray:
    """Return each label's share of the visits that random walks from the known rows pay a row."""
    known = np.flatnonzero(pins >= 0)
    starts = np.zeros((len(pins), rows.k))
    starts[known, pins[known]] = 1.0 / np.bincount(pins[known])[pins[known]]
    visits = rows.graph.visit(starts, TUNING.walk_steps)
    visits += TUNING.walk_floor * rows.shares @ visits  # A row that no walk reaches has no vote.
    return np.asarray(visits / visits.sum(axis=1, keepdims=True))
