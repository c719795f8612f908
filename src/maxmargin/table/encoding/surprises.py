"""The warnings about a later table's cells."""

from dataclasses import dataclass, field
from typing import NamedTuple

from maxmargin.base.errors import warn


class CountedWarning(NamedTuple):
    """A warning, with any count of cells in its middle."""

    before: str
    n_cells: int = 0
    after: str = ""


@dataclass(frozen=True)
class ColumnWarnings:
    """The warnings about new rows, which add up over the blocks of a table."""

    found: dict[tuple[str, str], CountedWarning] = field(default_factory=dict)

    def merge(self, later: "ColumnWarnings") -> "ColumnWarnings":
        found = dict(self.found)
        for key, warning in later.found.items():
            first = found.get(key, warning._replace(n_cells=0))
            found[key] = first._replace(n_cells=first.n_cells + warning.n_cells)
        return ColumnWarnings(found)

    def issue(self) -> None:
        """Warn once of each."""
        for before, n_cells, after in self.found.values():
            warn(f"{before}{n_cells:,}{after}" if n_cells else before)
