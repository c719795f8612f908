"""From a command's options to an unfitted model."""

import ast
from typing import TYPE_CHECKING, Any

import maxmargin

if TYPE_CHECKING:
    from maxmargin.table.model import TableModel

# The options whose parameter has another name.
_OPTIONS = {"C": "--cost", "n_clusters": "-k", "n_landmarks": "--landmarks", "views": "--view"}
_OPTIONS |= {"min_clusters": "-k", "max_clusters": "-k"}
_OPTIONS |= {"pos_label": "--positive", "n_jobs": "--jobs", "kernels": "--kernel"}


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
        raise ValueError(f"{option_of(name)} does not apply to --method {given['method']}.")
    for name, value in parse_settings(given["settings"]).items():
        if name not in known:
            raise ValueError(
                f"--set takes NAME=VALUE, and {kind} has no {name!r}. It has {', '.join(known)}."
            )
        is_derived = given.get(name, True) is None
        if parameters.get(name, value) != value and not is_derived:
            raise ValueError(f"{option_of(name)} and --set {name} differ. Give only one of them.")
        parameters[name] = value
    columns: dict[str, Any] = {
        name: given[name] or () for name in ("ignore", "categorical", "numeric", "text")
    }
    columns["embed"] = given["embed"]
    from maxmargin.table.model import TableModel

    return TableModel(estimator.set_params(**parameters), scale=given["scale"], **columns, **table)


def option_of(parameter: str) -> str:
    """Return the option that sets a parameter."""
    return _OPTIONS.get(parameter, f"--{parameter.replace('_', '-')}")


def parse_settings(texts: list[str] | None) -> dict[str, Any]:
    """Read --set."""
    pairs = parse_pairs(texts or [], "--set takes NAME=VALUE")
    return {name: _parse_value(text) for name, text in pairs.items()}


def parse_pairs(texts: list[str], rule: str, *, at_last: bool = False) -> dict[str, str]:
    """Read some NAME=VALUE, or refuse with the rule. With `at_last`, the name may hold a =."""
    pairs = [text.rpartition("=") if at_last else text.partition("=") for text in texts]
    values = dict[str, str]()
    for text, (name, equals, value) in zip(texts, pairs, strict=True):
        if not (equals and name.strip()):
            raise ValueError(f"{rule}, not {text!r}.")
        if values.setdefault(name.strip(), value.strip()) != value.strip():
            raise ValueError(f"{name.strip()!r} is given twice, with different values. Give one.")
    return values


def parse_weights(texts: list[str] | None) -> dict[str, Any] | None:
    """Read --weight. The model checks the numbers."""
    pairs = parse_pairs(texts or [], "--weight takes COLUMN=W, such as income=2", at_last=True)
    return {name: _parse_value(text) for name, text in pairs.items()} or None


def _parse_value(text: str) -> Any:
    try:
        return float(text) if text == "inf" else ast.literal_eval(text)
    except (ValueError, SyntaxError):
        return {"true": True, "false": False}.get(text, text)
