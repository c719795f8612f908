import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from maxmargin import Forecaster, MaxMarginWarning

pytestmark = pytest.mark.filterwarnings("ignore:In the backtest")
WEEK = np.array([1.0, 0.9, 1.0, 1.1, 1.4, 1.9, 1.6])
BAND = ["forecast_low", "forecast", "forecast_high"]


def shops(n_shops=3, n_days=300, seed=0):
    """Return daily sales of very different sizes, with the mean that each was drawn about."""
    rng, days = np.random.default_rng(seed), pd.date_range("2024-01-01", periods=n_days)
    frames = []
    for shop in range(n_shops):
        mean = 20 * 10 ** (shop % 3) * np.roll(WEEK, shop)[days.day_of_week]
        sales = mean * np.exp(rng.normal(0, 0.1, n_days))
        frames.append(pd.DataFrame({"shop": f"s{shop}", "day": days, "y": sales, "mean": mean}))
    return pd.concat(frames, ignore_index=True)


def hold_out(table, horizon):
    is_past = table["day"] < table["day"].unique()[-horizon]
    return table[is_past], table[~is_past].reset_index(drop=True)


def lone(values, horizon, frequency="D"):
    dates = pd.date_range("2000-01-03", periods=len(values), freq=frequency)
    return Forecaster("y", horizon).fit(pd.DataFrame({"day": dates, "y": values}))


def test_each_shop_is_its_own_series():
    past, truth = hold_out(shops(), 14)
    found = Forecaster("y", 14, by="shop").fit(past).predict()
    assert list(found) == ["shop", "day", "forecast", "forecast_low", "forecast_high"]
    assert found[["shop", "day"]].values.tolist() == truth[["shop", "day"]].values.tolist()
    assert np.abs(found["forecast"] / truth["mean"] - 1).mean() < 0.05


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_the_band_holds_its_share_and_the_backtest_says_so(coverage):
    past, truth = hold_out(shops(90, 200), 14)
    model = Forecaster("y", 14, by="shop", coverage=coverage).fit(past)
    rows, test = truth.merge(model.predict()), model.summary_["backtest"]
    held = rows["y"].between(rows["forecast_low"], rows["forecast_high"]).mean()
    assert held == pytest.approx(coverage, abs=0.04)
    assert test["held"] == pytest.approx(coverage, abs=0.04)
    assert test["error"] == pytest.approx((rows["y"] - rows["forecast"]).abs().mean(), rel=0.15)
    naive = past.groupby("shop")["y"].diff(7).abs().mean()
    assert test["naive_error"] == pytest.approx(naive, rel=0.1)


def test_a_random_walk_s_band_grows_with_the_root_of_the_step():
    found = lone(1000 + np.random.default_rng(0).normal(size=2000).cumsum(), 25).predict()
    widths = (found["forecast_high"] - found["forecast_low"]).to_numpy()
    np.testing.assert_allclose(widths[[0, 24]], 2 * 1.645 * np.sqrt([1, 25]), rtol=0.35)


def test_row_order_threads_and_units_change_nothing():
    table, model = shops(), Forecaster("y", 7, by="shop", n_jobs=1)
    expected = model.fit(table).predict()
    shuffled = table.sample(frac=1, random_state=0)
    assert_frame_equal(clone(model).set_params(n_jobs=3).fit(shuffled).predict(), expected)
    larger = model.fit(table.assign(y=table["y"] * 2**30)).predict()
    np.testing.assert_allclose(larger[BAND], expected[BAND] * 2**30, rtol=1e-6)


def test_each_series_goes_on_from_its_own_last_value():
    table = shops().assign(town=1)
    table = table[(table["shop"] != "s1") | table["day"].between("2024-03-01", "2024-03-31")]
    model = Forecaster("y", 2, by=["town", "shop"]).fit(table)
    firsts = model.predict().groupby(["town", "shop"])["day"].min().astype(str)
    assert firsts.tolist() == ["2024-10-27", "2024-04-01", "2024-10-27"]
    assert model.summary_["history"]["n_ending_early"] == 1


def test_missing_rows_and_empty_values_are_the_same_gaps():
    past, truth = hold_out(shops(1), 7)
    is_gap = np.isin(np.arange(len(past)), np.random.default_rng(0).choice(280, 40, False) + 1)
    model = Forecaster("y", 7).fit(past[~is_gap])
    assert (model.summary_["history"]["n_gaps"], model.summary_["history"]["seasons"]) == (40, [7])
    assert np.abs(model.predict()["forecast"] / truth["mean"] - 1).mean() < 0.06
    emptied = past.assign(y=past["y"].mask(is_gap))
    assert_frame_equal(Forecaster("y", 7).fit(emptied).predict(), model.predict())


def test_hours_that_are_always_0_stay_0():
    sun = np.sin(np.pi * (np.arange(24 * 60) % 24 - 6) / 12).clip(0).round(9)
    clouds = np.repeat(np.random.default_rng(0).uniform(0.3, 1, 60), 24)
    found = lone(800 * sun * clouds, 168, "h").predict()
    assert (found.loc[sun[:168] == 0, BAND] == 0).all(axis=None)
    assert found.loc[sun[:168] == 1, "forecast"].mean() == pytest.approx(800 * 0.65, rel=0.15)


def test_closed_days_stay_0_in_a_series_that_has_been_negative():
    sales = np.random.default_rng(0).normal(100, 5, 140) * (np.arange(140) % 7 < 6)
    sales[30] = -20  # A day of refunds.
    model = lone(sales, 7)
    assert model.predict()[BAND].iloc[-1].tolist() == [0, 0, 0]
    # The mean absolute value of the noise, on six days in seven.
    expected = 5 * np.sqrt(2 / np.pi) * 6 / 7
    assert model.summary_["backtest"]["error"] == pytest.approx(expected, rel=0.3)


def test_a_series_without_values_is_named_and_a_row_of_notes_is_not():
    extra = pd.DataFrame({"shop": ["a note", "new"], "day": [pd.NaT, pd.Timestamp("2024-01-01")]})
    with pytest.warns(MaxMarginWarning, match="1 series, such as 'new', have no value"):
        Forecaster("y", 2, by="shop").fit(pd.concat([extra, shops(2, 50)]))


def test_demand_that_is_mostly_0_gets_its_mean():
    rng = np.random.default_rng(0)
    model = lone((rng.random(700) < 0.2) * rng.poisson(50, 700), 56)
    assert model.predict()["forecast"].mean() == pytest.approx(10, rel=0.25)
    assert model.summary_["history"]["n_intermittent"] == 1


def test_a_falling_series_stops_at_0_unless_it_has_been_below():
    falling = np.linspace(100, 1, 100)
    assert (lone(falling, 30).predict()[BAND] >= 0).all(axis=None)
    assert lone(falling - 2, 30).predict()["forecast"].iloc[-1] < -20


def test_one_short_series_keeps_its_trend_and_season():
    months = np.arange(48)
    mean = (100 + 2 * months) * (1 + 0.3 * np.sin(months * np.pi / 6))
    noise = np.random.default_rng(0).normal(1, 0.02, 36)
    np.testing.assert_allclose(lone(mean[:36] * noise, 12, "MS").predict().forecast, mean[36:], 0.1)


def test_a_yearly_holiday_is_learnt():
    days = pd.date_range("2019-01-01", "2024-12-15")
    is_holiday = (days.month == 12) & (days.day == 25)
    sales = np.random.default_rng(0).normal(100, 3, len(days)) - 70 * is_holiday
    found = Forecaster("y", 14).fit(pd.DataFrame({"day": days, "y": sales})).predict()
    assert found.set_index("day")["forecast"]["2024-12-25"] < 60


@pytest.mark.parametrize("seed", range(3))
def test_last_year_gets_no_wild_weight_when_it_first_comes_into_view(seed):
    table = shops(n_days=731, seed=seed).drop(columns="mean")
    backtest = Forecaster("y", 14, by="shop").fit(table).summary_["backtest"]
    assert backtest["error"] < 0.8 * backtest["naive_error"]


def test_names_that_differ_only_in_case_are_two_series_and_a_warning():
    table = shops().drop(columns="mean").replace({"s1": "S0"})
    with pytest.warns(MaxMarginWarning, match="both 's0' and 'S0'"):
        assert Forecaster("y", 2, by="shop").fit(table).predict()["shop"].nunique() == 3


def test_recent_holidays_do_not_lower_their_weekday():
    sales = np.random.default_rng(0).normal(100, 2, 140)
    sales[[-7, -35]] = 30
    np.testing.assert_allclose(lone(sales, 14).predict()["forecast"], 100, rtol=0.06)


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([0, 0, 1, 1, 2.5, 1e9, -3, np.nan]), min_size=0, max_size=60),
    st.integers(1, 30),
    st.sampled_from(["h", "D", "MS", "YS"]),
)
def test_any_values_give_a_finite_band_around_the_forecast(values, horizon, frequency):
    band = lone([1, 0, *values], horizon, frequency).predict()[BAND].to_numpy()
    assert band.shape == (horizon, 3)
    assert np.isfinite(band).all()
    assert (np.diff(band) >= 0).all()
    assert -3 in values or (band >= 0).all()


def test_a_history_that_is_too_short_to_test_says_so():
    with pytest.warns(MaxMarginWarning, match="too short to test forecasts past step"):
        lone(np.arange(10.0), 12)


def promoted():
    table = shops()
    table["offer"] = np.where(np.random.default_rng(1).random(len(table)) < 0.2, "yes", "no")
    table[["y", "mean"]] *= np.where(table[["offer"]] == "yes", 1.5, 1)
    past, truth = hold_out(table, 14)
    return pd.concat([past, truth.assign(y=np.nan)]), truth


def test_a_known_promotion_is_read_from_future_rows():
    table, truth = promoted()
    model = Forecaster("y", 14, by="shop", known="offer").fit(table)
    assert np.abs(model.predict()["forecast"] / truth["mean"] - 1).mean() < 0.05
    assert_frame_equal(model.predict(table), model.predict())
    with pytest.raises(ValueError, match=r"no row for 2024-10-26 of 's2'.*'offer' filled in"):
        model.predict(table[:-1])


def test_a_newer_history_needs_no_new_fit():
    newer, truth = hold_out(shops(4, 400), 7)
    model = Forecaster("y", 7, by="shop").fit(shops())
    found = model.predict(newer.assign(y=3 * newer["y"]))
    assert found["day"].tolist() == truth["day"].tolist()
    assert np.abs(found["forecast"] / (3 * truth["mean"]) - 1).mean() < 0.05
    with pytest.raises(ValueError, match="1 week apart, and the model's step is 1 day"):
        model.predict(newer[newer["day"].dt.day_of_week == 0])


def test_a_series_that_only_repeats_itself_is_named():
    table = shops(12)
    is_copy = table["shop"] == "s4"
    jumps = np.random.default_rng(0).normal(0, 0.3, (43, 7)).cumsum(axis=0).ravel()[:300]
    table.loc[is_copy, "y"] = 100 * np.exp(jumps)
    test = Forecaster("y", 7, by="shop").fit(table).summary_["backtest"]
    assert [each["name"] for each in test["beaten"]] == ["s4"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizon": 0}, "horizon"),
        ({"horizon": 10**9}, "horizon"),
        ({"coverage": 90}, "coverage"),
        ({"target": "sold"}, "no column.*'sold'"),
        ({"target": "shop", "by": ()}, "'shop'.*number"),
        ({"known": "shop"}, "named twice"),
    ],
)
def test_bad_settings_are_named_and_leave_no_fit(change, message):
    model = Forecaster("y", 3, by="shop").fit(shops(2, 50))
    with pytest.raises(ValueError, match=message):
        model.set_params(**change).fit(shops(2, 50))
    with pytest.raises(NotFittedError):
        model.predict()
