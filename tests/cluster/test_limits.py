"""Compact groups within sizes, and limits on loads."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from scipy.spatial.distance import cdist
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari

from maxmargin import MaxMarginClustering, MultipleKernelClustering, load, save

TOWNS = datasets.make_blobs(
    [500, 250, 120, 60, 70, 50, 50, 50, 50], center_box=(0, 30), cluster_std=1.5, random_state=3
)[0]
MOONS, SIDES = datasets.make_moons(600, noise=0.05, random_state=0)


def fit(X, k, load=None, known_labels=None, **parameters):
    model = MaxMarginClustering(k, **{"random_state": 0, **parameters})
    return model.fit(X, known_labels=known_labels, load=load)


def distances(X, labels):
    return cdist(X, [X[labels == p].mean(axis=0) for p in range(labels.max() + 1)], "sqeuclidean")


def squares(X, labels):
    return distances(X, labels)[np.arange(len(X)), labels].sum()


def best_for_these_centres(costs, loads, lower, upper):
    n, k = costs.shape
    limits = [
        (sparse.kron(sparse.eye(n), np.ones((1, k))), 1, 1),
        (sparse.kron(loads[None], sparse.eye(k)), lower, upper),
        (sparse.kron(np.ones((1, n)), sparse.eye(k)), 1, n),
    ]
    return optimize.milp(costs.ravel(), constraints=limits, integrality=1, bounds=(0, 1)).fun


@pytest.mark.parametrize("kernel", ["auto", "linear"])
@pytest.mark.parametrize("seed", range(2))
def test_uneven_towns_make_equal_groups_as_compact_as_k_means_constrained(seed, kernel):
    model = fit(TOWNS, 30, min_size=40, kernel=kernel, random_state=seed)
    assert set(np.bincount(model.labels_)) == {40}
    assert squares(TOWNS, model.labels_) < 2043  # the peer's
    assert model.method_ == "compact groups within the limits"
    np.testing.assert_array_equal(model.predict(TOWNS), model.labels_)


@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: X + 1e9, da.from_array])
@pytest.mark.parametrize("kernel", ["auto", "linear"])
def test_the_form_of_the_rows_leaves_the_groups_compact(form, kernel):
    labels = np.asarray(fit(form(TOWNS), 30, max_size=40, kernel=kernel).labels_)
    assert set(np.bincount(labels)) == {40}
    assert squares(TOWNS, labels) < 2043


def test_many_equal_groups_of_a_square_are_near_hexagons():
    X = np.random.default_rng(0).random((30_000, 2))
    model = fit(X, 100, min_size=300)
    hexagons = 5 / (18 * np.sqrt(3)) * len(X) / 100
    assert squares(X, model.labels_) < 1.03 * hexagons
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_centres_leave_a_slack_region_for_a_crowded_one():
    rng = np.random.default_rng(0)
    X = np.r_[0.1 * rng.normal(size=(900, 2)), rng.normal([30, 0], size=(100, 2))]
    labels = fit(X, 12, max_size=100).labels_
    assert not set(labels[:900]) & set(labels[900:])


def test_sizes_for_each_group_are_compact_too():
    x = np.random.default_rng(0).random((600, 1))
    labels = fit(x, 3, min_size=[100, 400, 100]).labels_
    assert np.bincount(labels).tolist() == [100, 400, 100]
    assert np.count_nonzero(np.diff(labels[np.argsort(x[:, 0])])) == 2


def test_known_rows_hold_their_compact_groups():
    known = np.full(len(TOWNS), -1)
    known[[0, 1, 2]] = [29, 3, 7]
    labels = fit(TOWNS, 30, known_labels=known, min_size=40).labels_
    assert labels[:3].tolist() == [29, 3, 7]
    assert set(np.bincount(labels)) == {40}
    assert squares(TOWNS, labels) < 1.1 * 2043


def test_limits_that_the_moons_nearly_meet_keep_them():
    loads = np.random.default_rng(0).uniform(1, 3, 600)
    assert ari(SIDES, fit(MOONS, 2, min_size=300).labels_) == 1
    labels = fit(MOONS, 2, loads, max_load=0.501 * loads.sum()).labels_
    assert ari(SIDES, labels) > 0.9
    assert np.bincount(labels, loads).max() <= 0.501 * loads.sum()


def test_digits_of_equal_sizes_keep_their_shapes():
    X, y = datasets.load_digits(return_X_y=True)
    models = [fit(X, 10, min_size=170, max_size=190, random_state=seed) for seed in range(4)]
    assert np.mean([ari(y, model.labels_) for model in models]) > 0.8


@settings(max_examples=30)
@given(
    st.integers(0, 10**6),
    st.integers(8, 150),
    st.integers(1, 7),
    st.sampled_from(["auto", "linear", "rbf"]),
)
@pytest.mark.slow
def test_limits_that_some_labels_meet_are_met_together(seed, n, k, kernel):
    rng = np.random.default_rng(seed)
    X, witness = rng.normal(size=(n, 2)) ** 3, rng.permutation(n) % k
    loads = rng.lognormal(size=n) * (rng.random(n) < 0.9)
    totals, sizes = np.bincount(witness, loads), np.bincount(witness)
    known = np.where(rng.random(n) < rng.choice([0, 0.1]), witness, -1)
    limits = {"min_load": 0.9 * totals, "max_load": 1.1 * totals, "max_size": int(sizes.max()) + 2}
    labels = fit(X, k, loads, known, kernel=kernel, random_state=seed, **limits).labels_
    found = np.bincount(labels, loads, k)
    assert np.all((0.9 * totals - 1e-9 <= found) & (found <= 1.1 * totals + 1e-9))
    assert (
        1 <= np.bincount(labels, minlength=k).min() <= np.bincount(labels).max() <= sizes.max() + 2
    )
    np.testing.assert_array_equal(labels[known >= 0], known[known >= 0])


@pytest.mark.parametrize("seed", range(12))
def test_small_cases_are_within_two_per_cent_of_the_integer_program(seed):
    rng, n, k = np.random.default_rng(seed), 24 + 3 * seed, 3 + seed % 4
    X, loads = rng.random((n, 2)) ** 2, rng.integers(1, 30, n).astype(float)
    lower, upper = 0.95 * loads.sum() / k * (seed % 2), (1.02 + 0.03 * (seed % 3)) * loads.sum() / k
    labels = fit(X, k, loads, min_load=lower, max_load=upper).labels_
    assert squares(X, labels) <= 1.02 * best_for_these_centres(
        distances(X, labels), loads, lower, upper
    )


def test_loads_that_fill_every_group_exactly_are_packed():
    rng = np.random.default_rng(0)
    loads = rng.permutation(np.tile([0.1, 0.2, 0.3, 0.7, 1.1, 0.6], 5))
    labels = fit(rng.random((30, 2)), 5, loads, max_load=3.0).labels_
    np.testing.assert_allclose(np.bincount(labels, loads), 3.0)


def test_load_crosses_between_towns_and_the_groups_stay_compact():
    loads = np.random.default_rng(0).uniform(0.5, 1.5, len(TOWNS))
    model = fit(TOWNS, 30, loads, max_load=1.02 * loads.sum() / 30)
    assert squares(TOWNS, model.labels_) < 2043
    np.testing.assert_array_equal(model.predict(TOWNS), model.labels_)


def test_predict_gives_most_labels_back_where_the_packed_rows_are_no_places():
    X = np.c_[TOWNS, 0.01 * np.random.default_rng(0).normal(size=(len(TOWNS), 2))]
    loads = np.random.default_rng(0).uniform(0.5, 1.5, len(X))
    model = fit(X, 30, loads, max_load=1.02 * loads.sum() / 30)
    # Packing swaps light and heavy rows across the boundaries, and `predict` sees no loads. So it
    # gives back 0.88 to 0.92 of the labels, by the seed.
    assert np.mean(model.predict(X) == model.labels_) > 0.85


def test_the_automatic_count_is_one_that_the_loads_allow():
    X, _ = datasets.make_blobs(300, centers=9 * np.eye(6), random_state=0)
    assert fit(X, "auto", np.ones(300), max_load=70).n_clusters_ == 6


def test_views_take_loads_and_are_saved_with_them(tmp_path):
    model = MultipleKernelClustering(3, max_load=[250, 250, 150.5], random_state=0)
    save(model.fit(MOONS, load=np.ones(600)), tmp_path / "model")
    opened = load(tmp_path / "model")
    assert list(opened.max_load) == [250, 250, 150.5]
    assert np.all(np.bincount(opened.labels_) <= opened.max_load)


FIVES = np.full(6, 5.0)


@pytest.mark.parametrize(
    ("loads", "parameters", "message"),
    [
        (FIVES, {"max_load": 14}, "add up to 30, but max_load leaves room for 28 in 2 clusters"),
        (FIVES, {"min_load": 16}, "asks for 32 over 2 clusters, but the loads add up to 30"),
        ([1, 1, 1, 1, 1, 9], {"max_load": 8}, "heaviest row has a load of 9, .* at most 8"),
        (FIVES, {"min_load": 9, "max_load": [30, 8]}, r"min_load \(9\) is above max_load \(8\)"),
        (FIVES, {"max_load": [14, 19]}, "No assignment .* found.* load of 15 where max_load is 14"),
        (FIVES, {"max_load": 15, "known_labels": [0, 0, 0, 0, -1, -1]}, "known rows .* load of 20"),
        (FIVES, {}, "without a limit"),
        (None, {"max_load": 3}, "need each row's load"),
        (FIVES[:5], {"max_load": 30}, r"shape \(5,\), but there are 6 rows"),
        ([1, 1, np.nan, 1, 1, 1], {"max_load": 30}, "is nan in row 2"),
        ([1, -1, 1, 1, 1, 1], {"max_load": 30}, "is -1 in row 1"),
        (list("abcdef"), {"max_load": 30}, "must hold numbers"),
        (FIVES, {"max_load": "30"}, "max_load must be a number"),
        (FIVES, {"max_load": [30] * 3}, "3 values for 2 clusters"),
    ],
)
def test_limits_that_cannot_be_met_say_why(loads, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(MOONS[:6], 2, loads, **parameters)


def test_loads_need_the_rows_in_memory():
    with pytest.raises(ValueError, match="in memory"):
        fit(da.from_array(MOONS), 2, np.ones(600), max_load=400)
