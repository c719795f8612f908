"""`maxmargin predict`."""

from maxmargin.cli import options
from maxmargin.cli.run import running


def predict(
    model: options.SavedModel,
    table: options.Table,
    output: options.Output = None,
    scores: options.Scores = False,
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
    output_column: options.OutputColumn = "prediction",
    raw: options.Raw = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Apply a saved model, and write the rows back with a prediction column.

    Example: maxmargin predict outcome.model new-patients.csv -o predicted.csv
    """
    with running(locals()) as run:
        from maxmargin.cli.reading import load_model, read_table
        from maxmargin.cli.rows import add_predictions

        run.check_paths([model, table], [output])
        fitted = load_model(model)
        source = read_table(run, table, "A model with lags" if fitted.lags else None)
        add_predictions(run, source, fitted)
        run.summary["n_predicted"] = len(source)
