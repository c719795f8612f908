"""How much each feature says of the target.

An RBF kernel gives every feature the same say in its distances, so many weak ones blur a few strong
ones. The weights here are the diagonal of Radhakrishnan and others' recursive feature machine.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from maxmargin.base.arrays import FloatArray, Matrix, dense, squared_distances

_ROWS, _ROUNDS = 1200, 3  # A round costs the cube of the rows.
_RIDGE = 0.3
_MOST_RESPONSES = 10
_LEAST_WEIGHT = 0.02
MOST_FEATURES = 1000


def find_relevance(X: Matrix, y: NDArray[Any], are_classes: bool) -> FloatArray:
    """Return weights up to 1: a kernel regression's typical slope along each feature."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(y))[:_ROWS])
    points, y = dense(X[rows]), y[rows, None]
    if are_classes:
        responses = 1.0 * (y == np.unique(y))
    else:  # One extreme target would set every slope.
        responses = y.clip(*np.quantile(y, [0.005, 0.995]))
    responses = responses - responses.mean(axis=0)
    if responses.shape[1] > _MOST_RESPONSES:  # Random mixtures have the same slopes in the mean.
        responses = responses @ rng.normal(size=(responses.shape[1], _MOST_RESPONSES))
    points, weight = points - points.mean(axis=0), np.ones(X.shape[1])
    for _ in range(_ROUNDS):
        slopes = _mean_slopes(points * weight, responses) * weight
        weight = (slopes / slopes.max()).clip(_LEAST_WEIGHT) if slopes.any() else weight
    return weight


def _mean_slopes(points: FloatArray, responses: FloatArray) -> FloatArray:
    """Return the root mean square of the gradient of a ridge regression with a Gaussian kernel."""
    squares = squared_distances(points, points)
    gram = np.exp(-squares / (squares.mean() or 1.0))
    duals = linalg.cho_solve(linalg.cho_factor(gram + _RIDGE * np.eye(len(gram))), responses)
    total = np.zeros(points.shape[1])
    for dual in duals.T:
        gradients = gram @ (dual[:, None] * points) - (gram @ dual)[:, None] * points
        total += np.mean(gradients**2, axis=0)
    return np.sqrt(total)
