"""The nodes of a scoring tree. Each maps a block of rows to a matrix with a row for each.

Model files hold these, so what a released node computes must never change. Add a node instead.
"""

import operator
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations

import numpy as np
from scipy import sparse, special

from maxmargin.base.arrays import (
    FloatArray,
    IntArray,
    Matrix,
    join_columns,
    scale_rows,
    shift,
    squared_norms,
    tiles,
)
from maxmargin.kernels.features import GraphMap, KernelFunction


class Node(ABC):
    """A row-by-row function from (n_rows, n_in), dense or sparse, to (n_rows, n_out)."""

    @abstractmethod
    def __call__(self, X: Matrix) -> Matrix:
        """Evaluate one block, and leave it unchanged."""


@dataclass(frozen=True, eq=False)
class Chain(Node):
    """Each node of the last one's output. With no nodes it is the identity."""

    nodes: Sequence[Node] = ()

    def __call__(self, X: Matrix) -> Matrix:
        for node in self.nodes:
            X = node(X)
        return X


@dataclass(frozen=True, eq=False)
class Sum(Node):
    """The sum of several nodes' outputs."""

    nodes: Sequence[Node]

    def __call__(self, X: Matrix) -> Matrix:
        return reduce(operator.add, (node(X) for node in self.nodes))


@dataclass(frozen=True, eq=False)
class Concatenate(Node):
    """Several nodes' outputs, side by side."""

    nodes: Sequence[Node]

    def __call__(self, X: Matrix) -> Matrix:
        return join_columns([node(X) for node in self.nodes])


@dataclass(frozen=True, eq=False)
class Select(Node):
    """Some of the columns, in any order."""

    columns: IntArray  # (n_out,)

    def __call__(self, X: Matrix) -> Matrix:
        return X[:, self.columns]


@dataclass(frozen=True, eq=False)
class Shift(Node):
    """x - origin, which keeps sparse rows sparse. Before a product, it prevents cancellation."""

    origin: FloatArray  # (n_in,)

    def __call__(self, X: Matrix) -> Matrix:
        return shift(X, self.origin)


@dataclass(frozen=True, eq=False)
class Affine(Node):
    """x @ weights + intercept."""

    weights: FloatArray  # (n_in, n_out)
    intercept: FloatArray  # (n_out,)

    def __call__(self, X: Matrix) -> FloatArray:
        scores = np.asarray(X @ self.weights)
        scores += self.intercept
        return scores


@dataclass(frozen=True, eq=False)
class Quadratic(Node):
    """intercept[p] - |(x - means[p]) @ roots[p]|² / 2: the log density of Gaussian p."""

    means: FloatArray  # (n_out, n_in)
    roots: FloatArray  # (n_out, n_in, n_in); root @ root.T is the inverse covariance
    intercept: FloatArray  # (n_out,)

    def __call__(self, X: Matrix) -> FloatArray:
        if X.shape[0] == 1 and not sparse.issparse(X):  # A loop would cost most of its time.
            white = ((X - self.means)[:, None] @ self.roots)[:, 0]
            return np.asarray(self.intercept - squared_norms(white)[None] / 2)
        scores = np.empty((len(self.means), X.shape[0]))
        for score, mean, root in zip(scores, self.means, self.roots, strict=True):
            whitened = X @ root
            whitened -= mean @ root
            np.einsum("ij,ij->i", whitened, whitened, out=score)
        return np.asarray(self.intercept - scores.T / 2)


@dataclass(frozen=True, eq=False)
class NearestRows(Node):
    """Minus the squared distance from x to each group's nearest row. It takes dense rows."""

    rows: FloatArray  # (n_rows, n_in); one group after another
    starts: IntArray  # (n_out,); the position of each group's first row, rising from 0

    def __call__(self, X: Matrix) -> FloatArray:
        scores, norms = np.empty((len(X), len(self.starts))), squared_norms(self.rows)
        for tile in tiles(len(X), len(self.rows)):
            products = (2.0 * X[tile]) @ self.rows.T - norms
            scores[tile] = np.maximum.reduceat(products, self.starts, axis=1)
        return scores - squared_norms(X)[:, None]


@dataclass(frozen=True, eq=False)
class Outbid(Node):
    """The scores of `main`, and then `count` more, which pass the best of those by a margin.

    That is the margin of each of the last `count` scores of `rivals` over the best of its others.
    """

    main: Node
    rivals: Node
    count: int

    def __call__(self, X: Matrix) -> FloatArray:
        scores, rivals = self.main(X), self.rivals(X)
        margins = rivals[:, -self.count :] - rivals[:, : -self.count].max(axis=1, keepdims=True)
        return np.hstack([scores, scores.max(axis=1, keepdims=True) + margins])


@dataclass(frozen=True, eq=False)
class Normalize(Node):
    """x / |x|, or 0 for a row of zeros. It keeps sparse rows sparse."""

    def __call__(self, X: Matrix) -> Matrix:
        X = X.astype(np.float64, copy=False)
        lengths = np.maximum(np.sqrt(squared_norms(X)), 1e-300)
        return scale_rows(X, 1.0 / lengths) if sparse.issparse(X) else X / lengths[:, None]


@dataclass(frozen=True, eq=False)
class Clip(Node):
    """Each column, held between its limits. It takes dense rows."""

    low: FloatArray  # (n_in,)
    high: FloatArray  # (n_in,)

    def __call__(self, X: Matrix) -> FloatArray:
        return np.asarray(np.clip(X, self.low, self.high))


@dataclass(frozen=True, eq=False)
class Tanh(Node):
    """The hyperbolic tangent of each cell."""

    def __call__(self, X: Matrix) -> Matrix:
        return np.tanh(X)


@dataclass(frozen=True, eq=False)
class Softmax(Node):
    """exp(x) / Σ exp(x): probabilities from their logarithms, up to a constant for each row."""

    def __call__(self, X: Matrix) -> FloatArray:
        return np.asarray(special.softmax(X, axis=1))


@dataclass(frozen=True, eq=False)
class KernelValues(Node):
    """k(x, landmarks[j]) for each landmark j."""

    kernel: KernelFunction
    landmarks: Matrix  # (n_out, n_in)

    def __call__(self, X: Matrix) -> FloatArray:
        return self.kernel(X, self.landmarks)


@dataclass(frozen=True, eq=False)
class NearestLandmarks(Node):
    """A sparse row of weights on the landmarks nearest to x: the graph kernel's features."""

    graph: GraphMap

    def __call__(self, X: Matrix) -> Matrix:
        return self.graph.transform(X)


@dataclass(frozen=True, eq=False)
class Lookup(Node):
    """table[argmax x]: the row of a table that the highest score picks."""

    table: FloatArray  # (n_in, n_out)

    def __call__(self, X: Matrix) -> FloatArray:
        if X.shape[1] != len(self.table):
            raise ValueError("The counts of scores and of a table's rows do not agree.")
        return np.asarray(self.table[X.argmax(axis=1)])


@dataclass(frozen=True, eq=False)
class OneVsOne(Node):
    """Each class's worst score against any other, so it is positive if the class beats them all.

    The input has a column for each of the pairs (0, 1), (0, 2), ..., (1, 2), ..., which is
    positive for the pair's second class.
    """

    n_classes: int

    def __call__(self, X: Matrix) -> FloatArray:
        if 2 * X.shape[1] != self.n_classes * (self.n_classes - 1):
            raise ValueError("The counts of pairs and of classes do not agree.")
        scores = np.full((self.n_classes, len(X)), np.inf)
        for (p, q), score in zip(combinations(range(self.n_classes), 2), X.T, strict=True):
            np.minimum(scores[p], -score, out=scores[p])
            np.minimum(scores[q], score, out=scores[q])
        return scores.T
