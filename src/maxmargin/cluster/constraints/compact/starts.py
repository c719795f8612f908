"""Where the centres of compact groups start, and where they go when they are stuck."""

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray, Matrix, dense


def bisect(
    points: Matrix, amounts: FloatArray, targets: FloatArray, rng: np.random.Generator
) -> IntArray:
    """Halve the rows again and again, into groups whose amounts are in proportion to `targets`.

    So centres start as densely as the rows lie, where k-means would spend more on sparse places.
    """
    labels = np.empty(len(amounts), np.intp)
    stack = [(np.arange(len(amounts)), rng.permutation(len(targets)))]
    while stack:
        rows, groups = stack.pop()
        if len(groups) == 1 or len(rows) < 2:
            labels[rows] = groups[0]
            continue
        half = (len(groups) + rng.integers(2)) // 2
        rows = rows[np.argsort(_along_a_long_axis(points[rows], rng), kind="stable")]
        totals = amounts[rows].cumsum()
        wanted = totals[-1] * targets[groups[:half]].sum() / targets[groups].sum()
        edge = np.searchsorted(totals, wanted)
        stack += [(rows[: edge + 1], groups[:half]), (rows[edge + 1 :], groups[half:])]
    return labels


def _along_a_long_axis(points: Matrix, rng: np.random.Generator) -> FloatArray:
    """Take a few steps of the power method, so that the axis is long but differs between starts."""
    along = rng.normal(size=points.shape[0])
    for _ in range(3):
        along = points @ (points.T @ ((along - along.mean()) / (np.ptp(along) or 1.0)))
    return np.asarray(along)


def relocate(
    points: Matrix,
    labels: IntArray,
    centres: FloatArray,
    needs: FloatArray,
    count: int,
    rng: np.random.Generator,
) -> FloatArray:
    """Move the centres of `count` groups with low `needs` to rows of groups with high ones.

    The order is partly random. Needs are positive, and infinite for a centre that must stay.
    """
    order = np.argsort(np.log(needs) + 0.5 * rng.gumbel(size=len(needs)))
    movers = order[np.isfinite(needs[order])]
    moved = centres.copy()
    for mover, host in zip(movers[: min(count, len(movers) // 2)], movers[::-1], strict=False):
        if len(rows := np.flatnonzero(labels == host)):
            moved[mover] = dense(points[rng.choice(rows, 1)])[0]
    return moved
