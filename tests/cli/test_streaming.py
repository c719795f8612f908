"""Tables read in many small pieces, against the same tables read whole."""

import csv
import gzip
import io
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

import maxmargin as mm
from maxmargin.base.errors import CellError
from maxmargin.cli import app
from maxmargin.io.tables import csv_files, opening, parquet_partitions
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.text import TextTable
from maxmargin.rows.partitions import Threads
from maxmargin.table import source
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.fitting import fit_table

N = 4000


def run(line, status=0, **options):
    result = CliRunner().invoke(app, line.split(), **options)
    assert result.exit_code == status, (result.stderr, result.exception)
    return result


def summary(line):
    return json.loads(run(f"{line} --json").stdout)


@pytest.fixture(autouse=True)
def table(tmp_path, monkeypatch):
    """Sorted by class, with rarities that a sample of 300 rows misses."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(opening, "WHOLE_BYTES", 10_000)
    monkeypatch.setattr("maxmargin.io.tables.text.SPAN_BYTES", 30_000)
    monkeypatch.setattr(parquet_partitions, "BLOCK_CELLS", 4000)
    monkeypatch.setattr(source, "_SAMPLE_ROWS", 300)
    rng, group = np.random.default_rng(0), np.arange(N) >= 2500
    table = pd.DataFrame({"line": np.arange(N), "x": (rng.normal(size=N) + 9 * group).round(3)})
    table = table.assign(
        z=rng.normal(size=N).round(3), flag=0, shop="Zoë", sick=np.where(group, "yes", "no")
    )
    table.loc[[7, 3001], "flag"], table.loc[1234, "shop"], table.loc[[5, 3999], "sick"] = (
        [1, 4],
        "rare",
        None,
    )
    table.to_csv("t.csv", index=False)
    table.to_parquet("t.parquet", row_group_size=1500)
    Path("folder").mkdir()
    for name, part in {
        1: table[:900],
        2: table[:0],
        3: table[900:901],
        10: table[901:].iloc[:, ::-1],
    }.items():
        part.to_parquet(f"folder/part-{name}.parquet", index=False)
    Path("folder/_SUCCESS").touch()
    return table


@pytest.mark.parametrize("name", ["t.csv", "t.parquet", "folder"])
def test_clustering_in_pieces_gives_the_whole_tables_result(name):
    line = f"cluster {name} -k 2 --ignore sick --min-size 45%"
    found, expected = summary(f"{line} -o a.csv"), summary(f"{line} --no-stream -o b.csv")
    assert Path("a.csv").read_text() == Path("b.csv").read_text()
    assert found["columns"] == expected["columns"]
    assert [c["kind"] for c in found["columns"]][:5] == ["identifier", *["number"] * 3, "category"]
    assert [c["size"] for c in found["clusters"]] == [c["size"] for c in expected["clusters"]]


@pytest.mark.filterwarnings("ignore::maxmargin.MaxMarginWarning")
@pytest.mark.parametrize("method", ["mpm", "bmpm", "m4 -C 1 --set shrinkage=0.1"])
@pytest.mark.slow
def test_fit_predict_and_evaluate_in_pieces_match(method, table):
    line = f"--target sick --scale range --method {method}"
    found = summary(f"fit folder {line} --model a --report r.html")
    summary(f"fit t.csv {line} --model b --no-stream")
    assert (found["n_rows"], found["n_unused"]) == (N - 2, 2)
    assert "of a sample" in found["scores"]["method"]
    scores = (mm.load(name).decision_function(table) for name in "ab")
    np.testing.assert_allclose(*scores, atol=1e-9 if "mpm" in method else 1e-3)
    assert run("predict a t.csv").stdout == run("predict a t.csv --no-stream").stdout
    assert "these are the rows" in summary("evaluate a t.csv")["certificate_withheld"]
    table.assign(z=-table["z"]).to_csv("new.csv", index=False)
    pieces, whole = summary("evaluate a new.csv"), summary("evaluate a new.csv --no-stream")
    assert pieces["scores"].pop("auc") == pytest.approx(whole["scores"].pop("auc"), abs=0.01)
    assert pieces == whole


def test_a_regressor_says_that_it_gathers_but_is_evaluated_in_pieces():
    line = "fit t.parquet --target x --method lsvr --folds 0 --model m"
    assert "all 4,000 rows into memory" in run(line).stderr
    assert "cannot stream" in run(f"{line} --stream", status=2).stderr
    found, expected = (summary(f"evaluate m t.csv {how}")["scores"] for how in ("", "--no-stream"))
    assert found["r2"] == pytest.approx(expected["r2"], rel=1e-12)


def test_a_class_or_known_cluster_that_the_sample_missed_counts(table):
    table["known"] = None
    table.loc[[11, 3500], "known"] = "b", "a"
    table.loc[[20, 21, 22], "sick"] = "maybe"
    table.to_csv("t.csv", index=False)
    assert summary("fit t.csv --target sick --method mpm --model m")["classes"] == [
        "maybe",
        "no",
        "yes",
    ]
    clusters = summary(
        "cluster t.csv -k 2 --known known --ignore sick -o out.parquet --report r.html"
    )["clusters"]
    sizes = {c["known_as"]: c["size"] for c in clusters}
    assert sizes == pytest.approx({"a": 1500, "b": 2500}, abs=3)  # The rare rows are outliers.
    assert pd.read_parquet("out.parquet")["cluster"][[11, 3500]].tolist() == [1, 0]


def test_warnings_and_errors_count_over_all_the_pieces(table):
    run("fit t.csv --target sick --method mpm --model m")
    table.assign(x=table["x"].mask(table.index % 1000 == 0)).to_csv("new.csv", index=False)
    assert run("predict m new.csv").stderr.count("Filled 4 empty cell(s)") == 1
    table.assign(x=table["x"].astype(str).mask(table.index == 3333, "oops")).to_csv(
        "new.csv", index=False
    )
    Path("out.csv").write_text("old")
    error = run("predict m new.csv -o out.csv", status=2).stderr.replace(",", "")
    first, row = (
        int(error.split(text)[1].split(end)[0])
        for text, end in [("its row ", ":"), ("in row ", ".")]
    )
    assert (first + row - 1, Path("out.csv").read_text()) == (3334, "old")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_large_file_as_people_save_it_streams_from_gzip_and_pipes(table, encoding):
    text = (
        "Export\r\n"
        + table.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
        + "Total;1;;;;\r\n"
    )
    Path("odd.csv.gz").write_bytes(data := gzip.compress(text.encode(encoding)))
    expected = run("cluster odd.csv.gz -k 2 --no-stream").stdout
    assert len(expected.splitlines()) == N + 1
    run("cluster odd.csv.gz -k 2 -o out.csv.gz")
    assert gzip.decompress(Path("out.csv.gz").read_bytes()).decode() == expected
    assert run("cluster - -k 2", input=data).stdout == expected


@settings(max_examples=40, suppress_health_check=["function_scoped_fixture"])
@given(
    st.lists(st.text('a ,"\n\r', max_size=9), min_size=1, max_size=30),
    st.integers(20, 90),
    st.booleans(),
)
def test_spans_never_cut_a_quoted_cell(monkeypatch, cells, size, has_inches):
    monkeypatch.setattr("maxmargin.io.tables.text.SPAN_BYTES", size)
    text = io.StringIO()
    csv.writer(text).writerows([["n", "text"], *enumerate(cells)])
    inches = '99,a 5" nail\n' * has_inches
    Path("q.csv").write_text(text.getvalue().replace("\r\n", f"\r\n{inches}", 1), newline="")
    found = opening.open_table(
        Path("q.csv"), ReadOptions(",", header=True), Threads(), Path(), True
    )
    assert found.gather().head.cells["text"].to_pylist() == ['a 5" nail'] * has_inches + cells


def test_folders_that_name_a_column_give_it_back(table):
    table.dropna().to_parquet("hive", partition_cols=["sick"], index=False)
    assert summary("fit hive --target sick --method mpm --model m")["scores"]["accuracy"] > 0.99


def test_a_folder_gives_a_folder_whole_or_not_at_all(table):
    run("cluster folder -k 2 -o out")
    assert pd.read_parquet("out")["line"].tolist() == list(range(N))
    for output, cause in [("out", "empty folder"), ("folder/x.csv", "inside an input")]:
        assert cause in run(f"cluster folder -k 2 -o {output}", status=2).stderr
    table[["x"]].to_parquet("folder/more.parquet")
    assert "different columns" in run("cluster folder -k 2 -o new", status=2).stderr
    assert not Path("new").exists()


@pytest.mark.parametrize("how", ["--stream", "--no-stream"])
def test_files_as_pandas_writes_them_make_one_table(table, how, monkeypatch):
    monkeypatch.setattr(source, "_SAMPLE_ROWS", 1500)
    Path("parts").mkdir()
    for n, part in enumerate(
        [table[:1000].copy(), table[1000:3000].query("z > 0"), table[3000:].copy()]
    ):
        part = part.assign(code=pd.Categorical((part["line"] % 100 + 100 * n).astype(str) + "c"))
        part = part.assign(
            note=["yes", np.nan, None][n],
            size=pd.Categorical(["big"] * len(part)) if n else "small",
        )
        part.to_parquet(f"parts/{n}.parquet")
    found = summary(f"cluster parts -k 2 {how} -o out.pq")
    counts = {column["name"]: column.get("n_categories") for column in found["columns"]}
    assert (counts["code"], counts["note"], counts["size"], len(counts)) == (300, 2, 2, 9)
    assert pd.read_parquet("out.pq")["code"].nunique() == 300
    table.assign(code="a", note=1.5, size="b").to_parquet("parts/3.parquet")
    assert "double in 3.parquet" in run(f"cluster parts -k 2 {how}", status=2).stderr


def test_an_error_in_the_sample_names_its_row_in_the_table(table):
    table.assign(x=table["x"].astype(str).mask(table.index >= 3900, "oops")).to_csv(
        "t.csv", index=False
    )
    assert re.search(r"'oops' in row 39\d\d\.", run("cluster t.csv -k 2", status=2).stderr)


def test_a_final_slash_makes_a_folder():
    run("cluster t.csv -k 2 -o out.v1/")
    assert len(pd.read_parquet("out.v1")) == N


def test_streaming_needs_no_dask():
    code = "import sys; sys.modules['dask'] = None; from maxmargin.cli import main; main()"
    line = [sys.executable, "-c", code, "cluster", "folder", "-k", "2", "--stream", "-q"]
    assert len(subprocess.run(line, capture_output=True, check=True).stdout.splitlines()) == N + 1


@pytest.mark.xdist_group("cluster")
@pytest.mark.parametrize("name", ["folder", "t.csv"])
@pytest.mark.slow
def test_a_cluster_gives_the_same_files(scheduler, name, monkeypatch):
    def results(more, tag):
        run(f"cluster {name} -k 2 --min-size 45% -o {tag}.csv {more}")
        run(f"fit {name} --target sick --method mpm --model {tag}.model {more}")
        Path(tag).mkdir()
        run(f"predict {tag}.model {name} -o {tag} {more}")
        figures = summary(f"evaluate {tag}.model {name} {more}")
        return Path(f"{tag}.csv").read_text(), pd.read_parquet(tag).to_csv(), figures

    expected = results("", "here")
    for reader in (
        "pyarrow.parquet.ParquetFile",
        "pyarrow.parquet.ParquetWriter",
        "pyarrow.csv.read_csv",
    ):
        monkeypatch.setattr(
            reader, None
        )  # Only the workers, which are other processes, may do that.
    assert results(f"--scheduler {scheduler}", "there") == expected


@pytest.mark.parametrize("first_bad", [3333, 3900], ids=["found by the survey", "in the sample"])
def test_an_error_carries_the_row_of_the_whole_table(table, first_bad):
    is_bad = table.index == first_bad if first_bad < 3900 else table.index >= first_bad
    table.assign(x=table["x"].astype(str).mask(is_bad, "oops")).to_csv("t.csv", index=False)
    opened = opening.open_table(Path("t.csv"), ReadOptions(), Threads(), Path())
    with pytest.raises(CellError) as raised:
        fit_table(mm.TableModel(mm.MaxMarginClustering()), opened)
    assert raised.value.column == "x"
    assert is_bad[raised.value.row]


def test_a_streamed_tables_labels_are_a_lazy_array(table):
    opened = opening.open_table(Path("t.csv"), ReadOptions(), Threads(), Path())
    fit_table(model := mm.TableModel(mm.MaxMarginClustering(random_state=0)), opened)
    assert not callable(model.estimator_.labels_)
    assert len(model.estimator_.labels_) == N
    np.testing.assert_array_equal(model.labels_, model.predict(table))


def count_calls(monkeypatch, owner, name, size=lambda *_: 1):
    sizes, original = [], getattr(owner, name)

    def counted(*arguments):
        sizes.append(size(*arguments))
        return original(*arguments)

    monkeypatch.setattr(owner, name, counted)
    return sizes


def test_text_is_parsed_once_if_there_is_room_and_gives_the_same_rows_if_not(monkeypatch):
    parsed = count_calls(monkeypatch, TextTable, "parse", lambda _, __, span: span.start)
    with_room = run("cluster t.csv -k 2 --ignore sick").stdout
    assert len(parsed) == len(set(parsed)) > 1
    monkeypatch.setattr(csv_files, "_ROOM", np.inf)
    assert run("cluster t.csv -k 2 --ignore sick").stdout == with_room
    assert len(parsed) > 3 * len(set(parsed))


@pytest.mark.parametrize("options", ["", "--min-size 45%", "--outliers 2%"])
def test_labels_that_are_held_spare_a_pass_and_equal_those_worked_out_again(monkeypatch, options):
    encoded = count_calls(monkeypatch, TableEncoder, "transform", lambda _, rows: len(rows))
    held = run(line := f"cluster t.csv -k 2 --ignore sick {options}").stdout
    n_when_held = sum(encoded)
    monkeypatch.setattr("maxmargin.rows.partitioned._MOST_HELD_LABELS", 0)
    assert run(line).stdout == held
    assert sum(encoded) - n_when_held == n_when_held + N


def test_a_table_in_memory_is_encoded_once_to_evaluate_it(monkeypatch):
    run("fit t.csv --target sick --method mpm --model m --folds 0")
    encoded = count_calls(monkeypatch, TableEncoder, "transform", lambda _, rows, *__: len(rows))
    run("evaluate m t.csv --no-stream")
    assert [count for count in encoded if count > 10] == [N]
