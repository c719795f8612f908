"""Summaries as plain data, ready for JSON. The text and the page are made from these."""

from collections import Counter
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from maxmargin.table.model import TableModel
from maxmargin.table.results.clustering import Clustering
from maxmargin.table.results.evaluation import Evaluation
from maxmargin.table.results.profiles import compare_clusters
from maxmargin.table.results.territories import Territories

Summary: TypeAlias = dict[str, Any]

_LEAST_EFFECT = 0.3  # standard deviations; a lower limit names more traits, and more noise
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
            "scale": model.encoder_.scale,
            "lags": model.lags,
            "sparse_features": model.encoder_.n_sparse,
        }
        summary["columns"] = [
            {"name": plan.name, "kind": plan.kind, "n_missing": plan.n_missing}
            | ({"n_categories": len(plan.levels)} if plan.levels else {})
            for plan in model.encoder_.columns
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


def describe_clusters(found: Clustering) -> list[Summary]:
    """Give each cluster's size, and the features in which it differs most, in the table's units."""
    model, rows = found.model, found.members
    inside, outside, effects = compare_clusters(found.X[rows], found.labels[rows], found.k)
    inside, outside = map(model.encoder_.unscale, (inside, outside))
    names = model.feature_names_
    effects[:, model.encoder_.place_features] = 0.0  # Its x, y and z mean nothing to a reader.
    return [
        {
            "cluster": cluster,
            "known_as": found.fitted.known_as.get(cluster),
            "size": int(size),
            "share": float(size / found.n_rows),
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
        for cluster, size in enumerate(found.sizes)
    ]


def describe_groups(clusters: list[Summary], found: Clustering, places: Territories | None) -> None:
    """Add each cluster's load, centre and radius, where it has those."""
    labels = found.labels[found.members]
    if (loads := found.fitted.guidance.get("load")) is not None:
        _add(clusters, "load", np.bincount(labels, loads[found.members]))
    if places is not None:
        for number in np.unique(labels).tolist():  # A sample may miss a small cluster.
            centre = dict(zip(places.names, places.centres[number].tolist(), strict=True))
            radius = "radius_km" if places.is_on_globe else "radius"
            clusters[number] |= {"centre": centre, radius: float(places.radii[number])}


def describe_trust(clusters: list[Summary], found: Clustering, seed: int) -> None:
    """Add each cluster's stability and mean probability, where a sample shows them."""
    certainty = found.certainty()
    _add(clusters, "certainty", np.where(certainty > 0, certainty, np.nan))
    try:
        _add(clusters, "stability", found.stability(seed))
    except ValueError:  # Half of the rows cannot make these clusters, and the text says so.
        return


def _add(clusters: list[Summary], key: str, values: NDArray[Any]) -> None:
    for cluster, value in zip(clusters, values.tolist(), strict=True):
        if not np.isnan(value):
            cluster[key] = value


def describe_scores(evaluation: Evaluation) -> Summary:
    """Give the measured figures, beside what a constant would achieve."""
    pairs, moments = evaluation.tally.pairs, evaluation.tally.moments
    if moments is not None:
        _, absolute, squared, from_median = moments.mean.tolist()
        variance = float(moments.covariance[0])
        return {
            "method": evaluation.method,
            "n_rows": moments.count,
            "mean_absolute_error": absolute,
            "root_mean_squared_error": squared**0.5,
            "r2": 1.0 - squared / variance if variance > 0 else None,
            "error_of_the_median": from_median,
        }
    sizes, n_rows = Counter[Any](), pairs.total()
    for (name, _), count in pairs.items():
        sizes[name] += count
    return {
        "method": evaluation.method,
        "n_rows": n_rows,
        "accuracy": sum(pairs[name, name] for name in sizes) / n_rows,
        "largest_class_share": max(sizes.values()) / n_rows,
        "classes": [
            {"class": name, "n_rows": size, "accuracy": pairs[name, name] / size}
            for name, size in sorted(sizes.items())
        ],
    }


def describe_certificate(evaluation: Evaluation) -> Summary:
    """Give a classifier's certificate, or the reason why it has none."""
    if overlap := evaluation.overlap:
        which = "these are the rows" if overlap == 1 else f"about {overlap:.0%} of these are rows"
        reason = f"{which} that the model was trained on, so the figures flatter it. Use new rows."
        return {"certificate": None, "certificate_withheld": reason}
    if (found := evaluation.certificate) is None:
        return {}
    pairs = zip(found.classes.tolist(), found.lower_bounds.tolist(), strict=True)
    bounds = [{"class": name, "lower_bound": bound} for name, bound in pairs]
    return {"certificate": {"confidence": found.confidence, "classes": bounds}}
