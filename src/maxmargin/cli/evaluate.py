"""`maxmargin evaluate`."""

from typing import Annotated

from maxmargin.cli import options
from maxmargin.cli.options import option
from maxmargin.cli.run import running


def evaluate(
    model: options.SavedModel,
    table: options.Table,
    confidence: Annotated[float, option(about="The certificate's confidence.", metavar="X")] = 0.95,
    report: options.Report = None,
    embed: options.EmbedFolder = None,
    vectors: options.Vectors = None,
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
    """Measure and certify a saved model.

    The rows need known targets. Only a classifier gets a certificate.

    Example: maxmargin evaluate outcome.model held-out.csv
    """
    with running(locals(), summary_is_the_result=True) as run:
        from maxmargin.cli.reading import load_model, read_for
        from maxmargin.report.prediction_page import prediction_page
        from maxmargin.report.scores import describe_certificate, describe_scores, warn_of_weakness
        from maxmargin.table.results.evaluation import evaluate_table

        run.check_paths([model, table], [report])
        fitted = load_model(model)
        if fitted.target is None:
            raise ValueError(
                f"{model} has no target column to be judged against. "
                "To put rows in its clusters, use predict."
            )
        source = read_for(
            run, table, fitted, "A model with groups" if "group" in fitted.summary_ else None
        )
        found = evaluate_table(fitted, source, confidence)
        scores = describe_scores(found, fitted)
        run.summary |= describe_certificate(found)
        run.summary |= {"scores": scores, "n_unused": len(source) - scores["n_rows"]}
        warn_of_weakness(scores)
        title = f"{model.name} on {table.name}"
        run.add_report(
            lambda summary: prediction_page(title, summary, fitted, found, source.sample)
        )
