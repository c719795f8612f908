"""Every class that a model file may hold, under the name that the file gives it.

These names and fields are the file format. A change to one needs a new format version, and a step
in `models.py` that reads the old one.
"""

from dataclasses import fields

from maxmargin.classify.m4.estimator import MaxiMinMarginClassifier
from maxmargin.classify.minimax.biased_mpm import BiasedMPMClassifier
from maxmargin.classify.minimax.frontier import Frontier
from maxmargin.classify.minimax.mpm import MinimumErrorMPMClassifier, MPMClassifier
from maxmargin.classify.pairwise import PairRules
from maxmargin.cluster.automatic.directions import DirectionScorer
from maxmargin.cluster.automatic.gaussian import GaussianScorer
from maxmargin.cluster.automatic.margin import Scorer
from maxmargin.cluster.automatic.projection import Projection
from maxmargin.cluster.automatic.seeded import SeededScorer
from maxmargin.cluster.automatic.solve import ClusterScorer
from maxmargin.cluster.automatic.view_weights import MixedMap
from maxmargin.cluster.max_margin import MaxMarginClustering, MultipleKernelClustering
from maxmargin.cluster.zhang_wu.base import RegressionScorer
from maxmargin.cluster.zhang_wu.estimators import SVRM3C, SVRMKC, SVRMMC
from maxmargin.kernels.features import GraphMap, IdentityMap, KernelValues, LinearMap, NystroemMap
from maxmargin.kernels.formulas import PolynomialKernel, RBFKernel
from maxmargin.kernels.neighbors import LandmarkSearch
from maxmargin.kernels.views import JoinedMap, ViewMap
from maxmargin.regress.lsvr import LocalSVR
from maxmargin.regress.sksvr import SparseKernelSVR
from maxmargin.rows.moments import Moments
from maxmargin.speech import SpeechDetector
from maxmargin.speech.learning import Boundary, Lesson
from maxmargin.table.encoding import ColumnPlan, Scaling
from maxmargin.table.fingerprint import Fingerprint
from maxmargin.table.model import TableModel

_RECORDS = {
    "cluster_scorer": ClusterScorer,
    "column": ColumnPlan,
    "direction_scorer": DirectionScorer,
    "fingerprint": Fingerprint,
    "frontier": Frontier,
    "gaussian_scorer": GaussianScorer,
    "graph_map": GraphMap,
    "identity_map": IdentityMap,
    "joined_map": JoinedMap,
    "kernel_values": KernelValues,
    "linear_map": LinearMap,
    "margin_scorer": Scorer,
    "mixed_map": MixedMap,
    "moments": Moments,
    "nystroem_map": NystroemMap,
    "pair_rules": PairRules,
    "polynomial_kernel": PolynomialKernel,
    "projection": Projection,
    "rbf_kernel": RBFKernel,
    "regression_scorer": RegressionScorer,
    "scaling": Scaling,
    "seeded_scorer": SeededScorer,
    "speech_boundary": Boundary,
    "speech_lesson": Lesson,
    "view_map": ViewMap,
}
# Each part is rebuilt by calling its class with these fields.
PARTS: dict[str, tuple[type, tuple[str, ...]]] = {
    "landmark_search": (LandmarkSearch, ("landmarks",)),
    **{name: (kind, tuple(f.name for f in fields(kind))) for name, kind in _RECORDS.items()},
}

_INPUT = "n_features_in_ feature_names_in_"
_CLUSTERS = f"{_INPUT} labels_ _scorer"
_RELAXED = f"{_CLUSTERS} objective_ C_ n_iter_ history_"
_PAIRS = f"{_INPUT} classes_ _rules"
_MINIMAX = f"{_PAIRS} _frontiers _moments worst_case_accuracy_ cross_fitted_worst_case_accuracy_"
_REGRESSION = f"{_INPUT} _feature_map _coef intercept_ objective_ n_iter_"
# Each estimator is rebuilt from its parameters, and then given those of these that it had.
ESTIMATORS: dict[str, tuple[type, list[str]]] = {
    kind.__name__: (kind, state.split())
    for kind, state in [
        (MaxMarginClustering, f"{_CLUSTERS} n_clusters_ evidence_"),
        (MultipleKernelClustering, f"{_CLUSTERS} n_clusters_ evidence_ kernel_weights_"),
        (SVRMMC, _RELAXED),
        (SVRMKC, f"{_RELAXED} kernel_weights_"),
        (SVRM3C, _RELAXED),
        (MPMClassifier, _MINIMAX),
        (BiasedMPMClassifier, _MINIMAX),
        (MinimumErrorMPMClassifier, _MINIMAX),
        (MaxiMinMarginClassifier, f"{_PAIRS} margin_ support_ objective_ C_ shrinkage_ n_iter_"),
        (LocalSVR, f"{_REGRESSION} tube_width_ alpha_"),
        (SparseKernelSVR, f"{_REGRESSION} C_"),
        (SpeechDetector, "scores_ _spans _lesson"),
        (
            TableModel,
            "estimator_ feature_names_ summary_ _plans _matrix_width _scale _scaling _fingerprint",
        ),
    ]
}
