"""Where a table lies among a file's rows: below its titles and header, and above its footnotes.

Every line that is left out is named in a note, with the setting that overrules it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, takewhile

import numpy as np

from maxmargin.base.errors import InputError
from maxmargin.io.tables.records import Record
from maxmargin.io.tables.shape import Shape, count_filled
from maxmargin.table.columns import fold, name_columns
from maxmargin.table.notes import Note
from maxmargin.table.numbers import SURELY_MISSING, Decimal, marks_of
from maxmargin.table.remedies import Remedy

EDGE_ROWS = 200  # studied at each end; more would allow for more titles, and take longer
_HEADING_ROWS = 8  # the most rows above the data that are sought again, as joined files repeat them


@dataclass(frozen=True)
class ReadOptions:
    """What a user says of a file. None is left to the reader."""

    delimiter: str | None = None
    decimal: Decimal = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    quotes: bool | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()


@dataclass(frozen=True)
class Layout:
    """The columns' names, and the last row above the data, if there is one."""

    names: list[str]
    shape: Shape
    above: Record | None
    has_header: bool
    notes: list[Note]
    heading: Sequence[list[str]] = ()  # the header, and the rows of titles and units beside it


def find_layout(records: list[Record], options: ReadOptions) -> Layout:
    """Find the titles and the header among a file's first rows."""
    n_given = options.skip_rows or 0
    filled = [record for record in records[n_given:] if count_filled(record.cells)]
    if not filled:
        raise ValueError("it is empty.")
    rows, may_skip = [record.cells for record in filled], options.skip_rows is None
    shape = Shape.of(rows)
    first = (_skip_titles if shape.numeric else _skip_lone_cells)(rows, shape) if may_skip else 0
    has_header = _is_header(rows[first:], shape) if options.header is None else options.header
    notes = _describe("Skipped {} above the table, as titles or names", filled[:first], "skip_rows")
    if not has_header:
        text = "The table has no header, so its columns are column_1, column_2, ..."
        above = [*records[:n_given], *filled[:first]]
        names = name_columns(max(shape.width, len(rows[first])))
        return Layout(
            names, shape, above[-1] if above else None, False, [*notes, Note(text, "header")]
        )
    lower = list(takewhile(lambda row: may_skip and _is_units(row, shape), rows[first + 1 :]))
    is_guessed = may_skip and not lower and _is_second_header(rows[first:], shape)
    end = first + 1 + len(lower) + is_guessed
    template = "Skipped {} below the header, as units or names"
    notes += _describe(template, filled[first + 1 : end], "skip_rows", is_guessed or None)
    _check_header_width(rows[first:], shape)
    last = first  # A row that fills the gaps of the one above it names the columns more closely.
    while last + 1 < end and _fills_gaps(rows[last], rows[last + 1]):
        last += 1
    names = _name_columns(rows[last], rows[:last], shape)
    return Layout(names, shape, filled[end - 1], True, notes, rows[:end][-_HEADING_ROWS:])


def find_end(records: list[Record], shape: Shape, n_given: int | None) -> tuple[int, list[Note]]:
    """Return how many of a table's last rows come before its footnotes, and a note of those."""
    places = [place for place, record in enumerate(records) if count_filled(record.cells)]
    if not places or n_given is not None:
        return max(max(places, default=-1) + 1 - (n_given or 0), 0), []
    filled = [records[place] for place in places]
    rows, end = [record.cells for record in filled], len(places)
    gaps = [n + 1 for n, (a, b) in enumerate(pairwise(places)) if b > a + 1]
    gaps = gaps if 2 * len(gaps) <= len(places) else []  # Or every row has an empty line after it.
    while end > 1:
        start = max((gap for gap in gaps if gap < end), default=end)
        if _is_appendix(rows[start:end], shape):
            end = start
        elif shape.is_remark(rows[end - 1], rows[max(end - 40, 0) : end - 1]):
            end -= 1
        else:
            break
    notes = _describe("Skipped {} below the table, as footnotes", filled[end:], "skip_footer")
    if count_filled(rows[end - 1]) == 1 < min(map(count_filled, rows[:end][-20:-1]), default=0):
        notes += _describe(
            "Kept {} as a row, though it has one cell", [filled[end - 1]], "skip_footer", False
        )
    return places[end - 1] + 1, notes


def _describe(
    template: str, records: list[Record], setting: str, is_warning: bool | None = None
) -> list[Note]:
    """Return a note that names some lines and shows how they start, or none for no lines.

    By default it is a warning if the lines have a number.
    """
    if not records:
        return []
    first, last = records[0].line, records[-1].line + records[-1].n_lines - 1
    lines = f"line {first:,}" if first == last else f"lines {first:,} to {last:,}"
    start = next(cell.strip() for cell in records[0].cells if cell.strip())
    if is_warning is None:
        is_warning = any(marks_of(cell) for record in records for cell in record.cells)
    return [Note(template.format(f"{lines} ({start[:40]!r})"), setting, is_warning)]


def _is_appendix(rows: list[list[str]], shape: Shape) -> bool:
    """Say whether the rows after an empty line are remarks, or a table of another kind."""
    is_lone = [shape.width > 1 == count_filled(row) and not shape.fits(row) for row in rows]
    is_other = [lone or shape.has_words(row) for lone, row in zip(is_lone, rows, strict=True)]
    return all(is_other) and (len(rows) > 1 or any(is_lone))


def _skip_titles(rows: list[list[str]], shape: Shape) -> int:
    """Return the row above the numbers that names the most columns, or else the first of data."""
    fullest = max(map(count_filled, rows))

    def is_data(row: list[str]) -> bool:
        is_full = 2 * shape.count_numbers(row) > len(shape.numeric)
        return is_full and 2 * count_filled(row) > fullest and not shape.has_words(row)

    def may_be_header(row: list[str]) -> bool:
        # A header may leave some names blank, but a title starts at the left and stops short.
        return shape.has_words(row) and (2 * count_filled(row) > fullest or not row[0].strip())

    def merit(place: int) -> tuple[bool, int]:
        row = rows[place]
        is_comment = row[0].startswith("# ") or len(row) > shape.width
        return not is_comment, len({cell.strip() for cell in row[: shape.width]} - {""})

    above = range(next((place for place, row in enumerate(rows) if is_data(row)), 0))
    if headers := [place for place in above if may_be_header(rows[place])]:
        # Of comments, only the last can name the columns, as NumPy writes it.
        return best if merit(best := max(headers, key=merit))[0] else headers[-1]
    titles = (n for n in above if shape.has_words(rows[n]) or shape.is_remark(rows[n], rows[-40:]))
    return max(titles, default=-1) + 1


def _skip_lone_cells(rows: list[list[str]], shape: Shape) -> int:
    """In a table of text alone, return the first row below any comments and titles."""
    is_wide = max(map(count_filled, rows)) > 1

    def may_be_title(row: list[str]) -> bool:
        # Of two columns, a header may name only the second, as pandas writes it.
        is_lone = is_wide and count_filled(row) == 1 and (bool(row[0].strip()) or shape.width > 2)
        return (
            is_lone or row[0].startswith("# ") or (row[0].startswith("#") and not shape.fits(row))
        )

    lone = list(takewhile(may_be_title, rows[:-1]))
    if _is_header(rows[len(lone) :], shape):
        return len(lone)
    return len(list(takewhile(lambda row: shape.is_remark(row, rows[-40:]), lone)))


def _is_header(rows: list[list[str]], shape: Shape) -> bool:
    """Say whether the first of some rows names the columns."""
    row, *below = rows
    if not below:
        return not all(map(marks_of, row))
    if not shape.numeric:
        return _is_unlike_rest(row, below)
    if shape.has_words(row):
        return True
    cells = [row[j].strip() for j in shape.numeric if j < len(row) and row[j].strip()]
    if len(cells) > 1 and all(cell.isdecimal() and len(cell) < 10 for cell in cells):
        numbers = np.array(list(map(int, cells)))
        is_years = np.all((numbers >= 1900) & (numbers <= 2100)) and len(set(cells)) == len(cells)
        if is_years or ((len(cells) > 2 or numbers[0] == 0) and np.all(np.diff(numbers) == 1)):
            problem = f"its first row ({', '.join(cells[:3])}, ...) may be a header or data."
            raise InputError(problem, Remedy.HEADER)
    return False


def _is_unlike_rest(row: list[str], below: list[list[str]]) -> bool:
    """With text alone, a header is a row whose words do not come again, even with other digits.

    Joined files have a few whole copies of it.
    """

    def form(cell: str) -> str:
        return re.sub("[0-9]+", "0", fold(cell))

    others = [other for other in below if other != row]
    below = others if len(row) > 1 and len(others) > 0.9 * len(below) else below
    again = [
        any(j < len(other) and form(other[j]) == own for other in below)
        for j, own in enumerate(map(form, row))
    ]
    return 2 * sum(again) <= len(again)


def _is_units(row: list[str], shape: Shape) -> bool:
    """Say whether a row is a comment, or has only words or dashes, all above columns of numbers."""
    given = {j: cell.strip().lower() for j, cell in enumerate(row) if cell.strip()}
    is_placed = all(j in shape.numeric and not marks_of(cell) for j, cell in given.items())
    is_comment = row[0].startswith("# ") and not shape.fits(row)
    return is_comment or (is_placed and not set(given.values()) <= set(SURELY_MISSING))


def _is_second_header(rows: list[list[str]], shape: Shape) -> bool:
    """Say whether the row below the header fills its gaps, and alone has no number."""
    header, *below = rows
    counts = list(map(shape.count_numbers, below))
    is_alone = len(counts) > 2 and not counts[0] and all(counts[1:])
    return is_alone and _fills_gaps(header[1:], below[0][1:])


def _fills_gaps(upper: list[str], lower: list[str]) -> bool:
    return any(b.strip() and not a.strip() for a, b in zip(upper, lower, strict=False))


def _check_header_width(rows: list[list[str]], shape: Shape) -> None:
    body = rows[max(len(rows) // 2, 1) :]
    if len(rows[0]) < shape.width and all(len(r) == shape.width and r[-1].strip() for r in body):
        problem = f"its header has {len(rows[0])} cells, but its rows have {shape.width}."
        raise InputError(problem, Remedy.SHORT_HEADER)


def _name_columns(header: list[str], above: list[list[str]], shape: Shape) -> list[str]:
    """Upper rows of names fill the header's gaps, and tell its repeated names apart."""
    width = max(shape.width, len(header))

    def is_names(row: list[str]) -> bool:
        return len(row) == len(header) and count_filled(row) > 1 and row[0][:2] != "# "

    names = [name if name.strip() else "" for name in header] + [""] * (width - len(header))
    for upper in takewhile(is_names, reversed(above)):
        upper = [cell.strip() for cell in upper] + [""] * (width - len(upper))
        groups: Iterable[str] = accumulate(upper, lambda left, cell: cell or left)
        has_repeats = len(set(filter(None, names))) < count_filled(names)
        names = [
            (f"{group} {name}".strip() if has_repeats else name) if name else top
            for name, top, group in zip(names, upper, groups, strict=True)
        ]
    return [name or spare for name, spare in zip(names, name_columns(width), strict=True)]
