"""A block of HTML whose controls call Python, with live graphs in it.

A whole page of Streamlit widgets redraws too slowly for what-if. A board is one element, which the browser patches.
"""

import json
from collections.abc import Callable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

import streamlit as st
from markupsafe import Markup

from components.markup import Content, join, tag
from kgreason.explain.palette import DARK, LIGHT, Palette

HERE = Path(__file__).parent
Handler = TypeVar("Handler", bound=Callable[..., None])
_handlers: dict[str, Callable[..., None]] = {}


def action(handler: Handler) -> Handler:
    """Let controls call `handler`. It runs before the page is drawn again."""
    _handlers[handler.__name__] = handler
    return handler


def call(handler: Callable[..., None], *arguments: object) -> str:
    """The value of a `data_click` or `data_change` attribute. A change adds the control's value as an argument."""
    return json.dumps([handler.__name__, *arguments], ensure_ascii=False)


def handle(event: list[Any]) -> None:
    """Do what `call` described."""
    _handlers[event[0]](*event[1:])


def button(label: Content, click: str, kind: str = "", **attributes: object) -> Markup:
    return tag(f"button.{kind}", label, data_click=click, **attributes)


def chip(label: Content, click: str, chosen: bool, **attributes: object) -> Markup:
    return button(label, click, "chip", aria_pressed=str(chosen).lower(), **attributes)


def menu(label: str, options: Mapping[Any, str], value: object, change: str) -> Markup:
    items = (tag("option", text, value=json.dumps(key), selected=key == value) for key, text in options.items())
    return tag("select", items, data_change=change, aria_label=label)


def slider(label: str, value: int, low: int, high: int, change: str) -> Markup:
    return tag("input", type="range", min=low, max=high, value=value, data_change=change, aria_label=label)


def board(key: str, *content: Content, figures: Mapping[str, object] | None = None) -> None:
    """`figures` are drawn into the elements whose `data-figure` names them."""

    def dispatch() -> None:
        if event := st.session_state[key].action:
            handled[key] = handled.get(key, 0) + 1
            handle(event)

    handled = st.session_state.setdefault("handled", {})
    data = {"html": str(join(*content)), "figures": figures or {}, "handled": handled.get(key, 0)}
    _component("board")(key=key, data=data, on_action_change=dispatch)


def load_graph_library() -> None:
    """Apart from the boards, so that it does not travel again with their data."""
    _component("vis")(key="vis")


@cache
def stylesheet() -> str:
    light, dark = _colours(LIGHT), _colours(DARK)
    variables = "".join(f"--{name}:light-dark({light[name]},{dark[name]});" for name in light)
    return f"<style>.kg{{{variables}}}{(HERE / 'style.css').read_text('utf-8')}</style>"


def _colours(palette: Palette) -> dict[str, str]:
    return {
        "page": palette.background,
        "text": palette.text,
        "muted": palette.muted,
        **{f"fill-{role}": fill for role, (fill, _) in palette.nodes.items()},
        **{f"border-{role}": border for role, (_, border) in palette.nodes.items()},
        **{f"edge-{style}": colour for style, colour in palette.edges.items()},
    }


@cache
def _component(name: str) -> Callable[..., object]:
    if name == "vis":
        # Importing pyvis would import IPython, which the first screen cannot wait for.
        pyvis = find_spec("pyvis")
        assert pyvis and pyvis.origin
        library = (Path(pyvis.origin).parent / "templates/lib/vis-9.1.2/vis-network.min.js").read_text("utf-8")
        script = library + '\nexport default () => { window.dispatchEvent(new Event("vis-ready")); };\n'
    else:
        script = "\n".join((HERE / file).read_text("utf-8") for file in ("graph.js", "board.js"))
    return st.components.v2.component(f"kgreason_{name}", js=script, isolate_styles=False)
