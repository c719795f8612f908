import numpy as np
import pytest
from typer.testing import CliRunner

from maxmargin.cli import app
from maxmargin.table.results import validation


@pytest.mark.parametrize("n_jobs", [1, 3])
def test_the_folds_keep_to_the_estimators_own_threads(tmp_path, monkeypatch, n_jobs):
    rows = np.c_[np.random.default_rng(0).normal(size=(60, 2)), np.arange(60) % 2]
    np.savetxt(path := tmp_path / "t.csv", rows, "%g", ",", header="a,b,y", comments="")
    seen, map_tiles = [], validation.map_tiles
    monkeypatch.setattr(validation, "map_tiles", lambda *a: seen.append(a[2]) or map_tiles(*a))
    line = ["fit", path, "--target", "y", "--model", tmp_path / "m", "--set", f"n_jobs={n_jobs}"]
    assert CliRunner().invoke(app, list(map(str, line))).exit_code == 0
    assert seen[0] == n_jobs
