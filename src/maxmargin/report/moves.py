"""Who moved where in an update: as plain data, in words and on the page."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.report import html
from maxmargin.report.phrases import cluster_name, some

_MOST_KEPT, _MOST_TOLD, _MOST_SHOWN = 1000, 6, 30  # pairs, in the data, the text and the page


def describe_moves(
    before: IntArray, after: IntArray, loads: FloatArray | None, is_given: bool
) -> dict[str, Any]:
    """Count the rows that moved between each pair of clusters.

    `before` was read from a column if `is_given`, and otherwise the earlier model predicted it.
    """
    moved = np.flatnonzero((before >= 0) & (before != after))
    pairs, places, counts = np.unique(
        np.column_stack([before[moved], after[moved]]),
        axis=0,
        return_inverse=True,
        return_counts=True,
    )
    flows = [
        {"from": source, "to": target, "n_rows": count}
        for (source, target), count in zip(pairs.tolist(), counts.tolist(), strict=True)
    ]
    summary: dict[str, Any] = {"is_given": is_given, "n_moved": len(moved)}
    summary |= {"n_placed": int(np.sum(before >= 0)), "n_new": int(np.sum(before < 0))}
    if loads is not None:
        summary["load_share"] = float(loads[moved].sum() / (loads.sum() or 1.0))
        for flow, load in zip(flows, np.bincount(places.ravel(), loads[moved]), strict=True):
            flow["load"] = float(load)
    return summary | {"flows": sorted(flows, key=lambda flow: -flow["n_rows"])[:_MOST_KEPT]}


def _title(summary: dict[str, Any], number: int) -> str:
    return "the outliers" if number < 0 else cluster_name(summary["clusters"][number])


def tell_moves(summary: dict[str, Any]) -> Iterator[str]:
    """Say how many rows changed their cluster, and name the largest moves."""
    if (moves := summary.get("moves")) is None:
        return
    whose = "their previous cluster" if moves["is_given"] else "the earlier model's cluster"
    count, share = moves["n_moved"], moves["n_moved"] / max(moves["n_placed"], 1)
    load = f", with {moves['load_share']:.1%} of the load" if "load_share" in moves else ""
    new = f" {moves['n_new']:,} row(s) had none." if moves["n_new"] else ""
    if count == 0 and not moves["is_given"]:
        yield "The earlier model would place every row as this one does."
        return
    yield f"{count:,} of {moves['n_placed']:,} rows ({share:.1%}) left {whose}{load}.{new}"
    each = [
        f"{flow['n_rows']:,} from {_title(summary, flow['from'])} to {_title(summary, flow['to'])}"
        for flow in moves["flows"]
    ]
    if each:
        yield f"Moved: {some(each, _MOST_TOLD)}."


def tabulate_moves(summary: dict[str, Any]) -> str:
    """Return the page's table of the largest moves."""
    flows, has_load = summary["moves"]["flows"][:_MOST_SHOWN], "load_share" in summary["moves"]
    rows = [
        [_title(summary, flow["from"]), _title(summary, flow["to"]), f"{flow['n_rows']:,}"]
        + ([f"{flow['load']:,.10g}"] if has_load else [])
        for flow in flows
    ]
    table = html.table(["From", "To", "Rows", *["Load"] * has_load], rows) if rows else ""
    return html.lines([next(tell_moves(summary))]) + table
