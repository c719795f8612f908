"""Write a table's rows back, with their predictions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.errors import warn
from maxmargin.cli.reading import require_new
from maxmargin.cli.run import Run
from maxmargin.cluster.estimator import levels_of
from maxmargin.cluster.levels import Levels
from maxmargin.io.tables.geojson import is_geojson, write_geojson
from maxmargin.io.tables.sheet_cells import find_numbers
from maxmargin.io.tables.workbook_writer import write_workbook
from maxmargin.io.tables.write import Packed, is_workbook, pack, write_packed
from maxmargin.report.clusters import describe_outline
from maxmargin.report.sheet import profile_sheet
from maxmargin.table.columns import Columns, to_array
from maxmargin.table.encoding.scaling import describe_features
from maxmargin.table.encoding.surprises import ColumnWarnings
from maxmargin.table.explain.reasons import Reasoner
from maxmargin.table.model import TableModel
from maxmargin.table.predictor import Predictor
from maxmargin.table.previous import OUTLIER_NAME
from maxmargin.table.results.territories import Territories
from maxmargin.table.source import TableBlock, TableSource
from maxmargin.table.targets import is_complete

R = TypeVar("R")


@dataclass(frozen=True)
class _Extender:
    """Adds the new columns to a block. Workers get this, and nothing else of the run."""

    predictor: Predictor
    title: str
    has_scores: bool
    levels: Levels | None
    has_vectors: bool  # as a last column, which is not the table's own
    names: Mapping[int, str]
    labels: Callable[[TableBlock], IntArray] | None
    reasoner: Reasoner | None
    before: IntArray | None  # the earlier cluster of each of the table's rows

    def then(
        self, finish: Callable[[TableBlock], R], block: TableBlock
    ) -> tuple[R, ColumnWarnings, int]:
        """Return what `finish` makes of the longer block, the warnings, and the count predicted."""
        warned, columns = ColumnWarnings(), block.columns
        # With fitted labels, the fit has already given the warnings about these rows.
        rows = cache(partial(self.predictor.encode, columns, None if self.labels else warned))
        predictions = self.labels(block) if self.labels else self.predictor.predict(rows().X)
        more: dict[str, Any] = {}
        if self.names:
            more["name"] = self._name(predictions)
        if self.before is not None:
            more["previous"] = self.before[block.start : block.start + len(columns)]
        if (levels := self.levels) is not None:
            more |= {str(n): levels.label(rows().X, predictions, n) for n in levels.suggested}
        if self.has_scores:
            more |= self.predictor.scores(rows(), predictions)
        if self.reasoner is not None:
            reasons = self.reasoner.reasons(columns, rows().X, predictions)
            more |= {f"reason_{rank}": texts for rank, texts in enumerate(reasons, 1)}
        cells = columns.cells
        if self.has_vectors:
            cells = cells.remove_column(len(columns.names) - 1)
        cells = cells.append_column(self.title, added := to_array(predictions))
        for suffix, values in more.items():
            require_new(columns, name := f"{self.title}_{suffix}")
            cells = cells.append_column(name, to_array(values))
        longer = replace(block, columns=replace(columns, cells=cells))
        return finish(longer), warned, len(added) - added.null_count

    def _name(self, labels: IntArray) -> np.ndarray:
        """A cluster without a name keeps its number, so that the column can be grouped by."""
        names = [self.names.get(number, str(number)) for number in range(labels.max(initial=0) + 1)]
        return np.array([*names, OUTLIER_NAME])[labels]


def add_predictions(
    run: Run,
    table: TableSource,
    model: TableModel,
    labels: Callable[[TableBlock], IntArray] | None = None,
    places: Territories | None = None,
    before: IntArray | None = None,
) -> None:
    """Write each row's prediction, or its fitted label, and its scores if they are asked for."""
    given, escape = run.arguments, not run.arguments["raw"]
    predictor = Predictor.of(model.encoder_, model.estimator_)
    levels = levels_of(model.estimator_) if given["levels"] else None
    extender = _Extender(
        predictor,
        given["output_column"],
        given["scores"],
        levels,
        bool(given["vectors"]),
        getattr(model, "cluster_names_", {}),
        labels,
        Reasoner(predictor, _typical_features(model, table)) if given.get("reasons") else None,
        before,
    )

    def blocks(finish: Callable[[TableBlock], R]) -> Iterator[R]:
        """Yield the results, and then give the warnings and the counts of all the blocks."""
        every, total = ColumnWarnings(), 0
        for result, warned, count in table.map(partial(extender.then, finish), "Writing the rows"):
            every, total = every.merge(warned), total + count
            yield result
        every.issue()
        if labels is None:
            run.summary |= {"n_predicted": total, "n_unpredicted": len(table) - total}

    def write_file(stream: BinaryIO) -> None:
        packed = blocks(partial(_pack, str(given["output"]), escape))
        run.summary["n_escaped"] = write_packed(packed, stream)

    def write_sheets(stream: BinaryIO) -> None:
        profile = profile_sheet(model.summary_)
        write_workbook(stream, blocks(_columns_of), find_numbers(table.sample), profile)

    def write_map(stream: BinaryIO) -> None:
        assert places is not None
        totals = [describe_outline(c, given["output_column"]) for c in run.summary["clusters"]]
        groups = zip(places.outlines, totals, strict=True)
        write_geojson(stream, blocks(_columns_of), find_numbers(table.sample), places.names, groups)

    if is_geojson(given["output"]) and places is not None and places.is_on_globe:
        run.add_output(write_map)
    elif run.writes_folder:
        run.add_folder(lambda folder: list(blocks(partial(_write_alone, folder))))
    else:
        run.add_output(write_sheets if is_workbook(given["output"]) else write_file)


def _typical_features(model: TableModel, table: TableSource) -> FloatArray:
    if hasattr(model, "typical_features_"):
        return model.typical_features_
    warn("This model kept no typical row, so the reasons compare each row with this table.")
    X = model.encoder_.transform(table.sample)
    return describe_features(X[np.flatnonzero(is_complete(X))])


def _columns_of(block: TableBlock) -> Columns:
    return block.columns


def _pack(name: str, escape: bool, block: TableBlock) -> Packed:
    return pack(block.columns.cells, name, escape=escape, is_first=block.start == 0)


def _write_alone(folder: Path, block: TableBlock) -> None:
    with (folder / f"part-{block.start:012}.parquet").open("wb") as stream:
        write_packed([_pack(".parquet", False, block)], stream)
