"""Very many small clusters, a threshold on distance, and the size of the sample."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.cluster.hierarchy import linkage
from sklearn import datasets
from sklearn.cluster import AgglomerativeClustering
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import pairwise_distances
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import normalize

from maxmargin import (
    MaxMarginClustering,
    MaxMarginWarning,
    MultipleKernelClustering,
    cluster_stability,
    load,
    save,
)
from maxmargin.cluster.geometry import average_linkage
from maxmargin.kernels import row_search
from maxmargin.kernels.cells import search_cells
from maxmargin.kernels.postings import search_postings


def fit(X, k="auto", **options):
    return MaxMarginClustering(k, random_state=0, **options).fit(X)


def peer(X, threshold, metric, k=None):
    model = AgglomerativeClustering(k, metric=metric, linkage="average")
    return model.set_params(distance_threshold=threshold).fit_predict(X)


def copies(k, most=8, noise=0.05):
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(k), rng.integers(1, most, k))
    centres = normalize(rng.normal(size=(k, 128)))
    return normalize(centres[y] + noise * rng.normal(size=(len(y), 128))), y


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.integers(2, 120),
    st.sampled_from(["euclidean", "cosine", "precomputed"]),
    st.floats(0.01, 3),
)
def test_a_threshold_gives_scikit_learns_average_linkage(seed, n, metric, threshold):
    X = np.random.default_rng(seed).standard_t(2, (n, 3))
    X = np.vstack([X, X[:3]])
    X = pairwise_distances(X, metric="cityblock") if metric == "precomputed" else X
    model = fit(X, None, metric=metric, distance_threshold=threshold)
    assert ari(peer(X, threshold, metric), model.labels_) == 1
    assert np.array_equal(model.predict(X), model.labels_)
    assert np.array_equal(model.decision_function(X).argmax(axis=1), model.labels_)
    assert np.all(np.diff(np.bincount(model.labels_)) <= 0)


def test_the_coarser_levels_go_on_with_that_linkage():
    X = np.random.default_rng(0).normal(size=(200, 4))
    model = fit(X, distance_threshold=1.2)
    heights = linkage(X, "average")[:, 2]
    assert model.linkage_[:, 2] == pytest.approx(heights[heights >= 1.2])
    assert ari(peer(X, None, "euclidean", 7), model.cut(X, 7)) == 1


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("k", "threshold"), [(300, None), (None, 0.75)])
def test_rounds_on_the_graph_give_the_same_groups(form, k, threshold, monkeypatch):
    X = copies(300, noise=0.06)[0]
    monkeypatch.setattr(average_linkage.Distances, "most_dense", 100)
    model = fit(form(X), k, metric="cosine", distance_threshold=threshold)
    assert ari(peer(X, threshold, "cosine", k), model.labels_) > 0.99
    assert len(set(model.cut(form(X), 5))) == 5


@pytest.mark.parametrize("k", [400, "auto"])
def test_hundreds_of_small_groups_are_found_and_saved(k, tmp_path):
    X, y = copies(400)
    save(fit(X, k), tmp_path / "model")
    model = load(tmp_path / "model")
    assert ari(y, model.labels_) == 1
    moved = X + 0.01 * np.random.default_rng(1).normal(size=X.shape)
    assert np.array_equal(model.predict(moved), model.labels_)
    assert np.array_equal(model.predict_proba(moved).argmax(axis=1), model.labels_)
    assert model.cluster_centers_[7] == pytest.approx(X[model.labels_ == 7].mean(axis=0))
    assert [set(model.predict(rows)) for rows in model.exemplars_[-2:]] == [{398}, {399}]


def test_near_copies_within_clusters_do_not_count():
    X, y = datasets.make_blobs(400, 20, centers=4, random_state=0)
    noise = 0.01 * np.random.default_rng(0).normal(size=(2000, 20))
    assert ari(y.repeat(5), fit(X.repeat(5, axis=0) + noise).labels_) > 0.9


def test_a_sample_that_misses_groups_says_so():
    with pytest.warns(MaxMarginWarning, match='sample_size="all"'):
        fit(copies(600)[0], sample_size=1200)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"n_clusters": 5, "distance_threshold": 1}, "decides the number"),
        ({"max_clusters": 5, "distance_threshold": 1}, "decides the number"),
        ({"kernel": "rbf", "distance_threshold": 1}, "alone decides"),
        ({"max_size": 60, "distance_threshold": 1}, "alone decides"),
        ({"distance_threshold": -1}, "distance_threshold must be"),
        ({"n_clusters": 5, "sample_size": 3}, "sample_size must be"),
        ({"sample_size": "every"}, "sample_size must be"),
    ],
)
def test_what_cannot_be_honoured_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        MaxMarginClustering(**options).fit(datasets.load_iris().data)


@pytest.mark.parametrize("kind", [MaxMarginClustering, MultipleKernelClustering])
def test_a_small_sample_still_labels_every_row(kind):
    X, y = datasets.make_blobs(6000, 6, centers=4, random_state=0)
    model = kind(4, sample_size=200, random_state=0).fit(X)
    assert ari(y, model.labels_) == 1
    assert len(model.linkage_) < 40  # Its leaves have about eight sampled rows each.


def test_all_the_rows_are_clustered_on_approximate_neighbours(monkeypatch):
    monkeypatch.setattr(row_search, "EXACT_ROWS", 1000)
    X, y = datasets.make_circles(6000, noise=0.03, factor=0.4, random_state=0)
    X = np.c_[X, 0.1 * np.random.default_rng(0).normal(size=(6000, 3))]
    one, two = (fit(X, 2, sample_size="all", n_jobs=n).labels_ for n in (1, 2))
    assert ari(y, one) == 1
    assert np.array_equal(one, two)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_approximate_neighbours_are_mostly_the_true_ones(is_sparse):
    X = datasets.make_blobs(9000, 8, centers=20, random_state=0)[0]
    if is_sparse:
        X = normalize(sparse.random_array((2000, 3000), density=0.004, random_state=0).tocsr())
        X = X[np.diff(X.indptr) > 0]
    found = (search_postings if is_sparse else search_cells)(X, 6, None)
    truth = NearestNeighbors(n_neighbors=6).fit(X).kneighbors(X)[0] ** 2
    assert np.mean(np.isclose(found.distances, truth)) > 0.97
    steps = X[found.indices[:, 3]] - X
    assert np.ravel((sparse.csr_array(steps) ** 2).sum(axis=1)) == pytest.approx(
        found.distances[:, 3]
    )


def test_stability_tells_true_pairs_from_arbitrary_ones():
    X, noise = copies(150, most=4)[0], np.random.default_rng(0).normal(size=(300, 128))
    assert np.nanmean(cluster_stability(fit(X, distance_threshold=1.0), X)) == 1
    assert np.nanmean(cluster_stability(fit(noise, 150), noise)) < 0.95
