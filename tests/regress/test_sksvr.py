import pickle

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, sparse
from sklearn.datasets import make_friedman1
from sklearn.metrics.pairwise import polynomial_kernel, rbf_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import MaxMarginWarning, SparseKernelSVR
from maxmargin.kernels.formulas import PolynomialKernel, RBFKernel, UserKernel
from maxmargin.optimize.cutting_plane.preimage import find_preimage

X, Y = make_friedman1(150, 5, noise=1.0, random_state=0)
SAMPLED = "Basis vectors start from sampled rows, and repeating a row changes that sample."


def exact_optimum(features, y, C, weight=None):
    shares = np.full(len(y), 1 / len(y)) if weight is None else weight / weight.sum()
    w, b = cp.Variable(features.shape[1]), cp.Variable()
    cost = cp.sum_squares(w) / 2 + C * shares @ cp.abs(y - features @ w - b)
    return cp.Problem(cp.Minimize(cost)).solve(cp.CLARABEL)


@parametrize_with_checks(
    [SparseKernelSVR(n_landmarks=20, tol=0.01), SparseKernelSVR(kernel="linear")],
    expected_failed_checks=lambda model: {
        f"check_sample_weight_equivalence_on_{form}_data": SAMPLED
        for form in ("dense", "sparse")
        if model.kernel == "rbf"
    },
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@settings(max_examples=25)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0.1, 30.0, 1e4]),
    st.sampled_from([1e-2, 1e-5]),
    st.booleans(),
)
def test_the_linear_objective_is_within_the_tolerance_of_cvxpy(seed, C, tol, is_sparse):
    rng = np.random.default_rng(seed)
    rows, weight = np.maximum(rng.normal(size=(80, 6)), 0), rng.uniform(0.1, 2, 80)
    y = np.round(rows @ rng.normal(size=6) + rng.normal(size=80)) + 50
    model = SparseKernelSVR(kernel="linear", C=C, tol=tol)
    model.fit(sparse.csr_array(rows) if is_sparse else rows, y, weight)
    loss = np.average(np.abs(y - model.predict(rows)), weights=weight)
    assert model.objective_ == pytest.approx(model.coef_ @ model.coef_ / 2 + C * loss)
    allowed = C * tol * np.average(np.abs(y - np.median(y)), weights=weight)
    assert -1e-6 * C <= model.objective_ - exact_optimum(rows, y, C, weight) <= allowed


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    ("kernel", "gram"),
    [
        ("rbf", rbf_kernel(X, gamma=1)),
        ("poly", polynomial_kernel(X, gamma=1)),
        (["rbf", "poly"], (rbf_kernel(X, gamma=1) + polynomial_kernel(X, gamma=1)) / 2),
        (lambda A, B: rbf_kernel(A, B, gamma=1), rbf_kernel(X, gamma=1)),
    ],
)
def test_kernel_objectives_are_within_three_percent_of_cvxpy(kernel, gram, container):
    values, vectors = np.linalg.eigh(gram)
    optimum = exact_optimum(vectors[:, values > 1e-9] * np.sqrt(values[values > 1e-9]), Y, 500)
    model = SparseKernelSVR(kernel=kernel, gamma=1, C=500, random_state=0).fit(container(X), Y)
    assert 1 - 1e-6 <= model.objective_ / optimum <= 1.03
    assert 500 * np.abs(Y - model.predict(X)).mean() < model.objective_


@pytest.mark.parametrize(
    "kernel",
    [RBFKernel(0.5, np.ones(5)), PolynomialKernel(0.5, 3, 1.0, np.ones(5)), UserKernel(rbf_kernel)],
)
def test_each_estimator_recovers_a_basis_vector_that_is_exact(kernel):
    total, weights = kernel.sum_over(X), np.random.default_rng(0).normal(size=len(X))
    slope = optimize.approx_fprime(X[0] + 0.1, lambda b: weights @ kernel(X, b[None])[:, 0])
    np.testing.assert_allclose(total(X[0] + 0.1, weights)[1], slope, atol=1e-4)
    found = find_preimage(kernel, lambda b: total(b, -2.0 * np.eye(len(X))[7]), X[7] + 0.2, 1.0)
    np.testing.assert_allclose(found, X[7], atol=1e-3)


def test_the_models_size_does_not_grow_with_the_rows():
    rows, y = make_friedman1(6000, 5, noise=1.0, random_state=1)
    small, large = (
        SparseKernelSVR(n_landmarks=40, tol=0.01, random_state=0).fit(rows[:n], y[:n])
        for n in (300, 6000)
    )
    assert len(pickle.dumps(large)) <= len(pickle.dumps(small)) + 100
    assert large.score(X, Y) > 0.9


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", ["rbf", "poly", ["linear", "rbf"]])
def test_a_fit_from_a_pilot_is_as_good_as_one_on_all_the_rows(kernel, container, monkeypatch):
    rows, y = make_friedman1(3000, 5, noise=1.0, random_state=1)
    weight = np.random.default_rng(0).integers(3, size=len(y))
    model = SparseKernelSVR(kernel=kernel, gamma=1, C=100, n_landmarks=40, random_state=0)
    plain = model.fit(container(rows), y, weight).objective_
    monkeypatch.setattr("maxmargin.optimize.cutting_plane.pilot._PILOT_ROWS", 1000)
    one, two = (
        model.set_params(n_jobs=n).fit(container(rows), y, weight).predict(X) for n in (1, 2)
    )
    assert model.objective_ == pytest.approx(plain, rel=0.02)
    assert np.array_equal(one, two)


def test_kernels_read_their_own_columns_by_name():
    frame, y = pd.DataFrame(X, columns=list("abcde")), np.sin(6 * X[:, 0]) + 3 * X[:, 1]
    model = SparseKernelSVR(kernel=["rbf", "linear"], views=[["a"], "b"], C=1e4, random_state=0)
    assert model.fit(frame, y).score(frame.assign(c=9.0, d=-9.0), y) > 0.99


@pytest.mark.parametrize("kernel", ["rbf", "poly", "linear"])
def test_units_and_offsets_do_not_matter(kernel):
    plain = SparseKernelSVR(kernel=kernel, random_state=0).fit(X, Y).predict(X)
    moved = SparseKernelSVR(kernel=kernel, random_state=0).fit(X * 1e3 + 1e9, Y * 1e-6)
    assert np.abs(moved.predict(X * 1e3 + 1e9) * 1e6 - plain).mean() < 0.03 * Y.std()


def test_a_short_run_warns():
    with pytest.warns(MaxMarginWarning, match="stopped short"):
        SparseKernelSVR(max_iter=2).fit(X, Y)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"kernel": "graph"}, "differentiable"),
        ({"kernel": ["rbf"] * 2, "views": [[0], [1], [2]]}, "2 for kernels, 3 for views"),
        ({"views": [[9]]}, r"view \[9\] must list columns"),
        ({"views": [["a"]]}, "must list columns"),
        ({"kernel_weights": [1, 2]}, "kernel_weights must be"),
    ],
)
def test_bad_settings_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        SparseKernelSVR(**options).fit(X, Y)
