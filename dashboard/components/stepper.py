"""Moving between the questions of a set, or of the list that the Overview has filtered."""

import random

import numpy as np
import streamlit as st
from markupsafe import Markup
from numpy.typing import NDArray

from components.address import change, current, go
from components.bench import Prepared
from components.board import action, button, call
from components.markup import join, tag
from components.tabs import show
from kgreason.data.question import Question


@action
def open_question(question_id: str) -> None:
    change(id=question_id, typed=())


@action
def open_from_list(question_id: str, page: str) -> None:
    open_question(question_id)
    st.session_state.update(page=page, route=st.session_state.listed)
    show("compare", None)


@action
def leave_list() -> None:
    st.session_state.pop("route", None)


def offer_route(prepared: Prepared, rows: NDArray[np.int64] | None) -> None:
    """If a question is opened from the list on screen, previous and next follow these rows."""
    st.session_state.listed = prepared.questions.fingerprint, rows


def stepper(prepared: Prepared | None) -> Markup:
    if prepared is None:
        return join(
            tag("b", "Your question"),
            button("Ask another", call(go, "Ask"), "link"),
            button("Back to the set", call(open_question, ""), "link"),
        )
    questions, (rows, place) = prepared.questions.questions, _route(prepared)
    follows = rows is st.session_state.get("route", (None, None))[1]

    def step(label: str, name: str, to: int) -> Markup:
        return button(label, call(open_question, questions[rows[to % len(rows)]].id), aria_label=name, title=name)

    return join(
        tag(
            ".row.tight",
            step("‹", "Previous question", place - 1),
            step("›", "Next question", place + 1),
            step("Random", "Random question", place + random.randrange(1, max(2, len(rows)))),
        ),
        tag("span.position", f"Question {place + 1:,} of {len(rows):,}", " in your list" * follows),
        button("Show all", call(leave_list), "link") * follows,
    )


def upcoming(prepared: Prepared | None) -> Question | None:
    """The question that the next button leads to."""
    if prepared is None:
        return None
    rows, place = _route(prepared)
    return prepared.questions.questions[rows[(place + 1) % len(rows)]]


def _route(prepared: Prepared) -> tuple[NDArray[np.int64], int]:
    """The rows that are stepped through, and this question's place among them."""
    row = prepared.rows[current().id]
    listed_in, rows = st.session_state.get("route", (None, None))
    if rows is None or listed_in != prepared.questions.fingerprint or row not in rows:
        rows = np.arange(len(prepared.rows))
    return rows, int(np.flatnonzero(rows == row)[0])
