"""Read the text of an option: a share, a size, or NAME=VALUE."""

import ast
from typing import Any


def parse_size(text: str) -> float:
    """Read a count (50) as an int, and a share (0.1 or 10%) as a float."""
    if text.endswith("%"):
        return float(text[:-1]) / 100
    return float(text) if "." in text else int(text)


def parse_share(text: str, rule: str, most: float = 1.0) -> float:
    """Read 5% or 0.05, or refuse with the rule. A bare 1 is refused, as it may mean 1% or all."""
    try:
        share = parse_size(text.strip())
    except ValueError:
        share = -1.0
    if not 0 <= share <= most or (share == 1 and "%" not in text):
        raise ValueError(f"{rule}, not {text!r}.")
    return share


def parse_coverage(text: str) -> float:
    """Read --coverage."""
    return parse_share(text, "--coverage must be a share such as 90% or 0.9")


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
