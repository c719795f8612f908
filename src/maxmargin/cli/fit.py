"""`maxmargin fit`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from maxmargin.cli import options
from maxmargin.cli.models import build_model
from maxmargin.cli.options import option
from maxmargin.cli.run import running

_METHODS = {
    "mpm": "MPMClassifier",
    "bmpm": "BiasedMPMClassifier",
    "mempm": "MinimumErrorMPMClassifier",
    "m4": "MaxiMinMarginClassifier",
    "lsvr": "LocalSVR",
    "sksvr": "SparseKernelSVR",
}


def fit(
    table: options.Table,
    target: Annotated[str, option(about="The column to predict.", metavar="COLUMN")],
    model: Annotated[Path, option(about="Save the model here.", metavar="FILE")],
    method: Annotated[
        Literal["mpm", "bmpm", "mempm", "m4", "lsvr", "sksvr"],
        option(about="The last two predict a quantity, and the others a class."),
    ] = "m4",
    report: options.Report = None,
    folds: Annotated[
        int, option(about="Folds of cross-validation, or 0 for none.", metavar="N", min=0)
    ] = 5,
    positive: Annotated[
        str | None, option(about="bmpm: the class to catch.", metavar="CLASS")
    ] = None,
    min_specificity: Annotated[
        float | None, option(about="bmpm: the least accuracy on the other class.", metavar="X")
    ] = None,
    confidence: Annotated[
        float | None,
        option(about="bmpm: meet that on new rows with this probability.", metavar="X"),
    ] = None,
    bound: Annotated[
        str | None, option(about="bmpm: empirical or worst_case.", metavar="KIND")
    ] = None,
    ridge: Annotated[
        float | None, option(about="mpm, bmpm, mempm: the ridge.", metavar="X")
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
        int, option(about="Also predict from the target's last N values.", metavar="N", min=0)
    ] = 0,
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
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Learn to predict a column, cross-validate, and save the model.

    Example: maxmargin fit patients.csv --target outcome --method m4 --model outcome.model
    """
    with running(locals()) as run:
        from maxmargin.base.errors import warn
        from maxmargin.cli.reading import read_table
        from maxmargin.report.page import prediction_page
        from maxmargin.report.summaries import describe_model, describe_scores
        from maxmargin.table.fitting import fit_table
        from maxmargin.table.results.evaluation import cross_validate
        from maxmargin.table.targets import find_class

        run.check_paths([table], [model, report])
        names = ("min_specificity", "confidence", "bound", "ridge", "class_weight", "tube_scale")
        own = {name: run.arguments[name] for name in names} | {"pos_label": positive}
        own["neighborhood"] = neighborhood or ("causal" if lags and method == "lsvr" else None)
        fitted = build_model(_METHODS[method], run.arguments, own, target=target, lags=lags)
        source = read_table(
            run, table, f"--method {method}" if method in ("lsvr", "sksvr") else None
        )

        def name_positive(rows: Any) -> None:
            label = find_class(rows.y, positive or fitted.estimator.pos_label)
            fitted.estimator.set_params(pos_label=label)

        found = fit_table(fitted, source, prepare=name_positive if method == "bmpm" else None)
        run.summary |= describe_model(fitted)
        run.summary |= {"n_rows": found.n_used, "n_unused": len(source) - found.n_used}
        outcomes, is_sample = None, len(source.sample) < len(source)
        if folds:
            try:
                validated = cross_validate(fitted, found.rows, folds, seed, is_sample)
                run.summary["scores"], outcomes = describe_scores(validated), validated.outcomes
            except ValueError as error:
                where = " on a sample of the rows" * is_sample
                warn(f"The model is fitted, but cannot be cross-validated{where}. {error}")
        run.add_model(model, fitted)
        title = f"Predicting {target} from {table.name}"
        run.add_report(lambda summary: prediction_page(title, summary, fitted, outcomes))
