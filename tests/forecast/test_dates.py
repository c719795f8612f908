"""The dates that a forecast continues. pandas' own ranges give the expected ones."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from maxmargin import Forecaster, MaxMarginWarning

pytestmark = pytest.mark.filterwarnings("ignore:In the backtest|The history is too short")


def fit(dates, horizon=5, **others):
    values = 50 + np.random.default_rng(0).normal(size=len(dates))
    return Forecaster("y", horizon).fit(pd.DataFrame({"date": dates, "y": values, **others}))


def future(model):
    return model.predict()["date"].tolist()


@pytest.mark.parametrize(
    ("frequency", "step", "seasons"),
    [
        ("min", "1 minute", [1440]),
        ("15min", "15 minutes", [96, 672]),
        ("h", "1 hour", [24, 168]),
        ("D", "1 day", [7]),
        ("B", "1 day, 5 times a week", [5]),
        ("W-WED", "1 week", [52]),
        ("2W", "2 weeks", [26]),
        ("MS", "1 month", [12]),
        ("ME", "1 month, at month ends", [12]),
        ("QS", "1 quarter", [4]),
        ("QE", "1 quarter, at month ends", [4]),
        ("YS", "1 year", []),
        ("YE", "1 year, at month ends", []),
    ],
)
@pytest.mark.parametrize("as_text", [False, True])
def test_every_step_is_continued(frequency, step, seasons, as_text):
    dates = pd.date_range("1990-01-01", periods=75, freq=frequency)
    model = fit(dates[:62].astype(str) if as_text else dates[:62], 13)
    assert future(model) == list(dates[62:])
    history = model.summary_["history"]
    assert (history["step"], history["seasons"], history["n_gaps"]) == (step, seasons, 0)


def test_a_day_of_the_month_is_kept():
    dates = [pd.Timestamp(2020 + month // 12, month % 12 + 1, 15) for month in range(35)]
    assert future(fit(dates[:30])) == dates[30:]


def test_the_last_working_day_counts_as_the_month_s_end():
    model = fit(pd.date_range("2020-01-01", periods=36, freq="BME"))
    assert future(model) == list(pd.date_range("2023-01-01", periods=5, freq="ME"))


def test_holidays_are_gaps_among_working_days():
    dates = pd.bdate_range("2024-01-01", periods=105)
    model = fit(dates[:100].delete([10, 33, 34]))
    assert future(model) == list(dates[100:])
    assert model.summary_["history"]["n_gaps"] == 3


def test_opening_hours_are_kept():
    hours = pd.date_range("2024-01-01", periods=24 * 40, freq="h")
    hours = hours[(hours.hour >= 9) & (hours.hour < 17) & (hours.day_of_week < 6)]
    model = fit(hours[:-30], 30)
    assert future(model) == list(hours[-30:])
    assert model.summary_["history"]["seasons"] == [8, 48]


@pytest.mark.parametrize(
    ("frequency", "form"),
    [
        ("D", "%d/%m/%Y"),
        ("D", "%m/%d/%Y"),
        ("D", "%d.%m.%y"),
        ("D", "%Y%m%d"),
        ("D", "%d %b %Y"),
        ("D", "%B %d, %Y"),
        ("h", "%m/%d/%Y %I:%M %p"),
        ("h", "%Y-%m-%dT%H:%M:%S"),
        ("W-MON", "%G-W%V"),
        ("MS", "%Y-%m"),
        ("MS", "%Y%m"),
        ("MS", "%b %Y"),
        ("MS", "%m/%Y"),
        ("MS", "%d/%m/%Y"),
        ("MS", "%m/%d/%Y"),
    ],
)
def test_dates_are_read_as_people_write_them(frequency, form):
    dates = pd.date_range("2021-01-11", periods=65, freq=frequency)
    assert future(fit(dates[:60].strftime(form))) == list(dates[60:])


@pytest.mark.parametrize("spell", [lambda periods: periods, lambda periods: periods.astype(str)])
def test_quarters_are_read(spell):
    periods = pd.period_range("2015Q1", periods=35, freq="Q")
    assert future(fit(spell(periods[:30]))) == list(periods[30:].start_time)


def test_bare_years_come_back_as_years():
    assert future(fit(range(1980, 2020), 3)) == [2020, 2021, 2022]


def test_a_column_of_times_completes_the_dates():
    hours = pd.date_range("2024-01-01", periods=245, freq="h")
    model = fit(hours[:240].strftime("%Y-%m-%d"), clock=hours[:240].strftime("%H:%M"))
    assert future(model) == list(hours[240:])


@pytest.mark.parametrize("end", ["2024-03-30 12:00", "2024-10-26 12:00", "2024-11-05"])
def test_a_daily_rhythm_keeps_its_hour_when_the_clocks_change(end):
    past = pd.date_range(end=end, periods=700, freq="h", tz="Europe/Berlin")
    ahead = pd.date_range(past[-1], periods=49, freq="h")[1:]
    table = pd.DataFrame({"date": past, "y": 10 + 90 * (past.hour == 8)})
    found = Forecaster("y", 48).fit(table).predict()
    assert found["date"].tolist() == list(ahead)
    np.testing.assert_allclose(found["forecast"], 10 + 90 * (ahead.hour == 8), rtol=0.02)


def test_an_hour_that_comes_twice_is_no_error():
    hours = pd.date_range("2024-10-10", periods=605, freq="h", tz="Europe/Berlin")
    with pytest.warns(MaxMarginWarning, match="1 time.* come twice"):
        assert future(fit(hours[:600].tz_localize(None))) == list(hours[600:].tz_localize(None))
    assert future(fit(hours[:600].astype(str))) == list(hours[600:])


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_a_table_comes_back_in_its_own_kind(convert):
    table = pd.DataFrame({"date": pd.date_range("2024-01-01", periods=60), "y": np.arange(60.0)})
    found = Forecaster("y", 3).fit(given := convert(table)).predict()
    assert type(found) is type(given)
    np.testing.assert_array_equal(
        found["forecast"], Forecaster("y", 3).fit(table).predict().forecast
    )


DAYS = pd.date_range("2024-01-01", periods=40)


@pytest.mark.parametrize(
    ("dates", "others", "message"),
    [
        (list("abcd"), {}, "No column of dates"),
        (DAYS, {"shipped": DAYS}, "'date' and 'shipped' all hold dates.*date="),
        ([*DAYS.astype(str), "soon"], {}, "must hold dates, but has 'soon'"),
        ([*DAYS, None], {}, "Row 41 has a value, but no date"),
        ([*DAYS, DAYS[3]], {}, "repeats 1 date.*2024-01-04 in rows 4 and 41"),
        (DAYS[0] + pd.to_timedelta(np.arange(40) ** 3, "s"), {}, "not evenly spaced"),
        (DAYS[:1], {}, "No series has two dates"),
    ],
)
def test_bad_dates_are_named(dates, others, message):
    with pytest.raises(ValueError, match=message):
        fit(dates, **others)


def test_repeated_dates_name_the_columns_that_would_settle_them():
    index = pd.MultiIndex.from_product([DAYS, list("ab"), list("xyz")]).to_frame()
    others = {"shop": index[1].values, "item": index[2].values, "id": np.arange(240)}
    with pytest.raises(ValueError, match=r"Columns '(shop|item)' and '(shop|item)' would.*by="):
        fit(index[0].values, **others)
