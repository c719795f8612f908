"""The library's warning and errors."""

import inspect
import warnings
from copy import copy
from enum import Enum
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = str(Path(__file__).parent.parent)


class MaxMarginWarning(UserWarning):
    """A fit gave a result, but the result is degenerate or is not all that was asked for."""


class InputError(ValueError):
    """Bad input that a setting can settle.

    The message ends in the remedy's value, which speaks to a Python user. The command replaces
    that ending with one that names its own option.
    """

    def __init__(self, problem: str, remedy: Enum | None = None) -> None:
        super().__init__(_with_remedy(problem, remedy))
        self.remedy = remedy


class CellError(InputError):
    """An error about one cell. `row` counts from 0, and `column` is a name or else a position."""

    def __init__(
        self, problem: str, remedy: Enum | None = None, column: str | int = 0, row: int = 0
    ) -> None:
        super().__init__(problem, remedy)
        self.column, self.row = column, row


def located(error: Exception, place: str, first_row: int = 0) -> ValueError:
    """Return the error with a place before its message, and any row counted from `first_row`."""
    moved = copy(error) if isinstance(error, InputError) else ValueError()
    moved.args = (f"{place}{error}",)
    if isinstance(moved, CellError):
        moved.row += first_row
    return moved


class RowsWarning(MaxMarginWarning):
    """A warning about some `rows`, which count from 0."""

    def __init__(self, problem: str, rows: Any) -> None:
        super().__init__(problem, rows)
        self.problem, self.rows = problem, rows

    def counted_from(self, first: int) -> str:
        """Return the message, in which the first row has this number."""
        listed = ", ".join(str(first + row) for row in self.rows[:20])
        more = f" and {len(self.rows) - 20:,} more" * (len(self.rows) > 20)
        return f"{self.problem} {listed}{more}, counted from {first}."

    def __str__(self) -> str:
        return self.counted_from(0)


def _with_remedy(problem: str, remedy: Enum | None) -> str:
    return problem if remedy is None else f"{problem} {remedy.value}"


def warn(message: str, remedy: Enum | None = None) -> None:
    """Issue a `MaxMarginWarning` that points at the first caller outside this package."""
    warning = MaxMarginWarning(_with_remedy(message, remedy))
    vars(warning)["remedy"] = remedy  # as an `InputError` has it
    _issue(warning)


def _issue(warning: Warning) -> None:
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(warning, stacklevel=level)


def warn_of_rows(problem: str, rows: Any) -> None:
    """Warn, and list the first of some rows by their positions. The warning has them all."""
    _issue(RowsWarning(problem, rows))


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say in one line what to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}. Install maxmargin's {extra!r} extra: "
            f'pip install ".[{extra}]" in its folder.'
        ) from None
