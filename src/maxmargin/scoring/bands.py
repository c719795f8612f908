"""The nodes of a prediction interval. As with any node, what they compute must never change."""

from dataclasses import dataclass

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense
from maxmargin.scoring.nodes import Node


@dataclass(frozen=True, eq=False)
class Trees(Node):
    """The sum of trees that each ask every row the same questions. It takes dense rows.

    A question is whether x[column] > threshold. The answers are the binary digits of the row's
    leaf, from the highest down.
    """

    columns: IntArray  # (n_trees, depth)
    thresholds: FloatArray  # (n_trees, depth)
    leaves: FloatArray  # (n_trees, 2 ** depth)

    def __call__(self, X: Matrix) -> FloatArray:
        total, digits = np.zeros(len(X)), 2 ** np.arange(self.columns.shape[1])[::-1]
        for columns, thresholds, leaves in zip(
            self.columns, self.thresholds, self.leaves, strict=True
        ):
            total += leaves[(X[:, columns] > thresholds) @ digits]
        return total[:, None]


@dataclass(frozen=True, eq=False)
class Band(Node):
    """centre + reach × exp(log_scale), where `log_scale` reads some columns and then the centre."""

    centre: Node
    columns: IntArray
    log_scale: Node
    reach: FloatArray  # (2,); to the low end and to the high one

    def __call__(self, X: Matrix) -> FloatArray:
        centre = self.centre(X)
        scale = np.exp(self.log_scale(np.hstack([dense(X[:, self.columns]), centre])))
        return np.asarray(centre + scale * self.reach)
