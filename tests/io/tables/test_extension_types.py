import io
import subprocess
import sys
from uuid import UUID

import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from maxmargin.io.tables.workbook_writer import write_workbook
from maxmargin.io.tables.write import write_table
from maxmargin.table.columns import Columns


def as_csv(table):
    write_table(table, stream := io.BytesIO(), ".csv", escape=True)
    return stream.getvalue().decode().splitlines()[1:]


@pytest.mark.filterwarnings("ignore:.*BDay|.*Dtype.B")  # pandas means to drop business days.
@pytest.mark.parametrize(
    "frequency",
    ["Y", "Y-JUN", "Q", "Q-MAR", "M", "3M", "W", "W-WED", "B", "D", "h", "min", "s", "ms", "ns"],
)
def test_a_period_is_written_as_pandas_prints_it(frequency):
    starts = ["1969-11-05 10:20:30", "1970-01-01", "2021-01-03", "2024-02-29 23:59:59.5"]
    periods = [pd.Period(start, frequency) for start in starts]
    table = pa.table(pd.DataFrame({"when": pd.array([*periods, None]), "x": 1}))
    assert as_csv(table) == [*(f"{period},1" for period in periods), ",1"]


def test_a_uuid_is_written_in_its_usual_form():
    key = "12345678-0000-4000-8000-00000000002c"
    table = pa.table({"id": pa.array([UUID(key).bytes, None], pa.uuid()), "x": [1, 2]})
    assert as_csv(table) == [f"{key},1", ",2"]


def months(frequency="M"):
    when = pd.period_range("2021-01", periods=6, freq=frequency)
    return pd.DataFrame({"x": [0.1, 0.3, 0.2, 5.1, 5.4, 5.2], "when": when})


def test_a_period_is_text_in_a_workbook_and_stays_a_period_in_parquet():
    table = pa.table(months())
    write_workbook(book := io.BytesIO(), [Columns(table)], set(), [])
    assert openpyxl.load_workbook(book)["rows"]["B2"].value == "2021-01"
    write_table(table, stream := io.BytesIO(), ".parquet", escape=True)
    assert parquet.read_table(stream).to_pandas().equals(months())


def cluster(path):
    """Run the command in a process in which pandas has not told Arrow of its types."""
    line = [sys.executable, "-m", "maxmargin", "cluster", path, "-k", "2", "-q"]
    return subprocess.run(line, capture_output=True, text=True)


@pytest.mark.parametrize("name", ["a.parquet", "."])
@pytest.mark.slow
def test_the_periods_of_a_file_or_a_folder_are_known_by_their_metadata(tmp_path, name):
    for part in "ab":
        months().to_parquet(tmp_path / f"{part}.parquet")
    found = pd.read_csv(io.StringIO(cluster(tmp_path / name).stdout))
    assert set(found["when"]) == {f"2021-0{month}" for month in range(1, 7)}


@pytest.mark.slow
def test_files_with_periods_of_different_lengths_are_refused(tmp_path):
    for frequency in "MD":
        months(frequency).to_parquet(tmp_path / f"{frequency}.parquet")
    assert "different kinds of period in D.parquet and M.parquet" in cluster(tmp_path).stderr
