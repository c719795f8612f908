"""Summaries as plain data, ready for JSON. The text and the page are made from these."""

from typing import Any, TypeAlias

import numpy as np
from sklearn.base import is_classifier

from maxmargin.base.arrays import IntArray
from maxmargin.table.model import Encoded, TableModel
from maxmargin.table.profiles import compare_clusters

Summary: TypeAlias = dict[str, Any]

_LEAST_EFFECT = 0.3  # in standard deviations; a smaller difference is not worth naming
_FITTED = [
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
    defaults = type(estimator)().get_params()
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
            "scale": model._scale,
            "lags": model.lags,
            "sparse_features": model._matrix_width,
        }
        summary["columns"] = [
            {"name": plan.name, "kind": plan.kind, "n_missing": plan.n_missing}
            | ({"n_categories": len(plan.levels)} if plan.levels else {})
            for plan in model._plans
        ]
    return summary


def plain(value: Any) -> Any:
    """Return a value that strict JSON can hold."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    return value if value is None or isinstance(value, int | str) else str(value)


def describe_clusters(
    model: TableModel, rows: Encoded, labels: IntArray, sizes: IntArray, known_as: dict[int, str]
) -> list[Summary]:
    """Give each cluster's size, and the features in which it differs most, in the table's units.

    The rows and their labels may be a sample.
    """
    inside, outside, effects = compare_clusters(rows.X, labels, len(sizes))
    inside, outside = (
        means * model._scaling.unit + model._scaling.offset for means in (inside, outside)
    )
    names = model.feature_names_
    return [
        {
            "cluster": cluster,
            "known_as": known_as.get(cluster),
            "size": int(size),
            "share": float(size / sizes.sum()),
            "traits": [
                {
                    "feature": names[j] if names else f"feature {j}",
                    "mean": float(inside[cluster, j]),
                    "mean_of_others": float(outside[cluster, j]),
                }
                for j in np.argsort(-np.abs(effects[cluster]), kind="stable")[:3]
                if abs(effects[cluster, j]) >= _LEAST_EFFECT
            ],
        }
        for cluster, size in enumerate(sizes)
    ]
