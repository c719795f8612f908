import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.base import is_classifier, is_clusterer, is_regressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score

from maxmargin import (
    LocalSVR,
    MaxiMinMarginClassifier,
    MaxMarginClustering,
    MaxMarginWarning,
    MPMClassifier,
    TableModel,
    load,
    save,
)
from maxmargin.table.columns import Columns
from maxmargin.table.results.baselines import find_period
from maxmargin.table.targets import holds_quantity

_rng = np.random.default_rng(0)
FRAME = pd.DataFrame({"x": _rng.normal(size=200), "kind": _rng.choice(["p", "q", "r"], 200)})
VALUE = 2 * FRAME["x"] + 3 * (FRAME["kind"] == "q") + 0.1 * _rng.normal(size=200)


@pytest.mark.parametrize(
    ("estimator", "is_kind", "methods"),
    [
        (MPMClassifier(), is_classifier, {"decision_function", "score"}),
        (
            MPMClassifier(probability=True),
            is_classifier,
            {"decision_function", "predict_proba", "score"},
        ),
        (LocalSVR(), is_regressor, {"score"}),
        (LocalSVR(coverage=0.9), is_regressor, {"predict_interval", "score"}),
        (
            MaxMarginClustering(),
            is_clusterer,
            {"decision_function", "predict_proba", "score", "score_samples"},
        ),
    ],
)
def test_it_has_its_estimators_kind_and_methods(estimator, is_kind, methods):
    every = {"decision_function", "predict_proba", "predict_interval", "score", "score_samples"}
    assert is_kind(TableModel(estimator))
    assert {name for name in every if hasattr(TableModel(estimator), name)} == methods


@pytest.mark.parametrize("y", [VALUE > 1, np.where(VALUE > 1, "hi", "lo"), 1 * (VALUE > 1)])
@pytest.mark.parametrize("scoring", [None, "accuracy", "roc_auc", "neg_brier_score"])
def test_cross_validation_takes_a_raw_frame(y, scoring):
    if scoring == "neg_brier_score" and np.asarray(y).dtype.kind == "U":
        scoring = "neg_log_loss"
    model = TableModel(MPMClassifier(probability=True, random_state=0))
    scores = cross_val_score(model, FRAME, y, cv=3, scoring=scoring, error_score="raise")
    assert scores.min() > (-0.2 if "neg" in str(scoring) else 0.9)


def test_a_search_works_with_y_or_with_the_target_column():
    grid = {"estimator__alpha": [1e-6, 10.0], "scale": ["auto", "range"]}
    model, table = TableModel(LocalSVR(tube_scale=0), target="v"), FRAME.assign(v=VALUE)
    found = [
        GridSearchCV(model, grid, cv=2).fit(*data)
        for data in [(table,), (table, VALUE), (FRAME, VALUE)]
    ]
    assert {search.best_params_["estimator__alpha"] for search in found} == {1e-6}
    assert len({search.best_score_ for search in found}) == 1
    assert found[0].score(table) == pytest.approx(r2_score(VALUE, found[0].predict(FRAME)))


def test_another_librarys_estimator_works_too():
    chances = cross_val_predict(
        TableModel(LogisticRegression()), FRAME, VALUE > 1, method="predict_proba"
    )
    assert np.mean((chances[:, 1] > 0.5) == (VALUE > 1)) > 0.9


def test_boolean_targets_stay_boolean_in_a_file_and_against_text(tmp_path):
    table = FRAME.assign(y=(VALUE > 1).astype("boolean").mask(FRAME.index < 5))
    save(TableModel(MaxiMinMarginClassifier(), target="y").fit(table), tmp_path / "m")
    model = load(tmp_path / "m")
    assert model.predict(FRAME).dtype == model.classes_.dtype == bool
    assert model.score(FRAME.assign(y=np.where(VALUE > 1, "TRUE", "false"))) > 0.95
    with pytest.raises(ValueError, match="true or false"):
        model.score(FRAME.assign(y="maybe"))


def test_the_likeliest_threshold_makes_fewer_errors_among_unequal_classes():
    rng, y = np.random.default_rng(0), np.arange(4000) % 8 == 0
    X = rng.normal(2.0 * y)[:, None]
    model = MPMClassifier(threshold="likeliest").fit(X, y)
    assert -model.intercept_[0] / model.coef_[0, 0] == pytest.approx(1 + np.log(7) / 2, abs=0.15)
    assert model.score(X, y) > MPMClassifier().fit(X, y).score(X, y) + 0.05
    with pytest.raises(ValueError, match="two classes"):
        model.fit(X, np.arange(4000) % 3)


def test_a_run_of_empty_rows_is_forecast_and_its_intervals_widen_as_the_errors_add_up():
    noise, series = np.random.default_rng(0).normal(size=3000), np.zeros(3000)
    for t in range(1, 3000):
        series[t] = 0.8 * series[t - 1] + noise[t]
    series[-1] = 5.0
    model = TableModel(LocalSVR(tube_scale=0, coverage=0.9, random_state=0), target="v", lags=1)
    table, steps = {"v": np.append(series, np.full(12, np.nan))}, np.arange(1, 13)
    np.testing.assert_allclose(model.fit(table).predict(table)[3000:], 5 * 0.8**steps, atol=0.4)
    widths = np.diff(model.predict_interval(table)[3000:]).ravel()
    np.testing.assert_allclose(
        widths, 2 * 1.645 * np.sqrt(np.cumsum(0.64 ** (steps - 1))), rtol=0.2
    )


@pytest.mark.parametrize(
    ("cells", "is_quantity"),
    [
        (np.arange(300) % 10, False),
        (np.arange(300) % 26, False),
        (np.arange(300) % 3 / 2, False),
        ([f"{n % 40:03}" for n in range(300)], False),
        (["a", "b", "1"] * 100, False),
        (18 + np.arange(300) % 60, True),
        (np.arange(300), True),
        (np.arange(12) / 7, True),
        ([f"${n * 1.5:.2f}" for n in range(300)], True),
    ],
)
def test_a_target_is_a_quantity_or_classes(cells, is_quantity):
    assert holds_quantity(Columns.of({"y": cells}), "y") == is_quantity


def test_a_season_is_found_only_where_there_is_one():
    noise = np.random.default_rng(0).normal(size=1000)
    assert find_period(5 * (np.arange(1000) % 7 > 4) + noise) == 7
    assert find_period(noise) is find_period(noise.cumsum()) is None


def test_it_is_a_whole_transformer():
    frame = pd.DataFrame({"x": [1.5, 2, 8, 9], "kind": list("aabb")}, index=list("pqrs"))
    model = TableModel(MaxMarginClustering(random_state=0)).set_output(transform="pandas")
    features = model.fit_transform(frame)
    assert list(features) == ["x", "kind = b"]
    assert features.index.tolist() == list("pqrs")
    assert np.array_equal(model.decision_function(frame).argmax(axis=1), model.labels_)


@pytest.mark.parametrize("is_inner", [False, True])
def test_weights_are_routed_whichever_of_the_two_asks(is_inner):
    frame, weight = pd.DataFrame({"x": np.arange(40) % 7.5}), np.arange(40) % 2
    y = np.where(weight, 2 * frame["x"], 100)
    with config_context(enable_metadata_routing=True):
        model = TableModel(LocalSVR(tube_scale=0.0))
        asker = model.estimator if is_inner else model
        asker.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
        assert cross_val_score(model, frame, y, params={"sample_weight": weight}).min() > 0.99


def test_folds_that_lack_a_class_are_a_warning():
    frame = pd.DataFrame({"x": np.arange(30) + 0.5, "y": np.repeat(list("abc"), 10)})
    with pytest.warns(MaxMarginWarning, match="not in the training rows.*shuffle the folds"):
        assert cross_val_score(TableModel(MPMClassifier(), target="y"), frame, cv=3).max() == 0


def test_a_warm_start_keeps_the_encoding():
    model = TableModel(MaxMarginClustering(warm_start=True, random_state=0))
    first = model.fit({"x": [1.5, 2, 2.5, 8, 9]}).labels_
    assert model.fit({"X": [9.5, 9, 8, 1.5]}).labels_.tolist() == [first[4]] * 3 + [first[0]]
    assert model.transform({"x": [9]})[0, 0] == 1


@pytest.mark.parametrize("method", ["fit", "score"])
def test_weights_for_another_count_of_rows_are_refused(method):
    model = TableModel(LocalSVR(tube_scale=0)).fit(FRAME, VALUE)
    with pytest.raises(ValueError, match=r"sample_weight has shape \(3,\), but there are 200 rows"):
        getattr(model, method)(FRAME, VALUE, sample_weight=[1, 2, 3])
