"""Learning with margins. Names load on first use, so that the command starts quickly."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from maxmargin.cluster.max_margin import MaxMarginClustering
    from maxmargin.core.errors import MaxMarginWarning

__version__ = "0.1.0"

__all__ = [
    "MaxMarginClustering",
    "MaxMarginWarning",
]

_HOMES = {
    "MaxMarginClustering": "cluster.max_margin",
    "MaxMarginWarning": "core.errors",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
