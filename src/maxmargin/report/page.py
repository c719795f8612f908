"""The reports on a table's clusters and predictions."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from maxmargin import plot
from maxmargin.plot.territories import territory_map
from maxmargin.report import html, text
from maxmargin.table.columns import as_text
from maxmargin.table.model import TableModel
from maxmargin.table.results.clustering import Clustering
from maxmargin.table.results.evaluation import Outcomes
from maxmargin.table.results.territories import Territories


def cluster_page(
    title: str,
    summary: dict[str, Any],
    found: Clustering,
    places: Territories | None,
) -> str:
    """Report on the clusters of the training rows, or of a sample of them."""
    model, labels = found.model, found.labels
    is_sample = len(labels) < summary["n_rows"]
    clusters = summary["clusters"]
    headings, *cells = text.tell_groups(clusters)
    headings = ["Cluster", "Rows", "Share", *map(str.capitalize, headings)]
    table = [
        [c["cluster"], f"{c['size']:,}", f"{c['share']:.1%}", *own]
        for c, own in zip(clusters, cells, strict=True)
    ]
    if places is not None and len(places.names) == 2:
        picture = html.figure(partial(territory_map, places, labels), "The groups, where they lie.")
    else:
        picture = html.figure(
            partial(plot.cluster_map, found.X, labels),
            "The rows, on the flat map that best separates the clusters. Clusters that overlap "
            "here may still be apart in other directions.",
        )
    if model.encoder_.coordinates and model.encoder_.n_features == 3:  # The map says all.
        sections = {"Clusters": picture + html.table(headings, table)}
    else:
        table = [[*own, text.tell_traits(c)] for c, own in zip(clusters, table, strict=True)]
        sections = {
            "Clusters": picture
            + html.figure(partial(plot.cluster_sizes, labels), "The size of each cluster."),
            "What sets each cluster apart": html.table(
                [*headings, "Its mean vs the other rows'"], table
            )
            + html.figure(
                partial(plot.cluster_traits, found.X, labels, model.feature_names_),
                "Red is above the other rows, and blue below.",
            ),
        }
    sections["Clusters"] += html.lines(text.tell_trust(summary))
    if len(clusters) > 1:
        sections["The least certain rows"] = _least_certain(found)
    if is_sample:
        note = (
            f"The figures, the means and the row numbers are of a sample of {len(labels):,} rows."
        )
        sections["Clusters"] = html.lines([note]) + sections["Clusters"]
    return _page(title, summary, sections)


def _least_certain(found: Clustering) -> str:
    labels, columns = found.labels, found.columns
    scores, every = found.model.estimator_.decision_function(found.X), np.arange(len(columns))
    own = scores[every, labels]
    scores[every, labels] = -np.inf
    chosen = found.members[
        np.argsort((own - scores.max(axis=1))[found.members], kind="stable")[:10]
    ]
    shown = columns.cells.select(range(min(len(columns.names), 12))).take(chosen)
    cells = [[cell[:60] for cell in as_text(column).fill_null("").to_pylist()] for column in shown]
    body = zip(chosen + 1, labels[chosen], scores[chosen].argmax(axis=1), *cells, strict=True)
    return html.table(["Row", "Cluster", "Nearly in", *shown.column_names], body)


def prediction_page(
    title: str,
    summary: dict[str, Any],
    model: TableModel,
    outcomes: Outcomes | None,
) -> str:
    """Report on a classifier or regressor, with its predictions for some rows if there are any."""
    estimator, sections = model.estimator_, {}
    if outcomes is not None:
        truth, predicted = outcomes.truth, outcomes.predicted
        if is_classifier(estimator):
            figures = html.figure(
                partial(plot.confusion_matrix, truth, predicted, sample_weight=outcomes.counts),
                "Rows on the diagonal are correct.",
            )
        else:
            figures = html.figure(
                partial(plot.regression_fit, truth, predicted),
                "A perfect fit would lie on the line.",
            )
            figures += html.figure(
                partial(plot.residuals, truth, predicted),
                "A pattern here is something that the model missed.",
            )
        sections["How well it predicts"] = html.lines(text.tell_scores(summary)) + figures
    if is_classifier(estimator):
        bounds = html.lines(text.tell_bounds(summary)) or html.lines(
            ["For a guarantee of each class's accuracy, evaluate on new rows."]
        )
        if hasattr(estimator, "tradeoff_curve"):
            bounds += html.figure(
                partial(plot.tradeoff_curve, estimator, estimator.classes_[:2]),
                "More for one class means less for the other. These are estimates.",
            )
        sections["What it can promise"] = bounds
    if hasattr(estimator, "coef_"):
        sections["What it relies on"] = html.figure(
            partial(plot.weights, model), "The largest weights, on the scaled columns."
        )
    return _page(title, summary, sections)


def _page(title: str, summary: dict[str, Any], sections: dict[str, str]) -> str:
    told = (text.tell_model, text.tell_columns, text.tell_evidence)
    sections["Data and model"] = html.lines(line for tell in told for line in tell(summary))
    return html.page(title, summary["warnings"], sections)
