import tracemalloc

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets
from sklearn.exceptions import NotFittedError
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import (
    BiasedMPMClassifier,
    MaxMarginWarning,
    MinimumErrorMPMClassifier,
    MPMClassifier,
)
from maxmargin.classify.minimax import training

quiet = pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
seeds = st.integers(0, 10**6)
STREAMING = [
    MPMClassifier,
    MinimumErrorMPMClassifier,
    lambda **options: BiasedMPMClassifier(bound="worst_case", min_specificity=0.6, **options),
]
X, Y = datasets.load_breast_cancer(return_X_y=True)


def random_moments(seed, d=4, distance=3.0):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(2, d + 2, d)) * np.exp(rng.normal(size=(2, 1, d)) / 2)
    return rng.normal(size=(2, d)) * distance, roots, roots.transpose(0, 2, 1) @ roots


def bound(kappa):
    return kappa**2 / (1 + kappa**2)


def minimise(cost, constraints):
    problem = cp.Problem(cp.Minimize(cost), constraints)
    return problem.solve(cp.CLARABEL)


def faults_of_the_checks(estimator):
    if sklearn.__version__.startswith("1.6.") and isinstance(estimator, BiasedMPMClassifier):
        reason = "it makes y binary by its first label, so the two fits get different targets"
        return {f"check_sample_weight_equivalence_on_{k}_data": reason for k in ("dense", "sparse")}
    return {}


@quiet
@parametrize_with_checks(
    [
        *(MPMClassifier(kernel=kernel) for kernel in ("linear", "rbf", "poly", "graph")),
        MinimumErrorMPMClassifier(),
        BiasedMPMClassifier(),
        BiasedMPMClassifier(kernel="rbf"),
    ],
    expected_failed_checks=faults_of_the_checks,
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@settings(max_examples=25)
@given(seeds)
def test_mpm_matches_the_cone_program(seed):
    means, roots, covariances = random_moments(seed)
    w = cp.Variable(4)
    total = minimise(
        cp.norm(roots[0] @ w) + cp.norm(roots[1] @ w), [(means[1] - means[0]) @ w == 1]
    )
    model = MPMClassifier.from_moments(means, covariances)
    np.testing.assert_allclose(model.worst_case_accuracy_, bound(1 / total), atol=1e-6)
    ours = np.linalg.norm(roots @ model.coef_[0], axis=1)
    assert ours.sum() == pytest.approx(total, rel=1e-6)
    np.testing.assert_allclose(model.decision_function(means), ours * [-1, 1] / total, atol=1e-6)


@settings(max_examples=25)
@given(seeds, st.floats(0.1, 0.95), st.sampled_from([0, 1]))
def test_bmpm_matches_the_cone_program(seed, share, positive):
    means, roots, covariances = random_moments(seed)
    gap = means[1] - means[0]
    kappa = share * np.sqrt(gap @ np.linalg.solve(covariances[1 - positive], gap))
    w = cp.Variable(4)  # The ratio of the slides, scaled so that its denominator is at most 1.
    best = -minimise(
        kappa * cp.norm(roots[1 - positive] @ w) - gap @ w, [cp.norm(roots[positive] @ w) <= 1]
    )
    model = BiasedMPMClassifier.from_moments(
        means, covariances, min_specificity=bound(kappa), pos_label=positive
    )
    found = model.worst_case_accuracy_[[positive, 1 - positive]]
    np.testing.assert_allclose(found, [bound(best), bound(kappa)], atol=1e-6)


@quiet
@settings(max_examples=100)
@given(seeds, st.floats(0.05, 0.95), st.sampled_from([0.5, 2.0, 6.0]))
def test_mempm_is_never_below_a_dense_sweep_and_its_rule_has_its_bound(seed, prior, distance):
    means, roots, covariances = random_moments(seed, distance=distance)
    priors, gap = np.array([1 - prior, prior]), means[1] - means[0]
    t = np.linspace(0, 1, 5001)[:, None]
    W = np.linalg.inv((1 - t[..., None]) * covariances[0] + t[..., None] * covariances[1]) @ gap
    sweep = bound(np.c_[1 - t, t] * np.linalg.norm(roots @ W.T, axis=1).T) @ priors
    model = MinimumErrorMPMClassifier.from_moments(means, covariances, priors=priors)
    assert model.worst_case_accuracy_ @ priors >= sweep.max() - 1e-8
    kappas = model.decision_function(means) / np.linalg.norm(roots @ model.coef_[0], axis=1)
    np.testing.assert_allclose(model.worst_case_accuracy_, bound(kappas), atol=1e-7)


@pytest.mark.parametrize(
    ("kernel", "gram"),
    [
        ("rbf", lambda A, B: rbf_kernel(A, B, gamma=0.8)),
        ("poly", lambda A, B: polynomial_kernel(A, B, gamma=0.8)),
    ],
)
def test_the_exact_kernel_matches_the_problem_written_from_the_gram_matrix(kernel, gram):
    rows, y = datasets.make_moons(40, noise=0.25, random_state=0)
    new, _ = datasets.make_moons(30, noise=0.25, random_state=1)
    K = gram(rows, rows)
    values, vectors = np.linalg.eigh(K)
    span = vectors[:, values > 1e-11]  # Clarabel fails on the null space of a polynomial's K.
    eta = span @ cp.Variable(span.shape[1])
    ridge = 0.01 * (K.diagonal().mean() - K.mean())
    penalty = (vectors * np.sqrt(ridge * np.maximum(values, 0))).T
    means = [K[y == c].mean(axis=0) for c in (0, 1)]
    sigmas = [cp.norm(np.r_[(K[y == c] - means[c]) / 20**0.5, penalty] @ eta) for c in (0, 1)]
    total = minimise(sum(sigmas), [(means[1] - means[0]) @ eta == 1])
    expected = (gram(new, rows) - means[0]) @ eta.value - sigmas[0].value / total
    model = MPMClassifier(kernel=kernel, gamma=0.8, ridge=0.01, n_landmarks=40).fit(rows, y)
    np.testing.assert_allclose(model.worst_case_accuracy_, bound(1 / total), atol=1e-6)
    np.testing.assert_allclose(model.decision_function(new), expected, atol=1e-4)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "graph", lambda A, B: rbf_kernel(A, B, 2.0)])
def test_every_kernel_separates_rings_with_no_tuning(kernel):
    rows, y = datasets.make_circles(600, noise=0.07, factor=0.5, random_state=0)
    model = MPMClassifier(kernel=kernel, random_state=0).fit(rows[:300], y[:300])
    assert model.score(rows[300:], y[300:]) >= 0.98
    assert not hasattr(model, "coef_")


def test_the_automatic_width_finds_a_fine_pattern():
    rows = np.random.default_rng(0).uniform(0, 6, size=(1500, 2))
    y = rows.astype(int).sum(axis=1) % 2
    model = MPMClassifier(kernel="rbf", n_landmarks=200, random_state=0).fit(rows[:1200], y[:1200])
    assert model.score(rows[1200:], y[1200:]) > 0.85


@quiet
@pytest.mark.parametrize("make", STREAMING)
def test_partial_fit_on_rows_sorted_by_class_gives_the_model_of_fit(make):
    weight, order = np.arange(len(Y)) % 3, np.argsort(Y)
    whole, streamed = make().fit(X, Y, weight), make()
    for step, rows in enumerate(np.array_split(order, 9)):
        streamed.partial_fit(X[rows], Y[rows], [0, 1], weight[rows])
        if step == 0:
            with pytest.raises(NotFittedError):
                streamed.predict(X)
    np.testing.assert_allclose(streamed.coef_, whole.coef_, rtol=1e-6)
    np.testing.assert_allclose(streamed.worst_case_accuracy_, whole.worst_case_accuracy_, 1e-6)


@pytest.mark.parametrize("kind", [MPMClassifier, MinimumErrorMPMClassifier])
def test_given_moments_give_the_model_of_their_rows(kind):
    groups = [X[Y == 1], X[Y == 0]]
    model = kind.from_moments(
        [g.mean(axis=0) for g in groups],
        [np.cov(g.T, bias=True) for g in groups],
        classes=[1, 0],
        counts=[len(g) for g in groups],
    )
    np.testing.assert_allclose(
        model.decision_function(X), kind().fit(X, Y).decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize("is_wide", [False, True])
@pytest.mark.parametrize(
    "form",
    [
        pd.DataFrame,
        sparse.csr_matrix,
        lambda X: X * np.logspace(-8, 8, 30),
        lambda X: X / X.std(axis=0) + 1e9,
        lambda X: sparse.csr_array(X / X.std(axis=0) + 1e9),
        lambda X: np.c_[X, np.full(len(X), 0.1)],
        lambda X: sparse.csr_array(np.c_[X, np.full(len(X), 0.1), np.zeros(len(X))]),
    ],
)
def test_units_offsets_constants_and_the_matrix_free_route_change_nothing(
    form, is_wide, monkeypatch
):
    expected = MPMClassifier().fit(X, Y)
    monkeypatch.setattr(training, "MATRIX_UP_TO", 0 if is_wide else 1000)
    model = MPMClassifier().fit(form(X), Y)
    np.testing.assert_allclose(
        model.decision_function(form(X)), expected.decision_function(X), atol=1e-4
    )
    np.testing.assert_allclose(model.tradeoff_curve(), expected.tradeoff_curve(), atol=1e-5)


def test_repeated_columns_fit_without_a_ridge():
    once, twice = (MPMClassifier(ridge=0).fit(rows, Y) for rows in (X, np.c_[X, X]))
    np.testing.assert_allclose(twice.worst_case_accuracy_, once.worst_case_accuracy_, atol=1e-7)


def test_wide_sparse_rows_fit_in_far_less_than_their_covariance():
    rng = np.random.default_rng(0)
    y = np.arange(600) % 3
    words = np.c_[
        rng.integers(50_000, size=(600, 20)), rng.integers(20, size=(600, 8)) + 20 * y[:, None]
    ]
    rows = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(601) * 28))
    tracemalloc.start()
    model = MPMClassifier().fit(rows[:450], y[:450])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.02 * 8 * 50_000**2
    assert model.score(rows[450:], y[450:]) > 0.95


@pytest.mark.parametrize("kind", [MPMClassifier, MinimumErrorMPMClassifier])
def test_many_classes_join_their_pairs(kind):
    rows, y = datasets.load_wine(return_X_y=True)
    model, errors = kind().fit(rows, y), np.zeros(3)
    for index, pair in enumerate([[0, 1], [0, 2], [1, 2]]):
        duel = kind().fit(rows[np.isin(y, pair)], y[np.isin(y, pair)])
        np.testing.assert_allclose(model.coef_[index], duel.coef_[0], rtol=1e-6)
        np.testing.assert_allclose(model.tradeoff_curve(pair), duel.tradeoff_curve(), atol=1e-9)
        errors[pair] += 1 - duel.worst_case_accuracy_
    np.testing.assert_allclose(model.worst_case_accuracy_, 1 - errors)
    recalls = [model.score(rows[y == c], y[y == c]) for c in range(3)]
    assert np.all(recalls >= model.worst_case_accuracy_)


def test_the_curve_of_one_column_is_a_straight_line_in_kappa():
    model = MPMClassifier.from_moments([[0.0], [6.0]], [[[1.0]], [[4.0]]], classes=["a", "b"])
    curve = model.tradeoff_curve()
    np.testing.assert_allclose(np.sqrt(curve / (1 - curve)) @ [1, 2], 6, rtol=1e-6)
    np.testing.assert_allclose(curve[[0, -1]], [[bound(6), 0], [0, bound(3)]], atol=1e-9)
    assert np.abs(np.diff(curve, axis=0)).max() < 0.02
    assert np.array_equal(model.tradeoff_curve(["b", "a"]), curve[::-1, ::-1])


def test_the_cross_fitted_figure_exposes_a_fit_to_noise_and_confirms_a_real_one():
    rng = np.random.default_rng(0)
    model = MPMClassifier(ridge=0, n_folds=5, random_state=0).fit(
        rng.normal(size=(80, 60)), np.arange(80) % 2
    )
    assert model.worst_case_accuracy_.min() > 0.6
    assert model.cross_fitted_worst_case_accuracy_.max() < 0.15
    y = np.arange(20_000) % 2
    model.fit(rng.normal(size=(20_000, 1)) + 4 * y[:, None], y)
    np.testing.assert_allclose(model.cross_fitted_worst_case_accuracy_, bound(2), atol=0.01)


def test_threads_do_not_change_a_kernel_model():
    rows, y = datasets.make_classification(9000, n_classes=3, n_informative=4, random_state=0)
    one, three = (
        MPMClassifier(kernel="rbf", n_landmarks=40, n_jobs=n, random_state=0).fit(rows, y)
        for n in (1, 3)
    )
    assert np.array_equal(one.decision_function(rows), three.decision_function(rows))


@pytest.mark.parametrize(
    ("model", "rows", "y", "message"),
    [
        (
            MPMClassifier(),
            [[-1], [1], [-2], [2]],
            [0, 0, 1, 1],
            "means of classes 0 and 1 are equal",
        ),
        (BiasedMPMClassifier(), [[1], [1], [1], [1]], [0, 0, 1, 1], "are equal"),
        (MPMClassifier(), [[0], [1], [5]], ["a", "a", "b"], "Class 'b' has one row"),
        (MinimumErrorMPMClassifier(), [[-1], [1], [0], [2]], [0, 0, 1, 1], "end of its range"),
        (
            MinimumErrorMPMClassifier(priors=[0.99, 0.01], ridge=0),
            [[-1], [1], [8], [8.2]],
            [0, 0, 1, 1],
            "larger class",
        ),
    ],
)
def test_degenerate_fits_warn(model, rows, y, message):
    with pytest.warns(MaxMarginWarning, match=message):
        model.fit(rows, y)
    assert np.isfinite(model.decision_function(rows)).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: MPMClassifier().fit(X, np.ones(len(X))), "only one class"),
        (lambda: MPMClassifier(ridge=-1).fit(X, Y), "ridge must be"),
        (lambda: MPMClassifier(n_folds=500).fit(X, Y), "one has 212"),
        (lambda: MinimumErrorMPMClassifier(priors=[1]).fit(X, Y), "priors must be"),
        (lambda: MPMClassifier().partial_fit(X, Y), "name all the classes"),
        (lambda: MPMClassifier().partial_fit(X, Y, [0, 2]), r"not among the classes: \[1\]"),
        (lambda: MPMClassifier.from_moments([[0], [1]], [[[1]], [[-1]]]), "class 1 is not"),
        (lambda: MPMClassifier.from_moments([[0], [1]], [1, 1]), "shape"),
        (
            lambda: MPMClassifier.from_moments([[0], [1]], np.ones((2, 1, 1)), kernel="rbf"),
            "linear",
        ),
        (lambda: MPMClassifier().fit(X, np.arange(len(X)) % 3).tradeoff_curve(), "Name two"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
