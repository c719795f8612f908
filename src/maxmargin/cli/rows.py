"""Write a table's rows back, with one more column."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from maxmargin.cli.run import Run
from maxmargin.io.tables.write import Packed, pack, write_packed
from maxmargin.rows.blocks import Block
from maxmargin.table.columns import to_array
from maxmargin.table.encoding import Remarks
from maxmargin.table.model import TableModel
from maxmargin.table.source import TableBlock, TableSource

Values = Callable[[TableBlock, Remarks], Any]


def add_predictions(run: Run, table: TableSource, model: TableModel) -> None:
    """Write each row's prediction."""
    light = model._encoder()
    _add(
        run, table, lambda block, remarks: light._predict(light._transform(block.columns, remarks))
    )


def add_clusters(
    run: Run, table: TableSource, labels: Any, encode: Callable[[TableBlock], Block] | None
) -> None:
    """Write each training row's cluster. With `encode`, `labels` works them out for a block."""
    _add(run, table, lambda block, _: labels if encode is None else labels.of(encode(block)))


def _add(run: Run, table: TableSource, values: Values) -> None:
    title, escape = run.arguments["output_column"], not run.arguments["raw"]

    def extend(name: str, block: TableBlock) -> tuple[Packed, Remarks]:
        cells = block.columns.cells.append_column(
            title, to_array(values(block, remarks := Remarks()))
        )
        return pack(cells, name, escape=escape, is_first=block.start == 0), remarks

    def write_alone(folder: Path, block: TableBlock) -> tuple[None, Remarks]:
        packed, remarks = extend(".parquet", block)
        with (folder / f"part-{block.start:012}.parquet").open("wb") as stream:
            write_packed([packed], stream)
        return None, remarks

    def write_file(stream: BinaryIO) -> None:
        found = table.map(partial(extend, str(run.arguments["output"])), "Writing the rows")
        run.summary["n_escaped"] = write_packed(_telling(found), stream)

    def write_folder(folder: Path) -> None:
        list(_telling(table.map(partial(write_alone, folder), "Writing the rows")))

    if run.writes_folder:
        run.add_folder(write_folder)
    else:
        run.add_output(write_file)


def _telling(found: Iterable[tuple[Any, Remarks]]) -> Iterator[Any]:
    """Yield the blocks, and then give the warnings about all of them."""
    every = Remarks()
    for packed, remarks in found:
        every = every.merge(remarks)
        yield packed
    every.tell()
