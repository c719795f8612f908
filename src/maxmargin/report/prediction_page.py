"""The report on a classifier or a regressor."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from maxmargin import plot
from maxmargin.report import html, score_text
from maxmargin.report.models import Summary
from maxmargin.report.phrases import number
from maxmargin.report.text import tell_method
from maxmargin.table.columns import Columns
from maxmargin.table.encoding.dates import as_dates, read_days
from maxmargin.table.model import TableModel
from maxmargin.table.predictor import Predictor
from maxmargin.table.results.effects import find_effects
from maxmargin.table.results.evaluation import Evaluation

_SHOWN_STEPS, _SHOWN_EFFECTS = 120, 20


def prediction_page(
    title: str, summary: Summary, model: TableModel, evaluation: Evaluation | None, columns: Columns
) -> str:
    """Report on a model, and on its predictions for a table's sample if it has been evaluated."""
    sections = {"Certificate": html.lines(score_text.tell_certificate(summary))}
    if evaluation is not None:
        scores = summary["scores"]
        headings, *rows = score_text.compare_scores(scores)
        figures = html.lines([score_text.tell_headline(scores)]) + html.table(
            headings, rows, of_figures=True
        )
        if is_classifier(model):
            sections["How well it predicts"] = figures + _classes(evaluation)
            sections["How well it ranks"] = _ranking(evaluation, model.classes_)
        else:
            sections["How well it predicts"] = figures + _errors(evaluation)
            sections["Intervals"] = _intervals(evaluation, scores)
            sections["Against time"] = _series(evaluation, model, columns) if model.lags else ""
    sections["The effect of each column"] = _effects(model, evaluation)
    if is_classifier(model) and "certificate" not in summary:
        sections["What it can promise"] = _promises(model, summary)
    sections["Data and model"] = html.lines(tell_method(summary))
    return html.page(title, summary["warnings"], sections)


def _classes(evaluation: Evaluation) -> str:
    truth, predicted, counts = evaluation.tally.outcomes()
    rows = []
    for label in np.unique(truth).tolist():
        right = counts[(truth == label) & (predicted == label)].sum()
        own, flagged = counts[truth == label].sum(), counts[predicted == label].sum()
        rows.append(
            [label, f"{own:,}", f"{right / own:.1%}", f"{right / flagged:.1%}" if flagged else ""]
        )
    matrix = partial(plot.confusion_matrix, truth, predicted, sample_weight=counts)
    table = html.table(["Class", "Rows", "Recall", "Precision"], rows, of_figures=True)
    return table + html.figure(matrix, "Rows on the diagonal are correct.")


def _ranking(evaluation: Evaluation, classes: Any) -> str:
    found = evaluation.found
    if found.scores is None or found.auc(classes) is None:
        return ""
    some = " These are the ten classes that rank worst." * (len(classes) > 10)
    figures = html.figure(
        partial(plot.roc_curve, found.truth, found.scores, classes),
        f"The ROC curve. An area of 0.5 is chance, and 1 is perfect.{some}",
    ) + html.figure(
        partial(plot.precision_recall, found.truth, found.scores, classes),
        "Precision and recall: to catch more, one must accept more false alarms.",
    )
    if found.chances is None:
        return figures
    return figures + html.figure(
        partial(plot.calibration, found.truth, found.chances, classes),
        "Calibration. On the line, a probability of 30% comes true 30% of the time.",
    )


def _errors(evaluation: Evaluation) -> str:
    pair = evaluation.found.truth, evaluation.found.predicted
    return html.figure(
        partial(plot.regression_fit, *pair), "A perfect fit would lie on the line."
    ) + html.figure(
        partial(plot.residuals, *pair), "A pattern here is something that the model missed."
    )


def _intervals(evaluation: Evaluation, scores: Summary) -> str:
    if (found := evaluation.found).interval is None:
        return ""
    draw = partial(plot.intervals, found.truth, found.predicted, found.interval)
    caption = "An interval is wider where the errors are larger."
    return html.lines(score_text.tell_intervals(scores)) + html.figure(draw, caption, is_wide=True)


def _series(evaluation: Evaluation, model: TableModel, columns: Columns) -> str:
    """Draw the last rows, each predicted one step ahead, and the forecast of any empty ones."""
    found, rows, n_rows = evaluation.found, evaluation.table_rows, len(columns)
    predictor, end = Predictor.of(model.encoder_, model.estimator_), int(rows.max()) + 1
    features = predictor.encode(columns)
    is_past = np.arange(n_rows) < end
    predicted = np.where(is_past, np.nan, predictor.predict(features.X))
    predicted[rows], ends = found.predicted, None
    if found.interval is not None:
        ends = np.where(is_past[:, None], np.nan, predictor.interval(features))
        ends[rows] = found.interval
    times = np.arange(1, n_rows + 1)
    for plan in model.encoder_.columns:
        if plan.kind in ("age", "date") and columns.has(plan.name):
            is_day_first = getattr(plan, "is_day_first", None)
            days, _ = read_days(columns, columns.find(plan.name), is_day_first)
            times = as_dates(days) if (np.diff(days) > 0).all() else times
    shown = slice(max(end - _SHOWN_STEPS, 0), end + _SHOWN_STEPS)
    truth = columns.numbers(columns.find(str(model.target)))
    draw = partial(
        plot.forecast,
        times[shown],
        truth[shown],
        predicted[shown],
        None if ends is None else ends[shown],
    )
    caption = "The latest rows, each predicted one step ahead."
    caption += " Past the last true value, each step builds on the one before." * (end < n_rows)
    return html.figure(draw, caption, is_wide=True)


def _effects(model: TableModel, evaluation: Evaluation | None) -> str:
    effects = find_effects(model, evaluation.rows.X) if evaluation else []
    parts = ""
    if len(effects) > 1:
        is_class, largest = is_classifier(model), effects[0].size or 1.0
        form = (lambda size: f"{100 * size:.1f} points") if is_class else number
        what = f"Towards {model.classes_[-1]}" if is_class else "Raised by"
        has_way = any(effect.raised_by for effect in effects)
        rows = [
            [e.column, html.Shaded(form(e.size), e.size / largest), *[e.raised_by] * has_way]
            for e in effects[:_SHOWN_EFFECTS]
        ]
        moved = "a row's probability" if is_class else "a prediction"
        note = (
            f"How far {moved} moves, in the mean, when one column's cells are shuffled. "
            "This is what the model leans on, which need not be a cause."
        )
        parts = html.lines([note]) + html.table(["Column", "Effect", *[what] * has_way], rows)
    has_words = any(plan.kind == "text" for plan in model.encoder_.columns)
    if (has_words or not parts) and hasattr(model.estimator_, "coef_"):
        parts += html.figure(
            partial(plot.weights, model), "The largest weights, on the scaled columns."
        )
    return parts


def _promises(model: TableModel, summary: Summary) -> str:
    estimator = model.estimator_
    advice = "For a guarantee of each class's accuracy, evaluate on new rows."
    told = html.lines(score_text.tell_worst_case(summary)) or html.lines([advice])
    if (
        not hasattr(estimator, "tradeoff_curve")
        or getattr(estimator, "threshold", "") == "likeliest"
    ):
        return told
    return told + html.figure(
        partial(plot.tradeoff_curve, estimator, estimator.classes_[:2]),
        "More for one class means less for the other. These are worst cases, and estimates.",
    )
