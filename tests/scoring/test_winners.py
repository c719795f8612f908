import numpy as np
import pytest
from scipy import sparse

from maxmargin.scoring.build import chain, plus
from maxmargin.scoring.nodes import Affine, NearestRows, Normalize, Quadratic, Select, Shift, Sum
from maxmargin.scoring.winners import Winners

RANK = 8


def linear(rng, k):
    return Affine(rng.normal(size=(RANK, k)), rng.normal(size=k))


def quadratic(rng, k):
    roots = np.eye(RANK) + 0.3 * rng.normal(size=(k, RANK, RANK))
    return Quadratic(2 * rng.normal(size=(k, RANK)), roots, rng.normal(size=k))


def nearest(rng, k):
    return NearestRows(2 * rng.normal(size=(3 * k, RANK)), 3 * np.arange(k))


def random_tree(rng, last, k, origin=0.0, scale=1.0):
    projection = Affine(rng.normal(size=(12, RANK)) / (2 * scale), rng.normal(size=RANK))
    tree = chain(Shift(np.full(12, origin)), projection, last(rng, k), Select(rng.permutation(k)))
    return plus(tree, 0.1 * rng.normal(size=k))


def beside_the_boundaries(tree, X, halvings):
    """Bisect between pairs of rows, so that each ends a hair from a change of winner."""
    low, high = np.split(X, 2)
    for _ in range(halvings):
        middle = (low + high) / 2
        is_low = (tree(middle).argmax(axis=1) == tree(low).argmax(axis=1))[:, None]
        low, high = np.where(is_low, middle, low), np.where(is_low, high, middle)
    return np.vstack([low, high])


@pytest.mark.parametrize("last", [linear, quadratic, nearest])
@pytest.mark.parametrize("k", [2, 5, 40])
@pytest.mark.parametrize(
    ("origin", "scale"), [(0, 1), (3, 1), (1e5, 1), (0, 1e-30), (0, 1e30), (1, 1e-4)]
)
def test_the_winners_are_float64s_even_where_float32_cannot_tell(last, k, origin, scale):
    rng = np.random.default_rng(k)
    tree = random_tree(rng, last, k, origin, scale)
    X = origin + scale * rng.normal(size=(400, 12))
    X = np.vstack([X, *(beside_the_boundaries(tree, X, halvings) for halvings in (18, 26))])
    assert len(np.unique(tree(X).argmax(axis=1))) > 1
    np.testing.assert_array_equal(Winners(tree)(X), tree(X).argmax(axis=1))


@pytest.mark.parametrize("last", [linear, quadratic, nearest])
@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: X.astype(np.float32)])
def test_sparse_and_float32_rows_have_the_trees_winners(last, form):
    rng = np.random.default_rng(0)
    tree = chain(Normalize(), random_tree(rng, last, 15))
    X = form(rng.normal(size=(500, 12)) * (rng.random((500, 12)) < 0.5))
    np.testing.assert_array_equal(Winners(tree)(X), tree(X).argmax(axis=1))


@pytest.mark.parametrize("last", [linear, quadratic, nearest])
@pytest.mark.parametrize("cell", [1e18, 1e25, 1e60])
def test_a_row_that_overflows_float32_has_the_trees_winner(last, cell):
    rng = np.random.default_rng(0)
    tree, X = random_tree(rng, last, 15), rng.normal(size=(50, 12))
    X[np.arange(12), np.arange(12)] = cell
    np.testing.assert_array_equal(Winners(tree)(X), tree(X).argmax(axis=1))


@pytest.mark.parametrize("last", [linear, quadratic, nearest])
def test_few_rows_are_scored_in_float64(last):
    rng, counts = np.random.default_rng(0), []
    winners = Winners(tree := random_tree(rng, last, 40))
    winners.tree = lambda X: counts.append(len(X)) or tree(X)
    winners(rng.normal(size=(5000, 12)))
    assert sum(counts) < 100


def test_a_tie_goes_to_the_first_cluster():
    tree = Affine(np.array([[0.0, 1.0, 1.0]]), np.zeros(3))
    assert Winners(tree)(np.array([[1.0], [0.0], [-1.0]])).tolist() == [1, 0, 0]


def test_wide_sparse_rows_stay_sparse():
    n = 500_000  # As a dense array, one tile of these rows would take 700 GB.
    weights = np.random.default_rng(0).normal(size=(n, 3))
    tree = chain(Normalize(), Affine(weights, np.zeros(3)))
    labels = Winners(tree)(sparse.eye_array(n, format="csr"))
    np.testing.assert_array_equal(labels, weights.argmax(axis=1))


def test_a_tree_with_no_screen_is_scored_over_many_tiles():
    rng = np.random.default_rng(0)
    tree, X = Sum([linear(rng, 1000), linear(rng, 1000)]), rng.normal(size=(2000, RANK))
    np.testing.assert_array_equal(Winners(tree)(X), tree(X).argmax(axis=1))
