import pickle
import threading
import time

import numpy as np
import pytest
from scipy import sparse

from maxmargin.base.threads import map_row_tiles, map_tiles, shared_property


@pytest.mark.parametrize("n_jobs", [1, 3])
@pytest.mark.parametrize("count", [0, 1, 50])
def test_results_keep_the_order_of_the_tiles(count, n_jobs):
    assert map_tiles(str, range(count), n_jobs) == list(map(str, range(count)))


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("in_caller", [True, False])
def test_an_error_in_any_thread_stops_them_all(error, in_caller):
    caller, before, done = threading.current_thread(), threading.active_count(), []

    def work(tile):
        if (threading.current_thread() is caller) == in_caller:
            raise error
        time.sleep(0.005)
        done.append(tile)

    with pytest.raises(error):
        map_tiles(work, range(1000), 3)
    assert len(done) < 900
    assert threading.active_count() <= before


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_row_tiles_are_joined_in_order(form):
    X = np.random.default_rng(0).random((3000, 100))
    assert np.allclose(map_row_tiles(lambda rows: rows @ X[0], form(X), 2), X @ X[0])


class Slow:
    def __init__(self, n_failures=0):
        self.n_calls, self.n_failures = 0, n_failures

    @shared_property
    def value(self):
        self.n_calls += 1
        time.sleep(0.01)
        if self.n_calls <= self.n_failures:
            raise ValueError
        return 7


def test_a_shared_property_is_computed_once_and_can_be_pickled():
    slow = Slow()
    assert map_tiles(lambda _: slow.value, range(8), 4) == [7] * 8
    assert vars(pickle.loads(pickle.dumps(slow))) == {"n_calls": 1, "n_failures": 0, "value": 7}


def test_a_shared_property_that_failed_is_tried_again():
    slow = Slow(n_failures=1)
    with pytest.raises(ValueError, match=r"^$"):
        _ = slow.value
    assert pickle.loads(pickle.dumps(slow)).value == slow.value == 7
