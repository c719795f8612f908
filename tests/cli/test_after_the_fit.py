"""Updates, rules, reasons and groups, through the command."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from maxmargin import load, save
from maxmargin.cli import app

NARROW = "--kernel", "rbf", "--gamma", 1, "--landmarks", 200  # It can learn each patient by heart.
NAMES = ["Small", "Big", "Gone"]


def run(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)))
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


def rows_of(*arguments):
    return pd.read_csv(io.StringIO(run(*arguments).stdout))


def customers(n_rows, seed):
    rng, kind = np.random.default_rng(seed), np.arange(n_rows) % 6 // 2
    spend = rng.normal(np.array([20, 200, 20])[kind], 4).round(2)
    days = rng.normal(np.array([30, 30, 300])[kind], 6).round()
    return pd.DataFrame(
        {
            "id": [f"c{seed}-{n}" for n in range(n_rows)],
            "spend": spend,
            "days": days,
            "kind": np.array(NAMES)[kind],
        }
    )


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def may():
    """The table of May, and a model whose clusters have their kinds' names."""
    customers(300, 0).to_csv("may.csv", index=False)
    rows = rows_of("cluster", "may.csv", "-k", 3, "--ignore", "kind", "--model", "may.model")
    names = rows.groupby("cluster")["kind"].first()
    run("rename", "may.model", *(f"{number}={name}" for number, name in names.items()))
    return rows


@pytest.mark.parametrize("more", [[], ["--stream"], ["-k", "auto", "--ignore", "kind"]])
def test_an_update_keeps_the_encoding_and_the_names(may, more):
    june = customers(360, 1)
    june.loc[2, "spend"] = 230
    june[["kind", "days", "spend"]].to_csv("june.csv", index=False)
    before = load("may.model").transform(june)
    rows = rows_of("cluster", "june.csv", "--update", "may.model", "--model", "may.model", *more)
    assert rows["cluster_name"].tolist() == june["kind"].tolist()
    assert np.array_equal(load("may.model").transform(june), before)
    assert not load("may.model").estimator.warm_start


@pytest.mark.parametrize("more", [[], ["--stream"], ["--update", "may.model"]])
def test_a_previous_column_says_who_moved_where(may, more):
    june = customers(306, 1).rename(columns={"kind": "was"})
    june.loc[[0, 1], "spend"] = 200
    june.loc[300:, "was"] = None
    june.to_csv("june.csv", index=False)
    given = "cluster", "june.csv", "--previous", "was", "-o", "out.csv", *more
    said = run(*given, "--report", "page.html").stderr
    assert "2 of 300 rows (0.7%) left their previous cluster. 6 row(s) had none." in said
    assert "Moved: 2 from Small to Big." in said
    assert (
        pd.read_csv("out.csv")["cluster_name"].tolist()
        == ["Big"] * 2 + customers(306, 1)["kind"].tolist()[2:]
    )
    page = Path("page.html").read_text()
    assert all(
        part in page for part in ("Who moved where", "c1-1<", "<h2>Rules", "share of the total")
    )


def test_previous_numbers_stay_the_clusters_own(may):
    may.assign(cluster=2 - may["cluster"]).drop(columns="kind").to_csv("old.csv", index=False)
    rows = rows_of("cluster", "old.csv", "--previous", "cluster", "--output-column", "new")
    assert list(rows)[-2:] == ["cluster", "new"]
    assert rows["new"].tolist() == rows["cluster"].tolist()


def test_an_emptied_cluster_and_a_new_group_are_warnings(may):
    june = customers(300, 1)
    june.loc[june["kind"] == "Gone", ["spend", "days"]] += [400, -280]
    june.to_csv("june.csv", index=False)
    said = run(
        "cluster", "june.csv", "--update", "may.model", "-o", "out.xlsx", "--report", "r.html"
    ).stderr
    assert "have emptied" in said
    assert "% of the rows fit none" in said


@pytest.mark.slow
def test_an_update_shares_out_the_new_load_as_the_model_did():
    rng = np.random.default_rng(0)
    towns = pd.DataFrame(
        {"x": rng.random(200), "y": rng.random(200), "people": rng.integers(1, 9, 200)}
    )
    towns.to_csv("a.csv", index=False)
    run("cluster", "a.csv", "-k", 4, "--load", "people", "--balance", "5%", "--model", "m")
    towns.assign(people=2 * towns["people"] + (towns["x"] > 0.5)).to_csv("b.csv", index=False)
    loads = rows_of("cluster", "b.csv", "--update", "m").groupby("cluster")["people"].sum()
    assert (loads / loads.mean()).between(0.95, 1.05).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give -k"),
        (["--update", "may.model", "-k", 2], "keeps the model's 3 clusters"),
        (["--update", "may.model", "--kernel", "rbf"], "--kernel asks for others"),
        (["--update", "may.model", "--ignore", "spend"], "--ignore asks for others"),
        (["--update", "may.model", "--previous", "id"], "neither the number nor the name"),
        (["--update", "may.model", "-o", "may.model"], "is an input"),
        (["--previous", "kind", "-k", 4], "has 3, not 4"),
        (["--previous", "kind", "--known", "id"], "cannot be used in an update"),
    ],
)
def test_what_an_update_cannot_honour_is_refused(may, options, message):
    assert message in run("cluster", "may.csv", *options, status=2).stderr


def test_the_profile_gives_shares_of_the_total(may):
    summary = json.loads(run("inspect", "may.model", "--json").stdout)
    shares = {line["column"]: line.get("shares_of_total") for line in summary["profile"]}
    assert shares["spend"] == pytest.approx(
        may.groupby("cluster")["spend"].sum() / may["spend"].sum()
    )


def test_explain_gives_words_or_only_sql(may):
    assert (
        "Big: the rules find 100% of it\n  days <= 200 and spend > 100"
        in run("explain", "may.model", "may.csv").stdout
    )
    sql = run("explain", "may.model", "may.csv", "--sql").stdout
    assert (sql[:5], sql[-5:], sql.count("WHEN")) == ("CASE\n", "\nEND\n", 2)
    may.assign(spend=may["spend"].map("${}".format)).to_csv("money.csv", index=False)
    assert "needs them as plain numbers" in run("explain", "may.model", "money.csv", "--sql").stderr


@pytest.mark.parametrize("is_older", [False, True])
def test_reasons_name_what_sets_a_rows_cluster_apart(may, is_older):
    if is_older:
        del (model := load("may.model")).typical_features_
        save(model, "may.model")
    rows = rows_of("predict", "may.model", "may.csv", "--reasons")
    for kind, reason in {
        "Big": r"spend = [\d.]+ \(high\)",
        "Gone": r"days = [\d.]+ \(high\)",
    }.items():
        assert rows.loc[rows["kind"] == kind, "prediction_reason_1"].str.fullmatch(reason).all()


def test_the_reasons_of_a_linear_model_are_its_terms():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(400, 3)).round(3), columns=["a", "b", "idle"])
    terms = (table - table.mean()) * [3, -2, 0]
    table.assign(y=terms.sum(axis=1)).to_csv("value.csv", index=False)
    table.assign(y=terms.sum(axis=1) > 0).to_csv("class.csv", index=False)
    for name, pushes in {
        "value": terms.abs(),
        "class": terms.mul(np.sign(terms.sum(axis=1)), axis=0),
    }.items():
        run("fit", f"{name}.csv", "--target", "y", "--kernel", "linear", "--model", "m")
        first = rows_of("predict", "m", f"{name}.csv", "--reasons")["prediction_reason_1"]
        assert np.mean(first.str.split().str[0] == pushes.idxmax(axis=1)) > 0.93
    run("fit", "value.csv", "--target", "y", "--kernel", "linear", "--model", "m")
    table[:1].assign(a=2, b=table["b"].mean()).to_csv("one.csv", index=False)
    reason = rows_of("predict", "m", "one.csv", "--reasons")["prediction_reason_1"][0]
    assert float(reason.removeprefix("a = 2 (")[:-1]) == pytest.approx(
        3 * (2 - table["a"].mean()), 0.05
    )


def patients(n_patients, seed, path, signal=0.0):
    """Ten near copies of each patient, whose target says nothing of another's without a signal."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(n_patients), 10)
    own = rng.normal(size=(n_patients, 6))
    frame = pd.DataFrame(own[who] + rng.normal(0, 0.05, (len(who), 6)), columns=list("abcdef"))
    value = (signal * own[:, 0] + rng.normal(size=n_patients))[who]
    frame = frame.assign(patient=[f"P{seed}-{n}" for n in who], value=value, y=value > 0)
    frame.to_csv(path, index=False)
    return frame


def test_a_patients_rows_stay_in_one_fold():
    patients(100, 0, "t.csv")
    given = (
        "fit",
        "t.csv",
        "--target",
        "y",
        "--ignore",
        "value",
        "--model",
        "m",
        "--json",
        *NARROW,
    )
    leaky, grouped = (
        json.loads(run(*given, *more).stdout) for more in ([], ["--group", "patient"])
    )
    assert "Name it with --group" in " ".join(leaky["warnings"])
    assert leaky["scores"]["accuracy"] > 0.95
    assert grouped["scores"]["accuracy"] < 0.65
    assert load("m").predict_proba(patients(100, 1, "new.csv")).max(axis=1).mean() < 0.7


def test_a_measurement_that_decides_the_target_is_no_identifier():
    age = np.random.default_rng(0).integers(18, 90, 600)
    pd.DataFrame({"age": age, "y": age > 50}).to_csv("t.csv", index=False)
    assert "--group" not in run("fit", "t.csv", "--target", "y", "--model", "m").stderr


def test_the_certificate_counts_each_new_patient_once():
    old = patients(60, 0, "t.csv", 3)
    run("fit", "t.csv", "--target", "y", "--ignore", "value", "--group", "patient", "--model", "m")
    pd.concat([old, patients(40, 1, "new.csv", 3)]).to_csv("both.csv", index=False)
    summary = json.loads(run("evaluate", "m", "both.csv", "--json").stdout)
    # Even 30 right of 30 would prove less than this.
    assert all(0.4 < each["lower_bound"] < 0.89 for each in summary["certificate"]["classes"])
    assert "60.0% of the rows have a 'patient'" in summary["warnings"][0]
    assert "No certificate" in run("evaluate", "m", "t.csv").stdout


@pytest.mark.slow
def test_guarantees_hold_for_new_patients():
    patients(200, 2, "t.csv")
    new, given = (
        patients(300, 1, "new.csv"),
        ["fit", "t.csv", "--group", "patient", "--model", "m", *NARROW, "--folds", 2],
    )
    run(*given, "--target", "value", "--ignore", "y", "--coverage", "80%", "--method", "lsvr")
    low, high = load("m").predict_interval(new).T
    assert new["value"].between(low, high).mean() > 0.72
    biased = "--target", "y", "--ignore", "value", "--method", "bmpm", "--confidence", 0.99
    run(*given, *biased, "--min-specificity", 0.8)
    assert np.mean(load("m").predict(new[~new["y"]]).astype(str) == "False") > 0.78
    assert "groups with rows" in run(*given, *biased, "--min-specificity", 0.99, status=2).stderr
