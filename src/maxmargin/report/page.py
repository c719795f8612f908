"""The report: one HTML page with its figures inside, and no script."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from maxmargin import plot
from maxmargin.core.errors import require
from maxmargin.report import text
from maxmargin.table.columns import Columns, as_text
from maxmargin.table.model import Encoded, TableModel

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2330; background: #fff; max-width: 66rem;
       margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h2 { margin: 2rem 0 .5rem; border-bottom: 1px solid #d5d9e0 }
p { margin: .3rem 0; white-space: pre-wrap }
figure { display: inline-block; vertical-align: top; width: 32rem; max-width: 100%; margin: 0 }
figure img { width: 100% }
figcaption { font-size: .85rem; color: #555; padding-right: 1.5rem }
.table { overflow-x: auto }
table { border-collapse: collapse; overflow-wrap: normal }
td:not(:last-child) { white-space: nowrap }
th, td { text-align: left; padding: .2rem .7rem; border-bottom: 1px solid #e5e8ed }
"""
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def cluster_page(
    title: str, summary: dict[str, Any], model: TableModel, rows: Encoded, columns: Columns
) -> str:
    """Report on the clusters of the training rows."""
    labels = model.labels_
    clusters = [
        [c["cluster"], f"{c['size']:,}", f"{c['share']:.1%}", text.tell_traits(c)]
        for c in summary["clusters"]
    ]
    sections = {
        "Clusters": _figure(
            partial(plot.cluster_map, rows.X, labels),
            "The rows, on the flat map that best separates the clusters. Clusters that overlap "
            "here may still be apart in other directions.",
        )
        + _figure(partial(plot.cluster_sizes, labels), "The size of each cluster."),
        "What sets each cluster apart": _table(
            ["Cluster", "Rows", "Share", "Its mean vs the other rows'"], clusters
        )
        + _figure(
            partial(plot.cluster_traits, rows.X, labels, model.feature_names_),
            "Red is above the other rows, and blue below.",
        ),
    }
    if len(clusters) > 1:
        sections["The least certain rows"] = _least_certain(model, rows, columns)
    return _page(title, summary, sections)


def _least_certain(model: TableModel, rows: Encoded, columns: Columns) -> str:
    scores, every = model.estimator_.decision_function(rows.X), np.arange(len(columns))
    own = scores[every, model.labels_]
    scores[every, model.labels_] = -np.inf
    chosen = np.argsort(own - scores.max(axis=1), kind="stable")[:10]
    shown = columns.cells.select(range(min(len(columns.names), 12))).take(chosen)
    cells = [[cell[:60] for cell in as_text(column).fill_null("").to_pylist()] for column in shown]
    body = zip(
        chosen + 1, model.labels_[chosen], scores[chosen].argmax(axis=1), *cells, strict=True
    )
    return _table(["Row", "Cluster", "Nearly in", *shown.column_names], body)


def prediction_page(
    title: str,
    summary: dict[str, Any],
    model: TableModel,
    truth: NDArray[Any] | None,
    predicted: NDArray[Any] | None,
) -> str:
    """Report on a classifier or regressor, with its predictions for some rows if there are any."""
    estimator, sections = model.estimator_, {}
    if truth is not None and predicted is not None:
        if is_classifier(estimator):
            figures = _figure(
                partial(plot.confusion_matrix, truth, predicted),
                "Rows on the diagonal are correct.",
            )
        else:
            figures = _figure(
                partial(plot.regression_fit, truth, predicted),
                "A perfect fit would lie on the line.",
            )
            figures += _figure(
                partial(plot.residuals, truth, predicted),
                "A pattern here is something that the model missed.",
            )
        sections["How well it predicts"] = _lines(text.tell_scores(summary)) + figures
    if is_classifier(estimator):
        bounds = _lines(text.tell_bounds(summary)) or _lines(
            ["For a guarantee of each class's accuracy, evaluate on new rows."]
        )
        if hasattr(estimator, "tradeoff_curve"):
            bounds += _figure(
                partial(plot.tradeoff_curve, estimator, estimator.classes_[:2]),
                "More for one class means less for the other. These are estimates.",
            )
        sections["What it can promise"] = bounds
    if hasattr(estimator, "coef_"):
        sections["What it relies on"] = _figure(
            partial(plot.weights, model), "The largest weights, on the scaled columns."
        )
    return _page(title, summary, sections)


def _page(title: str, summary: dict[str, Any], sections: dict[str, str]) -> str:
    if summary.get("warnings"):
        sections = {"Warnings": _lines(summary["warnings"])} | sections
    told = (text.tell_model, text.tell_columns, text.tell_evidence)
    sections["Data and model"] = _lines(line for tell in told for line in tell(summary))
    body = "".join(f"<h2>{heading}</h2>\n{content}\n" for heading, content in sections.items())
    return (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head>\n"
        f"<body><h1>{escape(title)}</h1>\n{body}</body></html>\n"
    )


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"<p>{escape(line)}</p>\n" for line in lines)


def _table(names: Sequence[str], rows: Iterable[Iterable[object]]) -> str:
    def line(cells: Iterable[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(c))}</{tag}>" for c in cells) + "</tr>\n"

    body = "".join(line(row, "td") for row in rows)
    return f'<div class="table"><table>\n{line(names, "th")}{body}</table></div>\n'


def _figure(draw: Callable[..., Any], caption: str) -> str:
    matplotlib = require("matplotlib", extra="plot")
    figure = require("matplotlib.figure", extra="plot").Figure(
        figsize=(5.6, 4), layout="constrained"
    )
    picture = io.BytesIO()
    # The browser sets the text, so scripts that Matplotlib's fonts lack still show.
    with (
        matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": ""}),
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        draw(ax=figure.subplots())
        figure.savefig(picture, format="svg", dpi=150, metadata={"Date": None})
    source = f"data:image/svg+xml;base64,{base64.b64encode(picture.getvalue()).decode()}"
    caption = escape(caption)
    return (
        f'<figure><img src="{source}" alt="{caption}"><figcaption>{caption}</figcaption></figure>\n'
    )
