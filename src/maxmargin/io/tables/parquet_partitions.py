"""Parquet files, as runs of row groups that are read in blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import parquet

from maxmargin.io.tables.checks import NO_ROWS, explaining, finish
from maxmargin.io.tables.extension_types import period_frequency
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.rows.partitions import Runner, line_up
from maxmargin.table.columns import Columns
from maxmargin.table.source import TableBlock, TableSource

BLOCK_CELLS = 2**20  # Larger blocks cost fewer calls, and more memory for each thread.
_PARTITION_BLOCKS = 8  # Larger partitions cost fewer tasks, and spread less evenly over workers.


@dataclass(frozen=True)
class _Groups:
    """A run of one file's row groups."""

    name: Path
    path: Path
    groups: list[int]
    n_above: int  # the file's rows in earlier groups
    keys: dict[str, str | None]  # the columns that the file's folders stand for
    schema: pa.Schema
    options: ReadOptions

    def read(self, start: int) -> Iterator[TableBlock]:
        size, done = max(BLOCK_CELLS // len(self.schema), 64), 0
        # With a buffer and no reading ahead, even a huge row group takes little memory.
        with (
            explaining(self.name),
            parquet.ParquetFile(self.path, buffer_size=2**16, pre_buffer=False) as file,
        ):
            for batch in file.iter_batches(size, self.groups, use_threads=False):
                cells = pa.table(batch)
                for name, value in self.keys.items():
                    cells = cells.append_column(
                        name, pa.repeat(pa.scalar(value, pa.string()), len(cells))
                    )
                if not cells.schema.equals(self.schema):
                    cells = pa.table(
                        [_conform(cells[f.name], f.type) for f in self.schema], schema=self.schema
                    )
                place = f"In {self.name}, counting from its row {self.n_above + done + 1:,}: "
                yield TableBlock(start + done, finish(Columns(cells), self.options), place)
                done += len(cells)


def split_parquet(
    places: dict[Path, Path], root: Path, options: ReadOptions, runner: Runner
) -> TableSource:
    """Open files as one table. `places` maps each file's name to where its unpacked bytes are."""
    schemas, runs = dict[Path, pa.Schema](), []
    for name, path in places.items():
        try:
            about = parquet.read_metadata(path)
        except pa.ArrowException as error:
            raise ValueError(f"{name.name} is damaged. {error}") from None
        schema = about.schema.to_arrow_schema().remove_metadata()
        schema = _type_columns(about, schema) if len(places) > 1 else schema
        keys = {
            key: value for key, value in _read_keys(name, root).items() if key not in schema.names
        }
        schemas[name] = pa.schema([*schema, *((key, pa.string()) for key in keys)])
        n_above = 0
        for groups, n_rows in _join_groups(about, len(schema)):
            runs.append((n_rows, (name, path, groups, n_above, keys)))
            n_above += n_rows
    filled = {name: schemas[name] for n_rows, (name, *_) in runs if n_rows}
    if not filled:
        raise ValueError(NO_ROWS)
    schema = _unite(filled)
    readers = [_Groups(*run, schema, options).read for _, run in runs]
    partitions = line_up(readers, [n_rows for n_rows, _ in runs])
    return TableSource(partitions, runner, finish(Columns(schema.empty_table()), options))


def _join_groups(about: parquet.FileMetaData, width: int) -> Iterator[tuple[list[int], int]]:
    """Yield runs of row groups that are large enough for a partition, with their counts of rows."""
    groups, n_rows = [], 0
    for group in range(about.num_row_groups):
        groups.append(group)
        n_rows += about.row_group(group).num_rows
        if n_rows * width >= _PARTITION_BLOCKS * BLOCK_CELLS or group == about.num_row_groups - 1:
            yield groups, n_rows
            groups, n_rows = [], 0


def _read_keys(name: Path, root: Path) -> dict[str, str | None]:
    """Return the columns that Hive, Spark and Dask store as folders' names, such as year=2020."""
    pairs = [
        unquote(folder).split("=", 1)
        for folder in name.relative_to(root).parts[:-1]
        if "=" in folder
    ]
    return {key: None if value == "__HIVE_DEFAULT_PARTITION__" else value for key, value in pairs}


def _type_columns(about: parquet.FileMetaData, schema: pa.Schema) -> pa.Schema:
    """Give the null type to each column with no values, which pandas would store as numbers."""
    has_values = dict[str, bool]()
    for group in map(about.row_group, range(about.num_row_groups)):
        for chunk in map(group.column, range(about.num_columns)):
            is_empty = chunk.is_stats_set and chunk.statistics.null_count == group.num_rows
            has_values[chunk.path_in_schema] = has_values.get(chunk.path_in_schema) or not is_empty
    return pa.schema(
        f if has_values.get(f.name, True) else pa.field(f.name, pa.null()) for f in schema
    )


def _unite(schemas: dict[Path, pa.Schema]) -> pa.Schema:
    """Return columns that can hold those of every file."""
    (first, wanted), *others = schemas.items()
    if not others:
        return wanted
    shared = set(wanted.names).intersection(*(schema.names for _, schema in others))
    for name, schema in others:
        # pandas stores its index only in the files in which it is not 0, 1, 2, ...
        odd = sorted(n for n in set(schema.names) ^ set(wanted.names) if "__index_level_" not in n)
        if odd:
            raise ValueError(f"{name.name} and {first.name} have different columns: {odd[:5]}.")
    titles = [title for title in wanted.names if title in shared]
    return pa.schema(
        _unite_fields({name: s.field(title) for name, s in schemas.items()}) for title in titles
    )


def _unite_fields(files: dict[Path, pa.Field]) -> pa.Field:
    """Keep the type that a field's metadata names, such as pandas' periods of some frequency."""
    filled = {name: f for name, f in files.items() if not pa.types.is_null(f.type)} or files
    (first, field), *others = filled.items()
    for name, other in others:
        if period_frequency(other) != period_frequency(field):
            raise ValueError(
                f"column {field.name!r} has different kinds of period in {first.name} and "
                f"{name.name}. Save it with one type."
            )
    kind = _unite_types(field.name, {f.type: name for name, f in files.items()})
    return pa.field(field.name, kind, metadata=field.metadata if kind == field.type else None)


def _unite_types(title: str, files: dict[pa.DataType, Path]) -> pa.DataType:
    kinds = [kind.value_type if pa.types.is_dictionary(kind) else kind for kind in files]
    try:
        schemas = [pa.schema([(title, kind)]) for kind in kinds]
        united = pa.unify_schemas(schemas, promote_options="permissive")[0].type
    except pa.ArrowException:
        found = " and ".join(f"{kind} in {name.name}" for kind, name in files.items())
        raise ValueError(f"column {title!r} is {found}. Save it with one type.") from None
    return pa.dictionary(pa.int32(), united) if any(map(pa.types.is_dictionary, files)) else united


def _conform(column: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray:
    if column.null_count == len(column):
        return pa.nulls(len(column), kind)
    if pa.types.is_dictionary(kind) and not pa.types.is_dictionary(column.type):
        return column.cast(kind.value_type).dictionary_encode()
    return column if column.type == kind else column.cast(kind)
