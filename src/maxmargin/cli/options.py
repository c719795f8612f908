"""Options that several commands share."""

import os
from copy import copy
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperOption


class Command(TyperCommand):
    """A command that refuses two values for an option that takes one. Typer would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        probe = copy(self)
        probe.params = [copy(each) for each in self.params if isinstance(each, TyperOption)]
        single = [each for each in probe.params if not each.multiple]
        for each in single:
            each.multiple = True
        given = probe.make_parser(ctx).parse_args(list(args))[0]
        for each in single:
            if len(set(given.get(each.name, ()))) > 1:
                ctx.fail(f"{each.opts[-1]} is given twice, with different values. It takes one.")
        return super().parse_args(ctx, args)


def option(*names: str, about: str, metavar: str | None = None, **more: Any) -> Any:
    """Declare an option."""
    return typer.Option(*names, help=about, metavar=metavar, **more)


class FolderPath(type(Path())):  # type: ignore[misc]
    """A path that was typed with a final slash, which `Path` forgets."""


def output_path(text: str) -> Path:
    """Parse -o."""
    return FolderPath(text) if str(text).endswith(("/", os.sep)) else Path(text)


Table = Annotated[
    Path,
    typer.Argument(
        help="CSV, TSV, xlsx, Parquet, svmlight, npy, a folder, or - for standard input."
    ),
]
SavedModel = Annotated[Path, typer.Argument(help="A model file.")]


def _output(about: str) -> Any:
    return option("-o", "--output", about=about, metavar="PATH", parser=output_path)


_FORMATS = ".csv, .tsv, .gz, .xlsx"
Output = Annotated[
    Path | None, _output(f"Write the rows here: {_FORMATS}, .parquet or an empty folder.")
]
ClusterOutput = Annotated[
    Path | None,
    _output(f"Write the rows here: {_FORMATS}, .parquet, an empty folder, or .geojson with --geo."),
]
ForecastOutput = Annotated[
    Path | None, _output(f"Write the forecasts here: {_FORMATS} or .parquet.")
]
OutputColumn = Annotated[str, option(about="The new column's name.", metavar="NAME")]
Scores = Annotated[bool, option("--scores", about="Add columns that say how sure each result is.")]
Levels = Annotated[
    bool, option("--levels", about="Add a column of clusters for each count that suits the rows.")
]
Raw = Annotated[bool, option("--raw", about="Do not escape cells that a spreadsheet would run.")]
Report = Annotated[Path | None, option(about="Write an HTML report here.", metavar="FILE")]
Json = Annotated[bool, option("--json", about="Give the summary as JSON.")]
Quiet = Annotated[bool, option("-q", "--quiet", about="Show only warnings and errors.")]
Seed = Annotated[int, option(about="One seed gives one result.", metavar="N", min=0, max=2**32 - 1)]

Ignore = Annotated[
    list[str] | None, option(about="Leave a column out. Repeatable.", metavar="COLUMN")
]
Categorical = Annotated[
    list[str] | None, option(about="Read a column as categories. Repeatable.", metavar="COLUMN")
]
Numeric = Annotated[
    list[str] | None,
    option(about="Read a column as numbers, or a date as its age. Repeatable.", metavar="COLUMN"),
]
Text = Annotated[
    list[str] | None, option(about="Read a column as words. Repeatable.", metavar="COLUMN")
]
Embed = Annotated[
    str | None,
    option(
        about="Turn the --text columns into sentence vectors, with a model's folder or its name on "
        "Hugging Face. auto downloads a model of English, of 90 MB, once.",
        metavar="auto|MODEL",
    ),
]
EmbedFolder = Annotated[
    str | None, option(about="Where the sentence model of the fit is now.", metavar="FOLDER")
]
Vectors = Annotated[
    Path | None,
    option(about="A vector for each row, such as embeddings, as npy or a table.", metavar="FILE"),
]
Scale = Annotated[
    Literal["auto", "range", "standard", "none"],
    option(about="auto also tames long tails, pools rare categories and flags gaps."),
]

Kernel = Annotated[
    list[str] | None,
    option(
        about="linear, rbf, poly or graph. Repeatable where a method takes several.", metavar="NAME"
    ),
]
View = Annotated[
    list[str] | None,
    option(about="The columns that one kernel reads. Repeatable.", metavar="A,B,..."),
]
Gamma = Annotated[float | None, option(about="The kernel's sharpness.", metavar="X")]
Landmarks = Annotated[
    int | None, option(about="The number of points that the kernel is built on.", metavar="N")
]
Cost = Annotated[float | None, option("-C", "--cost", about="The cost of errors, C.", metavar="X")]
Jobs = Annotated[
    int | None, option(about="The number of threads. The default is every core.", metavar="N")
]
Set = Annotated[
    list[str] | None,
    option(
        "--set", about="Any other parameter of the estimator. Repeatable.", metavar="NAME=VALUE"
    ),
]

# Each of these is read by `reading.py` under its name.
Delimiter = Annotated[str | None, option(about="A character, or tab or space.", metavar="CHAR")]
Decimal = Annotated[str | None, option(about="The decimal mark: point or comma.", metavar="MARK")]
Encoding = Annotated[
    str | None, option(about="The text's encoding, such as cp1250.", metavar="NAME")
]
Header = Annotated[
    bool | None, option("--header/--no-header", about="Whether the first row has the names.")
]
SkipRows = Annotated[
    int | None, option(about="The number of rows above the table.", metavar="N", min=0)
]
SkipFooter = Annotated[
    int | None,
    option(about="The number of rows below the table. 0 keeps totals too.", metavar="N", min=0),
]
Quotes = Annotated[
    bool | None, option("--quotes/--no-quotes", about="Whether quotation marks enclose cells.")
]
Sheet = Annotated[str | None, option(about="The workbook's sheet.", metavar="NAME")]
Missing = Annotated[
    list[str] | None,
    option(about="Another spelling of a missing value. Repeatable.", metavar="TEXT"),
]
Stream = Annotated[
    bool | None,
    option("--stream/--no-stream", about="Read the table in pieces. The default goes by its size."),
]
Scheduler = Annotated[
    str | None,
    option(about="Run on this Dask cluster, which must see the files.", metavar="ADDRESS"),
]
