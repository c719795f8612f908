"""A small quadratic program on the simplex, by an active set that starts from the last answer."""

import numpy as np

from maxmargin.base.arrays import FloatArray


def minimise_on_simplex(gram: FloatArray, gains: FloatArray, start: FloatArray) -> FloatArray:
    """Minimise ½ x' gram x - gains' x over x >= 0 that sum to 1, from such an x.

    `gram` is (m, m) and may be singular, and `gains` and `start` are (m,). Every iterate is
    feasible and no worse than the last.
    """
    x, support = start.copy(), np.flatnonzero(start)
    lift = 1e-13 * gram.diagonal() + 1e-14 * np.abs(gains).max() + 1e-300
    for _ in range(20 + 5 * len(x)):
        # The best point on the support's affine hull, as a step, so that rounding stays small.
        size = len(support)
        system = np.ones((size + 1, size + 1))
        system[:size, :size] = gram[np.ix_(support, support)] + np.diag(lift[support])
        system[size, size] = 0.0
        slopes = gram[support] @ x - gains[support]
        step = np.linalg.solve(system, np.append(-slopes, 0.0))[:size]
        falling = np.flatnonzero(x[support] + step < 0)
        if len(falling):
            reach = x[support[falling]] / -step[falling]
            x[support] = np.maximum(x[support] + reach.min() * step, 0.0)
            x[support[falling[reach.argmin()]]] = 0.0
            support = np.flatnonzero(x)
            if reach.min() == 0:  # The newcomer's advantage was rounding error.
                break
            continue
        x[support] += step
        slopes = gram @ x - gains
        best = int(slopes.argmin())
        if best in support or slopes[best] >= x @ slopes - 1e-11 * np.abs(gains).max():
            break
        support = np.append(np.flatnonzero(x), best)
    return np.asarray(x / x.sum())
