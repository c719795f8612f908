"""Numba, loaded and compiled on first need."""

import functools
import gc
import pickle
import threading
from collections.abc import Callable
from contextlib import ExitStack
from types import FunctionType
from typing import Any, Generic, ParamSpec, TypeVar, cast

from maxmargin.base.arrays import FloatArray
from maxmargin.base.fingerprints import fingerprint
from maxmargin.base.progress import pause

P = ParamSpec("P")
R = TypeVar("R")

_lock = threading.Lock()
_helpers: set[Callable[..., Any]] = set()
_named: set[Callable[..., Any]] = set()  # the loops, as Numba knows them
_unregistered: list[Callable[..., Any]] = []  # the helpers that Numba has not been told of


class Loop(Generic[P, R]):
    """A function in the subset of Python that Numba compiles.

    Calling it runs the compiled form without the GIL. That form takes seconds to build once,
    and a fraction of a second to load in each process, so a caller with little work should
    run `interpreted`, or an equivalent, unless the loop is `loaded` already.
    """

    def __init__(self, function: Callable[P, R], **options: Any) -> None:
        self.interpreted = function
        self._options = {"nogil": True, "error_model": "numpy"} | options
        self._compiled: Callable[P, R] | None = None
        self._n_steps = 0

    @property
    def loaded(self) -> bool:
        return self._compiled is not None

    def is_worth(self, n_steps: int, most: float) -> bool:
        """Say whether it is loaded, or its callers' work has now added up to `most` steps."""
        self._n_steps += n_steps
        return self.loaded or self._n_steps > most

    def for_steps(self, n_steps: int, most: int) -> Callable[P, R]:
        """Return the interpreted form, until the compiled one `is_worth` loading."""
        return self if self.is_worth(n_steps, most) else self.interpreted

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        with _lock:
            if self._compiled is None:
                self._compiled = _compile(self.interpreted, self._options, cache=True)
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
                self._compiled = compiled = _compile(self.interpreted, self._options, cache=False)
            return compiled(*args, **kwargs)


def reordered(function: Callable[P, R]) -> Loop[P, R]:
    """Return a `Loop` whose sums may be added in any order, so that they run as vector code.

    It rounds unlike its interpreted form, so its callers must always use the compiled one.
    """
    return Loop(function, fastmath=("reassoc", "contract", "nsz"))


def in_place(function: Callable[P, R]) -> Loop[P, R]:
    """Return a `Loop` that makes no arrays, so that its caller must pass any working space.

    Numba then counts no references, and the loop both compiles and runs faster.
    """
    return Loop(function, _nrt=False)


def helper(function: Callable[P, R]) -> Callable[P, R]:
    """Let a `Loop` call this function, from any file."""
    _helpers.add(function)
    _unregistered.append(function)
    return function


@helper
def dot(a: FloatArray, b: FloatArray) -> float:
    """Return the product of `b` and the start of `a`. BLAS takes longer to compile and to call."""
    total = 0.0
    for j in range(len(b)):
        total += a[j] * b[j]
    return total


def _compile(function: Callable[P, R], options: dict[str, Any], *, cache: bool) -> Callable[P, R]:
    import numba
    from numba.extending import register_jitable

    _watch_compiler()
    while _unregistered:
        register_jitable(error_model="numpy")(_unregistered.pop())
    # Numba names the cache's files after the function, so other code never finds these files.
    digest = fingerprint(function, _helpers, (options, numba.__version__))
    options = options | {"fastmath": set(options.get("fastmath", ())) or False}
    named = FunctionType(
        function.__code__, function.__globals__, None, function.__defaults__, function.__closure__
    )
    named.__qualname__ = f"{function.__qualname__}_{digest}"
    _named.add(named)
    try:
        return cast(Callable[P, R], numba.njit(cache=cache, **options)(named))
    except RuntimeError:  # Numba found no folder in which it may write.
        return cast(Callable[P, R], numba.njit(**options)(named))


@functools.cache
def _watch_compiler() -> None:
    """Say on the progress line when a loop is not in the cache, and so must be compiled."""
    from numba.core import event

    class Listener(event.Listener):  # type: ignore[misc]
        waiting = ExitStack()  # Numba compiles one function at a time.

        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func in _named:
                self.waiting.enter_context(pause("Compiling a loop, which is done only once"))
                if gc.isenabled():  # Collecting would take a fifth of the time.
                    gc.disable()
                    self.waiting.callback(gc.enable)

        def on_end(self, ended: Any) -> None:
            if ended.data["dispatcher"].py_func in _named:
                self.waiting.close()

    event.register("numba:compile", Listener())
