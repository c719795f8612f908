"""Territories through the command: depots, replanning and GeoJSON."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import shapely
from shapely.geometry import shape
from typer.testing import CliRunner

from maxmargin import load
from maxmargin.cli import app
from maxmargin.io.tables.geojson import _geometry
from maxmargin.table.results.outlines import outline_globe, unwrap

GEO = "--geo", "lat,lon"


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


@pytest.fixture(autouse=True)
def shops(tmp_path, monkeypatch):
    """They lie across the date line."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    places = {
        "lat": rng.uniform(-20, -14, 200),
        "lon": (rng.uniform(176, 184, 200) + 180) % 360 - 180,
    }
    table = pd.DataFrame(
        places | {"crates": rng.integers(1, 9, 200), "shop": [f'"é{n}</b>' for n in range(200)]}
    )
    table.to_csv("shops.csv", index=False)
    Path("depots.csv").write_text(
        "Depot;Latitude;Longitude;Capacity\nSuva;-18,1;178,4;150\nLau;-17,5;-178,5;\nLabasa;-16,4;179,3;250\n"
    )
    return table


@pytest.mark.slow
def test_limits_on_the_globe_are_connected_unless_that_is_turned_off():
    for more, expected in [([], True), (["--no-connected"], False), (["--stream"], False)]:
        run("cluster", "shops.csv", "-k", 3, *GEO, "--max-size", 80, "--model", "m", *more)
        assert load("m").estimator_.connected == expected


@pytest.mark.slow
def test_depots_give_the_count_the_names_and_the_capacities(shops):
    given = *GEO, "--load", "crates", "--depots", "depots.csv"
    result = run("cluster", "shops.csv", *given, "--model", "m", "--report", "map.html")
    plan = pd.read_csv(io.StringIO(result.stdout))
    loads = plan.groupby("cluster_name")["crates"].sum()
    assert loads["Suva"] <= 150
    assert loads["Labasa"] <= 250
    assert "-17.5, -178.5" in result.stderr
    assert "Stars are depots" in Path("map.html").read_text()
    assert np.array_equal(load("m").predict(shops), plan["cluster"])
    plan["crates"] += plan["cluster_name"] == "Suva"
    plan.drop(columns="cluster").rename(columns={"cluster_name": "today"}).to_csv(
        "next.csv", index=False
    )
    for more in (["--update", "m"], [*given, "--previous", "today"]):
        result = run("cluster", "next.csv", *more)
        new = pd.read_csv(io.StringIO(result.stdout))
        assert new.groupby("cluster_name")["crates"].sum()["Suva"] <= 150
        assert 0.85 < np.mean(new["cluster_name"] == new["today"]) < 1
        assert "from Suva to" in result.stderr
        assert ("--update" in more) == ("cluster_previous" in new)
        assert np.array_equal(new.get("cluster_previous", plan["cluster"]), plan["cluster"])


def test_geojson_has_every_place_inside_its_own_outline(shops):
    run(
        "cluster",
        "shops.csv",
        "-k",
        3,
        *GEO,
        "--load",
        "crates",
        "--balance",
        "5%",
        "-o",
        "p.geojson",
    )
    text = Path("p.geojson").read_text("utf-8")
    assert len(shapely.from_geojson(text).geoms) == 203
    outlines, points = (features := json.loads(text)["features"])[:3], features[3:]
    assert sum(each["properties"]["load"] for each in outlines) == shops["crates"].sum()
    assert [each["properties"]["shop"] for each in points] == shops["shop"].tolist()
    assert [each["properties"]["crates"] for each in points] == shops["crates"].tolist()
    for point in points:
        assert shape(outlines[point["properties"]["cluster"]]["geometry"]).contains(
            shape(point["geometry"])
        )


RNG = np.random.default_rng(0)
LAYOUTS = {
    "grid": np.mgrid[175.5:185:1, 60:70:1].reshape(2, -1).T,
    "line": np.c_[np.linspace(-3, 3, 30), np.full(30, 50.0)],
    "world": np.c_[RNG.uniform(-180, 180, 300), RNG.uniform(-85, 85, 300)],
    "street and ocean": np.r_[RNG.normal([9, 52], 1e-3, (80, 2)), [[-70, 40], [20, 70]]],
    "two": np.array([[0.0, 0], [1, 1]]),
    "one": np.array([[0.0, 0]]),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_outlines_of_any_labels_are_valid_polygons_that_follow_the_right_hand_rule(name):
    x, y = LAYOUTS[name].T
    labels = np.random.default_rng(0).choice(3, len(x), p=[0.7, 0.2, 0.1])
    outlines = outline_globe(np.c_[unwrap(x, x), y], labels, 3)
    for group in np.unique(labels):
        area = shape(_geometry(outlines[group]))
        assert area.is_valid
        assert np.abs(area.bounds).max() <= 180
        assert np.array_equal(shapely.contains_xy(area, (x + 180) % 360 - 180, y), labels == group)
        for piece in shapely.get_parts(area):
            assert piece.exterior.is_ccw
            assert not any(hole.is_ccw for hole in piece.interiors)


@pytest.mark.parametrize(
    ("depots", "options", "message"),
    [
        ("name,lat,lon\na,1,1\nA,2,2\n", GEO, "a name of its own"),
        ("name,lat\na,1\nb,2\n", GEO, "need a column 'lon'"),
        ("name,lat,lon\na,1,1\nb,95,2\n", GEO, "a latitude from -90 to 90"),
        ("name,lat,lon\na,1,1\nb,2,2\n", [*GEO, "-k", 3], "There are 2 depots"),
        ("name,lat,lon,capacity\na,1,1,9\nb,2,2,9\n", GEO, "room for 18 rows"),
        (
            "name,lat,lon,capacity\na,1,1,9\nb,2,2,9\n",
            [*GEO, "--balance", "5%"],
            "one or the other",
        ),
    ],
)
def test_bad_depots_are_named(depots, options, message):
    Path("depots.csv").write_text(depots)
    assert (
        message in run("cluster", "shops.csv", "--depots", "depots.csv", *options, status=2).stderr
    )
