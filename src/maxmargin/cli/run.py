"""One run of a command: its input, its outputs, what it says and how it ends."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TextIO

import typer

if TYPE_CHECKING:
    from maxmargin.table.columns import Columns
    from maxmargin.table.model import TableModel

_MARKS: dict[str, Any] = {"point": ".", ".": ".", "comma": ",", ",": ","}
_DELIMITERS = {"tab": "\t", "\\t": "\t", "space": " "}


def say(text: str, stream: TextIO | None = None) -> None:
    """Print one line, with any control character from a user's file spelled out."""
    stream = stream or sys.stderr
    line = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


class Run:
    """Gathers a command's results, and writes them only once all of them exist."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.arguments = arguments
        self.summary: dict[str, Any] = {}
        self.warnings: list[str] = []
        self._files: list[tuple[Path, Callable[[BinaryIO], object]]] = []
        self._print_rows: Callable[[BinaryIO], object] | None = None

    def check_paths(self, inputs: list[Path], outputs: list[Path | None]) -> None:
        """Refuse, before any work, an output that would replace an input or cannot be written."""
        from maxmargin.core.errors import require
        from maxmargin.io.write import check_format

        taken = list(inputs)
        for path in filter(None, outputs):
            if path.is_dir() or not path.resolve().parent.is_dir():
                raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
            if path.is_char_device():
                continue
            if any(_is_same(path, other) for other in taken):
                raise ValueError(f"{path} is an input, or another output. Name a different file.")
            taken.append(path)
        if "output_column" in self.arguments:
            check_format(self.arguments["output"])
        if self.arguments.get("report"):
            require("matplotlib", extra="plot")

    def read(self, path: Path) -> "Columns":
        """Read a table as the options say."""
        from maxmargin.core.progress import stage
        from maxmargin.io.layout import ReadOptions
        from maxmargin.io.read import read_table

        given = self.arguments
        delimiter = _DELIMITERS.get(given["delimiter"], given["delimiter"])
        if delimiter is not None and (len(delimiter.encode()) != 1 or delimiter in '"\r\n'):
            raise ValueError(
                f"--delimiter must be one ASCII character, tab or space, not {delimiter!r}."
            )
        if given["decimal"] not in (None, *_MARKS):
            raise ValueError(f"--decimal must be point or comma, not {given['decimal']!r}.")
        others = {name: given[name] for name in ("encoding", "header", "skip_rows", "sheet")}
        options = ReadOptions(
            delimiter, _MARKS.get(given["decimal"]), missing=given["missing"] or (), **others
        )
        with stage("Reading the table"):
            columns = read_table(path, options)
        if "output_column" in given and columns.has(given["output_column"]):
            raise ValueError(
                f"The table has a column {given['output_column']!r} already. "
                "Name the new one with --output-column."
            )
        self.summary["notes"] = list(columns.notes)
        return columns

    def load(self, path: Path) -> "TableModel":
        """Load a model that takes tables."""
        from maxmargin.io.models import load
        from maxmargin.table.model import TableModel

        model = load(path)
        if not isinstance(model, TableModel):
            if not hasattr(model, "n_features_in_"):
                raise ValueError(f"{path} holds a speech detector. Use it with speech --detector.")
            raise ValueError(
                f"{path} holds a bare {type(model).__name__}, which does not know how to read a "
                "table's columns. Use it from Python, or save it inside a TableModel."
            )
        return model

    def add_rows(self, columns: "Columns", values: Any) -> None:
        """Write the input rows with one more column."""
        from maxmargin.io.write import write_table
        from maxmargin.table.columns import to_array

        path, escape = self.arguments["output"], not self.arguments["raw"]
        table = columns.cells.append_column(self.arguments["output_column"], to_array(values))

        def write(stream: BinaryIO) -> None:
            self.summary["n_escaped"] = write_table(table, stream, str(path), escape=escape)

        self.add_output(write)

    def add_output(self, write: Callable[[BinaryIO], object]) -> None:
        """Write the main result where -o says, or on standard output."""
        path = self.arguments["output"]
        if path is None or str(path) == "-":
            self._print_rows = write
        else:
            self._files.append((path, write))

    def add_model(self, path: Path | None, model: Any) -> None:
        """Save the model, with the summary so far."""
        from maxmargin.io.models import write_model

        if hasattr(model, "summary_"):
            model.summary_ = {**self.summary, "warnings": list(self.warnings)}
        if path is not None:
            self._files.append((path, lambda stream: write_model(model, stream)))

    def add_report(self, render: Callable[[dict[str, Any]], str]) -> None:
        """Write the page that `render` makes of the summary, if one was asked for."""
        if (path := self.arguments["report"]) is not None:
            page = render({**self.summary, "warnings": self.warnings})
            self._files.append((path, lambda stream: stream.write(page.encode(errors="replace"))))

    def finish(self, is_the_result: bool) -> None:
        """Write every file or none, then the rows and the summary."""
        from maxmargin.io.atomic import replace_file
        from maxmargin.report.text import tell

        with ExitStack() as drafts:
            for path, write in self._files:
                stream = drafts.enter_context(replace_file(path))
                write(stream)
                stream.flush()
        if self._print_rows:
            self._print_rows(sys.stdout.buffer)
            sys.stdout.buffer.flush()
        if self.arguments["as_json"]:
            summary = {**self.summary, "warnings": self.summary.get("warnings", self.warnings)}
            print(
                json.dumps(summary, indent=2), file=sys.stderr if self._print_rows else sys.stdout
            )
        elif is_the_result or not self.arguments["quiet"]:
            for line in tell(self.summary):
                say(line, sys.stdout if is_the_result else sys.stderr)
        sys.stdout.flush()


def _is_same(path: Path, other: Path) -> bool:
    if str(other) == "-":  # Standard input may be redirected from the very file.
        try:
            return path.exists() and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
        except OSError:
            return False
    return (
        path.samefile(other)
        if path.exists() and other.exists()
        else path.resolve() == other.resolve()
    )


@contextmanager
def running(arguments: dict[str, Any], *, summary_is_the_result: bool = False) -> Iterator[Run]:
    """Run a command, given its arguments by name. Bad input ends in one message and status 2."""
    from maxmargin.core.progress import show_progress

    run = Run(dict(arguments))

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        run.warnings.append(str(message))
        if not arguments["as_json"]:
            say(f"Warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show_warning
            with show_progress(not (arguments["quiet"] or arguments["as_json"])):
                yield run
            run.finish(summary_is_the_result)
    except OSError as error:
        if error.filename is None:  # Standard output failed, and would again at Python's exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            raise typer.Exit from None
        say(f"Error: {error.filename or 'standard output'}: {error.strerror or error}.")
        raise typer.Exit(2) from None
    except (ValueError, ModuleNotFoundError, MemoryError) as error:
        say(f"Error: {'Out of memory. ' if isinstance(error, MemoryError) else ''}{error}")
        raise typer.Exit(2) from None
