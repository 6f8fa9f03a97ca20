"""Which parts of a page are open in this browser tab."""

from collections.abc import Sequence

import streamlit as st
from markupsafe import Markup

from components.board import action, button, call
from components.markup import Content, tag


@action
def show(name: str, value: object) -> None:
    st.session_state[f"show-{name}"] = value


def shown(name: str) -> object:
    return st.session_state.get(f"show-{name}")


def open_tab(name: str, titles: Sequence[str]) -> str:
    return next((title for title in titles if title == shown(name)), titles[0])


def tabs(name: str, titles: Sequence[str], *beside: Content) -> Markup:
    chosen = open_tab(name, titles)
    buttons = (button(one, call(show, name, one), "tab", aria_pressed=str(one == chosen).lower()) for one in titles)
    return tag(".row.tabs", buttons, beside)
