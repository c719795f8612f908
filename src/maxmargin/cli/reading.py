"""A command's inputs: its table, as the options say to read it, and its saved model."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa

from maxmargin.base.errors import require, warn
from maxmargin.base.progress import stage
from maxmargin.base.threads import count_threads, default_jobs
from maxmargin.base.validation import check_jobs
from maxmargin.cli.embedding import open_sentence_model
from maxmargin.cli.remedies import word_note
from maxmargin.cli.run import Run
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.opening import open_table
from maxmargin.io.tables.vector_files import VECTORS, attach_vectors
from maxmargin.io.tables.workbook_writer import check_size
from maxmargin.io.tables.write import is_workbook
from maxmargin.rows.partitions import Runner, Threads
from maxmargin.table.columns import Columns
from maxmargin.table.model import TableModel
from maxmargin.table.source import TableSource

_TIMEOUT = 15  # seconds; longer suits a slow cluster, but delays the error for a wrong address
_EMBEDDED_ROWS = 8192  # in a block, whose vectors then take some tens of MB
_MARKS: dict[str, Any] = {"point": ".", ".": ".", "comma": ",", ",": ","}
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def read_table(
    run: Run, path: Path, needs_whole: str | None = None, *, embeds: bool = False
) -> TableSource:
    """Open a table as the options say. `needs_whole` names what cannot be streamed.

    `embeds` says that a saved model will turn its texts into vectors.
    """
    given = run.arguments
    stream = True if given["scheduler"] else given["stream"]
    if given["scheduler"] and given["stream"] is False:
        raise ValueError("--scheduler needs the table in pieces. Leave out --no-stream.")
    if needs_whole:
        _refuse_stream(run, needs_whole)
    _limit_threads(run)
    # Windows cannot remove a file that is still mapped.
    folder = TemporaryDirectory(prefix="maxmargin-", ignore_cleanup_errors=True)
    scratch = Path(run.held.enter_context(folder))
    with stage("Reading the table"):
        table = open_table(path, _read_options(given), _find_runner(run), scratch, stream)
        if given.get("vectors"):
            table = attach_vectors(table, given["vectors"], scratch)
        table = table.in_blocks_of(_EMBEDDED_ROWS) if embeds or given.get("embed") else table
        table = hold_whole(run, table, needs_whole) if needs_whole else table
    if is_workbook(given.get("output")):
        check_size(len(table), len(table.head.names) + 1)
    if "output_column" in given:
        require_new(table.head, given["output_column"])
    run.summary["notes"] = [word_note(note) for note in table.head.notes if not note.is_warning]
    for note in table.head.notes:
        if note.is_warning:
            warn(word_note(note))
    return table


def hold_whole(run: Run, table: TableSource, what: str) -> TableSource:
    """Read all the rows into memory. `what` names the thing that cannot be streamed."""
    _refuse_stream(run, what)
    if table.is_whole:
        return table
    warn(f"{what} reads all {len(table):,} rows into memory.")
    return table.gather()


def _refuse_stream(run: Run, what: str) -> None:
    if run.arguments["stream"] or run.arguments["scheduler"]:
        raise ValueError(f"{what} needs the whole table in memory, so it cannot stream.")


def read_for(
    run: Run, path: Path, model: TableModel, needs_whole: str | None = None
) -> TableSource:
    """Open a table to which a saved model is to be applied."""
    embeds = model.encoder_.sentence_model is not None
    table = read_table(run, path, "A model with lags" if model.lags else needs_whole, embeds=embeds)
    has_vectors = any(p.name == VECTORS and p.kind == "vector" for p in model.encoder_.columns)
    if has_vectors and not table.head.has(VECTORS):
        raise ValueError("The model was fitted on vectors. Give these rows' with --vectors FILE.")
    open_sentence_model(model, run.arguments["embed"])
    return table


def require_new(columns: Columns, name: str) -> None:
    """Refuse to add a column under a name that is taken."""
    if columns.has(name):
        raise ValueError(
            f"The table has a column {name!r} already. Name the new one with --output-column."
        )


def _limit_threads(run: Run) -> None:
    """Apply --jobs to reading, describing and writing too. The estimator limits only its fit."""
    if (n_jobs := check_jobs(run.arguments.get("jobs"))) is not None:
        run.held.enter_context(default_jobs(n_jobs))
        run.held.callback(pa.set_cpu_count, pa.cpu_count())
        pa.set_cpu_count(count_threads(n_jobs))


def _find_runner(run: Run) -> Runner:
    if (address := run.arguments["scheduler"]) is None:
        return Threads()
    distributed = require("distributed", extra="dask")
    from maxmargin.rows.dask_tasks import Workers

    try:
        client = run.held.enter_context(distributed.Client(address, timeout=_TIMEOUT))
        client.wait_for_workers(1, _TIMEOUT)
    except (OSError, ValueError) as error:
        raise ValueError(f"No Dask scheduler with a worker answers at {address}. {error}") from None
    return Workers(window=2 * sum(client.nthreads().values()))


def _read_options(given: dict[str, Any]) -> ReadOptions:
    delimiter = _DELIMITERS.get(given["delimiter"], given["delimiter"])
    if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
        raise ValueError(
            f"--delimiter must be one ASCII character, tab or space, not {delimiter!r}."
        )
    if given["decimal"] not in (None, *_MARKS):
        raise ValueError(f"--decimal must be point or comma, not {given['decimal']!r}.")
    names = "encoding", "header", "skip_rows", "skip_footer", "quotes", "sheet"
    others = {name: given[name] for name in names}
    return ReadOptions(
        delimiter, _MARKS.get(given["decimal"]), missing=given["missing"] or (), **others
    )


def load_model(path: Path) -> TableModel:
    """Load a model that takes tables row by row."""
    from maxmargin.io.models.archive import load  # It imports every estimator.

    return require_table_model(load(path), path)


def require_table_model(model: Any, path: Path) -> TableModel:
    """Return a loaded model, or say which command its kind is for."""
    if not isinstance(model, TableModel):
        if hasattr(model, "horizon"):
            raise ValueError(
                f"{path} holds a forecaster. Use it with predict, or see its backtest with inspect."
            )
        if not hasattr(model, "n_features_in_"):
            raise ValueError(f"{path} holds a speech detector. Use it with speech --detector.")
        raise ValueError(
            f"{path} holds a bare {type(model).__name__}, which does not know how to read a "
            "table's columns. Use it from Python, or save it inside a TableModel."
        )
    return model
