"""`maxmargin cluster`."""

import math
import shlex
from pathlib import Path
from typing import Annotated, Literal

from maxmargin.cli import options
from maxmargin.cli.limits import LOAD, SIZE, balanced_limits, parse_limits
from maxmargin.cli.models import build_model
from maxmargin.cli.options import option
from maxmargin.cli.run import running

_METHODS = {
    "maxmargin": "MaxMarginClustering",
    "svrmmc": "SVRMMC",
    "svrmkc": "SVRMKC",
    "svrm3c": "SVRM3C",
}
_BINARY = ("svrmmc", "svrmkc")


def cluster(
    table: options.Table,
    k: Annotated[
        str, option("-k", "--clusters", about="The number of clusters, or auto.", metavar="N")
    ],
    output: options.Output = None,
    model: Annotated[Path | None, option(about="Save the model here.", metavar="FILE")] = None,
    report: options.Report = None,
    min_size: Annotated[
        str | None, option(about=f"The fewest rows: {SIZE}", metavar="SIZE")
    ] = None,
    max_size: Annotated[str | None, option(about=f"The most rows: {SIZE}", metavar="SIZE")] = None,
    load: Annotated[
        str | None,
        option(about="A column of demands, which add up in a cluster.", metavar="COLUMN"),
    ] = None,
    min_load: Annotated[str | None, option(about=f"The least load: {LOAD}", metavar="X")] = None,
    max_load: Annotated[str | None, option(about=f"The most load: {LOAD}", metavar="X")] = None,
    balance: Annotated[
        str | None,
        option(about="Stay this near an equal share of the rows, or of the load.", metavar="5%"),
    ] = None,
    geo: Annotated[
        str | None,
        option(about="Group by distance on the globe, from these columns.", metavar="LAT,LON"),
    ] = None,
    known: Annotated[
        str | None, option(about="A column that names the cluster of a few rows.", metavar="COLUMN")
    ] = None,
    method: Annotated[
        Literal["maxmargin", "svrmmc", "svrmkc", "svrm3c"],
        option(about="The svr methods are Zhang and Wu's, for research."),
    ] = "maxmargin",
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    scale: options.Scale = "auto",
    kernel: options.Kernel = None,
    view: options.View = None,
    gamma: options.Gamma = None,
    landmarks: options.Landmarks = None,
    cost: options.Cost = None,
    settings: options.Set = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    encoding: options.Encoding = None,
    header: options.Header = None,
    skip_rows: options.SkipRows = None,
    skip_footer: options.SkipFooter = None,
    quotes: options.Quotes = None,
    sheet: options.Sheet = None,
    missing: options.Missing = None,
    stream: options.Stream = None,
    scheduler: options.Scheduler = None,
    output_column: options.OutputColumn = "cluster",
    raw: options.Raw = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Group the rows of a table, and write them back with a cluster column.

    Example: maxmargin cluster customers.csv -k 4 -o groups.csv --report groups.html
    """
    with running(locals()) as run:
        from maxmargin.cli.reading import read_table
        from maxmargin.cli.rows import add_column
        from maxmargin.report.page import cluster_page
        from maxmargin.report.summaries import describe_clusters, describe_groups, describe_model
        from maxmargin.table.fitting import TableLabels, fit_table
        from maxmargin.table.geo import guess_coordinates
        from maxmargin.table.territories import find_territories

        run.check_paths([table], [output, model, report])
        if k != "auto" and not k.isdecimal():
            raise ValueError(f"-k must be a whole number or auto, not {k!r}.")
        if method != "maxmargin" and (known or k == "auto"):
            raise ValueError(f"--known and -k auto do not apply to --method {method}.")
        if method != "maxmargin" and (load or balance):
            raise ValueError(f"--load and --balance do not apply to --method {method}.")
        if geo is not None and geo.count(",") != 1:
            raise ValueError(f"--geo takes two columns, such as latitude,longitude, not {geo!r}.")
        if method in _BINARY and k != "2":
            raise ValueError(f"--method {method} finds two clusters. For more, use svrm3c.")
        count = None if method in _BINARY else k if k == "auto" else int(k)
        limits = parse_limits(run.arguments)
        has_views = method == "maxmargin" and (view or len(kernel or []) > 1)
        fitted = build_model(
            "MultipleKernelClustering" if has_views else _METHODS[method],
            run.arguments,
            {"n_clusters": count} | limits,
            geo=geo and geo.split(","),
        )
        needs_whole = f"--method {method}" if method != "maxmargin" else "--load" if load else None
        source, loads = read_table(run, table, needs_whole), None
        if load is not None:
            loads = source.sample.numbers_within(load, 0, math.inf, "a load of at least 0")
            fitted.set_params(ignore=[*fitted.ignore, load])
        if balance is not None:
            total = None if loads is None else float(loads.sum())
            fitted.estimator.set_params(**balanced_limits(balance, int(k), total))
        found = fit_table(fitted, source, known, loads=loads)
        rows, labels = found.rows, TableLabels.of(fitted, found)
        shown, sizes = labels.of_sample, labels.sizes
        run.summary |= describe_model(fitted) | {"n_rows": len(source)}
        run.summary["clusters"] = describe_clusters(fitted, rows, shown, sizes, found.known_as)
        places = None
        if geo or balance or any(limit is not None for limit in limits.values()):
            places = find_territories(fitted.encoder_, rows.X, shown, len(sizes))
        describe_groups(run.summary["clusters"], shown, loads, places)
        if pair := guess_coordinates(fitted.encoder_.columns):
            run.summary["notes"].append(
                f"These columns look like places. To measure real distances, add "
                f"--geo {shlex.quote(','.join(pair))}."
            )
        run.add_model(model, fitted)
        title = f"Clusters of {table.name}"
        run.add_report(
            lambda summary: cluster_page(title, summary, fitted, rows, shown, source.sample, places)
        )
        of_block = labels.of_block  # Workers get this alone, without the sample.
        add_column(run, source, lambda block, _: of_block(block))
