"""Probabilities from a classifier's scores, fitted on rows that the scores had not seen."""

from collections.abc import Callable
from itertools import pairwise
from typing import TypeAlias

import numpy as np
from scipy import optimize, special

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.progress import stage
from maxmargin.classify.folds import shuffle_classes, take_fold
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.build import chain
from maxmargin.scoring.nodes import Affine, Clip, Node, Select, Softmax

# From the sorted positions of rows to leave out, to a fit with the whole fit's settings.
Refit: TypeAlias = Callable[[IntArray], Node]

_FOLDS = 5
_ENOUGH_OF_A_CLASS = 1000  # held-out rows; then no further fold is fitted
_MOST_OF_A_CLASS = 5000  # held-out rows in one fold; more refine a few numbers very little
# A hinge or a skewed class bends the log odds. More pieces, and less stiffness, follow chance too.
_PIECES, _STIFFNESS = 8, 0.15
_LEAST_SLOPE = 1e-3  # keeps the rows in the order of their scores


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
    """Fit softmax(g(scores) + b), with one rising function g and an intercept for each class.

    `scores` is (n_rows, n_classes), and g is then a straight line. For two classes it is
    (n_rows, 1), and g may bend where the rows ask for it. The rows of each class are weighted to
    its prior. As in Platt's scaling, each class counts one more row of a class drawn by the priors,
    so that a few perfect scores give no certainty.
    """
    k, log_priors, n_scores = len(priors), np.log(priors), scores.shape[1]
    spread = np.array([[-0.5, 0.5]]) if n_scores == 1 else np.eye(k)
    counts = np.bincount(y, minlength=k)
    if np.count_nonzero(counts) < 2 or not scores.any():
        return chain(Affine(0 * spread, log_priors), Softmax())
    unit, n = float(np.quantile(np.abs(scores[scores != 0]), 0.9)), _PIECES if n_scores == 1 else 1
    knots = np.r_[-np.inf, np.quantile(scores, np.arange(1, n) / n), np.inf]
    # A wild score on the wrong side would flatten the slope for all the others.
    tame = np.clip(scores, -5 * unit, 5 * unit)
    pieces = np.array([np.clip(tame, *ends) @ spread / unit for ends in pairwise(knots)])
    pieces -= (centres := pieces.mean(axis=1))[:, None]
    shares, doubt = weight * priors[y] / np.bincount(y, weight)[y], 1.0 / (counts[y] + 1.0)
    targets = np.outer(doubt, priors)
    targets[np.arange(len(y)), y] += 1.0 - doubt
    slopes, intercepts = _minimise_loss(pieces, targets * shares[:, None])
    affine = Affine(np.kron(slopes[:, None], spread) / unit, intercepts - slopes @ centres)
    bends = [Select(np.zeros(n, np.intp)), Clip(knots[:-1], knots[1:])] if n > 1 else []
    return chain(*bends, affine, Softmax())


def _minimise_loss(pieces: FloatArray, targets: FloatArray) -> list[FloatArray]:
    """Return the slopes and the intercepts. `pieces` is (n_pieces, n_rows, n_classes)."""
    (n, n_rows, k), shares = pieces.shape, targets.sum(axis=1)
    bending = np.diff(np.eye(n), axis=0) * np.sqrt(_STIFFNESS / n_rows)
    # NumPy is slow along a short last axis, so the classes go before the rows.
    table, targets = pieces.transpose(0, 2, 1).reshape(n, -1), np.ascontiguousarray(targets.T)

    def loss(theta: FloatArray) -> tuple[float, FloatArray]:
        logs = special.log_softmax((theta[:n] @ table).reshape(k, -1) + theta[n:, None], axis=0)
        excess, bends = np.exp(logs) * shares - targets, bending @ theta[:n]
        gradient = np.append(table @ excess.ravel() + bends @ bending, excess.sum(axis=1))
        return float(bends @ bends / 2 - np.vdot(targets, logs)), gradient

    bounds, options = [(_LEAST_SLOPE, None)] * n + [(None, None)] * k, {"ftol": 1e-13, "gtol": 1e-9}
    start = np.append(np.ones(n), np.zeros(k))
    return np.split(optimize.minimize(loss, start, jac=True, bounds=bounds, options=options).x, [n])
