"""The choice between a linear model and a curved one, by cross-validation."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone, is_classifier

from maxmargin.base.arrays import IntArray, ranks_in_groups
from maxmargin.classify.minimax.base import UnreachableError
from maxmargin.classify.minimax.biased_mpm import threshold_rows
from maxmargin.table.encoding.encoder import TableEncoder
from maxmargin.table.model import TableModel
from maxmargin.table.results.predictions import Predictions
from maxmargin.table.results.validation import Folds, cross_validate, is_series
from maxmargin.table.source import TableSource
from maxmargin.table.targets import Encoded

MOST_KERNEL_ROWS = 100_000  # With more, an RBF kernel takes minutes, and is used only if asked for.
_TRIAL_ROWS = 12_000  # on which the kernels are compared
_WORTH_A_KERNEL = 0.99  # of the linear model's loss


@dataclass(frozen=True)
class KernelChoice:
    """The kernel to fit, and why."""

    kernel: str
    reason: str = ""  # if the kernels were not compared
    measure: str = ""
    figures: dict[str, float] | None = None  # each kernel's
    predictions: Predictions | None = None  # of that kernel, if the trial had all the rows


def choose_kernel(
    model: TableModel,
    rival: Any,
    encoder: TableEncoder,
    rows: Encoded,
    table: TableSource,
    n_folds: int,
    seed: int,
) -> KernelChoice:
    """Take the rival, with its RBF kernel, if it predicts clearly better than the linear model.

    `rows` are the table's sample. Those on which a guarantee will rest play no part.
    """
    assert rows.y is not None
    is_guaranteed = getattr(model.estimator, "confidence", None) is not None
    is_sample = len(table.sample) < len(table)
    for is_barred, reason in [
        (n_folds == 0, "there is no cross-validation to choose by"),
        (sparse.issparse(rows.X), "the features are many and sparse"),
        (len(table) > MOST_KERNEL_ROWS, f"others are slow on over {MOST_KERNEL_ROWS:,} rows"),
        (is_guaranteed and is_sample, "a sample would hold rows that the guarantee rests on"),
    ]:
        if is_barred:
            return KernelChoice("linear", reason)
    free, rivals = np.arange(len(rows.y)), {"linear": model.estimator, "rbf": rival}
    if is_guaranteed:
        free = np.delete(free, threshold_rows(model.estimator, rows.y, rows.groups))
        rivals = {name: clone(each).set_params(confidence=None) for name, each in rivals.items()}
    kept = free[_thin(rows.y[free], model, n_folds, seed)]
    try:
        folds = Folds.of(model, rows.select(kept), n_folds, seed)
        # The slow fits go first, so that the quick ones fill the threads at the end.
        models = [clone(model).set_params(estimator=rivals[name]) for name in ("rbf", "linear")]
        curved, flat = cross_validate(models, encoder, folds)
    except UnreachableError:
        return KernelChoice("linear", "the specificity was out of reach in a fold")
    except ValueError:
        return KernelChoice("linear", "the rows are too few to compare others on")
    tried = {"linear": flat, "rbf": curved}
    measure, figures = _measure(tried, is_classifier(model))
    linear, rbf = (1 - x if is_classifier(model) else x for x in figures.values())
    kernel = "rbf" if rbf < _WORTH_A_KERNEL * linear else "linear"
    has_all = len(kept) == len(rows.y) and not is_sample
    return KernelChoice(kernel, "", measure, figures, tried[kernel] if has_all else None)


def _thin(y: Any, model: TableModel, n_folds: int, seed: int) -> IntArray:
    """Return the latest rows of a series, or else random ones, with enough of every class."""
    if is_series(model):
        return np.arange(len(y))[-_TRIAL_ROWS:]
    keys = np.random.default_rng(seed).random(len(y))
    is_kept = keys < _TRIAL_ROWS / len(y)
    if is_classifier(model):
        is_kept |= ranks_in_groups(np.unique(y, return_inverse=True)[1], keys) < 10 * n_folds
    return np.flatnonzero(is_kept)


def _measure(tried: dict[str, Predictions], are_classes: bool) -> tuple[str, dict[str, float]]:
    losses = {name: float(found.losses.mean()) for name, found in tried.items()}
    if not are_classes:
        return "mean absolute error", losses
    if len(classes := np.unique(tried["linear"].truth)) > 2:
        return "accuracy", {name: 1 - loss for name, loss in losses.items()}
    return "AUC", {name: found.auc(classes) or 0.0 for name, found in tried.items()}
