import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse, spatial
from scipy.sparse import csgraph

from maxmargin import MaxMarginClustering, MaxMarginWarning, TableModel, load, save


def count_pieces(X, labels):
    """Count them on a Delaunay graph of the distinct places, without the library's own code."""
    X, firsts = np.unique(X, axis=0, return_index=True)
    corners, labels = spatial.Delaunay(X).simplices, labels[firsts]
    a, b = corners.ravel(), np.roll(corners, 1, axis=1).ravel()
    inside = labels[a] == labels[b]
    links = sparse.csr_array((np.ones(inside.sum()), (a[inside], b[inside])), (len(X),) * 2)
    return csgraph.connected_components(links, directed=False)[0]


def towns(seed, n_rows=150):
    rng = np.random.default_rng(seed)
    X = rng.random((6, 2))[rng.integers(6, size=n_rows)] + rng.normal(0, 0.08, (n_rows, 2))
    return X, rng.lognormal(0, 1.2, n_rows).clip(max=n_rows / 10) * (rng.random(n_rows) > 0.1)


def balanced(loads, k, room=0.05, **more):
    share = loads.sum() / k
    limits = {"min_load": (1 - room) * share, "max_load": (1 + room) * share}
    return MaxMarginClustering(k, **{"connected": True, "random_state": 0, **limits, **more})


@settings(max_examples=6)
@given(st.integers(0, 999), st.integers(2, 7), st.sampled_from([0.01, 0.1]), st.booleans())
@pytest.mark.slow
def test_limits_always_hold_and_a_plan_without_a_warning_is_connected(seed, k, room, has_depots):
    X, loads = towns(seed)
    model = balanced(loads, k, room, centers=X[:k] if has_depots else None)
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        labels = model.fit(X, load=loads).labels_
    assert np.abs(np.bincount(labels, loads) * k / loads.sum() - 1).max() <= room + 1e-9
    assert said or count_pieces(X, labels) == k
    assert np.array_equal(model.predict(X), labels)


@pytest.mark.parametrize("connected", [True, False])
def test_a_new_place_gets_the_group_of_the_nearest_fitted_one(connected, tmp_path):
    X, loads = towns(0)
    save(balanced(loads, 5, connected=connected).fit(X, load=loads), tmp_path / "m")
    model, new = load(tmp_path / "m"), np.random.default_rng(0).random((500, 2))
    assert np.array_equal(model.predict(new), model.labels_[spatial.KDTree(X).query(new)[1]])
    assert np.array_equal(model.cut(X, 5), model.labels_)


def test_points_on_a_line_give_runs():
    X = np.arange(40.0)[:, None] ** 1.5 * [1, 2]
    labels = MaxMarginClustering(4, max_size=10, connected=True, random_state=0).fit(X).labels_
    assert np.count_nonzero(np.diff(labels)) == 3


def test_limits_that_no_connected_plan_meets_hold_and_the_detached_rows_are_named():
    X, loads = np.c_[np.arange(6.0), np.zeros(6)], np.array([1, 1, 5, 5, 0.5, 0.5])
    with pytest.warns(MaxMarginWarning, match=r"detached from their groups: \d.*counted from 0"):
        labels = balanced(loads, 2, 0.0).fit(X, load=loads).labels_
    assert np.bincount(labels, loads).tolist() == [6.5, 6.5]


@pytest.mark.slow
def test_repeated_places_stay_together_unless_a_limit_parts_them():
    X = np.repeat(towns(0, 40)[0], 3, axis=0)
    labels = MaxMarginClustering(4, max_size=33, connected=True, random_state=0).fit(X).labels_
    assert np.array_equal(labels, np.repeat(labels[::3], 3))
    assert count_pieces(X, labels) == 4
    with pytest.warns(MaxMarginWarning, match="split identical"):
        labels = MaxMarginClustering(3, max_size=40, connected=True, random_state=0).fit(X).labels_
    assert np.bincount(labels).tolist() == [40] * 3


def test_the_date_line_and_a_far_island_change_nothing():
    X, loads = towns(1)
    X[:3] += 8
    plans = []
    for east in (0, 178):
        table = pd.DataFrame({"lat": 4 * X[:, 0], "lon": (4 * X[:, 1] + east + 180) % 360 - 180})
        plans.append(
            TableModel(balanced(loads, 4), geo=("lat", "lon")).fit(table, load=loads).labels_
        )
        assert count_pieces(X, plans[-1]) == 4
    assert pd.crosstab(*plans).max().sum() > 0.9 * len(X)


@pytest.mark.slow
def test_a_replan_moves_nothing_or_little_more_than_the_limits_ask():
    X, loads = towns(2, 400)
    before = balanced(loads, 5).fit(X, load=loads).labels_
    assert np.array_equal(
        balanced(loads, 5).fit(X, load=loads, previous_labels=before).labels_, before
    )
    loads = loads * np.where(before == 0, 1.25, 1.0)
    after = balanced(loads, 5).fit(X, load=loads, previous_labels=before).labels_
    shares = np.bincount(before, loads) / loads.sum()
    forced = max((shares - 0.21).clip(0).sum(), (0.19 - shares).clip(0).sum())
    assert 0 < forced <= loads @ (after != before) / loads.sum() < 2.5 * forced
    assert count_pieces(X, after) == 5


@pytest.mark.parametrize("seed", range(3))
def test_depots_with_capacities_come_near_to_the_exact_optimum(seed):
    rng = np.random.default_rng(seed)
    X, centres, loads = rng.random((30, 2)), rng.random((3, 2)), rng.integers(1, 20, 30)
    costs, most = (
        spatial.distance.cdist(X, centres, "sqeuclidean"),
        loads.sum() * np.array([0.2, 0.5, 0.35]),
    )
    rules = [(np.kron(np.eye(30), np.ones(3)), 1, 1), (np.kron(loads, np.eye(3)), 0, most)]
    best = optimize.milp(costs.ravel(), integrality=1, bounds=(0, 1), constraints=rules)
    model = MaxMarginClustering(centers=centres, max_load=most, random_state=0).fit(X, load=loads)
    assert (np.bincount(model.labels_, loads) <= most).all()
    assert costs[np.arange(30), model.labels_].sum() <= 1.02 * best.fun
    assert np.array_equal(model.cluster_centers_, centres)
    assert not np.shares_memory(model.cluster_centers_, centres)


@pytest.mark.parametrize("connected", [True, False])
def test_without_limits_each_row_goes_to_its_nearest_depot(connected):
    X, centres = towns(0)[0], np.array([[0.2, 0.2], [50, 50], [0.8, 0.6]])
    with pytest.warns(MaxMarginWarning, match="such as number 1, get no rows"):
        model = MaxMarginClustering(centers=centres, connected=connected).fit(X)
    assert np.array_equal(model.labels_, spatial.KDTree(centres).query(X)[1])


def test_known_labels_and_outliers_hold_in_connected_groups():
    X, known = np.r_[towns(3)[0], [[9, 9]]], np.full(151, -1)
    known[[X[:150, 0].argmin(), X[:150, 0].argmax()]] = 2, 0
    model = MaxMarginClustering(3, max_size=55, outliers=0.01, connected=True, random_state=0)
    labels = model.fit(X, known_labels=known).labels_
    assert np.array_equal(labels[known >= 0], known[known >= 0])
    assert labels[-1] == -1
    assert count_pieces(X[labels >= 0], labels[labels >= 0]) == 3


@pytest.mark.parametrize(
    ("parameters", "n_columns", "message"),
    [
        ({"connected": True}, 3, "two columns for a plane"),
        ({"connected": True}, 5, "two columns for a plane"),
        ({"connected": True, "kernel": "rbf"}, 2, "plain distances"),
        ({"centers": np.eye(3)}, 2, r"its shape is \(3, 3\)"),
        ({"centers": np.eye(3), "n_clusters": 4}, 3, r"\(4, 3\)"),
        ({"centers": [[0, np.nan], [1, 1]]}, 2, "NaN"),
    ],
)
def test_what_is_no_place_is_refused(parameters, n_columns, message):
    with pytest.raises(ValueError, match=message):
        MaxMarginClustering(**parameters).fit(np.random.default_rng(0).random((30, n_columns)))
