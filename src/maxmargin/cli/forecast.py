"""`maxmargin forecast`, and what `predict` does with its models."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

from maxmargin.cli import options
from maxmargin.cli.options import option
from maxmargin.cli.run import Run, running
from maxmargin.cli.values import parse_coverage

if TYPE_CHECKING:
    import pyarrow as pa

    from maxmargin.forecast.estimator import Forecaster


def forecast(
    table: options.Table,
    target: Annotated[str, option(about="The column to forecast.", metavar="COLUMN")],
    horizon: Annotated[
        int, option(about="How many steps, after each series' last value.", metavar="N", min=1)
    ],
    date: Annotated[
        str | None, option(about="The column of dates, if there are several.", metavar="COLUMN")
    ] = None,
    by: Annotated[
        list[str] | None,
        option(about="A column that tells the series apart. Repeatable.", metavar="COLUMN"),
    ] = None,
    known: Annotated[
        list[str] | None,
        option(
            about="A column that is known ahead, such as a promotion. Repeatable.", metavar="COLUMN"
        ),
    ] = None,
    coverage: Annotated[
        str, option(about="The share of values that the band should hold.", metavar="90%")
    ] = "90%",
    output: options.ForecastOutput = None,
    model: Annotated[Path | None, option(about="Save the model here.", metavar="FILE")] = None,
    report: options.Report = None,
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
    raw: options.Raw = False,
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Forecast one series or thousands, with a band and a backtest.

    Example: maxmargin forecast sales.csv --target units --by shop --horizon 14 -o next.csv
    """
    # A forecast needs the whole table in memory.
    with running(locals() | {"stream": False, "scheduler": None}) as run:
        from maxmargin.cli.reading import read_table
        from maxmargin.forecast.estimator import Forecaster
        from maxmargin.io.tables.write import check_format
        from maxmargin.report.forecast_page import forecast_page

        run.check_paths([table], [output, model, report])
        check_format(output)
        share = parse_coverage(coverage)
        columns = read_table(run, table).sample
        keys, ahead = (_split(names, columns.has) or () for names in (by, known))
        fitted = Forecaster(target, horizon, date=date, by=keys, known=ahead, coverage=share)
        run.summary |= fitted.fit(columns).summary_
        _add_rows(run, fitted.forecasts_.to_arrow())
        run.add_model(model, fitted)
        title = f"Forecasts of {target} from {table.name}"
        run.add_report(lambda summary: forecast_page(title, summary, fitted, columns))


def predict_forecasts(run: Run, model: "Forecaster") -> None:
    """Write a saved model's forecasts from the table's history."""
    from maxmargin.cli.reading import read_table
    from maxmargin.forecast.estimator import forecast_from

    given = run.arguments
    refused = {
        "--output-column": given.pop("output_column") != "prediction",
        "A folder as -o": run.writes_folder,
    }
    for name in ("levels", "reasons", "embed", "vectors", "stream", "scheduler"):
        refused[f"--{name}"] = given[name]
    for name in filter(refused.get, refused):
        raise ValueError(f"{name} does not apply to a forecaster.")
    given["stream"] = False
    found, run.summary["history"] = forecast_from(model, read_table(run, given["table"]).sample)
    _add_rows(run, found.to_arrow())


def _split(texts: list[str] | None, is_name: Callable[[str], bool]) -> list[str]:
    """Take A,B for two columns, unless one has that very name."""
    return [name for text in texts or [] for name in ([text] if is_name(text) else text.split(","))]


def _add_rows(run: Run, rows: "pa.Table") -> None:
    from maxmargin.io.tables.sheet_cells import find_numbers
    from maxmargin.io.tables.workbook_writer import check_size, write_workbook
    from maxmargin.io.tables.write import is_workbook, write_table
    from maxmargin.report.sheet import profile_sheet
    from maxmargin.table.columns import Columns

    path, columns = run.arguments["output"], Columns(rows)

    def write_file(stream: BinaryIO) -> None:
        escape = not run.arguments["raw"]
        run.summary["n_escaped"] = write_table(rows, stream, str(path), escape=escape)

    def write_sheets(stream: BinaryIO) -> None:
        write_workbook(stream, [columns], find_numbers(columns), profile_sheet(run.summary))

    if is_workbook(path):
        check_size(rows.num_rows, rows.num_columns)
    run.add_output(write_sheets if is_workbook(path) else write_file)
