"""`maxmargin cluster`."""

from pathlib import Path
from typing import Annotated, Literal

from maxmargin.cli import options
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
_SIZE = "a count (50), a share (0.1 or 10%), or one for each cluster (50,100,100)."


def cluster(
    table: options.Table,
    k: Annotated[
        str, option("-k", "--clusters", about="The number of clusters, or auto.", metavar="N")
    ],
    output: options.Output = None,
    model: Annotated[Path | None, option(about="Save the model here.", metavar="FILE")] = None,
    report: options.Report = None,
    min_size: Annotated[
        str | None, option(about=f"The fewest rows: {_SIZE}", metavar="SIZE")
    ] = None,
    max_size: Annotated[str | None, option(about=f"The most rows: {_SIZE}", metavar="SIZE")] = None,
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
        from maxmargin.report.summaries import describe_clusters, describe_model
        from maxmargin.table.fitting import TableLabels, fit_table

        run.check_paths([table], [output, model, report])
        if k != "auto" and not k.isdecimal():
            raise ValueError(f"-k must be a whole number or auto, not {k!r}.")
        if method != "maxmargin" and (known or k == "auto"):
            raise ValueError(f"--known and -k auto do not apply to --method {method}.")
        if method in _BINARY and k != "2":
            raise ValueError(f"--method {method} finds two clusters. For more, use svrm3c.")
        count = None if method in _BINARY else k if k == "auto" else int(k)
        own = {
            "n_clusters": count,
            "min_size": _parse_sizes(min_size),
            "max_size": _parse_sizes(max_size),
        }
        has_views = method == "maxmargin" and (view or len(kernel or []) > 1)
        fitted = build_model(
            "MultipleKernelClustering" if has_views else _METHODS[method], run.arguments, own
        )
        source = read_table(run, table, None if method == "maxmargin" else f"--method {method}")
        found = fit_table(fitted, source, known)
        rows, labels = found.rows, TableLabels.of(fitted, found)
        shown, sizes = labels.of_sample, labels.sizes
        run.summary |= describe_model(fitted) | {"n_rows": len(source)}
        run.summary["clusters"] = describe_clusters(fitted, rows, shown, sizes, found.known_as)
        run.add_model(model, fitted)
        title = f"Clusters of {table.name}"
        run.add_report(
            lambda summary: cluster_page(title, summary, fitted, rows, shown, source.sample)
        )
        of_block = labels.of_block  # Workers get this alone, without the sample.
        add_column(run, source, lambda block, _: of_block(block))


def _parse_sizes(text: str | None) -> float | list[float] | None:
    if text is None:
        return None
    try:
        sizes = [
            float(part[:-1]) / 100
            if part.endswith("%")
            else float(part)
            if "." in part
            else int(part)
            for part in map(str.strip, text.split(","))
        ]
    except ValueError:
        raise ValueError(f"{text!r} is not a size. Give {_SIZE}") from None
    return sizes[0] if len(sizes) == 1 else sizes
