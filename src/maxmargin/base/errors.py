"""The library's warning, and the error for a missing extra."""

import inspect
import warnings
from importlib import import_module
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = str(Path(__file__).parent.parent)


class MaxMarginWarning(UserWarning):
    """A fit gave a result, but the result is degenerate or is not all that was asked for."""


def warn(message: str) -> None:
    """Issue a `MaxMarginWarning` that points at the first caller outside this package."""
    frame: FrameType | None = inspect.currentframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MaxMarginWarning, stacklevel=level)


def require(module: str, extra: str) -> Any:
    """Import an optional dependency, or say in one line what to install."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {error.name}. Install maxmargin's {extra!r} extra: "
            f'pip install ".[{extra}]" in its folder.'
        ) from None
