import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.datasets import make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import silhouette_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import MaxMarginClustering, MaxMarginWarning

KERNELS = ["auto", "graph", "rbf", "poly", "linear"]
BLOBS, TRUTH = datasets.make_blobs([60, 120, 240], centers=8 * np.eye(3), random_state=0)


def fit(X, k=3, sample_weight=None, **parameters):
    model = MaxMarginClustering(k, **{"random_state": 0, **parameters})
    return model.fit(X, sample_weight=sample_weight)


@parametrize_with_checks([MaxMarginClustering(kernel=kernel) for kernel in KERNELS])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n", [300, 1500])
@pytest.mark.parametrize("seed", range(3))
def test_defaults_solve_moons_circles_and_stretched_blobs(seed, n):
    blobs, truth = datasets.make_blobs(n, random_state=170)
    for X, y in [
        datasets.make_moons(n, noise=0.05, random_state=seed),
        datasets.make_circles(n, noise=0.05, factor=0.5, random_state=seed),
        (blobs @ [[0.6, -0.6], [-0.4, 0.8]], truth),
    ]:
        assert ari(y, fit(X, y.max() + 1, random_state=seed).labels_) >= 0.95


def test_digits_are_clustered_better_than_by_k_means():
    X, y = datasets.load_digits(return_X_y=True)
    peer = KMeans(10, n_init=10, random_state=0).fit_predict(X)
    assert ari(y, fit(X, 10).labels_) > ari(y, peer) + 0.05


@pytest.mark.parametrize("kernel", [*KERNELS, lambda A, B: rbf_kernel(A, B, 0.05)])
def test_every_kernel_numbers_clusters_from_the_largest(kernel):
    assert np.array_equal(fit(BLOBS, kernel=kernel).labels_, 2 - TRUTH)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        pl.DataFrame,
        sparse.csr_matrix,
        sparse.coo_array,
        np.asfortranarray,
        np.float32,
        lambda X: X + 1e9,
        lambda X: sparse.csr_array(X + 1e9),
        lambda X: X * 1e-30,
        lambda X: np.c_[X, X, np.ones(len(X))],
        lambda X: np.c_[X, np.zeros((len(X), 2100))],
    ],
)
def test_the_form_of_the_input_does_not_matter(form, kernel):
    model = fit(form(BLOBS), kernel=kernel)
    assert np.array_equal(model.labels_, 2 - TRUTH)
    assert np.array_equal(model.predict(form(BLOBS)), model.labels_)


@pytest.mark.parametrize("kernel", KERNELS)
def test_very_wide_sparse_rows_stay_sparse(kernel):
    X = sparse.hstack([sparse.csr_array(BLOBS), sparse.csr_array((len(BLOBS), 20_000))])
    assert ari(TRUTH, fit(X, kernel=kernel).labels_) == 1


@settings(max_examples=25)
@given(st.integers(0, 10**6), st.integers(2, 6), st.sampled_from(KERNELS), st.floats(0.5, 1))
def test_bounds_hold_and_predict_gives_the_labels(seed, k, kernel, tightness):
    low, high = int(len(BLOBS) / k * tightness), int(len(BLOBS) / k / tightness) + 1
    model = fit(BLOBS, k, kernel=kernel, min_size=low, max_size=high, random_state=seed)
    sizes = np.bincount(model.labels_, minlength=k)
    assert low <= sizes.min() <= sizes.max() <= high
    assert np.array_equal(model.predict(BLOBS), model.labels_)
    assert np.array_equal(model.decision_function(BLOBS).argmax(axis=1), model.labels_)
    assert [model.predict(row[None])[0] for row in BLOBS[:5]] == model.labels_[:5].tolist()


def test_bounds_for_each_cluster_are_matched_by_size_rank():
    model = fit(BLOBS, min_size=[100, 50, 200], max_size=[130, 70, 250])
    assert np.array_equal(model.labels_, np.array([1, 0, 2])[TRUTH])


def test_bounds_move_the_rows_nearest_to_the_cluster_that_needs_them():
    x = np.r_[np.linspace(0, 1, 300), np.linspace(10, 11, 100)]
    assert fit(x[:, None], 2, min_size=150).labels_.tolist() == [0] * 250 + [1] * 150


def test_a_large_bounded_fit_is_the_same_on_any_number_of_threads():
    X, _ = datasets.make_blobs(30_000, 4, centers=4, cluster_std=3.0, random_state=0)
    one, three = (fit(X.astype("f4"), max_size=0.34, n_jobs=n_jobs) for n_jobs in (1, 3))
    assert np.bincount(one.labels_).max() == 10_200
    assert np.array_equal(one.decision_function(X), three.decision_function(X))
    assert np.array_equal(one.predict(X.astype("f4")), three.labels_)


def test_identical_rows_stay_together_where_the_bounds_allow():
    X = np.repeat([0.0, 5.0, 6.0], [10, 20, 30])[:, None]
    assert ari(fit(X, 2, min_size=15).labels_, X[:, 0] > 5) == 1


def test_identical_rows_that_must_split_give_a_warning_at_the_callers_line():
    X = np.repeat([0.0, 5.0], [10, 30])[:, None]
    with pytest.warns(MaxMarginWarning, match="split identical") as caught:
        assert np.bincount(fit(X, 2, min_size=20).labels_).tolist() == [20, 20]
    assert caught[0].filename == __file__


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("k", [1, 2, 5, 30])
def test_as_many_clusters_as_distinct_rows(k, kernel):
    groups = np.arange(3 * k) % k
    assert ari(groups, fit(BLOBS[groups], k, kernel=kernel).labels_) == 1


def test_rows_of_no_weight_shape_nothing():
    X = np.r_[BLOBS, np.full((50, 3), 1e3)]
    model = fit(X, sample_weight=np.r_[np.ones(len(BLOBS)), np.zeros(50)])
    assert ari(TRUTH, model.labels_[: len(BLOBS)]) == 1


def test_weights_move_the_boundary():
    x = np.linspace(0, 1, 200)[:, None]
    labels = fit(x, 2, np.exp(-10 * x[:, 0]), kernel="linear").labels_
    assert np.flatnonzero(np.diff(labels)).item() < 50


def test_a_pickled_model_predicts_the_same():
    model = fit(BLOBS)
    assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(BLOBS), model.labels_)


@pytest.mark.parametrize(
    ("X", "parameters", "message"),
    [
        (pd.DataFrame({"a": [1, 2, 3], "b": [1, None, 3]}), {}, "NaN, first in row 1, column 'b'"),
        (sparse.csr_array([[0, 1], [0, 0], [0, np.inf]]), {}, "infinity, first in row 2, column 1"),
        (BLOBS * 1e200, {}, "too large"),
        (BLOBS[[0, 1, 0, 1]], {}, "3 clusters of 2 distinct rows"),
        (BLOBS[:2], {}, "3 clusters of 2 rows"),
        (BLOBS, {"min_size": 0.5}, "cannot be met"),
        (BLOBS, {"k": 0}, "n_clusters must be"),
        (BLOBS, {"kernel": "sigmoid"}, "kernel must be"),
        (BLOBS, {"gamma": -1}, "gamma must be"),
        (BLOBS, {"n_landmarks": 0.5}, "n_landmarks must be"),
        (BLOBS, {"n_jobs": 0}, "n_jobs must be"),
        (BLOBS, {"sample_weight": -np.ones(len(BLOBS))}, "negative"),
    ],
)
def test_bad_input_names_its_cause(X, parameters, message):
    with pytest.raises(ValueError, match=message):
        fit(X, **parameters)


def test_progress_is_shown_only_on_request(capsys):
    fit(BLOBS)
    assert capsys.readouterr() == ("", "")
    fit(BLOBS, verbose=True)
    assert "Assigning rows" in capsys.readouterr().err


def test_import_is_lazy_and_a_small_fit_does_not_load_the_compiler():
    script = """
import sys, maxmargin
assert "numpy" not in sys.modules
from sklearn.datasets import load_iris
maxmargin.MaxMarginClustering(3, min_size=50, random_state=0).fit(load_iris().data)
print("numba" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"


def test_transform_is_least_at_the_predicted_cluster_and_has_names():
    X, _ = make_moons(300, noise=0.05, random_state=0)
    model = MaxMarginClustering(random_state=0).set_output(transform="pandas")
    lags = model.fit_transform(X)
    assert list(lags) == ["maxmarginclustering0", "maxmarginclustering1"]
    assert np.array_equal(lags.to_numpy().argmin(axis=1), model.labels_)
    assert (lags.min(axis=1) == 0).all()


def test_score_is_the_silhouette_and_lets_a_search_choose_the_count():
    X, _ = make_blobs(400, centers=10 * np.eye(4), random_state=0)
    search = GridSearchCV(MaxMarginClustering(random_state=0), {"n_clusters": [1, 2, 4, 8]}, cv=2)
    assert search.fit(X).best_params_ == {"n_clusters": 4}
    assert search.score(X) == pytest.approx(silhouette_score(X, search.predict(X)))
