"""A figure as SVG, with plain shapes and text that drawing programs and LaTeX's converters keep."""

from collections.abc import Iterator, Sequence

import numpy as np

from kgreason.explain.drawing import draw
from kgreason.explain.explanation import Explanation
from kgreason.explain.figure import EDGE_FONT_SIZE, FONT, NODE_FONT_SIZE, DrawnEdge, DrawnNode, Figure, Panel
from kgreason.explain.layout import LINE_HEIGHT, on_curve, text_width, wrap
from kgreason.explain.markup import Markup, tag
from kgreason.explain.palette import EDGE_LEGEND, LIGHT, NODE_LEGEND, NODE_MARKS, Palette

_MARGIN, _BETWEEN, _ROW = 12, 24, 18
_DASHES = "5 4"


def to_svg(explanations: Sequence[Explanation], figure: Figure | None = None, palette: Palette = LIGHT) -> Markup:
    """The question, a panel per explanation with its answer and top chain, a legend, and the graph's credit."""
    figure = figure or draw(explanations)
    inner = len(figure.panels) * (figure.width + _BETWEEN) - _BETWEEN
    page = _Page(palette)
    page.paragraph(explanations[0].question, 0, inner, 14, 4, font_weight="bold")
    top = page.y + 8
    lefts = [number * (figure.width + _BETWEEN) for number in range(len(figure.panels))]
    for left, panel, explanation in zip(lefts, figure.panels, explanations, strict=True):
        page.y = top
        page.paragraph(panel.title, left, figure.width, 13, 1, font_weight="bold")
        page.paragraph(_verdict(explanation), left, figure.width, 12, 1)
        frame = tag(
            "rect", width=figure.width, height=figure.height, rx=6, fill="none", stroke=palette.edges["context"]
        )
        page.parts.append(tag("g", frame, *_panel(figure, panel, palette), transform=f"translate({left} {page.y + 4})"))
    top = bottom = page.y + figure.height + 8
    for left, explanation in zip(lefts, explanations, strict=True):
        page.y = top
        page.paragraph(_chain(explanation, figure), left, figure.width, 12, 3)
        bottom = max(bottom, page.y)
    page.y = bottom + 8
    page.legend(figure, inner)
    origin = explanations[-1].origin
    credit = f"{origin.graph}: {origin.graph_credit}" if origin.graph_credit else origin.graph
    page.paragraph(f"{figure.caption}. {figure.width_note} {credit}.", 0, inner, 10, 3, fill=palette.muted)
    width, height = inner + 2 * _MARGIN, page.y + 2 * _MARGIN
    return tag(
        "svg",
        tag("rect", width=width, height=height, fill=palette.background),
        tag("g", *page.parts, transform=f"translate({_MARGIN} {_MARGIN})", fill=palette.text),
        xmlns="http://www.w3.org/2000/svg",
        width=width,
        height=height,
        viewBox=f"0 0 {width:g} {height:g}",
        font_family=FONT,
    )


class _Page:
    """What is set from top to bottom, around the panels."""

    def __init__(self, palette: Palette) -> None:
        self.palette, self.parts, self.y = palette, list[Markup](), 0.0

    def paragraph(self, text: str, x: float, width: float, size: int, most_lines: int, **style: str) -> None:
        for line in wrap(text, width / (1.06 if "font_weight" in style else 1), size, most_lines):
            self.parts.append(tag("text", line, x=x, y=self.y + size, font_size=size, **style))
            self.y += size + 5

    def legend(self, figure: Figure, width: float) -> None:
        roles = {role for panel in figure.panels for role in panel.roles}
        styles = {edge.style for panel in figure.panels for edge in panel.edges}
        keys = []
        for role, (fill, stroke) in self.palette.nodes.items():
            if role in roles:
                keys.append((tag("rect", y=1, width=22, height=12, rx=4, fill=fill, stroke=stroke), NODE_LEGEND[role]))
        for style, text in EDGE_LEGEND.items():
            if style in styles:
                dashes = _DASHES if style in ("filtered", "dropped") else "none"
                line = tag(
                    "path", d="M0 7H22", stroke=self.palette.edges[style], stroke_width=2, stroke_dasharray=dashes
                )
                keys.append((line, text))
        x = 0.0
        for key, text in keys:
            if x + (length := 27 + text_width(text, 11)) > width:
                x, self.y = 0, self.y + _ROW
            name = tag("text", text, x=27, y=11, font_size=11)
            self.parts.append(tag("g", key, name, transform=f"translate({x:.0f} {self.y:g})"))
            x += length + 10
        self.y += _ROW + 2


def _verdict(explanation: Explanation) -> str:
    choice, answer = explanation.choices[explanation.prediction], explanation.answer
    mark = "" if answer is None else ", correct" if answer == explanation.prediction else ", wrong"
    kept = f"; keeps {explanation.kept:,} of {explanation.retrieved:,} edges" * bool(explanation.retrieved)
    return f"Predicts “{wrap(choice.text, 220, 12, 1)[0]}” ({choice.probability:.0%}{mark}){kept}"


def _chain(explanation: Explanation, figure: Figure) -> str:
    leading = [explanation.prediction] if explanation.prediction in figure.choices else figure.choices[:1]
    choices = [explanation.choices[index] for index in leading]
    return "".join(choice.no_chain or f"Top chain: {choice.chains[0].text}." for choice in choices)


def _panel(figure: Figure, panel: Panel, palette: Palette) -> Iterator[Markup]:
    for heading, x in figure.columns:
        yield tag("text", heading, x=x, y=18, font_size=11, text_anchor="middle", fill=palette.muted)
    for edge in panel.edges:
        yield _edge(edge, figure.nodes[edge.source], figure.nodes[edge.target], palette)
    for node, role in zip(figure.nodes, panel.roles, strict=True):
        yield _node(node, role, palette)
    for edge in panel.edges:
        if edge.label_at and edge.triple:
            (x, y), name = edge.label_at, edge.triple.relation
            half = text_width(name, EDGE_FONT_SIZE) / 2
            yield tag(
                "rect", x=x - half, y=y - 6, width=2 * half, height=12, rx=3, fill=palette.background, opacity=0.85
            )
            yield tag("text", name, x=x, y=y + 3.5, font_size=EDGE_FONT_SIZE, text_anchor="middle", class_="label")


def _node(node: DrawnNode, role: str, palette: Palette) -> Markup:
    (fill, stroke), lines = palette.nodes[role], node.label.split("\n")
    left, top, mark = node.x - node.width / 2, node.y - node.height / 2, NODE_MARKS.get(role)
    box = {"width": node.width, "height": node.height, "rx": 13 if role == "context" else 6}
    parts = [
        tag("title", node.name),
        tag("rect", x=left, y=top, fill=fill, stroke=stroke, stroke_width=2 if mark else 1, **box),
    ]
    for row, line in enumerate(lines):
        y = node.y + LINE_HEIGHT * (row - (len(lines) - 1) / 2) + 4
        parts.append(tag("text", line, x=node.x, y=y, font_size=NODE_FONT_SIZE, text_anchor="middle", class_="label"))
    if mark:
        parts.append(tag("text", mark, x=left + node.width, y=top - 3, font_size=11, text_anchor="end", fill=stroke))
    return tag("g", *parts)


def _edge(edge: DrawnEdge, source: DrawnNode, target: DrawnNode, palette: Palette) -> Markup:
    """The curve stops short of the target's box, where an arrowhead takes over."""
    start, via, end = np.array([source.x, source.y]), np.array(edge.via), np.array([target.x, target.y])
    t = np.linspace(1, 0, 200)[:, None]
    points, size = on_curve(start, via, end, t), 5.5 + edge.width
    tip = int((np.abs(points - end) > [target.width / 2 + 1, target.height / 2 + 1]).any(1).argmax())
    base = tip + int((np.linalg.norm(points[tip:] - points[tip], axis=1) > size).argmax())
    across = (points[tip] - points[base])[::-1] * [0.42, -0.42]
    corners = [start, start + t[base] * (via - start), points[base], points[tip], *(points[base] + [across, -across])]
    first, control, last, *arrow = (f"{x:.1f} {y:.1f}" for x, y in corners)
    colour, dashes = palette.edges[edge.style], "none" if edge.kept else _DASHES
    line = {"stroke": colour, "stroke_width": edge.width, "stroke_dasharray": dashes}
    return tag(
        "g",
        tag("title", edge.tooltip),
        tag("path", d=f"M{first}Q{control} {last}", fill="none", **line),
        tag("path", d=f"M{'L'.join(arrow)}Z", fill=colour),
        class_=f"edge {edge.style}",
    )
