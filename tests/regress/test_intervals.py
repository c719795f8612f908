import numpy as np
import pytest
from scipy import sparse, stats
from sklearn.exceptions import NotFittedError

from maxmargin import LocalSVR, SparseKernelSVR
from maxmargin.regress.intervals import fit_band, split_rows
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.nodes import Affine

pytestmark = pytest.mark.filterwarnings("ignore:The fit collapsed")


def make_rows(seed, n, d=4, noise=lambda X: 0.1 + X[:, 1] ** 2 / 2):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (n, d))
    return X, X[:, 0] + noise(X) * rng.normal(size=n)


def holds(ends, y):
    return (ends[:, 0] <= y) & (y <= ends[:, 1])


def interval_score(ends, y):
    misses = np.maximum(ends[:, 0] - y, 0) + np.maximum(y - ends[:, 1], 0)
    return np.mean(ends[:, 1] - ends[:, 0] + 20 * misses)


@pytest.mark.parametrize("model", [LocalSVR(), SparseKernelSVR(n_landmarks=20)], ids=repr)
def test_intervals_follow_the_noise_and_hold_their_share_at_every_width(model):
    (X, y), (new, truth) = make_rows(0, 6000), make_rows(1, 20_000)
    ends = model.set_params(coverage=0.9, random_state=0).fit(X, y).predict_interval(new)
    inside = holds(ends, truth)
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
    assert inside[np.argsort(np.diff(ends)[:, 0])].reshape(5, -1).mean(axis=1).min() > 0.85
    reach = np.quantile(np.abs(truth - new[:, 0]), 0.9)  # the best constant one
    assert interval_score(ends, truth) < 0.8 * interval_score(new[:, :1] + [-reach, reach], truth)


@pytest.mark.parametrize(("n_held", "rank"), [(9, 9), (19, 18), (25, 24)])
@pytest.mark.slow
def test_the_mean_coverage_is_the_conformal_rank_over_the_held_rows_and_one(n_held, rank):
    centre, shares = Affine(np.array([[1.0], [0.0]]), np.zeros(1)), []
    for seed in range(150):
        X, y = make_rows(seed, 20 + n_held, 2, lambda X: 1.0)
        fitted, held = (ArraySource(X[part], y=y[part]) for part in (slice(20), slice(20, None)))
        band = fit_band(centre, fitted, held, 0.9, seed)
        assert holds(band(X[20:]) + np.array([-1e-9, 1e-9]), y[20:]).sum() == rank
        shares.append(np.diff(stats.norm.cdf(band(X[:1]) - X[0, 0])))
    assert np.mean(shares) == pytest.approx(rank / (n_held + 1), abs=0.025)


def test_even_noise_gets_an_even_band_and_skewed_noise_a_skewed_one():
    X, y = make_rows(0, 3000, noise=lambda X: 0.0)
    y += np.random.default_rng(1).exponential(size=len(y))
    ends = LocalSVR(coverage=0.9, random_state=0).fit(X, y).predict_interval(X) - X[:, :1]
    assert np.median(ends, axis=0) == pytest.approx(stats.expon.ppf([0.05, 0.95]), abs=0.2)
    assert np.diff(ends).std() < 0.1 * np.diff(ends).mean()


@pytest.mark.parametrize("estimator", [LocalSVR, SparseKernelSVR])
def test_a_coverage_leaves_the_predictions_as_they_are_and_inside_their_intervals(estimator):
    X, y = make_rows(0, 60)
    plain, banded = (estimator(coverage=c, random_state=0).fit(X, y) for c in (None, 0.5))
    np.testing.assert_array_equal(banded.predict(5 * X), plain.predict(5 * X))
    assert holds(banded.predict_interval(5 * X), banded.predict(5 * X)).all()
    assert not hasattr(plain, "predict_interval")
    with pytest.raises(NotFittedError, match="without a coverage"):
        banded.set_params(coverage=None).fit(X, y).set_params(coverage=0.9).predict_interval(X)


def test_the_noisy_column_is_found_among_many_sparse_ones():
    X, y = make_rows(0, 2000, 2, lambda X: 0.1 + (X[:, 1] > 0))
    X = sparse.hstack([sparse.random_array((2000, 300), density=0.01, random_state=0), X]).tocsr()
    widths = np.diff(LocalSVR(coverage=0.9, random_state=0).fit(X, y).predict_interval(X))
    is_noisy = X[:, [-1]].toarray() > 0
    assert widths[is_noisy.ravel()].mean() > 3 * widths[~is_noisy.ravel()].mean()


@pytest.mark.parametrize("options", [{"neighborhood": "causal"}, {"shuffle": False}])
def test_a_series_is_calibrated_on_its_latest_rows(options):
    X, y = make_rows(0, 3000, noise=lambda X: np.where(np.arange(3000) < 2400, 1.0, 3.0))
    ends = LocalSVR(coverage=0.9, random_state=0, **options).fit(X, y).predict_interval(X)
    assert np.diff(ends).mean() == pytest.approx(3 * 2 * stats.norm.ppf(0.95), rel=0.1)


@pytest.mark.parametrize("is_series", [False, True])
def test_rows_without_weight_are_never_held_out(is_series):
    fitted, held = split_rows(np.arange(100.0) % 2, 0.9, is_series, 0)
    assert len(held) == 16
    assert (held % 2 == 1).all()
    assert not set(fitted) & set(held)


@pytest.mark.parametrize(("coverage", "n_needed"), [(0.9, 27), (0.99, 297), (0.2, 3)])
def test_too_few_rows_are_told_how_many_are_needed(coverage, n_needed):
    X, y = make_rows(0, n_needed)
    assert np.isfinite(LocalSVR(coverage=coverage).fit(X, y).predict_interval(X)).all()
    with pytest.raises(ValueError, match=f"at least {n_needed} rows.* there are {n_needed - 1}"):
        LocalSVR(coverage=coverage).fit(X[1:], y[1:])


def test_constant_targets_get_an_interval_of_no_width():
    X = make_rows(0, 60)[0]
    np.testing.assert_allclose(LocalSVR(coverage=0.9).fit(X, [7] * 60).predict_interval(X), 7)


@pytest.mark.parametrize("options", [{"coverage": 90}, {"coverage": 0}, {"shuffle": "no"}])
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))} must be"):
        SparseKernelSVR(**options).fit(*make_rows(0, 60))
