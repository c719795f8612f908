"""The report on a table's clusters."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import numpy as np

from maxmargin import plot
from maxmargin.base.arrays import IntArray
from maxmargin.cluster.typical.members import find_rivals
from maxmargin.plot.territories import territory_map
from maxmargin.report import cluster_text, html
from maxmargin.report.models import Summary
from maxmargin.report.moves import tabulate_moves
from maxmargin.report.rules import tabulate_rules
from maxmargin.report.text import tell_method
from maxmargin.table.columns import Columns, as_text, fold
from maxmargin.table.explain.rules import find_rules
from maxmargin.table.results.clustering import Clustering
from maxmargin.table.results.territories import Territories

_CLUSTERS_ABREAST = 10  # in one table of the profile, which must fit on paper
_MOST_LINES, _MOST_SHOWN_COLUMNS, _MOST_CHARACTERS = 40, 8, 160
_MOST_EXPLAINED = 30  # clusters
_TYPICAL_ROWS, _JUDGED_ROWS, _MOST_MOVED = 3, 20_000, 50


def cluster_page(
    title: str,
    summary: Summary,
    found: Clustering,
    places: Territories | None,
    before: IntArray | None = None,
) -> str:
    """Report on the clusters of the training rows, or of a sample of them.

    `before` has the earlier clusters of all the rows, in an update.
    """
    encoder, clusters = found.model.encoder_, summary["clusters"]
    is_only_places = bool(encoder.coordinates) and encoder.n_features == 3
    notes = list(cluster_text.tell_trust(summary))
    if len(found.labels) < found.n_rows:
        notes.append(f"All but the sizes are of a sample of {len(found.labels):,} rows.")
    picture = _picture(found, places, list(map(cluster_text.title_of, clusters)))
    overview = _overview(clusters, has_traits=not is_only_places)
    sections = {"Clusters": picture + overview + html.lines(notes)}
    if "moves" in summary:
        sections["Who moved where"] = tabulate_moves(summary) + _moved_rows(summary, found, before)
    if len(summary.get("levels", [])) > 1:
        sections["Coarser and finer clusters"] = _levels(summary, found)
    if summary["profile"]:
        sections["Profile"] = _profile(summary)
    if 1 < found.k <= _MOST_EXPLAINED and not is_only_places:
        with suppress(ValueError):  # The rows are too few, or are only vectors.
            sections["Rules"] = tabulate_rules(
                find_rules(found.model, found.columns, found.labels, None, 0)
            )
    if not is_only_places:
        typical = [own[: _TYPICAL_ROWS if found.k <= 20 else 1] for own in found.typical_rows()]
        sections["Typical rows"] = _rows(summary, found, np.concatenate(typical))
    if found.k > 1:
        sections["The least certain rows"] = _rows(summary, found, *_least_certain(found))
    sections["Data and model"] = html.lines(tell_method(summary))
    return html.page(title, summary["warnings"], sections)


def _overview(clusters: list[Summary], has_traits: bool) -> str:
    headings, *cells = cluster_text.optional_columns(clusters)
    rows = [
        [
            cluster_text.title_of(c),
            f"{c['size']:,}",
            f"{c['share']:.1%}",
            *own,
            *[cluster_text.tell_traits(c)] * has_traits,
        ]
        for c, own in zip(clusters, cells, strict=True)
    ]
    about = "What sets it apart" + cluster_text.traits_note(clusters)
    return html.table(
        ["Cluster", "Rows", "Share", *map(str.capitalize, headings), *[about] * has_traits], rows
    )


def _picture(found: Clustering, places: Territories | None, titles: list[str]) -> str:
    if places is not None and len(places.names) == 2:
        loads, spans = found.fitted.guidance.get("load"), np.ptp(places.on_map(places.rows), axis=0)
        caption = f"The groups, each with its {'rows' if loads is None else 'load'}."
        caption += " Stars are depots." * places.has_depots
        height = float(np.clip(14 * spans[1] / (spans[0] or 1.0), 4, 10))
        return html.figure(
            partial(territory_map, places, titles, loads), caption, is_wide=True, height=height
        )
    named = np.array([*titles, "-1"])[found.labels] if found.k <= 10 else found.labels
    return html.figure(
        partial(plot.cluster_map, found.X, named),
        "A flat map of the rows. Near points are alike, but long distances and sizes mean little.",
    ) + html.figure(partial(plot.cluster_sizes, named), "The size of each cluster.")


def _levels(summary: Summary, found: Clustering) -> str:
    caption = "Each block is a cluster, and divides into those below it. Lines mark the levels."
    figure = html.figure(partial(plot.hierarchy, found.model), caption, is_wide=True)
    return figure + html.lines(cluster_text.tell_levels(summary))


def _telling_lines(summary: Summary) -> list[Summary]:
    """Return the profile's lines, those in which the clusters differ most first."""
    shares = np.array([c["share"] for c in summary["clusters"]])
    return sorted(summary["profile"], key=lambda line: -shares @ np.square(line["contrasts"]))


def _profile(summary: Summary) -> str:
    clusters, telling = summary["clusters"], _telling_lines(summary)[:_MOST_LINES]
    lines = [line for line in summary["profile"] if line in telling]
    note = "Numbers are medians, and categories are shares. Red is above the rest, and blue below."
    if len(lines) < len(summary["profile"]):
        note += f" These are the {len(lines)} lines in which the clusters differ most."
    tables = []
    for start in range(0, len(clusters), _CLUSTERS_ABREAST):
        some = range(start, min(start + _CLUSTERS_ABREAST, len(clusters)))
        rows = [_profile_row(line, some) for line in cluster_text.with_totals(lines)]
        titles = [cluster_text.title_of(clusters[c]) for c in some]
        tables.append(html.table(["Cluster", *titles, "All"], rows, of_figures=True))
    return html.lines([note]) + "".join(tables)


def _profile_row(line: Summary, clusters: range) -> list[object]:
    tell = partial(cluster_text.tell_value, line)
    cells = [html.Shaded(tell(line["clusters"][c]), line["contrasts"][c]) for c in clusters]
    return [cluster_text.label_line(line), *cells, tell(line["all"])]


def _moved_rows(summary: Summary, found: Clustering, before: IntArray | None) -> str:
    """List the first rows that went from one cluster to another."""
    assert before is not None
    before = before if found.columns.positions is None else before[found.columns.positions]
    rows = np.flatnonzero((before >= 0) & (found.labels >= 0) & (before != found.labels))
    if len(rows) == 0:
        return ""
    note = html.lines([f"The first {_MOST_MOVED} that moved:"] * (len(rows) > _MOST_MOVED))
    return note + _rows(summary, found, rows[:_MOST_MOVED], before[rows[:_MOST_MOVED]], "Was in")


def _least_certain(found: Clustering) -> tuple[IntArray, IntArray]:
    """Return the ten rows with the least margin, and the second best cluster of each."""
    rows = found.members[:: 1 + len(found.members) // _JUDGED_ROWS]
    scores = found.model.estimator_.decision_function(found.X[rows])
    rivals, margins = find_rivals(scores, found.labels[rows])
    chosen = np.argsort(margins, kind="stable")[:10]
    return rows[chosen], rivals[chosen]


def _rows(
    summary: Summary,
    found: Clustering,
    rows: IntArray,
    others: IntArray | None = None,
    heading: str = "Nearly in",
) -> str:
    """Tabulate some rows as they were typed, with their numbers in the whole table."""
    titles, columns = np.array(list(map(cluster_text.title_of, summary["clusters"]))), found.columns
    numbers = 1 + (rows if columns.positions is None else columns.positions[rows])
    shown = columns.cells.select(_columns_to_show(summary, columns)).take(rows)
    cells = [list(map(_shorten, as_text(column).fill_null("").to_pylist())) for column in shown]
    first = {"Cluster": titles[found.labels[rows]]}
    if others is not None:
        first[heading] = titles[others]
    return html.table(
        [*first, "Row", *shown.column_names], zip(*first.values(), numbers, *cells, strict=True)
    )


def _columns_to_show(summary: Summary, table: Columns) -> Sequence[int]:
    """Return an identifier, any texts and the most telling columns, in the table's order."""
    columns, telling = summary["columns"], [line["column"] for line in _telling_lines(summary)]
    identifiers = [c["name"] for c in columns if c["kind"] == "identifier"][:1]
    texts = [c["name"] for c in columns if c["kind"] in ("text", "embedded", "description")]
    rest = [c["name"] for c in columns[:_MOST_SHOWN_COLUMNS] if c["kind"] != "vector"]
    wanted = list(dict.fromkeys([*identifiers, *texts, *telling, *rest]))[:_MOST_SHOWN_COLUMNS]
    folded = set(map(fold, wanted))  # The table of an update may have other columns.
    return [index for index, name in enumerate(table.names) if fold(name) in folded]


def _shorten(cell: str) -> str:
    return cell if len(cell) <= _MOST_CHARACTERS else cell[: _MOST_CHARACTERS - 1] + "…"
