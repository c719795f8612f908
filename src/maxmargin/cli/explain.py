"""`maxmargin explain`."""

import sys
from typing import Annotated

from maxmargin.cli import options
from maxmargin.cli.options import option
from maxmargin.cli.run import escape_controls, running


def explain(
    model: options.SavedModel,
    table: options.Table,
    sql: Annotated[bool, option("--sql", about="Print the rules as one SQL expression.")] = False,
    max_rules: Annotated[
        int | None,
        option(about="The most rules. The default is three a cluster.", metavar="N", min=2),
    ] = None,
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
    """Describe clusters by short rules.

    It takes a saved model, and says how often the rules agree with it.

    Example: maxmargin explain segments.model customers.csv --sql
    """
    with running(locals(), summary_is_the_result=not sql) as run:
        from sklearn.base import is_clusterer

        from maxmargin.base.errors import warn
        from maxmargin.cli.reading import load_model, read_for
        from maxmargin.report.rules import describe_rules
        from maxmargin.table.explain.rules import find_rules

        run.check_paths([model, table], [])
        if not is_clusterer(fitted := load_model(model)):
            raise ValueError(
                f"{model} predicts a target, and rules describe clusters. For the columns behind "
                "each prediction, use predict --reasons."
            )
        columns = read_for(run, table, fitted).sample
        labels = fitted.estimator_.predict(fitted.encoder_.transform(columns))
        rules = find_rules(fitted, columns, labels, max_rules, 0)
        run.summary["rules"] = describe_rules(rules)
        if sql:
            for caution in [*rules.verdicts()[1:], *rules.sql_cautions()]:
                warn(caution)
            lines = rules.to_sql().split("\n")
            # A cell may hold a terminal's control codes.
            text = "\n".join(map(escape_controls, lines) if sys.stdout.isatty() else lines)
            run.add_output(lambda stream: stream.write(f"{text}\n".encode()))
