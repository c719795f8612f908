import numpy as np
import pytest
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from maxmargin.cluster.geometry.k_means import k_means, lloyd, micro_clusters

X, Y = make_blobs(400, 4, centers=6, cluster_std=0.5, random_state=0)
SHARES = np.random.default_rng(0).dirichlet(np.ones(len(X)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_lloyd_ends_where_scikit_learn_does(form):
    start = X[np.unique(Y, return_index=True)[1]]
    ours, theirs = lloyd(form(X), SHARES, start), KMeans(6, init=start).fit(X, None, SHARES)
    assert np.array_equal(ours.labels, theirs.labels_)
    assert np.allclose(ours.centres, theirs.cluster_centers_)
    assert ours.inertia == pytest.approx(theirs.inertia_, rel=1e-3)


def test_a_centre_without_points_is_given_some():
    assert len(set(lloyd(X, SHARES, np.vstack([X[:2], np.full(4, 1e3)])).labels)) == 3


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("scale", [1e-30, 1.0, 1e50])
def test_k_means_finds_blobs_at_any_scale(scale, n_jobs):
    assert adjusted_rand_score(Y, k_means(X * scale, SHARES, 6, 0, n_jobs)) == 1


def test_k_means_splits_tight_groups_that_are_far_apart():
    assert adjusted_rand_score(Y, k_means(X + 1e6 * (Y[:, None] < 3), SHARES, 6, 0)) == 1


@pytest.mark.parametrize("n_rows", [1, 2, 7, 20])
def test_as_many_clusters_as_rows_gives_each_its_own(n_rows):
    labels = k_means(X[:n_rows], np.full(n_rows, 1 / n_rows), n_rows, 0)
    assert sorted(labels) == list(range(n_rows))


def test_micro_clusters_of_copies_are_numbered_without_a_gap():
    labels = micro_clusters(X[Y], SHARES, 30, 0)
    assert adjusted_rand_score(Y, labels) == 1
    assert set(labels) == set(range(6))
