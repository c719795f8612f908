"""Conjugate gradients for several systems at once, so that they share each pass over the rows."""

from collections.abc import Callable

import numpy as np

from maxmargin.core.arrays import FloatArray
from maxmargin.core.results import Convergence


def solve_conjugate(
    multiply: Callable[[FloatArray], FloatArray],
    right: FloatArray,
    tol: float = 1e-7,
    max_iter: int = 1000,
) -> tuple[FloatArray, Convergence]:
    """Solve multiply(V) = right, where each column has its own positive definite matrix.

    The gap is the largest residual, relative to its right-hand side.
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
