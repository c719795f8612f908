import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.optimize import linprog

from maxmargin.cluster.constraints import many_clusters, transport
from maxmargin.cluster.constraints.assignment import assign_rows, assign_within_bounds
from maxmargin.cluster.constraints.bounds import SizeBounds
from maxmargin.cluster.constraints.shortlists import Shortlists
from maxmargin.rows.sources import ArraySource
from maxmargin.scoring.nodes import Chain

KINDS = ["distinct", "tied", "repeated", "skewed", "constant"]


def make_problem(seed, n, k, kind):
    rng = np.random.default_rng(seed)
    scores = {
        "distinct": rng.normal(size=(n, k)),
        "tied": rng.integers(3, size=(n, k)) * 0.1,
        "repeated": rng.normal(size=(7, k))[rng.integers(7, size=n)],
        "skewed": rng.normal(size=(n, k)) + 4 * rng.normal(size=k),
        "constant": np.zeros((n, k)),
    }[kind]
    sizes = rng.multinomial(n, rng.dirichlet(np.ones(k)))
    below, above = rng.integers(2, size=(2, k)) * rng.integers(n // 2 + 1, size=(2, k))
    return scores, SizeBounds(np.maximum(sizes - below, 0), sizes + above)


def linear_program(scores, bounds):
    n, k = scores.shape
    each_row = sparse.kron(sparse.eye(n), np.ones((1, k)))
    sizes = sparse.kron(np.ones((1, n)), sparse.eye(k))
    limits = np.r_[bounds.upper, -bounds.lower]
    return -linprog(
        -scores.ravel(), sparse.vstack([sizes, -sizes]), limits, each_row, np.ones(n)
    ).fun


def check_optimal(scores, bounds, result, optimum):
    n, k = scores.shape
    sizes = np.bincount(result.labels, minlength=k)
    assert np.all(bounds.lower <= sizes)
    assert np.all(sizes <= bounds.upper)
    assert scores[np.arange(n), result.labels].sum() == pytest.approx(optimum, abs=1e-7)
    values = scores + result.prices
    assert np.all(values[np.arange(n), result.labels] >= values.max(axis=1) - 1e-9)
    assert result.convergence.gap < 1e-7


@settings(max_examples=200)
@given(st.integers(0, 10**6), st.integers(1, 60), st.integers(1, 6), st.sampled_from(KINDS))
def test_small_problems_match_the_linear_program(seed, n, k, kind):
    scores, bounds = make_problem(seed, n, k, kind)
    check_optimal(
        scores, bounds, assign_within_bounds(scores, bounds), linear_program(scores, bounds)
    )


@settings(max_examples=40)
@example(0, 2, 25, "tied")  # Each row ties with more clusters than it first lists.
@given(st.integers(0, 10**6), st.integers(1, 200), st.integers(25, 40), st.sampled_from(KINDS))
def test_problems_of_many_clusters_match_the_linear_program(seed, n, k, kind):
    scores, bounds = make_problem(seed, n, k, kind)
    result = assign_within_bounds(scores, bounds)
    check_optimal(scores, bounds, result, linear_program(scores, bounds))
    assert result.n_tied == 0 or kind not in ("distinct", "skewed")


@pytest.mark.parametrize("may_lengthen", [True, False])
def test_rows_cross_between_towns_that_no_first_shortlist_joins(may_lengthen, monkeypatch):
    if not may_lengthen:
        monkeypatch.setattr(many_clusters, "_MOST_CELLS", 0)
    rng = np.random.default_rng(0)
    x, centres = (np.r_[rng.random(a), 50 + rng.random(b)] for a, b in [(200, 100), (15, 15)])
    scores, equal = -((x[:, None] - centres) ** 2), SizeBounds(*np.full((2, 30), 10))
    check_optimal(scores, equal, assign_within_bounds(scores, equal), linear_program(scores, equal))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_warm_started_problems_match_the_linear_program(seed, kind):
    scores, bounds = make_problem(seed, 2500, 4, kind)
    check_optimal(
        scores, bounds, assign_within_bounds(scores, bounds), linear_program(scores, bounds)
    )


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.sampled_from([1200, 4000, 20_000]), st.sampled_from(KINDS))
def test_prices_prove_a_large_answer_by_weak_duality(seed, n, kind):
    scores, bounds = make_problem(seed, n, 5, kind)
    scores = scores[np.argsort(scores[:, 0])]
    result = assign_within_bounds(scores, bounds)
    prices = result.prices
    upper_bound = (scores + prices).max(axis=1).sum()
    upper_bound -= np.minimum(prices * bounds.lower, prices * bounds.upper).sum()
    check_optimal(scores, bounds, result, upper_bound)


def test_the_case_that_defeats_the_papers_greedy_rule():
    costs = np.array([[1.0, 2.0], [2.0, 10.0]])
    one_each = SizeBounds(np.array([1, 1]), np.array([1, 1]))
    assert assign_within_bounds(-costs, one_each).labels.tolist() == [1, 0]


@given(st.integers(0, 10**6), st.sampled_from([20, 200, 3000]), st.integers(2, 5))
def test_prices_alone_give_the_labels_of_distinct_rows(seed, n, k):
    scores, bounds = make_problem(seed, n, k, "skewed")
    result = assign_within_bounds(scores, bounds)
    assert np.array_equal((scores + result.prices).argmax(axis=1), result.labels)
    assert result.n_tied == 0


@given(st.integers(0, 10**6), st.sampled_from([30, 300, 2000]), st.sampled_from(KINDS))
def test_keeping_ties_whole_meets_the_bounds_and_counts_what_it_split(seed, n, kind):
    scores, bounds = make_problem(seed, n, 4, kind)
    result = assign_rows(ArraySource(scores), Chain(), bounds, keep_ties_whole=True)
    assert bounds.admit(np.bincount(result.labels, minlength=4))
    values = scores + result.prices
    predicted = (values >= values.max(axis=1, keepdims=True) - 1e-10).argmax(axis=1)
    assert np.count_nonzero(predicted != result.labels) == result.n_tied


def test_a_group_of_identical_rows_moves_whole_through_a_chain_of_bounds():
    places = np.repeat([0.0, 0.9, 1.0, 1.9, 2.0], [6, 6, 6, 6, 20])
    scores = -((places[:, None] - [0, 1, 2]) ** 2)
    bounds = SizeBounds(np.array([10, 7, 1]), np.array([44, 44, 44]))
    result = assign_rows(ArraySource(scores), Chain(), bounds, keep_ties_whole=True)
    assert result.labels.tolist() == [0] * 12 + [1] * 12 + [2] * 20
    assert result.n_tied == 0


def test_compiled_and_interpreted_loops_agree(monkeypatch):
    scores, bounds = make_problem(1, 300, 5, "tied")
    monkeypatch.setattr(transport._move_rows, "_compiled", None)
    answers = []
    for threshold in (np.inf, 0):
        monkeypatch.setattr(transport, "_COMPILE_FROM_STEPS", threshold)
        answers.append(transport.solve_transport(Shortlists.of_all(scores), bounds, np.zeros(5)))
    assert transport._move_rows.loaded
    np.testing.assert_equal(*answers)


def test_infeasible_bounds_are_refused():
    with pytest.raises(ValueError, match="No cluster sizes"):
        assign_within_bounds(np.zeros((3, 2)), SizeBounds(np.array([2, 2]), np.array([3, 3])))
