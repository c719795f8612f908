"""What `cluster` says of the clusters that it found."""

import shlex
from typing import Any

from maxmargin.base.arrays import IntArray
from maxmargin.cli.clustering.limits import is_constrained
from maxmargin.cli.run import Run
from maxmargin.report.clusters import (
    describe_clusters,
    describe_groups,
    describe_profile,
    describe_trust,
)
from maxmargin.report.models import describe_model
from maxmargin.report.moves import describe_moves
from maxmargin.table.encoding.geo import kind_by_name
from maxmargin.table.results.clustering import Clustering
from maxmargin.table.results.territories import Territories
from maxmargin.table.subject import Subject


def summarise(run: Run, found: Clustering, places: Territories | None) -> None:
    """Describe the model and its clusters in the run's summary."""
    given, is_judged = run.arguments, _is_judged(run.arguments, found)
    clusters = describe_clusters(found)
    describe_groups(clusters, found, places)
    if is_judged:
        describe_trust(clusters, found, given["seed"])
    run.summary |= describe_model(found.model)
    if is_judged or given["levels"]:
        run.summary["levels"] = found.model.levels_
    if len(run.summary.get("levels", [])) > 1 and not given["levels"]:
        run.summary["notes"].append(
            "Other counts suit these rows too. To get a column for each, add --levels."
        )
    run.summary |= {
        "n_rows": found.n_rows,
        "clusters": clusters,
        "profile": describe_profile(found),
    }
    for_update = {"load_column": given["load"], "balance": given["balance"]}
    run.summary |= {name: value for name, value in for_update.items() if value}
    if getattr(found.model.estimator, "outliers", None) is not None:
        run.summary["n_outliers"] = found.n_rows - int(found.sizes.sum())
    if found.fitted.subject is Subject.PLACES and not given["geo"]:
        run.summary["notes"] += _suggest_geo(found)
    if given["update"] and not given["previous"] and places is None:
        run.summary["notes"].append(
            "To see which rows have changed cluster since last time, add a column of their "
            "clusters then, and name it with --previous."
        )


def summarise_moves(
    run: Run, found: Clustering, before: IntArray, after: IntArray, earlier_shares: list[float]
) -> None:
    """Add how the rows have moved from their earlier clusters."""
    loads, is_from_column = found.fitted.guidance.get("load"), bool(run.arguments["previous"])
    run.summary["moves"] = describe_moves(before, after, loads, is_from_column)
    for cluster, share in zip(run.summary["clusters"], earlier_shares, strict=False):
        cluster["earlier_share"] = share


def _is_judged(given: dict[str, Any], found: Clustering) -> bool:
    """Say whether to measure how far the clusters can be trusted, which takes further fits."""
    is_read = given["report"] or given["model"] or given["as_json"] or not given["quiet"]
    # Rows that are shared out among territories or teams do not claim to be natural groups.
    is_placed = found.model.geo or found.fitted.subject is Subject.PLACES
    is_shared_out = any(given[name] for name in ("load", "balance", "depots"))
    if is_shared_out or (is_placed and is_constrained(given)):
        return False
    return bool(is_read) and given["method"] == "maxmargin" and found.k > 1


def _suggest_geo(found: Clustering) -> list[str]:
    """Return a note, if two columns are named like a latitude and a longitude."""
    numbers = [plan.name for plan in found.model.encoder_.columns if plan.kind == "number"]
    pair = sorted(filter(kind_by_name, numbers), key=lambda name: str(kind_by_name(name)))
    if len(pair) != 2:
        return []
    option = f"--geo {shlex.quote(','.join(pair))}"
    return [f"These columns look like places. To measure real distances, add {option}."]
