"""The paper's formulas, by their numbers there."""

import itertools

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.metrics.pairwise import rbf_kernel

from maxmargin import SVRM3C, SVRMKC, SVRMMC, MaxMarginWarning, load, save
from maxmargin.cluster.constraints.bounds import resolve_bounds
from maxmargin.cluster.zhang_wu.labellings import RelaxationSettings, most_violated
from maxmargin.cluster.zhang_wu.printed import PrintedLoop
from maxmargin.cluster.zhang_wu.printed_basis import make_estimator
from maxmargin.cluster.zhang_wu.printed_svr import export_printed, solve_printed
from maxmargin.kernels.base import LinearKernel
from maxmargin.kernels.formulas import RBFKernel

pytestmark = pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
N, C = 10, 5.0
X, SHARES = np.random.default_rng(0).random((N, 3)), np.full(N, 1 / N)
START = np.arange(N) % 2
RBF = RBFKernel(2.0, np.zeros(3))


def solved(objective, *constraints):
    return cp.Problem(objective, list(constraints)).solve(cp.CLARABEL)


def test_each_cut_and_each_dual_is_the_papers():
    y, f, C = 2.0 * START - 1, np.zeros(N), 200.0  # With a small C, the second cut is the first.
    estimator = make_estimator(X, RBF, SHARES)
    G = np.empty((N, 0))
    for n_cuts in range(1, 5):
        estimator.most = n_cuts
        fit = solve_printed(
            [estimator], y, SHARES, np.ones(1), C, -np.inf, np.random.default_rng(0)
        )
        (beta,), (b,) = fit.betas, fit.vectors
        G = np.column_stack([G, np.where(y - f >= 0, 1, -1) / N])  # (24)
        np.testing.assert_allclose(fit.duals, G @ fit.alpha, atol=1e-12)
        values = rbf_kernel(X, b, gamma=2.0)
        np.testing.assert_allclose(beta, (G * values).sum(axis=0))  # the nearest multiple of φ(b)
        alpha, gram = (
            cp.Variable(n_cuts, nonneg=True),
            rbf_kernel(b, gamma=2.0) * np.outer(beta, beta),
        )
        dual = alpha @ (G.T @ y) - cp.quad_form(alpha, cp.psd_wrap(gram)) / 2
        assert fit.objective == pytest.approx(solved(cp.Maximize(dual), sum(alpha) <= C))  # (26)
        f = values @ (fit.alpha * beta)  # (27)
        np.testing.assert_allclose(fit.predictions, f, atol=1e-12)


def test_each_step_of_the_loop_is_the_papers():
    bounds = resolve_bounds(4, 6, N, 2)
    settings = RelaxationSettings(C, bounds, 0.01, 5e-4, 0.5, 1e-8, 30, True, False)
    rng = np.random.default_rng(0)
    loop = PrintedLoop([make_estimator(X, LinearKernel(), SHARES)], SHARES, settings, [START], rng)
    feasible = np.array([y for y in itertools.product([-1, 1], repeat=N) if abs(sum(y)) <= 2])
    duals, optima, n_moves = [], [], 0
    for _ in range(4):
        Y, before = 2.0 * np.array(loop.labellings).T - 1, loop.mu
        loop.step()
        w = cp.Variable(3)
        optima.append(
            solved(cp.Minimize(cp.sum_squares(w) / 2 + C * cp.mean(cp.abs(Y @ before - X @ w))))
        )
        assert loop.history[-1].objective == pytest.approx(optima[-1], abs=1e-6)  # (6), (19)
        duals.append(loop.last.duals[:, 0])
        mu = cp.Variable(len(before), nonneg=True)
        h = cp.max(cp.hstack([u @ Y @ mu - u @ X @ X.T @ u / 2 for u in duals]))  # (10)
        lower = solved(cp.Minimize(h), sum(mu) == 1)
        found = loop.history[-1].lower, loop.history[-1].upper
        assert found == pytest.approx((lower, min(optima)), abs=1e-6)  # (20)
        solved(
            cp.Minimize(cp.sum_squares(mu - before)),
            sum(mu) == 1,
            h <= (lower + min(optima)) / 2 + 1e-6,
        )
        if min(optima) - lower > 1e-4:  # Once the bounds meet, rounding decides the level set.
            np.testing.assert_allclose(loop.mu, mu.value, atol=1e-3)  # the projection
            n_moves += np.abs(loop.mu - before).max() > 0.05
        labels = most_violated(loop.last.duals, bounds, rng)
        assert duals[-1] @ (2 * labels - 1) == pytest.approx((feasible @ duals[-1]).min())  # (16)
        loop.labellings.append(labels)
        loop.mu = np.append(loop.mu, 0.0)  # (17)
    assert n_moves >= 1


@pytest.mark.parametrize(
    "model",
    [
        SVRMMC(),
        SVRMMC(kernel="poly"),
        SVRMKC(views=[[0], [1, 2]]),
        SVRMKC(),
        SVRM3C(kernel="linear"),
        SVRM3C(),
    ],
)
def test_labels_are_the_signs_or_the_largest_scores_in_a_saved_model_too(model, tmp_path):
    rows = datasets.make_blobs(60, 3, random_state=0)[0]
    save(
        model.set_params(variant="paper", max_iter=4, n_landmarks=8, random_state=0).fit(rows),
        tmp_path / "m",
    )
    scores = load(tmp_path / "m").decision_function(rows)
    assert np.array_equal(scores.argmax(axis=1), model.labels_)
    assert np.ptp(scores) > 0


def test_there_is_no_intercept_and_the_objective_is_that_of_the_last_step():
    model = SVRMMC(kernel="linear", variant="paper", C=C, max_iter=3, random_state=0).fit(X)
    origin, *w = model.decision_function(np.vstack([np.zeros(3), np.eye(3)]))[:, 1]
    loss = np.abs(2 * model.labels_ - 1 - X @ w).mean()
    assert (origin, model.objective_) == (0, pytest.approx(np.dot(w, w) / 2 + C * loss))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("share", [0.1, 0.9])
@pytest.mark.parametrize("d", [12, 70])
def test_the_linear_regression_is_cvxpys_however_wide_or_empty_the_rows(d, share, container):
    rng = np.random.default_rng(0)
    rows = rng.random((60, d)) * (rng.random((60, d)) < share) * (np.arange(d) != 3)
    y, shares, w = rng.choice([-1.0, 1.0], 60), np.full(60, 1 / 60), cp.Variable(d)
    estimators = [make_estimator(container(rows), LinearKernel(), shares)]
    fit = solve_printed(estimators, y, shares, np.ones(1), 5.0, 1e-7, rng)
    optimum = solved(cp.Minimize(cp.sum_squares(w) / 2 + 5 * cp.mean(cp.abs(y - rows @ w))))
    assert fit.objective == pytest.approx(optimum, abs=1e-4)
    ((_, planes),) = export_printed(estimators, [fit], np.ones(1))
    np.testing.assert_allclose(planes[:, 0], w.value, atol=5e-3)


@pytest.mark.parametrize("seed", range(20))
def test_the_most_violated_of_two_clusters_is_the_best_of_all_labellings(seed):
    rng = np.random.default_rng(seed)
    duals, lower = rng.integers(-2, 3, (N, 1)) + rng.choice([-2.0, 0, 2]), rng.integers(1, 6, 2)
    every = np.array(list(itertools.product([0, 1], repeat=N)))
    allowed = every[(every.sum(axis=1) >= lower[1]) & (N - every.sum(axis=1) >= lower[0])]
    labels = most_violated(duals, resolve_bounds(lower.tolist(), None, N, 2), rng)
    assert (allowed == labels).all(axis=1).any()
    assert labels @ duals[:, 0] == (allowed @ duals).min()


def test_each_cluster_may_have_its_own_balance():
    rows = datasets.make_blobs([30, 20, 10], centers=10 * np.eye(3), random_state=0)[0]
    sizes = np.bincount(SVRM3C(balance=[0, 0.5, 0.5], max_iter=2, random_state=0).fit_predict(rows))
    assert (sizes[0], sorted(sizes[1:])) == (20, [10, 30])
    with pytest.raises(ValueError, match="each of the 3"):
        SVRM3C(balance=[0, 0.5]).fit(rows)


def test_a_plane_for_several_clusters_does_not_start_constant():
    rows = datasets.load_iris().data
    model = SVRM3C(kernel="linear", init="random", max_iter=1, random_state=0).fit(rows)
    assert len(np.unique(model.predict(rows))) == 3


def test_a_constant_model_gets_a_warning():
    with pytest.warns(MaxMarginWarning, match="is constant"):
        SVRMMC(kernel="linear", C=1e-12, init="random", max_iter=1, random_state=0).fit(X)
