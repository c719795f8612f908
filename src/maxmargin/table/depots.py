"""A table of depots: a name, a place and perhaps a capacity for each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray
from maxmargin.table.columns import Columns, fold
from maxmargin.table.encoding.geo import KINDS, kind_by_name, read_points

_NAMES, _CAPACITY = ("name", "depot"), "capacity"


@dataclass(frozen=True)
class Depots:
    """The rows of such a table. A capacity that is left empty is infinite."""

    columns: Columns
    names: dict[int, str]
    capacities: FloatArray | None

    @classmethod
    def read(cls, columns: Columns, taken: Sequence[str]) -> "Depots":
        """The names are in a column so called, or else in the first that is not one of `taken`."""
        others = [n for n in columns.names if fold(n) not in (*map(fold, taken), _CAPACITY)]
        titles = [n for n in _NAMES if columns.has(n)] or [n for n in others if not kind_by_name(n)]
        if not titles:
            raise ValueError("The depots need a column of names, such as 'name'.")
        names = columns.text(columns.find(titles[0]), [""]).to_pylist()
        if None in names or len(set(map(fold, names))) < len(names):
            raise ValueError(f"Each depot needs a name of its own in column {titles[0]!r}.")
        capacities = None
        if columns.has(_CAPACITY):
            capacities = np.nan_to_num(columns.numbers(columns.find(_CAPACITY)), nan=np.inf)
        elif similar := [name for name in columns.names if _CAPACITY in fold(name)]:
            raise ValueError(f"If the depots' {similar[0]!r} is a limit, call it {_CAPACITY!r}.")
        if capacities is not None and capacities.min() < 0:
            raise ValueError(f"Depot {names[capacities.argmin()]!r} has a capacity below 0.")
        return cls(columns, dict(enumerate(names)), capacities)

    def places(self, names: Sequence[str], is_on_globe: bool) -> list[list[float]]:
        """Return each depot's values of the places' columns. Coordinates may go by other names."""
        names, by_kind = list(names), {kind_by_name(name): name for name in self.columns.names}
        if is_on_globe:
            for place, kind in enumerate(KINDS):
                if not self.columns.has(names[place]):
                    names[place] = by_kind.get(kind, names[place])
        if absent := [name for name in names if not self.columns.has(name)]:
            raise ValueError(f"The depots need a column {absent[0]!r}, as the places have.")
        if is_on_globe:
            read_points(self.columns, names[:2])  # It checks their ranges.
        values = [
            self.columns.numbers_within(name, -np.inf, np.inf, "a depot's number") for name in names
        ]
        return list(np.column_stack(values).tolist())
