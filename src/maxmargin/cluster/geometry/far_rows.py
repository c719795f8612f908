"""One pass that finds the rows farthest from the bulk of the data, which a sample would miss."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from maxmargin.base.arrays import (
    BoolArray,
    FloatArray,
    IntArray,
    dense,
    find_origin,
    mean_operator,
    ranks_in_groups,
    squared_norms,
    tiles,
)
from maxmargin.cluster.geometry.k_means import micro_clusters
from maxmargin.rows.blocks import Block
from maxmargin.rows.sampling import Sample
from maxmargin.rows.sources import RowSource
from maxmargin.scoring.nodes import Node

_HELD_SHARE = 0.5  # of a cell's rows, within its ball. More could take in a rare group.
_LEAST_CELL = 1 / 3  # of an even share; a smaller cell gets no ball
_NEAR_ORIGIN = 10.0  # in units; so near an origin need not be subtracted
_SECOND_LOOK = 100  # what it costs to gather a row again, in tests against one ball


@dataclass(frozen=True)
class Cover:
    """Some balls in the thick of the rows, among the points (metric(x) - origin) / unit."""

    metric: Node
    origin: FloatArray  # (n_columns,)
    unit: float
    centres: FloatArray  # (n_balls, n_columns)
    squares: FloatArray  # (n_balls,); of the radii

    @classmethod
    def of(cls, sample: Sample, metric: Node, count: int, seed: int) -> "Cover | None":
        """Put a ball around each of `count` cells of k-means, but for the small ones.

        The sample has been through the metric. Return None if float32 cannot hold its distances.
        """
        origin, shares = find_origin(sample.X[::4]), sample.shares
        if not 1e-15 < (unit := float(np.sqrt(shares @ squared_norms(sample.X - origin)))) < 1e15:
            return None
        points = (sample.X - origin) / unit
        cells = micro_clusters(points, shares, count, seed)
        sizes = np.bincount(cells)
        centres = mean_operator(cells, shares, len(sizes)) @ points
        squares = squared_norms(points - centres[cells])
        is_edge = ranks_in_groups(cells, squares) == (_HELD_SHARE * sizes).astype(int)[cells]
        radii = np.bincount(cells[is_edge], squares[is_edge]).clip(1e-4 * squares.mean() + 1e-30)
        is_kept = np.bincount(cells, shares) >= _LEAST_CELL / len(sizes)
        return cls(metric, origin, unit, centres[is_kept], radii[is_kept])

    def place(self, X: FloatArray) -> FloatArray:
        """Return the points of rows that have been through the metric."""
        return np.asarray((X - self.origin) / self.unit)

    def with_ball(self, points: FloatArray) -> "Cover":
        """Return the cover that also holds these points."""
        centre = points.mean(axis=0)
        squares = np.append(self.squares, 2 * squared_norms(points - centre).max())
        return replace(self, centres=np.vstack([self.centres, centre]), squares=squares)

    def find_far_rows(self, source: RowSource, near: FloatArray, most: int) -> Block:
        """Return up to `most` rows outside all the balls.

        They are those whose least squared distance to a centre, over that ball's squared radius, is
        highest. `y` holds that ratio. `near` are a sample's points, which tell how high it must be.
        """
        ratios = self._ratios(near)
        share = np.clip(1 - 5 * most / source.n_rows, 0.5, 0.97)
        floor = max(float(np.quantile(ratios.min(axis=0), share)), 1.0)
        sieve = self._sieve(_fullest(ratios <= floor), floor)
        join: Callable[[Block, Block], Block] = partial(_join, most)
        find = partial(self._find_in_block, sieve, floor, most)
        return source.long_blocks().map_reduce(find, join, "Looking for rare groups")

    def _ratios(self, points: FloatArray) -> FloatArray:
        """Return the (n_balls, n_points) squared distances, over the balls' squared radii."""
        points = points.astype(np.float32)
        ratios = (-2 * self.centres).astype(np.float32) @ points.T
        ratios += squared_norms(points)
        ratios += squared_norms(self.centres).astype(np.float32)[:, None]
        return np.asarray(ratios / self.squares.astype(np.float32)[:, None])

    def _sieve(self, balls: IntArray, floor: float) -> "_Sieve":
        origin = self._rough_origin()
        remainder = self.origin if origin is None else self.origin - origin
        centres = self.unit * self.centres[balls] + remainder
        reaches = floor * self.unit**2 * self.squares[balls] - squared_norms(centres)
        return _Sieve(origin, (2 * centres).astype(np.float32), reaches.astype(np.float32)[:, None])

    def _rough_origin(self) -> FloatArray | None:
        """Return the cheapest point to subtract that is near the origin: none, float32 or exact."""
        near = _NEAR_ORIGIN * self.unit
        if np.linalg.norm(self.origin) <= near:
            return None
        with np.errstate(over="ignore"):
            rounded = self.origin.astype(np.float32)
        return rounded if np.linalg.norm(self.origin - rounded) <= near else self.origin

    def _find_in_block(self, sieve: "_Sieve", floor: float, most: int, block: Block) -> Block:
        passed, parts = [np.empty(0, np.intp)], [np.empty((0, len(self.origin)), np.float32)]
        with np.errstate(all="ignore"):
            for tile in tiles(len(block), max(sieve.weights.shape), 2**19):
                X = dense(self.metric(block.X[tile]))
                passed.append(tile.start + (rows := sieve.passes(X)))
                parts.append(X.take(rows, axis=0))
            rows = np.concatenate(passed)
            ratios = self._ratios(self.place(np.concatenate(parts))).min(axis=0)
        # A row that overflows is an outlier, and belongs to no group.
        is_far = (ratios > floor) & (ratios < np.inf)
        kept = np.flatnonzero(is_far if block.weight is None else is_far & (block.weight[rows] > 0))
        kept = kept[_highest(ratios[kept], most)]
        return replace(block.select(rows[kept]), y=ratios[kept])


@dataclass(frozen=True)
class _Sieve:
    """Balls that hold most rows. x is in one if 2 x·centre + radius² - |centre|² ≥ |x|²."""

    origin: FloatArray | None  # to subtract first, if float32 would otherwise cancel
    weights: FloatArray  # (n_balls, n_columns)
    reaches: FloatArray  # (n_balls, 1)

    def passes(self, X: FloatArray) -> IntArray:
        """Return the rows that are in none of the balls."""
        if self.origin is not None:
            X = np.subtract(X, self.origin, out=np.empty(X.shape, np.float32))
        norms = squared_norms(X := np.asarray(X, np.float32))
        scores = self.weights @ X.T
        scores += self.reaches
        return np.flatnonzero(scores.max(axis=0) < norms)


def _fullest(holds: BoolArray) -> IntArray:
    """Return, greedily, the balls that each take in enough further points to repay their test.

    `holds` is (n_balls, n_points).
    """
    (n_balls, n_points), balls = holds.shape, list[int]()
    table, is_left = holds.astype(np.float32), np.ones(n_points, np.float32)
    while (gains := table @ is_left).max() * (n_balls + _SECOND_LOOK) > n_points or not balls:
        balls.append(int(gains.argmax()))
        is_left[holds[balls[-1]]] = 0.0
    return np.array(balls)


def _join(most: int, first: Block, second: Block) -> Block:
    floor = np.min(np.asarray(first.y)) if len(first) == most else 0.0
    both = Block.join([first, second.select(np.flatnonzero(np.asarray(second.y) > floor))])
    return both.select(_highest(np.asarray(both.y), most))


def _highest(values: FloatArray, count: int) -> IntArray:
    """Return the positions of the highest values, in their order."""
    if len(values) <= count:
        return np.arange(len(values))
    return np.flatnonzero(values >= np.partition(values, -count)[-count])[:count]
