"""One fit of `MaxMarginClustering`, stage by stage.

Clusters are learned from a sample, and all the rows are read only a few times, so time is linear.
Of the three samples, `drawn` is as it came, `sample` is prepared, and the geometry may thin that.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from maxmargin.base.errors import warn
from maxmargin.base.progress import stage
from maxmargin.cluster.candidates import Candidate, refine_on_all_drawn
from maxmargin.cluster.constrain import Constrainer
from maxmargin.cluster.constraints.assignment import assign_rows
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.known import check_known
from maxmargin.cluster.constraints.previous import mark_previous
from maxmargin.cluster.constraints.prices import Assignment
from maxmargin.cluster.constraints.record import Limits
from maxmargin.cluster.count.choice import PROVISIONAL_N_CLUSTERS, Evidence, weigh_counts
from maxmargin.cluster.count.within_limits import count_within_limits
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.geometry.sample import emphasise, require_distinct
from maxmargin.cluster.known import follow_known_labels
from maxmargin.cluster.levels import plan_levels
from maxmargin.cluster.planning import plan_clusters
from maxmargin.cluster.rare import RareGroups, find_rare_groups
from maxmargin.cluster.recipes import Embedding, Recipe
from maxmargin.cluster.request import Request
from maxmargin.cluster.result import Clusters
from maxmargin.cluster.select import select
from maxmargin.cluster.small_groups import (
    are_small,
    join_islands,
    join_single_rows,
    shows_small_groups,
)
from maxmargin.cluster.typical.novelty import warn_of_novelty
from maxmargin.cluster.typical.outliers import Inliers, leave_out_outliers
from maxmargin.cluster.typical.references import keep_references
from maxmargin.cluster.typical.summary import Summary, summarise
from maxmargin.cluster.update import warn_of_emptied
from maxmargin.optimize.convergence import Convergence
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain, plus
from maxmargin.scoring.nodes import Node
from maxmargin.scoring.pairwise import NearestMember
from maxmargin.scoring.winners import Winners


def find_clusters(source: RowSource, request: Request) -> Clusters:
    """Learn clusters from a sample of the rows, and give every row one."""
    embedder, limits, wanted = request.embedder, request.limits, request.counts
    load, earlier = limits.load_of(source), request.earlier
    wanted = replace(wanted, needed=limits.fewest_clusters(source.n_rows, load))

    # 1. Sample the rows. All those with known labels are drawn, unless they are many.
    source, known = check_known(source, wanted.most)
    if earlier:
        source = mark_previous(source, earlier.labels)
    drawn = embedder.draw(source, wanted.most, emphasise(known, earlier.sizes if earlier else None))
    inliers = Inliers(source, drawn, load, earlier.rare_rows(drawn) if earlier else None)

    # 2. Set aside rare groups that lie far from the rest. Counts are then of the other clusters.
    follows_gaps = embedder.finds_small_groups and not request.is_guided(source)
    has_small_groups = follows_gaps and are_small(wanted, source.n_rows, inliers.drawn.X, embedder)
    rare = RareGroups()
    if follows_gaps and not has_small_groups:
        rare = find_rare_groups(source, inliers.drawn, embedder, wanted.provisional, wanted.most)
    if rare.count:
        inliers = Inliers(source, rare.left_out_of(inliers.drawn), None, rare.rows)
        limits, wanted = Limits(), wanted.less(rare.count)

    # 3. Leave out outliers, if that was asked for. The limits apply to the rest.
    k = wanted.provisional
    if request.outliers:
        inliers = leave_out_outliers(inliers, request.outliers, embedder, k)
    if has_small_groups:  # Their hierarchy is that of single rows, and needs no other stage.
        return join_single_rows(inliers, embedder, wanted.least, wanted.threshold)
    with inliers.mentioning_outliers():
        possible = limits.possible_counts(wanted.allowed, inliers.source, known, inliers.load)
        sample = embedder.prepare(inliers.drawn, max(possible[0], k))  # drops extreme rows
        if earlier and inliers.rare:  # A cluster may consist of extreme rows.
            sample = inliers.drawn.transformed(embedder.metric)
        require_distinct(sample, possible[0])

    # 4. Embed the sample. That detects the kind of data, whose recipe lists the methods to try. The
    # geometry builds its neighbour graph and its hierarchy when a stage first asks for them.
    counting_embedder = embedder.with_automatic_kernel() if wanted.is_automatic else embedder
    embedding = counting_embedder.embed(sample, k)
    geometry, recipe = embedder.geometry(sample, embedding, k), embedding.recipe

    # 5. Choose the count: the one with the best evidence, changed as little as the limits allow.
    evidence, by_count = None, None
    if wanted.is_automatic:
        possible = possible[: len(sample) + 1 - possible[0]]  # up to the distinct rows
        evidence = weigh_counts(_with_noise(geometry, inliers, embedding, embedder), recipe, wanted)
        has_small_groups = follows_gaps and shows_small_groups(geometry, recipe, embedder, evidence)
        if has_small_groups and (found := join_islands(inliers, embedder, request.counts)):
            return found
        k = evidence.best_of(range(wanted.least, possible.stop))
        if limits.are_given:
            least = len(known.counts) if known else 1
            natural = _propose(geometry, recipe, max(k, least), evidence)
            k = count_within_limits(natural, geometry, embedder.metric, inliers, limits)
        k = min(max(k, possible[0]), possible[-1])
        by_count = evidence.warn_and_list(k, wanted, possible, rare.count)
        if counting_embedder is not embedder or not geometry.has_room_for(k):
            evidence = None  # Its labels belong to the geometry that is replaced here.
            embedding = embedder.embed(sample, k)
            geometry, recipe = embedder.geometry(sample, embedding, k), embedding.recipe

    with stage("Finding clusters"):
        constraints = limits.resolve(k, inliers.source, known, inliers.load)
        constrainer = Constrainer(constraints, inliers.source, embedder.metric, geometry, recipe)

        # 6. Propose the recipe's candidates, select one, and spread any known labels from it.
        # 7. Meet the limits, by shifting the boundaries or else by forming compact groups.
        propose = partial(_propose, geometry, recipe, k, evidence)
        candidate = plan_clusters(request, inliers, constrainer, propose)

    # 8. Assign every row. A price on each cluster's score makes the sizes meet their bounds.
    scorer = rare.outbid(chain(embedder.metric, candidate.scorer_of_rows(geometry)))
    if rare.count:
        constraints = limits.resolve(k + rare.count, inliers.source, known, inliers.load)
    assignment = _assign(inliers.source, scorer, constraints.bounds, candidate, embedder.seed)
    tree = plus(scorer, assignment.prices)
    if earlier:
        warn_of_emptied(earlier, inliers.drawn, tree, candidate.loyalty)
        # Without a model, last time's outliers cannot be told from new rows.
        judged = inliers.drawn if earlier.outlier_score is None else drawn
        warn_of_novelty(earlier, judged, embedder, embedding)
    is_held = request.depots is not None and isinstance(assignment.labels, np.ndarray)
    if is_held and len(idle := np.setdiff1d(np.arange(k), assignment.labels)):
        warn(f"{len(idle)} of the given centres, such as number {idle[0]}, get no rows.")

    # 9. Describe the clusters. The coarser and finer levels are found only if they are asked for.
    priced = candidate.with_scorer(plus(candidate.scorer, assignment.prices[:k]))
    return Clusters(
        k + rare.count,
        candidate.name + f", and {rare.count} rare group(s)" * (rare.count > 0),
        tree,
        replace(assignment, labels=inliers.restore(assignment.labels)),
        embedding,
        by_count,
        inliers.limit,
        _describe(inliers, sample, assignment, tree, embedding, embedder, earlier is not None),
        partial(rare.add_to, plan_levels(priced, geometry, recipe, embedder.metric, wanted)),
    )


def _with_noise(
    geometry: Geometry, inliers: Inliers, embedding: Embedding, embedder: Embedder
) -> Geometry:
    """Return the geometry in which to count. A shape gets its outliers back, or else what is left
    of its noise would break into islands.
    """
    if inliers.before is None or not embedding.recipe.counts_with_noise:
        return geometry
    return embedder.geometry(inliers.before, embedding, PROVISIONAL_N_CLUSTERS)


def _propose(geometry: Geometry, recipe: Recipe, k: int, evidence: Evidence | None) -> Candidate:
    """Return k clusters without regard to limits: those that counting found, or else the best."""
    level = evidence.labels_for(k) if evidence else None
    methods = recipe.methods if level is None else recipe.methods_for(level)
    candidate = select(methods, geometry, k, recipe.is_planar)
    return refine_on_all_drawn(follow_known_labels(candidate, geometry, recipe), geometry)


def _assign(
    source: RowSource, scorer: Node, bounds: SizeBounds, candidate: Candidate, seed: int
) -> Assignment:
    """Label every row. If packing by load already has, find the prices that give the same sizes."""
    assign = partial(assign_rows, source, scorer, prices=candidate.prices, seed=seed)
    assign = partial(assign, is_fixed=source.has_y, description="Assigning rows")
    if (labels := candidate.assigned) is None:
        return assign(bounds, keep_ties_whole=True, loyalty=candidate.loyalty)
    if isinstance(scorer, NearestMember):  # Only rows at one place can differ from it.
        n_tied = np.count_nonzero(source.map_rows(Winners(scorer)) != labels)
        exact = Convergence("converged", 0, 0.0)
        return Assignment(labels.astype(np.int32), np.zeros(candidate.k), int(n_tied), exact)
    sizes = np.bincount(labels, minlength=candidate.k)
    priced = assign(SizeBounds(sizes, sizes), keep_ties_whole=False)
    return replace(priced, labels=labels.astype(np.int32), n_tied=0)


def _describe(
    inliers: Inliers,
    sample: Sample,
    assignment: Assignment,
    tree: Node,
    embedding: Embedding,
    embedder: Embedder,
    is_update: bool,
) -> Summary | None:
    """Find the centres, the exemplars, the outlier score and the probabilities."""
    if not embedder.has_coordinates:
        return None
    compare = embedder.comparison(lambda: embedding)
    outlier_score = inliers.score or chain(
        embedder.metric,
        compare,
        keep_references(sample, compare, embedder.seed, inliers.rare_rows(embedder)),
    )
    # Leave extreme rows out of the exemplars. Under cosine, take them from the rows as given.
    shown = inliers.drawn if embedder.changes_units else sample
    shown = shown if is_update else shown.joined(inliers.rare)  # An update's sample has them.
    compare = chain(embedder.metric, compare)
    return summarise(
        inliers.source, shown, assignment.labels, tree, outlier_score, inliers.limit, compare
    )
