"""What a table's rows look like, and so which lines are something else."""

import re
from collections import Counter
from dataclasses import dataclass

from maxmargin.table.columns import check_width
from maxmargin.table.numbers import is_missing, marks_of

_REMARK = re.compile(r"\s*([#*†©(]|```|[^\W\d][\w ]{0,20}:(\s|$))")  # such as "Source: ..."


def count_filled(row: list[str]) -> int:
    """Return the count of cells that are not blank."""
    return sum(bool(cell.strip()) for cell in row)


@dataclass(frozen=True)
class Shape:
    """The width of most rows, and the columns in which most have numbers."""

    width: int
    numeric: list[int]

    @classmethod
    def of(cls, rows: list[list[str]]) -> "Shape":
        """Study some rows, of which the first may be titles."""
        rows = [row for row in rows if not row[0].startswith("#")] or rows
        widths = Counter(len(row) for row in rows if len(row) > 1)
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        check_width(width)
        full = [row for row in rows if len(row) == width]
        body = full[len(full) // 4 + (1 < len(full) < 4) :][-40:]
        return cls(width, [j for j in range(width) if _is_numeric([row[j] for row in body])])

    def count_numbers(self, row: list[str]) -> int:
        """Return the count of numbers in the numeric columns."""
        return sum(j < len(row) and bool(marks_of(row[j])) for j in self.numeric)

    def has_words(self, row: list[str]) -> bool:
        """Say whether a numeric column has something that is neither a number nor missing."""
        cells = (row[j] for j in self.numeric if j < len(row))
        return not all(is_missing(cell) or marks_of(cell) for cell in cells)

    def fits(self, row: list[str]) -> bool:
        """Say whether this looks like a whole row of the table."""
        has_numbers = self.count_numbers(row) > 0 or not self.numeric
        return len(row) == self.width and has_numbers and not self.has_words(row)

    def is_remark(self, row: list[str], others: list[list[str]]) -> bool:
        """Say whether this is a title or a footnote, and not a row that has only a name.

        It must start as remarks do, stand where numbers belong, or be wordier than any name.
        """
        names = [other[0] for other in others if count_filled(other) > 1 and self.fits(other)]
        is_marked = bool(_REMARK.match(row[0])) and not any(map(_REMARK.match, names))
        if self.width == 1:
            return row[0].startswith("```") or (is_marked and self.has_words(row))
        if count_filled(row) > 1:
            return is_marked and not self.fits(row)
        most = max((len(name.split()) for name in names), default=1) + (len(row) == self.width)
        is_wordy = len(row[0].split()) > most
        return bool(row[0].strip()) and (is_marked or is_wordy or self.has_words(row))


def _is_numeric(cells: list[str]) -> bool:
    known = [cell for cell in cells if not is_missing(cell)]
    return 2 * sum(bool(marks_of(cell)) for cell in known) > len(known)
