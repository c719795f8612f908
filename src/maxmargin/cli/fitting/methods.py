"""Which classifier or regressor the options of `maxmargin fit` call for."""

from typing import Any

from maxmargin.cli.models import build_model
from maxmargin.cli.values import parse_coverage
from maxmargin.table.columns import Columns
from maxmargin.table.model import TableModel
from maxmargin.table.targets import holds_quantity

_METHODS = {
    "mpm": "MPMClassifier",
    "bmpm": "BiasedMPMClassifier",
    "mempm": "MinimumErrorMPMClassifier",
    "m4": "MaxiMinMarginClassifier",
    "lsvr": "LocalSVR",
    "sksvr": "SparseKernelSVR",
}
REGRESSORS = ("lsvr", "sksvr")
_OWN_OPTIONS = {
    "m4": ("class_weight", "cost"),
    "bmpm": ("positive", "min_specificity", "confidence", "bound"),
    "lsvr": ("coverage", "tube_scale", "neighborhood"),
}


def choose_method(given: dict[str, Any], columns: Columns) -> str:
    """Take the method whose own options were given, or else the one that suits the target."""
    for method, names in _OWN_OPTIONS.items():
        if any(given[name] is not None for name in names):
            return method
    index = columns.find(given["target"])
    if index in map(columns.find, given["categorical"] or []):
        return "m4"
    is_numeric = index in map(columns.find, given["numeric"] or [])
    is_series = given["lags"] and not columns.try_numbers(index)[1].any()
    return "lsvr" if is_numeric or is_series or holds_quantity(columns, given["target"]) else "m4"


def build_predictor(given: dict[str, Any]) -> TableModel:
    """Return the unfitted model that the options describe."""
    method, lags = given["method"], given["lags"]
    names = ("min_specificity", "confidence", "bound", "ridge", "class_weight", "tube_scale")
    own = {name: given[name] for name in names} | {"pos_label": given["positive"]}
    own["neighborhood"] = given["neighborhood"] or ("causal" if lags and method == "lsvr" else None)
    if given["coverage"] is not None:
        own["coverage"] = parse_coverage(given["coverage"])
    return build_model(_METHODS[method], given, own, target=given["target"], lags=lags)


def build_rbf_rival(given: dict[str, Any], has_two_values: bool) -> Any:
    """Return the estimator with an RBF kernel that the linear one is compared with.

    A hinge flattens a curved score, so the MPM ranks two classes better than M4 does. And the
    sparse-kernel SVR is ten times as fast as Local SVR.
    """
    method, more = given["method"], {}
    if method == "m4" and has_two_values and not given["class_weight"]:
        method, more = "mpm", {"threshold": "likeliest"}
    if method == "lsvr" and given["tube_scale"] is None and given["neighborhood"] is None:
        method = "sksvr"
    return build_predictor(given | {"method": method}).estimator.set_params(kernel="rbf", **more)
