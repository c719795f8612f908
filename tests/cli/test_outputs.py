"""What the command says of an output's name, and of a disk that is full."""

import errno
import gzip
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import csv, parquet
from typer.testing import CliRunner

from maxmargin.cli import app

needs_devices = pytest.mark.skipif(not Path("/dev/full").exists(), reason="It needs Linux.")


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("scratch").mkdir()
    x, z = np.random.default_rng(0).normal([0, 9] * 150, size=(2, 300))
    csv.write_csv(table := pa.table({"x": x, "z": z}), "t.csv")
    return table


def run(line):
    return CliRunner().invoke(app, f"cluster -k 2 {line}".split())


def fail(line, most_bytes=2**30, stdout=subprocess.DEVNULL):
    """Return all that a command says when no file may pass a size. It must leave nothing behind."""
    pytest.importorskip("resource")
    code = f"import resource as r; r.setrlimit(r.RLIMIT_FSIZE, ({most_bytes}, {most_bytes})); "
    code += "from maxmargin.cli import main; main()"
    command, before = [sys.executable, "-B", "-c", code, *line.split()], set(Path().rglob("*"))
    settings = os.environ | {"TMPDIR": str(Path("scratch").resolve())}
    result = subprocess.run(command, env=settings, stdout=stdout, stderr=subprocess.PIPE, text=True)
    assert (result.returncode, set(Path().rglob("*"))) == (2, before), result.stderr
    (message,) = result.stderr.splitlines()
    return message


def blames_scratch(message):
    return message.startswith(f"Error: {Path('scratch').resolve()}: ") and "TMPDIR" in message


@pytest.mark.parametrize("name", ["out.geojson", "out.JSONL", "out.json.gz", "out.xlsm"])
def test_an_unknown_format_is_csv_with_a_warning(name):
    assert f"Warning: {name} is written as CSV" in run(f"t.csv -q -o {name}").stderr
    with (gzip.open if name.endswith(".gz") else open)(name, "rt") as written:
        assert written.readline() == "x,z,cluster\n"


def test_the_json_summary_has_that_warning():
    (warning,) = json.loads(run("t.csv --json -o out.geojson").stdout)["warnings"]
    assert ".geojson is not a known format" in warning


@pytest.mark.parametrize("name", ["a.CSV", "a.tsv.gz", "a.gz", "a.txt", "a.pq", "a", "v1.2/", "-"])
def test_a_known_format_or_a_folder_gets_no_warning(name):
    result = run(f"t.csv -q -o {name}")
    assert (result.exit_code, result.stderr) == (0, "")


def test_dates_past_9999_reach_a_workbook(table):
    days = np.datetime64("9999-12-30") + np.arange(300).astype("m8[D]")
    parquet.write_table(table.append_column("day", pa.array(days)), "t.pq")
    assert run("t.pq -o out.xlsx").exit_code == 0
    assert openpyxl.load_workbook("out.xlsx")["rows"]["C4"].value == "10000-01-01"


@pytest.mark.slow
def test_a_workbook_that_fills_the_scratch_folder_with_its_rows_names_that_folder():
    assert blames_scratch(fail("cluster t.csv -k 2 -q -o out.xlsx", 5000))


@pytest.mark.parametrize("most_bytes", [2500, 5000])
@pytest.mark.slow
def test_a_workbook_that_fills_the_scratch_folder_as_it_is_packed_names_it(table, most_bytes):
    csv.write_csv(table[:8], "few.csv")
    assert blames_scratch(fail("cluster few.csv -k 2 -q -o out.xlsx", most_bytes))


@needs_devices
@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet"])
@pytest.mark.slow
def test_a_full_disk_under_the_output_names_the_output(name):
    Path(name).symlink_to("/dev/full")
    assert fail(f"cluster t.csv -k 2 -q -o {name}") == f"Error: {name}: No space left on device."


@pytest.mark.parametrize("name", ["packed.csv.gz", "wide.csv --encoding utf-16", "t.csv"])
@pytest.mark.slow
def test_an_input_that_fills_the_scratch_folder_is_not_blamed(name):
    """It is unpacked there, or recoded, or its parsed cells are kept there."""
    Path("packed.csv.gz").write_bytes(gzip.compress(Path("t.csv").read_bytes()))
    Path("wide.csv").write_text(Path("t.csv").read_text(), "utf-16")
    assert blames_scratch(fail(f"cluster {name} -k 2 -q --stream", 5000))


@needs_devices
@pytest.mark.parametrize("options", ["-q", "--json -o /dev/null"])
@pytest.mark.slow
def test_a_full_standard_output_is_named(options):
    with Path("/dev/full").open("w") as full:
        message = fail(f"cluster t.csv -k 2 {options}", stdout=full)
    assert message == "Error: standard output: No space left on device."


def test_standard_output_is_not_blamed_for_another_failure(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOENT, "No usable temporary directory")

    monkeypatch.setattr("tempfile.mkdtemp", refuse)
    result = run("t.csv -q")
    assert (result.exit_code, result.stderr) == (2, "Error: No usable temporary directory.\n")
