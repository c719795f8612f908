"""The rules that describe some clusters: as plain data, in words and on the page."""

from collections.abc import Iterator
from typing import Any

from maxmargin.report import html
from maxmargin.table.explain.rules import ClusterRules


def describe_rules(found: ClusterRules) -> dict[str, Any]:
    """Give each rule with its figures, which are those of the held-out rows."""
    rules = [
        {"cluster": rule.cluster, "rule": str(rule), "share": rule.share, "accuracy": rule.accuracy}
        for rule in found.rules
    ]
    figures = {"accuracy": found.accuracy, "n_held": found.n_held}
    return figures | {"rules": rules, "sql": found.to_sql(), "text": list(found.lines())}


def tell_rules(summary: dict[str, Any]) -> Iterator[str]:
    """Give the rules by cluster."""
    yield from summary.get("rules", {}).get("text", [])


def tabulate_rules(found: ClusterRules) -> str:
    """Return the page's verdict and table."""
    rows = [
        [
            found.title(rule.cluster),
            str(rule),
            f"{rule.share:.1%}",
            "" if rule.accuracy is None else f"{rule.accuracy:.0%}",
        ]
        for rule in found.rules
    ]
    return html.lines(found.verdicts()) + html.table(["Cluster", "Rule", "Rows", "Right"], rows)
