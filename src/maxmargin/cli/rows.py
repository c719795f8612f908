"""Write a table's rows back, with one more column."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from maxmargin.cli.run import Run
from maxmargin.io.tables.write import Packed, pack, write_packed
from maxmargin.table.columns import to_array
from maxmargin.table.model import TableModel
from maxmargin.table.plans import ColumnWarnings
from maxmargin.table.predictor import Predictor
from maxmargin.table.source import TableBlock, TableSource

Values = Callable[[TableBlock, ColumnWarnings], Any]


def add_predictions(run: Run, table: TableSource, model: TableModel) -> None:
    """Write each row's prediction."""
    predictor = Predictor.of(model.encoder_, model.estimator_)
    add_column(
        run,
        table,
        lambda block, warned: predictor.predict(predictor.encoder.transform(block.columns, warned)),
    )


def add_column(run: Run, table: TableSource, values: Values) -> None:
    """Write the rows, with the values that a function gives for each block."""
    title, escape = run.arguments["output_column"], not run.arguments["raw"]

    def extend(name: str, block: TableBlock) -> tuple[Packed, ColumnWarnings]:
        cells = block.columns.cells.append_column(
            title, to_array(values(block, warned := ColumnWarnings()))
        )
        return pack(cells, name, escape=escape, is_first=block.start == 0), warned

    def write_alone(folder: Path, block: TableBlock) -> tuple[None, ColumnWarnings]:
        packed, warned = extend(".parquet", block)
        with (folder / f"part-{block.start:012}.parquet").open("wb") as stream:
            write_packed([packed], stream)
        return None, warned

    def write_file(stream: BinaryIO) -> None:
        found = table.map(partial(extend, str(run.arguments["output"])), "Writing the rows")
        run.summary["n_escaped"] = write_packed(_telling(found), stream)

    def write_folder(folder: Path) -> None:
        list(_telling(table.map(partial(write_alone, folder), "Writing the rows")))

    if run.writes_folder:
        run.add_folder(write_folder)
    else:
        run.add_output(write_file)


def _telling(found: Iterable[tuple[Any, ColumnWarnings]]) -> Iterator[Any]:
    """Yield the blocks, and then give the warnings about all of them."""
    every = ColumnWarnings()
    for packed, warned in found:
        every = every.merge(warned)
        yield packed
    every.issue()
