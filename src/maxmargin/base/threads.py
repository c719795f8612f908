"""Threads whose results do not depend on how many there are."""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from typing import Any, Generic, TypeVar, cast

import joblib
import scipy.linalg  # noqa: F401  (loads SciPy's own BLAS, so that the controller sees it)
import sklearn  # noqa: F401  (the same for OpenMP)
from threadpoolctl import ThreadpoolController

from maxmargin.base.arrays import Matrix, stack, tiles

T = TypeVar("T")
R = TypeVar("R")

# Cells of an array. Steps on smaller ones are so short that threads would only take turns.
THREADED_FROM = 300_000

_lock = threading.Lock()
_blas_limit = ExitStack()
_holders = 0
_this_thread = threading.local()
_default_jobs: int | None = None


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`: None is every core, or `OMP_NUM_THREADS`; -2 is all cores but one."""
    n_jobs = _default_jobs if n_jobs is None else n_jobs
    if n_jobs is not None:
        return n_jobs if n_jobs > 0 else max(1, _count_cores() + 1 + n_jobs)
    # joblib sets this in its workers, which keeps a parallel grid search from oversubscribing.
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return int(limit) if limit.isdecimal() and int(limit) > 0 else _count_cores()


@contextmanager
def default_jobs(n_jobs: int | None) -> Iterator[None]:
    """Make `n_jobs=None` mean this many threads, in the whole process. It is for the command."""
    global _default_jobs
    before, _default_jobs = _default_jobs, n_jobs
    try:
        yield
    finally:
        _default_jobs = before


@cache
def _count_cores() -> int:
    return int(joblib.cpu_count())


@cache
def _libraries(user_api: str) -> Any:
    return ThreadpoolController().select(user_api=user_api)


@contextmanager
def serial_libraries() -> Iterator[None]:
    """Hold BLAS and OpenMP to one thread.

    They round differently with each thread count, and would compete with our own threads.
    The BLAS setting is global, so the last of several concurrent callers restores it.
    """
    global _holders
    if _is_serial():  # Asking the libraries again costs a small pass.
        yield
        return
    with _lock:
        if _holders == 0:
            _blas_limit.enter_context(_libraries("blas").limit(limits=1))
        _holders += 1
    try:
        _this_thread.is_serial = True
        with _libraries("openmp").limit(limits=1):
            yield
    finally:
        _this_thread.is_serial = False
        with _lock:
            _holders -= 1
            if _holders == 0:
                _blas_limit.close()


def ordered_map(function: Callable[[T], R], items: Iterable[T], n_threads: int) -> Iterator[R]:
    """Yield `function(item)` in order, with only a few results in memory at a time."""
    if n_threads <= 1:
        yield from map(function, items)
        return
    pending: deque[Future[R]] = deque()
    with _pool(n_threads) as pool:
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) > 2 * n_threads:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)


def map_tiles(function: Callable[[T], R], tiles: Sequence[T], n_jobs: int | None) -> list[R]:
    """Return `function(tile)` for each tile, in order. The calling thread shares in the work."""
    if (n_threads := min(count_threads(n_jobs), len(tiles))) <= 1:
        return list(map(function, tiles))
    left, results = deque(range(len(tiles))), dict[int, R]()

    def work() -> None:
        try:
            while (index := _pop(left)) is not None:
                results[index] = function(tiles[index])
        finally:
            left.clear()  # After an error, the other threads stop too.

    with _pool(n_threads - 1) as pool:
        others = [pool.submit(work) for _ in range(n_threads - 1)]
        work()
    for other in others:
        other.result()
    return [results[index] for index in range(len(tiles))]


def _pop(left: deque[int]) -> int | None:
    try:
        return left.popleft()
    except IndexError:
        return None


def side_by_side(calls: Sequence[Callable[[], R]], n_jobs: int | None) -> list[R]:
    """Return the results of some calls, which run on as many threads as `n_jobs` allows."""
    return map_tiles(operator.call, calls, n_jobs)


def map_row_tiles(function: Callable[[Matrix], Matrix], X: Matrix, n_jobs: int | None) -> Matrix:
    """Apply a row-by-row function to a matrix, in tiles whose temporaries stay in the cache."""
    width = max(X.size // max(X.shape[0], 1), 1)  # A sparse matrix counts its stored cells.
    if len(parts := tiles(X.shape[0], width, 2**17, least=128)) < 2:
        return function(X)
    return stack(map_tiles(lambda tile: function(X[tile]), parts, n_jobs))


class shared_property(Generic[R]):
    """A `cached_property` that is computed once, however many threads ask for it.

    Python's own has one lock for all instances in 3.11, and none in later versions.
    """

    def __init__(self, function: Callable[[Any], R]) -> None:
        self.function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> R:
        if instance is None:
            return cast(R, self)
        state, name = vars(instance), self.function.__name__
        with state.setdefault(f"{name} lock", threading.Lock()):
            try:
                if name not in state:
                    state[name] = self.function(instance)
            finally:
                state.pop(f"{name} lock", None)  # A lock cannot be pickled.
        return cast(R, state[name])


def _pool(n_threads: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(n_threads, initializer=partial(_start_worker, _is_serial()))


def _start_worker(is_serial: bool) -> None:
    """Hold OpenMP to one thread in a new worker. Unlike BLAS, it has a limit for each thread."""
    for library in _libraries("openmp").lib_controllers:
        library.set_num_threads(1)
    _this_thread.is_serial = is_serial


def _is_serial() -> bool:
    return getattr(_this_thread, "is_serial", False)
