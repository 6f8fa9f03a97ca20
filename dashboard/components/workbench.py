"""One question under one or two models, with everything that can be done to it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import streamlit as st

from components import evidence, panels, whatif
from components.answer import answer_card
from components.board import board, button, call
from components.case import Side, measure_afterwards
from components.edge_tables import edge_tables
from components.markup import Content, tag
from components.tabs import show, shown
from kgreason.data.question import Question
from kgreason.explain.drawing import title_of
from kgreason.explain.explanation import Explanation
from kgreason.explain.figure import Figure


def workbench(
    sides: Sequence[Side],
    top: Content,
    abouts: Sequence[Content],
    aside: Content = None,
    upcoming: Question | None = None,
) -> None:
    """`top` goes above the question, `aside` below it, and `abouts` under the panels' titles."""
    figure = panels.figure_of(sides)
    drawn = [
        panels.panel("main", figure, index, side.title, about, panels.prediction(side))
        for index, (side, about) in enumerate(zip(sides, abouts, strict=True))
    ]
    words = [evidence.chains(side, figure.choices) for side in sides]
    entries = [evidence.entries(side, figure.choices) for side in sides]
    reads_edges = any(side.now.max_hops for side in sides)
    editable = sides[-1] if sides[-1].now.max_hops else sides[0]
    graphs = [
        whatif.toolbar(editable),
        tag("", whatif.fact_form(editable), whatif.smallest_change(editable)),
        panels.edge_legend(figure),
        tag(".columns.panels", drawn, tag("", words, entries) * (len(sides) == 1)),
        panels.node_legend(figure),
        panels.controls(sides, figure),
        tag("", whatif.edit_list()),
        tag(".columns", (tag("", part) for part in entries)) * (len(sides) > 1 and any(entries)),
        tag(".columns", words) * (len(sides) > 1),
        tag(".columns", map(evidence.effects, sides)),
        edge_tables(sides, figure.choices),
    ]
    board(
        "workbench",
        tag(".row.top", top, button("Share and export", call(show, "export", True), "end")),
        answer_card(sides, aside),
        graphs if reads_edges else words[-1],
        figures={"main": panels.figure_data(figure)},
    )
    if shown("export"):
        _export(sides, figure)
    measure_afterwards(sides, upcoming)


@st.dialog("Share and export", on_dismiss=lambda: show("export", False))
def _export(sides: Sequence[Side], figure: Figure) -> None:
    from kgreason.explain.exports import to_csv
    from kgreason.explain.page import to_html
    from kgreason.explain.svg import to_svg

    def measured() -> Explanation:
        return sides[-1].model.with_effects(sides[-1].now)

    both, name = [side.now for side in sides], sides[-1].now.origin.checkpoint
    # Away from the page, a panel's title has to name its checkpoint and say that it was edited.
    titled = (replace(panel, title=title_of(now)) for panel, now in zip(figure.panels, both, strict=True))
    figure = replace(figure, panels=tuple(titled))
    formats: list[tuple[str, str, str, Callable[[], str]]] = [
        ("SVG", "image/svg+xml", "The panels as they are drawn, for a paper.", lambda: to_svg(both, figure)),
        (
            "HTML",
            "text/html",
            "One page with the figure, chains and edges. It needs no server.",
            lambda: to_html(both, figure),
        ),
        ("JSON", "application/json", f"All that is known of {name}'s answer.", lambda: measured().to_json(1)),
        ("CSV", "text/csv", f"Every edge of {name}, with its numbers.", lambda: to_csv(measured())),
    ]
    st.text("The address in your browser restores this view: the model, the question, the choices and your edits.")
    for label, mime, purpose, build in formats:
        left, right = st.columns([1, 3], vertical_alignment="center")
        left.download_button(label, build, f"explanation.{label.lower()}", mime, on_click="ignore", width="stretch")
        right.text(purpose)
