"""Explanations as HTML that needs no script, file or network: a whole page, or a fragment for a notebook."""

from collections.abc import Iterable, Iterator, Sequence

from kgreason.explain.drawing import draw
from kgreason.explain.explanation import Explanation, marked, top_edges
from kgreason.explain.exports import edge_rows, remarks, score_text
from kgreason.explain.figure import FONT, Figure
from kgreason.explain.markup import Markup, tag
from kgreason.explain.palette import LIGHT
from kgreason.explain.svg import to_svg

_STYLE = Markup(
    f"""
.kgreason {{ font: 14px/1.45 {FONT}; color: {LIGHT.text}; background: {LIGHT.background}; max-width: 1100px;
  margin: auto; padding: 16px; overflow-wrap: anywhere }}
.kgreason h2 {{ font-size: 19px; margin: 0 0 12px }}
.kgreason h3 {{ font-size: 15px; margin: 18px 0 6px }}
.kgreason p {{ margin: 4px 0 }}
.kgreason mark {{ background: {LIGHT.nodes["question"][0]}; color: inherit; border-radius: 3px }}
.kgreason table {{ border-collapse: collapse; margin: 6px 0 12px; color: inherit }}
.kgreason th, .kgreason td {{ text-align: left; padding: 3px 14px 3px 0; vertical-align: top;
  border-bottom: 1px solid {LIGHT.nodes["context"][0]}; overflow-wrap: break-word }}
.kgreason svg {{ max-width: 100%; height: auto }}
.kgreason .edge:hover path:first-of-type {{ stroke-width: 6 }}
.kgreason .note {{ color: {LIGHT.muted}; font-size: 12px }}
"""
)
_HEAD = (
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">"""
)
_EFFECT = "Effect is the change in a choice's probability when a kept edge is dropped, or a filtered one restored."


def to_html(explanations: Sequence[Explanation], figure: Figure | None = None) -> str:
    """The fragment, and a table of every edge of the drawn choices."""
    figure = figure or draw(explanations)
    head = tag("head", Markup(_HEAD), tag("title", explanations[0].question[:100]))
    return "<!doctype html>" + tag("html", head, tag("body", _body(explanations, figure, True)), lang="en")


def html_fragment(explanations: Sequence[Explanation]) -> str:
    return str(_body(explanations, draw(explanations), False))


def _body(explanations: Sequence[Explanation], figure: Figure, with_edges: bool) -> Markup:
    last, titles = explanations[-1], [panel.title for panel in figure.panels]
    pieces = marked(last.question, last.spans)
    rows = [
        [
            choice.text + " ✓" * (index == last.answer),
            *(f"{e.choices[index].probability:.1%}" + " ★" * (index == e.prediction) for e in explanations),
        ]
        for index, choice in enumerate(last.choices)
    ]
    parts = [
        tag("h2", *(tag("mark", text, title=", ".join(names)) if names else text for text, names in pieces)),
        _table(["Choice", *titles], rows),
        to_svg(explanations, figure),
    ]
    for title, explanation in zip(titles, explanations, strict=True):
        parts += [tag("h3", title), *_section(explanation, figure.choices)]
        if with_edges and (edges := edge_rows(explanation, figure.choices)):
            table = _table([name.replace("_", " ") for name in edges[0]], (map(_cell, row.values()) for row in edges))
            parts.append(tag("details", tag("summary", f"All {len(edges):,} edges of the drawn choices"), table))
    # The second and third classes stop Jupyter from typesetting text between dollar signs.
    return tag("div", tag("style", _STYLE), *parts, class_="kgreason tex2jax_ignore mathjax_ignore")


def _section(explanation: Explanation, drawn: Sequence[int]) -> Iterator[Markup]:
    yield from (tag("p", remark) for remark in remarks(explanation))
    choices = [explanation.choices[index] for index in drawn]
    chains = [[c.text, chain.text, score_text(chain.score)] for c in choices for chain in c.chains]
    yield _table(["Choice", "Chain", "Score"], chains + [[c.text, c.no_chain, ""] for c in choices if c.no_chain])
    if ranked := top_edges(explanation):
        heading = f"Effect on “{explanation.choices[explanation.prediction].text}”"
        yield _table(["Edge", heading], [[triple, f"{effect:+.2%}"] for triple, effect in ranked])
    if entries := [[c.text, e.term, e.definition, _cell(e.attention)] for c in choices for e in c.entries]:
        yield _table(["Choice", "Dictionary entry", "Sense chosen", "Attention"], entries)
    yield tag("p", f"{explanation.chain_rule} Attention: {explanation.attention_note} {_EFFECT}", class_="note")


def _table(headings: Sequence[str], rows: Iterable[Iterable[object]]) -> Markup:
    head = tag("tr", *(tag("th", heading) for heading in headings))
    return tag("table", head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def _cell(value: object) -> object:
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else value
