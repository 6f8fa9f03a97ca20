"""From explanations to a `Figure`, in the manner of the IBKS paper's Figure 6."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from kgreason.errors import InputError
from kgreason.explain.explanation import Explanation
from kgreason.explain.figure import DrawnEdge, Figure, Panel, Point, Role
from kgreason.explain.layout import CONTEXT, Layout, curves, extend, label_points, lay_out
from kgreason.explain.ranking import Link, Place, Sighting, View, rank_links
from kgreason.explain.wording import in_words

# The default view stops growing at either limit. With few edges, each has its relation's name.
_DEFAULT_EDGES, _DEFAULT_ROWS, _ALL_NAMED = 20, 8, 10
_THINNEST, _THICKEST, _PLAIN = 1.0, 5.0, 1.5
_STYLES = {"restored": "edited", "added": "edited"}


def default_choices(explanations: Sequence[Explanation]) -> list[int]:
    """The gold choice and each model's predicted one."""
    return sorted({index for e in explanations for index in (e.answer, e.prediction) if index is not None})


def draw(
    explanations: Sequence[Explanation],
    choices: Sequence[int] | None = None,
    edges: int | None = None,
    *,
    titles: Sequence[str] | None = None,
    layer: int | None = None,
    head: int | None = None,
    unedited: Sequence[Explanation] | None = None,
) -> Figure:
    """A panel per explanation, of the union of the `choices`' subgraphs, with the first `edges` triples.

    Edited triples and each choice's top chain are always drawn. Given the panels' `unedited` explanations, edges are
    ranked and placed by those, so that an edit moves nothing.
    """
    anchors, everything = unedited or explanations, [*explanations, *(unedited or ())]
    if len({(e.question, e.asked.choices) for e in everything}) != 1:
        raise InputError("The panels of a figure must explain the same question.")
    choices = default_choices(everything) if choices is None else list(dict.fromkeys(choices))
    if not set(choices) <= set(range(count := len(explanations[0].choices))):
        raise InputError(f"The choices to draw must be numbers from 0 to {count - 1}.")
    view = View(everything, choices, all(e.layered for e in explanations))
    links = [view.links(explanation) for explanation in explanations]
    anchored = [own if a is e else view.links(a) for a, e, own in zip(anchors, explanations, links, strict=True)]
    ranked = rank_links(view, anchors, anchored)
    steady = list(dict.fromkeys([*_first(ranked, edges), *view.chains(anchors, 1)]))
    present = {link: None for own in links for link in own}
    edited = {triple for e in explanations for triple in (*e.edits.add, *e.edits.drop, *e.edits.restore)}
    pinned = [*view.chains(explanations, 1), *(link for link in present if link.triple in edited)]
    shown = list(dict.fromkeys([*steady, *pinned]))

    layout = extend(lay_out(_places(view, anchors, steady), steady, view.last_column), shown[len(steady) :])
    bends = curves(layout, shown)
    panels = [_Sketch(view, e, own, shown, layer, head) for e, own in zip(explanations, links, strict=True)]
    strongest = max((weight or 0 for panel in panels for weight in panel.attention.values()), default=0)
    # Pixels per unit of attention. A fuller picture gets finer lines.
    scale = (_THICKEST - _THINNEST) * min(1, _DEFAULT_EDGES / (len(steady) or 1)) ** 0.4 / (strongest or 1)
    backbones = {e.origin.model.removesuffix("-ibks") for e in explanations if e.attention_layers}
    width_note = "Width is attention." + " It is not comparable between backbones." * (len(backbones) > 1)
    headings = ["Question concepts", "Other concepts", "Answer concepts"]
    if view.layered:
        headings[1:] = [f"Hop {hop}" for hop in range(1, view.last_column + 1)]
    return Figure(
        width=layout.width,
        height=layout.height,
        choices=tuple(choices),
        columns=tuple(zip(headings, layout.column_x, strict=True)),
        nodes=tuple(layout.nodes.values()),
        panels=tuple(
            Panel(title, panel.roles(layout), panel.edges(layout, bends, scale))
            for title, panel in zip(titles or map(title_of, explanations), panels, strict=True)
        ),
        shown=len({link.triple for link in shown if link in present}),
        total=len({link.triple for link in present}),
        width_note=width_note if strongest else "There is no attention to draw.",
    )


def title_of(explanation: Explanation) -> str:
    origin, edits = explanation.origin, explanation.edits
    state = "with selection" if origin.selects else "without selection"
    edited = ", edited" * bool(replace(edits, all_open=False))
    return f"{origin.checkpoint}, {'every gate open' if edits.all_open else state}{edited}"


def _first(ranked: list[Link], count: int | None) -> list[Link]:
    triples, places = set(), set[Place]()
    for position, link in enumerate(ranked):
        triples.add(link.triple)
        if count is None:
            places.update(link[:2])
            if position >= _DEFAULT_EDGES or max(Counter(column for column, _ in places).values()) > _DEFAULT_ROWS:
                return ranked[:position]
        elif len(triples) > count:
            return ranked[:position]
    return ranked


def _places(view: View, explanations: Sequence[Explanation], shown: list[Link]) -> list[Place]:
    """The ends of the links. Without any, each choice and the question still get their concepts."""
    places = dict.fromkeys(place for link in shown for place in link[:2])
    names = {name for _, name in places}
    for index in view.choices:
        own = [node.name for e in explanations for node in e.choices[index].nodes if node.type == "answer"]
        if own and names.isdisjoint(own):
            places[view.place(max(own, key=len))] = None
    if all(column for column, _ in places):
        asked = [name for name, kind in view.types.items() if kind == "question"]
        places.update(dict.fromkeys(map(view.place, asked[:_DEFAULT_ROWS])))
    return list(places)


class _Sketch:
    """One explanation's side of the shown links."""

    def __init__(
        self,
        view: View,
        explanation: Explanation,
        links: dict[Link, list[Sighting]],
        shown: list[Link],
        layer: int | None,
        head: int | None,
    ) -> None:
        self.view, self.explanation, self.shown = view, explanation, shown
        self.links = {link: links[link] for link in shown if link in links}
        if (layer, head) != (None, None) and explanation.attention_layers:
            picked = {index: explanation.edge_attention(index, layer, head) or [] for index in view.choices}
            for link, sightings in self.links.items():
                self.links[link] = [seen._replace(attention=picked[seen.choice][seen.row]) for seen in sightings]
        self.attention = {
            link: max((seen.attention for seen in sightings if seen.attention is not None), default=None)
            for link, sightings in self.links.items()
        }
        leading = [explanation.prediction] if explanation.prediction in view.choices else view.choices[:1]
        chains = [chain for index in leading for chain in explanation.choices[index].chains[:1]]
        self.chain = [link for chain in chains for link in view.chain_links(chain)]
        self.starts = [chain.concepts[0] for chain in chains]

    def roles(self, layout: Layout) -> tuple[Role, ...]:
        return tuple("context" if place == CONTEXT else self._role(place[1]) for place in layout.nodes)

    def edges(self, layout: Layout, bends: list[tuple[float, Point]], scale: float) -> tuple[DrawnEdge, ...]:
        drawn = {
            link: self._edge(number, link, layout, *bend, scale)
            for number, (link, bend) in enumerate(zip(self.shown, bends, strict=True))
            if link in self.links
        }
        named = [link for style in ("chain", "edited", "dropped") for link in drawn if drawn[link].style == style]
        named = list(dict.fromkeys([*named, *(drawn if len(drawn) <= _ALL_NAMED else ())]))[:_DEFAULT_EDGES]
        for link, point in zip(named, label_points(layout, [(link, drawn[link].via) for link in named]), strict=True):
            drawn[link] = replace(drawn[link], label_at=point)
        context, links = layout.nodes[CONTEXT], []
        for (column, name), node in layout.nodes.items():
            if column == 0:
                in_chain, via = name in self.starts, ((context.x + node.x) / 2, (context.y + node.y) / 2)
                style, width = ("chain", 2.0) if in_chain else ("context", _THINNEST)
                ends, hint = (-node.id, 0, node.id), f"The question mentions {name}"
                links.append(
                    DrawnEdge(*ends, None, "kept", True, in_chain, style, width, 0, via, None, None, None, None, hint)
                )
        return tuple(sorted([*links, *drawn.values()], key=lambda edge: (edge.in_chain, edge.kept, edge.width)))

    def _role(self, name: str) -> Role:
        if (kind := self.view.types[name]) != "answer":
            return "question" if kind == "question" else "bridge"
        explanation = self.explanation
        owners = [
            index
            for index in self.view.choices
            if any(node.name == name and node.type == "answer" for node in explanation.choices[index].nodes)
        ]
        owners = [index for index in owners if explanation.choices[index].text.casefold() == name.casefold()] or owners
        gold, predicted = explanation.answer in owners, explanation.prediction in owners
        if gold and predicted:
            # A concept that the right choice shares with a wrong prediction is neither's.
            return "gold_predicted" if explanation.answer == explanation.prediction else "answer"
        return "gold" if gold else "predicted" if predicted else "answer"

    def _edge(self, number: int, link: Link, layout: Layout, bend: float, via: Point, scale: float) -> DrawnEdge:
        explanation, attention, in_chain = self.explanation, self.attention[link], link in self.chain

        def precedence(seen: Sighting) -> tuple[bool, bool, bool]:
            return seen.edge.kept, seen.edge.status not in ("kept", "filtered"), seen.choice == explanation.prediction

        # A triple that any drawn choice keeps, or has edited, is drawn so. The tooltip has each choice's own numbers.
        edge = max(self.links[link], key=precedence).edge
        width = _PLAIN if attention is None else _THINNEST + scale * attention
        lines = [f"{explanation.choices[seen.choice].text}: {_numbers(seen)}" for seen in self.links[link]]
        return DrawnEdge(
            id=number,
            source=layout.nodes[link.head].id,
            target=layout.nodes[link.tail].id,
            triple=link.triple,
            status=edge.status,
            kept=edge.kept,
            in_chain=in_chain,
            style="chain" if in_chain else _STYLES.get(edge.status, edge.status),
            width=round(width, 2),
            roundness=bend,
            via=via,
            label_at=None,
            keep_probability=edge.keep_probability,
            attention=attention,
            effect=edge.effect,
            tooltip="\n".join([f"{in_words(link.triple)} ({link.triple.relation})", *lines]),
        )


def _numbers(sighting: Sighting) -> str:
    edge = sighting.edge
    numbers = [
        ("keep probability", edge.keep_probability, ".2f"),
        ("attention", sighting.attention, ".3f"),
        ("share of routes", sighting.share, ".1%"),
        ("effect if dropped" if edge.kept else "effect if restored", edge.effect, "+.2%"),
    ]
    return ", ".join([edge.status, *(f"{name} {value:{form}}" for name, value, form in numbers if value is not None)])
