"""What every reader does last: the limits, the options for cells, and errors that name the file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.errors import located
from maxmargin.io.atomic import writing_scratch
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.text import MAX_CELL
from maxmargin.table.columns import Columns, check_width, without_views

NO_ROWS = "it has no rows below its header."


@contextmanager
def explaining(path: Path) -> Iterator[None]:
    """Turn whatever stops a table from being read into one message that names it."""
    try:
        with writing_scratch():  # A reader writes nothing else.
            yield
    except (ValueError, pa.ArrowException, OSError, EOFError, zlib.error) as error:
        if getattr(error, "filename", None) or " cannot be read: " in str(error):
            raise
        name = "The input" if str(path) == "-" else path
        raise located(error, f"{name} cannot be read: ") from None


def finish(columns: Columns, options: ReadOptions) -> Columns:
    """Check the limits on width and cell size, and apply the `missing` and `decimal` options."""
    check_width(len(columns.names))
    cells = without_views(columns.cells)
    for name, column in zip(columns.names, cells.columns, strict=True):
        is_long = pa.types.is_string(column.type) and column.nbytes > MAX_CELL
        if is_long and (pc.max(pc.binary_length(column)).as_py() or 0) > MAX_CELL:
            raise ValueError(f"a cell of {name!r} is past the limit of {MAX_CELL:,} bytes.")
    for index, field in enumerate(cells.schema):  # Joined blocks may have more categories than one.
        if pa.types.is_dictionary(field.type):
            wide = pa.dictionary(pa.int32(), field.type.value_type, field.type.ordered)
            cells = cells.set_column(index, field.name, cells[index].cast(wide))
    return replace(
        columns, cells=cells, missing=options.missing, decimal=options.decimal or columns.decimal
    )
