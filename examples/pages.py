"""Run the code and the commands on a page of the manual, in order, in the current folder."""

import io
import re
import shlex
from collections.abc import Iterator
from contextlib import redirect_stdout
from typing import Any

from typer.testing import CliRunner

from maxmargin.cli import app

# An example, and the block of text right below it, which shows its output.
EXAMPLE = re.compile(
    r"(?ms)^```(?P<language>python|sh)\n(?P<code>.*?)^```\n(\n```text\n(?P<shown>.*?)^```\n)?"
)


def run_examples(text: str) -> Iterator[tuple[re.Match[str], str]]:
    """Yield each example with what it printed. Of a shell's lines, only maxmargin's are run."""
    names: dict[str, Any] = {}
    for example in EXAMPLE.finditer(text):
        with redirect_stdout(io.StringIO()) as printed:
            if example["language"] == "python":
                exec(example["code"], names)
            else:
                for command in re.findall(r"(?m)^maxmargin (.*)", example["code"]):
                    print(_run_command(command), end="")
        yield example, printed.getvalue()


def _run_command(command: str) -> str:
    result = CliRunner().invoke(app, shlex.split(command, comments=True), catch_exceptions=False)
    if result.exit_code:
        raise RuntimeError(f"maxmargin {command} failed: {result.output}")
    return re.sub(r"(?m)^[\w -]+\.\.\.\n", "", result.output)  # A terminal erases the progress.


def with_fresh_output(text: str) -> str:
    """Return the page with what its examples print today."""
    for example, printed in reversed(list(run_examples(text))):
        if example["shown"] is not None:
            text = text[: example.start("shown")] + printed + text[example.end("shown") :]
    return text
