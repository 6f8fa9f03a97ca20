"""The dashboard in Chromium, beside a Streamlit page with one widget. Times run from a click to the next paint."""

import os
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from playwright.sync_api import Browser, Page

import kgreason
from benchmarks.timing import Row
from kgreason.data.questions import load_questions
from kgreason.errors import InputError
from tests.dashboard.driver import APP, CHROMIUM, Tab, chromium, new_context, serve
from tests.dashboard.long_set import upload_long_set

REAL = {"model": "csqa-small/qagnn-ibks", "questions": "csqa:dev", "graph": "conceptnet"}
CLICKS, TYPED, STARTS, LONG = 40, 10, 3, 100_000
TYPING_MS = 3000
PAGES = ("Overview", "Ask", "Compare", "Selection", "Runs", "Results", "Question")
ONE_WIDGET = """
import streamlit as st
st.session_state.count = st.session_state.get("count", 0) + st.button("Add")
st.text(st.session_state.count)
"""
# Resolves at the first paint after the selected text has changed.
STOPWATCH = """selector => {
  const read = () => document.querySelector(selector)?.textContent, before = read();
  let start;
  window.giveUp = (what) => new Promise((_, reject) => setTimeout(reject, 30000, Error(`${what} did not change`)));
  window.addEventListener("pointerup", () => (start = performance.now()), { capture: true, once: true });
  window.elapsed = new Promise((resolve) => new MutationObserver((_, observer) => {
    if (read() === before || !read()) return;
    observer.disconnect();
    requestAnimationFrame(() => setTimeout(() => resolve((performance.now() - start) / 1000)));
  }).observe(document.body, { subtree: true, childList: true, characterData: true }));
}"""


def timed(page: Page, selector: str, click: Callable[[], object]) -> float:
    page.evaluate(STOPWATCH, selector)
    click()
    return page.evaluate("selector => Promise.race([window.elapsed, window.giveUp(selector)])", selector)


def row(work: str, times: list[float], reference: list[float], target: str) -> Row:
    ours, theirs = (1000 * statistics.median(each) for each in (times, reference))
    remark = f"95th percentiles; medians {ours:.0f} and {theirs:.0f} ms"
    return Row(work, np.percentile(times, 95), "One-widget rerun", np.percentile(reference, 95), target, remark)


def first_screen(browser: Browser, script: Path, ready: str, **environment: str) -> float:
    """From starting the server until a new browser, with nothing cached, shows the page."""
    with new_context(browser) as context:
        page, start = context.new_page(), time.perf_counter()
        with serve(script, **environment) as address:
            page.goto(address, wait_until="commit")
            page.wait_for_function(ready, timeout=180_000)
            return time.perf_counter() - start


@contextmanager
def empty_home() -> Iterator[None]:
    with TemporaryDirectory() as home, patch.dict(os.environ, KGREASON_HOME=home):
        yield


def starts(browser: Browser, simple: Path) -> Row:
    ours, theirs = [], []
    for _ in range(STARTS):
        theirs.append(first_screen(browser, simple, "document.querySelector('[data-testid=stButton] button')"))
        with empty_home():
            ours.append(first_screen(browser, APP, "document.querySelector('[data-figure]')?.labels"))
    times = statistics.median(ours), "One-widget start", statistics.median(theirs)
    return Row("First screen, with its graphs drawn", *times, "2x", "The starter, with empty caches")


def on_real_graphs(tab: Tab, reference: Callable[[], float]) -> list[Row]:
    """Each click is paired with one on the reference page. Only the next question is explained ahead of its click."""
    questions = load_questions(REAL["questions"]).questions
    tab.open(**REAL).press("Random question").click_edge()
    changes, jumps, drops, typed, theirs = [], [], [], [], []
    for _ in range(CLICKS):
        theirs.append(reference())
        jumps.append(timed(tab.page, ".position", tab.page.get_by_title("Random question").click))
        changes.append(timed(tab.settle().page, ".position", tab.page.get_by_title("Next question").click))
        if pixel := tab.settle().reachable_edge()[1]:
            drops.append(timed(tab.page, ".edits", lambda at=pixel: tab.page.mouse.click(*at)))
            tab.settle()
    for question in random.sample(questions, TYPED):
        boxes = tab.go("Ask").page.locator("textarea")
        boxes.first.fill(f"{question.text} ({random.randrange(10**6)})")
        boxes.last.fill("\n".join(question.choices))
        tab.page.wait_for_timeout(TYPING_MS)
        typed.append(timed(tab.page, ".question", tab.button("Explain the answer").click))
        tab.settle()
    return [
        row("Next question, two models", changes, theirs, "3x, aim 300 ms"),
        row("Jump to a random question, two models", jumps, theirs, "3x, aim 300 ms"),
        row("Drop an edge, two models", drops, theirs, "3x, aim 300 ms"),
        row(f"Explain a question, after {TYPING_MS // 1000} s of typing", typed, theirs, "1 s"),
    ]


def on_every_page(tab: Tab) -> list[Row]:
    """Until the page has settled, with its results stored. A first round loads the modules."""
    times: dict[str, list[float]] = {page: [] for page in PAGES}
    tab.open(**REAL)
    for _ in range(1 + STARTS):
        for page in PAGES:
            start = time.perf_counter()
            tab.go(page)
            times[page].append(time.perf_counter() - start)
    return [
        Row(f"Open {page}", statistics.median(own[1:]), remark=f"{own[0]:.1f} s at first")
        for page, own in times.items()
    ]


def on_a_long_list(tab: Tab, key: str, reference: Callable[[], float]) -> Row:
    tab.open("overview", questions=key)
    controls = [tab.page.locator("button.tile").last, tab.page.locator("th button").last, tab.button("Next page")]
    times, theirs = [], []
    for turn in range(CLICKS):
        theirs.append(reference())
        times.append(timed(tab.page, ".st-key-board-questions", controls[turn % len(controls)].click))
        tab.settle()
    return row(f"Filter, sort or page {LONG:,} questions", times, theirs, "3x")


def run() -> list[Row]:
    if CHROMIUM is None:
        raise InputError("This needs chromium on the PATH.")
    for name in (REAL["model"].removesuffix("-ibks"), REAL["model"]):
        kgreason.load(name, REAL["graph"]).summary(REAL["questions"])
    sys.path.insert(0, str(APP.parent))
    with TemporaryDirectory() as folder, chromium() as browser:
        simple = Path(folder) / "one_widget.py"
        simple.write_text(ONE_WIDGET)
        # The same server settings, so that only the pages differ.
        (simple.parent / ".streamlit").symlink_to(APP.parent / ".streamlit")
        rows = [starts(browser, simple)]
        with serve(simple) as simple_address:
            page = new_context(browser).new_page()
            page.goto(simple_address)
            page.get_by_test_id("stText").wait_for()

            def reference() -> float:
                return timed(page, "[data-testid=stText]", page.get_by_role("button", name="Add").click)

            reference()
            with serve() as address:
                rows += on_real_graphs(Tab(new_context(browser).new_page(), address), reference)
                rows += on_every_page(Tab(new_context(browser).new_page(), address))
            with empty_home(), serve() as address:
                tab = Tab(new_context(browser).new_page(), address)
                rows.append(on_a_long_list(tab, upload_long_set(LONG), reference))
    return rows
