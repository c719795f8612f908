import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from maxmargin.cli import app

ASKED = ["--target", "units", "--horizon", 7]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def rows_of(result):
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout), dtype={"shop": str})


@pytest.fixture
def sales(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    days, rng = pd.date_range("2024-01-01", periods=140), np.random.default_rng(0)
    shops = {"007": 20, "=1+1": 200, "<b>$x$": 2000}
    frame = pd.concat(
        pd.DataFrame(
            {"day": days, "shop": name, "units": rng.poisson(size * (1 + days.day_of_week))}
        )
        for name, size in shops.items()
    ).sort_values("day", kind="stable")
    frame.to_csv("sales.csv", index=False)
    return frame


def test_repeated_dates_suggest_the_column_to_go_by(sales):
    result = run("forecast", "sales.csv", *ASKED)
    assert result.exit_code == 2
    assert "'shop' would tell the series apart" in result.stderr
    assert "--by" in result.stderr


def test_forecasts_are_written_with_names_that_stay_text(sales):
    result = run("forecast", "sales.csv", *ASKED, "--by", "shop", "--report", "page.html")
    rows = rows_of(result)
    assert list(rows) == ["shop", "day", "forecast", "forecast_low", "forecast_high"]
    assert rows["shop"].unique().tolist() == ["007", "'=1+1", "<b>$x$"]
    assert rows["day"][:2].tolist() == ["2024-05-20", "2024-05-21"]
    np.testing.assert_allclose(rows["forecast"][-7:], 2000 * np.arange(1, 8), rtol=0.05)
    assert "for repeating the last season's values" in result.stderr
    page = Path("page.html").read_text(encoding="utf-8")
    assert page.count("<figure") == 3
    assert "<b>" not in page


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet"])
def test_other_formats_hold_the_same_rows(sales, name):
    expected = rows_of(run("forecast", "sales.csv", *ASKED, "--by", "shop", "--raw"))
    assert run("forecast", "sales.csv", *ASKED, "--by", "shop", "-o", name).exit_code == 0
    rows = (
        pd.read_excel(name, engine="calamine", dtype={"shop": str})
        if "xlsx" in name
        else pd.read_parquet(name)
    )
    assert rows["shop"].tolist() == expected["shop"].tolist()
    assert rows["day"].astype(str).tolist() == expected["day"].tolist()
    np.testing.assert_allclose(rows["forecast"], expected["forecast"])


def test_a_saved_model_forecasts_from_a_newer_history(sales):
    sales[:-42].to_csv("older.csv", index=False)
    first = rows_of(run("forecast", "older.csv", *ASKED, "--by", "shop", "--model", "m"))
    pd.testing.assert_frame_equal(rows_of(run("predict", "m", "older.csv")), first)
    sales[::-1].to_csv("newer.csv", index=False)
    later = rows_of(run("predict", "m", "newer.csv"))
    assert (first["day"][0], later["day"][0]) == ("2024-05-06", "2024-05-20")
    assert json.loads(run("inspect", "m", "--json").stdout)["history"]["n_series"] == 3
    for refused in (
        ["evaluate", "m", "newer.csv"],
        ["rename", "m", "0=a"],
        ["predict", "m", "newer.csv", "--reasons"],
    ):
        result = run(*refused)
        assert (result.exit_code, "forecast" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("change", "status", "message"),
    [
        (lambda rows: rows[::-1], 2, "runs backwards"),
        (lambda rows: rows.drop(range(50, 60)), 0, "skips 10 date(s)"),
        (lambda rows: rows.iloc[np.r_[:50, 60:140, 50:60]], 0, "out of order"),
        (lambda rows: rows.loc[rows.index.repeat(2)], 0, "repeats 140 date(s)"),
    ],
)
def test_a_model_with_lags_checks_the_dates_and_points_to_forecast(sales, change, status, message):
    rows = sales.loc[sales["shop"] == "007", ["day", "units"]]
    rows.to_csv("clean.csv", index=False)
    change(rows).to_csv("changed.csv", index=False)
    lags = ["--target", "units", "--lags", 7, "--method", "lsvr"]
    assert "Warning" not in run("fit", "clean.csv", *lags, "--model", "m").stderr
    for command in (["predict", "m", "changed.csv"], ["fit", "changed.csv", *lags, "--model", "n"]):
        result = run(*command)
        assert result.exit_code == status
        assert message in result.stderr
        assert "maxmargin forecast" in result.stderr
