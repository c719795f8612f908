import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info

from maxmargin.base.threads import count_threads, serial_libraries
from maxmargin.rows.partitioned import PartitionedSource
from maxmargin.rows.partitions import Threads, line_up
from maxmargin.rows.sampling import draw_sample
from maxmargin.rows.sources import ArraySource

X = np.random.default_rng(0).normal(size=(20_000, 3))


def uneven(X, weight=None):
    """Return a source with other block edges."""
    rows, lengths = ArraySource(X, weight).rows, [7, 0, 14_993, len(X) - 15_000]
    readers = [lambda start, n=n: [rows.select(slice(start, start + n), start)] for n in lengths]
    return PartitionedSource(
        line_up(readers, lengths), Threads(2), X.shape[1], is_weighted=weight is not None
    )


def test_sums_do_not_depend_on_the_threads():
    sums = [
        ArraySource(X, n_jobs=n_jobs).map_reduce(lambda block: block.X.sum(axis=0), np.add)
        for n_jobs in (1, 3)
    ]
    assert np.array_equal(*sums)
    np.testing.assert_allclose(sums[0], X.sum(axis=0))


def test_mapped_rows_keep_their_order():
    assert np.array_equal(ArraySource(X, n_jobs=3).map_rows(np.negative), -X)
    assert np.array_equal(ArraySource(X).map_rows(sparse.csr_array).toarray(), X)


def test_an_error_in_a_block_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        ArraySource(X, n_jobs=2).map_reduce(lambda block: 1 / (block.start < 8192), max)


def test_a_sample_does_not_depend_on_the_blocks():
    weight = np.arange(len(X)) % 3 * 1.0
    a, b = (draw_sample(kind(X, weight), 500, seed=4) for kind in (ArraySource, uneven))
    assert len(a) == 500
    assert np.array_equal(a.X, b.X)
    assert np.array_equal(a.weight, b.weight)


def test_a_sample_estimates_weighted_sums_of_sorted_rows():
    rows, weight = np.sort(X, axis=0), np.linspace(0, 1, len(X)) ** 4
    weight[5000] = 500
    samples = [draw_sample(ArraySource(rows, weight), 1000, seed) for seed in range(20)]
    estimate = np.mean([sample.weight @ sample.X for sample in samples], axis=0)
    np.testing.assert_allclose(estimate, weight @ rows, rtol=0.03)


def test_rare_distinct_rows_are_found_when_needed():
    rows = np.zeros((30_000, 2))
    rows[[11, 29_000]] = [[1, 0], [0, 1]]
    assert len(draw_sample(ArraySource(rows), 50, seed=0)) == 1
    assert len(draw_sample(ArraySource(rows), 50, seed=0, min_distinct=3)) == 3


def test_library_threads_are_restored():
    def counts():
        return [pool["num_threads"] for pool in threadpool_info()]

    before = counts()
    with serial_libraries():
        with serial_libraries():
            pass
        assert 1 in counts()
    assert counts() == before


def test_default_threads_follow_the_environment(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "7")
    assert (count_threads(None), count_threads(3), count_threads(-1000)) == (7, 3, 1)
