from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import pairwise

import maxmargin as mm
from maxmargin import MaxMarginWarning
from maxmargin.kernels.features import GraphMap
from maxmargin.kernels.formulas import FormulaKernel, PolynomialKernel, RBFKernel, UserKernel
from maxmargin.kernels.names import KERNELS
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.rows.sampling import draw_sample
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.build import linear_scores

X = np.maximum(np.random.default_rng(0).normal(size=(60, 5)), 0)


def fit_map(kernel, rows):
    sample = draw_sample(ArraySource(rows), 100, seed=0)
    return kernel.adapt(sample).fit_features(sample, 100, seed=0, n_jobs=1)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kernel", "gram"),
    [
        (RBFKernel(0.7), pairwise.rbf_kernel(X, gamma=0.7)),
        (RBFKernel(has_free_gamma=True), pairwise.rbf_kernel(X, gamma=1 / X.var(axis=0).sum())),
        (PolynomialKernel(0.5, 2, 3.0), pairwise.polynomial_kernel(X, None, 2, 0.5, 3.0)),
        (UserKernel(pairwise.cosine_similarity), pairwise.cosine_similarity(X)),
    ],
)
def test_with_every_row_a_landmark_the_map_is_exact(kernel, gram, container):
    feature_map = fit_map(kernel, container(X))
    features = feature_map.transform(container(X))
    np.testing.assert_allclose(features @ features.T, gram, atol=1e-7)
    np.testing.assert_allclose(linear_scores(feature_map, features.T)(X), gram, atol=1e-7)


def test_graph_features_give_a_random_walk():
    weight = np.linspace(1, 3, len(X))
    search = LandmarkSearch(X[:20])
    features = GraphMap.fit(search, search.nearest(X, 4), weight).transform(X).toarray()
    assert np.all(np.count_nonzero(features, axis=1) == 4)
    np.testing.assert_allclose(features @ features.T @ (weight / weight.sum()), 1.0)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda A, B: np.ones(len(A)), "shape"),
        (lambda A, B: A @ B.T * np.nan, "NaN"),
        (lambda A, B: A @ (B + 1).T, "symmetric"),
    ],
)
def test_a_broken_kernel_is_refused(function, message):
    with pytest.raises(ValueError, match=message):
        fit_map(UserKernel(function), X)


def test_a_distance_given_as_a_kernel_warns():
    with pytest.warns(MaxMarginWarning, match="not a distance"):
        fit_map(UserKernel(pairwise.manhattan_distances), X)


@dataclass(frozen=True)
class LaplacianKernel(FormulaKernel):
    def __call__(self, A, B):
        return pairwise.laplacian_kernel(A, B, gamma=0.5)


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@pytest.mark.parametrize(
    "kind",
    [mm.MPMClassifier, mm.MaxiMinMarginClassifier, mm.LocalSVR, mm.SparseKernelSVR, mm.SVRMMC],
)
def test_a_new_kernel_needs_only_its_class_and_its_name(kind, monkeypatch):
    monkeypatch.setitem(KERNELS, "laplacian", LaplacianKernel)
    y, function = X[:, 0] > X[:, 1], partial(pairwise.laplacian_kernel, gamma=0.5)
    by_name, by_function = (
        kind(kernel=kernel, n_landmarks=10, random_state=0).fit(X, y).scoring_tree_(X)
        for kernel in ("laplacian", function)
    )
    np.testing.assert_allclose(by_name, by_function)
