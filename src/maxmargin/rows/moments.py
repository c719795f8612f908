"""Means and covariances that merge over blocks."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, Matrix, dense, find_origin, scale_rows, shift
from maxmargin.rows.blocks import Block
from maxmargin.rows.sources import RowSource


@dataclass(frozen=True)
class Moments:
    """The weight, mean and centred scatter of some rows, in float64."""

    count: int  # rows of positive weight
    weight: float
    mean: FloatArray  # (d,)
    scatter: FloatArray  # (d, d), or only its diagonal, (d,)
    extremes: FloatArray | None = None  # (2, d); each column's least and greatest value

    @classmethod
    def of(
        cls, X: Matrix, weight: FloatArray | None = None, *, full: bool = True, ends: bool = False
    ) -> "Moments":
        """Summarise one block, whose weights are all positive. `ends` asks for the extremes."""
        count = X.shape[0]
        extremes = (
            np.vstack([dense(X.min(axis=0)), dense(X.max(axis=0))], dtype=float) if ends else None
        )
        given = np.ones(count) if weight is None else weight
        total = float(given.sum())
        # Measuring from a row keeps the squares small, and a constant column exactly constant.
        origin = find_origin(X) if sparse.issparse(X) else X[given.argmax()].astype(np.float64)
        X = shift(X, origin)
        mean = given @ X / total
        if full:
            X = X if weight is None else scale_rows(X, np.sqrt(weight))
            scatter = dense(X.T @ X) - np.outer(mean, total * mean)
        else:
            scatter = given @ (X * X) - total * mean**2
        return cls(count, total, origin + mean, scatter, extremes)

    def merge(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows."""
        total = self.weight + other.weight
        share, step = other.weight / total, other.mean - self.mean
        between = np.outer(step, step) if self.scatter.ndim == 2 else step * step
        scatter = self.scatter + other.scatter + between * (self.weight * share)
        a, b, extremes = self.extremes, other.extremes, None
        if a is not None and b is not None:
            extremes = np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1])])
        return Moments(self.count + other.count, total, self.mean + share * step, scatter, extremes)

    def diagonal(self) -> "Moments":
        """Return the moments of each column on its own."""
        scatter = self.scatter.diagonal() if self.scatter.ndim == 2 else self.scatter
        return Moments(self.count, self.weight, self.mean, np.maximum(scatter, 0.0), self.extremes)

    @cached_property
    def variances(self) -> FloatArray:
        """Each column's plug-in variance."""
        return self.diagonal().covariance

    @cached_property
    def total_variance(self) -> float:
        """The sum of the columns' variances."""
        return float(self.variances.sum())

    @property
    def covariance(self) -> FloatArray:
        """The plug-in covariance, divided by the total weight."""
        return self.scatter / self.weight

    @property
    def size(self) -> float:
        """How many rows of evidence: whole weights count as repeats, and light rows as one."""
        return max(self.weight, self.count)


ClassMoments: TypeAlias = dict[int, Moments]  # A class with no weight has no entry.


def class_moments(
    source: RowSource,
    transform: Callable[[Matrix], Matrix],
    *,
    full: bool = True,
    ends: bool = False,
    description: str | None = None,
) -> ClassMoments:
    """Return the moments of each class's features, in one pass. `y` holds the class numbers."""

    def summarise(block: Block) -> ClassMoments:
        assert block.y is not None
        classes = {int(c): block.where(block.y == c) for c in np.flatnonzero(np.bincount(block.y))}
        return {
            c: Moments.of(transform(rows.X), rows.weight, full=full, ends=ends)
            for c, rows in classes.items()
            if len(rows)
        }

    return source.map_reduce(summarise, merge_classes, description)


def merge_classes(a: ClassMoments, b: ClassMoments) -> ClassMoments:
    """Merge class by class."""
    return a | {c: a[c].merge(moments) if c in a else moments for c, moments in b.items()}
