"""The `maxmargin` command: one file for each subcommand, which parses, calls and prints.

Only this package names options. A subcommand imports its estimators when it runs, so that `--help`
is quick.

The other files serve the subcommands. `options`, `values`, `run`, `reading`, `embedding`, `rows`
and `remedies` hold their shared options, input, output and messages, and `models` turns options
into an estimator. `clustering/` and `fitting/` do the work of the two largest subcommands.
"""

import atexit
import gc
import signal
import sys
from typing import Annotated

import typer

from maxmargin import __version__
from maxmargin.cli.cluster import cluster
from maxmargin.cli.evaluate import evaluate
from maxmargin.cli.explain import explain
from maxmargin.cli.fit import fit
from maxmargin.cli.forecast import forecast
from maxmargin.cli.inspect import inspect
from maxmargin.cli.options import Command
from maxmargin.cli.predict import predict
from maxmargin.cli.rename import rename
from maxmargin.cli.speech import speech

# Imports make many objects and no garbage, which the default threshold would scan many times.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in (cluster, fit, forecast, predict, evaluate, explain, inspect, rename, speech):
    app.command(cls=Command, no_args_is_help=True)(command)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"maxmargin {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Learn from tables and recordings, with nothing to tune.

    Example: maxmargin cluster customers.csv -k 4 -o groups.csv --report groups.html
    """


def main() -> None:
    """Run the command. SIGTERM and SIGHUP unwind as Ctrl-C does, so no temporary file is left."""
    for name in ("SIGTERM", "SIGHUP"):
        if (number := getattr(signal, name, None)) and signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The system frees the modules sooner than a last collection would.
    app(prog_name="maxmargin")
