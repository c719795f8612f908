"""From the options of `cluster` to an unfitted model."""

from typing import Any

from maxmargin.cli.clustering.limits import (
    parse_count,
    parse_limits,
    parse_outliers,
    parse_sample_size,
)
from maxmargin.cli.clustering.territories import read_depots
from maxmargin.cli.clustering.update import check_updatable, saved_limits
from maxmargin.cli.embedding import check_embed
from maxmargin.cli.models import build_model
from maxmargin.cli.values import parse_weights
from maxmargin.table.depots import Depots
from maxmargin.table.model import TableModel

_METHODS = {
    "maxmargin": "MaxMarginClustering",
    "svrmmc": "SVRMMC",
    "svrmkc": "SVRMKC",
    "svrm3c": "SVRM3C",
}
_BINARY = ("svrmmc", "svrmkc")
_NOT_FOR_SVR = (
    *("load", "balance", "update", "previous", "depots", "connected"),
    *("outliers", "scores", "levels"),
)


def complete_options(given: dict[str, Any], saved: TableModel | None) -> Depots | None:
    """Fill in the count and limits that a saved model or depots imply. Return any depots."""
    if saved:
        given["k"] = str(check_updatable(saved, given["k"]))
        given["load"] = given["load"] or saved.summary_.get("load_column")
    depots = read_depots(given) if given["depots"] else None
    if saved:
        given |= saved_limits(saved, given)
    elif given["k"] is None and given["previous"] is None:
        raise ValueError("Give -k with a number of clusters, or -k auto.")
    else:
        check_embed(given)
    given["k"] = given["k"] or "auto"
    return depots


def check_options(given: dict[str, Any]) -> None:
    """Refuse options that do not go together."""
    k, method, geo = given["k"], given["method"], given["geo"]
    if method != "maxmargin":
        if given["known"] or not k.isdecimal():
            raise ValueError(f"--known, -k auto and a range do not apply to --method {method}.")
        for name in _NOT_FOR_SVR:
            if given[name]:
                raise ValueError(f"--{name} does not apply to --method {method}.")
    if given["known"] and (given["update"] or given["previous"] or given["depots"]):
        raise ValueError(
            "--known numbers the clusters anew, so it cannot be used in an update or with depots."
        )
    if given["depots"] and (given["view"] or given["kernel"]):
        raise ValueError("Depots are places, so --kernel and --view do not apply to them.")
    if given["outliers"] and given["load"] and given["balance"]:
        raise ValueError("With --outliers the load to share out is unknown. Use --max-load.")
    if geo is not None and geo.count(",") != 1:
        raise ValueError(f"--geo takes two columns, such as latitude,longitude, not {geo!r}.")
    if method in _BINARY and k != "2":
        raise ValueError(f"--method {method} finds two clusters. For more, use svrm3c.")


def build_clusterer(given: dict[str, Any]) -> TableModel:
    """Return the unfitted model that the options describe."""
    method, geo = given["method"], given["geo"]
    count = parse_count(given["k"])
    own = {"outliers": parse_outliers(given["outliers"]), **parse_limits(given)}
    own["sample_size"] = parse_sample_size(given["sample_size"])
    own["connected"] = given["connected"] or None
    has_views = method == "maxmargin" and (given["view"] or len(given["kernel"] or []) > 1)
    return build_model(
        "MultipleKernelClustering" if has_views else _METHODS[method],
        given,
        ({} if method in _BINARY else count) | own,
        weights=parse_weights(given["weight"]),
        geo=geo and geo.split(","),
    )
