import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import normalize

from maxmargin.kernels.formulas import RBFKernel
from maxmargin.scoring import nodes
from maxmargin.scoring.build import chain, first_affine, plus

RNG = np.random.default_rng(0)
X, W, B = np.maximum(RNG.normal(size=(20, 3)), 0), RNG.normal(size=(3, 2)), RNG.normal(size=2)
AFFINE = nodes.Affine(W, B)


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
@pytest.mark.parametrize(
    ("node", "expected"),
    [
        (nodes.Chain(), X),
        (chain(nodes.Shift(X[0]), AFFINE, nodes.Tanh()), np.tanh((X - X[0]) @ W + B)),
        (nodes.Sum([nodes.Chain(), nodes.Select(np.array([2, 1, 0]))]), X + X[:, ::-1]),
        (nodes.Concatenate([AFFINE, nodes.Chain()]), np.c_[X @ W + B, X]),
        (plus(AFFINE, -B), X @ W),
        (nodes.KernelValues(RBFKernel(0.3, X[1]), X[:4]), rbf_kernel(X, X[:4], 0.3)),
        (chain(nodes.Affine(W, 0 * B), nodes.Normalize()), normalize(X @ W)),
        (chain(AFFINE, nodes.Clip(B - 1, B)), np.clip(X @ W, -1, 0) + B),
        (chain(AFFINE, nodes.Lookup(W.T)), W.T[(X @ W + B).argmax(axis=1)]),
    ],
)
def test_a_node_gives_its_formula_and_leaves_the_rows_alone(node, expected, container):
    rows = container(X)
    np.testing.assert_allclose(sparse.csr_array(node(rows)).toarray(), expected, atol=1e-12)
    np.testing.assert_array_equal(sparse.csr_array(rows).toarray(), X)


def test_a_quadratic_node_gives_gaussian_log_densities():
    roots = RNG.normal(size=(2, 3, 3))
    densities = [
        stats.multivariate_normal(m, np.linalg.inv(r @ r.T))
        for m, r in zip(X[:2], roots, strict=True)
    ]
    peaks = np.array([density.logpdf(density.mean) for density in densities])
    expected = np.column_stack([density.logpdf(X) for density in densities])
    np.testing.assert_allclose(nodes.Quadratic(X[:2], roots, peaks)(X), expected)


def test_one_vs_one_gives_each_class_its_worst_score():
    # Class 1 beats 0 by 1, class 0 beats 2 by 2, and class 1 beats 2 by 3.
    assert nodes.OneVsOne(3)(np.array([[1.0, -2.0, -3.0]])).tolist() == [[-1.0, 1.0, -3.0]]


def test_weights_are_found_only_on_the_columns_themselves():
    assert first_affine(chain(chain(nodes.Chain(), AFFINE), nodes.Tanh()), X.shape[1]) is AFFINE
    assert first_affine(chain(nodes.Shift(X[0]), AFFINE), X.shape[1]) is None
