"""Format 2: every part that a model file may hold, with the names and types of its fields.

The quoted names are the format, and never follow a class's. A later release may add a part or a
field that can be left out. Any other change needs a new version, and a module like `format1`.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeAlias, TypeVar

from maxmargin.base.arrays import FloatArray, Matrix
from maxmargin.classify.m4.estimator import MaxiMinMarginClassifier
from maxmargin.classify.minimax.biased_mpm import BiasedMPMClassifier
from maxmargin.classify.minimax.frontier import Frontier
from maxmargin.classify.minimax.mpm import MinimumErrorMPMClassifier, MPMClassifier
from maxmargin.classify.pairwise import PairwiseClassifier
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.cluster.max_margin import MaxMarginClustering
from maxmargin.cluster.multiple_kernel import MultipleKernelClustering
from maxmargin.cluster.zhang_wu.estimators import SVRM3C, SVRMKC, SVRMMC
from maxmargin.io.models.fields import (
    Check,
    Omissible,
    array,
    dict_of,
    instance,
    is_finite,
    is_landmarks,
    is_number,
    is_scale,
    list_of,
    or_none,
    whole,
)
from maxmargin.io.models.values import NewerReleaseError
from maxmargin.kernels.features import GraphMap
from maxmargin.kernels.formulas import FormulaKernel, PolynomialKernel, RBFKernel
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.regress.base import ScoringRegressor
from maxmargin.regress.lsvr import LocalSVR
from maxmargin.regress.sksvr import SparseKernelSVR
from maxmargin.rows.moments import Moments
from maxmargin.scoring import bands, certainty, nodes
from maxmargin.scoring.nodes import Node
from maxmargin.speech.detector import SpeechDetector
from maxmargin.speech.features import EXTRACTORS
from maxmargin.speech.learning import FrameClassifier
from maxmargin.table.columns import MAX_COLUMNS
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.plans import ColumnPlan, DatePlan, TextPlan
from maxmargin.table.encoding.scaling import Scaling
from maxmargin.table.encoding.taming import Curve
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.model import TableModel

T = TypeVar("T")
Checks: TypeAlias = dict[str, Check]
State: TypeAlias = dict[str, tuple[str, Check]]  # each field's attribute and check


@dataclass(frozen=True)
class Record(Generic[T]):
    """A part with fixed fields. `read` gives their values, and `make` takes them, in one order.

    None stands for a field that is left out.
    """

    kind: type[T]
    fields: Checks = field(default_factory=dict)
    read: Callable[[T], Iterable[Any]] = lambda _: ()
    make: Callable[..., T] | None = None  # None is the class itself


@dataclass(frozen=True)
class Estimator:
    """An estimator: its parameters, and once it is fitted its public results and its state."""

    kind: type
    parameters: str  # names; a file may leave any out, which then has its default
    results: Checks  # under the names of their attributes
    state: State  # The first field is the one that every fitted estimator has.


_TEXT, _FLAG, _COUNT = instance(str), instance(bool), whole(0)
_VECTOR, _MATRIX, _INTEGERS = array("f", 1), array("f", 2), array("iu", 1)
_NODE = instance(Node)


def _nearest_landmarks(
    landmarks: Matrix, n_neighbors: int, scale: FloatArray
) -> nodes.NearestLandmarks:
    return nodes.NearestLandmarks(GraphMap(LandmarkSearch(landmarks), n_neighbors, scale))


def _frame_classifier(
    tree: Node, is_crowd: bool, is_all_speech: bool, version: int
) -> FrameClassifier:
    if version not in EXTRACTORS:
        raise NewerReleaseError("speech features of version", version)
    return FrameClassifier(tree, is_crowd, is_all_speech, version)


def _date_plan(*fields: Any) -> DatePlan:
    return DatePlan(**dict(zip(RECORDS["date_column"].fields, fields, strict=True)))


def _plan_fields(plan: ColumnPlan) -> list[Any]:
    return [plan.name, plan.kind, plan.n_missing, plan.fill, plan.low, plan.high]


_PLAN: Checks = {"name": _TEXT, "kind": _TEXT, "n_missing": _COUNT}
_PLAN |= {"fill": is_finite, "low": is_finite, "high": is_finite}

RECORDS: dict[str, Record[Any]] = {
    # Scoring nodes
    "chain": Record(nodes.Chain, {"nodes": list_of(_NODE)}, lambda n: [list(n.nodes)]),
    "sum": Record(nodes.Sum, {"nodes": list_of(_NODE, 1)}, lambda n: [list(n.nodes)]),
    "concatenate": Record(
        nodes.Concatenate, {"nodes": list_of(_NODE, 1)}, lambda n: [list(n.nodes)]
    ),
    "select": Record(nodes.Select, {"columns": _INTEGERS}, lambda n: [n.columns]),
    "shift": Record(nodes.Shift, {"origin": _VECTOR}, lambda n: [n.origin]),
    "affine": Record(
        nodes.Affine, {"weights": _MATRIX, "intercept": _VECTOR}, lambda n: [n.weights, n.intercept]
    ),
    "quadratic": Record(
        nodes.Quadratic,
        {"means": _MATRIX, "roots": array("f", 3), "intercept": _VECTOR},
        lambda n: [n.means, n.roots, n.intercept],
    ),
    "nearest_rows": Record(
        nodes.NearestRows, {"rows": _MATRIX, "starts": _INTEGERS}, lambda n: [n.rows, n.starts]
    ),
    "normalize": Record(nodes.Normalize),
    "clip": Record(nodes.Clip, {"low": _VECTOR, "high": _VECTOR}, lambda n: [n.low, n.high]),
    "tanh": Record(nodes.Tanh),
    "softmax": Record(nodes.Softmax),
    "kernel_values": Record(
        nodes.KernelValues,
        {"kernel": instance(FormulaKernel), "landmarks": is_landmarks},
        lambda n: [n.kernel, n.landmarks],
    ),
    "nearest_landmarks": Record(
        nodes.NearestLandmarks,
        {"landmarks": is_landmarks, "n_neighbors": whole(1), "scale": _VECTOR},
        lambda n: [n.graph.search.landmarks, n.graph.n_neighbors, n.graph.scale],
        _nearest_landmarks,
    ),
    "lookup": Record(nodes.Lookup, {"table": _MATRIX}, lambda n: [n.table]),
    "one_vs_one": Record(nodes.OneVsOne, {"n_classes": whole(3)}, lambda n: [n.n_classes]),
    "trees": Record(
        bands.Trees,
        {"columns": array("iu", 2), "thresholds": _MATRIX, "leaves": _MATRIX},
        lambda n: [n.columns, n.thresholds, n.leaves],
    ),
    "band": Record(
        bands.Band,
        {"centre": _NODE, "columns": _INTEGERS, "log_scale": _NODE, "reach": _VECTOR},
        lambda n: [n.centre, n.columns, n.log_scale, n.reach],
    ),
    "remoteness": Record(
        certainty.Remoteness,
        {
            "rows": is_landmarks,
            "masses": _VECTOR,
            "scales": _VECTOR,
            "n_neighbors": whole(1),
            "blank": is_scale,
        },
        lambda n: [n.rows, n.masses, n.scales, n.n_neighbors, n.blank],
    ),
    "memberships": Record(
        certainty.Memberships,
        {"widths": _VECTOR, "reaches": _VECTOR},
        lambda n: [n.widths, n.reaches],
    ),
    # Kernels
    "rbf_kernel": Record(
        RBFKernel, {"gamma": is_scale, "origin": _VECTOR}, lambda k: [k.gamma, k.origin]
    ),
    "polynomial_kernel": Record(
        PolynomialKernel,
        {"gamma": is_scale, "degree": whole(1), "coef0": is_scale, "origin": _VECTOR},
        lambda k: [k.gamma, k.degree, k.coef0, k.origin],
    ),
    # What `tradeoff_curve` and `partial_fit` need
    "frontier": Record(
        Frontier, {"variances": _MATRIX, "gap": _VECTOR}, lambda f: [f.spread, f.gap]
    ),
    "moments": Record(
        Moments,
        {
            "count": _COUNT,
            "weight": is_scale,
            "mean": _VECTOR,
            "scatter": _MATRIX,
            "extremes": Omissible(_MATRIX),
        },
        lambda m: [m.count, m.weight, m.mean, m.scatter, m.extremes],
    ),
    # Tables
    "table_encoder": Record(
        TableEncoder,
        {
            "columns": list_of(instance(ColumnPlan)),
            "scale": lambda scale: scale in ("range", "standard", "none"),
            "scaling": instance(Scaling),
            "target": or_none(_TEXT),
            "lags": _COUNT,
            "n_sparse": _COUNT,
        },
        lambda e: [list(e.columns), e.scale, e.scaling, e.target, e.lags, e.n_sparse],
    ),
    "column": Record(
        ColumnPlan,
        _PLAN
        | {
            "levels": list_of(_TEXT),
            "width": Omissible(lambda width: whole(1)(width) and width <= MAX_COLUMNS),
            "has_flag": Omissible(_FLAG),
            "n_pooled": Omissible(whole(1)),
        },
        lambda c: [*_plan_fields(c), c.levels, c.width, c.has_flag, c.n_pooled],
    ),
    "date_column": Record(
        DatePlan,
        _PLAN
        | {
            "is_day_first": or_none(_FLAG),
            "has_age": _FLAG,
            "has_weekday": _FLAG,
            "has_season": _FLAG,
            "is_held": _FLAG,
        },
        lambda c: [
            *_plan_fields(c),
            c.is_day_first,
            c.has_age,
            c.has_weekday,
            c.has_season,
            c.is_held,
        ],
        _date_plan,
    ),
    "text_column": Record(
        TextPlan,
        {"name": _TEXT, "n_missing": _COUNT, "words": list_of(_TEXT), "rarities": _VECTOR},
        lambda c: [c.name, c.n_missing, c.levels, c.rarities],
        lambda name, n_missing, words, rarities: TextPlan(
            name, "text", n_missing, levels=words, rarities=rarities
        ),
    ),
    "scaling": Record(
        Scaling,
        {
            "offset": _VECTOR,
            "unit": _VECTOR,
            "curves": Omissible(dict_of(_COUNT, instance(Curve))),
            "weight": Omissible(_VECTOR),
        },
        lambda s: [s.offset, s.unit, s.curves, s.weight],
    ),
    "curve": Record(Curve, {"knots": _VECTOR, "levels": _VECTOR}, lambda c: [c.knots, c.levels]),
    "fingerprint": Record(
        Fingerprint,
        {"hashes": array("u", 1), "total": _COUNT, "repeats": is_scale},
        lambda f: [f.hashes, f.total, f.repeats],
    ),
    # Speech
    "frame_classifier": Record(
        FrameClassifier,
        {"tree": _NODE, "is_crowd": _FLAG, "is_all_speech": _FLAG, "feature_version": whole(1)},
        lambda c: [c.tree, c.is_crowd, c.is_all_speech, c.feature_version],
        _frame_classifier,
    ),
}

_FORMULA = "gamma degree coef0 n_landmarks n_jobs random_state verbose"
_CLUSTERER = "n_clusters kernel metric min_size max_size min_load max_load max_clusters"
_CLUSTERER += f" outliers equalize {_FORMULA}"
_RELAXED = f"variant C balance init select label_tol step_tol level tol inherit max_iter {_FORMULA}"
_REGRESSOR = f"kernel coverage shuffle tol max_iter {_FORMULA}"
_MINIMAX = f"kernel ridge n_folds probability {_FORMULA}"

_TREE: State = {"tree": ("scoring_tree_", _NODE)}
_LINKED: State = _TREE | {"link": ("link_", Omissible(_NODE))}
_BANDED: State = _TREE | {"band": ("band_", Omissible(_NODE))}
_CERTAIN: State = _LINKED | {
    "remoteness": ("remoteness_", Omissible(_NODE)),
    "outlier_limit": ("outlier_limit_", Omissible(is_scale)),
}
_PATHS: State = _LINKED | {
    "frontiers": ("_frontiers", list_of(instance(Frontier))),
    "moments": ("_moments", Omissible(dict_of(_COUNT, instance(Moments)))),
}

_INPUT: Checks = {
    "n_features_in_": whole(1),
    "feature_names_in_": Omissible(array("OU", 1)),
}
_LABELS: Checks = _INPUT | {"labels_": Omissible(_INTEGERS)}
_CLUSTERS: Checks = _LABELS | {
    "n_clusters_": whole(1),
    "method_": Omissible(_TEXT),
    "evidence_": Omissible(dict_of(_COUNT, is_number)),
    "cluster_centers_": Omissible(_MATRIX),
    "exemplars_": Omissible(list_of(is_landmarks)),
}
_SOLVED: Checks = {"objective_": is_number, "n_iter_": _COUNT}
_HISTORY: Checks = _LABELS | _SOLVED | {"C_": is_number, "history_": dict_of(_TEXT, array("fi", 1))}
_WEIGHTS: Checks = {"kernel_weights_": _VECTOR}
_CLASSES: Checks = _INPUT | {"classes_": array("biufOU", 1)}
_BOUNDS: Checks = _CLASSES | {
    "worst_case_accuracy_": _VECTOR,
    "cross_fitted_worst_case_accuracy_": Omissible(_VECTOR),
}
_MARGINS: Checks = _CLASSES | {
    "margin_": _VECTOR,
    "objective_": _VECTOR,
    "C_": _VECTOR,
    "shrinkage_": _VECTOR,
    "support_": _INTEGERS,
    "n_iter_": _INTEGERS,
}
_REGRESSION: Checks = _INPUT | _SOLVED | {"intercept_": is_number}

ESTIMATORS: dict[str, Estimator] = {
    "MaxMarginClustering": Estimator(MaxMarginClustering, _CLUSTERER, _CLUSTERS, _CERTAIN),
    "MultipleKernelClustering": Estimator(
        MultipleKernelClustering, f"views kernels {_CLUSTERER}", _CLUSTERS | _WEIGHTS, _CERTAIN
    ),
    "SVRMMC": Estimator(SVRMMC, f"kernel {_RELAXED}", _HISTORY, _TREE),
    "SVRMKC": Estimator(SVRMKC, f"kernels views normalize {_RELAXED}", _HISTORY | _WEIGHTS, _TREE),
    "SVRM3C": Estimator(SVRM3C, f"n_clusters kernel {_RELAXED}", _HISTORY, _TREE),
    "MPMClassifier": Estimator(MPMClassifier, f"threshold {_MINIMAX}", _BOUNDS, _PATHS),
    "BiasedMPMClassifier": Estimator(
        BiasedMPMClassifier,
        f"pos_label min_specificity bound confidence {_MINIMAX}",
        _BOUNDS,
        _PATHS,
    ),
    "MinimumErrorMPMClassifier": Estimator(
        MinimumErrorMPMClassifier, f"priors {_MINIMAX}", _BOUNDS, _PATHS
    ),
    "MaxiMinMarginClassifier": Estimator(
        MaxiMinMarginClassifier,
        f"C kernel covariance shrinkage class_weight probability tol max_iter {_FORMULA}",
        _MARGINS,
        _LINKED,
    ),
    "LocalSVR": Estimator(
        LocalSVR,
        f"tube_scale flatness alpha half_window neighborhood {_REGRESSOR}",
        _REGRESSION
        | {"tube_width_": _VECTOR, "alpha_": is_number, "tube_scale_": Omissible(is_scale)},
        _BANDED,
    ),
    "SparseKernelSVR": Estimator(
        SparseKernelSVR,
        f"C kernel_weights views {_REGRESSOR}",
        _REGRESSION | {"C_": is_number},
        _BANDED,
    ),
    "SpeechDetector": Estimator(
        SpeechDetector,
        "method sensitivity min_speech min_pause padding max_length random_state",
        {"scores_": _VECTOR},
        {"frames": ("_classifier", instance(FrameClassifier)), "segments": ("_spans", _MATRIX)},
    ),
    "TableModel": Estimator(
        TableModel,
        "estimator target scale ignore categorical numeric text weights lags geo",
        {
            "estimator_": instance(ScoringClusterer, PairwiseClassifier, ScoringRegressor),
            "feature_names_": list_of(_TEXT),
            "cluster_names_": Omissible(dict_of(_COUNT, _TEXT)),
            "summary_": instance(dict),
        },
        {
            "encoder": ("encoder_", instance(TableEncoder)),
            "fingerprint": ("fingerprint_", or_none(instance(Fingerprint))),
        },
    ),
}
