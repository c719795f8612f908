"""What commands say on standard error, and how they end."""

import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import typer


def say(text: str = "") -> None:
    """Print one line, with any control character from a user's file spelled out."""
    print("".join(c if c.isprintable() else repr(c)[1:-1] for c in text), file=sys.stderr)


@contextmanager
def reporting() -> Iterator[None]:
    """Show warnings as plain lines, and bad input as one message with exit status 2."""

    def show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
        say(f"Warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.showwarning = show_warning
            yield
    except BrokenPipeError:
        # The reader has what it wants. Python would complain at its last flush.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit from None
    except OSError as error:
        say(f"Error: {error.filename or 'output'}: {error.strerror or error}.")
        raise typer.Exit(2) from None
    except ValueError as error:
        say(f"Error: {error}")
        raise typer.Exit(2) from None
