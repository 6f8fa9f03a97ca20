"""The graph panels, with their controls and legend."""

from collections.abc import Sequence
from dataclasses import asdict

from markupsafe import Markup

from components.address import change, choose, current
from components.answer import change_since_unedited, mark
from components.board import action, call, menu, slider
from components.case import Side
from components.markup import Content, hint, join, percent, tag
from components.terms import term
from components.whatif import toggle_edge
from kgreason.explain.drawing import draw
from kgreason.explain.figure import EDGE_FONT_SIZE, FONT, NODE_FONT_SIZE, DrawnEdge, Figure
from kgreason.explain.palette import DARK, EDGE_LEGEND, LIGHT, NODE_LEGEND, NODE_MARKS

_EDGE_FIELDS = ("id", "source", "target", "triple", "kept", "in_chain", "style", "width", "roundness", "label_at")
_COUNTS = (10, 20, 30, 40, 60, 80, 120, 200, 400, 800, 1600, 3200)


def figure_of(sides: Sequence[Side], choices: Sequence[int] | None = None) -> Figure:
    view = current()
    return draw(
        [side.now for side in sides],
        choices or view.choices or None,
        view.edges,
        titles=[side.title for side in sides],
        layer=view.layer,
        head=view.head,
        unedited=[side.unedited for side in sides] if view.edits else None,
    )


def figure_data(figure: Figure) -> dict[str, object]:
    """What graph.js draws."""

    def edge_data(edge: DrawnEdge) -> dict[str, object]:
        click = edge.triple and call(toggle_edge, edge.triple, edge.kept)
        return {name: getattr(edge, name) for name in _EDGE_FIELDS} | {"tooltip": edge.tooltip, "click": click}

    return {
        "width": figure.width,
        "height": figure.height,
        "columns": figure.columns,
        "nodes": [vars(node) for node in figure.nodes],
        "panels": [{"roles": panel.roles, "edges": list(map(edge_data, panel.edges))} for panel in figure.panels],
        "palettes": {"light": asdict(LIGHT), "dark": asdict(DARK)},
        "marks": NODE_MARKS,
        "font": FONT,
        "node_font": NODE_FONT_SIZE,
        "edge_font": EDGE_FONT_SIZE,
    }


def panel(name: str, figure: Figure, index: int, title: Content, about: Content, result: Content) -> Markup:
    return tag(
        "section.panel",
        tag("header", tag(".row", tag("h4", title), tag("span.end.result", result)), tag(".hint.about", about)),
        tag(
            ".canvas",
            data_figure=name,
            data_panel=index,
            style=f"aspect-ratio:{figure.width:.0f}/{figure.height:.0f}",
            role="img",
            aria_label="The graph. The table of edges below has the same content.",
        ),
    )


def prediction(side: Side) -> Markup:
    now, index = side.now, side.now.prediction
    return join(
        tag("span.star", "★ "),
        tag("b", now.choices[index].text),
        mark(now, index),
        f" {percent(now.probabilities[index])} ",
        change_since_unedited(side, index),
    )


def controls(sides: Sequence[Side], figure: Figure) -> Markup:
    view, main = current(), sides[-1].now
    usual = "Correct and predicted" if main.answer is not None else "Predicted"
    choices: dict[tuple[int, ...], str] = {(): usual}
    choices |= {(index,): choice.text[:60] for index, choice in enumerate(main.choices)}
    choices[tuple(range(len(main.choices)))] = "All choices"
    choices.setdefault(view.choices, "Several choices")
    return tag(
        ".row.controls",
        tag(
            ".field",
            tag("span.label", term("subgraph", "Subgraph"), " of"),
            menu("Choices drawn", choices, view.choices, call(choose, "choices")),
        ),
        _attention_pickers(sides),
        tag(".field", _count_slider(figure), tag("span.label.showing", figure.caption)),
        tag(
            ".row.end.tight",
            tag("button", "+", data_zoom=1.3, aria_label="Zoom in", title="Zoom in, or Ctrl and the wheel"),
            tag("button", "−", data_zoom=1 / 1.3, aria_label="Zoom out"),
            tag("button", "Fit", data_zoom=0),
        ),
    )


def edge_legend(*figures: Figure) -> Markup:
    styles = {edge.style for figure in figures for panel in figure.panels for edge in panel.edges}
    keys = (
        tag("span", tag(f"i.edge.{style}", style=f"border-color:var(--edge-{style})"), name)
        for style, name in EDGE_LEGEND.items()
        if style in styles
    )
    scales = " Each panel has its own scale." * (len(figures) > 1)
    return tag(".row.legend", keys, hint(figures[0].width_note, scales, " Point at an edge for its numbers."))


def node_legend(*figures: Figure) -> Markup:
    roles = {role for figure in figures for panel in figure.panels for role in panel.roles}
    keys = (
        tag("span", tag("i.node", style=f"background:var(--fill-{role});border-color:var(--border-{role})"), name)
        for role, name in NODE_LEGEND.items()
        if role in roles
    )
    return tag(".row.legend", keys)


@action
def show_edges(counts: list[int], place: int) -> None:
    change(edges=max(1, counts[place]))


def _count_slider(figure: Figure) -> Markup:
    """In steps that grow, since the first few dozen edges matter most."""
    counts = sorted(
        {*(count for count in _COUNTS if count < figure.total), current().edges or figure.shown, figure.total}
    )
    place = counts.index(current().edges or figure.shown)
    return slider("Edges shown", place, 0, len(counts) - 1, call(show_edges, counts)) * (len(counts) > 1)


def _attention_pickers(sides: Sequence[Side]) -> Markup | None:
    view, attending = current(), [side.now for side in sides if side.now.attention_layers]
    if not attending:
        return None
    layers = {None: "Strongest layer" if attending[-1].layered else "Last layer"} | {
        layer: f"Layer {layer + 1}" for layer in range(min(now.attention_layers for now in attending))
    }
    heads = {None: "Mean of heads"} | {
        head: f"Head {head + 1}" for head in range(min(now.attention_heads for now in attending))
    }
    return tag(
        ".field",
        tag("span.label", term("attention", "Attention")),
        menu("Layer", layers, view.layer, call(choose, "layer")),
        menu("Head", heads, view.head, call(choose, "head")) * (len(heads) > 2),
    )
