"""`cluster --update`: from a saved model and the options to the model that is fitted again."""

from functools import partial
from typing import Any

import numpy as np

from maxmargin.base.arrays import IntArray
from maxmargin.cli.clustering.limits import LIMITS, LOAD_LIMITS, SIZE_LIMITS, has_limits
from maxmargin.cli.models import option_of
from maxmargin.cli.values import parse_settings
from maxmargin.table.columns import fold
from maxmargin.table.model import TableModel
from maxmargin.table.predictor import Predictor
from maxmargin.table.source import TableBlock, TableSource

_CHANGEABLE = {"outliers", "sample_size", "random_state", "n_jobs", "verbose", "connected"}
_COUNTS = {"n_clusters", "min_clusters", "max_clusters"}


def check_updatable(saved: TableModel, k: str | None) -> int:
    """Return the model's count of clusters, which any -k must allow."""
    if not hasattr(saved.estimator, "warm_start"):
        raise ValueError(
            f"--update takes a model of cluster's default method, and this one is a "
            f"{type(saved.estimator).__name__}."
        )
    count, ends = saved.estimator_.n_clusters_, (k or "auto").split("-")
    if all(map(str.isdecimal, ends)) and not int(ends[0]) <= count <= int(ends[-1]):
        raise ValueError(
            f"An update keeps the model's {count} clusters, so it cannot have -k {k}. For another "
            "count, leave out --update."
        )
    return int(count)


def saved_limits(saved: TableModel, given: dict[str, Any]) -> dict[str, Any]:
    """Return the options on limits that the model was fitted with.

    New limits replace them all. If those bound only sizes, the model's load column is dropped too.
    """
    settings = parse_settings(given["settings"])
    if has_limits(given) or any(name in settings for name in LIMITS):
        has_load_limit = any(given[name] for name in ("balance", *LOAD_LIMITS))
        is_saved = given["load"] == saved.summary_.get("load_column")
        return {"load": None} if is_saved and not has_load_limit else {}
    load = given["load"]
    limits = {name: getattr(saved.estimator, name) for name in LIMITS}
    if balance := saved.summary_.get("balance"):  # Its limits are worked out again.
        limits |= dict.fromkeys(LOAD_LIMITS if load else SIZE_LIMITS)
    if load is None and any(limits[name] is not None for name in LOAD_LIMITS):
        raise ValueError("The model has limits on loads. Name their column with --load.")
    return {"balance": balance} | {
        name: ",".join(map(str, np.ravel(np.array(limit, object))))
        for name, limit in limits.items()
        if limit is not None
    }


def adopt_options(saved: TableModel, asked: TableModel, connected: bool | None) -> TableModel:
    """Give the saved model the settings that an update may change, and refuse any others."""
    used = {fold(plan.name) for plan, _ in saved.encoder_.spans}
    changed = ["ignore"] if any(fold(name) in used for name in asked.ignore) else []
    for name in ("scale", "categorical", "numeric", "text", "weights", "geo"):
        if (value := getattr(asked, name)) and value not in ("auto", getattr(saved, name)):
            changed.append(name.removesuffix("s"))
    defaults, kept = type(asked.estimator)().get_params(), saved.estimator.get_params()
    for name, value in asked.estimator.get_params().items():
        if name in LIMITS or (name in _CHANGEABLE and value != defaults[name]):
            saved.estimator.set_params(**{name: value})
        elif name not in _COUNTS and value not in (defaults[name], kept.get(name)):
            changed.append(name)
    if changed:
        raise ValueError(
            f"An update keeps the model's columns and its kernel, and {option_of(changed[0])} "
            "asks for others. Leave that out, or --update."
        )
    if connected is False:
        saved.estimator.connected = False
    saved.estimator.set_params(n_clusters=saved.estimator_.n_clusters_, warm_start=True)
    return saved


def predict_earlier(saved: TableModel, table: TableSource) -> IntArray:
    """Return each row's cluster under the saved model, before that is fitted again."""
    predict = partial(_predict_block, Predictor.of(saved.encoder_, saved.estimator_))
    return np.concatenate(list(table.map(predict, "Placing the rows")))


def _predict_block(predictor: Predictor, block: TableBlock) -> IntArray:
    return predictor.predict(predictor.encode(block.columns).X)
