"""The sheet of a workbook that describes the model."""

from typing import Any

from maxmargin.io.tables.sheet_cells import Styled
from maxmargin.report.cluster_text import label_line, tell_traits, title_of, with_totals
from maxmargin.report.models import Summary
from maxmargin.report.text import tell
from maxmargin.table.encoding.dates import as_dates

_FIGURES = "load", "radius", "radius_km", "stability", "certainty"


def profile_sheet(summary: Summary) -> list[list[Any]]:
    """Return a column for each cluster. For any other model, return the lines of its summary."""
    if not (clusters := summary.get("clusters")):
        lines = ["The model, as it was fitted", *tell(summary)] if summary else []
        return [[line] for line in lines]
    rows: list[list[Any]] = [
        ["Cluster, in the fit", "All rows", *map(title_of, clusters)],
        ["rows", summary["n_rows"], *(c["size"] for c in clusters)],
        ["share", None, *(Styled(c["share"], "share") for c in clusters)],
    ]
    for key in _FIGURES:
        if any(key in c for c in clusters):
            rows.append([key, None, *(c.get(key) for c in clusters)])
    for axis in next((c["centre"] for c in clusters if "centre" in c), ()):
        rows.append([f"centre, {axis}", None, *(c.get("centre", {}).get(axis) for c in clusters)])
    for line in with_totals(summary.get("profile", [])):
        label = label_line(line) + ", median" * (line["measure"] != "share")
        rows.append([label, *(_cell(line, value) for value in [line["all"], *line["clusters"]])])
    return [*rows, ["what sets it apart", None, *map(tell_traits, clusters)]]


def _cell(line: Summary, value: float | None) -> Any:
    if value is not None and line["measure"] == "date":
        return as_dates(value).item()
    return Styled(value, "share") if line["measure"] == "share" else value
