import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise

from maxmargin import MaxMarginWarning
from maxmargin.kernels.features import GraphMap, NystroemMap
from maxmargin.kernels.kernel_spec import KernelSpec
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.rows.sampling import draw_sample
from maxmargin.rows.sources import ArraySource

X = np.maximum(np.random.default_rng(0).normal(size=(60, 5)), 0)


def fit_map(spec, rows):
    sample = draw_sample(ArraySource(rows), 100, seed=0)
    return NystroemMap.fit(spec.function(sample), sample.X)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("spec", "gram"),
    [
        (KernelSpec("rbf", 0.7), pairwise.rbf_kernel(X, gamma=0.7)),
        (KernelSpec("rbf"), pairwise.rbf_kernel(X, gamma=1 / X.var(axis=0).sum())),
        (KernelSpec("poly", 0.5, 2, 3.0), pairwise.polynomial_kernel(X, None, 2, 0.5, 3.0)),
        (KernelSpec(pairwise.cosine_similarity), pairwise.cosine_similarity(X)),
    ],
)
def test_with_every_row_a_landmark_the_map_is_exact(spec, gram, container):
    feature_map = fit_map(spec, container(X))
    features = feature_map.transform(container(X))
    np.testing.assert_allclose(features @ features.T, gram, atol=1e-7)
    np.testing.assert_allclose(feature_map.apply(X, features.T), gram, atol=1e-7)


def test_graph_features_give_a_random_walk():
    weight = np.linspace(1, 3, len(X))
    search = LandmarkSearch(X[:20])
    features = GraphMap.fit(search, search.nearest(X, 4), weight).transform(X).toarray()
    assert np.all(np.count_nonzero(features, axis=1) == 4)
    np.testing.assert_allclose(features @ features.T @ (weight / weight.sum()), 1.0)


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda A, B: np.ones(len(A)), "shape"),
        (lambda A, B: A @ B.T * np.nan, "NaN"),
        (lambda A, B: A @ (B + 1).T, "symmetric"),
    ],
)
def test_a_broken_kernel_is_refused(kernel, message):
    with pytest.raises(ValueError, match=message):
        fit_map(KernelSpec(kernel), X)


def test_a_distance_given_as_a_kernel_warns():
    with pytest.warns(MaxMarginWarning, match="not a distance"):
        fit_map(KernelSpec(pairwise.manhattan_distances), X)
