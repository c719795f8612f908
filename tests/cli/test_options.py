"""An option that cannot bind changes nothing, and one that cannot be honoured is refused."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from typer.testing import CliRunner

from maxmargin import MaxMarginClustering
from maxmargin.cli import app

N_ROWS = 240


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def labels(*arguments):
    result = run("cluster", *arguments, "--quiet")
    assert result.exit_code == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout))["cluster"].tolist()


def write_documents(path, rng):
    """Three topics of 700 words each, in documents of very different lengths."""
    topic, lengths = np.arange(N_ROWS) % 3, rng.integers(1, 200, N_ROWS)
    words = 700 * topic[:, None] + rng.zipf(1.4, (N_ROWS, 25)).clip(max=699)
    cells = np.repeat(lengths, 25), (np.repeat(np.arange(N_ROWS), 25), words.ravel())
    dump_svmlight_file(sparse.csr_matrix(cells, dtype=float), topic, str(path))


def write_table(path, rng, kind):
    group = rng.integers(4, size=N_ROWS)
    skewed = rng.lognormal(group % 2, 1.0, (2, N_ROWS))
    flags = {name: rng.random(N_ROWS) < 0.1 + 0.2 * group for name in "cdef"}
    columns = {
        "amounts": dict(zip("ab", skewed, strict=True)),
        "axes": dict(zip("xy", skewed, strict=True)),
        "degrees": {"lat": skewed[0].clip(max=80), "lon": skewed[1]},
        "flags": {"a": skewed[0], **{name: 1 * flag for name, flag in flags.items()}},
        "wide": {f"v{j}": rng.normal(3 * (group == j % 4)) for j in range(8)},
    }[kind]
    pd.DataFrame(columns | {"demand": rng.integers(1, 9, N_ROWS)}).to_csv(path, index=False)
    return next(iter(columns))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.slow
def test_limits_that_cannot_bind_and_default_settings_change_no_label(tmp_path, seed):
    rng, path = np.random.default_rng(seed), tmp_path / "table"
    kind = ["documents", "amounts", "axes", "degrees", "flags", "wide"][seed]
    k = ["2", "4", "auto"][seed % 3]
    idle = [f"--max-size {size}" for size in (N_ROWS, 10 * N_ROWS, "100%", "1.0")]
    idle += [f"--max-size {N_ROWS - 1}"] * (k != "auto") + ["--balance 100%"] * (k == "2")
    idle += ["--min-size 1", "--min-size 0%", "--outliers 0", "--scale auto", "--kernel auto"]
    idle += ["--seed 0", "--method maxmargin"]
    defaults = MaxMarginClustering(random_state=0).get_params()
    # For documents the command's own metric is the cosine.
    defaults |= {"n_clusters": k} | ({"metric": "cosine"} if kind == "documents" else {})
    idle += [f"--set {name}={value}" for name, value in defaults.items()]
    line = [path, "-k", k]
    if kind == "documents":
        write_documents(path, rng)
    else:
        idle += [f"--weight {write_table(path, rng, kind)}=1"]
        idle += [f"--load demand {limit}" for limit in ("--max-load 1e9", "--min-load 1")]
        line += ["--ignore", "demand"]
    plain = labels(*line)
    assert [each for each in idle if labels(*line, *each.split()) != plain] == []


def test_documents_are_compared_by_cosine_unless_a_metric_is_named(tmp_path):
    write_documents(path := tmp_path / "words.svm", np.random.default_rng(0))
    for setting, is_cosine in (("verbose=False", True), ("metric=euclidean", False)):
        said = run("cluster", path, "-k", 3, "--set", setting, "-o", tmp_path / "out.csv")
        assert (said.exit_code, "metric='cosine'" in said.stderr) == (0, is_cosine)


@pytest.mark.parametrize(
    ("kind", "options", "is_tamed"),
    [
        ("amounts", "--balance 5%", True),
        ("axes", "--max-size 120", True),
        ("axes", "--balance 5%", False),
        ("axes", "--load demand --max-load 300", False),
        ("degrees", "", False),
    ],
)
def test_only_places_keep_their_long_tails(tmp_path, kind, options, is_tamed):
    write_table(path := tmp_path / "in.csv", np.random.default_rng(0), kind)
    result = run("cluster", path, "-k", 4, "--ignore", "demand", *options.split())
    assert (result.exit_code, "Tamed" in result.stderr) == (0, is_tamed)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--load demand --load lat --max-load 999", "--load is given twice"),
        ("-k 3", "--clusters is given twice"),
        ("--header --no-header", "--header is given twice"),
        ("--weight lat=2 --weight lat=3", "'lat' is given twice"),
        ("--set gamma=1 --set gamma=2", "'gamma' is given twice"),
        ("--set n_clusters=3", "-k and --set n_clusters differ"),
        ("--balance 5% --set max_size=200", "--balance sets"),
        ("--geo lon,lat", "Swap them"),
        ("--geo demand,lat", "Swap them"),
        ("--view demand --view floor,lon", "'floor' is left out (constant)"),
    ],
)
def test_options_that_cannot_all_be_honoured_are_refused(tmp_path, options, cause):
    write_table(path := tmp_path / "in.csv", np.random.default_rng(0), "degrees")
    pd.read_csv(path).assign(floor=1).to_csv(path, index=False)
    result = run("cluster", path, "-k", 2, *options.split())
    assert (result.exit_code, cause in result.stderr) == (2, True), result.stderr


def test_an_option_may_be_repeated_with_one_value(tmp_path):
    write_table(path := tmp_path / "in.csv", np.random.default_rng(0), "wide")
    assert labels(path, "-k", 4, "-k", 4, "-q") == labels(path, "-k", 4)


def test_a_trait_is_a_difference_of_medians_that_the_profile_shows_too(tmp_path):
    rng, is_few = np.random.default_rng(0), np.arange(600) < 300
    spend = rng.lognormal(np.where(is_few, 2, 4), 0.3)
    spend[0] += spend[~is_few].sum() - spend[is_few].sum()  # One customer makes the means equal.
    frame = pd.DataFrame({"spend": spend, "visits": rng.normal(9 * is_few)})
    frame.to_csv(path := tmp_path / "in.csv", index=False)
    line = ["cluster", path, "-k", 2, "-o", tmp_path / "out.csv"]
    summary = json.loads(run(*line, "--json").stdout)
    medians = [
        trait["median"]
        for c in summary["clusters"]
        for trait in c["traits"]
        if trait["feature"] == "spend"
    ]
    np.testing.assert_allclose(sorted(medians), np.exp([2, 4]), rtol=0.05)
    np.testing.assert_allclose(medians, summary["profile"][0]["clusters"], rtol=1e-3)
    assert f"low spend ({min(medians):.1f} vs {max(medians):.1f})" in run(*line).stderr
