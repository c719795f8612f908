"""`maxmargin cluster`."""

from pathlib import Path
from typing import Annotated, Literal

from maxmargin.cli import options
from maxmargin.cli.clustering.limits import LOAD_FORMS, SIZE_FORMS
from maxmargin.cli.options import option
from maxmargin.cli.run import running


def cluster(
    table: options.Table,
    k: Annotated[
        str | None,
        option(
            "-k",
            "--clusters",
            about="The number of clusters, auto, or a range to choose from. An update needs none.",
            metavar="N|auto|3-8",
        ),
    ] = None,
    output: options.ClusterOutput = None,
    model: Annotated[Path | None, option(about="Save the model here.", metavar="FILE")] = None,
    report: options.Report = None,
    update: Annotated[
        Path | None,
        option(about="Keep this model's columns, clusters and names.", metavar="MODEL"),
    ] = None,
    previous: Annotated[
        str | None,
        option(about="Start from the clusters that this column names.", metavar="COLUMN"),
    ] = None,
    outliers: Annotated[
        str | None,
        option(about="Give -1 to rows that belong nowhere: auto, or a share.", metavar="auto|5%"),
    ] = None,
    scores: options.Scores = False,
    levels: options.Levels = False,
    sample_size: Annotated[
        str | None,
        option(about="Learn from this many rows. Fewer is faster.", metavar="N|all"),
    ] = None,
    min_size: Annotated[
        str | None, option(about=f"The fewest rows: {SIZE_FORMS}", metavar="SIZE")
    ] = None,
    max_size: Annotated[
        str | None, option(about=f"The most rows: {SIZE_FORMS}", metavar="SIZE")
    ] = None,
    load: Annotated[
        str | None,
        option(about="A column of demands, which add up in a cluster.", metavar="COLUMN"),
    ] = None,
    min_load: Annotated[
        str | None, option(about=f"The least load: {LOAD_FORMS}", metavar="X")
    ] = None,
    max_load: Annotated[
        str | None, option(about=f"The most load: {LOAD_FORMS}", metavar="X")
    ] = None,
    balance: Annotated[
        str | None,
        option(
            about="Keep each cluster within this much of an equal share of the rows or the load.",
            metavar="5%",
        ),
    ] = None,
    geo: Annotated[
        str | None,
        option(about="Group by distance on the globe, from these columns.", metavar="LAT,LON"),
    ] = None,
    connected: Annotated[
        bool | None,
        option(
            "--connected/--no-connected",
            about="Make each group of places one piece. The default with --geo and a limit.",
        ),
    ] = None,
    depots: Annotated[
        Path | None,
        option(
            about="A table of fixed centres, each with a name, a place and perhaps a capacity.",
            metavar="FILE",
        ),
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
    text: options.Text = None,
    embed: options.Embed = None,
    vectors: options.Vectors = None,
    weight: Annotated[
        list[str] | None,
        option(about="Give a column more or less say than 1. Repeatable.", metavar="COLUMN=W"),
    ] = None,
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
    """Group a table's rows. They are written back with a cluster column.

    Example: maxmargin cluster customers.csv -k 4 -o groups.csv --report groups.html
    """
    with running(locals()) as run:
        from maxmargin.cli.clustering.steps import cluster_table

        cluster_table(run)
