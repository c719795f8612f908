import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import kneighbors_graph

from maxmargin import MaxMarginClustering, MaxMarginWarning, MultipleKernelClustering, load, save

WAYS = ["warm_start", "previous_labels"]


def blobs(n_rows=1100, spread=1.0):
    return make_blobs(n_rows, centers=8 * np.eye(6)[:4], cluster_std=spread, random_state=0)


def update(old, X, way, **given):
    """`X` begins with the rows that `old` was fitted to."""
    model = copy.deepcopy(old).set_params(random_state=1)
    if way == "warm_start":
        return model.set_params(warm_start=True).fit(X, **given)
    previous = np.pad(old.labels_, (0, X.shape[0] - len(old.labels_)), constant_values=-1)
    return model.fit(X, previous_labels=previous, **given)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    "model",
    [
        MaxMarginClustering(7),
        MaxMarginClustering(7, metric="cosine"),
        MaxMarginClustering(5, kernel="rbf"),
        MultipleKernelClustering(5, views=[[0, 1, 2], [3, 4, 5]]),
    ],
)
@pytest.mark.filterwarnings("ignore:No view shows")
def test_arbitrary_slices_keep_their_rows_and_numbers(model, way):
    X = np.random.default_rng(0).normal(size=(1650, 6))
    old = model.set_params(random_state=0).fit(X[:1500])
    new = update(old, X, way)
    assert new.n_clusters_ == old.n_clusters_
    assert np.mean(new.labels_[:1500] == old.labels_) > 0.97
    assert np.array_equal(new.labels_[1500:], new.predict(X[1500:]))
    assert np.array_equal(new.cut(X, new.n_clusters_), new.predict(X))


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.filterwarnings("ignore:About .* fit none")
def test_boundaries_follow_rows_that_have_all_moved(way):
    X, _ = make_moons(1000, noise=0.05, random_state=0)
    old = MaxMarginClustering(2, random_state=0).fit(X)
    assert np.mean(old.predict(X + 0.3) == old.labels_) < 0.95
    assert np.array_equal(update(old, X + 0.3, way).labels_, old.labels_)


def test_a_row_that_has_changed_moves_and_the_others_stay():
    X, y = blobs()
    previous = np.array([2, 0, 3, 1])[y]
    wrong = previous.copy()
    wrong[:100] = (wrong[:100] + 1) % 4
    model = MaxMarginClustering(random_state=0).fit(X, previous_labels=wrong)
    assert model.n_clusters_ == 4
    assert np.array_equal(model.labels_, previous)


def test_an_automatic_count_is_kept_and_the_tree_does_not_grow():
    X, _ = blobs()
    model = MaxMarginClustering("auto", warm_start=True, random_state=0).fit(X)
    first, size = model.labels_, len(model.scoring_tree_.nodes)
    for _ in range(3):
        assert np.array_equal(model.fit(X).labels_, first)
    assert len(model.scoring_tree_.nodes) == size


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("outliers", [None, 0.03])
@pytest.mark.filterwarnings("error")
def test_more_rows_of_the_same_kind_give_no_warning(way, outliers):
    X, y = blobs(spread=2.0)
    old = MaxMarginClustering(4, outliers=outliers, random_state=0).fit(X[:1000])
    assert adjusted_rand_score(y, update(old, X, way).labels_) > 0.9


@pytest.mark.parametrize("way", WAYS)
def test_a_new_group_is_a_warning(way):
    X, _ = blobs()
    old = MaxMarginClustering(4, random_state=0).fit(X)
    later = np.vstack([X, np.random.default_rng(0).normal(-5, 1, (60, 6))])
    with pytest.warns(MaxMarginWarning, match="About [56]% of the rows fit none"):
        new = update(old, later, way)
    assert np.array_equal(new.labels_[: len(X)], old.labels_)


@pytest.mark.parametrize("way", WAYS)
def test_an_emptied_cluster_keeps_its_number_and_takes_no_rows(way, tmp_path):
    X, _ = blobs()
    model = MaxMarginClustering(4, random_state=0).fit(X)
    stay = model.labels_ != 1
    previous, given = model.labels_[stay], {}
    if way == "previous_labels":
        given = {"previous_labels": previous}
    with pytest.warns(MaxMarginWarning, match=r"Cluster\(s\) 1 have emptied"):
        model.set_params(warm_start=not given).fit(X[stay], **given)
    save(model, tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.n_clusters_ == 4
    assert np.array_equal(model.predict(X[stay]), previous)
    assert np.array_equal(model.predict_proba(X[stay]).argmax(axis=1), previous)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("outliers", [None, "auto"])
def test_a_rare_cluster_outlasts_the_sample(way, outliers):
    X, _ = blobs(60_000)
    X[:15] = np.random.default_rng(0).normal(0, 0.3, (15, 6)) - 30 * np.eye(6)[5]
    old = MaxMarginClustering(5, outliers=outliers, random_state=0).fit(X[:55_000])
    assert np.bincount(old.labels_ + 1)[-1] == 15
    new = update(old, X, way)
    assert np.flatnonzero(new.labels_ == 4).tolist() == list(range(15))
    assert len(new.exemplars_[4]) == 5


@settings(max_examples=12)
@given(st.integers(0, 99), st.integers(2, 30), st.sampled_from(WAYS))
@pytest.mark.slow
def test_size_bounds_hold_and_move_few_rows(seed, k, way):
    X = np.random.default_rng(seed).random((1320, 2)) ** 2
    old = MaxMarginClustering(k, max_size=1.05 / k, random_state=0).fit(X[:1200])
    labels = update(old, X, way).labels_
    assert np.bincount(labels).max() <= 1.05 / k * len(X)
    assert np.mean(labels[:1200] == old.labels_) > 0.9


@pytest.mark.slow
def test_loads_that_still_fit_move_nothing_and_others_are_met():
    rng = np.random.default_rng(0)
    X, loads = rng.random((400, 2)), rng.lognormal(size=400)
    old = MaxMarginClustering(6, max_load=(most := loads.sum() / 5.8), random_state=0)
    old.fit(X, load=loads)
    assert np.array_equal(update(old, X, "previous_labels", load=loads).labels_, old.labels_)
    loads = loads * np.where(old.labels_ == 0, 1.1, 0.98)
    for way in WAYS:
        labels = update(old, X, way, load=loads).labels_
        assert np.bincount(labels, loads).max() <= most
        assert np.mean(labels == old.labels_) > 0.85


@pytest.mark.parametrize("way", WAYS)
def test_known_labels_overrule_the_previous_ones(way):
    X, _ = blobs()
    old, known = MaxMarginClustering(4, random_state=0).fit(X), np.full(len(X), -1)
    known[0] = (old.labels_[0] + 1) % 4
    labels = update(old, X, way, known_labels=known).labels_
    assert labels[0] == known[0]
    assert np.array_equal(labels[1:], old.labels_[1:])


@pytest.mark.parametrize("way", WAYS)
def test_dask_and_sparse_rows_give_the_labels_of_an_array(way):
    array = pytest.importorskip("dask.array")
    X, _ = blobs(spread=3.0)
    old = MaxMarginClustering(4, outliers=0.02, max_size=0.26, random_state=0).fit(X[:1000])
    expected = update(old, X, way).labels_
    lazy = update(old, array.from_array(X, (300, 6)), way).labels_
    assert np.array_equal(lazy.compute(), expected)
    assert np.mean(update(old, sparse.csr_array(X), way).labels_ == expected) > 0.99


@pytest.mark.parametrize(
    "square", [pairwise_distances, lambda X: kneighbors_graph(X, 10, mode="distance")]
)
def test_precomputed_rows_take_previous_labels_but_no_warm_start(square):
    X, y = blobs(440)
    old = MaxMarginClustering(4, metric="precomputed", random_state=0).fit(square(X[:400]))
    labels = update(old, square(X), "previous_labels").labels_
    assert np.array_equal(labels[:400], old.labels_)
    assert adjusted_rand_score(y, labels) == 1
    with pytest.raises(ValueError, match="Pass previous_labels"):
        update(old, square(X), "warm_start")


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({}, [0, 1], r"shape \(2,\), but there are 8 rows"),
        ({}, list("abababab"), "must be the clusters' numbers"),
        ({}, [0.5] * 8, "must be the clusters' numbers"),
        ({}, [-1] * 8, "only -1"),
        ({"n_clusters": 3}, [0, 1, 2, 3] * 2, "there were 4, not 3"),
        ({"distance_threshold": 1}, [0, 1] * 4, "in an update"),
        ({"min_size": 2}, [0, 2] * 4, "Cluster 1 has no row"),
    ],
)
def test_bad_previous_labels_are_named(parameters, labels, message):
    with pytest.raises(ValueError, match=message):
        MaxMarginClustering(**parameters).fit(np.arange(16).reshape(8, 2), previous_labels=labels)


def test_a_refused_warm_start_leaves_the_model_whole():
    array = pytest.importorskip("dask.array")
    X, _ = blobs()
    model = MaxMarginClustering(4, warm_start=True, random_state=0).fit(X)
    for form in (np.asarray, np.ndarray.tolist, sparse.csr_array, array.from_array):
        with pytest.raises(ValueError, match="5 features"):
            model.fit(form(X[:, :5]))
    with pytest.raises(ValueError, match="NaN"):
        model.fit(X * np.nan)
    with pytest.raises(ValueError, match="there were 4, not 5"):
        model.set_params(n_clusters=5).fit(X)
    assert np.array_equal(model.predict(X), model.labels_)
