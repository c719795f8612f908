"""The options of `cluster` that make territories: --connected and --depots."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from maxmargin.base.errors import located, warn
from maxmargin.cli.clustering.limits import has_limits
from maxmargin.cli.remedies import word_note
from maxmargin.cli.values import parse_settings
from maxmargin.io.tables.layout import ReadOptions
from maxmargin.io.tables.opening import open_table
from maxmargin.rows.partitions import Threads
from maxmargin.table.depots import Depots
from maxmargin.table.model import TableModel
from maxmargin.table.source import TableSource

# With any of these options, the rows are compared by more than their places.
_NOT_ONLY_PLACES = "numeric", "categorical", "text", "vectors", "kernel", "view"


def read_depots(given: dict[str, Any]) -> Depots:
    """Read --depots, and put the count and any capacities among the options."""
    with TemporaryDirectory(prefix="maxmargin-", ignore_cleanup_errors=True) as scratch:
        columns = open_table(given["depots"], ReadOptions(), Threads(), Path(scratch), False).head
    for note in (note for note in columns.notes if note.is_warning):
        warn(f"{given['depots'].name}: {word_note(note)}")
    try:
        depots = Depots.read(columns, [*(given["geo"] or "").split(","), "x", "y"])
    except ValueError as error:
        raise located(error, f"{given['depots'].name}: ", 0) from None
    if given["k"] not in (None, "auto", str(len(depots.names))):
        raise ValueError(
            f"There are {len(depots.names)} depots, so there cannot be {given['k']} groups."
        )
    given["k"] = str(len(depots.names))
    if (capacities := depots.capacities) is not None:
        name = "max_load" if given["load"] else "max_size"
        if given[name] or given["balance"]:
            raise ValueError(
                f"The depots' capacities set --{name.replace('_', '-')}. Give one or the other."
            )
        if given["load"]:
            given[name] = ",".join(map(repr, capacities.tolist()))
        else:  # A size of 1.0 is all the rows.
            given[name] = ",".join("1.0" if np.isinf(c) else str(int(c)) for c in capacities)
    return depots


def choose_connected(
    given: dict[str, Any], model: TableModel, table: TableSource, notes: list[str]
) -> None:
    """Connect the groups of places that have limits, unless an option says otherwise."""
    settings = parse_settings(given["settings"])
    if given["connected"] is not None or given["update"] or "connected" in settings:
        return
    if any(given[name] for name in _NOT_ONLY_PLACES) or {"kernel", "metric"} & set(settings):
        return
    if given["geo"] and given["method"] == "maxmargin" and has_limits(given):
        model.estimator.set_params(connected=table.is_whole)
        if not table.is_whole:
            notes.append("The table is streamed, so a group may lie in pieces (see --connected).")
