"""How much each feature says of the target.

An RBF kernel gives every feature the same say in its distances, so many weak ones blur a few strong
ones. The weights here are the diagonal of Radhakrishnan and others' recursive feature machine.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from maxmargin.base.arrays import FloatArray, Matrix, dense, squared_distances, squared_norms

_ROWS, _ROUNDS = 1200, 3  # A round costs the cube of the rows.
_RIDGE = 0.3
_FARTHEST = 30.0  # in the exponent. Smaller values would be subnormal in products, which is slow.
_MOST_RESPONSES = 10
_LEAST_WEIGHT = 0.02
MOST_FEATURES = 1000


def find_relevance(X: Matrix, y: NDArray[Any], are_classes: bool) -> FloatArray:
    """Return weights up to 1: a kernel regression's typical slope along each feature."""
    rng = np.random.default_rng(0)
    rows = np.sort(rng.permutation(len(y))[:_ROWS])
    points, y = dense(X[rows]), y[rows, None]
    if are_classes:
        classes = np.unique(y)  # Two classes have the same slopes, so one of them serves.
        responses = 1.0 * (y == (classes[1:] if len(classes) == 2 else classes))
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
    # The ridge keeps the system well conditioned, so float32 serves.
    unit = float(np.sqrt(2 * squared_norms(points).mean())) or 1.0  # the root mean square distance
    rows = (points / unit).astype(np.float32)
    gram = squared_distances(rows, rows).clip(max=_FARTHEST)
    np.exp(-gram, out=gram)
    system = gram + np.diag(np.full(len(gram), _RIDGE, np.float32))
    scaled = (responses / (np.abs(responses).max() or 1.0)).astype(np.float32)
    duals = linalg.cho_solve(linalg.cho_factor(system.T, overwrite_a=True), scaled)
    total = np.zeros(points.shape[1])
    for dual in duals.T:
        gradients = gram @ (dual[:, None] * rows) - (gram @ dual)[:, None] * rows
        total += np.mean(gradients**2, axis=0)
    return np.sqrt(total)
