"""A quadratic program on the simplex that gains one variable at a time.

    minimise  ½ x' G x - gains' x   over x >= 0 that sum to 1

It is Wolfe's active-set method. On the simplex, adding a constant ρ to every entry of G changes
no step, and it makes G definite on any affinely independent support. Cholesky's factor R of that
block is updated as a variable enters or leaves, so that a step takes quadratic time.
"""

import math

import numpy as np

from maxmargin.base.arrays import FloatArray, IntArray
from maxmargin.base.compiled import dot, helper, reordered

_LIFT = 1e-13  # of the diagonal. It lets a dependent variable in, which then drives another out.
_SLACK = 1e-11  # of the largest gain. A smaller advantage is taken for rounding error.


class SimplexProgram:
    """Holds the program and its last answer, from which the next `solve` starts."""

    def __init__(self, gram: FloatArray, gains: FloatArray, start: FloatArray) -> None:
        """`gram` is (m, m) and may be singular. `gains` and the feasible `start` are (m,)."""
        self._size, self._n_factored, self._rho = len(start), 0, 0.0
        self._gram, self._gains, self._x = gram, gains, start
        self._factor: FloatArray = np.empty((0, 0))
        self._support: IntArray = np.empty(0, np.intp)
        self._slopes: FloatArray = np.empty(0)  # G x - gains, as of the last `solve`
        self._make_room()

    @classmethod
    def of_zeros(cls) -> "SimplexProgram":
        """Return the program of one variable that has no cost, as the cut "loss >= 0" does."""
        return cls(np.zeros((1, 1)), np.zeros(1), np.ones(1))

    @property
    def gram(self) -> FloatArray:
        return self._gram[: self._size, : self._size]

    @property
    def gains(self) -> FloatArray:
        return self._gains[: self._size]

    @property
    def x(self) -> FloatArray:
        """The last answer. It is a view, which the next `solve` overwrites."""
        return self._x[: self._size]

    def add(self, products: FloatArray, gain: float) -> None:
        """Add a variable at 0. `products` is its row of G, and ends with its own entry."""
        if (last := self._size) == len(self._x):
            self._make_room()
        self._size += 1
        self._gram[last, : last + 1] = self._gram[: last + 1, last] = products
        self._gains[last], self._slopes[last] = gain, products @ self.x - gain

    def solve(self) -> float:
        """Move `x` to the minimum, and return x' G x. Every iterate is feasible."""
        if self._n_factored == 0:
            self._rho = float(self.gram.diagonal().mean() + np.abs(self.gains).max()) or 1.0
        state = self._slopes, self._factor, self._support, self._n_factored, self._rho
        self._n_factored, square = _minimise(self._gram, self.gains, self.x, *state)
        return square

    def _make_room(self) -> None:
        room = self._size + max(32, self._size // 2)
        self._gram, self._factor = _enlarged(self._gram, room), _enlarged(self._factor, room)
        self._gains, self._x = _enlarged(self._gains, room), _enlarged(self._x, room)
        self._support, self._slopes = _enlarged(self._support, room), _enlarged(self._slopes, room)


def _enlarged(array: np.ndarray, length: int) -> np.ndarray:
    larger = np.zeros((length,) * array.ndim, array.dtype)
    larger[(slice(len(array)),) * array.ndim] = array
    return larger


@reordered
def _minimise(
    gram: FloatArray,
    gains: FloatArray,
    x: FloatArray,
    slopes: FloatArray,
    factor: FloatArray,
    support: IntArray,
    m: int,
    rho: float,
) -> tuple[int, float]:
    """Return the new size of the support, whose first `m` entries are factored, and x' G x."""
    size, top = len(x), 0.0
    # With s the support's slopes, less their mean, the rows of `solved` are R⁻ᵀs and R⁻ᵀ1. The
    # third is for a newcomer's column.
    step, solved = np.empty(size), np.empty((3, size))
    is_fresh, reach = m == 0, 1.0
    for j in range(size):
        top = max(top, abs(gains[j]))
        if is_fresh and x[j] > 0:
            m = _enter(gram, slopes, 0.0, factor, support, m, j, rho, solved)
    if is_fresh:
        _price(gram, gains, x, support, m, slopes)
    for _ in range(20 + 5 * size):
        mean, best, least = dot(slopes, x), 0, slopes[0]
        for j in range(size):
            if slopes[j] < least:
                best, least = j, slopes[j]
        if is_fresh:  # A new start settles on its own support first: its last entry enters again.
            m, best = m - 1, support[m - 1]
        elif reach == 0 or x[best] > 0 or least >= mean - _SLACK * top:
            break  # A step of 0 means that the last newcomer's advantage was rounding error.
        m = _enter(gram, slopes, mean, factor, support, m, best, rho, solved)
        reach, leaving = 1.0, 0
        while leaving >= 0 and reach > 0:
            reach, leaving = _advance(x, factor, support, m, solved, step)
            if leaving >= 0:
                m = _leave(factor, support, m, leaving, solved)
        total = 0.0
        for j in range(size):
            total += x[j]
        for j in range(size):
            x[j] /= total
        _price(gram, gains, x, support, m, slopes)
        is_fresh = False
    return m, dot(slopes, x) + dot(gains, x)


@helper
def _price(
    gram: FloatArray,
    gains: FloatArray,
    x: FloatArray,
    support: IntArray,
    m: int,
    slopes: FloatArray,
) -> None:
    """Fill in the slopes G x - gains."""
    for j in range(len(x)):
        slopes[j] = -gains[j]
    for i in range(0, m - 3, 4):  # Four rows at a time spare most of the stores.
        p, q, r, s = support[i], support[i + 1], support[i + 2], support[i + 3]
        a, b, c, d = x[p], x[q], x[r], x[s]
        for j in range(len(x)):
            slopes[j] += a * gram[p, j] + b * gram[q, j] + c * gram[r, j] + d * gram[s, j]
    for i in range(m - m % 4, m):
        p, a = support[i], x[support[i]]
        for j in range(len(x)):
            slopes[j] += a * gram[p, j]


@helper
def _enter(
    gram: FloatArray,
    slopes: FloatArray,
    mean: float,
    factor: FloatArray,
    support: IntArray,
    m: int,
    new: int,
    rho: float,
    solved: FloatArray,
) -> int:
    """Add a column to R, solve for `solved` in the same sweep, and return the support's size."""
    support[m] = new
    u, v, column = solved[0], solved[1], solved[2]
    for i in range(m + 1):
        u[i], v[i], column[i] = slopes[support[i]] - mean, 1.0, gram[new, support[i]] + rho
    for i in range(m):
        inverse = 1.0 / factor[i, i]
        a, b, c = u[i] * inverse, v[i] * inverse, column[i] * inverse
        u[i], v[i], factor[i, m] = a, b, c
        # Loops over slices, from 0, are those that the compiler turns into vector code.
        row, us, vs, cs = factor[i, i + 1 : m + 1], u[i + 1 :], v[i + 1 :], column[i + 1 :]
        for j in range(len(row)):
            entry = row[j]
            us[j] -= a * entry
            vs[j] -= b * entry
            cs[j] -= c * entry
    factor[m, m] = math.sqrt(max(column[m], 0.0) + _LIFT * (gram[new, new] + rho))
    u[m] /= factor[m, m]
    v[m] /= factor[m, m]
    return m + 1


@helper
def _advance(
    x: FloatArray,
    factor: FloatArray,
    support: IntArray,
    m: int,
    solved: FloatArray,
    step: FloatArray,
) -> tuple[float, int]:
    """Step towards the minimum on the support's affine hull, until some variable reaches 0.

    Return the share of the step that was taken, and that variable's place in the support, or -1.
    """
    u, v = solved[0, :m], solved[1, :m]
    multiplier = dot(u, v) / dot(v, v)
    reach, leaving = 1.0, -1
    for i in range(m - 1, -1, -1):
        u[i] -= multiplier * v[i]
        step[i] = (u[i] + dot(factor[i, i + 1 :], step[i + 1 : m])) * (-1 / factor[i, i])
    for i in range(m):
        if x[support[i]] + reach * step[i] <= 0 and step[i] < 0:
            reach, leaving = x[support[i]] / -step[i], i
    for i in range(m):
        x[support[i]] = 0.0 if i == leaving else max(x[support[i]] + reach * step[i], 0.0)
        u[i] *= 1 - reach
    return reach, leaving


@helper
def _leave(factor: FloatArray, support: IntArray, m: int, place: int, solved: FloatArray) -> int:
    """Delete a column of R, restore its triangle by Givens rotations, and return the new size."""
    for i in range(place + 1):
        row = factor[i, place:m]
        for j in range(len(row) - 1):
            row[j] = row[j + 1]
    for i in range(place, m - 1):
        support[i] = support[i + 1]
        upper, lower = factor[i, i : m - 1], factor[i + 1, i:m]
        inverse = 1 / math.sqrt(upper[0] ** 2 + lower[1] ** 2)
        c, s = upper[0] * inverse, lower[1] * inverse
        for j in range(len(upper)):
            a, b = upper[j], lower[j + 1]
            upper[j], lower[j] = c * a + s * b, c * b - s * a
        for k in range(2):
            a, b = solved[k, i], solved[k, i + 1]
            solved[k, i], solved[k, i + 1] = c * a + s * b, c * b - s * a
    return m - 1
