import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from maxmargin.optimize.simplex_qp import SimplexProgram


def violation(program):
    """Return the duality gap, which bounds the distance from the least value."""
    slopes = program.gram @ program.x - program.gains
    assert program.x.min() >= 0
    assert program.x.sum() == pytest.approx(1)
    return program.x @ slopes - slopes.min()


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 12), st.booleans())
def test_any_start_leads_to_the_optimality_conditions(seed, size, rank, is_corner):
    rng = np.random.default_rng(seed)
    root, start = rng.normal(size=(size, rank)), rng.dirichlet(np.ones(size))
    start = np.eye(size)[0] if is_corner else start
    program = SimplexProgram(root @ root.T, rng.normal(size=size), start)
    square = program.solve()
    assert violation(program) < 1e-8
    assert square == pytest.approx(np.sum((program.x @ root) ** 2), abs=1e-12)


@given(st.integers(0, 10**6), st.integers(1, 30), st.sampled_from([0, 1e-6, 1, 1e4, 1e8]))
def test_each_answer_is_optimal_as_dependent_and_repeated_variables_arrive(seed, rank, scale):
    rng = np.random.default_rng(seed)
    points = rng.integers(-2, 3, size=(60, rank + 1))[rng.integers(60, size=100)]
    points[0] = 0
    root, program = points[:, 1:], SimplexProgram.of_zeros()
    for z in range(1, len(points)):
        program.add(scale * (root[: z + 1] @ root[z]), points[z, 0])
        program.solve()
        assert violation(program) < 1e-9 + 1e-12 * scale


def test_the_answer_is_cvxpys():
    rng = np.random.default_rng(0)
    root, gains, x = rng.normal(size=(50, 60)), rng.normal(size=50), cp.Variable(50, nonneg=True)
    cp.Problem(cp.Minimize(cp.sum_squares(x @ root) / 2 - gains @ x), [sum(x) == 1]).solve()
    program = SimplexProgram(root @ root.T, gains, np.eye(50)[0])
    program.solve()
    np.testing.assert_allclose(program.x, x.value, atol=1e-5)
