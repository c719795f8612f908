import numpy as np
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LinearRegression
from sklearn.metrics import recall_score, roc_curve
from sklearn.tree import DecisionTreeClassifier

from maxmargin import BiasedMPMClassifier, MaxMarginWarning, MPMClassifier, certify
from maxmargin.classify.minimax.thresholds import confident_threshold

X, Y = datasets.make_classification(600, 6, class_sep=0.8, n_clusters_per_class=1, random_state=3)
LAWS = {"heavy-tailed": stats.t(2.2), "skewed": stats.lognorm(1.0)}
TRIALS = 400
# The most failures that a true rate of 5% gives in all but one of 1000 simulations.
ALLOWED = stats.binom.ppf(0.999, TRIALS, 0.05)


def draw(law, n, rng):
    y = np.arange(2 * n) % 2
    return law.rvs((2 * n, 3), random_state=rng) + 1.2 * y[:, None], y


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
def test_certificates_fail_in_at_most_five_percent_of_trials(law):
    rng = np.random.default_rng(0)
    model = MPMClassifier().fit(*draw(law, 100, rng))
    rows, y = draw(law, 500_000, rng)
    truth = recall_score(y, model.predict(rows), average=None)
    bounds = np.array([certify(model, *draw(law, 150, rng)).lower_bounds for _ in range(TRIALS)])
    assert 0 < (bounds > truth).any(axis=1).sum() <= ALLOWED


@pytest.mark.parametrize("law", LAWS.values(), ids=LAWS)
@pytest.mark.filterwarnings("ignore:.*every training row gets the same class")
@pytest.mark.slow
def test_confidence_holds_where_the_training_rows_alone_mislead(law):
    rng = np.random.default_rng(1)
    negatives = law.rvs((200_000, 3), random_state=rng)

    def falls_short(trial, **options):
        model = BiasedMPMClassifier(min_specificity=0.9, random_state=trial, **options)
        model.fit(*draw(law, 150, rng))
        return np.mean(negatives @ model.coef_[0] + model.intercept_ <= 0) < 0.9

    assert 0 < sum(falls_short(trial, confidence=0.95) for trial in range(TRIALS)) <= ALLOWED
    assert sum(falls_short(trial) for trial in range(50)) > 10


@pytest.mark.parametrize("n", [29, 30, 100, 1000])
def test_the_confident_threshold_is_the_lowest_order_statistic_that_suffices(n):
    rank = round(confident_threshold(np.arange(1.0, n + 1), 0.9, 0.95))
    assert (
        stats.beta.cdf(0.9, rank, n + 1 - rank)
        <= 0.05
        < stats.beta.cdf(0.9, rank - 1, n + 2 - rank)
    )


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("positive", ["no", "yes"])
@pytest.mark.parametrize("specificity", [0.5, 0.95, 0.999])
def test_the_empirical_bound_is_met_with_no_sensitivity_wasted(specificity, positive, kernel):
    rows, y = np.round(X), np.where(Y, "yes", "no")
    options = {"kernel": kernel, "n_landmarks": 30, "random_state": 0}
    model = BiasedMPMClassifier(pos_label=positive, min_specificity=specificity, **options)
    is_caught = model.fit(rows, y).predict(rows) == positive
    assert 1 - is_caught[y != positive].mean() >= specificity
    for rival in (model, MPMClassifier(**options).fit(rows, y)):
        scores = rival.decision_function(rows) * (1 if positive == "yes" else -1)
        false, true, _ = roc_curve(y == positive, scores.round(9), drop_intermediate=False)
        if rival is model or specificity > 0.9:
            assert is_caught[y == positive].mean() >= true[false <= 1 - specificity].max() - 0.005


def test_a_large_weighted_fit_meets_its_specificity_on_all_the_rows():
    rows, y = draw(LAWS["skewed"], 20_000, np.random.default_rng(0))
    weight = 1 + rows[:, 0]
    model = BiasedMPMClassifier(min_specificity=0.97, random_state=0).fit(rows, y, weight)
    assert 0.97 <= model.score(rows[y == 0], y[y == 0], weight[y == 0]) < 0.971


def test_an_unreachable_specificity_names_the_reachable_one():
    moments = [[0.0], [1.5]], [[[1.0]], [[9.0]]]
    with pytest.raises(ValueError, match=r"at most 0\.692\."):  # 1.5² / (1 + 1.5²)
        BiasedMPMClassifier.from_moments(*moments, min_specificity=0.7)
    model = BiasedMPMClassifier.from_moments(*moments, min_specificity=0.692)
    assert model.worst_case_accuracy_[0] == pytest.approx(0.692)


def test_a_stream_keeps_its_rows_while_the_specificity_is_out_of_reach():
    model = BiasedMPMClassifier(bound="worst_case", ridge=0)
    with pytest.warns(MaxMarginWarning, match="no model yet"):
        model.partial_fit([[-1], [1], [0], [2]], [0, 0, 1, 1], classes=[0, 1])
    assert model.partial_fit([[9], [11]], [1, 1]).predict([[1.9], [2.1]]).tolist() == [0, 1]


@pytest.mark.parametrize(
    ("options", "weight", "message"),
    [
        ({"min_specificity": 0.99, "confidence": 0.99}, None, r"needs 469 rows .*\(459 to hold"),
        ({"confidence": 0.9}, np.arange(600), "different weights"),
        ({"confidence": 95}, None, "confidence must be"),
        ({"min_specificity": 1}, None, "min_specificity must be"),
        ({"pos_label": "yes"}, None, "not one of the classes"),
        ({"bound": "exact"}, None, "bound must be"),
    ],
)
def test_bad_settings_name_their_cause(options, weight, message):
    with pytest.raises(ValueError, match=message):
        BiasedMPMClassifier(**options).fit(X, Y, weight)


def test_certificates_are_scipys_exact_intervals_at_a_joint_level():
    rows, y = datasets.load_iris(return_X_y=True)
    tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(rows[::2], y[::2])
    certificate = certify(tree, rows[1::2], y[1::2], confidence=0.9)
    hits = np.round(25 * recall_score(y[1::2], tree.predict(rows[1::2]), average=None))
    tests = [stats.binomtest(int(hit), 25, alternative="greater") for hit in hits]
    expected = [test.proportion_ci(0.9 ** (1 / 3)).low for test in tests]
    np.testing.assert_allclose(certificate.lower_bounds, expected, atol=1e-9)


def test_classes_that_are_absent_or_unknown_are_promised_nothing():
    always_a = DummyClassifier().fit([[0]] * 3, ["a", "a", "b"])
    certificate = certify(always_a, [[0]] * 3, ["a", "a", "c"])
    assert certificate.classes.tolist() == ["a", "b", "c"]
    assert (certificate.lower_bounds > 0).tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("model", "y", "message"),
    [
        (DummyClassifier(), Y + 5, "None of the labels"),
        (DummyClassifier(), Y.astype(str), "Mix of label"),
        (DummyClassifier(), Y[:5], "y has 5 values"),
        (LinearRegression(), Y, "Mix type of y"),
    ],
)
def test_certify_refuses_labels_that_do_not_match(model, y, message):
    with pytest.raises(ValueError, match=message):
        certify(model.fit(X, Y), X, y)
