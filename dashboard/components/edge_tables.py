"""Every edge of the drawn subgraphs in tables: one by one, by relation, and by attention layer and head."""

import json
from collections import Counter
from collections.abc import Sequence

import pyarrow as pa
import streamlit as st
from markupsafe import Markup

from components.address import change, current
from components.board import action, button, call, chip
from components.case import Side
from components.markup import bar, hint, points, tag
from components.table import Column, Listing, Row, listing, paged, plain, search_box
from components.tabs import open_tab, show, shown, tabs
from components.terms import TERMS
from components.whatif import drop_relation, measure_edge, restore_relation, toggle_edge
from kgreason.explain.explanation import Explanation

_OWN_COLUMNS = ("kept", "head", "relation", "tail", "status", "keep_probability", "effect")


def edge_tables(sides: Sequence[Side], choices: Sequence[int]) -> Markup | None:
    readers = [side for side in sides if side.now.max_hops]
    if not readers:
        return None
    side = next((side for side in readers if side.title == shown("side")), readers[-1])
    st.session_state.setdefault("listing-edges", Listing(sort="size"))
    bodies = {"Edges": _edges, "Relations": _relations, "Attention by layer and head": _attention}
    pickers = tag(".row.end.tight", (chip(one.title, call(show, "side", one.title), one is side) for one in readers))
    return tag(
        "section.tables",
        tabs("table", list(bodies), pickers * (len(readers) > 1)),
        bodies[open_tab("table", list(bodies))](side.now, choices),
    )


@action
def attend(layer: int, head: int) -> None:
    change(layer=layer, head=head)


def _edges(explanation: Explanation, choices: Sequence[int]) -> Markup:
    view, wanted = current(), listing("edges").search.casefold()
    rows = []
    for index in choices:
        choice = explanation.choices[index]
        picked = explanation.edge_attention(index, view.layer, view.head)
        attention: Sequence[float | None] = picked or [edge.attention for edge in choice.edges]
        rows += [
            (edge, choice.text, weight)
            for edge, weight in zip(choice.edges, attention, strict=True)
            if wanted in f"{edge.head} {edge.relation} {edge.tail}".casefold()
        ]
    columns = [
        Column("Kept", _tick, "kept"),
        *(Column(name.title(), lambda row, name=name: row[name], name) for name in ("head", "relation", "tail")),  # type: ignore[misc]
        Column("Subgraph of", lambda row: row["choice"], "choice"),
        Column("Status", lambda row: tag(f"span.badge.{row['status']}", row["status"]), "status"),
        Column(
            "Keep probability",
            lambda row: _number(row["keep_probability"]),
            "keep_probability",
            "number",
            TERMS["keep probability"],
        ),
        Column("Attention", lambda row: _number(row["attention"]), "attention", "number", explanation.attention_note),
        Column("Effect", _effect, "size", "number", TERMS["effect"]),
    ]
    data = pa.table(
        {
            **{name: [getattr(edge, name) for edge, _, _ in rows] for name in _OWN_COLUMNS},
            "choice": [text for _, text, _ in rows],
            "attention": [weight for _, _, weight in rows],
            "size": [edge.effect and abs(edge.effect) for edge, _, _ in rows],
        }
    )
    return tag(
        "",
        tag(
            ".row",
            search_box("edges", "Search the edges"),
            hint("Untick an edge to drop it from every choice's subgraph. An effect is on the row's own choice."),
        ),
        paged("edges", data, columns, attributes=_pointing),
    )


def _relations(explanation: Explanation, choices: Sequence[int]) -> Markup:
    edges = [edge for choice in explanation.choices for edge in choice.edges]
    kept = Counter(edge.relation for edge in edges if edge.kept)
    rows = [
        [
            relation,
            tag(".share", bar(kept[relation] / total), f"{kept[relation]:,} of {total:,}"),
            tag(
                ".row.tight",
                button("Drop all", call(drop_relation, relation), "small", disabled=not kept[relation]),
                button("Restore all", call(restore_relation, relation), "small", disabled=kept[relation] == total),
            ),
        ]
        for relation, total in Counter(edge.relation for edge in edges).most_common()
    ]
    return plain(["Relation", "Edges kept, in all choices' subgraphs", ""], rows, "relations.narrow")


def _attention(explanation: Explanation, choices: Sequence[int]) -> Markup:
    if not explanation.attention_layers:
        return hint(explanation.attention_note)
    index = explanation.prediction if explanation.prediction in choices else choices[0]
    choice, view = explanation.choices[index], current()
    cells = [(la, he) for la in range(explanation.attention_layers) for he in range(explanation.attention_heads)]
    values = {f"L{la + 1} H{he + 1}": explanation.edge_attention(index, la, he) or [] for la, he in cells}
    top = max((value for column in values.values() for value in column), default=0) or 1
    data = pa.table(
        {
            **{part: [getattr(edge, part) for edge in choice.edges] for part in ("head", "relation", "tail")},
            "overall": [edge.attention for edge in choice.edges],
            **values,
        }
    )

    def column(name: str, cell: tuple[int, int]) -> Column:
        def heat(row: Row) -> Markup:
            pressed = str(cell == (view.layer, view.head)).lower()
            style = f"--heat:{row[name] / top:.0%}"
            return button(f"{row[name]:.2f}", call(attend, *cell), "heat", style=style, aria_pressed=pressed)

        return Column(name, heat, name, "cell")

    st.session_state.setdefault("listing-attention", Listing(sort="overall"))
    columns = [Column("Edge", lambda row: "{} –{}→ {}".format(*_triple(row))), *map(column, values, cells)]
    return tag(
        ".scroll",
        hint(
            f"In the subgraph of “{choice.text}”. L is the layer and H the head; click a cell to draw with it. ",
            explanation.attention_note,
        ),
        paged("attention", data, columns, attributes=_pointing),
    )


def _triple(row: Row) -> list[str]:
    return [row["head"], row["relation"], row["tail"]]


def _pointing(row: Row) -> dict[str, object]:
    return {"data_edges": json.dumps([_triple(row)])}


def _tick(row: Row) -> Markup:
    click, label = call(toggle_edge, _triple(row), row["kept"]), f"Keep {' '.join(_triple(row))}"
    return tag("input", type="checkbox", checked=row["kept"], data_click=click, aria_label=label)


def _number(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _effect(row: Row) -> Markup | str:
    return (
        button("measure", call(measure_edge, _triple(row)), "link") if row["effect"] is None else points(row["effect"])
    )
