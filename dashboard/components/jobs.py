"""Slow work, done once in the background for all tabs. A rerun or a closed tab does not restart it."""

import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Event, Lock, Thread
from typing import Any, TypeVar

import streamlit as st

from components.markup import Content, bar, duration, hint, notice, tag, write
from kgreason.errors import InputError
from kgreason.progress import listen

T = TypeVar("T")
_KEPT = 16
_PATIENCE_SECONDS = 0.5


@dataclass
class _Job:
    started: float = field(default_factory=time.monotonic)
    finished: Event = field(default_factory=Event)
    step: tuple[str, int, int | None] = ("Loading the model", 0, None)
    value: Any = None
    error: str | None = None

    def run(self, work: Callable[[], object]) -> None:
        try:
            with listen(lambda *step: setattr(self, "step", step)):
                self.value = work()
        except (InputError, OSError) as error:
            self.error = str(error)
        except Exception as error:
            logging.exception("A background job failed")
            self.error = f"This failed unexpectedly ({error!r}). The terminal has the details."
        finally:
            self.finished.set()


_jobs: dict[Hashable, _Job] = {}
_lock = Lock()


def result(
    key: Hashable,
    title: str,
    work: Callable[[], T],
    stored: Callable[[], T | None] = lambda: None,
    announce: Callable[[], Content] = lambda: None,
    start: str = "Start",
) -> T | None:
    """What `work` returns, or None while the page shows its announcement, progress or failure.

    `stored` finds the result without the work. If `announce` has something to say, the person must press `start`.
    """
    widget, job, announced = f"job-{hash(key)}", _jobs.get(key), st.session_state.pop("announced", False)
    if job is None:
        if (value := stored()) is not None:
            job = _Job(value=value)
            job.finished.set()
            return _remember(key, job).value
        if not announced and (announcement := announce()):
            with st.container(border=True):
                write(tag("h4", title), announcement)
                st.button(start, key=widget, type="primary", on_click=_begin, args=(key, work))
            return None
        _begin(key, work)
        job = _jobs[key]
    if not job.finished.wait(max(0, job.started + _PATIENCE_SECONDS - time.monotonic())):
        _watch(title, job)
        return None
    if job.error is not None:
        write(notice(job.error, kind="error"))
        st.button("Try again", key=widget, on_click=_forget, args=(key,))
    return job.value


def _begin(key: Hashable, work: Callable[[], object]) -> None:
    new = _Job()
    if (job := _remember(key, new)) is new:
        Thread(target=job.run, args=(work,), daemon=True).start()


def _forget(key: Hashable) -> None:
    _jobs.pop(key, None)


def _remember(key: Hashable, job: _Job) -> _Job:
    with _lock:
        for old in [other for other in _jobs if _jobs[other].finished.is_set()][:-_KEPT]:
            del _jobs[old]
        return _jobs.setdefault(key, job)


@st.fragment(run_every=0.5)
def _watch(title: str, job: _Job) -> None:
    if job.finished.is_set():
        st.rerun()
    step, done, total = job.step
    write(
        tag(
            ".card.working",
            tag("h4", title),
            tag("p", step, f": {min(done / total, 1):.0%}" if total else "…"),
            bar(min(done / total, 1)) if total else bar(0.3, "waiting"),
            hint(f"{duration(time.monotonic() - job.started)} so far. This goes on if you leave or close the tab."),
        )
    )
