"""The names of a `TableModel`'s clusters."""

from collections.abc import Mapping

from sklearn.base import is_clusterer

from maxmargin.table.columns import fold
from maxmargin.table.model import TableModel


def rename_clusters(model: TableModel, changes: Mapping[str, str]) -> None:
    """Give new names to clusters, each found by its number or its name. "" removes a name."""
    if not is_clusterer(model):
        raise ValueError(
            "Only a clusterer's clusters can be named, and this model predicts a target."
        )
    estimator, described = model.estimator_, model.summary_.get("clusters", [])
    k = getattr(estimator, "n_clusters_", None) or getattr(estimator, "n_clusters", 2)
    # An older file has its names only in the summary.
    names = {c["cluster"]: c["known_as"] for c in described if c.get("known_as")}
    names |= getattr(model, "cluster_names_", {})
    numbers = {fold(name): number for number, name in names.items()} | {str(n): n for n in range(k)}
    for key, name in changes.items():
        if fold(key) not in numbers:
            raise ValueError(
                f"The model has no cluster {key!r}. Its numbers run from 0 to {k - 1}."
            )
        names[numbers[fold(key)]] = name
    names = {number: name for number, name in sorted(names.items()) if name}
    if len(set(map(fold, names.values()))) < len(names):
        raise ValueError("Two clusters would have the same name. Give each its own.")
    model.cluster_names_ = names
    model.summary_.pop("cluster_names", None)
    for cluster in described:
        cluster["known_as"] = names.get(cluster["cluster"])
