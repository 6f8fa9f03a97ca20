"""Changing the knowledge behind an answer: the edits, and the controls for them."""

from dataclasses import replace

import streamlit as st
from markupsafe import Markup

from components.address import change, current
from components.board import action, button, call, chip, slider
from components.case import Side
from components.markup import notice, tag
from components.tabs import show, shown
from components.terms import explained
from kgreason.errors import InputError
from kgreason.explain.edits import NO_EDITS, Edits, Triple
from kgreason.explain.explanation import Flip
from kgreason.explain.wording import in_words

_LISTED = 8


def _edit(edits: Edits) -> None:
    if edits != current().edits:
        st.session_state.undo.append(current().edits)
        change(edits=edits)


@action
def toggle_edge(triple: list[str], kept: bool) -> None:
    _edit(current().edits.toggling(triple, kept))


@action
def drop_edges(triples: list[list[str]]) -> None:
    _edit(current().edits.dropping(*triples))


@action
def drop_relation(relation: str) -> None:
    _edit(current().edits.dropping_relations(relation))


@action
def restore_relation(relation: str) -> None:
    _edit(current().edits.restoring_relations(relation))


@action
def add_fact(head: str, relation: str, tail: str) -> None:
    _edit(current().edits.adding((head.strip(), relation, tail.strip())))


@action
def keep_share(hundredths: int) -> None:
    _edit(replace(current().edits, share=hundredths / 100))


@action
def undo() -> None:
    if st.session_state.undo:
        change(edits=st.session_state.undo.pop())


@action
def reset() -> None:
    _edit(NO_EDITS)


@action
def measure_edge(triple: list[str]) -> None:
    st.session_state.measure.append(Triple(*triple))


def toolbar(side: Side) -> Markup:
    main, edits = side.now, current().edits
    share = round(100 * (main.edge_save_ratio or 0 if edits.share is None else edits.share))
    meaning = "Keep this share of each choice's edges: those with the highest keep probability."
    return tag(
        ".row.toolbar",
        tag("span", tag("b", "What if? "), "Click an edge to drop it, or to restore it. Every panel follows."),
        tag(
            ".row.end",
            tag(
                ".field",
                tag("span.label.fixed", explained(f"Keep {share}%", meaning)),
                slider("Share of edges kept", share, 0, 100, call(keep_share)),
            )
            * main.origin.selects,
            chip("Add a fact", call(show, "fact", not shown("fact")), bool(shown("fact"))),
            button("Find the smallest change", call(show, "flip", True), "primary"),
            button("Undo", call(undo), disabled=not st.session_state.undo),
            button("Reset", call(reset), disabled=not edits),
        ),
    )


def fact_form(side: Side) -> Markup | None:
    if not shown("fact"):
        return None
    names = sorted({node.name for choice in side.now.choices for node in choice.nodes})

    def concept(label: str, example: str) -> Markup:
        return tag("input", name=label, aria_label=label, placeholder=example, list="concepts", required=True)

    return tag(
        "form.row.card",
        concept("Head", "a concept, such as guitar"),
        tag(
            "select",
            (tag("option", name, value=name) for name in side.model.relations),
            name="r",
            aria_label="Relation",
        ),
        concept("Tail", "another concept"),
        tag("button.primary", "Add"),
        tag("span.hint", "It joins every choice's subgraph, in this tab only."),
        tag("datalist", (tag("option", value=name) for name in names), id="concepts"),
        data_submit=call(add_fact),
    )


def smallest_change(side: Side) -> Markup | None:
    """The result stays on screen for as long as it is about the question and edits there."""
    about = side.model, side.now.asked, side.now.edits
    if st.session_state.pop("show-flip", False):
        try:
            with st.spinner("Searching"):
                st.session_state.flip = about, side.model.smallest_change(side.now)
        except InputError as error:
            return notice(str(error), kind="error")
    found_for, flip = st.session_state.get("flip", (None, None))
    return _flip(side.title, flip) if found_for == about else None


def edit_list() -> Markup | None:
    if not (lines := current().edits.describe()):
        return None
    more = [f"and {len(lines) - _LISTED} more"] * (len(lines) > _LISTED)
    return tag(".row.edits", tag("b", "Your edits"), (tag("span.badge", line) for line in [*lines[:_LISTED], *more]))


def _flip(title: str, flip: Flip) -> Markup:
    message = tag("span", tag("b", f"{title}: "), flip.message)
    if not flip.triples:
        return notice(message, kind="info.flip")
    return notice(
        tag(".row", message, button("Drop these", call(drop_edges, flip.triples), "primary.end")),
        tag("ul", (tag("li", in_words(triple)) for triple in flip.triples)),
        kind="good.flip",
    )
