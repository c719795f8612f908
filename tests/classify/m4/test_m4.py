import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import MaxiMinMarginClassifier as M4
from maxmargin import MaxMarginWarning, MinimumErrorMPMClassifier, MPMClassifier
from maxmargin.classify.m4 import pair_features, pairs, screening
from maxmargin.classify.m4.hinge import HingeRows, HingeSettings, Iterate, solve_hinge

quiet = pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
seeds = st.integers(0, 10**6)


def make_classes(seed, n=80, d=4, distance=2.0):
    rng = np.random.default_rng(seed)
    y = (np.arange(n) % 5 < 2).astype(int)
    X = np.einsum("nd,nde->ne", rng.normal(size=(n, d)), rng.normal(size=(2, d, d))[y])
    return X * (1 + y[:, None]) / d**0.5 + distance * y[:, None] / d**0.5, y


def roots_of(X, y, shrinkage, weight=None, covariance="class"):
    weight, d = np.ones(len(y)) if weight is None else weight, X.shape[1]
    S = np.array([np.cov(X[y == c].T, aweights=weight[y == c], bias=True) for c in (0, 1)])
    S = (1 - shrinkage) * S + shrinkage * np.eye(d) * np.trace(S.sum(axis=0)) / (2 * d)
    S = {"class": S, "pooled": [S.mean(axis=0)] * 2, "identity": [np.eye(d)] * 2}[covariance]
    return np.linalg.cholesky(S).transpose(0, 2, 1)


def cone_program(X, y, roots, costs):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    penalty = cp.square(cp.norm(roots[0] @ w) + cp.norm(roots[1] @ w)) / 8
    loss = costs @ cp.pos(1 - cp.multiply(2 * y - 1, X @ w + b))
    return cp.Problem(cp.Minimize(penalty + loss)).solve(cp.CLARABEL), w.value, b.value


@quiet
@parametrize_with_checks([M4(), M4(kernel="rbf"), M4(kernel="graph", covariance="pooled")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@quiet
@settings(max_examples=80)
@given(
    seeds,
    st.sampled_from([0.003, 0.1, 10.0, 1000.0]),
    st.sampled_from([0.0, 0.3]),
    st.sampled_from(["class", "pooled", "identity"]),
    st.sampled_from([0.3, 2.0, 9.0]),
    st.booleans(),
)
@pytest.mark.slow
def test_the_objective_matches_the_cone_program(seed, C, shrinkage, covariance, distance, is_wide):
    X, y = make_classes(seed, distance=distance)
    weight = np.random.default_rng(seed).uniform(0.2, 3, len(y))
    optimum, *_ = cone_program(X, y, roots_of(X, y, shrinkage, weight, covariance), C * weight)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pair_features, "MATRIX_UP_TO", 0 if is_wide else 1000)
        patch.setattr(pair_features, "_MATRIX_CELLS", 0)
        model = M4(C=C, shrinkage=shrinkage, covariance=covariance).fit(X, y, weight)
    assert model.objective_[0] == pytest.approx(optimum, rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_the_hard_margin_matches_the_slides_bisection(seed):
    X, y = make_classes(seed, distance=14.0)
    roots, w, b, rho = roots_of(X, y, 0), cp.Variable(4), cp.Variable(), cp.Parameter(nonneg=True)
    room = cp.Variable()  # ρ is feasible if every row has room to spare.
    clear = [
        (2 * c - 1) * (X[y == c] @ w + b) >= rho * cp.norm(roots[c] @ w) + room for c in (0, 1)
    ]
    problem = cp.Problem(
        cp.Maximize(room), [*clear, (X[y == 1].mean(0) - X[y == 0].mean(0)) @ w == 1]
    )
    low, high = 0.0, 100.0
    for _ in range(34):
        rho.value = (low + high) / 2
        low, high = (rho.value, high) if problem.solve(cp.CLARABEL) >= 0 else (low, rho.value)
    model = M4(C=np.inf, shrinkage=0).fit(X, y)
    assert model.margin_[0] == pytest.approx(low, rel=1e-6)
    ours, theirs = np.append(model.coef_, model.intercept_), np.append(w.value, b.value)
    np.testing.assert_allclose(
        ours / np.linalg.norm(ours), theirs / np.linalg.norm(theirs), atol=1e-4
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
@pytest.mark.parametrize("C", [1e-4, 1.0])
def test_identity_covariances_give_the_svm(C, kernel):
    X, y = datasets.make_moons(100, noise=0.3, random_state=0)
    shared = {"C": C, "kernel": kernel, "gamma": 0.5, "coef0": 1.0}
    model, svm = M4(covariance="identity", **shared).fit(X, y), SVC(tol=1e-9, **shared).fit(X, y)
    np.testing.assert_allclose(model.decision_function(X), svm.decision_function(X), atol=1e-4)
    assert set(model.support_) == set(svm.support_)


def solve_for_means(means, covariances):
    """Return w, ρ and the boundary's b when each class's constraints are averaged."""
    rows = HingeRows(means, np.array([-1.0, 1.0]), np.ones(2))
    shrunk = np.vstack(covariances)
    start = Iterate(np.ones(means.shape[1]), 0.0, np.zeros(2))
    rule, _ = solve_hinge(rows, HingeSettings(shrunk, True, 1e-11, 200), start, 1.0)
    sigmas = np.sqrt(covariances @ rule.w @ rule.w)
    return rule.w, 2 / sigmas.sum(), rule.b + (sigmas[1] - sigmas[0]) / sigmas.sum()


def moments_of(X, y):
    groups = [X[y == 0], X[y == 1]]
    return np.array([g.mean(0) for g in groups]), np.array([np.cov(g.T, bias=True) for g in groups])


def test_averaged_constraints_give_the_mpm():
    X, y = make_classes(0)
    w, rho, b = solve_for_means(*moments_of(X, y))
    mpm = MPMClassifier(ridge=0).fit(X, y)
    np.testing.assert_allclose(rho**2 / (1 + rho**2), mpm.worst_case_accuracy_, atol=1e-8)
    np.testing.assert_allclose(X @ w + b, 2 * mpm.decision_function(X), atol=1e-5)


def test_averaged_constraints_and_pooled_covariances_give_fishers_discriminant():
    X, y = make_classes(1)
    means, covariances = moments_of(X, y)
    w, _, _ = solve_for_means(means, np.array([covariances.mean(axis=0)] * 2))
    fisher = LinearDiscriminantAnalysis(solver="lsqr", priors=[0.5, 0.5]).fit(X, y).coef_[0]
    np.testing.assert_allclose(w / np.linalg.norm(w), fisher / np.linalg.norm(fisher), atol=1e-6)


def test_averaged_constraints_with_weighted_margins_give_the_mempm():
    X, y = make_classes(2, distance=8.0)
    means, covariances = moments_of(X, y)
    mempm = MinimumErrorMPMClassifier(ridge=0).fit(X, y)
    squared_kappas = mempm.worst_case_accuracy_ / (1 - mempm.worst_case_accuracy_)
    w, rho, b = solve_for_means(means, covariances * squared_kappas[:, None, None])
    assert rho == pytest.approx(1, abs=1e-7)
    np.testing.assert_allclose(X @ w + b, 2 * mempm.decision_function(X), atol=1e-5)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array, lambda X: X + 1e9])
@pytest.mark.parametrize(("C", "distance"), [(0.01, 1.5), (100.0, 5.0), (np.inf, 25.0)])
def test_discarding_far_rows_does_not_change_the_answer(C, distance, container, monkeypatch):
    X, y = make_classes(3, n=9000, distance=distance)
    X, sizes, solve = container(X), [], screening.solve_hinge
    monkeypatch.setattr(
        screening,
        "solve_hinge",
        lambda rows, *rest: (sizes.append(len(rows.signs)), solve(rows, *rest))[1],
    )
    screened = M4(C=C, shrinkage=0.1, tol=1e-10).fit(X, y)
    assert max(sizes) < 4500
    monkeypatch.setattr(screening, "_ALL_UP_TO", np.inf)
    whole = M4(C=C, shrinkage=0.1, tol=1e-10).fit(X, y)
    assert screened.objective_ == pytest.approx(whole.objective_, rel=1e-6)
    np.testing.assert_allclose(screened.decision_function(X), whole.decision_function(X), atol=1e-3)
    assert len(np.setxor1d(screened.support_, whole.support_)) <= 1


@quiet
@pytest.mark.parametrize("covariance", ["class", "pooled", "identity"])
def test_compiled_pairs_give_the_rules_of_the_general_solver(covariance, monkeypatch):
    X, y = datasets.make_blobs(300, 4, centers=5, cluster_std=[1, 2, 3, 4, 5], random_state=0)
    X, y = np.vstack([X, X[y == 0]]), np.r_[y, np.full(60, 5)]  # Two classes have one mean.
    weight = np.r_[np.where(y[:300] == 0, 1.0, 1.0 + np.arange(300) % 3), np.ones(60)]
    general = M4(covariance=covariance, random_state=0).fit(X, y, weight)
    monkeypatch.setattr(pairs, "_COMPILED_FROM", 3)
    compiled = M4(covariance=covariance, random_state=0).fit(X, y, weight)
    assert compiled.objective_ == pytest.approx(general.objective_, rel=1e-7)
    assert compiled.coef_ == pytest.approx(general.coef_, abs=1e-4)
    assert compiled.intercept_ == pytest.approx(general.intercept_, abs=1e-3)


def test_the_move_towards_the_tighter_class_is_damped_by_the_slack():
    X, y = make_classes(5, distance=4.0)
    roots, model = roots_of(X, y, 0.2), M4(C=0.05, shrinkage=0.2).fit(X, y)
    optimum, w, b = cone_program(X, y, roots, np.full(len(y), 0.05))
    tight, wide = np.linalg.norm(roots @ w, axis=1)
    penalty = (tight + wide) ** 2 / 8
    move = 2 * penalty / (optimum + penalty) * (wide - tight) / (wide + tight)
    assert move > 0.02
    np.testing.assert_allclose(model.decision_function(X), X @ w + b + move, atol=1e-3)


@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly", "graph"])
def test_defaults_classify_digits(kernel):
    X, y = datasets.load_digits(n_class=4, return_X_y=True)
    model = M4(kernel=kernel, n_landmarks=100, random_state=0).fit(X[::2], y[::2])
    assert model.score(X[1::2], y[1::2]) > 0.97
    assert model.margin_.shape == (6,)


def test_wide_sparse_rows_fit():
    rng, y = np.random.default_rng(0), np.arange(300) % 2
    words = np.c_[
        rng.integers(200_000, size=(300, 20)), rng.integers(20, size=(300, 8)) + 20 * y[:, None]
    ]
    X = sparse.csr_array((np.ones(words.size), words.ravel(), np.arange(301) * 28))
    assert M4(tol=1e-4).fit(X[:200], y[:200]).score(X[200:], y[200:]) > 0.95


def test_class_weights_are_sample_weights_by_class():
    X, y = make_classes(4)
    by_row = M4(C=0.1, shrinkage=0.2).fit(X, y, np.where(y, 40 / 32, 40 / 48))
    for class_weight in ("balanced", {0: 40 / 48, 1: 40 / 32}):
        by_class = M4(C=0.1, shrinkage=0.2, class_weight=class_weight).fit(X, y)
        np.testing.assert_allclose(by_class.coef_, by_row.coef_, atol=1e-8)


def test_it_works_inside_a_pipeline_a_search_and_a_calibration():
    X, y = datasets.load_wine(return_X_y=True)
    search = GridSearchCV(M4(), {"shrinkage": [0.1, "auto"]}, cv=2)
    model = make_pipeline(StandardScaler(), CalibratedClassifierCV(search, cv=2)).fit(
        X[::2], y[::2]
    )
    assert model.predict_proba(X[1::2])[np.arange(89), y[1::2]].mean() > 0.7


@pytest.mark.parametrize("covariance", ["class", "identity"])
@pytest.mark.parametrize("n", [40, 5000])
@pytest.mark.parametrize("scale", [1e-6, 1e6])
def test_a_hard_margin_on_overlapping_classes_is_an_error(n, scale, covariance):
    X, y = make_classes(0, n=n, distance=1.0)
    with pytest.raises(ValueError, match="classes 0 and 1 are not separable"):
        M4(C=np.inf, covariance=covariance).fit(X * scale, y)


def test_a_collapse_and_a_short_run_warn():
    X, y = make_classes(0, n=400, distance=0.0)
    with pytest.warns(MaxMarginWarning, match="collapsed"):
        M4().fit(X[:, :1], np.arange(400) % 7 == 0)
    with pytest.warns(MaxMarginWarning, match="collapsed"):
        M4().fit(np.ones((6, 2)), [0, 1] * 3)
    with pytest.warns(MaxMarginWarning, match="stopped short"):
        M4(max_iter=2).fit(X, y)


@pytest.mark.parametrize(
    "options",
    [
        {"C": 0},
        {"shrinkage": 2},
        {"covariance": "full"},
        {"class_weight": {0: -1}},
        {"class_weight": "even"},
    ],
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        M4(**options).fit(*make_classes(0))
