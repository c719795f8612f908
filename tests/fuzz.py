"""A coverage-guided search for input that hangs a reader or ends in a traceback. It needs Atheris.

python tests/fuzz.py tables|models SEEDS -max_total_time=120 -timeout=10 -rss_limit_mb=2048
"""

import sys
import tempfile
import warnings
import zipfile
from contextlib import suppress
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["maxmargin.io", "maxmargin.table"]):
    from maxmargin.io.models.archive import load
    from maxmargin.io.tables import text
    from maxmargin.io.tables.layout import ReadOptions
    from maxmargin.io.tables.opening import open_table
    from maxmargin.rows.partitions import Threads
    from maxmargin.table.encoding.encoder import TableEncoder
    from maxmargin.table.encoding.planning import Policy

SAVED = Path(__file__).parent / "io" / "models" / "saved" / "2"


def tables(data, path):
    """A whole read and a streamed one must agree, or both refuse."""
    path.write_bytes(data)
    found = []
    for stream in (False, True):
        with suppress(ValueError), tempfile.TemporaryDirectory() as scratch:
            table = open_table(path, ReadOptions(), Threads(1), Path(scratch), stream)
            found.append((table if table.is_whole else table.gather()).head)
    assert [str(f.cells.to_pydict()) for f in found[:1]] == [
        str(f.cells.to_pydict()) for f in found[1:]
    ]
    with suppress(ValueError):
        for columns in found[:1]:
            TableEncoder.fit(columns, Policy(), "range")


def models(data, path):
    """The input takes the place of a saved model's JSON, since a checksum guards the file."""
    for name in ("table", "intervals"):
        with zipfile.ZipFile(SAVED / f"{name}.model") as saved, zipfile.ZipFile(path, "w") as copy:
            for entry in saved.namelist():
                copy.writestr(entry, data if entry == "model.json" else saved.read(entry))
        with suppress(ValueError):
            load(path)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    text.SPAN_BYTES, target = 200, {"tables": tables, "models": models}[sys.argv.pop(1)]
    with tempfile.TemporaryDirectory() as folder:
        atheris.Setup(sys.argv, lambda data: target(data, Path(folder, "input")))
        atheris.Fuzz()
