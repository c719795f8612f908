"""From the options on counts, sizes, loads and shares to a clusterer's parameters."""

from collections.abc import Callable
from typing import Any

from maxmargin.cli.values import parse_settings, parse_share, parse_size

SIZE_LIMITS, LOAD_LIMITS = ("min_size", "max_size"), ("min_load", "max_load")
LIMITS = SIZE_LIMITS + LOAD_LIMITS  # Each is an option, and a parameter of the same name.
SIZE_FORMS = "a count (50), a share (0.1 or 10%), or one for each cluster (50,100,100)."
LOAD_FORMS = "a number in the load's own units (720), or one for each cluster (720,500,500)."


def parse_count(text: str) -> dict[str, Any]:
    """Return the parameters that -k stands for."""
    least, dash, most = text.partition("-")
    if text == "auto" or text.isdecimal():
        return {"n_clusters": text if text == "auto" else int(text)}
    if not (dash and least.isdecimal() and most.isdecimal()):
        raise ValueError(f"-k must be a whole number, auto or a range such as 3-8, not {text!r}.")
    if not 1 <= int(least) < int(most):
        raise ValueError(
            f"-k {text} is no range. Give a count from 1 and a higher one, such as 3-8."
        )
    return {"n_clusters": "auto", "min_clusters": int(least), "max_clusters": int(most)}


def has_limits(given: dict[str, Any]) -> bool:
    """Say whether the options bound the clusters' sizes or loads."""
    return any(given[name] for name in ("balance", *LIMITS))


def is_constrained(given: dict[str, Any]) -> bool:
    """Say whether the options set limits, fix the centres or ask for connected groups."""
    return bool(has_limits(given) or given["depots"] or given["connected"])


def parse_limits(given: dict[str, Any]) -> dict[str, Any]:
    """Return the four limits, after checking that the options go together."""
    limits = {name: _parse(given[name], parse_size, "size", SIZE_FORMS) for name in SIZE_LIMITS}
    limits |= {name: _parse(given[name], float, "load", LOAD_FORMS) for name in LOAD_LIMITS}
    has_load_limit = any(limits[name] is not None for name in LOAD_LIMITS)
    if has_load_limit and given["load"] is None:
        raise ValueError(
            "--min-load and --max-load need --load COLUMN, which gives each row's load."
        )
    if given["balance"] is None:
        if given["load"] is not None and not has_load_limit:
            raise ValueError("--load needs a limit. Add --max-load, --min-load or --balance.")
        return limits
    what = "size" if given["load"] is None else "load"
    named = {name for name, limit in limits.items() if limit is not None}
    if {f"min_{what}", f"max_{what}"} & {*named, *parse_settings(given["settings"])}:
        raise ValueError(f"--balance sets --min-{what} and --max-{what}. Give one or the other.")
    if not (given["k"].isdecimal() or given["previous"]):
        raise ValueError(
            f"--balance needs a number of clusters to share among, not -k {given['k']}."
        )
    _parse_balance(given["balance"])
    return limits


def balanced_limits(text: str, k: int, total_load: float | None) -> dict[str, float]:
    """Return the limits that keep each of k clusters within `text` of an equal share."""
    low, high = ((1 + sign * _parse_balance(text)) / max(k, 1) for sign in (-1, 1))
    if total_load is None:
        return {"min_size": low, "max_size": min(high, 1.0)}
    return {"min_load": low * total_load, "max_load": high * total_load}


def parse_outliers(text: str | None) -> float | str | None:
    """Return "auto" or a share."""
    if text is None or text == "auto":
        return text
    return parse_share(text, "--outliers must be auto or a share below 100%, such as 5%", 1 - 1e-9)


def parse_sample_size(text: str | None) -> int | str | None:
    """Return "all", "auto" or a count."""
    if text not in (None, "all", "auto") and not str(text).isdecimal():
        raise ValueError(f"--sample-size must be a count of rows or all, not {text!r}.")
    return int(text) if text and text.isdecimal() else text


def _parse_balance(text: str) -> float:
    return parse_share(text, "--balance must be a share such as 5% or 0.05")


def _parse(
    text: str | None, read: Callable[[str], float], what: str, form: str
) -> float | list[float] | None:
    if text is None:
        return None
    try:
        values = [read(part.strip()) for part in text.split(",")]
    except ValueError:
        raise ValueError(f"{text!r} is not a {what}. Give {form}") from None
    return values[0] if len(values) == 1 else values
