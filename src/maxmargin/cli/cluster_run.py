"""The work of `maxmargin cluster`, once its options are parsed."""

import math
import shlex
from functools import partial
from typing import Any

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.base.errors import warn
from maxmargin.cli.embedding import check_embed
from maxmargin.cli.limits import (
    balanced_limits,
    parse_count,
    parse_limits,
    parse_outliers,
    parse_sample_size,
)
from maxmargin.cli.models import build_model, parse_settings, parse_weights
from maxmargin.cli.reading import load_model, read_for, read_table
from maxmargin.cli.rows import add_predictions
from maxmargin.cli.run import Run
from maxmargin.cli.territories import LIMITS, choose_connected, read_depots
from maxmargin.cli.update import adopt_options, check_updatable, saved_limits
from maxmargin.io.tables.geojson import is_geojson
from maxmargin.report.cluster_page import cluster_page
from maxmargin.report.clusters import (
    describe_clusters,
    describe_groups,
    describe_profile,
    describe_trust,
)
from maxmargin.report.models import describe_model
from maxmargin.report.moves import describe_moves
from maxmargin.table.columns import fold
from maxmargin.table.depots import Depots
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.encoding.geo import kind_by_name
from maxmargin.table.fitting import fit_table
from maxmargin.table.model import TableModel
from maxmargin.table.predictor import Predictor
from maxmargin.table.previous import read_previous
from maxmargin.table.results.clustering import Clustering
from maxmargin.table.results.territories import Territories, find_territories
from maxmargin.table.source import TableBlock, TableSource
from maxmargin.table.subject import Subject
from maxmargin.table.targets import Encoded
from maxmargin.table.training import centre_columns

_METHODS = {
    "maxmargin": "MaxMarginClustering",
    "svrmmc": "SVRMMC",
    "svrmkc": "SVRMKC",
    "svrm3c": "SVRM3C",
}
_BINARY = ("svrmmc", "svrmkc")


def cluster_table(run: Run) -> None:
    """Fit or update a model, and add the rows, the model, the summary and the report to the run."""
    given = run.arguments
    inputs = [given["table"], *[given["update"]] * (given["update"] not in (None, given["model"]))]
    run.check_paths(inputs, [given["output"], given["model"], given["report"]])
    saved = given["update"] and load_model(given["update"])
    if saved:
        given["k"] = str(check_updatable(saved, given["k"]))
        given["load"] = given["load"] or saved.summary_.get("load_column")
    depots = read_depots(given) if given["depots"] else None
    if saved:
        given |= saved_limits(saved, given)
    elif given["k"] is None and given["previous"] is None:
        raise ValueError("Give -k with a number of clusters, or -k auto.")
    else:
        check_embed(given)
    given["k"] = given["k"] or "auto"
    _check_options(given)
    model = adopt_options(saved, _build(given), given["connected"]) if saved else _build(given)
    if is_geojson(given["output"]) and not model.geo:
        warn(
            f"{given['output']} is written as CSV, because .geojson is not a known format "
            "without --geo."
        )
    method, load, needs_whole = given["method"], given["load"], _needs_whole(given, model)
    if saved:
        source = read_for(run, given["table"], saved, needs_whole)
    else:
        source = read_table(run, given["table"], needs_whole)
    choose_connected(given, model, source, run.summary["notes"])
    shares = [cluster["share"] for cluster in saved.summary_.get("clusters", [])] if saved else []
    found, before = _fit(given, model, source, depots)

    has_limits, places = any(given[name] for name in (*LIMITS, "depots", "connected")), None
    if model.geo or has_limits:
        places = find_territories(model, found.X, found.labels, found.k)
    # Rows that are shared out among territories or teams do not claim to be natural groups.
    is_placed = bool(model.geo) or found.fitted.subject is Subject.PLACES
    is_shared_out = load or given["balance"] or depots or (has_limits and is_placed)
    is_read = given["report"] or given["model"] or given["as_json"] or not given["quiet"]
    is_judged = is_read and method == "maxmargin" and found.k > 1 and not is_shared_out
    _summarise(run, found, places, bool(is_judged))
    if before is not None:
        after, loads = found.all_labels(source), found.fitted.guidance.get("load")
        run.summary["moves"] = describe_moves(before, after, loads, bool(given["previous"]))
        if not (given["previous"] or places):
            run.summary["notes"].append(
                "To see which rows have changed cluster since last time, add a column of their "
                "clusters then, and name it with --previous."
            )
        for cluster, share in zip(run.summary["clusters"], shares, strict=False):
            cluster["earlier_share"] = share
    run.add_model(given["model"], model)
    title = f"Clusters of {given['table'].name}"
    run.add_report(lambda summary: cluster_page(title, summary, found, places, before))
    is_listed = places is not None and not given["previous"]  # A place keeps its earlier group.
    add_predictions(run, source, model, found.of_block, places, before if is_listed else None)


def _needs_whole(given: dict[str, Any], model: TableModel) -> str | None:
    """Return what cannot be streamed, if anything is asked for that cannot."""
    asked = {
        f"--method {given['method']}": given["method"] != "maxmargin",
        "--load": given["load"],
        "--connected": getattr(model.estimator, "connected", False),
        "GeoJSON": is_geojson(given["output"]) and model.geo,
    }
    return next((name for name, is_asked in asked.items() if is_asked), None)


def _build(given: dict[str, Any]) -> TableModel:
    method, geo = given["method"], given["geo"]
    count = parse_count(given["k"])
    own = {"outliers": parse_outliers(given["outliers"]), **parse_limits(given)}
    own["sample_size"] = parse_sample_size(given["sample_size"])
    own["connected"] = given["connected"] or None
    has_views = method == "maxmargin" and (given["view"] or len(given["kernel"] or []) > 1)
    return build_model(
        "MultipleKernelClustering" if has_views else _METHODS[method],
        given,
        ({} if method in _BINARY else count) | own,
        weights=parse_weights(given["weight"]),
        geo=geo and geo.split(","),
    )


def _fit(
    given: dict[str, Any], model: TableModel, source: TableSource, depots: Depots | None
) -> tuple[Clustering, IntArray | None]:
    """Return the clusters, and in an update each row's earlier one."""
    k = int(given["k"]) if given["k"].isdecimal() else None
    loads, previous, before = None, None, None
    names = getattr(model, "cluster_names_", {}) if given["update"] else None
    if depots is not None:
        if names and list(map(fold, names.values())) != list(map(fold, depots.names.values())):
            raise ValueError("An update needs the model's own depots, in the same order.")
        names = depots.names

    def place_depots(encoder: TableEncoder, _: Encoded) -> None:
        if depots is not None:
            centres = depots.places(centre_columns(encoder), bool(encoder.coordinates))
            model.estimator.set_params(centers=centres)

    if given["previous"]:
        previous = read_previous(source, given["previous"], k, names)
        k, before = previous.k, previous.labels
        model.estimator.set_params(n_clusters=k)
    elif given["update"]:
        predict = partial(_predict_block, Predictor.of(model.encoder_, model.estimator_))
        before = np.concatenate(list(source.map(predict, "Placing the rows")))
    if depots is not None:  # They are placed once the columns are known.
        model.estimator.set_params(centers=())
    if given["load"]:
        loads = source.sample.numbers_within(given["load"], 0, math.inf, "a load of at least 0")
    if others := [given[name] for name in ("load", "previous") if given[name]]:
        model.set_params(ignore=list(dict.fromkeys([*model.ignore, *others])))
    if given["balance"]:
        assert k is not None
        total = None if loads is None else float(loads.sum())
        model.estimator.set_params(**balanced_limits(given["balance"], k, total))
    # A document's length says little of its topic.
    is_free = given["method"] == "maxmargin" and given["scale"] == "auto"
    metric = "cosine" if is_free and "metric" not in parse_settings(given["settings"]) else None
    rows = fit_table(model, source, given["known"], place_depots, loads, metric, previous)
    if depots is not None:
        model.cluster_names_ = depots.names
    if given["update"]:
        model.estimator.warm_start = model.estimator_.warm_start = False
    return Clustering.of(model, rows, source), before


def _predict_block(predictor: Predictor, block: TableBlock) -> IntArray:
    return predictor.predict(predictor.encode(block.columns).X)


def _check_options(given: dict[str, Any]) -> None:
    k, method, geo = given["k"], given["method"], given["geo"]
    if method != "maxmargin":
        if given["known"] or not k.isdecimal():
            raise ValueError(f"--known, -k auto and a range do not apply to --method {method}.")
        for name in (
            "load",
            "balance",
            "update",
            "previous",
            "depots",
            "connected",
            "outliers",
            "scores",
            "levels",
        ):
            if given[name]:
                raise ValueError(f"--{name} does not apply to --method {method}.")
    if given["known"] and (given["update"] or given["previous"] or given["depots"]):
        raise ValueError(
            "--known numbers the clusters anew, so it cannot be used in an update or with depots."
        )
    if given["depots"] and (given["view"] or given["kernel"]):
        raise ValueError("Depots are places, so --kernel and --view do not apply to them.")
    if given["outliers"] and given["load"] and given["balance"]:
        raise ValueError("With --outliers the load to share out is unknown. Use --max-load.")
    if geo is not None and geo.count(",") != 1:
        raise ValueError(f"--geo takes two columns, such as latitude,longitude, not {geo!r}.")
    if method in _BINARY and k != "2":
        raise ValueError(f"--method {method} finds two clusters. For more, use svrm3c.")


def _summarise(run: Run, found: Clustering, places: Territories | None, is_judged: bool) -> None:
    clusters = describe_clusters(found)
    describe_groups(clusters, found, places)
    if is_judged:
        describe_trust(clusters, found, run.arguments["seed"])
    run.summary |= describe_model(found.model)
    if is_judged or run.arguments["levels"]:
        run.summary["levels"] = found.model.levels_
    if len(run.summary.get("levels", [])) > 1 and not run.arguments["levels"]:
        run.summary["notes"].append(
            "Other counts suit these rows too. To get a column for each, add --levels."
        )
    run.summary |= {
        "n_rows": found.n_rows,
        "clusters": clusters,
        "profile": describe_profile(found),
    }
    kept = {"load_column": run.arguments["load"], "balance": run.arguments["balance"]}
    run.summary |= {name: value for name, value in kept.items() if value}  # for an update
    if getattr(found.model.estimator, "outliers", None) is not None:
        run.summary["n_outliers"] = found.n_rows - int(found.sizes.sum())
    numbers = [plan.name for plan in found.model.encoder_.columns if plan.kind == "number"]
    pair = sorted(filter(kind_by_name, numbers), key=lambda name: str(kind_by_name(name)))
    if found.fitted.subject is Subject.PLACES and len(pair) == 2 and not run.arguments["geo"]:
        run.summary["notes"].append(
            f"These columns look like places. To measure real distances, add "
            f"--geo {shlex.quote(','.join(pair))}."
        )
