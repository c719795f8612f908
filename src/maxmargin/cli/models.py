"""From a command's options to an unfitted model."""

import ast
from typing import TYPE_CHECKING, Any

import maxmargin

if TYPE_CHECKING:
    from maxmargin.table.model import TableModel

# The options whose parameter has another name.
_OPTIONS = {"C": "--cost", "n_clusters": "-k", "n_landmarks": "--landmarks", "views": "--view"}
_OPTIONS |= {"pos_label": "--positive", "n_jobs": "--jobs"}


def build_model(
    kind: str, given: dict[str, Any], own: dict[str, Any], **table: Any
) -> "TableModel":
    """Make a `TableModel` from the shared options, and a command's `own` parameters."""
    estimator = getattr(maxmargin, kind)(random_state=given["seed"])
    known = estimator.get_params()
    kernels = given["kernel"]
    if kernels and len(kernels) > 1 and "views" not in known:
        raise ValueError(f"--method {given['method']} takes one --kernel.")
    parameters = own | {
        "kernels" if "kernels" in known else "kernel": kernels
        and (kernels[0] if len(kernels) == 1 else kernels),
        "views": given["view"] and [view.split(",") for view in given["view"]],
        "gamma": given["gamma"],
        "n_landmarks": given["landmarks"],
        "C": given["cost"],
        "n_jobs": given["jobs"],
    }
    parameters = {name: value for name, value in parameters.items() if value not in (None, [])}
    for name in parameters.keys() - known.keys():
        option = _OPTIONS.get(name, f"--{name.replace('_', '-')}")
        raise ValueError(f"{option} does not apply to --method {given['method']}.")
    for setting in given["settings"] or []:
        name, equals, text = setting.partition("=")
        if not equals or name not in known:
            raise ValueError(
                f"--set takes NAME=VALUE, not {setting!r}. {kind} has {', '.join(known)}."
            )
        parameters[name] = _parse_value(text)
    columns: dict[str, Any] = {
        name: given[name] or () for name in ("ignore", "categorical", "numeric")
    }
    from maxmargin.table.model import TableModel

    return TableModel(estimator.set_params(**parameters), scale=given["scale"], **columns, **table)


def _parse_value(text: str) -> Any:
    try:
        return float(text) if text == "inf" else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False}.get(text, text)
