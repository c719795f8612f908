"""Lists, numbers and tables for people to read."""

import math
from collections.abc import Iterator, Sequence
from typing import Any


def some(names: list[str], most: int = 10, total: int | None = None) -> str:
    """Join the first names, and count the rest. `total` is their count, if some are not given."""
    n_more = (total or len(names)) - most
    return ", ".join(names[:most]) + (f" and {n_more:,} more" if n_more > 0 else "")


def cluster_name(cluster: dict[str, Any]) -> str:
    """Return a cluster's name, or else its number."""
    return str(cluster["known_as"] or cluster["cluster"])


def number(value: float) -> str:
    """Return three significant digits or all the whole ones, with no exponent unless it is tiny."""
    if value == 0 or abs(value) < 1e-4 or abs(value) >= 1e15:
        return f"{value:.3g}"
    if value == round(value) and 1900 <= value <= 2100:  # It may be a year.
        return f"{value:.0f}"
    text = f"{value:,.{max(2 - math.floor(math.log10(abs(value))), 0)}f}"
    return text.rstrip("0").rstrip(".") if "." in text else text


def align(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """Yield a table's lines, with the first column to the left and the others to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        yield f"  {name:{first}}" + "".join(
            f"  {c:>{w}}" for c, w in zip(cells, widths, strict=True)
        )
