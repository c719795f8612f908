"""The features on which a tree finds rules. Each can say what a split on it asks of the table."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pyarrow.compute as pc

from maxmargin.base.arrays import BoolArray, FloatArray
from maxmargin.table.columns import Columns, as_text
from maxmargin.table.encoding.levels import find_levels, match_levels
from maxmargin.table.encoding.plans import ColumnPlan, DatePlan
from maxmargin.table.explain.conditions import Choice, Column, Condition, Contains, Range

_PLAIN = r"^ *[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)? *$"
_ISO_DATE = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_MOST_LEVELS = 30  # of a column; a rarer category is too small for a short rule


@dataclass(frozen=True)
class Question:
    """`split` takes the values on either side of a cut, and returns the condition of each side."""

    values: FloatArray | BoolArray
    split: Callable[[float, float], tuple[Condition, Condition]]


def ask_about(plan: ColumnPlan, columns: Columns, words: Sequence[str]) -> Iterator[Question]:
    """Yield the questions about one column. A vector has none."""
    if plan.kind in ("number", "latitude", "longitude", "age"):
        yield from _of_numbers(plan, columns)
    elif plan.kind == "category":
        yield from _of_categories(plan.name, columns)
    elif plan.kind in ("text", "embedded", "description") and columns.has(plan.name):
        column = Column(plan.name, columns.cells.column_names[columns.find(plan.name)], (), False)
        for word in words:
            if word.isascii() and word.isalnum():
                yield _yes_or_no(Contains(column, word, True), Contains(column, word), columns)


def _yes_or_no(no: Condition, yes: Condition, columns: Columns) -> Question:
    return Question(yes.holds(columns), lambda *_: (no, yes))


def _describe(
    name: str, columns: Columns, is_empty: BoolArray, dates: DatePlan | None = None
) -> Column:
    index = columns.find(name)
    spellings = as_text(columns.cells[index].filter(is_empty)).unique().drop_null().to_pylist()
    gaps = sorted({text.strip(" ") for text in spellings})
    return Column(name, columns.cells.column_names[index], gaps, bool(is_empty.any()), dates)


def _of_numbers(plan: ColumnPlan, columns: Columns) -> Iterator[Question]:
    """An empty cell goes where the model's filling goes, unless the tree asks for empty ones."""
    dates = plan if isinstance(plan, DatePlan) else None
    if not columns.has(plan.name):  # A later table may lack the dates.
        return
    values = Column(plan.name, "", (), False, dates).numbers(columns)
    column = _describe(plan.name, columns, is_empty := np.isnan(values), dates)
    texts = as_text(columns.cells[columns.find(plan.name)].filter(~is_empty))
    odd = texts.filter(pc.invert(pc.match_substring_regex(texts, _ISO_DATE if dates else _PLAIN)))
    is_whole = not (values[~is_empty] % 1).any()
    column = replace(
        column, is_whole=is_whole, unreadable_cell=odd[0].as_py() if len(odd) else None
    )
    fill = np.floor(plan.fill) if dates else plan.fill
    yield Question(np.where(is_empty, fill, values), partial(_split_numbers, column, fill))
    if is_empty.any():
        yield _yes_or_no(Range(column, takes_empty=False), Range(column, 0, 0), columns)


def _split_numbers(column: Column, fill: float, below: float, above: float) -> tuple[Range, Range]:
    limit = _roundest(below, above)
    left = Range(column, high=limit, takes_empty=fill <= limit)
    return left, Range(column, low=limit, takes_empty=fill > limit)


def _roundest(below: float, above: float) -> float:
    """Return the number of fewest digits from `below` up to, but short of, `above`."""
    middle = (below + above) / 2
    options = (float(f"{value:.{digits}g}") for digits in range(1, 16) for value in (middle, below))
    return next((each for each in options if below <= each < above), below) + 0.0


def _of_categories(name: str, columns: Columns) -> Iterator[Question]:
    distinct, places = columns.distinct(columns.find(name))
    levels = find_levels(columns.text(columns.find(name)))
    own, texts = match_levels(distinct.text(0), levels), as_text(distinct.cells[0]).to_pylist()
    codes = own[places]
    column = _describe(name, columns, np.array([not level for level in levels])[codes])

    def choice(code: int) -> Choice:
        spellings = [texts[place] for place in np.flatnonzero(own == code) if texts[place]]
        if len(levels) <= 3:  # SQLite holds truth values as numbers.
            spellings += {"true": ["1"], "false": ["0"]}.get(levels[code].lower(), [])
        return Choice(column, {levels[code]: spellings})

    common = np.argsort(-np.bincount(codes), kind="stable")[: _MOST_LEVELS if levels[2:] else 1]
    for code in common.tolist():
        yes = choice(code)
        yield _yes_or_no(replace(yes, is_negated=True), yes, columns)
