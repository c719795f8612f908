"""What is made of one column. Model files hold these plans, so their results cannot change."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, Matrix, dense
from maxmargin.table.columns import Columns
from maxmargin.table.encoding import dates
from maxmargin.table.encoding.levels import match_levels
from maxmargin.table.encoding.surprises import ColumnWarnings, CountedWarning
from maxmargin.table.encoding.vectors import read_vectors
from maxmargin.table.encoding.words import weigh_words
from maxmargin.table.sentences.record import SentenceModel
from maxmargin.table.sentences.vectors import open_model

_DENSE_UP_TO = 200  # categories; dense features are faster, and sparse ones take less memory
_FAR = 20  # A median that has moved by so many training ranges suggests other units, not drift.


class Role(Enum):
    """How some features may be scaled."""

    NUMBER = auto()  # on its own, after a curve if it has a long tail
    PLAIN = auto()  # on its own, if it is one column. Several 0/1 marks stay as they are.
    VECTOR = auto()  # by one unit for all, which keeps their distances and directions true
    PLACE = auto()  # by the unit of the widest, so that it counts as one number would
    FIXED = auto()  # not at all


class FeatureGroup(NamedTuple):
    """Some features of one column, unscaled."""

    values: Matrix
    role: Role = Role.PLAIN


@dataclass(frozen=True)
class ColumnPlan:
    """What is done with one column. `kind` says what it holds, or why it is left out."""

    is_required: ClassVar[bool] = True  # whether a later table must have it, if it is used

    name: str
    kind: str
    n_missing: int = 0
    fill: float = 0.0  # a number's median
    low: float = 0.0  # and its range
    high: float = 0.0
    levels: list[str] = field(default_factory=list)  # a category's values; "" is a missing one
    width: int | None = None  # the count of a vector's numbers
    has_flag: bool | None = None  # whether a number's gaps get a feature
    n_pooled: int | None = None  # rare categories, which share a last feature with unseen ones

    @property
    def feature_names(self) -> list[str]:
        """A number has one feature, and a category one for each level, or one for two levels."""
        if self.kind == "number":
            return [self.name, *[f"{self.name} = (empty)"] * bool(self.has_flag)]
        if self.width:
            return [f"{self.name}[{place}]" for place in range(self.width)]
        levels = [*self.levels, *["(other)"] * bool(self.n_pooled)]
        return [f"{self.name} = {level or '(empty)'}" for level in levels[len(levels) == 2 :]]

    def encode(
        self, columns: Columns, values: FloatArray | None, warned: ColumnWarnings | None
    ) -> list[FeatureGroup]:
        """Return the column's features. `values` are its numbers, if already read."""
        index = columns.find(self.name)
        if self.kind == "number":
            values = columns.numbers(index) if values is None else values
            is_empty = np.isnan(values)
            if warned is not None:
                self._check_numbers(values[~is_empty], len(values), warned)
            filled = np.where(is_empty, self.fill, values) if is_empty.any() else values
            flag = [FeatureGroup(1.0 * is_empty[:, None])] if self.has_flag else []
            return [FeatureGroup(filled[:, None], Role.NUMBER), *flag]
        if self.width:
            vectors = read_vectors(columns.cells[index], self.name, self.width)
            return [FeatureGroup(np.nan_to_num(vectors, copy=False, nan=self.fill), Role.VECTOR)]
        return [FeatureGroup(self._mark_levels(columns, index, warned))]

    def _mark_levels(self, columns: Columns, index: int, warned: ColumnWarnings | None) -> Matrix:
        distinct, places = columns.distinct(index)
        codes = match_levels(distinct.text(0), self.levels)[places]
        count = len(self.levels) + bool(self.n_pooled)
        if self.n_pooled:
            codes[codes < 0] = count - 1
        if warned is not None and (n_unseen := int(np.count_nonzero(codes < 0))):
            example = distinct.text(0)[places[codes.argmin()]].as_py() or ""
            warned.found[self.name, "unseen"] = CountedWarning(
                f"Column {self.name!r} has ",
                n_unseen,
                f" cell(s) that the model has not seen, such as {example[:40]!r}. They count as "
                "none of its categories.",
            )
        if count == 2:
            return np.where(codes < 0, 0.5, codes)[:, None]
        rows = np.flatnonzero(codes >= 0)
        marks = sparse.csr_array((np.ones(len(rows)), (rows, codes[rows])), (len(codes), count))
        return dense(marks) if count <= _DENSE_UP_TO else marks

    def _check_numbers(self, known: FloatArray, n_rows: int, warned: ColumnWarnings) -> None:
        if len(known) < n_rows:
            warned.found[self.name, "filled"] = CountedWarning(
                "Filled ",
                n_rows - len(known),
                f" empty cell(s) of {self.name!r} with its training median, {self.fill:g}.",
            )
        middle = float(np.median(known[:: 1 + len(known) // 1000])) if len(known) else self.fill
        if abs(middle - self.fill) > _FAR * (self.high - self.low) > 0:
            warned.found[self.name, "far"] = CountedWarning(
                f"Column {self.name!r} is around {middle:g}, but was from {self.low:g} "
                f"to {self.high:g} in training. Check its units."
            )


@dataclass(frozen=True)
class DatePlan(ColumnPlan):
    """Some of a date's age before the latest training one, its weekday and its season.

    `fill`, `low` and `high` count days from 1970.
    """

    is_required: ClassVar[bool] = False  # A table that lacks it gets a typical date.

    is_day_first: bool | None = None  # None if no training cell needed that to be known
    has_age: bool = True
    has_weekday: bool = False
    has_season: bool = False
    is_held: bool = False  # whether later dates count as the latest, as a kernel needs

    @property
    def feature_names(self) -> list[str]:
        weekdays = [f"{self.name} = {day}" for day in dates.WEEKDAYS] * self.has_weekday
        season = [f"{self.name}, {axis}" for axis in ("January to July", "April to October")]
        return [*[f"{self.name}, age in days"] * self.has_age, *weekdays, *season * self.has_season]

    def read(self, columns: Columns) -> FloatArray:
        """Return each row's days from 1970, or NaN."""
        if not columns.has(self.name):
            return np.full(len(columns), np.nan)
        return dates.read_days(columns, columns.find(self.name), self.is_day_first)[0]

    def encode(
        self, columns: Columns, values: FloatArray | None, warned: ColumnWarnings | None
    ) -> list[FeatureGroup]:
        days = self.read(columns) if values is None else values
        is_known = ~np.isnan(days)
        if warned is not None and not is_known.all():
            self._warn_of_gaps(columns, int(np.count_nonzero(~is_known)), warned)
        days = np.where(is_known, days, self.fill)
        ages = self.high - (days.clip(self.low, self.high) if self.is_held else days)
        parts = [FeatureGroup(ages[:, None])] if self.has_age else []
        if self.has_weekday:
            marks = np.eye(7)[dates.weekday(days)]
            parts.append(FeatureGroup(np.where(is_known[:, None], marks, 1 / 7)))
        if self.has_season:
            parts.append(FeatureGroup(dates.season(days) * is_known[:, None], Role.FIXED))
        return parts

    def _warn_of_gaps(self, columns: Columns, count: int, warned: ColumnWarnings) -> None:
        if columns.has(self.name):
            after = " cell(s) without a clear date. They get a typical one."
            warning = CountedWarning(f"Column {self.name!r} has ", count, after)
        else:
            text = f"The table has no column {self.name!r}, so every row gets a typical date."
            warning = CountedWarning(text)
        warned.found[self.name, "filled"] = warning


@dataclass(frozen=True)
class TextPlan(ColumnPlan):
    """A text's words, weighted by TF-IDF. `levels` is the vocabulary."""

    rarities: FloatArray = field(default_factory=lambda: np.empty(0))  # each word's IDF

    def __post_init__(self) -> None:
        if not 0 < len(self.levels) == len(set(self.levels)) == len(self.rarities):
            raise ValueError("A text's words and their weights do not agree.")

    @property
    def feature_names(self) -> list[str]:
        return [f"{self.name}: {word}" for word in self.levels]

    def encode(
        self, columns: Columns, values: FloatArray | None, warned: ColumnWarnings | None
    ) -> list[FeatureGroup]:
        words = weigh_words(columns.text(columns.find(self.name)), self.levels, self.rarities)
        if warned is not None and (count := int(np.count_nonzero(np.diff(words.indptr) == 0))):
            warned.found[self.name, "unseen"] = CountedWarning(
                f"Column {self.name!r} has ", count, " text(s) with no word that the model knows."
            )
        return [FeatureGroup(words, Role.FIXED)]


@dataclass(frozen=True)
class EmbeddedPlan(ColumnPlan):
    """A text's sentence vector, of length 1. An empty cell gets zeros."""

    model: SentenceModel = field(kw_only=True)

    @classmethod
    def of(cls, name: str, n_missing: int, model: SentenceModel) -> "EmbeddedPlan":
        return cls(name, "embedded", n_missing, width=model.width, model=model)

    def encode(
        self, columns: Columns, values: FloatArray | None, warned: ColumnWarnings | None
    ) -> list[FeatureGroup]:
        texts = columns.text(columns.find(self.name))
        if warned is not None and texts.null_count:
            warned.found[self.name, "filled"] = CountedWarning(
                f"Column {self.name!r} has ", texts.null_count, " empty text(s), which get zeros."
            )
        vectors = open_model(self.model).embed(texts, f"Embedding {self.name}")
        return [FeatureGroup(vectors.astype(np.float64), Role.VECTOR)]
