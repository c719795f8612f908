"""Numba, loaded and compiled on first need."""

import pickle
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")

_lock = threading.Lock()
_helpers: list[Callable[..., Any]] = []


class Loop(Generic[P, R]):
    """A function in the subset of Python that Numba compiles.

    Calling it runs the compiled form without the GIL. That form takes seconds to build once,
    and a fraction of a second to load in each process, so a caller with little work should
    run `interpreted`, or an equivalent, unless the loop is `loaded` already.
    """

    def __init__(self, function: Callable[P, R]) -> None:
        self.interpreted = function
        self._compiled: Callable[P, R] | None = None
        self._n_steps = 0

    @property
    def loaded(self) -> bool:
        return self._compiled is not None

    def for_steps(self, n_steps: int, most: int) -> Callable[P, R]:
        """Return the interpreted form, until its calls have added up to `most` steps."""
        self._n_steps += n_steps
        return self if self.loaded or self._n_steps > most else self.interpreted

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        with _lock:
            if self._compiled is None:
                self._compiled = _compile(self.interpreted)
        try:
            return self._compiled(*args, **kwargs)
        except (EOFError, pickle.UnpicklingError):  # A crash or a full disk has spoilt the cache.
            self._compiled.recompile()  # type: ignore[attr-defined]
            return self._compiled(*args, **kwargs)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let a `Loop` call this function. Numba's cache sees only edits to the loop's own file."""
    _helpers.append(function)
    return function


def _compile(function: Callable[P, R]) -> Callable[P, R]:
    import numba
    from numba.extending import register_jitable

    while _helpers:
        register_jitable(error_model="numpy")(_helpers.pop())
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Callable[P, R], numba.njit(cache=True, **options)(function))
    except RuntimeError:  # Numba found no folder in which it may write.
        return cast(Callable[P, R], numba.njit(**options)(function))
