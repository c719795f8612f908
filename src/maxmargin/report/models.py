"""What a model is, as plain data that is ready for JSON. Text and pages are made from that."""

from dataclasses import asdict
from inspect import signature
from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier

from maxmargin.table.columns import fold
from maxmargin.table.model import TableModel

Summary: TypeAlias = dict[str, Any]

_FITTED = [
    "method_",
    "worst_case_accuracy_",
    "cross_fitted_worst_case_accuracy_",
    "margin_",
    "kernel_weights_",
    "C_",
    "alpha_",
]


def describe_model(model: Any) -> Summary:
    """Say what a fitted model is, and what it does with each column."""
    estimator = getattr(model, "estimator_", model)
    parameters = (model.estimator if isinstance(model, TableModel) else model).get_params()
    parameters.pop("centers", None)  # The clusters' own lines give them.
    defaults = {name: each.default for name, each in signature(type(estimator)).parameters.items()}
    summary = {
        "estimator": type(estimator).__name__,
        "parameters": {k: plain(v) for k, v in parameters.items() if repr(v) != repr(defaults[k])},
        "n_features": getattr(estimator, "n_features_in_", None),
        "fitted": {
            name[:-1]: plain(getattr(estimator, name))
            for name in _FITTED
            if hasattr(estimator, name)
        },
    }
    if hasattr(estimator, "evidence_"):
        summary["evidence"] = [
            {"n_clusters": k, "evidence": e} for k, e in estimator.evidence_.items()
        ]
    if is_classifier(estimator):
        summary["classes"] = plain(estimator.classes_)
    if isinstance(model, TableModel):
        summary |= {
            "scale": model.encoder_.scale,
            "lags": model.lags,
            "sparse_features": model.encoder_.n_sparse,
        }
        summary["columns"] = _describe_columns(model)
        if used := model.encoder_.sentence_model:
            summary["sentence_model"] = asdict(used)
        if names := getattr(model, "cluster_names_", None):
            summary["cluster_names"] = {str(number): name for number, name in names.items()}
    return summary


def _describe_columns(model: TableModel) -> list[Summary]:
    scaling, start, described = model.encoder_.scaling, 0, []
    given = {fold(name): weight for name, weight in (model.weights or {}).items()}
    for plan in model.encoder_.columns:
        span = slice(start, start := start + len(plan.feature_names))
        is_weighed = scaling.weight is not None and span.stop > span.start and not given
        facts = {
            "n_words" if plan.kind == "text" else "n_categories": len(plan.levels),
            "n_pooled": plan.n_pooled,
            "is_tamed": plan.kind == "number" and span.start in (scaling.curves or ()),
            "has_flag": plan.has_flag,
            **{use: getattr(plan, use, False) for use in ("has_age", "has_weekday", "has_season")},
            "weight": given.get(fold(plan.name)),
            "relevance": is_weighed and float(np.asarray(scaling.weight)[span].max()),
        }
        basics = {"name": plan.name, "kind": plan.kind, "n_missing": plan.n_missing}
        described.append(basics | {key: fact for key, fact in facts.items() if fact})
    return described


def plain(value: Any) -> Any:
    """Return a value that strict JSON can hold."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else str(value)
