"""From a table's columns to a matrix of features, in the same way for every later table."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np
import pyarrow as pa

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.base.errors import InputError, warn
from maxmargin.table.columns import Columns
from maxmargin.table.encoding import geo
from maxmargin.table.encoding.planning import Policy, plan_columns
from maxmargin.table.encoding.plans import ColumnPlan, DatePlan, EmbeddedPlan, FeatureGroup, Role
from maxmargin.table.encoding.scaling import CurveChooser, Scaling
from maxmargin.table.encoding.surprises import ColumnWarnings
from maxmargin.table.remedies import Remedy
from maxmargin.table.sentences.record import SentenceModel
from maxmargin.table.targets import lag


@dataclass(frozen=True)
class TableEncoder:
    """All that a fit decided about a table's columns.

    The features are those of the columns in their order, then the target's lags, the three of a
    place on the globe, and those of an svmlight file.
    """

    columns: Sequence[ColumnPlan]  # one for each column of the training table, used or not
    scale: str  # "range", "standard" or "none"
    scaling: Scaling
    target: str | None = None
    lags: int = 0
    n_sparse: int = 0  # an svmlight file's features

    def __post_init__(self) -> None:
        named = sum(len(plan.feature_names) for plan in self.columns)
        named += 3 * bool(self.coordinates)
        if not named + self.lags + self.n_sparse == self.n_features == len(self.scaling.offset):
            raise ValueError("The counts of a table's features and of their scales do not agree.")
        if self.lags and self.target is None:
            raise ValueError("Lags need a target column.")

    @classmethod
    def fit(
        cls,
        columns: Columns,
        policy: Policy,
        scale: str,
        choose_curve: CurveChooser | None = None,
        target: str | None = None,
        lags: int = 0,
    ) -> tuple["TableEncoder", Matrix]:
        """Return the encoder, and the table's features."""
        is_placed = geo.KINDS[0] in policy.kinds.values()
        plans, parts = plan_columns(columns, policy, keep_one=not lags and not is_placed)
        n_sparse = 0 if columns.matrix is None else columns.matrix.shape[1]
        parts += _lagged(columns, target, lags) + _placed(columns, _coordinates(plans))
        parts += _sparse(columns, n_sparse)
        if not parts:
            left = ", ".join(f"{plan.name!r} ({plan.kind})" for plan in plans[:6])
            raise InputError(f"No column is left to learn from: {left}.", Remedy.NO_FEATURES)
        scaling = Scaling.fit(parts, scale, choose_curve)
        return cls(plans, scale, scaling, target, lags, n_sparse), scaling.apply(parts)

    @property
    def n_features(self) -> int:
        return len(self.scaling.unit)

    @property
    def coordinates(self) -> list[str]:
        """The names of the latitude and the longitude, or none."""
        return _coordinates(self.columns)

    @property
    def place_features(self) -> slice:
        """Where a place's x, y and z stand among the features. It is empty if there is no place."""
        end = self.n_features - self.n_sparse
        return slice(end - 3 * bool(self.coordinates), end)

    @property
    def feature_names(self) -> list[str]:
        """The names of all the features but an svmlight file's."""
        lagged = [f"{self.target}, {step + 1} before" for step in range(self.lags)]
        placed = [f"place, {axis}" for axis in "xyz"] if self.coordinates else []
        return [name for plan in self.columns for name in plan.feature_names] + lagged + placed

    def transform(self, columns: Columns, warned: ColumnWarnings | None = None) -> Matrix:
        """Return the features of any table, and note its empty and unexpected cells in `warned`."""
        absent = [
            plan.name for plan, _ in self.spans if plan.is_required and not columns.has(plan.name)
        ]
        if len(absent) > 1:
            raise ValueError(
                f"The table lacks {len(absent)} columns that the model needs: "
                f"{', '.join(map(repr, absent[:10]))}{', ...' if len(absent) > 10 else ''}."
                + ("" if columns.has_header else " It has no header, so its columns have no names.")
            )
        parts = [part for plan, _ in self.spans for part in plan.encode(columns, None, warned)]
        parts += _lagged(columns, self.target, self.lags) + _placed(columns, self.coordinates)
        parts += _sparse(columns, self.n_sparse)
        return self.scaling.apply(parts)

    @cached_property
    def spans(self) -> list[tuple[ColumnPlan, slice]]:
        """Each column that is used, and where its features stand."""
        counts = [len(plan.feature_names) for plan in self.columns]
        places = zip(self.columns, counts, accumulate(counts), strict=True)
        return [(plan, slice(end - count, end)) for plan, count, end in places if count]

    @property
    def groups(self) -> list[tuple[ColumnPlan, slice]]:
        """The `spans`, and then the lags and the place, each as if it were a column."""
        lagged = ColumnPlan(f"earlier {self.target}", "lags"), self.lag_features
        placed = ColumnPlan("place", "place"), self.place_features
        return [*self.spans, *[lagged] * bool(self.lags), *[placed] * bool(self.coordinates)]

    @property
    def has_topics(self) -> bool:
        """Whether some features are words or vectors, whose own spreads mean something."""
        return any(plan.kind in ("text", "vector", "embedded") for plan in self.columns)

    @property
    def sentence_model(self) -> SentenceModel | None:
        """The model that embeds the texts, if they are embedded."""
        return next((p.model for p in self.columns if isinstance(p, EmbeddedPlan)), None)

    @property
    def lag_features(self) -> slice:
        """Where the target's earlier values stand, the latest first."""
        return slice(self.place_features.start - self.lags, self.place_features.start)

    def features_of(self, names: Iterable[object]) -> list[int]:
        """Return the positions of the features that some columns make."""
        lookup = Columns(pa.table([[]] * len(self.columns), [plan.name for plan in self.columns]))
        plans = [self.columns[lookup.find(str(name))] for name in names]
        if unused := next((plan for plan in plans if not plan.feature_names), None):
            raise ValueError(
                f"Column {unused.name!r} is left out ({unused.kind}), so it takes no weight and "
                "is in no view."
            )
        spans = [span for plan, span in self.spans if plan in plans]
        return [place for span in spans for place in range(span.start, span.stop)]

    def weighted(self, weight: FloatArray) -> "TableEncoder":
        """Return the encoder whose features are multiplied by these weights."""
        return replace(self, scaling=replace(self.scaling, weight=weight))

    def with_sentence_model(self, model: SentenceModel) -> "TableEncoder":
        """Return the encoder that embeds its texts with this copy of its sentence model."""
        plans = [
            replace(p, model=model) if isinstance(p, EmbeddedPlan) else p for p in self.columns
        ]
        return replace(self, columns=plans)

    def with_held_dates(self) -> "TableEncoder":
        """Return the encoder that takes a date past the training ones for the nearest of those."""
        plans = [replace(p, is_held=True) if isinstance(p, DatePlan) else p for p in self.columns]
        return replace(self, columns=plans)


def _coordinates(plans: Sequence[ColumnPlan]) -> list[str]:
    return [plan.name for kind in geo.KINDS for plan in plans if plan.kind == kind]


def _placed(columns: Columns, coordinates: list[str]) -> list[FeatureGroup]:
    return [FeatureGroup(geo.read_points(columns, coordinates), Role.PLACE)] if coordinates else []


def _lagged(columns: Columns, target: str | None, lags: int) -> list[FeatureGroup]:
    if not lags:
        return []
    series = columns.numbers(columns.find(str(target)))
    return list(map(FeatureGroup, np.hsplit(lag(series, lags), lags)))


def _sparse(columns: Columns, width: int) -> list[FeatureGroup]:
    if not width:
        return []
    if columns.matrix is None:
        raise ValueError("The model was fitted on svmlight rows, and needs the same.")
    matrix = columns.matrix.copy()
    if matrix[:, width:].nnz:
        warn("The rows have features past the model's last one, which are left out.")
    matrix.resize((len(columns), width))
    return [FeatureGroup(matrix)]
