"""Numbers as people write them: decimal commas, grouping, signs, currency and percent."""

import re
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray, FloatArray, IntArray
from maxmargin.base.errors import CellError
from maxmargin.base.threads import count_threads, ordered_map
from maxmargin.table.decimals import parse_decimals
from maxmargin.table.remedies import Remedy

# A file's decimal mark. It is None if unknown, or "?" if even a point may group thousands.
Decimal: TypeAlias = Literal[".", ",", "?"] | None

SHEET_ERRORS = ["#n/a", "#na", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"]
SHEET_ERRORS += ["#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!"]
SHEET_ERRORS += ["#getting_data", "#external!", "#python!", "#timeout!"]
# These cannot be the name of a class. The others can, so they are missing only as features.
SURELY_MISSING = ["", "na", "n/a", "n.a.", "nan", "null", "?", "\\n", "<na>", "nat", "(blank)"]
SURELY_MISSING += SHEET_ERRORS
MISSING = [*SURELY_MISSING, "none", "nil", "missing", "-", "--", "---", "–", "—", ".", "..", "..."]

_THREADED_FROM = 200_000  # rows; fewer are cast sooner than threads start
_SPACE = "[ \u00a0\u202f\u2009]"
_GROUP = "[ \u00a0\u202f\u2009'’]"
_MONEY = "(?:(?:US|[ACR])?[$€£¥₹₽₩₺₪₫]|USD|EUR|GBP|CHF|JPY|CAD|AUD|kr\\.?|zł)"
# What may stand around the digits. A sign may be on either side of a currency sign.
_BEFORE = f"^['\"]?\\(?[-+−]?{_SPACE}?(?:{_MONEY}{_SPACE}*)?\\(?[-+−]?"
_AFTER = f'(?:{_SPACE}?(?:%|{_MONEY}))?[-)]?(?:{_SPACE}?{_MONEY})?"?$'


def _digits(mark: str, other: str) -> str:
    grouped = (
        f"[1-9][0-9]{{0,2}}(?:(?:{other}[0-9]{{2}})*(?:{other}[0-9]{{3}})+|(?:{_GROUP}[0-9]{{3}})+)"
    )
    return f"(?:(?:{grouped}|[0-9]+)(?:{mark}[0-9]*)?|{mark}[0-9]+)(?:[eE][-+]?[0-9]+)?"


_FORMS = {".": _BEFORE + _digits("\\.", ",") + _AFTER, ",": _BEFORE + _digits(",", "\\.") + _AFTER}
NUMBER = f"{_FORMS['.']}|{_FORMS[',']}"
_MATCHERS = {mark: re.compile(form) for mark, form in _FORMS.items()}


@dataclass(frozen=True)
class TextColumn:
    """A column's cleaned cells, which can say where they stand in their table."""

    name: str
    text: pa.Array
    positions: IntArray | None = None  # of the rows, if they are not 0, 1, 2, ...

    def cite(self, where: BoolArray) -> str:
        """Name the first marked cell. In a message, rows count from 1, below the header."""
        cell = self.text[int(where.argmax())].as_py()
        shown = "an empty cell" if cell is None else repr(cell[:40])
        return f"{shown} in row {self._row(where) + 1}"

    def error(self, problem: str, where: BoolArray, remedy: Remedy | None = None) -> CellError:
        """Return an error about the first marked cell."""
        return CellError(problem, remedy, self.name, self._row(where))

    def _row(self, where: BoolArray) -> int:
        return int(where.argmax() if self.positions is None else self.positions[where.argmax()])


def marks_of(cell: str) -> str:
    """Return the decimal marks under which a cell is a number: ".", ",", ".," or ""."""
    return "".join(mark for mark, form in _MATCHERS.items() if form.match(cell.strip()))


def is_missing(cell: str) -> bool:
    """Say whether a cell is one of the spellings of a missing value."""
    return cell.strip().lower() in MISSING


def clean_text(column: pa.Array, missing: list[str]) -> pa.Array:
    """Trim the cells, and make the missing ones null."""
    text = pc.utf8_trim_whitespace(column)
    return pc.if_else(pc.is_in(pc.utf8_lower(text), pa.array(missing)), None, text)


def matches(text: pa.Array, pattern: str) -> BoolArray:
    """Say which cells match. A null does not."""
    found = pc.match_substring_regex(text, pattern).fill_null(False)
    return np.asarray(found.to_numpy(zero_copy_only=False))


def as_floats(column: pa.Array) -> FloatArray:
    """Cast plain numbers, with NaN for null, or raise `pyarrow.ArrowInvalid`."""
    chunks = getattr(column, "chunks", None) or [column]
    n_threads = min(count_threads(None), len(chunks)) if len(column) > _THREADED_FROM else 1
    values = np.empty(len(column))

    def fill(part: tuple[pa.Array, FloatArray]) -> None:
        chunk, out = part
        if not parse_decimals(chunk, out):
            out[:] = chunk.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)

    outs = np.split(values, np.cumsum(list(map(len, chunks)))[:-1])
    list(ordered_map(fill, list(zip(chunks, outs, strict=True)), n_threads))
    return values


def parse_numbers(cells: TextColumn, decimal: Decimal) -> tuple[FloatArray, BoolArray]:
    """Return the values of cleaned cells, NaN where there is none, and which are not numbers.

    A column's own cells settle its decimal mark if they can, and the file's does otherwise.
    """
    text = cells.text
    fits = {mark: matches(text, form) for mark, form in _FORMS.items()}
    is_number = fits["."] | fits[","]
    is_other = text.is_valid().to_numpy(zero_copy_only=False) & ~is_number
    numbers = pc.if_else(pa.array(is_number), text, None)
    is_mostly_numbers = is_number.sum() > is_other.sum()
    mark = _settle_mark(replace(cells, text=numbers), fits, decimal) if is_mostly_numbers else "."
    is_other |= is_number & ~fits[mark]
    numbers = pc.if_else(pa.array(fits[mark]), numbers, None)

    bare = pc.replace_substring_regex(numbers, f"{_BEFORE}|{_AFTER}", "")
    bare = pc.replace_substring_regex(bare, f"{_GROUP}|{',' if mark == '.' else '[.]'}", "")
    values = as_floats(pc.replace_substring(bare, ",", "."))
    values = np.where(matches(numbers, "^[^0-9]*[-−(]|-[^0-9]*$"), -values, values)
    is_percent = matches(numbers, "%")
    if is_mostly_numbers:
        is_plain = ~is_percent & (np.abs(values) > 0)
        _refuse_mixed_units(replace(cells, text=numbers), is_percent, is_plain)
    return np.where(is_percent, values / 100, values), is_other


def _settle_mark(numbers: TextColumn, fits: dict[str, BoolArray], decimal: Decimal) -> str:
    only_point, only_comma = fits["."] & ~fits[","], fits[","] & ~fits["."]
    if only_point.any() and only_comma.any():
        raise numbers.error(
            f"Column {numbers.name!r} mixes decimal points ({numbers.cite(only_point)}) and "
            f"commas ({numbers.cite(only_comma)}).",
            min(only_point, only_comma, key=np.count_nonzero),
            Remedy.MIXED_FORMS,
        )
    if only_point.any() or only_comma.any():
        return "." if only_point.any() else ","
    if decimal in (".", ","):
        return decimal
    is_unsure = matches(numbers.text, "[0-9][.,][0-9]" if decimal == "?" else "[0-9],[0-9]")
    if is_unsure.any():
        raise numbers.error(
            f"In column {numbers.name!r}, {numbers.cite(is_unsure)} may have a decimal mark or a "
            "thousands separator.",
            is_unsure,
            Remedy.DECIMAL_MARK,
        )
    return "."


def _refuse_mixed_units(numbers: TextColumn, is_percent: BoolArray, is_plain: BoolArray) -> None:
    if is_percent.any() and is_plain.any():
        raise numbers.error(
            f"Column {numbers.name!r} has numbers with a percent sign "
            f"({numbers.cite(is_percent)}) and without ({numbers.cite(is_plain)}).",
            min(is_percent, is_plain, key=np.count_nonzero),
            Remedy.MIXED_FORMS,
        )
    found = pc.struct_field(pc.extract_regex(numbers.text, f"(?P<sign>{_MONEY})"), "sign")
    if len(signs := pc.unique(found.drop_null())) > 1:
        raise numbers.error(
            f"Column {numbers.name!r} mixes the currencies {', '.join(signs.to_pylist())}.",
            pc.equal(found, signs[1]).fill_null(False).to_numpy(zero_copy_only=False),
            Remedy.MIXED_CURRENCIES,
        )
