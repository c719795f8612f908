"""`maxmargin predict`."""

from typing import Annotated

from maxmargin.cli import options
from maxmargin.cli.run import running

_NO_SCORES = {
    "classifier": "The model has no probabilities, so its margins are given. A new fit adds them.",
    "regressor": "The model has no intervals, so --scores adds nothing. Fit it with --coverage.",
    "clusterer": "The model has no probabilities, so --scores adds nothing.",
}


def predict(
    model: options.SavedModel,
    table: options.Table,
    output: options.Output = None,
    scores: options.Scores = False,
    levels: options.Levels = False,
    reasons: Annotated[
        bool, options.option("--reasons", about="Add up to three reasons for each row's result.")
    ] = False,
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
    output_column: options.OutputColumn = "prediction",
    raw: options.Raw = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Apply a saved model to a table. The rows are written back with a prediction column.

    A model from forecast writes its forecasts from this history instead.

    Example: maxmargin predict outcome.model new-patients.csv -o predicted.csv
    """
    with running(locals()) as run:
        from sklearn.utils import get_tags

        from maxmargin.base.errors import warn
        from maxmargin.cli.forecast import predict_forecasts
        from maxmargin.cli.reading import read_for, require_table_model
        from maxmargin.cli.rows import add_predictions
        from maxmargin.forecast.estimator import Forecaster
        from maxmargin.io.models.archive import load

        run.check_paths([model, table], [output])
        if isinstance(loaded := load(model), Forecaster):
            predict_forecasts(run, loaded)
            return
        fitted = require_table_model(loaded, model)
        source, estimator = read_for(run, table, fitted), fitted.estimator_
        if scores and not (hasattr(estimator, "link_") or hasattr(estimator, "band_")):
            warn(_NO_SCORES[get_tags(estimator).estimator_type])
        add_predictions(run, source, fitted)
