import base64
import errno
import io
import json
import os
import re
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

import maxmargin
from maxmargin.cli import app

HOSTILE = "<script>$\\x$\x1b[31m"


def run(line, *more, status=0, **options):
    result = CliRunner().invoke(app, [*line.split(), *more], **options)
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng, group = np.random.default_rng(0), np.arange(160) % 2
    x = rng.normal(size=160) + 8 * group
    frame = pd.DataFrame({"id": [f"{n:03}" for n in range(160)], "x": x, "z": rng.normal(size=160)})
    frame = frame.assign(y=2 * x + rng.normal(size=160), sick=np.where(group, "yes", "no"))
    frame[:100].to_csv("train.csv", index=False)
    frame[100:].to_csv("test.csv", index=False)
    return frame


@pytest.mark.parametrize(
    "options",
    [
        "mpm --ridge 0.1",
        "bmpm --positive NO --min-specificity 0.99",
        "mempm",
        "m4 --kernel rbf -C 2",
    ],
)
def test_classifiers_fit_predict_and_certify(options):
    fitted = json.loads(
        run(f"fit train.csv --target SICK --model m --json --method {options}").stdout
    )
    assert fitted["scores"]["accuracy"] > 0.95
    assert json.loads(run("inspect m --json").stdout)["scores"] == fitted["scores"]
    rows = pd.read_csv(io.StringIO(run("predict m test.csv").stdout), dtype=str)
    assert rows.prediction.tolist() == rows.sick.tolist()
    assert maxmargin.load("m").predict(pd.read_csv("test.csv")).tolist() == rows.sick.tolist()
    bounds = json.loads(run("evaluate m test.csv --json").stdout)["certificate"]["classes"]
    assert [b["lower_bound"] for b in bounds] == pytest.approx([(1 - 0.95**0.5) ** (1 / 30)] * 2)


def test_the_certificate_is_withheld_on_training_rows_in_any_form(tables):
    run("fit train.csv --target sick --model m")
    tables[:100][::-1].to_csv("resaved.csv", sep=";", decimal=",", index=False)
    tables.to_parquet("all.parquet")
    assert "No certificate: these are the rows" in run("evaluate m resaved.csv").stdout
    assert "No certificate: about 62%" in run("evaluate m all.parquet").stdout


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("lsvr", "5-fold"),
        ("lsvr --lags 2", "walk-forward"),
        ("sksvr --kernel linear --set tol=0.01", "5-fold"),
    ],
)
def test_regressors_fit_and_evaluate(options, method):
    assert method in run(f"fit train.csv --target y --model m --method {options}").stderr
    assert json.loads(run("evaluate m test.csv --json").stdout)["scores"]["r2"] > 0.85


@pytest.mark.parametrize(
    "method",
    [
        "maxmargin",
        "svrmmc --set max_iter=2",
        "svrm3c --set max_iter=2",
        "svrmkc --view x,SICK --view z --set max_iter=2",
    ],
)
def test_a_saved_clustering_predicts_its_own_rows(method):
    run(f"cluster train.csv -k 2 --model m -o out.csv --method {method}")
    rows = pd.read_csv(io.StringIO(run("predict m out.csv").stdout))
    assert rows.cluster.tolist() == rows.prediction.tolist()
    assert rows.groupby("sick").cluster.nunique().tolist() == [1, 1]


def test_known_rows_name_their_clusters_and_are_no_feature(tables):
    tables.assign(tag=["well", "ILL"] + [""] * 158).to_csv("tagged.csv", index=False)
    result = run("cluster tagged.csv -k 2 --known Tag --ignore sick")
    assert pd.read_csv(io.StringIO(result.stdout)).cluster.tolist() == [1, 0] * 80
    assert "[ILL] high" in result.stderr
    assert "Left out as asked: sick, tag." in result.stderr


def test_the_count_and_the_views_weights_are_found_and_saved():
    run("cluster train.csv -k auto --view x,y --view z --model m -o out.csv")
    summary = json.loads(run("inspect m --json").stdout)
    assert [cluster["size"] for cluster in summary["clusters"]] == [50, 50]
    assert summary["fitted"]["kernel_weights"][0] > 0.95
    assert max(summary["evidence"], key=lambda entry: entry["evidence"])["n_clusters"] == 2


def test_svmlight_files_of_different_widths(tables):
    dump_svmlight_file(tables[["x", "z"]], tables.sick == "yes", "train.svm", zero_based=False)
    run("fit train.svm --target label --model m")
    assert run("predict m -", input="0 1:8\n0 1:0.1\n").stdout == "label,prediction\n0,1\n0,0\n"
    rows = pd.read_csv(io.StringIO(run("cluster train.svm -k 2 --scale none").stdout))
    assert rows.groupby("label").cluster.nunique().tolist() == [1, 1]


def test_quiet_says_nothing_and_json_stays_apart_from_the_rows():
    assert run("cluster train.csv -k 2 --quiet").stderr == ""
    result = run("cluster train.csv -k 2 --json")
    assert [cluster["size"] for cluster in json.loads(result.stderr)["clusters"]] == [50, 50]
    assert len(result.stdout.splitlines()) == 101


@pytest.mark.parametrize(
    ("line", "n_figures"),
    [
        ("cluster odd.csv -k 2 -o out.csv", 2),
        ("fit odd.csv --target sick --method mpm --model m", 5),
        ("fit odd.csv --target y --method lsvr --model m", 2),
    ],
)
def test_users_text_stays_text_in_reports_and_the_terminal(tables, line, n_figures, tmp_path):
    odd = tables.rename(columns={"x": HOSTILE}).replace({"yes": HOSTILE})
    odd.to_csv("odd.csv", index=False)
    result = run(line, "--report", "page.html", color=True)
    page = (tmp_path / "page.html").read_text()
    figures = [base64.b64decode(data).decode() for data in re.findall('base64,([^"]+)', page)]
    assert len(figures) == n_figures
    assert "&lt;script&gt;" in page
    assert "<script" not in page + "".join(figures)
    assert "http" not in re.sub('base64,[^"]+|http-equiv', "", page)
    assert "\\x1b" in result.stderr
    assert "\x1b" not in result.stderr


def test_formulas_are_escaped_and_counted_unless_raw(tables):
    tables.assign(note="=1+1", n=-3).to_csv("risky.csv", index=False)
    result = run("cluster risky.csv -k 2")
    assert result.stdout.count(",'=1+1,-3,") == 160
    assert "Escaped 160" in result.stderr
    assert run("cluster risky.csv -k 2 --raw").stdout.count(",=1+1,-3,") == 160


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit train.csv --target sik --model new", "Is it 'sick'?"),
        ("fit train.csv --target y --model new --method m4", "use a regressor"),
        ("fit train.csv --target sick --model new --method lsvr", "must hold numbers"),
        ("fit train.csv --target sick --model new --ridge 1", "--ridge does not apply"),
        ("fit train.csv --target sick --model new --set colour=1", "--set takes"),
        ("fit train.csv --target sick --model new --lags 2", "needs a regressor"),
        ("fit train.csv --target sick --model train.csv", "is an input"),
        ("fit train.csv --target sick --model new --report new", "another output"),
        ("fit train.csv --target sick --model nowhere/new", "folder that exists"),
        ("cluster train.csv -k 2 -o new.xls", "Cannot write .xls"),
        ("cluster train.csv -k 3 --method svrmmc", "two clusters"),
        ("cluster train.csv -k some", "whole number, auto or a range"),
        ("cluster train.csv -k 2 --known id", "names 100 clusters"),
        ("cluster train.csv -k 2 --view x,nope", "no column 'nope'"),
        ("predict train.csv test.csv", "not a maxmargin model"),
        ("predict m test.csv -o m", "is an input"),
        ("evaluate m test.csv", "no target"),
    ],
)
def test_mistakes_get_one_message_and_change_no_file(line, message, tmp_path):
    run("cluster train.csv -k 2 --model m")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert message in run(line, status=2).stderr.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("error", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)]
)
def test_a_failure_in_the_last_file_leaves_the_earlier_ones_whole(
    error, status, tmp_path, monkeypatch
):
    def fail(*_, **__):
        raise error

    (tmp_path / "m").write_text("old")
    monkeypatch.setattr("maxmargin.cli.rows.write_packed", fail)
    run("cluster train.csv -k 2 --model m -o out.csv", status=status)
    assert (tmp_path / "m").read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"m", "train.csv", "test.csv"}


@pytest.mark.slow
def test_a_request_to_end_leaves_no_unpacked_input(tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "maxmargin", "cluster", "-", "-k", "2", "--stream", "-q"]
    settings = {"stdin": subprocess.PIPE, "env": os.environ | {"TMPDIR": str(scratch)}}
    with subprocess.Popen(command, **settings) as process:
        process.stdin.write(b"a,b\n" + b"1,2\n" * 10**6)  # It returns once the command is reading.
        assert list(scratch.glob("*/*"))
        process.terminate()
        process.stdin.close()  # A signal that comes between two reads waits for the second to end.
        assert process.wait() == 128 + signal.SIGTERM
    assert not list(scratch.iterdir())


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="It needs Linux's devices.")
def test_devices_take_a_model_and_are_named_when_full():
    run("cluster train.csv -k 2 --model /dev/null")
    assert "/dev/full: No space" in run("cluster train.csv -k 2 -o /dev/full", status=2).stderr


@pytest.mark.slow
def test_a_closed_pipe_ends_quietly():
    command = [sys.executable, "-m", "maxmargin", "cluster", "train.csv", "-k", "2", "-q"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@pytest.mark.parametrize("command", ["", "cluster", "fit", "predict", "evaluate", "inspect"])
def test_help_shows_an_example(command):
    assert f"Example: maxmargin {command}" in run(f"{command} --help").stdout


def test_the_command_starts_without_the_numerical_libraries():
    code = "import sys, maxmargin.cli; print({'numpy', 'pyarrow'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
