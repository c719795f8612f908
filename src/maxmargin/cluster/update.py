"""An update: clusters that start from earlier ones, and keep their count and their numbers.

The earlier boundary stays, or one is fitted to the earlier labels. Other boundaries replace it only
if their cut is so much lower that this pays for the rows that they move.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
from scipy import optimize

from maxmargin.base.arrays import FloatArray, IntArray, mean_operator, ranks_in_groups, tiles
from maxmargin.base.errors import warn
from maxmargin.cluster.boundaries import CENTRES, Boundary
from maxmargin.cluster.candidates import Candidate
from maxmargin.cluster.constraints.previous import starting_labels
from maxmargin.cluster.constraints.record import Constraints
from maxmargin.cluster.constraints.scans import Preferences
from maxmargin.cluster.geometry.k_means import lloyd
from maxmargin.cluster.geometry.record import Geometry, fills
from maxmargin.cluster.recipes import Recipe
from maxmargin.cluster.select import cost_of, overlaps_of
from maxmargin.cluster.tuning import TUNING
from maxmargin.cluster.typical.members import find_rivals
from maxmargin.rows.blocks import Block
from maxmargin.rows.sampling import Sample
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Node
from maxmargin.scoring.winners import Winners

_NEVER = -1e30  # the score of a cluster that had no rows to show where it lies


@dataclass(frozen=True)
class Earlier:
    """What an update starts from. All but the labels come from a fitted model, if there is one."""

    labels: IntArray  # (n_rows,); -1 for a new row
    k: int
    is_given: bool  # whether the user gave the labels, or else the model predicted them
    tree: Node | None = None
    outlier_score: Node | None = None
    shares: FloatArray | None = None  # (k,); of the rows that the model was fitted to

    @cached_property
    def sizes(self) -> IntArray:
        return np.bincount(self.labels + 1, minlength=self.k + 1)[1:]

    def rare_rows(self, drawn: Sample) -> Sample | None:
        """Return the drawn rows of any clusters that a smaller sample might lose."""
        least = min(TUNING.rare_share, TUNING.least_part / self.k) * self.sizes.sum()
        rows = np.flatnonzero(np.append(self.sizes < least, False)[starting_labels(drawn.y)])
        return drawn.select(rows) if len(rows) else None


def follow_earlier(
    earlier: Earlier,
    geometry: Geometry,
    recipe: Recipe,
    constraints: Constraints,
    find_fresh: Callable[[], Candidate] | None,
) -> Candidate:
    """Return the earlier clusters, or better ones that each keep most of an earlier one's rows.

    `find_fresh` clusters the rows afresh. Without it, the earlier boundary always stays.
    """
    k = earlier.k
    if earlier.tree is not None:
        kept = Candidate.of_tree(geometry, "the earlier model's boundary", earlier.tree)
    else:
        kept = _fit_to_labels(geometry, recipe, k, constraints.may_bind)
    kept = _with_loyalty(kept, earlier, geometry, constraints)
    start = _labels_of(kept, geometry)
    # Groups that were packed by load are not where the data alone would put them.
    may_change = constraints.loads is None and 1 < k <= TUNING.most_settled and fills(start, k)
    if find_fresh is None or not may_change:
        return kept
    others = _alternatives(start, geometry, recipe, k, find_fresh)
    chosen = _choose(kept, start, others, geometry, constraints)
    return kept if chosen is kept else _with_loyalty(chosen, earlier, geometry, constraints)


def _labels_of(candidate: Candidate, geometry: Geometry) -> IntArray:
    """Label the geometry's rows by a candidate's boundary and its loyalty."""
    X = geometry.sample.X if candidate.boundary.reads_columns else geometry.points
    return _label(candidate.scorer, replace(geometry.sample, X=X), candidate.loyalty, candidate.k)


def _drawn_for(boundary: Boundary, geometry: Geometry) -> Sample:
    return geometry.drawn if boundary.reads_columns else geometry.drawn_points


def _label(scorer: Node, rows: Sample, loyalty: float, k: int) -> IntArray:
    preferences, block = Preferences(scorer, True, loyalty), Block(0, rows.X, y=rows.y)
    return np.concatenate([preferences.best(block.select(tile)) for tile in tiles(len(rows), k)])


def _fit_to_labels(geometry: Geometry, recipe: Recipe, k: int, has_limits: bool) -> Candidate:
    """Fit a boundary to the previous labels. A cluster that had no rows wins none."""
    labels = starting_labels(geometry.drawn.y)
    if (labels < 0).all():
        raise ValueError("No row that has weight has a cluster in previous_labels.")
    if geometry.is_graph:  # Every row votes, so the new ones need a cluster too.
        visits = geometry.graph.visit(np.eye(k + 1)[labels][:, :k], TUNING.walk_steps)
        labels = np.where(labels < 0, visits.argmax(axis=1), labels)
    old = np.flatnonzero(labels >= 0)
    used, labels = np.unique(labels[old], return_inverse=True)
    if has_limits and len(used) < k:
        raise ValueError(
            f"Cluster {np.setdiff1d(np.arange(k), used)[0]} has no row in previous_labels, so it "
            "has no place from which to meet the limits. Number the clusters without a gap."
        )
    boundary, scorer = _fit_plainest(geometry, recipe, old, labels)
    if len(used) < k:
        scorer = chain(scorer, Affine(np.eye(k)[used], _NEVER * ~np.isin(np.arange(k), used)))
    scorer = scorer if boundary.reads_columns else chain(geometry.embed, scorer)
    return Candidate.of_tree(geometry, f"the previous labels, {boundary.name}", scorer)


def _fit_plainest(
    geometry: Geometry, recipe: Recipe, old: IntArray, labels: IntArray
) -> tuple[Boundary, Node]:
    """Fit the plainest boundary that is nearly as accurate as the best, on the drawn rows `old`.

    A boundary that memorises its labels is judged on held-out rows.
    """
    k = int(labels.max()) + 1
    shape = k, geometry.points.shape[1], geometry.sample.X.shape[1]
    listed = [*(method.boundary for method in recipe.methods), *recipe.boundaries]
    options = list(dict.fromkeys(each.affordable(*shape) for each in listed))
    options.sort(key=lambda boundary: boundary.keeps_labels)
    ranks = ranks_in_groups(labels, np.random.default_rng(geometry.seed).random(len(labels)))
    test = np.flatnonzero((ranks % 2 == 1) & (ranks < max(TUNING.least_rows // k, 10)))
    train = np.flatnonzero((ranks % 2 == 0) & (ranks < TUNING.least_rows))

    @cache
    def fit(boundary: Boundary, holds_out: bool) -> Node:
        some = train if holds_out else slice(None)
        rows = _drawn_for(boundary, geometry).select(old[some])
        return boundary.fit(rows.X, rows.shares, labels[some], k)

    def accuracy(boundary: Boundary) -> float:
        X = _drawn_for(boundary, geometry).X[old[test]]
        return float(np.mean(Winners(fit(boundary, boundary.keeps_labels))(X) == labels[test]))

    best = options[0]
    if len(options) > 1 and len(test):
        accuracies = np.array([accuracy(boundary) for boundary in options])
        best = options[int(np.argmax(accuracies >= accuracies.max() - TUNING.plain_loss))]
    return best, fit(best, False)


def _alternatives(
    start: IntArray, geometry: Geometry, recipe: Recipe, k: int, find_fresh: Callable[[], Candidate]
) -> Iterator[Candidate]:
    """Yield k-means from the earlier clusters, and fresh clusters numbered to match those."""
    points, shares = geometry.points, geometry.shares
    if recipe.methods[0].boundary is CENTRES:
        labels = lloyd(points, shares, mean_operator(start, shares, k) @ points).labels
        yield Candidate.on(geometry, "k-means from the earlier clusters", labels, k, CENTRES)
    fresh = find_fresh()
    overlaps = overlaps_of(_labels_of(fresh, geometry), start, shares, k)
    numbers = optimize.linear_sum_assignment(overlaps, maximize=True)[1]
    yield replace(fresh, labels=numbers[fresh.labels])


def _choose(
    kept: Candidate,
    start: IntArray,
    others: Iterator[Candidate],
    geometry: Geometry,
    constraints: Constraints,
) -> Candidate:
    """Return the candidate with the least log(cost) + price × the share of the rows moved.

    Each of its clusters must share most of its rows with the earlier cluster of that number, and
    the other way round. If a better candidate fails only that test, warn.
    """
    k, is_outdated = kept.k, False
    least = np.log(cost_of(geometry, start, k)) - TUNING.least_gain
    for candidate in others:
        labels = _labels_of(candidate, geometry)
        overlaps = overlaps_of(labels, start, geometry.shares, k)
        price = TUNING.move_price * (1 - np.trace(overlaps))
        loss = np.log(cost_of(geometry, labels, k)) + price
        drawn = np.repeat(labels, geometry.sample.counts)
        if loss >= least or constraints.size_limit(len(drawn)).forced_share(drawn) > 0:
            continue
        if np.all(2 * overlaps.diagonal() > np.maximum(overlaps.sum(axis=0), overlaps.sum(axis=1))):
            kept, least = candidate, loss
        else:
            is_outdated = True
    if is_outdated:
        warn(f"Quite other clusters now suit these rows better than these {k}. A fresh fit is due.")
    return kept


def _with_loyalty(
    candidate: Candidate, earlier: Earlier, geometry: Geometry, constraints: Constraints
) -> Candidate:
    """Set the margin by which another cluster must lead, for a row to leave its previous one.

    Packing by load leaves rows on the wrong side of any boundary. So with loads, the margin is wide
    enough that every row may stay.
    """
    if not earlier.is_given or earlier.k == 1:
        return candidate
    rows = _drawn_for(candidate.boundary, geometry)
    labels, margins, deficits = starting_labels(rows.y), [], list[FloatArray]()
    for tile in tiles(len(rows), candidate.k):
        scores, own = candidate.scorer(rows.X[tile]), labels[tile]
        margins.append(find_rivals(scores, scores.argmax(axis=1))[1])
        deficits.append(-find_rivals(scores[own >= 0], own[own >= 0])[1])
    median_margin = float(np.median(np.concatenate(margins)))
    if median_margin > -_NEVER / 2:  # Only one cluster had rows.
        return replace(candidate, loyalty=0.0)
    loyalty = TUNING.loyalty * median_margin
    if constraints.loads is not None:
        loyalty = max(loyalty, 1.01 * float(np.concatenate(deficits).max(initial=0)))
    return replace(candidate, loyalty=loyalty)


def warn_of_emptied(earlier: Earlier, drawn: Sample, tree: Node, loyalty: float) -> None:
    """Name the clusters that have no rows left, or a small part of the share that they had."""
    labels = _label(tree, drawn, loyalty, earlier.k)
    before = earlier.shares
    if before is None:
        before = earlier.sizes / (earlier.sizes.sum() or 1)
    shares = np.bincount(labels, drawn.shares, earlier.k)
    if len(emptied := np.flatnonzero(shares <= TUNING.emptied_share * before)):
        listed = ", ".join(map(str, emptied[:10])) + ", ..." * (len(emptied) > 10)
        warn(
            f"Cluster(s) {listed} have emptied, or nearly so. They keep their numbers. If that "
            "lasts, a fresh fit is due."
        )
