"""Several views of the rows as one embedding, weighted by their evidence of clusters.

The margin alone cannot weigh them: it favours whichever view is largest, or is a coin flip.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, mean_operator
from maxmargin.base.progress import stage
from maxmargin.cluster import recipes
from maxmargin.cluster.boundaries import CENTRES
from maxmargin.cluster.count.choice import rate_counts
from maxmargin.cluster.embedder import Embedder
from maxmargin.cluster.geometry.k_means import k_means, lloyd
from maxmargin.cluster.geometry.kernel_space import AutomaticKernel, kernel_components
from maxmargin.cluster.geometry.projection import Equalize
from maxmargin.cluster.geometry.record import by_words
from maxmargin.cluster.geometry.sample import drop_extreme_rows
from maxmargin.cluster.recipes import Embedding, Recipe
from maxmargin.cluster.select import cost_of, select
from maxmargin.kernels.base import LinearKernel
from maxmargin.kernels.views import View
from maxmargin.rows.sampling import Sample, draw_sample, thin
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain, on_columns
from maxmargin.scoring.nodes import Affine, Chain, Concatenate, Node, Normalize

_JUDGED_ROWS, _MOST_COUNTED = 3000, 100
_CLEAREST = 3.0  # A stronger view gets no more weight, so that it drowns no other clear one.


@dataclass(frozen=True)
class JoinedViews(Embedding):
    """The embedding of several views."""

    weights: FloatArray  # each view's share of the variance
    is_clear: bool  # whether any view shows clusters beyond chance


@dataclass(frozen=True)
class ViewEmbedder(Embedder):
    """Embeds several views. `view_metric` acts on each of them, and `metric` is the identity."""

    views: Sequence[View]
    view_metric: Node

    @property
    def finds_small_groups(self) -> bool:
        return False

    def prepare(self, drawn: Sample, k: int) -> Sample:
        views = [] if isinstance(self.view_metric, Normalize) else self.views
        return drop_extreme_rows(drawn, views, k)

    def comparison(self, embedding: Callable[[], Embedding]) -> Node:
        """Rows are compared by their weighted views, so that noise makes no outlier."""
        return embedding().tree

    def embed(self, sample: Sample, k: int) -> JoinedViews:
        with stage("Weighing each view"):
            evidence = np.array([self._weigh(sample, view, k) for view in self.views])
            weights = _weights_from(evidence)
            tree, recipe = self.join(sample, weights, k)
        if recipe.is_planar or recipe is recipes.TABLE:  # Two shapes side by side may be a table.
            joined = self._plain(self.equalize is not False).embed(sample.transformed(tree), k)
            tree, recipe = chain(tree, joined.tree), joined.recipe
        return JoinedViews(tree, recipe, weights, len(self.views) == 1 or evidence.max() > 1)

    def join(self, sample: Sample, weights: FloatArray, k: int) -> tuple[Node, Recipe]:
        """Scale each view's variance to its weight. Also return the recipe with most weight."""
        parts, votes = list[Node](), Counter[Recipe]()
        for view, weight in zip(self.views, weights, strict=True):
            if weight == 0:
                continue
            own = self._read(sample, view)
            if isinstance(view.kernel, AutomaticKernel):
                embedding = self._plain(self._equalize(view)).embed(own, k)
                part, recipe = embedding.tree, embedding.recipe
            else:
                part = kernel_components(own, view.kernel, k, self.seed, self.n_jobs)
                recipe = recipes.TABLE
            if recipe.similarity is by_words:  # Once joined, only the words' directions are left.
                part, recipe = chain(part, Normalize()), recipes.VECTORS
            votes[recipe] += weight
            rank = part(own.X[:1]).shape[1]
            scale = Affine(np.sqrt(weight) * np.eye(rank), np.zeros(rank))
            parts.append(on_columns(view.columns, chain(self.view_metric, part, scale)))
        return Concatenate(parts), votes.most_common(1)[0][0]

    def _plain(self, equalize: Equalize) -> Embedder:
        return Embedder(AutomaticKernel(), Chain(), equalize, self.seed, self.n_jobs)

    def _equalize(self, view: View) -> Equalize:
        equalize = self.equalize
        return equalize if isinstance(equalize, bool) else view.read(equalize[None])[0]

    def _read(self, sample: Sample, view: View) -> Sample:
        return replace(sample, y=None).transformed(lambda X: self.view_metric(view.read(X)))

    def _weigh(self, sample: Sample, view: View, k: int) -> float:
        """Return the strength of a view's clusters, reduced if its kernel gives a costlier cut."""
        own = thin(self._read(sample, view), _JUDGED_ROWS, self.seed)
        embedder = self._plain(True)
        embedding = embedder.embed(own, k)
        geometry, recipe = embedder.geometry(own, embedding, k), embedding.recipe
        merit, _, strength = rate_counts(geometry, recipe, _MOST_COUNTED)
        strength, k = min(strength, _CLEAREST), int(merit.argmax())
        if isinstance(view.kernel, AutomaticKernel) or k < 2:
            return strength
        points = kernel_components(own, view.kernel, k, self.seed, self.n_jobs, True)(own.X)
        kernel_cost = cost_of(geometry, k_means(points, geometry.shares, k, self.seed), k)
        least = cost_of(geometry, select(recipe.methods, geometry, k, recipe.is_planar).labels, k)
        return strength * float(np.sqrt(least / kernel_cost)) if kernel_cost > least else strength


def _weights_from(evidence: FloatArray) -> FloatArray:
    """Turn the views' strengths into weights that sum to 1, and are 0 for a view at chance.

    If every view is at chance, those near the best share the weight.
    """
    excess = np.maximum(evidence - min(1.0, evidence.max() - 0.5), 0.0) ** 2
    return np.asarray(excess / excess.sum())


def cluster_views_from(X: Matrix, views: list[View], start: IntArray, seed: int) -> Node:
    """Move given labels until a ridge regression on equally weighted views fits them best."""
    k = int(start.max()) + 1
    sample = draw_sample(ArraySource(X, y=start, n_jobs=1), X.shape[0], seed)
    embedder = ViewEmbedder(AutomaticKernel(), Chain(), True, seed, 1, views, Chain())
    joined = embedder.join(sample, np.full(len(views), 1 / len(views)), k)[0]
    sample = replace(sample, X=joined(sample.X))
    components = kernel_components(sample, LinearKernel(), k, seed, 1, is_ridge=True)
    points, shares = components(sample.X), sample.shares
    labels = lloyd(points, shares, mean_operator(np.asarray(sample.y), shares, k) @ points).labels
    return chain(joined, components, CENTRES.fit(points, shares, labels, k))
