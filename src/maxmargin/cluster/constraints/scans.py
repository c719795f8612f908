"""What an assignment does with one block of rows: count them, keep the doubtful, or label them."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.cluster.constraints.previous import add_loyalty
from maxmargin.cluster.constraints.shortlists import TIE
from maxmargin.rows.blocks import Block, locate
from maxmargin.scoring.nodes import Node
from maxmargin.scoring.winners import Winners


@dataclass(frozen=True)
class Scan:
    """What a pass finds, with each row in its best cluster. Lists have an entry for each block."""

    sizes: IntArray
    noise: float  # the margin that means a tie
    far_margin: float  # the least margin, over the next best cluster, of a row that is not kept
    kept: list[tuple[IntArray, FloatArray, FloatArray]]  # positions, margins and scores
    labels: list[IntArray] = field(default_factory=list)

    def merge(self, later: "Scan") -> "Scan":
        return Scan(
            self.sizes + later.sizes,
            max(self.noise, later.noise),
            min(self.far_margin, later.far_margin),
            self.kept + later.kept,
            self.labels + later.labels,
        )


@dataclass(frozen=True)
class Preferences:
    """How well each cluster suits a row: by its scores, and by what its `y` says."""

    score: Node
    is_fixed: bool = False  # whether a row stays in any known cluster
    loyalty: float = 0.0  # added to the score of a row's previous cluster

    @cached_property
    def winners(self) -> Winners:
        return Winners(self.score)

    def scores(self, block: Block) -> FloatArray:
        return add_loyalty(self.score(block.X), block.y, self.loyalty)

    def best(self, block: Block) -> IntArray:
        """Return each row's known cluster, or else its best."""
        if not self.loyalty:
            return self.pin(block, self.winners(block.X))
        parts = [self.scores(rows).argmax(axis=1) for rows in block.split()]
        return self.pin(block, np.concatenate(parts))

    def pin(self, block: Block, labels: IntArray) -> IntArray:
        if self.is_fixed:
            labels = np.where((known := np.asarray(block.y)) >= 0, known, labels)
        return np.asarray(labels, np.int32)


def count_block(preferences: Preferences, k: int, is_held: bool, block: Block) -> Scan:
    """Scan a block without keeping any row, for bounds that may not bind."""
    labels = preferences.best(block)
    return Scan(np.bincount(labels, minlength=k), 0.0, 0.0, [], _hold(labels, k, is_held))


def scan_block(
    preferences: Preferences, prices: FloatArray, reach: float, is_held: bool, block: Block
) -> Scan:
    """Scan a block, and keep the free rows whose margin at these prices is within reach."""
    scores = preferences.scores(block)
    best, margins, size = find_margins(scores + prices)
    noise = TIE * (size + float(np.abs(prices).max()))
    is_free = np.asarray(block.y) < 0 if preferences.is_fixed else np.ones(len(block), bool)
    is_kept = is_free & (margins <= reach + 8 * noise)
    far_margin = float(margins[is_free & ~is_kept].min(initial=np.inf))
    kept = block.start + np.flatnonzero(is_kept), margins[is_kept], scores[is_kept]
    labels = preferences.pin(block, best)
    sizes = np.bincount(labels, minlength=len(prices))
    return Scan(sizes, noise, far_margin, [kept], _hold(labels, len(prices), is_held))


@dataclass(frozen=True)
class Labeller:
    """Labels some of the assigned rows again, where they are too many to keep labels for."""

    preferences: Preferences
    moved: IntArray  # sorted positions of the rows that the prices alone do not place
    moved_to: IntArray

    def __call__(self, block: Block) -> IntArray:
        labels = np.concatenate([self.preferences.best(rows) for rows in block.split()])
        here = locate(self.moved, block.start, len(block))
        labels[self.moved[here] - block.start] = self.moved_to[here]
        return labels


def find_margins(values: FloatArray) -> tuple[IntArray, FloatArray, float]:
    """Return each row's best cluster, its margin over the next, and a typical best value."""
    if values.shape[1] == 2:  # NumPy is slow along so short an axis.
        a, b = values.T
        best, top, second = (b > a).astype(np.intp), np.maximum(a, b), np.minimum(a, b)
    else:
        rows, best = np.arange(len(values)), values.argmax(axis=1)
        top = values[rows, best]
        values[rows, best] = -np.inf
        second = values.max(axis=1)
    # Both are -inf for a row so extreme that its scores overflow.
    margins = np.subtract(top, second, out=np.full(len(top), np.inf), where=second > -np.inf)
    return best, margins, float(np.median(np.abs(top)))


def _hold(labels: IntArray, k: int, is_held: bool) -> list[IntArray]:
    return [labels.astype(np.min_scalar_type(k))] if is_held else []
