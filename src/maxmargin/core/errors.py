"""The library's warning."""

import sys
import warnings
from pathlib import Path
from types import FrameType

_PACKAGE = str(Path(__file__).parent.parent)


class MaxMarginWarning(UserWarning):
    """A fit gave a result, but the result is degenerate or is not all that was asked for."""


def warn(message: str) -> None:
    """Issue a `MaxMarginWarning` that points at the first caller outside this package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, MaxMarginWarning, stacklevel=level)
