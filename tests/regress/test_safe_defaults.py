import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse
from sklearn.linear_model import QuantileRegressor

from maxmargin import LocalSVR, SparseKernelSVR


@pytest.mark.parametrize("neighborhood", ["causal", "nearest"])
def test_the_automatic_tube_does_not_flatten_a_weekly_cycle(neighborhood):
    rng = np.random.default_rng(0)
    riders = np.tile([20, 21, 21, 21, 19, 6, 4], 120) + rng.normal(size=840)
    riders[rng.random(840) < 0.04] = 5  # holidays
    lagged = sliding_window_view(riders, 15)
    X, y = lagged[:, :-1], lagged[:, -1]
    models = LocalSVR(neighborhood=neighborhood), QuantileRegressor(alpha=0)
    ours, best = (np.abs(m.fit(X[:600], y[:600]).predict(X[600:]) - y[600:]).mean() for m in models)
    assert ours < 1.05 * best


def test_the_automatic_tube_is_the_one_that_is_fitted():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(90, 20)), rng.normal(size=90)
    auto = LocalSVR(alpha=0).fit(X, y)
    assert auto.tube_scale_ > 0  # With no ridge, only the tube keeps it from fitting the noise.
    np.testing.assert_allclose(
        LocalSVR(alpha=0, tube_scale=auto.tube_scale_).fit(X, y).coef_, auto.coef_
    )


@pytest.mark.parametrize("place", [(3, 2), (3, 3)], ids=["cell", "target"])
@pytest.mark.parametrize(
    "model",
    [
        LocalSVR(),
        LocalSVR(neighborhood="causal"),
        LocalSVR(kernel="rbf", n_landmarks=50),
        SparseKernelSVR(n_landmarks=20),
        SparseKernelSVR(kernel="linear"),
    ],
    ids=repr,
)
def test_one_wild_value_costs_nothing(model, place):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 3))
    table = np.column_stack([X, X @ [1, 2, 3] + rng.normal(size=300) / 2])
    table[place] = 1e9
    model.set_params(random_state=0).fit(table[:, :3], table[:, 3])
    assert model.score(X, X @ [1, 2, 3]) > 0.99


@pytest.mark.parametrize("model", [LocalSVR(), SparseKernelSVR(kernel="linear")], ids=repr)
def test_empty_columns_change_nothing(model):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(40, 5)), rng.normal(size=40)
    columns = np.array([3, 70, 500, 9000, 999_999])
    wide = sparse.csr_array((X.ravel(), np.tile(columns, 40), np.arange(41) * 5), (40, 10**6))
    expected = model.set_params(random_state=0).fit(X, y + X[:, 0]).coef_
    np.testing.assert_allclose(model.fit(wide, y + X[:, 0]).coef_[columns], expected, atol=1e-6)
    assert np.count_nonzero(model.coef_) == 5
