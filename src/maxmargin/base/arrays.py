"""Array types, and the few operations that differ between dense and sparse matrices."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

FloatArray: TypeAlias = NDArray[np.floating[Any]]
IntArray: TypeAlias = NDArray[np.integer[Any]]
BoolArray: TypeAlias = NDArray[np.bool_]
# A 2-D ndarray or a CSR array. Their stubs share too little for a union to check anything.
Matrix: TypeAlias = Any


def dense(X: Matrix) -> FloatArray:
    """Return `X` as an ndarray."""
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def like(X: Matrix, model: Matrix) -> Matrix:
    """Return `X` sparse if `model` is sparse, and dense otherwise."""
    return sparse.csr_array(X) if sparse.issparse(model) else dense(X)


def stack(parts: list[Matrix]) -> Matrix:
    """Join matrices, or vectors, one below the other."""
    if sparse.issparse(parts[0]):
        return sparse.csr_array(sparse.vstack(parts, format="csr"))
    return np.concatenate(parts)


def join_columns(parts: list[Matrix]) -> Matrix:
    """Join matrices side by side, sparse if any of them is."""
    if any(map(sparse.issparse, parts)):
        return sparse.hstack(list(map(sparse.csr_array, parts)), format="csr")
    return np.hstack(parts)


def tiles(n_rows: int, width: int, cells: int = 2**17, least: int = 16) -> list[slice]:
    """Divide rows into runs of about so many cells, which by default stay in the cache."""
    step = max(least, cells // width)
    return [slice(start, start + step) for start in range(0, n_rows, step)]


def scale_rows(X: Matrix, factors: FloatArray) -> Matrix:
    """Multiply each row by its factor."""
    return sparse.diags_array(factors) @ X if sparse.issparse(X) else X * factors[:, None]


def squared_norms(X: Matrix) -> FloatArray:
    """Return the squared length of each row."""
    if sparse.issparse(X):
        return np.asarray(X.multiply(X).sum(axis=1)).ravel()
    return np.asarray(np.einsum("ij,ij->i", X, X))


def squared_distances(A: Matrix, B: Matrix) -> FloatArray:
    """Return all squared distances by one matrix product. Shift the rows to an origin first."""
    distances = dense(A @ B.T)
    distances *= -2.0
    distances += squared_norms(A)[:, None]
    distances += squared_norms(B)
    return np.maximum(distances, 0.0, out=distances)


def row_products(A: Matrix, first: IntArray, B: Matrix, second: IntArray) -> FloatArray:
    """Return the product of A[first[i]] and B[second[i]], for each i. Both are dense or sparse."""
    products = np.empty(len(first))
    width = max(A.size // max(A.shape[0], 1), B.size // max(B.shape[0], 1), 1)
    for tile in tiles(len(first), width, 2**20):
        products[tile] = (A[first[tile]] * B[second[tile]]).sum(axis=1)
    return products


def find_origin(X: Matrix) -> FloatArray:
    """Return a point amid the rows, from which sums of squares do not cancel.

    It is each column's median, which ignores outliers and is zero in a mostly empty column,
    so that `shift` keeps sparse rows sparse.
    """
    if not sparse.issparse(X):
        ordered = np.array(X.T, np.float64, order="C")
        ordered.sort()  # which is several times as fast as `np.median`
        return np.asarray((ordered[:, (len(X) - 1) // 2] + ordered[:, len(X) // 2]) / 2)
    origin = np.zeros(X.shape[1])
    full = np.flatnonzero(2 * np.bincount(X.indices, minlength=X.shape[1]) >= X.shape[0])
    origin[full] = np.median(X[:, full].toarray(), axis=0)
    return origin


def shift(X: Matrix, origin: FloatArray | None) -> Matrix:
    """Return `X - origin` in float64, sparse if `X` is. With no origin, return `X` itself."""
    if origin is None:
        return X
    if not sparse.issparse(X):
        return X - origin
    X = sparse.csr_array(X, dtype=np.float64)
    if not origin.any():
        return X
    return X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])


def indicators(labels: IntArray, n_groups: int) -> Matrix:
    """Return the sparse (n_rows, n_groups) matrix that has a 1 at each row's group."""
    starts = np.arange(len(labels) + 1, dtype=np.int32)
    ones = np.ones(len(labels))
    return sparse.csr_array((ones, labels.astype(np.int32), starts), (len(labels), n_groups))


def group_rows(labels: IntArray, n_groups: int) -> list[IntArray]:
    """Return the positions of each group's rows, in their order."""
    order = np.argsort(labels.astype(np.min_scalar_type(n_groups)), kind="stable")  # by radix
    return np.split(order, np.bincount(labels, minlength=n_groups).cumsum()[:-1])


def ranks_in_groups(labels: IntArray, keys: FloatArray) -> IntArray:
    """Return each row's place in its group, from 0 for the lowest key."""
    order, sizes = np.lexsort((keys, labels)), np.bincount(labels)
    ranks = np.empty(len(labels), np.intp)
    ranks[order] = np.arange(len(labels)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return ranks


def mean_operator(labels: IntArray, weight: FloatArray, n_groups: int) -> Matrix:
    """Return the sparse A for which `A @ X` holds each group's weighted mean, or 0 if empty."""
    totals = np.bincount(labels, weight, n_groups)
    shares = weight / np.where(totals > 0, totals, 1.0)[labels]
    starts = np.arange(len(labels) + 1, dtype=np.int32)
    shape = n_groups, len(labels)
    return sparse.csc_array((shares, labels.astype(np.int32), starts), shape).tocsr()


def column_moments(X: Matrix, weight: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Return each column's weighted mean and variance. Shift sparse rows to an origin first."""
    shares = weight / weight.sum()
    mean = shares @ X
    if sparse.issparse(X):
        return mean, np.maximum(shares @ X.multiply(X) - mean**2, 0.0)
    return mean, shares @ (X - mean) ** 2
