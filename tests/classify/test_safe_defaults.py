import numpy as np
import pytest
from scipy import sparse
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.svm import SVC

from maxmargin import (
    BiasedMPMClassifier,
    MaxMarginWarning,
    MinimumErrorMPMClassifier,
    MPMClassifier,
)
from maxmargin import MaxiMinMarginClassifier as M4
from maxmargin.classify.minimax import training

ALL = [MPMClassifier, BiasedMPMClassifier, MinimumErrorMPMClassifier, M4]


def make_classes(seed, sizes, distance, d=5):
    y = np.repeat([0, 1], sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), d))
    return X + distance * y[:, None] / d**0.5, y


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize("row", [0, -1])
def test_a_flag_that_one_row_has_hardly_moves_a_prediction(estimator, row):
    X, y = make_classes(0, (1500, 1500), 2.5)
    flag = np.zeros(len(y))
    flag[row] = 1
    model = estimator(random_state=0).fit(np.c_[X, flag], y)
    unset, is_set = (model.predict(np.c_[X, np.full(len(y), value)]) for value in (0, 1))
    assert np.mean(unset != is_set) < 0.07


@pytest.mark.parametrize("estimator", ALL)
def test_a_category_of_one_row_does_not_act_through_the_absence_of_the_others(estimator):
    X, y = make_classes(0, (1500, 1500), 2.5)
    levels = np.eye(4)[
        np.where(np.arange(3000) == np.argmin(X.sum(axis=1)), 3, np.arange(3000) % 3)
    ]
    model = estimator(random_state=0).fit(np.c_[X, levels], y)
    blank = model.predict(np.c_[X, np.eye(4)[[3] * 3000]])
    assert blank.mean() == pytest.approx(model.predict(np.c_[X, levels]).mean(), abs=0.07)


def test_a_small_category_that_is_real_keeps_its_effect():
    X, y = make_classes(0, (1000, 1000), 1.5)
    flag = np.arange(2000) >= 1960
    X[flag] -= 1.5 / 5**0.5  # Only the flag shows the class of these rows.
    assert MPMClassifier().fit(np.c_[X, flag], y).predict(np.c_[X, flag])[flag].mean() > 0.75


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_m4_finds_a_class_of_one_in_a_thousand(kernel):
    (X, y), (new, truth) = make_classes(0, (20_000, 20), 4.5), make_classes(1, (20_000, 2000), 4.5)
    models = M4(kernel=kernel, n_landmarks=60, random_state=0), SVC(kernel=kernel)
    ours, theirs = (model.fit(X, y).predict(new) for model in models)
    assert ours[truth == 1].mean() > 0.8 * theirs[truth == 1].mean() > 0.3
    assert ours[truth == 0].mean() < 1e-3


@pytest.mark.parametrize("value", [1e4, 1e9])
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_one_wild_cell_changes_neither_m4s_settings_nor_its_accuracy(kernel, value):
    X, y = make_classes(0, (500, 500), 6)
    wild = X.copy()
    wild[3, 2] = value
    clean, model = (M4(kernel=kernel, n_landmarks=60, random_state=0).fit(A, y) for A in (X, wild))
    np.testing.assert_allclose(model.C_, clean.C_, rtol=0.2)
    assert model.shrinkage_ == pytest.approx(clean.shrinkage_, abs=0.1)
    assert model.score(X, y) > 0.99


def test_one_wild_cell_does_not_set_the_width_of_a_minimax_kernel():
    X, y = make_classes(0, (300, 300), 6)
    X[3, 2] = 1e9
    assert MPMClassifier(kernel="rbf", n_landmarks=60, random_state=0).fit(X, y).score(X, y) > 0.99


@pytest.mark.parametrize(
    "model",
    [M4(), M4(kernel="rbf"), BiasedMPMClassifier(min_specificity=0.9999)],
    ids=repr,
)
def test_a_fit_that_gives_every_row_one_class_warns(model):
    X, y = make_classes(3, (600, 12), 0.0, d=2)
    with pytest.warns(MaxMarginWarning, match="one class|same class"):
        model.set_params(random_state=0).fit(X, y)
    assert not model.predict(X).any()


def test_hundreds_of_categories_fit_as_well_as_in_logistic_regression():
    rng = np.random.default_rng(0)
    levels = rng.integers(900, size=24_000)
    y = 2 * rng.normal(size=900)[levels] + rng.logistic(size=24_000) > 0
    X = sparse.csr_array((np.ones(24_000), (np.arange(24_000), levels)))
    models = M4(random_state=0), LogisticRegression()
    ours, theirs = (m.fit(X[:20_000], y[:20_000]).score(X[20_000:], y[20_000:]) for m in models)
    assert ours > theirs - 0.01


def test_empty_columns_change_no_rule_of_m4():
    X, y = make_classes(0, (20, 20), 2)
    columns = np.array([3, 70, 500, 9000, 9_999_999])
    wide = sparse.csr_array((X.ravel(), np.tile(columns, 40), np.arange(41) * 5), (40, 10**7))
    options = {"C": 1.0, "covariance": "identity"}
    expected = M4(**options).fit(X, y).decision_function(X)
    np.testing.assert_allclose(
        M4(**options).fit(wide, y).decision_function(wide), expected, atol=1e-6
    )
    assert M4().fit(wide, y).scoring_tree_.nodes[0].columns.tolist() == columns.tolist()


@pytest.mark.slow
def test_many_noisy_classes_get_a_kernel_that_suits_their_pairs():
    X, y = datasets.make_classification(
        4000,
        20,
        n_informative=12,
        n_classes=24,
        n_clusters_per_class=1,
        class_sep=2,
        random_state=0,
    )
    models = M4(kernel="rbf", random_state=0), SVC()
    ours, theirs = (model.fit(X[:2500], y[:2500]).score(X[2500:], y[2500:]) for model in models)
    assert ours > theirs - 0.015


@pytest.mark.slow
def test_weak_classes_of_unequal_size_do_not_all_go_to_the_larger():
    X, y = datasets.make_classification(
        4000, 50, n_informative=20, n_classes=80, n_clusters_per_class=1, random_state=0
    )
    models = M4(random_state=0), LogisticRegression(max_iter=1000)
    ours, theirs = (model.fit(X[:3000], y[:3000]).score(X[3000:], y[3000:]) for model in models)
    assert ours > theirs


@pytest.mark.parametrize("estimator", [MPMClassifier, MinimumErrorMPMClassifier])
def test_the_small_subspace_of_many_pairs_gives_the_exact_rules(estimator, monkeypatch):
    X, y = datasets.make_blobs(900, 8, centers=6, cluster_std=[2, 3, 4, 5, 6, 7], random_state=0)
    model = estimator(kernel="rbf", n_landmarks=150, random_state=0)
    quick = model.fit(X, y).worst_case_accuracy_
    monkeypatch.setattr(training, "_MANY_CLASSES", 100)
    assert quick == pytest.approx(model.fit(X, y).worst_case_accuracy_, abs=1e-3)
