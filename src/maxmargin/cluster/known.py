"""From a candidate to one that follows the labels that a user knows for a few rows."""

import numpy as np
from scipy import optimize

from maxmargin.base.arrays import FloatArray, IntArray, mean_operator, squared_norms
from maxmargin.cluster.boundaries import CENTRES
from maxmargin.cluster.candidates import Candidate
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.recipes import Recipe
from maxmargin.cluster.select import cost_of
from maxmargin.cluster.tuning import TUNING
from maxmargin.scoring.winners import Winners

_RIDGE = 0.03
_GUESS_WEIGHTS = np.geomspace(0.03, 3, 5)[:-1]  # of all the other rows, against the known ones
_PSEUDO_LABELS = 10  # rows that are treated as known, in a cluster that has no known row


def follow_known_labels(candidate: Candidate, geometry: Geometry, recipe: Recipe) -> Candidate:
    """Spread any known labels to the other rows, and fit the plainest boundary that keeps them."""
    if (fixed := candidate.fixed_labels) is None or (k := candidate.k) == 1:
        return candidate
    labels = _spread(geometry, fixed, candidate.labels, k, recipe.has_graph)
    return _with_plainest_boundary(labels, geometry, recipe)


def _with_plainest_boundary(labels: IntArray, geometry: Geometry, recipe: Recipe) -> Candidate:
    """Return the labels with the first boundary that gives nearly all back, or else the last."""
    sizes = np.bincount(labels, geometry.shares)
    for boundary in recipe.boundaries:
        found = Candidate.on(geometry, "spread of the known labels", labels, len(sizes), boundary)
        is_missed = Winners(found.scorer)(found.rows.X) != labels
        if np.mean(np.bincount(labels, geometry.shares * is_missed) / sizes) < TUNING.most_missed:
            break
    return found


def _spread(
    geometry: Geometry, fixed: IntArray, clusters: IntArray, k: int, has_graph: bool
) -> IntArray:
    """Regress the known labels on the points and the unguided clusters, and add the graph's vote.

    The cleaner the unguided clusters' cut, the more weight they get.
    """
    points, shares = geometry.points, geometry.shares
    nearness = CENTRES.fit(points, shares, clusters, k)(points)
    fixed = _add_pseudo_labels(fixed, clusters, nearness, k)
    trust = max(TUNING.least_trust, np.sqrt(TUNING.trusted_cost / cost_of(geometry, clusters, k)))
    blocks = [(TUNING.point_size, points), (trust, np.eye(k)[clusters])]
    if has_graph:
        blocks.append((1.0, geometry.smoothed))
    features = np.hstack([size / _root_variance(block, shares) * block for size, block in blocks])
    votes = _walk_votes(geometry, fixed, k) if has_graph else 0.0
    return np.where(fixed >= 0, fixed, _self_train(features, shares, fixed, k, votes))


def _walk_votes(geometry: Geometry, fixed: IntArray, k: int) -> FloatArray:
    """Return each label's share of the visits that random walks from the known rows pay a row."""
    known = np.flatnonzero(fixed >= 0)
    starts = np.zeros((len(fixed), k))
    starts[known, fixed[known]] = 1.0 / np.bincount(fixed[known])[fixed[known]]
    visits = geometry.graph.visit(starts, TUNING.walk_steps)
    # A row that no walk reaches has no vote.
    visits += TUNING.walk_floor * geometry.shares @ visits
    return np.asarray(visits / visits.sum(axis=1, keepdims=True))


def _self_train(
    features: FloatArray, shares: FloatArray, fixed: IntArray, k: int, votes: FloatArray | float
) -> IntArray:
    """Fit a ridge regression to the known labels. Refit it with its guesses, at rising weights."""
    features = np.column_stack([features, np.ones(len(fixed))])

    def normal_equations(rows: IntArray, labels: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each cluster weighs the same, so that a large one cannot swallow the rest."""
        average, some = mean_operator(labels, shares[rows], k) / k, features[rows]
        return (some.T * average.sum(axis=0)) @ some, (average @ some).T

    known = np.flatnonzero(fixed >= 0)
    gram, moment = normal_equations(known, fixed[known])
    gram += _RIDGE * np.diag(np.append(np.ones(len(gram) - 1), 0.0))
    guesses: IntArray = (features @ np.linalg.solve(gram, moment) + votes).argmax(axis=1)
    for weight in _GUESS_WEIGHTS:
        more_gram, more_moment = normal_equations(np.arange(len(guesses)), guesses)
        weights = np.linalg.solve(gram + weight * more_gram, moment + weight * more_moment)
        guesses = (features @ weights + votes).argmax(axis=1)
    return guesses


def _root_variance(block: FloatArray, shares: FloatArray) -> float:
    """Return the root of some columns' total variance, which is never quite 0."""
    variance = float(shares @ squared_norms(block - shares @ block))
    return float(np.sqrt(max(variance, 1e-12)))


def _add_pseudo_labels(fixed: IntArray, clusters: IntArray, scores: FloatArray, k: int) -> IntArray:
    """Give each label with no known row some rows of an unguided cluster that no label claims."""
    votes = np.zeros((k, k))
    np.add.at(votes, (fixed[fixed >= 0], clusters[fixed >= 0]), 1.0)
    overlaps = votes / np.maximum(votes.sum(axis=1, keepdims=True), 1)
    matched = optimize.linear_sum_assignment(overlaps, maximize=True)[1]
    fixed = fixed.copy()
    unclaimed = np.flatnonzero(votes.sum(axis=1) == 0)
    if np.count_nonzero(fixed < 0) < len(unclaimed):
        raise ValueError(
            f"known_labels leaves {np.count_nonzero(fixed < 0)} distinct row(s) unknown, which "
            f"cannot fill the {len(unclaimed)} cluster(s) that have no known row. Leave more rows "
            "unknown, or ask for fewer clusters."
        )
    for n_later, label in zip(range(len(unclaimed))[::-1], unclaimed, strict=True):
        free = np.flatnonzero(fixed < 0)
        free = free[np.argsort(-scores[free, matched[label]], kind="stable")]
        members = free[clusters[free] == matched[label]]
        surest = members[: len(members) // 2 + 1] if len(members) else free[:1]
        chosen = surest[:: 1 + len(surest) // _PSEUDO_LABELS]
        fixed[chosen[: len(free) - n_later]] = label  # Each later label needs a free row too.
    return fixed
