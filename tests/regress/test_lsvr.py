import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.svm import SVR
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import LocalSVR, MaxMarginWarning
from maxmargin.regress import tube
from maxmargin.regress.neighborhoods import average_neighbors

REPEATS = "A repeated row is its own neighbour, which a weighted row is not."


def make_series(seed, n=60, d=3, noise=1.0):
    rng = np.random.default_rng(seed)
    X = np.cumsum(rng.normal(size=(n, d)), axis=0)
    return X, X @ rng.normal(size=d) + noise * rng.standard_t(3, n) + 5


def members_of(X, kind, k):
    if kind == "nearest":
        return np.argsort(cdist(X, X))[:, : 2 * k + 1]
    before, after = (2 * k, 0) if kind == "causal" else (k, k)
    return [np.arange(max(i - before, 0), min(i + after + 1, len(X))) for i in range(len(X))]


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@parametrize_with_checks(
    [LocalSVR(), LocalSVR(kernel="rbf")],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": REPEATS for form in ("dense", "sparse")
    },
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.filterwarnings("ignore:The fit collapsed")
@settings(max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["nearest", "centered", "causal"]),
    st.sampled_from([0.0, 0.5, 2.0]),
    st.sampled_from([0.0, 0.3, 3.0]),
    st.sampled_from([0.0, 0.2]),
    st.sampled_from([3, 10]),
    st.booleans(),
)
@pytest.mark.slow
def test_the_objective_matches_the_slides_cone_program(seed, kind, epsilon, mu, alpha, d, is_wide):
    X, y = make_series(seed, d=d)
    weight = np.random.default_rng(seed).uniform(0.5, 2, len(y))
    roots = [(X[m] - X[m].mean(axis=0)) / len(m) ** 0.5 for m in members_of(X, kind, 2)]
    w, b = cp.Variable(d), cp.Variable()
    s = cp.hstack([cp.norm(root @ w) for root in roots])
    losses = cp.maximum(cp.abs(y - X @ w - b), epsilon * s) + mu * s
    objective = weight @ losses / weight.sum() + alpha / 2 * cp.sum_squares(w)
    optimum = cp.Problem(cp.Minimize(objective)).solve(cp.CLARABEL)
    model = LocalSVR(tube_scale=epsilon, flatness=mu, alpha=alpha, half_window=2, neighborhood=kind)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tube, "_MATRIX_UP_TO", 0 if is_wide else 1000)
        model.fit(X, y, weight)
    w.value, b.value = model.coef_, model.intercept_
    assert objective.value == pytest.approx(optimum, rel=1e-4)
    assert model.objective_ == pytest.approx(objective.value, rel=1e-7)
    np.testing.assert_allclose(model.tube_width_, epsilon * s.value, atol=1e-6)


def test_identity_covariances_give_the_svr():
    X, y = make_series(0, n=100)
    X, y = X - X.mean(axis=0), (y - y.mean()) / y.std()
    # Six weightless rows with an identity covariance are every row's neighbourhood.
    star = 3**0.5 * np.r_[np.eye(3), -np.eye(3)]
    average = sparse.csr_array(np.tile(np.r_[np.zeros(100), np.full(6, 1 / 6)], (106, 1)))
    shares, epsilon, flatness = np.r_[np.full(100, 0.01), np.zeros(6)], 0.3, 0.2
    problem = tube.TubeProblem(
        np.r_[X, star], np.r_[y, np.zeros(6)], shares, average, epsilon, flatness, 0.0
    )
    fit = tube.solve_tube(problem, 1e-8, 300)
    # The SVR with the same tube has the same optimality conditions at this C.
    norm, residuals = np.linalg.norm(fit.w), np.abs(y - X @ fit.w - fit.b)
    inside = [np.mean(residuals < epsilon * norm + room) for room in (-1e-5, 1e-5)]
    shares_inside = np.linspace(*inside, 41)
    distances = [
        np.abs(np.append(svr.coef_, svr.intercept_) - np.append(fit.w, fit.b)).max()
        for C in norm / (100 * (flatness + epsilon * shares_inside))
        for svr in [SVR(kernel="linear", C=C, epsilon=epsilon * norm, tol=1e-8).fit(X, y)]
    ]
    assert min(distances) < 1e-4


def test_a_causal_neighbourhood_never_reads_a_later_row():
    X, y = make_series(0)
    assert sparse.triu(average_neighbors(X, "causal", 3, 1), 1).nnz == 0
    weight, changed = np.r_[np.ones(40), np.zeros(20)], np.r_[X[:40], -X[40:]]
    a, b = (LocalSVR(neighborhood="causal", tol=1e-8).fit(rows, y, weight) for rows in (X, changed))
    np.testing.assert_allclose(a.tube_width_[:40], b.tube_width_[:40], atol=1e-6)
    np.testing.assert_allclose(a.coef_, b.coef_, atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "graph"])
def test_a_kernel_fits_a_sinc_with_no_tuning(kernel):
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(-4, 4, (400, 1)), np.linspace(-3.9, 3.9, 200)[:, None]
    model = LocalSVR(kernel=kernel, random_state=0).fit(
        x, np.sinc(x[:, 0]) + rng.normal(0, 0.1, 400)
    )
    assert model.score(grid, np.sinc(grid[:, 0])) > 0.97


@pytest.mark.parametrize(
    "form",
    [sparse.csr_array, lambda X: X + 1e9, lambda X: X * 1e-6, lambda X: np.c_[X, np.ones(60)]],
)
def test_the_form_and_units_of_the_input_do_not_matter(form):
    X, y = make_series(1)
    scaled = LocalSVR(tol=1e-7).fit(form(X), 1e6 * y + 1e9).predict(form(X))
    np.testing.assert_allclose(
        (scaled - 1e9) / 1e6, LocalSVR(tol=1e-7).fit(X, y).predict(X), atol=1e-3
    )


def test_exact_and_constant_targets_fit_without_a_warning():
    X, y = make_series(2, noise=0.0)
    assert LocalSVR(tube_scale=0).fit(X, y).score(X, y) > 0.9999
    np.testing.assert_allclose(LocalSVR().fit(X, np.full(60, 7.0)).predict(X), 7.0)


@pytest.mark.parametrize(
    ("options", "message"), [({"flatness": 20}, "collapsed"), ({"max_iter": 1}, "stopped short")]
)
def test_a_collapse_and_a_short_run_warn(options, message):
    with pytest.warns(MaxMarginWarning, match=message):
        LocalSVR(**options).fit(*make_series(0))


@pytest.mark.parametrize(
    "options", [{"tube_scale": -1}, {"neighborhood": "all"}, {"half_window": 0}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        LocalSVR(**options).fit(*make_series(0))
