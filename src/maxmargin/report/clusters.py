"""A table's clusters, as plain data."""

from functools import cache
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from maxmargin.base.arrays import FloatArray, dense
from maxmargin.report.models import Summary
from maxmargin.table.results.clustering import Clustering
from maxmargin.table.results.profiles import compare_clusters, find_top_words, profile_columns
from maxmargin.table.results.territories import Territories

_LEAST_EFFECT = 0.3  # standard deviations; a lower limit names more traits, and more noise
_MOST_TRAITS = 3


def describe_clusters(found: Clustering) -> list[Summary]:
    """Give each cluster's size, and what sets it apart."""
    names, traits = getattr(found.model, "cluster_names_", {}), _find_traits(found)
    words = find_top_words(found.model.encoder_, found.columns, found.labels, found.k)
    return [
        {
            "cluster": cluster,
            "known_as": names.get(cluster),
            "size": int(size),
            "share": float(size / found.n_rows),
            "traits": traits[cluster],
        }
        | ({"words": words[cluster]} if words else {})
        for cluster, size in enumerate(found.sizes)
    ]


def _find_traits(found: Clustering) -> list[list[Summary]]:
    """Return the features in which each cluster differs most, in the table's units.

    A number is judged by its median, as in the profile, since a few large values decide a mean.
    """
    encoder, names = found.model.encoder_, found.model.feature_names_
    X, labels = found.X[found.members], found.labels[found.members]
    effects = compare_clusters(X, labels, found.k)[2]
    opaque = [span for plan, span in encoder.spans if plan.kind in ("text", "vector", "embedded")]
    for span in [*opaque, encoder.place_features]:  # One of these alone means nothing to a reader.
        effects[:, span] = 0.0

    @cache
    def feature(j: int) -> tuple[FloatArray, FloatArray, bool]:
        """Return it standardised and in the table's units, and whether its mean describes it."""
        scaled, own_units = dense(X[:, [j]])[:, 0], encoder.scaling.undo(X, slice(j, j + 1))[:, 0]
        is_sparse_or_flag = not names or np.isin(own_units.round(9), (0, 1)).all()
        return scaled / scaled.std(), own_units, bool(is_sparse_or_flag)

    def describe(cluster: int, j: int) -> Summary | None:
        (scaled, values, uses_mean), own = feature(j), labels == cluster
        trait: Summary = {"feature": names[j] if names else f"feature {j}"}
        trait |= {"mean": float(values[own].mean()), "mean_of_others": float(values[~own].mean())}
        if uses_mean:
            return trait | {"is_share": bool(names)}
        gap = (np.median(scaled[own]) - np.median(scaled[~own])) * np.sign(effects[cluster, j])
        medians = float(np.median(values[own])), float(np.median(values[~own]))
        trait |= {"median": medians[0], "median_of_others": medians[1]}
        return trait if gap >= _LEAST_EFFECT else None

    traits = []
    for cluster, sizes in enumerate(np.abs(effects)):
        leading = np.argsort(-sizes, kind="stable")[: 2 * _MOST_TRAITS].tolist()
        each = (describe(cluster, j) for j in leading if sizes[j] >= _LEAST_EFFECT)
        traits.append(list(islice(filter(None, each), _MOST_TRAITS)))
    return traits


def describe_profile(found: Clustering) -> list[Summary]:
    """Give each cluster's median of every number, and its shares of the telling categories."""
    return [
        {
            "column": line.column,
            "measure": line.measure,
            "category": line.category,
            "clusters": [None if np.isnan(value) else value for value in line.values.tolist()],
            "all": line.overall,
            "contrasts": line.contrasts.round(2).tolist(),
        }
        | ({} if line.totals is None else {"shares_of_total": line.totals.tolist()})
        for line in profile_columns(found.model.encoder_, found.columns, found.labels, found.k)
    ]


def describe_groups(clusters: list[Summary], found: Clustering, places: Territories | None) -> None:
    """Add each cluster's load, centre and radius, where it has those."""
    labels = found.labels[found.members]
    if (loads := found.fitted.guidance.get("load")) is not None:
        _add(clusters, "load", np.bincount(labels, loads[found.members], found.k))
    if places is not None:
        for number in np.unique(labels).tolist():  # A sample may miss a small cluster.
            centre = dict(zip(places.names, places.centres[number].tolist(), strict=True))
            radius = "radius_km" if places.is_on_globe else "radius"
            clusters[number] |= {"centre": centre, radius: float(places.radii[number])}


def describe_outline(cluster: Summary, title: str) -> Summary:
    """Return the GeoJSON properties of a group's outline. `title` names the cluster column."""
    named = {
        title: cluster["cluster"],
        f"{title}_name": cluster["known_as"],
        "rows": cluster["size"],
    }
    centre = {f"centre_{name}": value for name, value in cluster.get("centre", {}).items()}
    totals = {key: cluster.get(key) for key in ("load", "radius_km")}
    return {key: value for key, value in (named | totals | centre).items() if value is not None}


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
