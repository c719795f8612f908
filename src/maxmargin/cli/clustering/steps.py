"""The steps of `maxmargin cluster`: build the model, read the table, fit, and add the results."""

import math
from functools import partial
from typing import Any

from maxmargin.base.errors import warn
from maxmargin.cli.clustering.limits import balanced_limits, is_constrained
from maxmargin.cli.clustering.settings import build_clusterer, check_options, complete_options
from maxmargin.cli.clustering.summary import summarise, summarise_moves
from maxmargin.cli.clustering.territories import choose_connected
from maxmargin.cli.clustering.update import adopt_options, predict_earlier
from maxmargin.cli.reading import load_model, read_for, read_table
from maxmargin.cli.rows import add_predictions
from maxmargin.cli.run import Run
from maxmargin.cli.values import parse_settings
from maxmargin.io.tables.geojson import is_geojson
from maxmargin.table.columns import fold
from maxmargin.table.depots import Depots
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.fitting import fit_table
from maxmargin.table.model import TableModel
from maxmargin.table.previous import Previous, read_previous
from maxmargin.table.results.clustering import Clustering
from maxmargin.table.results.territories import find_territories
from maxmargin.table.source import TableSource
from maxmargin.table.targets import Encoded
from maxmargin.table.training import centre_columns


def cluster_table(run: Run) -> None:
    """Fit or update a model, and add the rows, the model, the summary and the report to the run."""
    given = run.arguments
    # An update may replace the model that it started from.
    kept = [given["update"]] if given["update"] not in (None, given["model"]) else []
    run.check_paths([given["table"], *kept], [given["output"], given["model"], given["report"]])
    saved = load_model(given["update"]) if given["update"] else None
    depots = complete_options(given, saved)
    check_options(given)
    model = build_clusterer(given)
    if saved:
        model = adopt_options(saved, model, given["connected"])

    source = _read(run, model)
    choose_connected(given, model, source, run.summary["notes"])
    shares = [cluster["share"] for cluster in saved.summary_.get("clusters", [])] if saved else []
    previous = _read_previous(given, model, source, depots)
    before = previous.labels if previous else predict_earlier(saved, source) if saved else None
    found = _fit(given, model, source, depots, previous)

    places = None
    if model.geo or is_constrained(given):
        places = find_territories(model, found.X, found.labels, found.k)
    summarise(run, found, places)
    if before is not None:
        summarise_moves(run, found, before, found.all_labels(source), shares)
    run.add_model(given["model"], model)
    if given["report"]:
        from maxmargin.report.cluster_page import cluster_page  # Its plots are slow to import.

        title = f"Clusters of {given['table'].name}"
        run.add_report(lambda summary: cluster_page(title, summary, found, places, before))
    # Territories get a column of each row's earlier group, unless the table has one already.
    earlier_column = before if places is not None and previous is None else None
    add_predictions(run, source, model, found.of_block, places, earlier_column)


def _read(run: Run, model: TableModel) -> TableSource:
    """Open the table, whole if an option cannot be streamed."""
    given = run.arguments
    if is_geojson(given["output"]) and not model.geo:
        warn(
            f"{given['output']} is written as CSV, because .geojson is not a known format "
            "without --geo."
        )
    asked = {
        f"--method {given['method']}": given["method"] != "maxmargin",
        "--load": given["load"],
        "--connected": getattr(model.estimator, "connected", False),
        "GeoJSON": is_geojson(given["output"]) and model.geo,
    }
    needs_whole = next((name for name, is_asked in asked.items() if is_asked), None)
    if given["update"]:
        return read_for(run, given["table"], model, needs_whole)
    return read_table(run, given["table"], needs_whole)


def _read_previous(
    given: dict[str, Any], model: TableModel, source: TableSource, depots: Depots | None
) -> Previous | None:
    """Read any --previous, whose cells may be the names of the model's clusters or of depots."""
    names = getattr(model, "cluster_names_", {}) if given["update"] else None
    if depots is not None:
        if names and list(map(fold, names.values())) != list(map(fold, depots.names.values())):
            raise ValueError("An update needs the model's own depots, in the same order.")
        names = depots.names
    if not given["previous"]:
        return None
    k = int(given["k"]) if given["k"].isdecimal() else None
    return read_previous(source, given["previous"], k, names)


def _fit(
    given: dict[str, Any],
    model: TableModel,
    source: TableSource,
    depots: Depots | None,
    previous: Previous | None,
) -> Clustering:
    """Set the parameters that depend on the table, and fit."""
    estimator, prepare = model.estimator, None
    if previous is not None:
        estimator.set_params(n_clusters=previous.k)
    if depots is not None:  # They are placed once the columns are known.
        estimator.set_params(centers=())
        prepare = partial(_place_depots, model, depots)
    loads = None
    if given["load"]:
        loads = source.sample.numbers_within(given["load"], 0, math.inf, "a load of at least 0")
    if given["balance"]:
        total = None if loads is None else float(loads.sum())
        estimator.set_params(**balanced_limits(given["balance"], estimator.n_clusters, total))
    if others := [given[name] for name in ("load", "previous") if given[name]]:
        model.set_params(ignore=list(dict.fromkeys([*model.ignore, *others])))
    # Counts of words are compared by cosine, since a document's length says little of its topic.
    is_default = given["method"] == "maxmargin" and given["scale"] == "auto"
    metric = "cosine" if is_default and "metric" not in parse_settings(given["settings"]) else None
    rows = fit_table(model, source, given["known"], prepare, loads, metric, previous)
    if depots is not None:
        model.cluster_names_ = depots.names
    if given["update"]:
        model.estimator.warm_start = model.estimator_.warm_start = False
    return Clustering.of(model, rows, source)


def _place_depots(model: TableModel, depots: Depots, encoder: TableEncoder, _: Encoded) -> None:
    centres = depots.places(centre_columns(encoder), bool(encoder.coordinates))
    model.estimator.set_params(centers=centres)
