"""What a model file holds of each estimator."""

from dataclasses import dataclass
from typing import TypeAlias

from maxmargin.classify.m4.estimator import MaxiMinMarginClassifier
from maxmargin.classify.minimax.biased_mpm import BiasedMPMClassifier
from maxmargin.classify.minimax.frontier import Frontier
from maxmargin.classify.minimax.mpm import MinimumErrorMPMClassifier, MPMClassifier
from maxmargin.classify.pairwise import PairwiseClassifier
from maxmargin.cluster.base import ScoringClusterer
from maxmargin.cluster.estimator import MaxMarginClustering
from maxmargin.cluster.levels import Levels
from maxmargin.cluster.multiple_kernel import MultipleKernelClustering
from maxmargin.cluster.typical.summary import Exemplars
from maxmargin.cluster.zhang_wu.estimators import SVRM3C, SVRMKC, SVRMMC
from maxmargin.forecast.estimator import Forecaster
from maxmargin.forecast.model import ForecastModel
from maxmargin.forecast.results import ForecastTable
from maxmargin.io.models.fields import (
    COUNT,
    INTEGERS,
    MATRIX,
    NODE,
    TEXT,
    VECTOR,
    Check,
    Checks,
    Omissible,
    array,
    dict_of,
    instance,
    is_landmarks,
    is_number,
    is_scale,
    list_of,
    or_none,
    whole,
)
from maxmargin.regress.base import ScoringRegressor
from maxmargin.regress.lsvr import LocalSVR
from maxmargin.regress.sksvr import SparseKernelSVR
from maxmargin.rows.moments import Moments
from maxmargin.speech.detector import SpeechDetector
from maxmargin.speech.learning import FrameClassifier
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.model import TableModel

State: TypeAlias = dict[str, tuple[str, Check]]  # each field's attribute and check


@dataclass(frozen=True)
class EstimatorSchema:
    """An estimator: its parameters, and once it is fitted its public results and its state."""

    kind: type
    parameters: str  # names; a file may leave any out, which then has its default
    results: Checks  # under the names of their attributes
    state: State  # The first field is the one that every fitted estimator has.


_FORMULA = "gamma degree coef0 n_landmarks n_jobs random_state verbose"
_CLUSTERER = "n_clusters kernel metric min_size max_size min_load max_load max_clusters"
_CLUSTERER += f" min_clusters sample_size outliers equalize warm_start {_FORMULA}"
_RELAXED = f"variant C balance init select label_tol step_tol level tol inherit max_iter {_FORMULA}"
_REGRESSOR = f"kernel coverage shuffle tol max_iter {_FORMULA}"
_MINIMAX = f"kernel ridge n_folds probability {_FORMULA}"

_TREE: State = {"tree": ("scoring_tree_", NODE)}
_LINKED: State = _TREE | {"link": ("link_", Omissible(NODE))}
_BANDED: State = _TREE | {"band": ("band_", Omissible(NODE))}
_CERTAIN: State = _LINKED | {
    "remoteness": ("outlier_score_", Omissible(NODE)),
    "outlier_limit": ("outlier_limit_", Omissible(is_scale)),
    "levels": ("_levels", Omissible(instance(Levels))),
}
_PATHS: State = _LINKED | {
    "frontiers": ("_frontiers", list_of(instance(Frontier))),
    "moments": ("_moments", Omissible(dict_of(COUNT, instance(Moments)))),
}

_INPUT: Checks = {
    "n_features_in_": whole(1),
    "feature_names_in_": Omissible(array("OU", 1)),
}
_LABELS: Checks = _INPUT | {"labels_": Omissible(INTEGERS)}
_CLUSTERS: Checks = _LABELS | {
    "n_clusters_": whole(1),
    "method_": Omissible(TEXT),
    "evidence_": Omissible(dict_of(COUNT, is_number)),
    "cluster_centers_": Omissible(lambda value: MATRIX(value) or is_landmarks(value)),
    "exemplars_": Omissible(
        lambda value: isinstance(value, Exemplars) or list_of(is_landmarks)(value)
    ),
}
_SOLVED: Checks = {"objective_": is_number, "n_iter_": COUNT}
_HISTORY: Checks = _LABELS | _SOLVED | {"C_": is_number, "history_": dict_of(TEXT, array("fi", 1))}
_WEIGHTS: Checks = {"kernel_weights_": VECTOR}
_CLASSES: Checks = _INPUT | {"classes_": array("biufOU", 1)}
_BOUNDS: Checks = _CLASSES | {
    "worst_case_accuracy_": VECTOR,
    "cross_fitted_worst_case_accuracy_": Omissible(VECTOR),
}
_MARGINS: Checks = _CLASSES | {
    "margin_": VECTOR,
    "objective_": VECTOR,
    "C_": VECTOR,
    "shrinkage_": VECTOR,
    "support_": INTEGERS,
    "n_iter_": INTEGERS,
}
_REGRESSION: Checks = _INPUT | _SOLVED | {"intercept_": is_number}

ESTIMATORS: dict[str, EstimatorSchema] = {
    "MaxMarginClustering": EstimatorSchema(
        MaxMarginClustering,
        f"distance_threshold connected centers {_CLUSTERER}",
        _CLUSTERS,
        _CERTAIN,
    ),
    "MultipleKernelClustering": EstimatorSchema(
        MultipleKernelClustering, f"views kernels {_CLUSTERER}", _CLUSTERS | _WEIGHTS, _CERTAIN
    ),
    "SVRMMC": EstimatorSchema(SVRMMC, f"kernel {_RELAXED}", _HISTORY, _TREE),
    "SVRMKC": EstimatorSchema(
        SVRMKC, f"kernels views normalize {_RELAXED}", _HISTORY | _WEIGHTS, _TREE
    ),
    "SVRM3C": EstimatorSchema(SVRM3C, f"n_clusters kernel {_RELAXED}", _HISTORY, _TREE),
    "MPMClassifier": EstimatorSchema(MPMClassifier, f"threshold {_MINIMAX}", _BOUNDS, _PATHS),
    "BiasedMPMClassifier": EstimatorSchema(
        BiasedMPMClassifier,
        f"pos_label min_specificity bound confidence {_MINIMAX}",
        _BOUNDS,
        _PATHS,
    ),
    "MinimumErrorMPMClassifier": EstimatorSchema(
        MinimumErrorMPMClassifier, f"priors {_MINIMAX}", _BOUNDS, _PATHS
    ),
    "MaxiMinMarginClassifier": EstimatorSchema(
        MaxiMinMarginClassifier,
        f"C kernel covariance shrinkage class_weight probability tol max_iter {_FORMULA}",
        _MARGINS,
        _LINKED,
    ),
    "LocalSVR": EstimatorSchema(
        LocalSVR,
        f"tube_scale flatness alpha half_window neighborhood {_REGRESSOR}",
        _REGRESSION
        | {"tube_width_": VECTOR, "alpha_": is_number, "tube_scale_": Omissible(is_scale)},
        _BANDED,
    ),
    "SparseKernelSVR": EstimatorSchema(
        SparseKernelSVR,
        f"C kernel_weights views {_REGRESSOR}",
        _REGRESSION | {"C_": is_number},
        _BANDED,
    ),
    "SpeechDetector": EstimatorSchema(
        SpeechDetector,
        "method sensitivity min_speech min_pause padding max_length random_state",
        {"scores_": VECTOR},
        {"frames": ("_classifier", instance(FrameClassifier)), "segments": ("_spans", MATRIX)},
    ),
    "Forecaster": EstimatorSchema(
        Forecaster,
        "target horizon date by known coverage n_jobs",
        {"summary_": instance(dict)},
        {
            "model": ("model_", instance(ForecastModel)),
            "forecasts": ("forecasts_", instance(ForecastTable)),
        },
    ),
    "TableModel": EstimatorSchema(
        TableModel,
        "estimator target scale ignore categorical numeric text embed weights lags geo",
        {
            "estimator_": instance(ScoringClusterer, PairwiseClassifier, ScoringRegressor),
            "feature_names_": list_of(TEXT),
            "cluster_names_": Omissible(dict_of(COUNT, TEXT)),
            "summary_": instance(dict),
        },
        {
            "encoder": ("encoder_", instance(TableEncoder)),
            "fingerprint": ("fingerprint_", or_none(instance(Fingerprint))),
            "typical": ("typical_features_", Omissible(MATRIX)),
            "groups": ("training_groups_", Omissible(array("u", 1))),
        },
    ),
}
