"""Learning with margins. Names load on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maxmargin.base.errors import MaxMarginWarning
    from maxmargin.classify.certificate import Certificate, certify
    from maxmargin.classify.m4.estimator import MaxiMinMarginClassifier
    from maxmargin.classify.minimax.biased_mpm import BiasedMPMClassifier
    from maxmargin.classify.minimax.mpm import MinimumErrorMPMClassifier, MPMClassifier
    from maxmargin.cluster.estimator import MaxMarginClustering
    from maxmargin.cluster.multiple_kernel import MultipleKernelClustering
    from maxmargin.cluster.stability import cluster_stability
    from maxmargin.cluster.zhang_wu.estimators import SVRM3C, SVRMKC, SVRMMC
    from maxmargin.forecast.estimator import Forecaster
    from maxmargin.io.models.archive import load, save
    from maxmargin.io.models.onnx.export import to_onnx
    from maxmargin.regress.lsvr import LocalSVR
    from maxmargin.regress.sksvr import SparseKernelSVR
    from maxmargin.table.explain.rules import cluster_rules
    from maxmargin.table.model import TableModel

__version__ = "0.1.0"

__all__ = [
    "SVRM3C",
    "SVRMKC",
    "SVRMMC",
    "BiasedMPMClassifier",
    "Certificate",
    "Forecaster",
    "LocalSVR",
    "MPMClassifier",
    "MaxMarginClustering",
    "MaxMarginWarning",
    "MaxiMinMarginClassifier",
    "MinimumErrorMPMClassifier",
    "MultipleKernelClustering",
    "SparseKernelSVR",
    "TableModel",
    "certify",
    "cluster_rules",
    "cluster_stability",
    "load",
    "save",
    "to_onnx",
]

_HOMES = {
    "BiasedMPMClassifier": "classify.minimax.biased_mpm",
    "Certificate": "classify.certificate",
    "certify": "classify.certificate",
    "Forecaster": "forecast.estimator",
    "LocalSVR": "regress.lsvr",
    "MaxiMinMarginClassifier": "classify.m4.estimator",
    "MPMClassifier": "classify.minimax.mpm",
    "MinimumErrorMPMClassifier": "classify.minimax.mpm",
    "MaxMarginClustering": "cluster.estimator",
    "MultipleKernelClustering": "cluster.multiple_kernel",
    "cluster_stability": "cluster.stability",
    "MaxMarginWarning": "base.errors",
    "SVRM3C": "cluster.zhang_wu.estimators",
    "SVRMKC": "cluster.zhang_wu.estimators",
    "SVRMMC": "cluster.zhang_wu.estimators",
    "SparseKernelSVR": "regress.sksvr",
    "TableModel": "table.model",
    "cluster_rules": "table.explain.rules",
    "to_onnx": "io.models.onnx.export",
    "load": "io.models.archive",
    "save": "io.models.archive",
}


def __getattr__(name: str) -> Any:
    if name == "plot":
        return import_module(f"{__name__}.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
