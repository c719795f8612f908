"""The parts with fixed fields: scoring nodes, kernels, and the plans of a table."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.classify.minimax.frontier import Frontier
from maxmargin.cluster.levels import Levels
from maxmargin.cluster.typical.summary import Exemplars
from maxmargin.forecast.features import VERSION as FORECAST_VERSION
from maxmargin.forecast.model import ForecastModel
from maxmargin.forecast.results import ForecastTable
from maxmargin.io.models.fields import (
    COUNT,
    FLAG,
    INTEGERS,
    MATRIX,
    NODE,
    TEXT,
    VECTOR,
    Checks,
    Omissible,
    array,
    dict_of,
    instance,
    is_finite,
    is_landmarks,
    is_scale,
    list_of,
    or_none,
    whole,
)
from maxmargin.io.models.values import NewerReleaseError
from maxmargin.kernels.features import GraphMap
from maxmargin.kernels.formulas import FormulaKernel, PolynomialKernel, RBFKernel
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.rows.moments import Moments
from maxmargin.scoring import bands, certainty, nodes, pairwise
from maxmargin.scoring.nodes import Node
from maxmargin.speech.features import EXTRACTORS
from maxmargin.speech.learning import FrameClassifier
from maxmargin.table.columns import MAX_COLUMNS
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.plans import ColumnPlan, DatePlan, EmbeddedPlan, TextPlan
from maxmargin.table.encoding.scaling import Scaling
from maxmargin.table.encoding.taming import Curve
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.sentences.network import POOLINGS
from maxmargin.table.sentences.record import SentenceModel
from maxmargin.table.series.calendar import Calendar

T = TypeVar("T")


@dataclass(frozen=True)
class RecordSchema(Generic[T]):
    """A part with fixed fields. `read` gives their values, and `make` takes them, in one order.

    `read` is needed only where the class's attributes differ from the fields' names, which never
    change. None stands for a field that is left out.
    """

    kind: type[T]
    fields: Checks = field(default_factory=dict)
    read: Callable[[T], Iterable[Any]] | None = None
    make: Callable[..., T] | None = None  # None is the class itself

    def values_of(self, part: T) -> Iterable[Any]:
        return self.read(part) if self.read else [getattr(part, name) for name in self.fields]


def _nearest_landmarks(
    landmarks: Matrix, n_neighbors: int, scale: FloatArray
) -> nodes.NearestLandmarks:
    return nodes.NearestLandmarks(GraphMap(LandmarkSearch(landmarks), n_neighbors, scale))


def _forecast_model(*parts: Any) -> ForecastModel:
    if parts[-1] > FORECAST_VERSION:
        raise NewerReleaseError("forecast features of version", parts[-1])
    return ForecastModel(*parts)


def _frame_classifier(
    tree: Node, is_crowd: bool, is_all_speech: bool, version: int
) -> FrameClassifier:
    if version not in EXTRACTORS:
        raise NewerReleaseError("speech features of version", version)
    return FrameClassifier(tree, is_crowd, is_all_speech, version)


def _date_plan(*fields: Any) -> DatePlan:
    return DatePlan(**dict(zip(RECORDS["date_column"].fields, fields, strict=True)))


def _sentence_model(*fields: Any) -> SentenceModel:
    if (model := SentenceModel(*fields)).pooling not in POOLINGS:
        raise NewerReleaseError("a pooling called", model.pooling)
    return model


def _is_width(value: Any) -> bool:
    return whole(1)(value) and value <= MAX_COLUMNS


def _is_hash(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch("[0-9a-f]{40,64}", value))


_PLAN: Checks = {"name": TEXT, "kind": TEXT, "n_missing": COUNT}
_PLAN |= {"fill": is_finite, "low": is_finite, "high": is_finite}

RECORDS: dict[str, RecordSchema[Any]] = {
    # Scoring nodes
    "chain": RecordSchema(nodes.Chain, {"nodes": list_of(NODE)}, lambda n: [list(n.nodes)]),
    "sum": RecordSchema(nodes.Sum, {"nodes": list_of(NODE, 1)}, lambda n: [list(n.nodes)]),
    "concatenate": RecordSchema(
        nodes.Concatenate, {"nodes": list_of(NODE, 1)}, lambda n: [list(n.nodes)]
    ),
    "select": RecordSchema(nodes.Select, {"columns": INTEGERS}),
    "shift": RecordSchema(nodes.Shift, {"origin": VECTOR}),
    "affine": RecordSchema(nodes.Affine, {"weights": MATRIX, "intercept": VECTOR}),
    "quadratic": RecordSchema(
        nodes.Quadratic, {"means": MATRIX, "roots": array("f", 3), "intercept": VECTOR}
    ),
    "nearest_rows": RecordSchema(nodes.NearestRows, {"rows": MATRIX, "starts": INTEGERS}),
    "normalize": RecordSchema(nodes.Normalize),
    "clip": RecordSchema(nodes.Clip, {"low": VECTOR, "high": VECTOR}),
    "tanh": RecordSchema(nodes.Tanh),
    "softmax": RecordSchema(nodes.Softmax),
    "kernel_values": RecordSchema(
        nodes.KernelValues, {"kernel": instance(FormulaKernel), "landmarks": is_landmarks}
    ),
    "nearest_landmarks": RecordSchema(
        nodes.NearestLandmarks,
        {"landmarks": is_landmarks, "n_neighbors": whole(1), "scale": VECTOR},
        lambda n: [n.graph.search.landmarks, n.graph.n_neighbors, n.graph.scale],
        _nearest_landmarks,
    ),
    "lookup": RecordSchema(nodes.Lookup, {"table": MATRIX}),
    "one_vs_one": RecordSchema(nodes.OneVsOne, {"n_classes": whole(3)}),
    "trees": RecordSchema(
        bands.Trees, {"columns": array("iu", 2), "thresholds": MATRIX, "leaves": MATRIX}
    ),
    "band": RecordSchema(
        bands.Band, {"centre": NODE, "columns": INTEGERS, "log_scale": NODE, "reach": VECTOR}
    ),
    "remoteness": RecordSchema(
        certainty.OutlierScore,
        {
            "rows": is_landmarks,
            "masses": VECTOR,
            "scales": VECTOR,
            "n_neighbors": whole(1),
            "blank": is_scale,
        },
    ),
    "memberships": RecordSchema(certainty.Memberships, {"widths": VECTOR, "reaches": VECTOR}),
    "outbid": RecordSchema(nodes.Outbid, {"main": NODE, "rivals": NODE, "count": whole(1)}),
    "square": RecordSchema(pairwise.Square),
    "links": RecordSchema(pairwise.Links, {"n_neighbors": whole(1)}),
    "nearest_member": RecordSchema(
        pairwise.NearestMember, {"labels": INTEGERS, "rows": Omissible(is_landmarks)}
    ),
    # A clusterer's exemplars and hierarchy
    "exemplars": RecordSchema(Exemplars, {"rows": is_landmarks, "starts": INTEGERS}),
    "levels": RecordSchema(
        Levels,
        {
            "leaves": Omissible(NODE),
            "clusters": INTEGERS,
            "shares": VECTOR,
            "linkage": MATRIX,
            "suggested": list_of(whole(1), 1),
        },
    ),
    # Kernels
    "rbf_kernel": RecordSchema(RBFKernel, {"gamma": is_scale, "origin": VECTOR}),
    "polynomial_kernel": RecordSchema(
        PolynomialKernel,
        {"gamma": is_scale, "degree": whole(1), "coef0": is_scale, "origin": VECTOR},
    ),
    # What `tradeoff_curve` and `partial_fit` need
    "frontier": RecordSchema(
        Frontier, {"variances": MATRIX, "gap": VECTOR}, lambda f: [f.spread, f.gap]
    ),
    "moments": RecordSchema(
        Moments,
        {
            "count": COUNT,
            "weight": is_scale,
            "mean": VECTOR,
            "scatter": MATRIX,
            "extremes": Omissible(MATRIX),
        },
    ),
    # Tables
    "table_encoder": RecordSchema(
        TableEncoder,
        {
            "columns": list_of(instance(ColumnPlan)),
            "scale": lambda scale: scale in ("range", "standard", "none"),
            "scaling": instance(Scaling),
            "target": or_none(TEXT),
            "lags": COUNT,
            "n_sparse": COUNT,
        },
        lambda e: [list(e.columns), e.scale, e.scaling, e.target, e.lags, e.n_sparse],
    ),
    "column": RecordSchema(
        ColumnPlan,
        _PLAN
        | {
            "levels": list_of(TEXT),
            "width": Omissible(_is_width),
            "has_flag": Omissible(FLAG),
            "n_pooled": Omissible(whole(1)),
        },
    ),
    "date_column": RecordSchema(
        DatePlan,
        _PLAN
        | {
            "is_day_first": or_none(FLAG),
            "has_age": FLAG,
            "has_weekday": FLAG,
            "has_season": FLAG,
            "is_held": FLAG,
        },
        make=_date_plan,
    ),
    "text_column": RecordSchema(
        TextPlan,
        {"name": TEXT, "n_missing": COUNT, "words": list_of(TEXT), "rarities": VECTOR},
        lambda c: [c.name, c.n_missing, c.levels, c.rarities],
        lambda name, n_missing, words, rarities: TextPlan(
            name, "text", n_missing, levels=words, rarities=rarities
        ),
    ),
    "embedded_column": RecordSchema(
        EmbeddedPlan,
        {"name": TEXT, "n_missing": COUNT, "model": instance(SentenceModel)},
        make=EmbeddedPlan.of,
    ),
    "sentence_model": RecordSchema(
        SentenceModel,
        {
            "name": TEXT,
            "revision": Omissible(_is_hash),
            "folder": Omissible(TEXT),
            "digest": _is_hash,
            "pooling": TEXT,
            "max_tokens": whole(1),
            "lowercase": FLAG,
            "width": _is_width,
        },
        make=_sentence_model,
    ),
    "scaling": RecordSchema(
        Scaling,
        {
            "offset": VECTOR,
            "unit": VECTOR,
            "curves": Omissible(dict_of(COUNT, instance(Curve))),
            "weight": Omissible(VECTOR),
        },
    ),
    "curve": RecordSchema(Curve, {"knots": VECTOR, "levels": VECTOR}),
    "fingerprint": RecordSchema(
        Fingerprint, {"hashes": array("u", 1), "total": COUNT, "repeats": is_scale}
    ),
    # Forecasts
    "calendar": RecordSchema(
        Calendar,
        {"seconds": COUNT, "months": COUNT, "is_month_end": FLAG, "slots": Omissible(INTEGERS)},
    ),
    "forecast_model": RecordSchema(
        ForecastModel,
        {
            "date": TEXT,
            "is_day_first": Omissible(FLAG),
            "calendar": instance(Calendar),
            "weights": MATRIX,
            "reach": array("f", 3),
            "encoder": Omissible(instance(TableEncoder)),
            "effects": Omissible(VECTOR),
            "feature_version": whole(1),
        },
        make=_forecast_model,
    ),
    "forecasts": RecordSchema(
        ForecastTable,
        {
            "names": list_of(TEXT),
            "keys": list_of(list_of(or_none(instance(str, int)))),
            "seconds": MATRIX,
            "form": TEXT,
            "values": array("f", 3),
            "library": TEXT,
        },
    ),
    # Speech
    "frame_classifier": RecordSchema(
        FrameClassifier,
        {"tree": NODE, "is_crowd": FLAG, "is_all_speech": FLAG, "feature_version": whole(1)},
        make=_frame_classifier,
    ),
}
