import datetime
import io
import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score as ari
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from maxmargin.cli import app
from maxmargin.table import source

OLD = Path(__file__).parents[1] / "io" / "models" / "saved" / "1"
N, GROUP = 240, np.arange(240) % 3


def run(line, *more, status=0):
    result = CliRunner().invoke(app, [*line.split(), *map(str, more)])
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


def rows_of(line, *more):
    return pd.read_csv(io.StringIO(run(line, *more).stdout))


def summary(line):
    return json.loads(run(f"{line} --json").stdout)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(10 * GROUP).round(2), "z": rng.normal(size=N).round(2)})
    frame["plan"] = np.array(["free", "paid", "trial"])[GROUP]
    frame.to_csv("t.csv", index=False)
    return frame


def with_target(table, y):
    table.assign(y=y).to_csv("y.csv", index=False)
    return summary("fit y.csv --target y --model m --folds 3 --report r.html")


def test_fit_takes_a_regressor_and_a_linear_kernel_for_a_plane(table):
    found = with_target(table, table["x"] + 3 * table["z"] + np.sin(np.arange(N) ** 2))
    assert (found["estimator"], found["kernel_choice"]["kernel"]) == ("LocalSVR", "linear")
    assert [b["name"] for b in found["scores"]["baselines"]] == ["the median", "linear regression"]
    assert found["warnings"] == []
    assert "Chose the linear kernel" in run("inspect m").stdout


def test_fit_takes_a_classifier_and_an_rbf_kernel_for_a_band_and_gives_probabilities(table):
    found = with_target(table, np.where(table["z"].abs() < 0.5, "in", "out"))
    assert found["kernel_choice"]["kernel"] == "rbf"
    assert found["scores"]["auc"] > 0.95 > 0.7 > found["scores"]["baselines"][1]["auc"]
    rows = rows_of("predict m y.csv --scores")
    assert np.allclose(rows["prediction_probability_in"] + rows["prediction_probability_out"], 1)
    auc = roc_auc_score(rows["y"] == "in", rows["prediction_probability_in"])
    assert summary("evaluate m y.csv")["scores"]["auc"] == pytest.approx(auc, abs=1e-3)
    assert list(rows_of("predict m y.csv")) == [*table, "y", "prediction"]


@pytest.mark.parametrize("options", ["--folds 0", "--method mpm --stream"])
def test_probabilities_come_without_folds_and_in_pieces_too(options):
    run(f"fit t.csv --target plan --model m {options}")
    rows = rows_of("predict m t.csv --scores")
    assert rows["prediction_probability_paid"][GROUP == 1].min() > 0.5


@pytest.mark.parametrize(
    ("as_classes", "baseline"), [(True, "the largest class"), (False, "the median")]
)
def test_a_target_of_noise_gets_a_warning(table, as_classes, baseline):
    noise = np.random.default_rng(1).normal(size=N)
    assert baseline in " ".join(
        with_target(table, noise > 0.5 if as_classes else noise)["warnings"]
    )


def test_a_certificate_leads_the_page(table):
    table[:120].to_csv("a.csv", index=False)
    table[120:].to_csv("b.csv", index=False)
    run("fit a.csv --target plan --method mpm --model m")
    assert run("evaluate m b.csv --report r.html").stdout.startswith("Certificate")
    assert Path("r.html").read_text().split("<h2>")[1].startswith("Certificate")


def test_a_series_is_forecast_with_intervals_beside_its_baselines():
    days, rng = pd.date_range("2024-01-01", periods=294), np.random.default_rng(0)
    truth = 20.0 - 12 * (days.day_of_week > 4)
    sales = np.where(np.arange(294) < 280, rng.normal(truth).round(1), np.nan)
    pd.DataFrame({"day": days, "sales": sales}).to_csv("s.csv", index=False)
    found = summary(
        "fit s.csv --target sales --lags 7 --coverage 80% --model m --report r.html --folds 2"
    )
    names = [baseline["name"] for baseline in found["scores"]["baselines"]]
    assert names[1:3] == ["the last value", "the last season (7 rows before)"]
    assert "Against time" in Path("r.html").read_text()
    result = run("predict m s.csv --scores")
    future = pd.read_csv(io.StringIO(result.stdout))[280:]
    np.testing.assert_allclose(future["prediction"], truth[280:], atol=1.5)
    assert (future["prediction_low"] < future["prediction_high"]).all()
    assert "Predicted 287 rows.\nLeft 7 row(s) empty" in result.stderr


@pytest.mark.parametrize(("name", "added"), [("table", ["prediction_score_b"]), ("table_lags", [])])
def test_an_older_model_gives_what_scores_it_has_and_says_so(name, added):
    pd.DataFrame({"x": [0, 1, 3.5], "kind": "p", "label": "a", "y": [1, 2, 3.5]}).to_csv(
        "o.csv", index=False
    )
    result = run("predict", OLD / f"{name}.model", "o.csv", "--scores")
    assert list(pd.read_csv(io.StringIO(result.stdout)))[5:] == added
    assert "The model has no" in result.stderr


def test_names_appear_in_every_output():
    clusters = rows_of("cluster t.csv -k 3 --model m")["cluster"]
    run("rename m 0=Loyal 1==Lapsed")
    run("rename m", "loyal=Most loyal")
    expected = clusters.map({0: "Most loyal", 1: "'=Lapsed", 2: "2"})
    assert rows_of("predict m t.csv")["prediction_name"].tolist() == expected.tolist()
    assert "[Most loyal]" in run("inspect m").stdout
    run("predict m t.csv -o out.xlsx")
    heading = next(openpyxl.load_workbook("out.xlsx")["profile"].values)
    assert heading[2:] == ("0 Most loyal", "1 =Lapsed", "2")
    run("rename m 0= 1=")
    assert "prediction_name" not in rows_of("predict m t.csv")


def test_known_rows_give_their_names_to_the_output_and_the_model(table):
    table.assign(plan=table["plan"].where(table.index < 6)).to_csv("k.csv", index=False)
    assert rows_of("cluster k.csv -k 3 --known plan --model m")["cluster_name"].equals(
        table["plan"]
    )
    assert rows_of("predict m t.csv")["prediction_name"].equals(table["plan"])


@pytest.mark.parametrize(
    ("names", "cause"), [("3=A", "no cluster '3'"), ("0=A 1=a", "same name"), ("A", "CLUSTER=NAME")]
)
def test_a_bad_name_leaves_the_model_as_it_was(names, cause):
    run("cluster t.csv -k 3 --model m -q")
    before = Path("m").read_bytes()
    assert cause in run(f"rename m {names}", status=2).stderr
    assert Path("m").read_bytes() == before


@pytest.mark.parametrize("how", ["--no-stream", "--stream"])
def test_a_workbook_has_numbers_as_numbers_text_as_text_and_a_profile(table, how):
    table = table.assign(
        code="007", note="=1+1", site="http://a.example", rate="12.5%", card=10**17 + 1
    )
    table.to_csv("e.csv", sep=";", decimal=",", index=False)
    Path("e.csv").write_text(Path("e.csv").read_text().replace("12.5%", "12,5%"))
    run(f"cluster e.csv -k 3 -o out.xlsx {how}")
    book = openpyxl.load_workbook("out.xlsx")
    first = book["rows"][2]
    expected = [*table.iloc[0, :6], 0.125, str(10**17 + 1)]
    assert [cell.value for cell in first[:8]] == expected
    assert "".join(cell.data_type for cell in first) == "nnssssnsn"
    assert first[5].hyperlink is None
    rows, profile = (
        pd.read_excel("out.xlsx", engine="openpyxl"),
        {row[0]: row[2:] for row in book["profile"].values},
    )
    assert profile["x, median"] == pytest.approx(tuple(rows.groupby("cluster")["x"].median()))
    assert profile["plan = paid"] == tuple((rows["plan"] == "paid").groupby(rows["cluster"]).mean())


def test_typed_dates_and_gaps_reach_a_workbook(table):
    table.assign(day=pd.Timestamp("2024-02-29", tz="UTC"), gap=np.nan, on=True).to_parquet("t.pq")
    run("cluster t.pq -k 3 -o out.xlsx")
    cells = [cell.value for cell in openpyxl.load_workbook("out.xlsx")["rows"][2]]
    assert cells[3:6] == [datetime.datetime(2024, 2, 29), None, True]


def test_a_cell_too_long_for_a_workbook_is_refused(table):
    table.assign(note="a" * 40_000)[:20].to_csv("long.csv", index=False)
    assert "32,767" in run("cluster long.csv -k 2 -o out.xlsx", status=2).stderr
    assert not Path("out.xlsx").exists()


@pytest.fixture
def notes():
    rng = np.random.default_rng(0)
    words = np.array(["card lost stolen block", "loan rate term repay", "app login crash reset"])
    texts = [
        f"the {' '.join(rng.choice(own.split(), 3))} w{rng.integers(60)}" for own in words[GROUP]
    ]
    pd.DataFrame({"note": texts}).to_csv("n.csv", index=False)
    vectors = np.eye(3, 8)[np.arange(N) // 80] + 0.05 * rng.normal(size=(N, 8))
    np.save("v.npy", vectors.astype(np.float16))
    np.savetxt("v.csv", vectors, delimiter=",")
    pd.DataFrame({"note": texts, "embedding": list(vectors)}).to_parquet("n.pq")
    return words


def test_texts_are_clustered_by_their_words_which_describe_them(notes):
    found = summary("cluster n.csv -k 3 --text note --model m -o out.csv --report r.html")
    assert {frozenset(c["words"][:4]) for c in found["clusters"]} == {
        frozenset(w.split()) for w in notes
    }
    rows = rows_of("predict m out.csv")
    assert ari(GROUP, rows["cluster"]) == 1
    assert rows["cluster"].equals(rows["prediction"])


@pytest.mark.parametrize(
    "given",
    ["n.csv --vectors v.npy", "n.csv --vectors v.npy --stream", "n.csv --vectors v.csv", "n.pq"],
)
def test_vectors_decide_and_the_text_only_describes(notes, given):
    found = summary(f"cluster {given} -k 3 --text note --model m -o out.pq")
    assert (found["n_features"], found["columns"][0]["kind"]) == (8, "description")
    assert "words" in found["clusters"][0]
    rows = pd.read_parquet("out.pq")
    assert "vectors" not in rows
    assert ari(np.arange(N) // 80, rows["cluster"]) == 1
    assert rows_of(f"predict m {given}")["prediction"].tolist() == rows["cluster"].tolist()


def test_vectors_that_are_missing_or_do_not_match_are_named(notes):
    run("cluster n.csv -k 3 --vectors v.npy --model m -q")
    assert "--vectors" in run("predict m n.csv", status=2).stderr
    np.save("few.npy", np.ones((7, 8)))
    assert "7 vectors" in run("predict m n.csv --vectors few.npy", status=2).stderr
    assert "is an input" in run("cluster n.csv -k 3 --vectors v.csv -o v.csv", status=2).stderr


def test_a_weight_is_given_by_name():
    found = summary("cluster t.csv -k 2 --weight Z=50 -o out.csv")
    assert found["clusters"][0]["traits"][0]["feature"] == "z"
    assert "COLUMN=W" in run("cluster t.csv -k 2 --weight z", status=2).stderr


def test_a_streamed_table_gets_the_same_columns_from_counts_of_all_its_rows(monkeypatch):
    monkeypatch.setattr(source, "_SAMPLE_ROWS", 1000)
    rng, n = np.random.default_rng(0), 6000
    frame = pd.DataFrame(
        {"pay": rng.lognormal(size=n), "job": [f"j{j}" for j in rng.zipf(1.5, n) % 300]}
    )
    frame["gaps"] = np.where(np.arange(n) < 181, np.nan, rng.normal(size=n))
    frame["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=n), "D")
    frame.assign(y=frame["pay"] > 1).to_csv("big.csv", index=False)
    line = "fit big.csv --target y --method mpm --folds 2 --model m"
    pieces, whole = (summary(f"{line} {how}")["columns"] for how in ("--stream", "--no-stream"))
    assert pieces == whole
    assert all(
        whole[i][key] for i, key in enumerate(["is_tamed", "n_pooled", "has_flag", "has_season"])
    )


def test_other_columns_describe_topics_and_shape_them_only_if_named(notes):
    extra = {"desk": np.where(np.arange(N) < 120, "north", "south"), "odd": ["1"] * 239 + ["oops"]}
    pd.read_csv("n.csv").assign(**extra).to_csv("n.csv", index=False)
    found = summary("cluster n.csv -k 3 --text note -o out.csv")
    assert ari(GROUP, pd.read_csv("out.csv")["cluster"]) == 1
    assert [line["clusters"] for line in found["profile"]] == [[0.5] * 3]
    rows = rows_of("cluster n.csv -k 2 --text note --weight desk=3")
    assert ari(rows["desk"], rows["cluster"]) == 1
