"""What kind of thing a column holds, and so whether it is a feature."""

import re
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import FloatArray
from maxmargin.base.errors import warn
from maxmargin.table.columns import Columns, name_columns
from maxmargin.table.encoding.dates import MONTHS
from maxmargin.table.encoding.vectors import vector_width
from maxmargin.table.numbers import matches
from maxmargin.table.remedies import Remedy

Kind: TypeAlias = Literal[
    "number", "vector", "category", "identifier", "date", "free text", "constant", "empty"
]

MAX_CATEGORIES = 10_000
# Distinct values, up to which a mix of numbers and words is a set of categories. A higher limit
# takes more graded scales, and more columns of numbers with a typing error, for categories.
_FEW_VALUES = 12
_LOOK_AT = 1000  # rows, in which dates and codes are looked for
_KEY_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid|zip|zipcode|postcode))$|[a-z](Id|ID)$|^(?i:id[\W_])"
)
_COUNTER_NAME = re.compile(r"(?i)(no|nr|#|index|idx|row)\.?")  # NO is also a gas.
_INDEX_NAME = re.compile(r"Unnamed: 0(\.\d+)?|__index_level_\d+__")  # as pandas writes its own
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|datetime|timestamp)($|[\W_])|_at$")
_MONTH = f"({'|'.join(MONTHS)})[a-z]*\\.?"
_DATE = (
    "(?i)^([a-z]{3,9},? )?("
    "[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]{1,2}|[0-9]{4}-(0[1-9]|1[0-2])$|"
    "[0-9]{1,2}[-/.][0-9]{1,2}[-/.]([0-9]{4}|[0-9]{2})($|[ ,T])|"
    f"[0-9]{{1,2}}(st|nd|rd|th)?[-. ]+{_MONTH}([-, ]+[0-9]{{2,4}}|$)|{_MONTH}[- ][0-9]{{1,4}}|"
    "[0-9]{1,2}:[0-9]{2}(:[0-9.]+)? ?([ap]m)?$)"
)
_COMPACT_DATE = "^(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])$"


def infer_kind(columns: Columns, index: int) -> tuple[Kind, FloatArray | None]:
    """Return a column's kind, and its values if it is made of numbers."""
    column, name = columns.cells.column(index), columns.names[index]
    if _INDEX_NAME.fullmatch(name):
        return "identifier", None
    if pa.types.is_temporal(column.type) and not pa.types.is_duration(column.type):
        return "date", None
    if pa.types.is_nested(column.type):
        return "vector" if vector_width(column) else "free text", None
    head = Columns(columns.cells.select([index]).slice(0, _LOOK_AT), missing=columns.missing)
    first = head.text(0).drop_null()
    if len(first) < 10 and len(columns) > _LOOK_AT:
        first = columns.text(index).drop_null()[:_LOOK_AT]
    if len(first) and max(matches(first, _DATE).mean(), matches(first, _COMPACT_DATE).all()) > 0.8:
        return "date", None
    is_padded = matches(first, "^0[0-9]+$").any() and matches(first, "^[0-9]+$").all()
    if is_padded or pa.types.is_dictionary(column.type):  # 007 is a code, not a quantity.
        return _kind_of_text(columns.text(index), name), None

    values, is_other = columns.try_numbers(index)
    n_numbers, n_others = np.count_nonzero(~np.isnan(values)), np.count_nonzero(is_other)
    if n_others:
        text = columns.text(index)
        words = pc.value_counts(text.filter(pa.array(is_other))).field("counts")
        # A scale of grades has few values, and its words repeat: 1, 2, 3, "more".
        is_graded = len(pc.unique(text)) <= _FEW_VALUES and pc.min(words).as_py() > 1
        if n_others >= n_numbers or is_graded or _KEY_NAME.search(name):
            return _kind_of_text(text, name), None
    if n_numbers == 0:
        return "empty", None
    known = values[~np.isnan(values)]
    if known.min() == known.max():
        return "constant", None
    if np.array_equal(known, np.round(known)) and np.isfinite(known).all():
        if _KEY_NAME.search(name):
            return _kind_of_text(columns.text(index), name), None
        # Spreadsheets count days from 1900, and programs count seconds from 1970.
        if _DATE_NAME.search(name) and known.min() > 20_000:
            return "date", None
        _warn_of_sheet_dates(name, known)
        if _identifies_rows(columns, index, known):
            return "identifier", values
    return "number", columns.require_numbers(index, values, is_other)


def _warn_of_sheet_dates(name: str, known: FloatArray) -> None:
    """Warn of whole numbers that all lie among a spreadsheet's days from 2000 to 2029."""
    if known.min() >= 36_526 and known.max() <= 47_482 and len(np.unique(known)) > _FEW_VALUES:
        warn(
            f"Column {name!r} is read as numbers, but they could be a spreadsheet's dates.",
            Remedy.MAYBE_DATES,
        )


def _identifies_rows(columns: Columns, index: int, known: FloatArray) -> bool:
    """Say whether whole numbers all differ, and either count the rows or are very long codes."""
    name = columns.names[index]
    is_count = len(known) >= 10 and np.ptp(known) == len(known) - 1
    if _COUNTER_NAME.fullmatch(name):  # They must rise, or be too many to differ by chance.
        is_count |= len(known) >= 100 or (np.diff(known) > 0).all()
    # A first column that the header leaves unnamed is an index, even if rows were dropped.
    is_count |= index == 0 and columns.has_header and name == name_columns(1)[0]
    return bool(is_count or np.abs(known).min() >= 1e14) and len(np.unique(known)) == len(known)


def _kind_of_text(text: pa.Array, name: str) -> Kind:
    text = pc.utf8_lower(text.drop_null())
    n_distinct = len(pc.unique(text))
    if n_distinct == 0:
        return "empty"
    words = pc.mean(pc.count_substring(text, " ")).as_py() + 1
    if words > 6 and n_distinct > _FEW_VALUES:
        return "free text"
    if n_distinct > max(len(text) / 2, _FEW_VALUES) or n_distinct == len(text) > 3:
        return "free text" if words > 3 else "identifier"
    return "identifier" if n_distinct > MAX_CATEGORIES and _KEY_NAME.search(name) else "category"
