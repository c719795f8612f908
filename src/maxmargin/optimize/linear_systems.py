"""Positive definite systems: directly, or by conjugate gradients where they are too large."""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from maxmargin.base.arrays import FloatArray
from maxmargin.optimize.convergence import Convergence


def solve_positive(matrix: FloatArray, right: FloatArray) -> FloatArray:
    """Solve matrix @ x = right, of shapes (d, d) and (d,), by Cholesky's factor.

    If rounding makes that fail, the diagonal is raised a little.
    """
    for lift in 10.0 ** np.arange(-14, 1, 2):
        factor, failure = linalg.lapack.dpotrf(matrix.T, lower=True, clean=False)
        if not failure:
            return np.asarray(linalg.lapack.dpotrs(factor, right, lower=True)[0])
        matrix = matrix + np.diag(lift * (np.abs(matrix.diagonal()) + 1e-300))
    raise ValueError("The solver met a matrix that is not finite. Scale the columns.")


def solve_conjugate(
    multiply: Callable[[FloatArray], FloatArray],
    right: FloatArray,
    tol: float = 1e-7,
    max_iter: int = 1000,
) -> tuple[FloatArray, Convergence]:
    """Solve multiply(V) = right, both (d, m), where each column has a positive definite matrix.

    The columns share each product, and so each pass over the rows. The gap is the largest
    residual, relative to its right-hand side.
    """
    solution, residual, direction = np.zeros_like(right), right.copy(), right.copy()
    squares = np.einsum("ij,ij->j", right, right)
    first = np.where(squares > 0, squares, 1.0)
    n_iter = 0
    while (gap := float(np.sqrt((squares / first).max()))) > tol and n_iter < max_iter:
        n_iter += 1
        image = multiply(direction)
        is_open = squares > tol**2 * first
        curvature = np.einsum("ij,ij->j", direction, image)
        step = np.divide(squares, curvature, out=np.zeros_like(squares), where=is_open)
        solution += step * direction
        residual -= step * image
        last, squares = squares, np.einsum("ij,ij->j", residual, residual)
        direction *= np.divide(squares, last, out=np.zeros_like(squares), where=is_open)
        direction += residual
    return solution, Convergence("converged" if gap <= tol else "max_iter", n_iter, gap)
