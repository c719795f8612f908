"""`maxmargin cluster`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from maxmargin.cli.terminal import reporting, say

if TYPE_CHECKING:
    from maxmargin.core.arrays import IntArray
    from maxmargin.table.encoding import Numbers

_SIZE_HELP = "a count (50), a share (0.1 or 10%), or one for each cluster (50,100,100)."


def cluster(
    table: Annotated[Path, typer.Argument(help="A CSV, gzipped CSV or Parquet file.")],
    k: Annotated[int, typer.Option("-k", "--clusters", min=1, help="The number of clusters.")],
    ignore: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out. Repeatable.")
    ] = None,
    min_size: Annotated[str | None, typer.Option(help=f"The fewest rows: {_SIZE_HELP}")] = None,
    max_size: Annotated[str | None, typer.Option(help=f"The most rows: {_SIZE_HELP}")] = None,
    output: Annotated[
        Path | None, typer.Option("-o", "--output", help="Write here, not to standard output.")
    ] = None,
    output_column: Annotated[str, typer.Option(help="The new column's name.")] = "cluster",
    seed: Annotated[int, typer.Option(min=0, help="One seed gives one result.")] = 0,
) -> None:
    """Group the rows of a table, and write them back with a cluster column.

    Example: maxmargin cluster customers.csv -k 4 --ignore id -o groups.csv
    """
    from maxmargin.cluster.max_margin import MaxMarginClustering
    from maxmargin.core.progress import show_progress, stage
    from maxmargin.io.read import read_table
    from maxmargin.io.write import write_table
    from maxmargin.table.encoding import read_numbers

    with reporting():
        if output is not None and output.exists() and output.samefile(table):
            raise ValueError(f"{output} is the input. Name another file with -o.")
        model = MaxMarginClustering(
            k, min_size=_parse_sizes(min_size), max_size=_parse_sizes(max_size), random_state=seed
        )
        with show_progress():
            with stage("Reading the table"):
                rows = read_table(table)
                if output_column in rows.column_names:
                    raise ValueError(
                        f"The table has a column {output_column!r} already. "
                        "Name the new one with --output-column."
                    )
                for name in ignore or []:
                    if name not in rows.column_names:
                        raise ValueError(f"The table has no column {name!r} to ignore.")
                numbers = read_numbers(rows.drop_columns(sorted(set(ignore or []))))
            labels = model.fit_predict(numbers.scaled())
        _summarise(numbers, labels, k)
        write_table(rows.append_column(output_column, [labels]), output)


def _parse_sizes(text: str | None) -> float | list[float] | None:
    if text is None:
        return None
    try:
        sizes = [
            float(part[:-1]) / 100
            if part.endswith("%")
            else float(part)
            if "." in part
            else int(part)
            for part in map(str.strip, text.split(","))
        ]
    except ValueError:
        raise ValueError(f"{text!r} is not a size. Give {_SIZE_HELP}") from None
    return sizes[0] if len(sizes) == 1 else sizes


def _summarise(numbers: "Numbers", labels: "IntArray", k: int) -> None:
    from maxmargin.table.profiles import find_traits

    say(f"Used {len(labels):,} rows and {len(numbers.names):,} columns, each scaled to [0, 1].")
    for name, count in numbers.filled.items():
        say(f"Filled {count:,} empty cells of {name} with its median.")
    say("cluster       rows   share  what sets it apart (its mean vs the other rows')")
    for label, traits in enumerate(find_traits(numbers.values, labels, k)):
        size = int((labels == label).sum())
        apart = ", ".join(
            f"{'high' if t.inside > t.outside else 'low'} {numbers.names[t.column]} "
            f"({t.inside:.3g} vs {t.outside:.3g})"
            for t in traits
        )
        say(f"{label:7} {size:10,} {size / len(labels):7.1%}  {apart or 'no single column'}")
