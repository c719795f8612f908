"""Probabilities from a classifier's scores, fitted on rows that the scores had not seen."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy import optimize, special

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.progress import stage
from maxmargin.classify.folds import shuffle_classes, take_fold
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Node, Softmax

# From the sorted positions of rows to leave out, to a fit with the whole fit's settings.
Refit: TypeAlias = Callable[[IntArray], Node]

_FOLDS = 5
_ENOUGH_OF_A_CLASS = 1000  # held-out rows; then no further fold is fitted
_MOST_OF_A_CLASS = 5000  # held-out rows in one fold; more refine two numbers very little


def calibrate(source: RowSource, refit: Refit, n_classes: int, seed: int) -> Node:
    """Return the node that turns the scores of a fit to all the rows into probabilities."""
    y, weight = np.asarray(source.targets.y), source.targets.weights()
    members = shuffle_classes(source.targets, n_classes, seed)
    # A class's only row cannot be held out.
    members = [rows[: _FOLDS * _MOST_OF_A_CLASS * (len(rows) > 1)] for rows in members]
    fewest = min((len(rows) for rows in members if len(rows)), default=1)
    wanted = range(min(_FOLDS, -(-_FOLDS * _ENOUGH_OF_A_CLASS // fewest)))
    folds = [held for fold in wanted if len(held := take_fold(members, fold, _FOLDS))]
    scores = [np.empty((0, 1 if n_classes == 2 else n_classes))]
    with stage("Calibrating", len(folds), hide_inner=True) as advance:
        for held in folds:
            scores.append(source.subset(held).map_rows(refit(held)))
            advance(1)
    held, totals = np.concatenate([np.empty(0, np.intp), *folds]), np.bincount(y, weight)
    return fit_link(np.vstack(scores), y[held], weight[held], totals / totals.sum())


def fit_link(scores: FloatArray, y: IntArray, weight: FloatArray, priors: FloatArray) -> Node:
    """Fit softmax(a scores + b), with one slope a ≥ 0 and an intercept for each class.

    `scores` is (n_rows, n_classes), or (n_rows, 1) for two classes, where this is Platt's scaling.
    The rows of each class are weighted to its prior. As in Platt's, each class counts one more row
    of a class drawn by the priors, so that a few perfect scores give no certainty.
    """
    k, log_priors = len(priors), np.log(priors)
    spread = np.array([[-0.5, 0.5]]) if scores.shape[1] == 1 else np.eye(k)
    counts = np.bincount(y, minlength=k)
    if np.count_nonzero(counts) < 2 or not scores.any():
        return chain(Affine(0 * spread, log_priors), Softmax())
    # A wild score on the wrong side would flatten the slope for all the others.
    unit = float(np.quantile(np.abs(scores[scores != 0]), 0.9))
    z = np.clip(scores @ spread / unit, -5, 5)
    shares = weight * priors[y] / np.bincount(y, weight)[y]
    doubt = 1.0 / (counts[y] + 1.0)
    targets = np.outer(doubt, priors)
    targets[np.arange(len(y)), y] += 1.0 - doubt
    targets *= shares[:, None]

    def loss(theta: FloatArray) -> tuple[float, FloatArray]:
        logs = special.log_softmax(theta[0] * z + theta[1:], axis=1)
        excess = np.exp(logs) * shares[:, None] - targets
        return -float(np.vdot(targets, logs)), np.append(np.vdot(excess, z), excess.sum(axis=0))

    bounds, options = [(0, None)] + [(None, None)] * k, {"ftol": 1e-13, "gtol": 1e-9}
    start = np.append(1.0, log_priors)
    theta = optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x
    return chain(Affine(spread * theta[0] / unit, theta[1:]), Softmax())
