import numpy as np
import pytest
from scipy import special
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import parametrize_with_checks

from maxmargin import BiasedMPMClassifier, MinimumErrorMPMClassifier, MPMClassifier
from maxmargin import MaxiMinMarginClassifier as M4
from maxmargin.classify.calibration import fit_link

pytestmark = pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
ALL = [MPMClassifier, BiasedMPMClassifier, MinimumErrorMPMClassifier, M4]
OWN_BOUNDARY = "predict keeps the model's own boundary, so it need not give the likeliest class."
FOLDS = "A repeated row can fall into several folds, and a weighted row into one."


def make_classes(seed, n, priors):
    """Gaussians with unit covariance, and Bayes's probabilities."""
    rng, centres = np.random.default_rng(seed), 1.5 * np.eye(len(priors), 5)
    y = rng.choice(len(priors), n, p=priors)
    X = centres[y] + rng.normal(size=(n, 5))
    return X, y, special.softmax(X @ centres.T + np.log(priors), axis=1)


@parametrize_with_checks(
    [MPMClassifier(probability=True), M4(probability=True)],
    expected_failed_checks=lambda _: {
        "check_classifiers_train": OWN_BOUNDARY,
        "check_sample_weight_equivalence_on_dense_data": FOLDS,
        "check_sample_weight_equivalence_on_sparse_data": FOLDS,
    },
)
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", ALL)
@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_probabilities_are_near_bayess_and_leave_the_scores_as_they_are(estimator, kernel):
    (X, y, _), (new, _, bayes) = (
        make_classes(0, 3000, [0.8, 0.2]),
        make_classes(1, 2000, [0.8, 0.2]),
    )
    options = {"kernel": kernel, "n_landmarks": 40, "random_state": 0}
    plain, model = (estimator(probability=p, **options).fit(X, y) for p in (False, True))
    assert np.abs(model.predict_proba(new) - bayes).mean() < (0.035 if kernel == "linear" else 0.07)
    np.testing.assert_array_equal(model.decision_function(new), plain.decision_function(new))


@pytest.mark.parametrize("estimator", [MPMClassifier, MinimumErrorMPMClassifier, M4])
def test_many_classes_have_the_brier_score_of_bayes(estimator):
    priors = [0.5, 0.3, 0.15, 0.05]
    (X, y, _), (new, truth, bayes) = make_classes(0, 3000, priors), make_classes(1, 5000, priors)
    found = estimator(probability=True, random_state=0).fit(X, y).predict_proba(new)
    ours, best = (np.sum((p - np.eye(4)[truth]) ** 2) for p in (found, bayes))
    assert ours < 1.04 * best
    np.testing.assert_allclose(found.sum(axis=1), 1)


def test_a_fit_to_noise_claims_nothing():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1200, 150)), np.arange(1200) % 2
    model = MPMClassifier(probability=True, random_state=0).fit(X[:200], y[:200])
    assert model.score(X[:200], y[:200]) > 0.85
    assert np.abs(model.predict_proba(X[200:]) - 0.5).mean() < 0.08


def test_the_link_of_two_classes_is_a_logistic_regression_where_that_is_right():
    X, y, _ = make_classes(0, 20_000, [0.7, 0.3])
    scores = 100 * (X[:, 1:2] - X[:, :1])
    link = fit_link(scores, y, np.ones(len(y)), np.bincount(y) / len(y))
    expected = LogisticRegression(C=1e6).fit(scores, y).predict_proba(scores)
    assert np.abs(link(scores) - expected).mean() < 0.006


def test_the_link_of_two_classes_bends_with_the_log_odds():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(20_000, 1))
    truth = special.expit(np.where(scores > 0, 4 * scores, scores / 2))[:, 0]
    y = (rng.random(20_000) < truth).astype(int)
    link = fit_link(scores, y, np.ones(len(y)), np.bincount(y) / len(y))
    assert np.abs(link(scores)[:, 1] - truth).mean() < 0.01


def test_class_weights_move_the_boundary_and_not_the_probabilities():
    X, y, _ = make_classes(0, 3000, [0.9, 0.1])
    model = M4(class_weight="balanced", probability=True, random_state=0).fit(X, y)
    assert model.predict(X).mean() > 0.18
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.01)


def test_scores_and_probabilities_point_to_the_second_class_whichever_is_positive():
    X, y, _ = make_classes(0, 500, [0.5, 0.5])
    model = BiasedMPMClassifier(pos_label=0, probability=True, random_state=0).fit(X, y)
    scores = model.decision_function(X)
    np.testing.assert_array_equal(scores > 0, model.predict(X) == 1)
    assert (np.diff(model.predict_proba(X)[np.argsort(scores), 1]) >= 0).all()


def test_probabilities_are_offered_only_where_they_were_fitted():
    X, y, _ = make_classes(0, 100, [0.5, 0.5])
    model = M4(probability=True).fit(X, y).set_params(probability=False).fit(X, y)
    assert not hasattr(model, "predict_proba")
    with pytest.raises(NotFittedError, match="without probability=True"):
        model.set_params(probability=True).predict_proba(X)
