"""Write a table's rows back, with their predictions."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO

from maxmargin.base.arrays import IntArray
from maxmargin.cli.reading import require_new
from maxmargin.cli.run import Run
from maxmargin.io.tables.write import Packed, pack, write_packed
from maxmargin.table.columns import to_array
from maxmargin.table.encoding.plans import ColumnWarnings
from maxmargin.table.model import TableModel
from maxmargin.table.predictor import Predictor
from maxmargin.table.source import TableBlock, TableSource


def add_predictions(
    run: Run,
    table: TableSource,
    model: TableModel,
    labels: Callable[[TableBlock], IntArray] | None = None,
) -> None:
    """Write each row's prediction, or its fitted label, and its scores if they are asked for."""
    predictor = Predictor.of(model.encoder_, model.estimator_)
    title, escape = run.arguments["output_column"], not run.arguments["raw"]
    has_scores = run.arguments["scores"]  # Workers get these, and not the run.

    def extend(name: str, block: TableBlock) -> tuple[Packed, ColumnWarnings]:
        warned = ColumnWarnings()  # A fit has said all that there is to say of its own rows.
        features = cache(
            partial(predictor.encoder.transform, block.columns, None if labels else warned)
        )
        predictions = labels(block) if labels else predictor.predict(features())
        more = predictor.scores(features(), predictions) if has_scores else {}
        cells = block.columns.cells.append_column(title, to_array(predictions))
        for end, values in more.items():
            require_new(block.columns, f"{title}_{end}")
            cells = cells.append_column(f"{title}_{end}", to_array(values))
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
