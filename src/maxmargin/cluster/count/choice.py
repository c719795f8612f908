"""The choice of the count of clusters.

Two questions are kept apart. Which count suits the rows best is judged by the criteria, and gives
the evidence its shape. Whether there are clusters at all gives the evidence its height.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.spatial.distance import pdist

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.errors import warn
from maxmargin.base.progress import stage
from maxmargin.base.threads import side_by_side
from maxmargin.cluster.count.graph_level import Rating, rate_levels
from maxmargin.cluster.count.islands import count_islands
from maxmargin.cluster.count.null import compare_with_nulls
from maxmargin.cluster.count.round_clusters import RoundClusters, find_round_clusters
from maxmargin.cluster.geometry.record import Geometry
from maxmargin.cluster.recipes import Recipe
from maxmargin.cluster.tuning import TUNING

CHANCE = 0.5  # the evidence that rows without clusters seldom pass
CLEAR = 4 * CHANCE  # the evidence of clusters that are plainly apart
PROVISIONAL_N_CLUSTERS = 12
MOST_COUNTED = 500  # for max_clusters="auto"
_SEARCHED = 300  # the highest count that is rated, unless max_clusters is higher


@dataclass(frozen=True)
class Counts:
    """The numbers of clusters that the user allows."""

    least: int
    ceiling: int | None  # None leaves it to the search
    is_automatic: bool
    needed: int = 1  # the fewest that the upper limits on sizes and loads leave room in
    threshold: float | None = None  # the distance at which clusters stay apart, if that decides

    @property
    def most(self) -> int:
        return self.ceiling or max(MOST_COUNTED, self.least, 2 * self.needed)

    @property
    def allowed(self) -> range:
        return range(self.least, self.most + 1)

    @property
    def provisional(self) -> int:
        """The count for which the sample and its embedding are sized, until one is chosen."""
        return PROVISIONAL_N_CLUSTERS if self.is_automatic else self.most

    def less(self, count: int) -> "Counts":
        """Return the numbers that are left when so many clusters are taken."""
        ceiling = self.ceiling and self.ceiling - count
        return replace(self, least=max(self.least - count, 1), ceiling=ceiling)


@dataclass(frozen=True)
class Evidence:
    """How well each count suits the rows. The highest figure says how clear the clusters are."""

    curve: FloatArray
    labels: IntArray | None = None  # the geometry's clusters at the peak, if counting found them
    may_be_more: bool = False  # whether the peak is the last count that the search could rate

    @property
    def peak(self) -> int:
        """The best of all counts, which is 1 if the rows show no clusters."""
        return int(self.curve.argmax()) if self.curve.max() > CHANCE else 1

    def labels_for(self, k: int) -> IntArray | None:
        """Return the clusters that counting found, if they are k."""
        return self.labels if self.labels is not None and self.labels.max() == k - 1 else None

    def best_of(self, counts: range) -> int:
        """Return the count with the most evidence. Of equals, take the nearest to the peak."""
        if self.peak == 1:
            return counts[0]
        figures = np.append(self.curve, 0.0).take(counts, mode="clip")
        best = np.array(counts)[figures == figures.max()]
        return int(best[np.abs(best - self.peak).argmin()])

    def warn_and_list(
        self, k: int, wanted: Counts, possible: range, n_rare: int = 0
    ) -> dict[int, float]:
        """Warn if the k clusters are not the data's own. Return each possible count's evidence.

        Any rare groups are added to every count.
        """
        if n_rare:
            curve = self.curve if self.peak > 1 else np.array([0.0, CLEAR])
            whole = replace(self, curve=np.append(np.zeros(n_rare), curve))
            possible = range(possible.start + n_rare, possible.stop + n_rare)
            return whole.warn_and_list(k + n_rare, wanted.less(-n_rare), possible)
        figures = {n: float(self.curve[n]) for n in possible if 1 < n < len(self.curve)}
        peak, is_weak = self.peak, figures.get(k, 0.0) <= CHANCE
        if possible[-1] == 1 and peak > 1:
            warn("One cluster was made, because the lower limits leave no room for more.")
        elif peak == 1:
            warn(
                "The data shows no clusters: it cuts no more cleanly than data without any. The "
                f"least allowed, {k}, were made. To divide the rows anyway, name a number."
            )
        elif peak not in wanted.allowed and (is_weak or k in (wanted.least, wanted.most)):
            edge = f"at most {wanted.most}" if peak > wanted.most else f"at least {wanted.least}"
            warn(
                f"The best count, {peak}, lies beyond the edge of the search, which allows {edge} "
                f"clusters. {k} were made. To get the best count, allow a wider range."
            )
        elif self.may_be_more and k == peak:
            warn(
                f"The count, {k}, is at the edge of the search, so there may be more clusters. "
                "To look further, allow a higher count or name a number."
            )
        return figures


def weigh_counts(geometry: Geometry, recipe: Recipe, wanted: Counts) -> Evidence:
    """Return the evidence for each count, also beyond those that are allowed."""
    n_rows = len(geometry.points)
    if _are_copies(geometry):
        return Evidence(np.append(np.zeros(n_rows), CLEAR))
    most = max(_SEARCHED, wanted.ceiling or 0)
    with stage("Counting the clusters"):
        merit, labels, strength = rate_counts(geometry, recipe, most)
    curve = CHANCE * strength * merit / (merit.max() or 1.0)
    return Evidence(curve, labels, may_be_more=bool(curve.argmax() >= 0.95 * most))


def rate_counts(geometry: Geometry, recipe: Recipe, most: int) -> Rating:
    """Return each count's merit, and the clusters' strength.

    Round clusters are always sought. The recipe's own criterion decides unless those are clear.
    """
    if len(geometry.points) < 3:
        return Rating(np.zeros(2))
    if geometry.is_graph and recipe.criterion is not None:  # Its points have shapes of their own.
        geometry, best = _rate_on_graph(geometry, recipe.criterion, most)
    else:
        geometry, own, round_ = _apply_both_criteria(geometry, recipe, most)
        best = _prefer(own, round_, recipe)
        if recipe.is_planar and (count := count_islands(geometry, most)) > 1:
            # Each island is a cluster. It is split only if every part has a valley around it.
            least_depth = -np.log(TUNING.valley_ratio)
            is_unparted = best.merit is round_.merit and round_.shallowest < least_depth
            if count * (1 + is_unparted) > best.merit.argmax():
                return Rating(1.0 * (np.arange(count + 1) == count), strength=CLEAR / CHANCE)
    if not recipe.has_graph or (best.strength > 1 and best.merit.any()):
        return best
    # If no level stands out, only the coarsest can be defended.
    best = best if best.merit.any() else Rating(np.array([0.0, 0.0, 1.0]))
    cleaner = compare_with_nulls(geometry, int(best.merit.argmax()), recipe.is_shuffled)
    return best._replace(strength=max(best.strength, cleaner / recipe.null_chance))


def _apply_both_criteria(
    geometry: Geometry, recipe: Recipe, most: int
) -> tuple[Geometry, Rating | None, RoundClusters]:
    """Return the geometry that was rated, the recipe's rating if needed, and the round clusters."""
    find_round = partial(find_round_clusters, geometry, most)
    if recipe.criterion is None:
        return geometry, None, find_round()
    if not recipe.counts_on_graph:
        round_ = find_round()
        is_settled = recipe.is_planar and round_.is_lasting
        return geometry, None if is_settled else recipe.criterion(geometry), round_
    _ = geometry.graph  # It is built first, so that it has all the threads.
    both: list[Any] = [partial(_rate_on_graph, geometry, recipe.criterion, most), find_round]
    (geometry, own), round_ = side_by_side(both, geometry.step_jobs)
    return geometry, own, round_


def _rate_on_graph(
    geometry: Geometry, criterion: Callable[[Geometry], Rating], most: int
) -> tuple[Geometry, Rating]:
    """Apply the criterion, on a finer hierarchy if there may be many more clusters."""
    if 3 * rate_levels(geometry).merit.argmax() > geometry.n_micro:
        geometry = geometry.with_micro_clusters(2 * most)
    return geometry, criterion(geometry)


def _prefer(own: Rating | None, round_: RoundClusters, recipe: Recipe) -> Rating:
    """Return the recipe's own rating, unless the round clusters are as many, or more and lasting.

    The graph splits clusters that Ward's rule cannot, but it misses those of a few rows.
    """
    rounded = Rating(round_.merit, strength=round_.strength)
    if own is None:
        return rounded
    if not recipe.has_graph:  # One category alone makes a lasting level, which tells a user little.
        return rounded if round_.is_lasting and not own.merit.any() else own
    more = round_.merit.argmax() - own.merit.argmax()
    if (more > 0 and round_.is_lasting) or (more == 0 and not recipe.is_planar):
        return rounded
    return own._replace(strength=round_.strength) if own.merit.any() else rounded


def _are_copies(geometry: Geometry) -> bool:
    """Say whether the rows are many copies of a few, which do not lie on a grid as ratings do."""
    n_rows = len(points := geometry.points)
    if not 2 <= n_rows <= 12 <= geometry.sample.counts.min():
        return False
    first, second = np.nonzero(~np.eye(n_rows, dtype=bool))
    return bool(pdist(points[first] - points[second]).min() > 1e-4)
