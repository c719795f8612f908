"""Steps that work in float32 give what float64 would."""

import numpy as np
import pytest
from sklearn.metrics import adjusted_rand_score

from maxmargin import MaxMarginClustering
from maxmargin.cluster.geometry.spectrum import find_moments


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1, 1e9), (1e-30, 0), (1e50, 0)])
def test_moments_are_numpys_on_any_number_of_threads(scale, offset, dtype, tolerance):
    rng = np.random.default_rng(0)
    X, shares = offset + scale * rng.normal(size=(6000, 4)), rng.dirichlet(np.ones(6000))
    mean, covariance = find_moments(X, X[0], shares, dtype, 1)
    expected = np.cov((X - X[0]).T, aweights=shares, ddof=0)
    assert np.abs(mean - shares @ (X - X[0])).max() < tolerance * scale
    assert np.abs(covariance - expected).max() < tolerance * scale**2
    assert np.array_equal(covariance, find_moments(X, X[0], shares, dtype, 3)[1])


def test_moments_survive_a_cell_that_overflows():
    X = np.random.default_rng(0).normal(size=(300, 3))
    X[1, 0] = 1e45
    covariance = find_moments(X, X[0], np.full(300, 1 / 300), np.float32, 1)[1]
    assert np.allclose(covariance.diagonal(), X.var(axis=0))


def test_wide_clusters_are_told_apart_beside_a_very_far_one():
    X, y = np.random.default_rng(0).normal(size=(300, 140)), np.arange(300) % 3
    X[y == 0, 0] += 3e4
    X[y == 1, 1] += 20
    assert adjusted_rand_score(y, MaxMarginClustering(3, random_state=0).fit_predict(X)) == 1


@pytest.mark.parametrize("spread", [None, 1, 1e60])
@pytest.mark.parametrize("scale", [1e-30, 1, 1e37])
def test_centres_of_float32_rows_are_their_means(scale, spread):
    rng, y = np.random.default_rng(0), np.arange(600) % 2
    X = (scale * (1 + rng.random((600, 3)) + 5 * y[:, None])).astype(np.float32)
    weight = None if spread is None else rng.random(600) * spread**y
    model = MaxMarginClustering(2, random_state=0).fit(X, sample_weight=weight)
    for label, centre in enumerate(model.cluster_centers_):
        own = model.labels_ == label
        mean = np.average(X[own].astype(float), 0, None if weight is None else weight[own])
        assert np.allclose(centre, mean, rtol=1e-5, atol=0)


@pytest.mark.parametrize("offset", [1e9, 1.7e12, 1e14])
def test_a_rare_group_is_found_far_from_the_origin(offset):
    X = np.random.default_rng(0).normal(size=(30_000, 6))
    X[:15_000, 0] += 12
    X[:30, 1] += 40
    labels = MaxMarginClustering(3, random_state=0).fit_predict(X + offset)
    assert sorted(np.bincount(labels)) == [30, 14_970, 15_000]
