"""`maxmargin fit`."""

from pathlib import Path
from typing import Annotated, Literal

from maxmargin.cli import options
from maxmargin.cli.options import option
from maxmargin.cli.run import running


def fit(
    table: options.Table,
    target: Annotated[str, option(about="The column to predict.", metavar="COLUMN")],
    model: Annotated[Path, option(about="Save the model here.", metavar="FILE")],
    method: Annotated[
        Literal["auto", "mpm", "bmpm", "mempm", "m4", "lsvr", "sksvr"],
        option(
            about="The last two predict a quantity. auto goes by the target. "
            "auto and bmpm pick a kernel."
        ),
    ] = "auto",
    coverage: Annotated[
        str | None,
        option(about="Add intervals that hold this share of the targets.", metavar="90%"),
    ] = None,
    report: options.Report = None,
    folds: Annotated[
        int, option(about="Folds of cross-validation, or 0 for none.", metavar="N", min=0)
    ] = 5,
    group: Annotated[
        str | None,
        option(
            about="Keep rows that share this, such as a patient, in one fold.", metavar="COLUMN"
        ),
    ] = None,
    positive: Annotated[
        str | None, option(about="bmpm: the class to catch.", metavar="CLASS")
    ] = None,
    min_specificity: Annotated[
        float | None, option(about="bmpm: the least accuracy on the other class.", metavar="X")
    ] = None,
    confidence: Annotated[
        float | None,
        option(
            about="bmpm: the probability that the specificity also holds on new rows.", metavar="X"
        ),
    ] = None,
    bound: Annotated[
        str | None, option(about="bmpm: empirical or worst_case.", metavar="KIND")
    ] = None,
    ridge: Annotated[
        float | None,
        option(
            about="mpm, bmpm, mempm: the share of variance added to each covariance's diagonal.",
            metavar="X",
        ),
    ] = None,
    class_weight: Annotated[
        str | None, option(about="m4: balanced evens out the classes.", metavar="KIND")
    ] = None,
    tube_scale: Annotated[
        float | None, option(about="lsvr: the tube's half-width.", metavar="X")
    ] = None,
    neighborhood: Annotated[
        str | None, option(about="lsvr: nearest, centered or causal.", metavar="KIND")
    ] = None,
    lags: Annotated[
        int,
        option(
            about="Also predict from the target's last N rows. See the forecast command too.",
            metavar="N",
            min=0,
        ),
    ] = 0,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    numeric: options.Numeric = None,
    text: options.Text = None,
    embed: options.Embed = None,
    vectors: options.Vectors = None,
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
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn to predict a column, cross-validate, and save the model.

    Example: maxmargin fit patients.csv --target outcome --model outcome.model
    """
    with running(locals()) as run:
        from maxmargin.cli.fitting.steps import fit_predictor

        fit_predictor(run)
