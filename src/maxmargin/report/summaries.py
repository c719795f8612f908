"""Summaries as plain data, ready for JSON. The text and the page are made from these."""

import warnings
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.base import is_classifier
from sklearn.model_selection import KFold, StratifiedKFold, TimeSeriesSplit

from maxmargin.classify.certificate import certify
from maxmargin.core.arrays import IntArray
from maxmargin.core.progress import stage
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
    model: TableModel, rows: Encoded, labels: IntArray, known_as: dict[int, str]
) -> list[Summary]:
    """Give each cluster's size, and the features in which it differs most, in the table's units."""
    inside, outside, effects = compare_clusters(rows.X, labels)
    inside, outside = (
        means * model._scaling.unit + model._scaling.offset for means in (inside, outside)
    )
    names = model.feature_names_
    return [
        {
            "cluster": cluster,
            "known_as": known_as.get(cluster),
            "size": int(size),
            "share": float(size / len(labels)),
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
        for cluster, size in enumerate(np.bincount(labels))
    ]


def cross_validate(
    model: TableModel, rows: Encoded, n_folds: int, seed: int
) -> tuple[str, NDArray[Any], NDArray[Any]]:
    """Return the method, the targets and the predictions of models that did not see them."""
    assert rows.y is not None
    if is_classifier(model.estimator):
        n_folds = min(n_folds, int(np.unique(rows.y, return_counts=True)[1].min()))
    if not 2 <= n_folds < len(rows.y):
        raise ValueError("There are too few rows, or too few of some class.")
    method = f"{n_folds}-fold cross-validation"
    if model.lags or getattr(model.estimator, "neighborhood", None) == "causal":
        method, folds = f"walk-forward over {n_folds} spans", TimeSeriesSplit(n_folds)
    else:
        splitter = StratifiedKFold if is_classifier(model.estimator) else KFold
        folds = splitter(n_folds, shuffle=True, random_state=seed)
    truths, predictions = [], []
    with stage("Cross-validating", n_folds, hide_inner=True) as advance, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The fit to all the rows gives them once.
        for train, test in folds.split(rows.X, rows.y):
            estimator = model._new_estimator().fit(rows.X[train], rows.y[train])
            truths.append(rows.y[test])
            predictions.append(estimator.predict(rows.X[test]))
            advance(1)
    return method, np.concatenate(truths), np.concatenate(predictions)


def score(model: TableModel, method: str, truth: NDArray[Any], predicted: NDArray[Any]) -> Summary:
    """Measure predictions, beside what a constant would achieve."""
    summary: Summary = {"method": method, "n_rows": len(truth)}
    if not is_classifier(model.estimator):
        errors = truth - predicted
        return summary | {
            "mean_absolute_error": float(np.abs(errors).mean()),
            "root_mean_squared_error": float(np.sqrt(np.mean(errors**2))),
            "r2": float(metrics.r2_score(truth, predicted)) if np.ptp(truth) else None,
            "error_of_the_median": float(np.abs(truth - np.median(truth)).mean()),
        }
    classes, sizes = np.unique(truth, return_counts=True)
    return summary | {
        "accuracy": float(np.mean(truth == predicted)),
        "largest_class_share": float(sizes.max() / len(truth)),
        "classes": [
            {
                "class": name,
                "n_rows": int(size),
                "accuracy": float(np.mean(predicted[truth == name] == name)),
            }
            for name, size in zip(classes.tolist(), sizes, strict=True)
        ],
    }


def issue_certificate(model: TableModel, rows: Encoded, confidence: float) -> Summary:
    """Certify a classifier on the rows, or say why not."""
    assert rows.y is not None
    if overlap := model._fingerprint.overlap(rows.X) if model._fingerprint else 0.0:
        which = "these are the rows" if overlap == 1 else f"about {overlap:.0%} of these are rows"
        reason = f"{which} that the model was trained on, so the figures flatter it. Use new rows."
        return {"certificate": None, "certificate_withheld": reason}
    certificate = certify(model.estimator_, rows.X, rows.y, confidence=confidence)
    pairs = zip(certificate.classes.tolist(), certificate.lower_bounds.tolist(), strict=True)
    bounds = [{"class": name, "lower_bound": bound} for name, bound in pairs]
    return {"certificate": {"confidence": confidence, "classes": bounds}}
