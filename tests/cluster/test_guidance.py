"""The automatic choices, known labels and views."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, stats
from sklearn import datasets
from sklearn.cluster import KMeans
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import MaxMarginClustering, MaxMarginWarning, MultipleKernelClustering
from maxmargin.cluster.geometry.gaussian import fit_quadratic
from maxmargin.cluster.geometry.spectrum import find_spectrum


def blobs(sizes, apart=10.0, seed=0):
    return datasets.make_blobs(
        sizes, centers=apart / 2**0.5 * np.eye(len(sizes), 6), random_state=seed
    )


def first_of_each(y, classes, count=2):
    pins = np.full(len(y), -1)
    for label, c in classes.items():
        pins[np.flatnonzero(y == c)[:count]] = label
    return pins


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@parametrize_with_checks(
    [MultipleKernelClustering(), MultipleKernelClustering(kernels=["rbf", "linear"])]
)
@pytest.mark.slow
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_the_gaussian_scores_are_log_densities_of_the_shrunk_covariances():
    X, y = blobs([40, 80])
    own = np.array([np.cov(X[y == c].T, bias=True) for c in (0, 1)])
    common = own[0] / 3 + 2 * own[1] / 3
    common = 0.85 * common + 0.15 * np.trace(common) / 6 * np.eye(6)
    laws = [
        stats.multivariate_normal(X[y == c].mean(0), 0.7 * own[c] + 0.3 * common) for c in (0, 1)
    ]
    scores = fit_quadratic(X, np.full(120, 1 / 120), y, 2)(X)
    np.testing.assert_allclose(
        scores[:, 1] - scores[:, 0], laws[1].logpdf(X) - laws[0].logpdf(X) + np.log(2)
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_margin_step_closes_half_the_gap_from_k_means_to_the_best_rule(seed):
    """A tight cluster overlaps a wide one, so the best boundary is not midway or in a gap."""
    centres, spreads = 4 * np.eye(2, 6, -1), [0.7, 2.0]
    X, y = datasets.make_blobs([600, 600], centers=centres, cluster_std=spreads, random_state=seed)
    laws = [stats.multivariate_normal(c, s**2) for c, s in zip(centres, spreads, strict=True)]
    best = ari(y, laws[1].logpdf(X) > laws[0].logpdf(X))
    found = ari(y, MaxMarginClustering(random_state=seed).fit_predict(X))
    start = ari(y, KMeans(2, n_init=10, random_state=seed).fit_predict(X))
    assert found > (start + best) / 2 > start + 0.1


@pytest.mark.parametrize("seed", range(3))
def test_shapes_whose_noise_touches_are_told_apart(seed):
    moons = datasets.make_moons(3000, noise=0.1, random_state=seed)
    for X, y in (moons, datasets.make_circles(3000, noise=0.08, factor=0.5, random_state=seed)):
        assert ari(y, MaxMarginClustering(random_state=seed).fit_predict(X)) > 0.95


@pytest.mark.parametrize(("sizes", "length"), [([300] * 3, 12), ([700, 150, 50], 40)])
def test_documents_cluster_by_their_topics(sizes, length):
    rng, y = np.random.default_rng(0), np.repeat([0, 1, 2], sizes)
    topics = rng.gamma(1.0, size=(3, 3000)) ** 0.6 / np.arange(10, 3010)
    X = TfidfTransformer().fit_transform(rng.poisson(length * topics[y]))
    model = MaxMarginClustering(3, min_size=min(sizes), random_state=0).fit(X)
    assert ari(y, model.labels_) > 0.95
    assert np.bincount(model.labels_).min() >= min(sizes)
    np.testing.assert_array_equal(model.predict(X.toarray()), model.labels_)


@pytest.mark.parametrize("sizes", [[990, 10], [900, 100]])
def test_a_small_cluster_is_found_among_hundreds_of_columns(sizes):
    X, y = datasets.make_blobs(sizes, n_features=300, center_box=(-2, 2), random_state=0)
    assert ari(y, MaxMarginClustering(random_state=0).fit_predict(X)) == 1


def test_the_search_for_components_of_wide_rows_agrees_with_an_svd():
    rng = np.random.default_rng(0)
    X = 5 + rng.normal(size=(200, 4)) @ rng.normal(size=(4, 2500)) + rng.normal(size=(200, 2500))
    found = find_spectrum(X, np.full(200, 1 / 200), 4, 0)
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False)[:4] ** 2 / 200
    np.testing.assert_allclose(found.values, expected, rtol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_count_whose_evidence_is_lower_than_a_coarser_ones_is_found(seed):
    X, _ = datasets.make_blobs(900, centers=[[0, 0], [8.5, 0], [0, 40]], random_state=seed)
    assert MaxMarginClustering("auto", random_state=seed).fit(X).n_clusters_ == 3


def test_the_margin_step_improves_on_the_graph_alone():
    X, y = datasets.load_iris(return_X_y=True)
    models = (MaxMarginClustering(3, kernel=name, random_state=0) for name in ("auto", "graph"))
    auto, graph = (model.fit_predict(X / np.ptp(X, axis=0)) for model in models)
    assert ari(y, auto) > max(0.88, ari(y, graph) + 0.1)


def test_bounds_that_move_many_rows_move_the_nearest():
    """The wide cluster must grow, which a Gaussian would do on every side of the tight one."""
    X, y = datasets.make_blobs(
        [300, 900], centers=[[0, 0], [8, 0]], cluster_std=[2, 0.7], random_state=0
    )
    labels = MaxMarginClustering(min_size=600, random_state=0).fit_predict(X)
    moved = (y == 1) & (labels == np.bincount(labels[y == 0]).argmax())
    assert np.mean(X[moved, 0] < 8) > 0.95


def test_gaussians_that_drift_to_core_against_tails_are_not_kept():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    assert ari(y, MaxMarginClustering(random_state=0).fit_predict(X / np.ptp(X, axis=0))) > 0.7


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("sizes", [[1980, 20], [4950, 50], [990, 990, 20]])
def test_a_distant_cluster_of_one_percent_is_found(sizes, seed):
    X, y = blobs(sizes, seed=seed)
    assert ari(y, MaxMarginClustering(len(sizes), random_state=seed).fit_predict(X)) > 0.99


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_a_stray_category_does_not_become_the_clusters(container):
    X, y = blobs([300] * 3, apart=6.0)
    X = np.c_[X / np.ptp(X, axis=0), np.eye(12)[np.random.default_rng(0).integers(12, size=900)]]
    assert ari(y, MaxMarginClustering(3, random_state=0).fit_predict(container(X))) > 0.95


@pytest.mark.parametrize("kernel", ["auto", "graph", "rbf", "linear"])
def test_known_rows_number_their_clusters_and_the_others_are_still_found(kernel):
    X, y = blobs([100, 150, 50, 80])
    model = MaxMarginClustering(4, kernel=kernel, random_state=0)
    labels = model.fit_predict(X, known_labels=first_of_each(y, {3: 1, 0: 2}))
    assert ari(y, labels) == 1
    assert (labels[y == 1][0], labels[y == 2][0]) == (3, 0)
    assert np.array_equal(model.predict(X), labels)


def test_known_rows_steer_to_a_grouping_that_is_not_the_obvious_one():
    X, y = datasets.make_blobs(400, centers=[[0, 0], [0, 8], [20, 0], [20, 8]], random_state=0)
    pins = first_of_each(y, {0: 0, 1: 1, 2: 2, 3: 3}, count=3)
    labels = MaxMarginClustering(random_state=0).fit_predict(
        X, known_labels=np.where(pins < 0, -1, pins % 2)
    )
    assert np.mean(labels == y % 2) > 0.99


def test_one_known_row_of_each_moon_and_a_few_among_many_rows_suffice():
    X, y = datasets.make_moons(40_000, noise=0.05, random_state=0)
    model = MaxMarginClustering(n_landmarks=300, random_state=0)
    assert np.mean(model.fit_predict(X, known_labels=first_of_each(y, {0: 1, 1: 0}, 1)) != y) > 0.99


@settings(max_examples=20)
@given(st.integers(0, 10**6), st.sampled_from([0.02, 0.5, 1.0]), st.sampled_from([60, 1500]))
@pytest.mark.slow
def test_any_pins_and_bounds_hold_together(seed, share, n):
    X, _ = blobs([n // 6, n // 3, n // 2], apart=4.0, seed=seed)
    pins = np.where(np.random.default_rng(seed).random(n) < share, np.arange(n) % 3, -1)
    model = MaxMarginClustering(3, min_size=0.32, n_landmarks=50, random_state=seed).fit(
        X, known_labels=pins
    )
    assert np.array_equal(model.labels_[pins >= 0], pins[pins >= 0])
    assert np.array_equal(model.predict(X)[pins < 0], model.labels_[pins < 0])
    assert np.bincount(model.labels_).min() >= 0.32 * n


@pytest.mark.parametrize("k", [2, 3, 6])
def test_the_planted_count_has_the_best_evidence(k):
    X, y = blobs(list(range(60, 60 + 15 * k, 15)))
    model = MaxMarginClustering("auto", random_state=0).fit(X)
    assert model.n_clusters_ == k
    assert max(model.evidence_, key=model.evidence_.get) == k
    assert set(range(2, 13)) <= set(model.evidence_)
    assert ari(y, model.labels_) == 1


def test_clusters_along_one_line_are_counted():
    x = np.random.default_rng(0).normal(size=240) + 9 * (np.arange(240) % 3)
    assert MaxMarginClustering("auto", random_state=0).fit(x[:, None]).n_clusters_ == 3


def test_the_count_respects_bounds_and_known_labels():
    X, y = blobs([100] * 4)
    assert max(MaxMarginClustering("auto", min_size=0.3, random_state=0).fit(X).evidence_) == 3
    model = MaxMarginClustering("auto", random_state=0).fit(
        X, known_labels=first_of_each(y, {2: 0})
    )
    assert (min(model.evidence_), model.n_clusters_) == (3, 4)


@pytest.mark.parametrize("law", ["normal", "random", "coins", "constant"])
def test_data_without_clusters_says_so(law):
    rng = np.random.default_rng(0)
    X = (
        getattr(rng, law)(size=(500, 4))
        if hasattr(rng, law)
        else rng.integers(1 + (law == "coins"), size=(500, 6))
    )
    with pytest.warns(MaxMarginWarning, match="no clusters"):
        assert not MaxMarginClustering("auto", random_state=0).fit_predict(X).any()


@pytest.mark.parametrize("kernel", ["auto", "rbf"])
@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_noise_views_get_no_weight_whatever_their_scale(scale, kernel):
    (X, y), rng = blobs([150, 150], apart=7.0), np.random.default_rng(1)
    noise = np.c_[rng.integers(2, size=300), rng.normal(size=(300, 3)), rng.random((300, 2))]
    frame = pd.DataFrame(np.c_[X, scale * noise], columns=list("abcdefCNOPUV"))
    model = MultipleKernelClustering(
        views=[list("abcdef"), "C", list("NOP"), list("UV")], kernel=kernel, random_state=0
    )
    assert ari(y, model.fit_predict(frame)) > 0.98
    assert model.kernel_weights_[0] > 0.95
    assert np.array_equal(model.predict(frame), model.labels_)


def test_views_that_each_tell_half_of_the_story_are_joined():
    X, y = datasets.make_blobs(600, centers=[[0, 0], [0, 10], [10, 0], [10, 10]], random_state=0)
    model = MultipleKernelClustering(4, views=[[0], [1]], random_state=0).fit(X * [1, 1000])
    assert ari(y, model.labels_) == 1


def test_the_kernel_that_suits_the_shape_gets_the_weight():
    X, y = datasets.make_circles(500, noise=0.05, factor=0.5, random_state=0)
    model = MultipleKernelClustering(kernels=["linear", "graph"], random_state=0).fit(X)
    assert model.kernel_weights_[1] > 0.8
    assert ari(y, model.labels_) == 1


@pytest.mark.parametrize(
    ("options", "known", "message"),
    [
        ({}, [0, 1], "shape"),
        ({}, [2] + [-1] * 19, "from 0 to 1"),
        ({}, ["a"] * 20, "whole numbers"),
        ({}, [0] * 20, "known_labels puts"),
        ({"max_size": 12}, [0] * 13 + [-1] * 7, "known_labels puts"),
        ({"n_clusters": "auto", "min_size": [1, 2]}, None, "single values"),
    ],
)
def test_bad_guidance_names_its_cause(options, known, message):
    with pytest.raises(ValueError, match=message):
        MaxMarginClustering(**options).fit(blobs([10, 10])[0], known_labels=known)
