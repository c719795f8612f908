"""Stages 6 and 7 of the pipeline: the candidate that meets the limits, for each kind of request."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from maxmargin.base.arrays import IntArray, dense
from maxmargin.base.progress import stage
from maxmargin.cluster.boundaries import CENTRES
from maxmargin.cluster.candidates import Candidate, k_means
from maxmargin.cluster.constrain import Constrainer
from maxmargin.cluster.constraints.compact.places import Places
from maxmargin.cluster.constraints.previous import starting_labels
from maxmargin.cluster.request import Request
from maxmargin.cluster.territories import Task, nearest_place, plan_territories
from maxmargin.cluster.typical.outliers import Inliers
from maxmargin.cluster.update import follow_earlier
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import centre_scores, chain
from maxmargin.scoring.nodes import Node, Shift
from maxmargin.scoring.winners import Winners


def plan_clusters(
    request: Request, inliers: Inliers, constrainer: Constrainer, propose: Callable[[], Candidate]
) -> Candidate:
    """Return the clusters within the limits. `propose` gives the best ones without limits.

    An update starts from the earlier clusters instead, and depots from their nearest rows. Where
    places are connected or packed by load, `predict` gives the group of the nearest fitted place.
    """
    geometry, earlier, depots = constrainer.geometry, request.earlier, _score_depots(request)
    places = _find_places(request, inliers, constrainer)
    if places is not None and (request.is_connected or earlier):
        with stage("Forming territories"):
            task = _make_task(request, inliers, constrainer, propose)
            labels = plan_territories(task, places, inliers.positions)
        name = "connected territories" if request.is_connected else "territories"
        name += " near the previous ones" if earlier else " around depots" if depots else ""
        return _place_candidate(name, inliers, places, labels, constrainer)
    if earlier:
        earlier = replace(earlier, tree=depots or earlier.tree)
        fresh = None if depots else propose
        found = follow_earlier(earlier, geometry, constrainer.recipe, constrainer.given, fresh)
        found = constrainer.keep(found)
    elif depots:
        found = constrainer.keep(Candidate.of_tree(geometry, "nearest depots", depots))
    else:
        found = constrainer.apply(constrainer.k_means_if_limits_decide() or propose())
    if places is None or found.assigned is None:
        return found
    return _place_candidate(found.name, inliers, places, found.assigned, constrainer)


def _score_depots(request: Request) -> Node | None:
    if request.depots is None:
        return None
    depots = request.embedder.metric(request.depots)
    return chain(Shift(depots.mean(axis=0)), centre_scores(depots - depots.mean(axis=0)))


def _find_places(request: Request, inliers: Inliers, constrainer: Constrainer) -> Places | None:
    """Return the rows as places, if they are places and must be connected or packed by load."""
    if not (request.is_connected or constrainer.given.loads is not None):
        return None
    source, places = inliers.source, None
    if isinstance(source, ArraySource) and request.embedder.is_euclidean and source.n_columns <= 3:
        places = Places.of(dense(source.rows.X))
    if places is None and request.is_connected:
        raise ValueError(
            "Connected groups need places in memory: two columns for a plane, or three for points "
            "on a globe, with no other features."
        )
    return places


def _make_task(
    request: Request, inliers: Inliers, constrainer: Constrainer, propose: Callable[[], Candidate]
) -> Task:
    assert isinstance(inliers.source, ArraySource)
    rows, geometry, constraints = inliers.source.rows, constrainer.geometry, constrainer.given
    X, k = np.asarray(dense(rows.X), np.float64), constraints.k
    codes = np.full(len(rows), -1) if rows.y is None else rows.y
    if request.earlier:
        start = starting_labels(codes)
    elif depots := _score_depots(request):
        start = Winners(depots)(X)
    elif codes.max() >= 0:  # Known labels have numbered the clusters.
        start = Winners(propose().scorer_of_rows(geometry))(X)
    else:
        if constraints.may_bind:  # The limits will move every border, so k-means is start enough.
            first = Candidate.on(geometry, "k-means", k_means(geometry, k), k, CENTRES)
        else:
            first = propose()
        start = Winners(first.scorer_of_rows(geometry))(X)
        start = np.argsort(constraints.numbering(start))[start]
    weights = rows.weights() if inliers.load is None else inliers.load
    settings = request.earlier is not None, request.is_connected, request.depots, geometry.seed
    return Task(X, constraints, weights, codes.clip(-1), start, *settings)


def _place_candidate(
    name: str, inliers: Inliers, places: Places, labels: IntArray, constrainer: Constrainer
) -> Candidate:
    assert isinstance(inliers.source, ArraySource)
    tree = nearest_place(dense(inliers.source.rows.X), places, labels, constrainer.given.k)
    return replace(Candidate.of_tree(constrainer.geometry, name, tree), assigned=labels)
