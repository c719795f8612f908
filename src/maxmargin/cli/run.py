"""One run of a command: its input, its outputs, what it says and how it ends."""

import json
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO, TextIO

import typer

from maxmargin.cli.options import FolderPath
from maxmargin.io.atomic import create_folder, naming, replace_file

_STANDARD_OUTPUT = "standard output"


def escape_controls(text: str) -> str:
    """Return the text with each control character as its escape."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def say(text: str, stream: TextIO | None = None) -> None:
    """Print one line, with any control character from a user's file escaped."""
    stream = stream or sys.stderr
    line, encoding = escape_controls(text), stream.encoding or "utf-8"
    print(line.encode(encoding, "backslashreplace").decode(encoding), file=stream)


class Run:
    """Gathers a command's results, and writes them only once all of them exist."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        self.arguments = arguments
        self.summary: dict[str, Any] = {}
        self.warnings: list[str] = []
        self._notices: list[str] = []
        self._files: list[tuple[Path, Callable[[BinaryIO], object]]] = []
        self.held = ExitStack()  # what must last until the outputs are written
        self._write_folder: Callable[[Path], object] | None = None
        self._print_rows: Callable[[BinaryIO], object] | None = None

    @cached_property
    def writes_folder(self) -> bool:
        """Whether -o names a folder for the rows, with a Parquet file for each block."""
        given = self.arguments
        if "output_column" not in given or (path := given["output"]) is None or str(path) == "-":
            return False
        is_in_parts = given["table"].is_dir() or given["scheduler"] is not None
        names_folder = isinstance(path, FolderPath) or (is_in_parts and not path.suffix)
        return bool(path.is_dir() or (names_folder and not path.exists()))

    def check_paths(self, inputs: list[Path], outputs: list[Path | None]) -> None:
        """Refuse, before any work, an output that would replace an input or cannot be written."""
        from maxmargin.base.errors import require
        from maxmargin.io.tables.geojson import is_geojson
        from maxmargin.io.tables.write import check_format

        taken = [*inputs, *filter(None, map(self.arguments.get, ("vectors", "depots")))]
        for path in filter(None, outputs):
            is_rows = self.writes_folder and path == self.arguments["output"]
            if (path.is_dir() and not is_rows) or not path.resolve().parent.is_dir():
                raise ValueError(f"Cannot write {path}: name a file in a folder that exists.")
            if path.is_dir() and any(path.iterdir()):
                raise ValueError(f"Cannot write {path}: name a file, or a new or empty folder.")
            if path.is_char_device():
                continue
            if any(_is_same(path, other) for other in taken):
                raise ValueError(f"{path} is an input, or another output. Name a different file.")
            if any(other.resolve() in path.resolve().parents for other in taken):
                raise ValueError(f"{path} is inside an input or output folder. Put it elsewhere.")
            taken.append(path)
        # Only a model of places writes GeoJSON, and `cluster` checks that once it has its model.
        is_map = is_geojson(self.arguments.get("output")) and "geo" in self.arguments
        if "output_column" in self.arguments and not (self.writes_folder or is_map):
            check_format(self.arguments["output"])
        if self.arguments.get("report"):
            require("matplotlib", extra="plot")

    def announce(self, notice: str) -> None:
        """Tell of a download at once, even with --quiet. With --json it joins the notes."""
        self._notices.append(notice)
        if not self.arguments["as_json"]:
            say(notice)

    def add_folder(self, write: Callable[[Path], object]) -> None:
        """Write the main result into the folder that -o names."""
        self._write_folder = write

    def add_output(self, write: Callable[[BinaryIO], object]) -> None:
        """Write the main result where -o says, or on standard output."""
        path = self.arguments.get("output")
        if path is None or str(path) == "-":
            self._print_rows = write
        else:
            self._files.append((path, write))

    def add_model(self, path: Path | None, model: Any, *, keep_summary: bool = False) -> None:
        """Save the model, with the summary so far unless it keeps its own."""
        if hasattr(model, "summary_") and not keep_summary:
            model.summary_ = {**self.summary, "warnings": list(self.warnings)}
        if path is not None:
            from maxmargin.io.models.archive import write_model

            self._files.append((path, lambda stream: write_model(model, stream)))

    def add_report(self, render: Callable[[dict[str, Any]], str]) -> None:
        """Write the page that `render` makes of the summary, if one was asked for."""
        if (path := self.arguments["report"]) is not None:
            page = render({**self.summary, "warnings": self.warnings})
            self._files.append((path, lambda stream: stream.write(page.encode(errors="replace"))))

    def write(self) -> None:
        """Write every file or none, and then any rows on standard output."""
        from maxmargin.base.progress import stop_progress

        with ExitStack() as drafts:
            for path, write in self._files:
                stream = drafts.enter_context(replace_file(path))
                write(stream)
                stream.flush()
            if self._write_folder:
                self._write_folder(drafts.enter_context(create_folder(self.arguments["output"])))
        if self._print_rows:
            if sys.stdout.isatty():
                stop_progress()  # The bars would draw over the rows.
            with naming(_STANDARD_OUTPUT):
                self._print_rows(sys.stdout.buffer)
                sys.stdout.buffer.flush()

    def tell(self, is_the_result: bool) -> None:
        """Print the summary."""
        from maxmargin.report.text import tell

        if self.arguments["as_json"]:
            summary = {**self.summary, "warnings": self.summary.get("warnings", self.warnings)}
            if self._notices:
                summary["notes"] = [*self._notices, *summary.get("notes", [])]
            stream = sys.stderr if self._print_rows else sys.stdout
            print(json.dumps(summary, indent=2), file=stream)
        elif is_the_result or not self.arguments["quiet"]:
            lines = list(tell(self.summary))
            if n_escaped := self.summary.get("n_escaped"):
                lines.append(
                    f"Escaped {n_escaped:,} cell(s) with a leading ' so no spreadsheet runs them "
                    "as formulas (see --raw)."
                )
            for line in lines:
                say(line, sys.stdout if is_the_result else sys.stderr)
        sys.stdout.flush()


def _is_same(path: Path, other: Path) -> bool:
    if str(other) == "-":  # Standard input may be redirected from the very file.
        try:
            return path.exists() and os.path.samestat(path.stat(), os.fstat(sys.stdin.fileno()))
        except OSError:
            return False
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()


@contextmanager
def running(arguments: dict[str, Any], *, summary_is_the_result: bool = False) -> Iterator[Run]:
    """Run a command, given its arguments by name. Bad input ends in one message and status 2."""
    from maxmargin.base.progress import listening, show_progress
    from maxmargin.cli.remedies import reword

    run = Run(dict(arguments))

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        run.warnings.append(reword(message))
        if not arguments["as_json"]:
            say(f"Warning: {run.warnings[-1]}")

    try:
        with warnings.catch_warnings(), listening(run.announce):
            warnings.simplefilter("default", UserWarning)
            warnings.showwarning = show_warning
            with run.held, show_progress(not (arguments["quiet"] or arguments["as_json"])):
                yield run
                run.write()
            with naming(_STANDARD_OUTPUT):
                run.tell(summary_is_the_result)
    except OSError as error:
        if error.filename == _STANDARD_OUTPUT:  # It would fail again at Python's exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        if isinstance(error, BrokenPipeError):
            raise typer.Exit from None
        place = f"{error.filename}: " if error.filename else ""
        say(f"Error: {place}{error.strerror or error}.")
        raise typer.Exit(2) from None
    except (ValueError, ModuleNotFoundError, MemoryError) as error:
        say(f"Error: {'Out of memory. ' if isinstance(error, MemoryError) else ''}{reword(error)}")
        raise typer.Exit(2) from None
