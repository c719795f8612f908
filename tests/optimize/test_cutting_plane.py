import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin.kernels.formulas import PolynomialKernel, RBFKernel
from maxmargin.optimize.cutting_plane.dense_preimage import DenseSearch
from maxmargin.optimize.cutting_plane.loss import AbsoluteLoss
from maxmargin.optimize.cutting_plane.packed import PackedMatrix
from maxmargin.optimize.cutting_plane.preimage import find_preimage


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 2, 51, 5000, 60_000]),
    st.sampled_from([0, 1, 12]),
    st.sampled_from([0, 1, 400]),
    st.booleans(),
)
def test_the_loss_is_that_of_a_full_sort_and_its_cut_is_tight(seed, n, digits, skew, is_centred):
    rng = np.random.default_rng(seed)
    start, change = rng.normal(size=(2, n)).round(digits)
    weight = rng.random(n) ** skew * (rng.random(n) < 0.9 if skew else 1)
    weight[0] = 1
    shares, residuals = weight / weight.sum(), start - 0.5 * change
    order = residuals.argsort()
    median = residuals[order][np.cumsum(shares[order]).searchsorted(0.5)]
    expected = shares @ np.abs(residuals - (shares @ residuals if is_centred else median))
    loss = AbsoluteLoss(shares, is_centred)
    value, intercept = loss.along(start, 0.5, change)
    assert (value, shares @ np.abs(residuals - intercept)) == pytest.approx((expected, expected))
    cut = loss.cut(residuals)
    weights = cut.add_to(np.zeros(n), 1.0, shares)
    assert (weights.sum(), weights @ residuals) == pytest.approx((0, expected), abs=1e-9)
    assert cut.dot(shares * start) == pytest.approx(weights @ start)


@pytest.mark.parametrize("n_rows", [1, 512, 5001])
def test_packed_products_are_near_the_exact_ones_for_any_count_of_threads(n_rows):
    rng = np.random.default_rng(0)
    matrix, coef = rng.normal(size=(n_rows, 4)) * [1, 1e-9, 0, 1e9], np.array([1, 1e9, 5, 1e-9])
    weights = rng.normal(size=n_rows) / n_rows
    one, three = (PackedMatrix(matrix.__getitem__, matrix.shape, n) for n in (1, 3))
    np.testing.assert_allclose(one.times(coef), matrix @ coef, atol=3e-4)
    np.testing.assert_allclose(one.weigh(weights) * coef, weights @ matrix * coef, atol=1e-5)
    assert np.array_equal(one.times(coef), three.times(coef))
    assert np.array_equal(one.weigh(weights), three.weigh(weights))


def test_an_extreme_row_coarsens_only_its_own_tile():
    matrix = np.random.default_rng(0).normal(size=(2000, 1))
    matrix[0] = 1e12
    found = PackedMatrix(matrix.__getitem__, matrix.shape, 1).times(np.ones(1))
    np.testing.assert_allclose(found[512:], matrix[512:, 0], atol=1e-4)


@pytest.mark.parametrize("kernel", [RBFKernel(0.5), PolynomialKernel(0.5, 3, 1.0)])
@pytest.mark.parametrize("shape", [(80, 5), (700, 200)])
def test_the_compiled_search_goes_as_far_as_the_general_one(kernel, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=shape) * (np.arange(shape[1]) != 2) / np.sqrt(shape[1])
    total, search = kernel.sum_over(X), DenseSearch(kernel, X, 1.0)
    for row in range(5):
        weights = np.sign(X[:, row] + 0.01) / len(X)

        def length(b, weights=weights):
            return abs(weights @ kernel(X, b[None])[:, 0]) / np.sqrt(kernel(b[None], b[None])[0, 0])

        general = find_preimage(kernel, lambda b, c=weights: total(b, c), X[row], 1.0)
        assert length(search(weights, row)) == pytest.approx(length(general), rel=0.01)
        assert length(general) > length(X[row])
