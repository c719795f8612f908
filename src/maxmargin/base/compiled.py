"""Numba, loaded and compiled on first need."""

import pickle
import threading
from collections.abc import Callable
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

from maxmargin.base.fingerprints import fingerprint

P = ParamSpec("P")
R = TypeVar("R")

_lock = threading.Lock()
_helpers: set[Callable[..., Any]] = set()
_unregistered: list[Callable[..., Any]] = []  # the helpers that Numba has not been told of


class Loop(Generic[P, R]):
    """A function in the subset of Python that Numba compiles.

    Calling it runs the compiled form without the GIL. That form takes seconds to build once,
    and a fraction of a second to load in each process, so a caller with little work should
    run `interpreted`, or an equivalent, unless the loop is `loaded` already.
    """

    def __init__(self, function: Callable[P, R], fastmath: tuple[str, ...] = ()) -> None:
        self.interpreted, self._fastmath = function, fastmath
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
                self._compiled = _compile(self.interpreted, self._fastmath, cache=True)
            compiled = self._compiled
        try:
            try:
                return compiled(*args, **kwargs)
            except (EOFError, pickle.UnpicklingError):  # A crash has spoilt the cache.
                compiled.recompile()  # type: ignore[attr-defined]
            except OSError:  # On a full disk, Numba still keeps the code that it could not save.
                pass
            return compiled(*args, **kwargs)
        except OSError:  # The cache can be neither read nor mended.
            with _lock:
                self._compiled = compiled = _compile(self.interpreted, self._fastmath, cache=False)
            return compiled(*args, **kwargs)


def reordered(function: Callable[P, R]) -> Loop[P, R]:
    """Return a `Loop` whose sums may be added in any order, so that they run as vector code.

    It rounds unlike its interpreted form, so its callers must always use the compiled one.
    """
    return Loop(function, ("reassoc", "contract", "nsz"))


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let a `Loop` call this function, from any file."""
    _helpers.add(function)
    _unregistered.append(function)
    return function


def _compile(function: Callable[P, R], fastmath: tuple[str, ...], *, cache: bool) -> Callable[P, R]:
    import numba
    from numba.extending import register_jitable

    while _unregistered:
        register_jitable(error_model="numpy")(_unregistered.pop())
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy"}
    # Numba names the cache's files after the function, so other code never finds these files.
    digest = fingerprint(function, _helpers, (options, fastmath, numba.__version__))
    options |= {"fastmath": set(fastmath)} if fastmath else {}
    named = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    named.__qualname__ = f"{function.__qualname__}_{digest}"
    try:
        return cast(Callable[P, R], numba.njit(cache=cache, **options)(named))
    except RuntimeError:  # Numba found no folder in which it may write.
        return cast(Callable[P, R], numba.njit(**options)(named))
