import datetime
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import adjusted_rand_score as ari

from maxmargin import (
    LocalSVR,
    MaxMarginClustering,
    MaxMarginWarning,
    MPMClassifier,
    SparseKernelSVR,
    TableModel,
)
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.dates import read_days
from maxmargin.table.encoding.taming import find_curve
from maxmargin.table.encoding.words import split_words


def clusterer(k=2, estimator=None, **options):
    return TableModel(MaxMarginClustering(k, random_state=0, **estimator or {}), **options)


def regressor(**options):
    return TableModel(LocalSVR(tube_scale=0, random_state=0), target="y", **options)


@given(st.integers(0, 10**6), st.floats(0.7, 3), st.sampled_from([1, -1]), st.floats(-1e6, 1e6))
def test_a_long_tail_is_tamed_in_order_and_can_be_undone(seed, spread, side, shift):
    values = side * np.random.default_rng(seed).lognormal(sigma=spread, size=4000) + shift
    values[0] = side * 1e12
    curve = find_curve(values)
    tamed = curve(np.sort(values))
    assert (np.diff(tamed) >= 0).all()
    assert abs(stats.skew(tamed[4:-4])) < 3
    np.testing.assert_allclose(curve.undo(tamed), np.sort(values), rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.normal(size=5000),
        lambda rng: rng.normal(size=5000) + 12 * (rng.random(5000) < 0.15),
        lambda rng: rng.beta(0.3, 1, 5000),
        lambda rng: rng.poisson(0.5, 5000) * 1.0,
    ],
)
def test_bells_gaps_bounded_columns_and_grades_are_not_bent(draw):
    assert find_curve(draw(np.random.default_rng(0))) is None


def test_skewed_columns_have_a_say_unless_the_scale_is_explicit():
    rng, group = np.random.default_rng(0), np.arange(1500) % 2
    table = {"even": rng.random(1500)} | {n: rng.lognormal(2 * group, 0.7) for n in "abc"}
    table["a"][0] = 1e9
    assert ari(group, clusterer().fit_predict(table)) > 0.9
    explicit = clusterer(scale="range").fit(table).transform(table)
    np.testing.assert_allclose(explicit[:, 2], (table["b"] - min(table["b"])) / np.ptp(table["b"]))


def test_territories_keep_their_coordinates_straight():
    table = dict(zip("xy", np.random.default_rng(0).lognormal(size=(2, 400)), strict=True))
    features = clusterer(4, {"max_size": 100}).fit(table).transform(table)
    assert np.corrcoef(features[:, 0], table["x"])[0, 1] == pytest.approx(1)


def test_a_column_is_bent_for_a_target_only_if_that_helps():
    x = np.random.default_rng(0).lognormal(size=1000)
    assert regressor().fit({"x": x, "y": 3 * x}).score({"x": x, "y": 3 * x}) > 0.999
    assert regressor().fit({"x": x, "y": np.log(x)}).score({"x": x, "y": np.log(x)}) > 0.9


@pytest.mark.parametrize("n_flags", [0, 6])
@pytest.mark.parametrize("weights", [{"b": 4}, {"a": 0.2}, {"a": 0}])
def test_a_weight_decides_which_column_parts_the_rows(n_flags, weights):
    rng, a, b = np.random.default_rng(0), np.arange(800) % 2, np.arange(800) // 2 % 2
    table = {"a": rng.normal(14 * a), "b": rng.normal(9 * b)}
    table |= {f"flag{n}": rng.choice(["no", "yes"], 800, p=[0.85, 0.15]) for n in range(n_flags)}
    weights = weights | {name: 0.5 for name in table if name.startswith("flag")}
    assert ari(b, clusterer(weights=weights).fit_predict(table)) > 0.95


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        ({"x": -1}, "weight of 'x'"),
        ({"z": 1}, "no column 'z'"),
        ({"one": 2}, "left out"),
        ([1], "map"),
    ],
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(ValueError, match=cause):
        clusterer(weights=weights).fit({"x": [1, 5, 2, 7], "one": [1] * 4})


def test_rare_categories_share_a_feature_which_unseen_ones_join():
    jobs = ["nurse", "driver"] * 100 + [f"odd{n}" for n in range(40)]
    model = clusterer().fit({"job": jobs})
    assert model.feature_names_ == ["job = driver", "job = nurse", "job = (other)"]
    assert model.transform({"job": ["odd3", "pilot", "Nurse"]}).tolist() == [[0, 0, 1]] * 2 + [
        [0, 1, 0]
    ]
    assert len(clusterer(scale="range").fit({"job": jobs}).feature_names_) == 42


def test_many_gaps_get_a_flag_that_a_classifier_can_use():
    rng = np.random.default_rng(0)
    is_bad = rng.random(400) < 0.3
    table = {"income": np.where(is_bad, np.nan, rng.normal(size=400)), "y": is_bad}
    model = TableModel(MPMClassifier(), target="y").fit(table)
    assert model.feature_names_ == ["income", "income = (empty)"]
    with pytest.warns(MaxMarginWarning, match="Filled"):
        assert model.score(table) == 1


@pytest.mark.parametrize(
    "write",
    [
        *(
            lambda day, form=form: day.strftime(form)
            for form in [
                *(
                    "%Y-%m-%d",
                    "%Y/%m/%d %H:%M",
                    "%Y-%m-%dT23:10:00Z",
                    "%Y%m%d",
                    "%d.%m.%Y",
                    "%d/%m/%y",
                ),
                *("%m/%d/%Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%a, %d %b %Y"),
            ]
        ),
        lambda day: day,
        lambda day: day.date(),
        lambda day: day.replace(hour=23, tzinfo=datetime.timezone(datetime.timedelta(hours=-8))),
        lambda day: (day - datetime.datetime(1899, 12, 30)).days,
        lambda day: int(day.replace(tzinfo=datetime.UTC).timestamp()),
    ],
)
def test_dates_are_read_however_they_are_written(write):
    days = 19_700 + 7 * np.arange(30)
    cells = [write(datetime.datetime(1970, 1, 1) + datetime.timedelta(int(day))) for day in days]
    np.testing.assert_array_equal(
        read_days(Columns.of({"d": [*cells, None]}), 0)[0], [*days, np.nan]
    )


def test_unreal_dates_and_times_of_day_are_no_days():
    cells = ["2023-02-29", "2023-13-01", "12:30", "soon", "31.04.2024"]
    assert np.isnan(read_days(Columns.of({"d": cells}), 0)[0]).all()


@pytest.fixture
def daily():
    days = pd.date_range("2021-01-01", periods=900)
    y = 0.01 * np.arange(900) + 5 * (days.day_of_week == 5) + 3 * np.cos(days.day_of_year / 58.1)
    return pd.DataFrame(
        {"day": days.strftime("%m/%d/%Y"), "x": np.sin(np.arange(900.0) ** 2), "y": y}
    )


def test_dates_give_a_trend_a_weekday_and_a_season(daily):
    model = regressor().fit(daily[:700])
    assert model.score(daily[700:]) > 0.99
    # Alone, 02/03/2023 could be either way round. The training rows said which.
    assert model.predict(daily[763:764]) == pytest.approx(daily["y"][763], abs=0.1)


def test_a_later_table_without_the_date_gets_a_warning(daily):
    with pytest.warns(MaxMarginWarning, match="no column 'day'"):
        predicted = regressor().fit(daily).predict(daily[["x"]])
    assert predicted == pytest.approx(daily["y"].mean(), abs=0.5)


def test_dates_that_could_be_either_way_round_are_left_out_with_a_warning(daily):
    with pytest.warns(MaxMarginWarning, match="day or the month"):
        model = regressor().fit(daily[:12].assign(y=daily["x"]))
    assert model.feature_names_ == ["x"]


def test_a_clusterer_uses_a_dates_age_only_on_request(daily):
    assert clusterer(ignore=["y"]).fit(daily).feature_names_ == ["x"]
    model = clusterer(ignore=["y"], numeric=["day"]).fit(daily)
    assert model.feature_names_ == ["day, age in days", "x"]
    np.testing.assert_allclose(model.transform(daily)[:, 0], np.linspace(1, 0, 900), atol=1e-12)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A Café, ＯＫ_2!", ["café", "ok_2"]),
        ("我的iPhone手机坏", ["我的", "iphone", "手机", "机坏"]),
        ("ラーメン 猫", ["ラー", "ーメ", "メン", "猫"]),
        ("हिंदी भाषा।", ["हिंदी", "भाषा"]),
        ("ข้าว", ["ข้", "้า", "าว"]),
    ],
)
def test_words_are_found_in_any_script(text, words):
    assert split_words(text) == words


@pytest.mark.parametrize(("first", "gap"), [(0x61, " "), (0x4E00, ""), (0x0E01, "")])
def test_texts_are_weighed_as_scikit_learn_does_and_cluster_by_topic(first, gap):
    rng, topic = np.random.default_rng(0), np.arange(300) % 3
    words = ["".join(chr(first + c) for c in rng.integers(26, size=3)) for _ in range(240)]
    picks = 60 * np.where(rng.random((300, 10)) < 0.7, topic[:, None], 3) + rng.integers(
        60, size=(300, 10)
    )
    table = {"note": [gap.join(words[i] for i in own) for own in picks]}
    model = clusterer(3, text=["note"]).fit(table)
    peer = TfidfVectorizer(analyzer=split_words, min_df=2, sublinear_tf=True)
    np.testing.assert_allclose(
        model.transform(table).toarray(), peer.fit_transform(table["note"]).toarray()
    )
    assert ari(topic, model.labels_) > 0.9
    with pytest.warns(MaxMarginWarning, match="2 text.s. with no word"):
        model.predict({"note": ["?!", None]})


def test_weak_columns_are_scaled_down_for_an_rbf_kernel():
    X = np.random.default_rng(0).normal(size=(1200, 20))
    table = pd.DataFrame(X).add_prefix("x").assign(y=np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MaxMarginWarning)
        automatic, plain = (
            TableModel(SparseKernelSVR(random_state=0), target="y", scale=scale)
            .fit(table[:900])
            .score(table[900:])
            for scale in ("auto", "standard")
        )
    assert automatic > 0.85 > plain + 0.2
