"""What sets each cluster apart, in the table's own units."""

from dataclasses import dataclass

import numpy as np

from maxmargin.core.arrays import FloatArray, IntArray, mean_operator

_LEAST_EFFECT = 0.3  # in standard deviations; a smaller difference is not worth naming


@dataclass(frozen=True)
class Trait:
    """A column in which a cluster differs from the other rows."""

    column: int
    inside: float  # the mean in the cluster
    outside: float  # the mean of the other rows


def find_traits(values: FloatArray, labels: IntArray, k: int, most: int = 3) -> list[list[Trait]]:
    """For each cluster, list the columns whose means differ most, in standard deviations."""
    if k == 1:
        return [[]]
    sizes = np.bincount(labels, minlength=k)[:, None]
    inside = mean_operator(labels, np.ones(len(labels)), k) @ values
    totals = sizes * inside
    outside = (totals.sum(axis=0) - totals) / (len(labels) - sizes)
    varies = np.ptp(values, axis=0) > 0
    effects = np.abs(inside - outside) / np.where(varies, values.std(axis=0), np.inf)
    return [
        [
            Trait(int(column), float(inside[cluster, column]), float(outside[cluster, column]))
            for column in np.argsort(-effects[cluster], kind="stable")[:most]
            if effects[cluster, column] >= _LEAST_EFFECT
        ]
        for cluster in range(k)
    ]
