import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin.cluster.constraints.bounds import resolve_bounds


@pytest.mark.parametrize(
    ("min_size", "max_size", "lower", "upper"),
    [
        (None, None, [1, 1, 1], [100, 100, 100]),
        (0.07, 0.555, [7, 7, 7], [55, 55, 55]),
        (0.105, 1.0, [11, 11, 11], [100, 100, 100]),
        (1 / 3, 1 / 3, [33, 33, 33], [34, 34, 34]),
        ([5, 0.2, 0], np.array([10, 50, 500]), [5, 20, 1], [10, 50, 100]),
    ],
)
def test_counts_and_shares_become_rows(min_size, max_size, lower, upper):
    bounds = resolve_bounds(min_size, max_size, 100, 3)
    assert (bounds.lower.tolist(), bounds.upper.tolist()) == (lower, upper)


@pytest.mark.parametrize(
    ("min_size", "max_size", "message"),
    [
        (34, None, "asks for 102 rows"),
        (None, 33, "room for 99 rows"),
        ([30, 1, 1], [20, 90, 90], r"min_size \(30 rows\) is above max_size \(20 rows\)"),
        ([1, 2], None, "2 values for 3 clusters"),
        (-1, None, "count of rows"),
        (2.5, None, "share"),
        (None, "big", "max_size must be"),
        (True, None, "min_size must be"),
        (np.nan, None, "min_size must be"),
    ],
)
def test_bad_bounds_name_their_cause(min_size, max_size, message):
    with pytest.raises(ValueError, match=message):
        resolve_bounds(min_size, max_size, 100, 3)


@given(st.integers(0, 10**6), st.integers(50, 500), st.integers(1, 6))
def test_any_shares_that_sum_to_one_are_feasible(seed, n, k):
    shares = np.random.default_rng(seed).dirichlet(np.full(k, 30))
    bounds = resolve_bounds(np.minimum(shares, 1), np.minimum(shares, 1), n, k)
    assert bounds.feasible(n)
    assert bounds.rescale(n, 17).feasible(17)
