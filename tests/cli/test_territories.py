import io
import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics.pairwise import haversine_distances
from typer.testing import CliRunner

from maxmargin.cli import app

GEO = ["--geo", "lat,lon"]


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def cluster(table, *options):
    result = run("cluster", table, *options, "--json", "--quiet")
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout)), json.loads(result.stderr)


@pytest.fixture
def islands(tmp_path):
    """Three islands of 40 places. The first lies across the date line."""
    rng, island = np.random.default_rng(0), np.repeat([0, 1, 2], 40)
    lat, lon = (
        np.array([[-17, 180], [-20, 168], [-14, 190]])[island] + rng.normal(size=(120, 2))
    ).T
    columns = {"lat": lat, "lon": (lon + 180) % 360 - 180, "demand": rng.integers(1, 9, 120)}
    frame = pd.DataFrame({"shop": rng.choice(["kiosk", "market", "mall"], 120), **columns})
    frame.to_csv(tmp_path / "in.csv", index=False)
    return tmp_path / "in.csv"


@pytest.mark.parametrize("options", [[], ["--stream"], ["--scale", "none"]])
def test_distance_on_the_globe_crosses_the_date_line(islands, options):
    rows, summary = cluster(islands, "-k", 3, *GEO, *options)
    assert ari(rows["cluster"], np.arange(120) // 40) == 1
    for group in summary["clusters"]:
        places = np.radians(rows.loc[rows["cluster"] == group["cluster"], ["lat", "lon"]])
        centre = np.radians([[group["centre"]["lat"], group["centre"]["lon"]]])
        farthest = 6371.0088 * haversine_distances(places, centre).max()
        assert group["radius_km"] == pytest.approx(farthest)
        assert farthest < 500


def test_a_saved_model_places_new_rows(islands, tmp_path):
    rows, _ = cluster(islands, "-k", 3, *GEO, "--model", tmp_path / "m")
    (tmp_path / "new.csv").write_text("LON,LAT\n179.9,-17\n-179.9,-17\n180.1,-17\n")
    predicted = pd.read_csv(
        io.StringIO(run("predict", tmp_path / "m", tmp_path / "new.csv").stdout)
    )
    assert set(predicted["prediction"]) == {rows["cluster"][0]}


@pytest.mark.parametrize(("balance", "sizes"), [("0%", {17, 18}), ("15%", set(range(15, 20)))])
def test_balance_shares_out_the_rows(islands, balance, sizes):
    rows, _ = cluster(islands, "-k", 7, *GEO, "--balance", balance)
    assert set(rows["cluster"].value_counts()) <= sizes


def test_balance_shares_out_the_load_if_there_is_one(islands):
    rows, summary = cluster(islands, "-k", 5, *GEO, "--load", "demand", "--balance", "2%")
    loads = rows.groupby("cluster")["demand"].sum()
    assert (loads / loads.mean()).between(0.98, 1.02).all()
    assert [group["load"] for group in summary["clusters"]] == loads.tolist()


def test_plain_coordinates_get_a_centre_and_a_radius_in_their_units(islands):
    options = "--ignore", "shop", "--load", "demand", "--max-load", "400,100,100", "--max-size", 90
    rows, summary = cluster(islands, "-k", 3, *options)
    assert (rows.groupby("cluster")["demand"].sum() <= [400, 100, 100]).all()
    places, first = rows.loc[rows["cluster"] == 0, ["lat", "lon"]], summary["clusters"][0]
    assert first["centre"] == pytest.approx(places.mean().to_dict())
    assert first["radius"] == pytest.approx(np.linalg.norm(places - places.mean(), axis=1).max())


def test_the_summary_and_the_report_show_the_groups(islands, tmp_path):
    options = "--load", "demand", "--max-load", 150, "--report", tmp_path / "r.html"
    said = run("cluster", islands, "-k", 4, *GEO, *options).stderr
    for phrase in (
        "Method: connected territories",
        "on the globe: lat, lon",
        "decides: shop",
        " km",
    ):
        assert phrase in said
    assert "The groups, each with its load." in (tmp_path / "r.html").read_text()


def test_only_a_table_of_places_gets_the_hint(islands):
    hinted = [
        "--geo lat,lon" in run("cluster", islands, "-k", 3, *options).stderr
        for options in (["--ignore", "demand"], [], GEO)
    ]
    assert hinted == [True, False, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--geo shop,lon", "'shop' must hold numbers"),
        ("--geo lon,lat", "Swap them"),
        ("--geo lat", "--geo takes two columns"),
        ("--geo lat,lat", "must name two columns"),
        ("--geo lat,long", "Is it 'lon'?"),
        ("--load demand", "--load needs a limit"),
        ("--max-load 5", "need --load COLUMN"),
        ("--load lat --max-load 5", "a load of at least 0 in every row, but has '-16"),
        ("--load demand --max-load 100", "leaves room for 300 in 3 clusters"),
        ("--load demand --max-load 10%", "'10%' is not a load"),
        ("--load demand --max-load 500 --stream", "--load needs the whole table"),
        ("--balance 5", "such as 5% or 0.05"),
        ("--balance 5% --max-size 50", "Give one or the other"),
        ("--balance 5% -k auto", "not -k auto"),
        ("--balance 5% --method svrm3c", "does not apply"),
    ],
)
def test_bad_limits_and_places_name_their_cause(islands, options, message):
    result = run("cluster", islands, *["-k", 3] * ("-k" not in options), *options.split())
    assert result.exit_code == 2
    assert message in result.stderr


def test_a_swap_that_the_names_do_not_show_is_found_by_the_values(islands):
    pd.read_csv(islands).rename(columns={"lat": "a", "lon": "b"}).to_csv(islands, index=False)
    result = run("cluster", islands, "-k", 3, "--geo", "b,a")
    assert "'b' must have a latitude from -90 to 90 in every row" in result.stderr


def test_a_row_without_a_place_is_named(tmp_path):
    (tmp_path / "in.csv").write_text("lat,lon\n1,2\n3,\n5,6\n")
    assert "an empty cell in row 2" in run("cluster", tmp_path / "in.csv", "-k", 2, *GEO).stderr
