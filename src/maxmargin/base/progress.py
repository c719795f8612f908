"""Progress of long stages, shown on standard error only inside `show_progress`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

_display: ContextVar[Progress | None] = ContextVar("display", default=None)
_listener: ContextVar[Callable[[str], None] | None] = ContextVar("listener", default=None)
_open_displays: list[Progress] = []  # of all threads


@contextmanager
def show_progress(enabled: bool = True) -> Iterator[None]:
    """Show the stages run inside: as bars on a terminal, and as a line each in a log."""
    if not enabled or _display.get() is not None:
        yield
        return
    console = Console(stderr=True)
    display = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_interactive,
    )
    token = _display.set(display)
    _open_displays.append(display)
    try:
        with display:
            yield
    finally:
        _open_displays.remove(display)
        _display.reset(token)


@contextmanager
def stage(
    description: str | None, total: int | None = None, *, hide_inner: bool = False
) -> Iterator[Callable[[int], None]]:
    """Mark a stage, and yield the function that advances it. An unnamed stage is not shown."""
    display = _display.get()
    if display is None or description is None:
        yield lambda _: None
        return
    if display.disable:
        display.console.print(f"{description}...", markup=False, highlight=False)
    task = display.add_task(description, total=total)
    token = _display.set(None) if hide_inner else None
    try:
        yield lambda steps: display.advance(task, steps)
    finally:
        if token:
            _display.reset(token)
    display.update(task, total=1, completed=1)


@contextmanager
def pause(description: str) -> Iterator[None]:
    """Mark a wait, even if it falls in a worker thread or inside a stage that hides others."""
    token = _display.set(next(iter(_open_displays), None))
    try:
        with stage(description):
            yield
    finally:
        _display.reset(token)


@contextmanager
def announced(notice: str) -> Iterator[None]:
    """Tell of a step that must not go unseen, such as a download, and show the stages inside it.

    Inside `listening`, the listener gets the notice, and progress is shown or not as before.
    """
    if (listener := _listener.get()) is None:
        print(notice, file=sys.stderr)
    else:
        listener(notice)
    with show_progress(listener is None):
        yield


@contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    """Give the notices of the steps that are `announced` inside to this function."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def stop_progress() -> None:
    """Take the bars off the terminal for good."""
    if (display := _display.get()) is not None:
        display.stop()
