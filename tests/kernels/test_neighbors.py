import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

from maxmargin.kernels import neighbors
from maxmargin.kernels.neighbors import LandmarkSearch


def search(landmarks, X, count, *, compiled):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(neighbors, "_WORTH_LOADING", -1 if compiled else np.inf)
        if not compiled:
            patch.setattr(neighbors._settle_compiled, "_compiled", None)
        return LandmarkSearch(landmarks).nearest(X, count)


def make_points(rng, n, d, kind):
    points = rng.normal(size=(n, d))
    return {
        "plain": points,
        "grid": np.round(points),
        "far": points + 1e9,
        "tiny": points * 1e-40,
        "tight": points * 1e-5 + rng.integers(2, size=(n, 1)) * 1e3,
        "outliers": points * np.where(rng.random((n, 1)) < 0.05, 1e45, 1.0),
    }[kind]


@given(
    st.integers(0, 10**6),
    st.sampled_from([1, 3, 64, 65, 200, 333]),
    st.sampled_from([1, 2, 7, 40]),
    st.sampled_from([1, 3, 16, 70]),
    st.sampled_from(["plain", "grid", "far", "tiny", "tight", "outliers"]),
)
def test_both_searches_are_exact_and_agree_to_the_bit(seed, m, d, count, kind):
    rng, count = np.random.default_rng(seed), min(count, m)
    landmarks, X = make_points(rng, m, d, kind), make_points(rng, 110, d, kind)
    fast, plain = (search(landmarks, X, count, compiled=flag) for flag in (True, False))
    assert np.array_equal(fast.indices, plain.indices)
    assert np.array_equal(fast.distances, plain.distances)
    truth = cdist(X, landmarks, "sqeuclidean")
    np.testing.assert_allclose(fast.distances, np.sort(truth)[:, :count], rtol=1e-12)
    np.testing.assert_allclose(fast.distances, np.take_along_axis(truth, fast.indices, 1), 1e-12)


@pytest.mark.parametrize("offset", [0.0, 1e9])
def test_sparse_rows_find_the_nearest_with_ties_by_index(offset):
    points = np.random.default_rng(0).poisson(0.3, size=(500, 12)).astype(float)
    points[:, 0] += offset
    landmarks, X = points[:50], points[50:]
    found = LandmarkSearch(sparse.csr_array(landmarks)).nearest(sparse.csr_array(X), 5)
    truth = np.argsort(cdist(X, landmarks, "sqeuclidean"), kind="stable")[:, :5]
    assert np.array_equal(found.indices, truth)
