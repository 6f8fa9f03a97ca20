"""Background work is shared between reruns and tabs."""

from threading import Event

from streamlit.testing.v1 import AppTest

from kgreason.errors import InputError
from kgreason.progress import progress


def page(key, work):
    import streamlit as st

    from components import jobs

    st.text(jobs.result(key, "Counting", work, announce=lambda: "This takes a while."))


def open_page(*arguments):
    return AppTest.from_function(page, args=arguments, default_timeout=60).run()


def html(test):
    return "".join(element.proto.body for element in test.get("html"))


def until(test, condition):
    while not condition(test.run()):
        Event().wait(0.05)


def test_work_waits_to_be_asked_and_then_runs_once_for_all_tabs(app):
    starts, release = [], Event()

    def work():
        starts.append(1)
        with progress("Sheep", 4) as advance:
            advance(1)
            release.wait(60)
        return "counted"

    first = open_page("once", work)
    assert "This takes a while." in html(first)
    assert not starts
    first.button[0].click()
    until(first, lambda test: "Sheep: 25%" in html(test))
    second = open_page("once", work)
    assert "Sheep: 25%" in html(second)
    release.set()
    until(second, lambda test: test.text[0].value == "counted")
    assert starts == [1]


def test_a_failure_is_shown_as_text_and_can_be_tried_again(app):
    faults = [InputError("<b>No network</b>")]

    def work():
        if faults:
            raise faults.pop()
        return "counted"

    test = open_page("twice", work)
    test.button[0].click()
    until(test, lambda test: "&lt;b&gt;No network" in html(test))
    test.button[0].click().run().button[0].click()
    until(test, lambda test: test.text[0].value == "counted")
