"""What a rule asks of one column: in words, as a test of a table's rows, and in SQL."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray, FloatArray
from maxmargin.table.columns import Columns, as_text
from maxmargin.table.encoding.dates import as_dates
from maxmargin.table.encoding.levels import match_levels
from maxmargin.table.encoding.plans import DatePlan


def quote(text: str, mark: str = "'") -> str:
    """Return text as an SQL string, or with a double mark as the name of a column."""
    return mark + text.replace(mark, 2 * mark) + mark


def _show(limit: float) -> str:
    """Write a number so that it reads back exactly."""
    return f"{limit:.15g}" if float(f"{limit:.15g}") == limit else f"{limit:.17g}"


def _listed(texts: Sequence[str]) -> str:
    return f"({', '.join(map(quote, texts))})"


@dataclass(frozen=True)
class Column:
    """A column that rules may ask about."""

    name: str
    header: str  # as the table spells it
    gaps: Sequence[str]  # the spellings of its empty cells, trimmed
    has_gaps: bool
    dates: DatePlan | None = None
    is_whole: bool = False  # whether all its numbers are
    unreadable_cell: str | None = None  # a number or a date, typed so that SQL cannot read it

    def numbers(self, columns: Columns) -> FloatArray:
        """Return its values, which for dates are whole days from 1970."""
        index = columns.find(self.name)
        return columns.numbers(index) if self.dates is None else np.floor(self.dates.read(columns))

    @property
    def sql(self) -> str:
        return quote(self.header, '"')

    @property
    def text_sql(self) -> str:
        return f"TRIM(CAST({self.sql} AS VARCHAR))"


@dataclass(frozen=True)
class Range:
    """low < x <= high, or with `takes_empty` an empty cell. If low = high, no number meets it."""

    column: Column
    low: float = -np.inf
    high: float = np.inf
    takes_empty: bool = True

    def both(self, other: "Range") -> "Range":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Range(self.column, low, max(low, high), self.takes_empty and other.takes_empty)

    def holds(self, columns: Columns) -> BoolArray:
        values = self.column.numbers(columns)
        is_within = (self.low < values) & (values <= self.high)
        return np.where(np.isnan(values), self.takes_empty, is_within)

    def __str__(self) -> str:
        name, is_date = self.column.name, self.column.dates is not None
        if self.low == self.high or (self.low, self.high) == (-np.inf, np.inf):
            return f"{name} is {'empty' if self.takes_empty else 'not empty'}"
        low, high = (
            np.isfinite(end) and (str(as_dates(end)) if is_date else _show(end))
            for end in (self.low, self.high)
        )
        text = f"{name} > {low}" if not high else f"{low} < " * bool(low) + f"{name} <= {high}"
        if self.column.is_whole and self.high - self.low == 1 and self.high % 1 == 0:
            text = f"{name} = {high}"
        return f"({text} or empty)" if self.takes_empty and self.column.has_gaps else text

    def sql(self) -> str:
        """The casts let it read a table that was loaded as text too."""
        value = self.column.text_sql if self.column.gaps else self.column.sql
        for gap in self.column.gaps:
            value = f"NULLIF({value}, {quote(gap)})"
        ends = {sign: end for sign, end in [(">", self.low), ("<=", self.high)] if np.isfinite(end)}
        if self.low == self.high or not ends:
            return f"{value} IS {'NULL' if self.takes_empty else 'NOT NULL'}"
        if self.column.dates is None:
            number = f"CAST({value} AS DOUBLE PRECISION)"
            tests = [f"{number} {sign} {_show(end)}" for sign, end in ends.items()]
        else:  # A time of day may follow the date.
            signs = {">": ">=", "<=": "<"}
            tests = [f"{value} {signs[sign]} '{as_dates(end + 1)}'" for sign, end in ends.items()]
        test = " AND ".join(tests)
        return f"({value} IS NULL OR {test})" if self.takes_empty else test


@dataclass(frozen=True)
class Choice:
    """The cell is one of some categories, or with `is_negated` none of them. "" is an empty one."""

    column: Column
    spellings: Mapping[str, Sequence[str]]  # of each category, as the table has them
    is_negated: bool = False

    def both(self, other: "Choice") -> "Choice":
        if self.is_negated and other.is_negated:
            return replace(self, spellings={**self.spellings, **other.spellings})
        return self if other.is_negated else other  # A tree asks for one category at a time.

    def holds(self, columns: Columns) -> BoolArray:
        codes = match_levels(columns.text(columns.find(self.column.name)), list(self.spellings))
        return np.asarray((codes >= 0) != self.is_negated)

    def __str__(self) -> str:
        names = [repr(level) if level else "empty" for level in self.spellings]
        return f"{self.column.name} is {'not ' * self.is_negated}{' or '.join(names)}"

    def sql(self) -> str:
        column = self.column
        texts = [text for level, own in self.spellings.items() if level for text in own]
        tests = [f"{column.sql} IN {_listed(texts)}"] if texts else []
        if "" in self.spellings:
            gaps = _listed(sorted({"", *column.gaps}))
            tests.insert(0, f"COALESCE({column.text_sql}, '') IN {gaps}")
        elif self.is_negated:
            return f"({column.sql} IS NULL OR {column.sql} NOT IN {_listed(texts)})"
        test = " OR ".join(tests)
        return f"NOT ({test})" if self.is_negated else f"({test})" if tests[1:] else test


@dataclass(frozen=True)
class Contains:
    """The text has these lower-case ASCII letters and digits in a row, in any case."""

    column: Column
    word: str
    is_negated: bool = False

    def holds(self, columns: Columns) -> BoolArray:
        texts = pc.ascii_lower(as_text(columns.cells[columns.find(self.column.name)]).fill_null(""))
        return np.asarray(np.asarray(pc.match_substring(texts, self.word)) != self.is_negated)

    def __str__(self) -> str:
        return f"{self.column.name} {'lacks' if self.is_negated else 'has'} {self.word!r}"

    def sql(self) -> str:
        text = f"LOWER(COALESCE({self.column.sql}, ''))"
        return f"{text} {'NOT ' * self.is_negated}LIKE '%{self.word}%'"


Condition: TypeAlias = Range | Choice | Contains


def simplify(conditions: Sequence[Condition]) -> list[Condition]:
    """Join the conditions on one column, but for those on words."""
    joined: list[Condition] = []
    for new in conditions:
        for place, old in enumerate(joined):
            is_alike = type(old) is type(new) and old.column is new.column
            if is_alike and not isinstance(old, Contains):
                joined[place] = old.both(new)  # type: ignore[arg-type]
                break
        else:
            joined.append(new)
    return joined
