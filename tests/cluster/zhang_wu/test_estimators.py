import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import SVRM3C, SVRMKC, SVRMMC, MaxMarginWarning
from maxmargin.cluster.constraints.bounds import resolve_bounds
from maxmargin.cluster.zhang_wu.labellings import RelaxationSettings, encode
from maxmargin.cluster.zhang_wu.relaxation import Relaxation
from maxmargin.optimize.cutting_plane.basis import LinearBasis

pytestmark = pytest.mark.filterwarnings("ignore:The relaxed labels", "ignore:The loop stopped")
QUICK = {"n_landmarks": 10, "max_iter": 2, "tol": 0.03}
COUNTED = "The balance bounds count rows, so a repeated row is not a weighted one."


def blobs(seed, sizes=(60, 60), distance=10.0):
    return datasets.make_blobs(
        list(sizes), centers=distance * np.eye(len(sizes)), random_state=seed
    )


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@parametrize_with_checks(
    [SVRMMC(**QUICK), SVRMKC(**QUICK), SVRM3C(**QUICK)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{form}_data": COUNTED for form in ("dense", "sparse")
    },
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("k", "n_kernels"), [(2, 1), (2, 2), (3, 1)])
@pytest.mark.parametrize("seed", range(3))
def test_the_level_methods_bounds_enclose_cvxpys_optimum_and_close_on_it(seed, k, n_kernels):
    rng, n, C = np.random.default_rng(seed), 30, 20.0
    parts, labellings = rng.normal(size=(n_kernels, n, 3)), list(rng.integers(k, size=(4, n)))
    mu, theta = cp.Variable(4, nonneg=True), cp.Variable(n_kernels, nonneg=True)
    mixed, cost = sum(mu[i] * encode(labels, k) for i, labels in enumerate(labellings)), 0
    for p in range(mixed.shape[1]):
        v = cp.Variable((n_kernels, 3))
        f = sum(parts[q] @ v[q] for q in range(n_kernels))
        f += cp.Variable() if k == 2 else cp.sum(mixed[:, p] - f) / n
        cost += sum(cp.quad_over_lin(v[q], theta[q]) for q in range(n_kernels)) / 2
        cost += C * cp.sum(cp.abs(mixed[:, p] - f)) / n
    optimum = cp.Problem(cp.Minimize(cost), [sum(mu) == 1, sum(theta) == 1]).solve(cp.CLARABEL)

    settings = RelaxationSettings(
        C, resolve_bounds(None, None, n, k), 0.0, 1e-12, 0.5, 1e-7, 60, True, False
    )
    bases = [LinearBasis(part, np.ones(n)) for part in parts]
    loop = Relaxation(bases, np.ones(n_kernels), np.full(n, 1 / n), settings, labellings)
    loop.descend()
    assert all(step.lower - 1e-5 <= optimum <= step.upper + 1e-5 for step in loop.history)
    assert loop.history[-1].upper - loop.history[-1].lower < 1e-3 * optimum


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("make", "sizes"),
    [(SVRMMC, (60, 60)), (SVRMMC, (110, 10)), (SVRMKC, (80, 40)), (SVRM3C, (40, 30, 20))],
)
def test_the_defaults_separate_distant_blobs(make, sizes, seed):
    X, y = blobs(seed, sizes)
    model = make(max_iter=30 if seed == 0 else 6, random_state=seed).fit(X)
    assert ari(y, model.labels_) == 1
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("k", [2, 3])
@pytest.mark.parametrize("seed", range(4))
def test_the_answer_is_never_worse_than_the_start_by_cvxpys_measure(seed, k):
    X, _ = blobs(seed, [20] * k, distance=3.0)
    start = (
        np.random.default_rng(seed).permutation(len(X)) % k
        if seed % 2
        else (X[:, 0] > 1) + (k - 2) * (X[:, 0] > 2)
    )

    def objective(labels, is_free=k == 2):
        targets = encode(labels, k)
        W, b = cp.Variable((k, targets.shape[1])), cp.Variable((1, targets.shape[1]))
        b = b if is_free else targets.mean(axis=0)[None] - X.mean(axis=0)[None] @ W
        loss = cp.sum(cp.abs(targets - X @ W - np.ones((len(X), 1)) @ b)) / len(X)
        return cp.Problem(cp.Minimize(cp.sum_squares(W) / 2 + 30 * loss)).solve(cp.CLARABEL)

    with pytest.warns(MaxMarginWarning):
        model = SVRM3C(k, kernel="linear", C=30, init=start, tol=1e-5, random_state=seed).fit(X)
    assert (
        objective(model.labels_, is_free=True) - 1e-4 <= model.objective_ <= objective(start) + 1e-3
    )
    assert model.objective_ == model.history_["best_objective"].min()


@pytest.mark.filterwarnings("ignore:The size bounds split")  # All rows tie, but for rounding.
def test_the_papers_setting_collapses_and_says_so():
    model = SVRMMC(kernel="linear", init="random", select="last", balance=0.1, random_state=0)
    with (
        pytest.warns(MaxMarginWarning, match="collapsed.*no better than chance"),
        pytest.warns(MaxMarginWarning, match="is constant"),
    ):
        history = model.fit(blobs(0)[0]).history_
    assert history["label_norm"][0] == 1
    assert history["label_norm"][-1] < 0.1
    assert history["upper"][-1] < 0.05 * history["upper"][0]
    assert np.all(np.diff(history["upper"]) <= 0)
    assert np.all(history["lower"] <= history["upper"] + 1e-6)


def test_a_short_run_says_where_more_steps_would_lead():
    with pytest.warns(MaxMarginWarning, match="stopped short.*collapse"):
        SVRMMC(max_iter=1, random_state=0).fit(blobs(0)[0])


def test_without_inherited_history_a_new_labelling_can_raise_the_bound():
    model = SVRMMC(kernel="linear", init="random", inherit=False, label_tol=0, random_state=0)
    assert np.diff(model.fit(blobs(0)[0]).history_["upper"]).max() > 0


def test_the_order_of_the_rows_does_not_leak_into_the_labellings():
    X, _ = blobs(0, (200, 200))
    settings = RelaxationSettings(
        1e-3, resolve_bounds(0.5, 0.5, 400, 2), 0.0, 1.0, 0.5, 1e-3, 3, True, False
    )
    start = np.arange(400) % 4 == 0  # The next labelling must split the other, tied, rows.
    loop = Relaxation(
        [LinearBasis(X, np.ones(400))],
        np.ones(1),
        np.full(400, 1 / 400),
        settings,
        [start.astype(int)],
    )
    loop.run()
    assert abs(np.corrcoef(loop.labellings[1], np.arange(400))[0, 1]) < 0.2


@pytest.mark.parametrize("sizes", [(400, 200), (300, 200, 100)])
def test_after_a_pilot_the_labels_are_still_those_that_predict_gives(sizes, monkeypatch):
    monkeypatch.setattr("maxmargin.optimize.cutting_plane.pilot._PILOT_ROWS", 200)
    X, y = blobs(0, sizes, distance=4.0)
    model = SVRM3C(len(sizes), n_landmarks=30, max_iter=4, random_state=0).fit(X)
    assert np.array_equal(model.predict(X), model.labels_)
    assert ari(y, model.labels_) > 0.95


def test_the_balance_holds():
    X, _ = blobs(0, (100, 20))
    assert (
        np.bincount(SVRMMC(balance=0.2, random_state=0).fit(sparse.csr_array(X)).labels_).min()
        >= 48
    )


def test_the_kernel_of_the_informative_columns_gets_the_weight():
    X, y = blobs(0)
    noise = 100 * np.random.default_rng(0).normal(size=(len(X), 2))
    model = SVRMKC(views=[[0, 1], slice(2, None)], init=y, random_state=0).fit(np.c_[X, noise])
    assert model.kernel_weights_[0] > 0.9


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"init": [0, 1]}, "a label for each"),
        ({"init": np.arange(120) < 10, "balance": 0.1}, "Raise balance"),
        ({"init": "kmeans"}, "init must be"),
        ({"balance": 30}, "balance must be"),
        ({"select": "first"}, "select must be"),
    ],
)
def test_bad_settings_name_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        SVRMMC(**options).fit(blobs(0)[0])
