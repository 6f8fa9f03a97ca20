"""Progress of slow work: a bar on standard error, or calls to whoever is listening."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

Listener = Callable[[str, int, int | None], None]
"""Called with the task's label, the units done, and their total if it is known."""

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)


@contextmanager
def listen(listener: Listener) -> Iterator[None]:
    """Send this thread's progress to `listener` instead of standard error."""
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


@contextmanager
def progress(label: str, total: int | None = None, unit: str = "it") -> Iterator[Callable[[int], object]]:
    """Yield a function to call with each number of units finished. Quick tasks never draw a bar."""
    listener = _listener.get()
    if listener is None:
        interval = 0.1 if sys.stderr.isatty() else 10
        with tqdm(
            desc=label, total=total, unit=unit, unit_scale=unit == "B", delay=1, leave=False, mininterval=interval
        ) as bar:
            yield bar.update
        return
    done = 0

    def advance(units: int) -> None:
        nonlocal done
        done += units
        listener(label, done, total)

    advance(0)
    yield advance


def note(message: str) -> None:
    """Tell the user something on standard error, without breaking a bar."""
    tqdm.write(message, file=sys.stderr)
