"""How well a model predicts, as plain data."""

from collections import Counter
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from maxmargin.base.errors import warn
from maxmargin.report.models import Summary
from maxmargin.table.model import TableModel
from maxmargin.table.results.baselines import Baseline
from maxmargin.table.results.evaluation import Evaluation
from maxmargin.table.results.kernel_choice import KernelChoice

_AUC_LEAD = 0.02  # by which a plain model clearly ranks the rows better


def describe_choice(choice: KernelChoice) -> Summary:
    """Say which kernel was taken, and by what."""
    basis = {"measure": choice.measure, "figures": choice.figures}
    return {"kernel": choice.kernel} | ({"reason": choice.reason} if choice.reason else basis)


def describe_scores(evaluation: Evaluation, model: TableModel) -> Summary:
    """Give the measured figures, beside those of the baselines."""
    found, scores = evaluation.found, _describe_tally(evaluation)
    if is_classifier(model):
        scores["auc"] = found.auc(model.classes_)
    if found.interval is not None:
        scores["intervals"] = {
            "wanted": model.estimator_.coverage,
            "held": found.held,
            "mean_width": float(np.mean(np.diff(found.interval))),
        }
    rivals = [_describe_baseline(each, evaluation, model, scores) for each in evaluation.baselines]
    # The constant's figure is known for the whole table, where the others may be of a sample.
    if is_classifier(model):
        rivals[0]["accuracy"] = scores["largest_class_share"]
    return scores | {"baselines": rivals}


def _describe_baseline(
    baseline: Baseline, evaluation: Evaluation, model: TableModel, ours: Summary
) -> Summary:
    loss, wins = float(baseline.found.losses.mean()), baseline.rivals(evaluation.found)
    if not is_classifier(model):
        spread = float(np.var(baseline.found.truth))
        r2 = 1 - float(np.mean(baseline.found.losses**2)) / spread if spread else None
        return {"name": baseline.name, "mean_absolute_error": loss, "r2": r2, "wins": wins}
    auc = baseline.found.auc(model.classes_) if baseline.is_fitted else 0.5
    given = model.estimator.get_params()
    if "min_specificity" in given or given.get("class_weight"):  # It gives up accuracy on purpose.
        wins = not baseline.is_fitted and (ours["auc"] or 1.0) < 0.5 + _AUC_LEAD
    wins |= (auc or 0.0) > (ours["auc"] or 1.0) + _AUC_LEAD
    return {"name": baseline.name, "accuracy": 1 - loss, "auc": auc, "wins": wins}


def warn_of_weakness(scores: Summary) -> None:
    """Warn if something plain does as well as the model, or if its intervals fall short."""
    if found := scores.get("intervals"):
        wanted, held = found["wanted"], found["held"]
        if held < wanted - max(0.03, 3 * np.sqrt(wanted * (1 - wanted) / scores["n_rows"])):
            warn(
                f"The intervals held only {held:.0%} of the targets. The rows may drift over time."
            )
    if names := [baseline["name"] for baseline in scores["baselines"] if baseline["wins"]]:
        advice = "The columns may say little about the target, or another method may suit them."
        if (scores.get("auc") or 0.0) > 0.7 and names == ["the largest class"]:
            advice = "It still ranks the rows well, so use its probabilities."
        warn(f"The model does not clearly beat a baseline: {', and '.join(names)}. {advice}")


def _describe_tally(evaluation: Evaluation) -> Summary:
    pairs, moments = evaluation.tally.pairs, evaluation.tally.moments
    if moments is not None:
        _, absolute, squared, from_median = moments.mean.tolist()
        variance = float(moments.covariance[0])
        return {
            "method": evaluation.method,
            "n_rows": moments.count,
            "mean_absolute_error": absolute,
            "root_mean_squared_error": squared**0.5,
            "r2": 1.0 - squared / variance if variance > 0 else None,
            "error_of_the_median": from_median,
        }
    sizes, n_rows = Counter[Any](), pairs.total()
    for (name, _), count in pairs.items():
        sizes[name] += count
    return {
        "method": evaluation.method,
        "n_rows": n_rows,
        "accuracy": sum(pairs[name, name] for name in sizes) / n_rows,
        "largest_class_share": max(sizes.values()) / n_rows,
        "classes": [
            {"class": name, "n_rows": size, "accuracy": pairs[name, name] / size}
            for name, size in sorted(sizes.items())
        ],
    }


def describe_certificate(evaluation: Evaluation) -> Summary:
    """Give a classifier's certificate, or the reason why it has none."""
    if overlap := evaluation.overlap:
        which = "these are the rows" if overlap == 1 else f"about {overlap:.0%} of these are rows"
        reason = f"{which} that the model was trained on, so the figures flatter it. Use new rows."
        return {"certificate": None, "certificate_withheld": reason}
    if (found := evaluation.certificate) is None:
        return {}
    pairs = zip(found.classes.tolist(), found.lower_bounds.tolist(), strict=True)
    bounds = [{"class": name, "lower_bound": bound} for name, bound in pairs]
    return {"certificate": {"confidence": found.confidence, "classes": bounds}}
