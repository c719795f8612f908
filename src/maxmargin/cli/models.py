"""From a command's options to an unfitted model."""

from typing import Any

import maxmargin
from maxmargin.cli.values import parse_settings
from maxmargin.table.model import TableModel

# The options whose parameter has another name.
_OPTIONS = {"C": "--cost", "n_clusters": "-k", "n_landmarks": "--landmarks", "views": "--view"}
_OPTIONS |= {"min_clusters": "-k", "max_clusters": "-k"}
_OPTIONS |= {"pos_label": "--positive", "n_jobs": "--jobs", "kernels": "--kernel"}


def build_model(kind: str, given: dict[str, Any], own: dict[str, Any], **table: Any) -> TableModel:
    """Make a `TableModel` from the shared options, and a command's `own` parameters."""
    estimator = getattr(maxmargin, kind)(random_state=given["seed"])
    known = estimator.get_params()
    kernels = given["kernel"] or []
    if len(kernels) > 1 and "views" not in known:
        raise ValueError(f"--method {given['method']} takes one --kernel.")
    kernel = kernels[0] if len(kernels) == 1 else kernels
    parameters = own | {
        "kernels" if "kernels" in known else "kernel": kernel,
        "views": given["view"] and [view.split(",") for view in given["view"]],
        "gamma": given["gamma"],
        "n_landmarks": given["landmarks"],
        "C": given["cost"],
        "n_jobs": given["jobs"],
    }
    parameters = {name: value for name, value in parameters.items() if value not in (None, [])}
    for name in parameters.keys() - known.keys():
        raise ValueError(f"{option_of(name)} does not apply to --method {given['method']}.")
    for name, value in parse_settings(given["settings"]).items():
        if name not in known:
            raise ValueError(
                f"--set takes NAME=VALUE, and {kind} has no {name!r}. It has {', '.join(known)}."
            )
        # --set overrules a value that only followed from another option, such as --lags.
        is_derived = given.get(name, True) is None
        if parameters.get(name, value) != value and not is_derived:
            raise ValueError(f"{option_of(name)} and --set {name} differ. Give only one of them.")
        parameters[name] = value
    columns: dict[str, Any] = {
        name: given[name] or () for name in ("ignore", "categorical", "numeric", "text")
    }
    columns["embed"] = given["embed"]
    return TableModel(estimator.set_params(**parameters), scale=given["scale"], **columns, **table)


def option_of(parameter: str) -> str:
    """Return the option that sets a parameter."""
    return _OPTIONS.get(parameter, f"--{parameter.replace('_', '-')}")
