"""What one browser tab is looking at. The address holds all of it, so a link restores it."""

import json
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

import streamlit as st
from pydantic import NonNegativeInt, PositiveInt, TypeAdapter

from components.board import action
from kgreason.errors import InputError
from kgreason.explain.edits import NO_EDITS, Edits


@dataclass(frozen=True)
class View:
    model: str = "starter/qagnn-ibks"
    version: str = ""
    """The start of the checkpoint's fingerprint, to tell when it has been trained again."""
    questions: str = "starter:dev"
    graph: str = "starter"
    relations: tuple[tuple[str, str | None], ...] = ()
    against: Literal["backbone", "open"] = "backbone"
    rival: str = ""
    """The other checkpoint on the Compare page."""
    id: str = ""
    typed: tuple[str, ...] = ()
    """A question and its choices, which take the place of `id`."""
    choices: tuple[NonNegativeInt, ...] = ()
    edges: PositiveInt | None = None
    layer: NonNegativeInt | None = None
    head: NonNegativeInt | None = None
    edits: Edits = NO_EDITS


DEFAULT = View()
_VIEW = TypeAdapter(View)
_TEXTS = ("model", "version", "questions", "graph", "against", "rival", "id")
_OF_A_QUESTION = {"choices": (), "edges": None, "edits": NO_EDITS}


def current() -> View:
    return st.session_state.view


def settle(**changes: Any) -> View:
    """Correct the view while a page is drawn."""
    st.session_state.view = replace(current(), **changes)
    return current()


def change(**changes: Any) -> None:
    """Change the view because the person asked. Edits belong to one question, so another question starts clean."""
    if changes.keys() & {"questions", "graph", "id", "typed"}:
        changes = _OF_A_QUESTION | changes
        st.session_state.update(undo=[], measure=[])
    if "model" in changes:
        changes = {"version": "", "layer": None, "head": None} | changes
    st.session_state.notices = []
    settle(**changes)


@action
def choose(name: str, value: Any) -> None:
    change(**{name: tuple(value) if isinstance(value, list) else value})


@action
def go(page: str) -> None:
    st.session_state.page = page


def tell(message: str, kind: str = "warning") -> None:
    """Show a message until the person next changes the view."""
    if (message, kind) not in st.session_state.notices:
        st.session_state.notices.append((message, kind))


def read_address() -> None:
    """Follow the address if it is new. Streamlit empties it on a change of page, and then the view stays."""
    given = st.query_params.to_dict()
    if "view" in st.session_state and (not given or given == st.session_state.get("address")):
        return
    st.session_state.update(view=DEFAULT, notices=[], undo=[], measure=[], address=given)
    for name in given.keys() & {field.name for field in fields(View)}:
        try:
            settle(**{name: _parse(name, given[name])})
        except InputError as error:
            tell(str(error))
        except (ValueError, RecursionError):
            tell(f"The “{name}” part of this address is damaged, so it was left out. Copy the whole address.")


def write_address() -> None:
    view = current()
    parts = {
        field.name: _text(getattr(view, field.name))
        for field in fields(View)
        if getattr(view, field.name) != field.default or field.name in ("model", "questions", "graph")
    }
    st.session_state.address = parts
    if parts != st.query_params.to_dict():
        st.query_params.from_dict(parts)


def _parse(name: str, text: str) -> object:
    if name == "edits":
        return Edits.from_text(text)
    return getattr(_VIEW.validate_python({name: text if name in _TEXTS else json.loads(text)}), name)


def _text(value: object) -> str:
    if isinstance(value, Edits):
        return value.to_text()
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, separators=(",", ":"))
