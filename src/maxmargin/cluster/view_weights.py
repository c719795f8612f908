"""Several views of the rows as one set of coordinates, weighted by their evidence of clusters.

The margin alone cannot weigh them: it favours whichever view is largest, or is a coin flip.
"""

from dataclasses import replace

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix
from maxmargin.cluster.automatic.describe import NARROW, Kind, Space, find_space
from maxmargin.cluster.evidence import weigh_counts
from maxmargin.cluster.spectral.embedding import AutomaticKernel, embed
from maxmargin.cluster.spectral.margin import MarginStep
from maxmargin.kernels.base import LinearKernel
from maxmargin.kernels.views import View
from maxmargin.rows.sampling import Sample, draw_sample
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import chain, linear_scores, on_columns
from maxmargin.scoring.nodes import Affine, Chain, Concatenate, Node

_ROUNDS = 20


def own_sample(sample: Sample, view: View, prepare: Node) -> Sample:
    """Return the sample of a view's prepared columns, without the pins."""
    return replace(sample, y=None).transformed(lambda X: prepare(view.read(X)))


def weigh_views(
    sample: Sample,
    views: list[View],
    prepare: Node,
    counts: list[int],
    seed: int,
    n_jobs: int | None,
) -> FloatArray:
    """Return each view's evidence for each count, of shape (n_views, n_counts)."""
    return np.array(
        [
            weigh_counts(own_sample(sample, v, prepare), v.kernel, counts, seed, n_jobs)
            for v in views
        ]
    )


def share_out(evidence: FloatArray, chance: float) -> FloatArray:
    """Turn the views' evidence into weights that sum to 1, and are 0 for a view at chance.

    If every view is at chance, those near the best share the weight.
    """
    excess = np.maximum(evidence - min(chance, evidence.max() - chance / 2), 0.0) ** 2
    return np.asarray(excess / excess.sum())


def join_views(
    sample: Sample,
    views: list[View],
    prepare: Node,
    weights: FloatArray,
    k: int,
    seed: int,
    n_jobs: int | None,
    equalize: bool = True,
) -> Space:
    """Return coordinates in which a view's variance is its weight, of the weightiest kind."""
    parts: list[Node] = []
    kinds = dict.fromkeys(Kind, 0.0)
    for view, weight in zip(views, weights, strict=True):
        if weight == 0:
            continue
        own = own_sample(sample, view, prepare)
        if isinstance(view.kernel, AutomaticKernel):
            space = find_space(own, k, seed, equalize)
            kinds[space.kind] += weight
            rank = space.tree(own.X[:1]).shape[1]
            part = chain(
                space.for_distances, Affine(np.sqrt(weight) * np.eye(rank), np.zeros(rank))
            )
        else:
            kinds[Kind.TABLE] += weight
            embedding = embed(own, view.kernel, k, seed, n_jobs)
            spectrum = embedding.spectrum
            sizes = embedding.smoother if embedding.is_graph else spectrum.values
            if len(sizes) == 0:  # The view is constant.
                spectrum, sizes = (
                    replace(spectrum, basis=np.zeros((len(spectrum.basis), 1)), offset=np.zeros(1)),
                    np.ones(1),
                )
            roots = np.sqrt(weight * sizes / sizes.sum())
            part = linear_scores(
                embedding.feature_map, spectrum.basis * roots, -spectrum.offset * roots
            )
        parts.append(on_columns(view.columns, chain(prepare, part)))
    return Space(Concatenate(parts), max(kinds, key=kinds.__getitem__), is_of_views=True)


def describe_joined(sample: Sample, joined: Space, k: int, seed: int) -> Space:
    """Return the components of joined numbers. Two shapes side by side may be a table."""
    if joined.kind not in (*NARROW, Kind.TABLE):
        return joined
    space = find_space(sample.transformed(joined.tree), k, seed)
    return Space(chain(joined.tree, space.tree), space.kind, is_of_views=True)


def cluster_views_from(X: Matrix, views: list[View], start: IntArray, seed: int) -> Node:
    """Take margin steps from given labels until they settle, with the views weighted equally."""
    k = int(start.max()) + 1
    sample = draw_sample(ArraySource(X, y=start, n_jobs=1), X.shape[0], seed)
    coordinates = join_views(
        sample, views, Chain(), np.full(len(views), 1 / len(views)), k, seed, 1
    ).tree
    sample = replace(sample, X=coordinates(sample.X))
    step = MarginStep(sample, embed(sample, LinearKernel(), k, seed, 1), k)
    labels = np.asarray(sample.y)
    for _ in range(_ROUNDS):
        last, labels = labels, step.relabel(labels)
        if np.array_equal(last, labels):
            break
    return chain(coordinates, step.fit(last))
