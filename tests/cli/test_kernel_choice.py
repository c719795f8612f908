import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import maxmargin
from maxmargin import BiasedMPMClassifier
from maxmargin.cli import app
from maxmargin.table import source

ADVICE = "--kernel rbf may do better"


def run(options, table="ring.csv", status=0):
    target = "" if "--target" in options else "--target y"
    result = CliRunner().invoke(app, f"fit {table} {target} --model m {options}".split())
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


def summary(options, table="ring.csv"):
    return json.loads(run(f"{options} --json", table).stdout)


def ring(n_rows, seed):
    """The sick lie all around the well, so no line parts them."""
    rng, is_sick = np.random.default_rng(seed), np.arange(n_rows) % 3 == 0
    angle, radius = rng.uniform(0, 2 * np.pi, n_rows), rng.normal(1 + 2 * is_sick, 0.4)
    a, b = radius * np.cos(angle), radius * np.sin(angle)
    return pd.DataFrame({"a": a, "b": b, "y": np.where(is_sick, "sick", "well")})


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ring(180, 0).to_csv("ring.csv", index=False)


@pytest.mark.parametrize("options", ["", "--confidence 0.9", "--confidence 0.9 --stream"])
def test_bmpm_takes_the_kernel_that_catches_more(options):
    found = summary(f"--method bmpm --positive sick --min-specificity 0.9 {options}")
    assert found["kernel_choice"]["kernel"] == "rbf"
    new = ring(900, 1)
    is_right = maxmargin.load("m").predict(new) == new.y
    assert is_right[new.y == "sick"].mean() > 0.9
    assert is_right[new.y == "well"].mean() > 0.8


def test_bmpm_stays_linear_where_a_line_will_do():
    frame = ring(180, 0)
    frame.assign(a=frame.a + 20 * (frame.y == "sick")).to_csv("apart.csv", index=False)
    choice = summary("--method bmpm", "apart.csv")["kernel_choice"]
    assert (choice["kernel"], set(choice["figures"])) == ("linear", {"linear", "rbf"})


@pytest.mark.parametrize("options", ["--method bmpm", "--seed 3", "--method bmpm --stream"])
def test_the_rows_of_the_guarantee_play_no_part_in_the_choice(options, monkeypatch):
    frame = ring(180, 0)
    frame.assign(y=frame.y.mask(frame.index % 50 == 1)).to_csv("gaps.csv", index=False)
    compared, held, hold_out = set(), [], BiasedMPMClassifier._hold_out

    def watch(model, rows, seed):
        parts = hold_out(model, rows, seed)
        seen = parts[0] if model.confidence is None else parts[1]
        cells = set(seen.take(np.arange(seen.n_rows)).X[:, 0].round(9).tolist())
        (compared.update if model.confidence is None else held.append)(cells)
        return parts

    monkeypatch.setattr(BiasedMPMClassifier, "_hold_out", watch)
    run(f"--positive sick --confidence 0.9 {options}", "gaps.csv")
    assert len(compared) + len(held[0]) == 176
    assert compared.isdisjoint(held[0])


def test_a_sample_is_not_used_to_choose_under_a_guarantee(monkeypatch):
    monkeypatch.setattr(source, "_SAMPLE_ROWS", 150)
    said = run("--method bmpm --confidence 0.9 --stream").stderr
    assert "the guarantee rests on" in said
    assert ADVICE in said


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("--confidence 0.999 --min-specificity 0.999", "to hold out"),
        ("--confidence 0.9 --min-specificity 1", "min_specificity"),
        ("--confidence 1", "confidence"),
    ],
)
def test_a_guarantee_that_cannot_be_given_is_still_refused(options, complaint):
    assert complaint in run(f"--method bmpm {options}", status=2).stderr


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--method mpm", "--method mpm"),
        ("--method mempm", "--method mempm"),
        ("--method m4", "--method m4"),
        ("--method lsvr --target a", "--method lsvr"),
        ("--method bmpm --bound worst_case --min-specificity 0.001", "--bound worst_case"),
        ("--method bmpm --folds 0", "no cross-validation"),
        ("-C 1", "-C"),
        ("--set shrinkage=0.5", "--set"),
    ],
)
def test_a_comparison_that_is_skipped_is_owned_up_to(options, cause):
    (line,) = [line for line in run(options).stderr.splitlines() if ADVICE in line]
    assert cause in line


@pytest.mark.parametrize(
    "options", ["--kernel linear", "--set kernel=linear", "--method sksvr --target a --folds 0"]
)
def test_a_named_kernel_needs_no_comparison(options):
    assert "kernel_choice" not in summary(options)


def test_a_kernel_that_is_set_with_spaces_is_kept():
    line = ["fit", "ring.csv", "--target", "y", "--model", "m", "--set", "kernel = linear"]
    assert CliRunner().invoke(app, line).exit_code == 0
    assert maxmargin.load("m").estimator.kernel == "linear"


def test_a_setting_at_its_default_changes_no_choice():
    expected = summary("")["kernel_choice"]
    assert expected["kernel"] == "rbf"
    assert summary("--set max_iter=500")["kernel_choice"] == expected


def test_a_class_that_a_linear_model_never_gets_in_the_folds_is_named():
    rng, y = np.random.default_rng(0), np.repeat(["left", "right", "rare"], [200, 200, 12])
    a = rng.normal(size=len(y)) + 8 * (y == "right")
    pd.DataFrame({"a": a, "y": y}).to_csv("rare.csv", index=False)
    warned = summary("--method m4", "rare.csv")["warnings"]
    assert sum("no held-out row of class 'rare'" in each for each in warned) == 1
