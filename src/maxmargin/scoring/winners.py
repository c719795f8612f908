"""Each row's highest score, found in float32 wherever that gives float64's answer.

A screen scores a tile of rows in float32, and bounds its own rounding error. If one cluster leads
by more than that bound, it has won. The few other rows go through the tree itself.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense, shift, squared_norms, tiles
from maxmargin.scoring.build import steps_of
from maxmargin.scoring.nodes import (
    Affine,
    Chain,
    NearestRows,
    Node,
    Outbid,
    Quadratic,
    Select,
    Shift,
)
from maxmargin.scoring.pairwise import NearestMember

_ROUNDING = 2.0**-23  # twice float32's, which leaves room for the rounding of the bounds themselves
_SAFE_SIZES = 1e-12, 1e12  # of weights; beyond these, the squares of the rows may leave float32
_FAR_ORIGIN = 30.0  # where the points have a spread of 1; a nearer one is not worth subtracting
_TILE_CELLS = 2**19  # scores at a time
_FEW_ROWS = 16  # for which making a screen costs more than it saves
_PRUNE_FROM_CLUSTERS = 12  # With fewer, scoring every Gaussian is faster than picking some.


class Winners:
    """`tree(X).argmax(axis=1)`, for a tree that scores clusters."""

    def __init__(self, tree: Node) -> None:
        self.tree, self._steps, self._tail = tree, list(steps_of(tree)), list[Node]()
        while self._steps and isinstance(self._steps[-1], Select | Shift):
            self._tail.insert(0, self._steps.pop())
        self._direct = _find_direct(self._steps, self._tail)

    @cached_property
    def _screened(self) -> "tuple[Chain, _Projection, _Screen] | None":
        """The tree's first steps, and the rest in float32, if that can hold them."""
        steps = [*self._steps[:-2], *_fewest_products(self._steps[-2:])]
        last = steps.pop() if steps else None
        affine = steps.pop() if steps and isinstance(steps[-1], Affine) else None
        moved = steps.pop() if steps and isinstance(steps[-1], Shift) else None
        assert isinstance(affine, Affine | None)
        assert isinstance(moved, Shift | None)
        with np.errstate(all="ignore"):
            if affine is None and isinstance(last, Affine):  # The screen makes the only product.
                origin, last = _move_origin(moved, last)
            elif affine is not None:
                origin, affine = _move_origin(moved, affine)
            else:
                origin, steps = None, steps if moved is None else [*steps, moved]
            projection = _Projection(origin, affine)
        screen = _make_screen(last, self._tail)
        return (Chain(steps), projection, screen) if screen and projection.is_safe else None

    @property
    def is_tiled(self) -> bool:
        """Whether all that it makes of the rows is made for a few at a time."""
        return self._screened is not None and not self._screened[0].nodes

    def __call__(self, X: Matrix) -> IntArray:
        if self._direct is not None:
            return self._direct(X).astype(np.int32)
        if X.shape[0] <= _FEW_ROWS:
            return np.asarray(self.tree(X).argmax(axis=1), np.int32)
        if self._screened is None:
            parts = tiles(X.shape[0], self.tree(X[:1]).shape[1], _TILE_CELLS)
            return np.concatenate([self.tree(X[p]).argmax(axis=1) for p in parts], dtype=np.int32)
        head, projection, screen = self._screened
        rows, labels = head(X), np.empty(X.shape[0], np.int32)
        for tile in tiles(len(labels), screen.width, _TILE_CELLS):
            with np.errstate(all="ignore"):  # A row that overflows wins nothing here.
                labels[tile] = screen.clear_winners(*screen.score(*projection(rows[tile])))
            if len(unclear := tile.start + np.flatnonzero(labels[tile] < 0)):
                labels[unclear] = self.tree(X[unclear]).argmax(axis=1)
        return labels


def _find_direct(steps: list[Node], tail: list[Node]) -> Callable[[Matrix], IntArray] | None:
    """Return a function for the winners of a tree whose last node needs no scores to find them."""
    if not steps or not all(isinstance(step, Shift) and not step.origin.any() for step in tail):
        return None
    head, last = Chain(steps[:-1]), steps[-1]
    if isinstance(last, NearestMember):
        return partial(_after, head, last.winners)
    if isinstance(last, Outbid):
        widths = last.count, Winners(last.main), Winners(last.rivals)
        return partial(_after, head, partial(_outbid_winners, *widths))
    return None


def _after(head: Node, find: Callable[[Matrix], IntArray], X: Matrix) -> IntArray:
    return find(head(X))


def _outbid_winners(count: int, main: Winners, rivals: Winners, X: Matrix) -> IntArray:
    n_main, n_rivals = (each.tree(X[:1]).shape[1] for each in (main, rivals))
    best = rivals(X) - (n_rivals - count)
    return np.where(best >= 0, n_main + best, main(X))


def _move_origin(shift: Shift | None, affine: Affine) -> tuple[FloatArray | None, Affine]:
    """Return an origin that float32 holds, or None if it is near, and the node to follow it."""
    if shift is None:
        return None, affine
    is_far = np.linalg.norm(np.abs(shift.origin) @ np.abs(affine.weights)) > _FAR_ORIGIN
    origin = (shift.origin * is_far).astype(np.float32)
    intercept = affine.intercept + (origin - shift.origin) @ affine.weights
    return origin if is_far else None, Affine(affine.weights, intercept)


class _Projection:
    """x - origin and then an `Affine` node, in float32. Either step may be missing."""

    def __init__(self, origin: FloatArray | None, affine: Affine | None) -> None:
        self.origin, self.affine, self.is_safe = origin, affine, True
        if affine is not None:
            self.weights = np.ascontiguousarray(affine.weights, np.float32)
            self.intercept = affine.intercept.astype(np.float32)
            self.size = float(np.linalg.norm(affine.weights))
            self.offset = float(np.linalg.norm(affine.intercept))
            self.is_safe = _is_safe(self.size)

    def __call__(self, X: Matrix) -> tuple[Matrix, FloatArray, FloatArray]:
        """Return the points, their lengths, and for each a bound on the length of its error."""
        if sparse.issparse(X):
            X = shift(X, self.origin)
            X = (X if self.affine is None else self.affine(X)).astype(np.float32)
            return X, (lengths := _lengths(X)), _ROUNDING * lengths
        if self.origin is not None:
            X = np.subtract(X, self.origin, out=np.empty(X.shape, np.float32))
        lengths = _lengths(X := np.asarray(X, np.float32))
        if self.affine is None:
            return X, lengths, _ROUNDING * lengths
        points = X @ self.weights
        points += self.intercept
        errors = (X.shape[1] + 4) * _ROUNDING * (lengths * self.size + self.offset)
        return points, _lengths(points), errors


class _Screen(ABC):
    """The last node of a tree in float32, with the constants that follow it."""

    width: int  # the scores that it holds for a row

    def __init__(self, numbers: IntArray) -> None:
        self.width = len(numbers)
        self._tally = np.array([np.ones(len(numbers)), numbers], np.float32)

    @abstractmethod
    def score(
        self, points: Matrix, lengths: FloatArray, errors: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        """Return scores of shape (n_clusters, n_rows), and a bound on each row's errors in them.

        A row's scores may all be off by one amount. A cluster that cannot win may score too high.
        """

    def clear_winners(self, scores: FloatArray, errors: FloatArray) -> IntArray:
        """Return each row's winner, or -1 if the errors could have changed it."""
        np.greater_equal(scores, scores.max(axis=0) - 2 * errors, out=scores)
        counts, numbers = self._tally @ scores
        return np.where((counts == 1) & np.isfinite(errors), numbers, -1).astype(np.int32)


class _LinearScreen(_Screen):
    def __init__(self, weights: FloatArray, intercept: FloatArray, numbers: IntArray) -> None:
        super().__init__(numbers)
        self.weights, self.intercept = weights.astype(np.float32), intercept.astype(np.float32)
        self.size, self.offset = float(_lengths(weights).max()), float(np.abs(intercept).max())

    def score(
        self, points: Matrix, lengths: FloatArray, errors: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        rounding = (points.shape[1] + 4) * _ROUNDING * (lengths * self.size + self.offset)
        scores = np.ascontiguousarray(self.weights @ points.T)
        scores += self.intercept[:, None]
        return scores, rounding + self.size * errors


class _NearestScreen(_LinearScreen):
    def __init__(self, node: NearestRows, constants: FloatArray, numbers: IntArray) -> None:
        edges = np.append(node.starts, len(node.rows))
        intercept = np.repeat(constants, np.diff(edges)) - squared_norms(node.rows)
        super().__init__(2 * node.rows, intercept, numbers)
        self.groups, self.width = list(map(slice, edges[:-1], edges[1:])), len(node.rows)

    def score(
        self, points: Matrix, lengths: FloatArray, errors: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        scores, errors = super().score(points, lengths, errors)
        errors += (_ROUNDING * lengths) ** 2  # The node adds this term, and rounds.
        return np.array([scores[group].max(axis=0) for group in self.groups]), errors


class _QuadraticScreen(_Screen):
    """Of many Gaussians, it scores only those whose upper bound reaches some other's score."""

    def __init__(self, node: Quadratic, constants: FloatArray, numbers: IntArray) -> None:
        super().__init__(numbers)
        shifts = -np.einsum("pi,pij->pj", node.means, node.roots)
        self.roots = np.concatenate([node.roots, shifts[:, None]], axis=1).astype(np.float32)
        peaks = node.intercept + constants
        self.peaks, self.top = peaks.astype(np.float32), float(peaks.max())
        self.size = float(np.linalg.norm(node.roots, axis=(1, 2)).max())
        self.offset, self.height = float(_lengths(shifts).max()), float(np.abs(peaks).max())
        self.ceilings = None
        if len(peaks) >= _PRUNE_FROM_CLUSTERS:
            # With each inverse covariance P ⪰ s M, peak - s (x - m)' M (x - m) / 2 is a ceiling.
            inverses = np.linalg.inv(node.roots)
            whitener = np.linalg.inv(
                np.linalg.cholesky(np.einsum("pji,pjk->ik", inverses, inverses))
            )
            slopes = 0.999 / np.linalg.norm(inverses @ whitener.T, 2, axis=(1, 2)) ** 2
            self.whitener, centres = whitener.T, node.means @ whitener.T
            columns = [slopes[:, None] * centres, peaks - slopes * squared_norms(centres) / 2]
            self.ceilings = np.column_stack([*columns, -slopes / 2])

    def score(
        self, points: Matrix, lengths: FloatArray, errors: FloatArray
    ) -> tuple[FloatArray, FloatArray]:
        rounding = (points.shape[1] + 4) * _ROUNDING
        slip = self.size * errors + rounding * (lengths * self.size + self.offset)

        def bound(best: FloatArray) -> FloatArray:
            """A cluster that matters is at most this far, in its own spreads, from the row."""
            far = np.sqrt(2 * (self.top - best) + 2 * rounding * self.height) + 2 * slip
            return np.asarray(far * slip + rounding * (far**2 + self.height))

        rows = _with_ones(points := dense(points))
        if self.ceilings is None:
            scores = np.array([squared_norms(rows @ root) for root in self.roots])
            scores = self.peaks[:, None] - scores / 2
            return scores, bound(scores.max(axis=0))
        white = points @ self.whitener
        ceilings = np.column_stack([_with_ones(white), squared_norms(white)]) @ self.ceilings.T
        guesses = ceilings.argmax(axis=1)
        order, floor = np.argsort(guesses, kind="stable"), np.empty(len(rows), np.float32)
        floor[order] = self._score_pairs(rows, guesses[order], order)
        errors = bound(floor)
        is_open = ceilings >= (floor - 3 * errors)[:, None]
        is_open[order, guesses[order]] = False
        scores = np.full((self.width, len(rows)), -np.inf, np.float32)
        clusters, places = np.nonzero(is_open.T)
        scores[guesses[order], order] = floor[order]
        scores[clusters, places] = self._score_pairs(rows, clusters, places)
        return scores, errors

    def _score_pairs(self, rows: FloatArray, clusters: IntArray, places: IntArray) -> FloatArray:
        """Score the row at each place for one cluster. The clusters are sorted."""
        squares = np.empty(len(places), np.float32)
        edges = np.searchsorted(clusters, np.arange(self.width + 1))
        for p in np.flatnonzero(np.diff(edges)):
            pairs = slice(edges[p], edges[p + 1])
            squares[pairs] = squared_norms(rows.take(places[pairs], axis=0) @ self.roots[p])
        return np.asarray(self.peaks[clusters] - squares / 2)


def _fewest_products(steps: list[Node]) -> list[Node]:
    """Multiply two `Affine` nodes out if the second narrows the rows."""
    match steps:
        case [Affine() as first, Affine() as second] if len(second.intercept) < len(second.weights):
            return [Affine(first.weights @ second.weights, second(first.intercept[None])[0])]
    return steps


def _make_screen(node: Node | None, tail: Sequence[Node]) -> _Screen | None:
    """Return None unless the tail only renumbers the node's scores and adds constants to them."""
    if not isinstance(node, Affine | Quadratic | NearestRows):
        return None
    k = len(node.starts if isinstance(node, NearestRows) else node.intercept)
    order = Chain([step for step in tail if isinstance(step, Select)])(np.arange(k)[None])[0]
    if not np.array_equal(np.sort(order), np.arange(k)):
        return None
    numbers = np.argsort(order)
    constants = Chain(tail)(np.zeros((1, k)))[0, numbers]
    screen: _LinearScreen | _QuadraticScreen
    with np.errstate(all="ignore"):
        if isinstance(node, Affine):
            screen = _LinearScreen(node.weights.T, node.intercept + constants, numbers)
        else:
            kind = _QuadraticScreen if isinstance(node, Quadratic) else _NearestScreen
            screen = kind(node, constants, numbers)  # type: ignore[arg-type]
    return screen if _is_safe(screen.size) else None


def _is_safe(size: float | np.floating) -> bool:
    return bool(_SAFE_SIZES[0] < size < _SAFE_SIZES[1])


def _lengths(X: FloatArray) -> FloatArray:
    return np.sqrt(squared_norms(X))


def _with_ones(X: FloatArray) -> FloatArray:
    return np.column_stack([X, np.ones(len(X), X.dtype)])
