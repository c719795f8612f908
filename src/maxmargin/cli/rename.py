"""`maxmargin rename`."""

from typing import Annotated

import typer

from maxmargin.cli import options
from maxmargin.cli.run import running
from maxmargin.cli.values import parse_pairs


def rename(
    model: options.SavedModel,
    names: Annotated[
        list[str],
        typer.Argument(
            help="A cluster's number or name, and its new name. An empty one removes it.",
            metavar="CLUSTER=NAME...",
        ),
    ],
    as_json: options.Json = False,
    quiet: options.Quiet = False,
) -> None:
    """Name a saved model's clusters. The names then appear in all its output.

    Example: maxmargin rename groups.model 0=Loyal 1=Lapsed
    """
    with running(locals()) as run:
        from maxmargin.cli.reading import load_model
        from maxmargin.table.naming import rename_clusters

        fitted = load_model(model)
        rename_clusters(
            fitted, parse_pairs(names, "A name is given as CLUSTER=NAME, such as 0=Loyal")
        )
        run.add_model(model, fitted, keep_summary=True)
        run.summary["cluster_names"] = {str(k): name for k, name in fitted.cluster_names_.items()}
