import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from maxmargin.kernels.cells import search_cells
from maxmargin.kernels.centres import Points


def rows_of(kind, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 5))
    if kind == "far apart":
        X[::2, 0] += 1e5
    elif kind == "wild cell":
        X[-1, 0] = 1e22  # The other rows' squares are then subnormal in float32.
    return X * {"tiny": 1e-30, "huge": 1e50}.get(kind, 1.0)


KINDS = ["plain", "tiny", "huge", "far apart", "wild cell"]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("kind", KINDS)
def test_points_get_the_nearest_centre_of_each_set(kind, form):
    X = rows_of(kind, 300)
    sets = X[:14].reshape(2, 7, -1)
    labels, squares = Points(form(X)).nearest(sets)
    for run, centres in enumerate(sets):
        exact = cdist(X[14:-1], centres, "sqeuclidean")
        assert np.array_equal(labels[run, 14:-1], exact.argmin(axis=1))
        assert np.allclose(squares[run, 14:-1], exact.min(axis=1), rtol=1e-3, atol=0)


def test_means_are_weighted_and_skip_empty_labels():
    means = Points(np.array([[0.0], [4.0], [7.0]])).means(
        np.array([0, 0, 3]), np.array([3.0, 1, 2])
    )
    assert means.tolist() == [[1.0], [7.0]]


@pytest.mark.parametrize("n_rows", [1, 2, 20, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_few_rows_get_their_exact_neighbours(kind, n_rows):
    X, count = rows_of(kind, n_rows), min(n_rows, 6)
    exact = np.sort(cdist(X, X, "sqeuclidean"), axis=1)[:, :count]
    assert np.allclose(search_cells(X, count, 1).distances, exact, rtol=1e-9, atol=0)


@pytest.mark.parametrize("kind", ["plain", "far apart"])
def test_many_rows_get_nearly_all_their_neighbours(kind):
    X = rows_of(kind, 12_000)
    found = search_cells(X, 10, 2, is_rough=True).indices[::61]
    exact = np.argpartition(cdist(X[::61], X), 10, axis=1)[:, :10]
    assert (found[:, :, None] == exact[:, None]).any(axis=1).mean() > 0.98


def test_neighbours_do_not_depend_on_the_threads():
    X = rows_of("plain", 3000).round()
    one, three = (search_cells(X, 5, n_jobs, is_rough=True) for n_jobs in (1, 3))
    assert np.array_equal(one.indices, three.indices)
    assert np.array_equal(one.distances, three.distances)
