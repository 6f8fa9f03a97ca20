"""Under each panel: its chains in words, the edges that matter most, and the dictionary entries it read."""

import json
from collections.abc import Sequence

from markupsafe import Markup

from components.answer import mark
from components.board import button, call
from components.case import Side
from components.markup import bar, hint, join, notice, percent, points, tag
from components.terms import explained, term
from components.whatif import drop_edges
from kgreason.explain.explanation import Chain, Choice, Explanation, top_edges
from kgreason.explain.exports import score_text
from kgreason.explain.wording import in_words

_CHAINS = 3


def chains(side: Side, choices: Sequence[int]) -> Markup:
    now = side.now
    warning = now.graph_warning
    drawn = sorted(choices, key=lambda index: index != now.prediction) if now.max_hops else []
    return tag(
        "section.chains",
        notice(warning, kind="warning") if warning else None,
        tag(
            "h4",
            term("chain", "Reasoning chains"),
            tag("span.hint", " ", explained("how they are ranked", now.chain_rule)),
        )
        * bool(drawn),
        (_chains_to(now, index) for index in drawn),
    )


def effects(side: Side) -> Markup:
    now = side.now
    if not now.max_hops:
        return tag("section")
    ranked = top_edges(now)
    own = {edge.triple for edge in now.choices[now.prediction].edges if edge.kept} if ranked else set()
    rows = [
        tag(
            "li.row",
            tag(
                "span.grow", in_words(triple), None if triple in own else tag("span.hint", " (kept for a rival choice)")
            ),
            tag("span.figure", points(effect)),
            button("Drop", call(drop_edges, [triple]), "small"),
            data_edges=json.dumps([triple]),
        )
        for triple, effect in ranked
    ]
    empty = "Measuring…" if now.toggles is None else "No single edge that was tried lowers it."
    return tag(
        "section.effects" + ".measuring" * (now.toggles is None),
        tag("h4", "Edges that matter most"),
        hint(term("effect", "Effect"), f" on “{now.choices[now.prediction].text}”, in points, of dropping each alone."),
        tag("ol", rows) if rows else hint(empty),
    )


def entries(side: Side, choices: Sequence[int]) -> Markup | None:
    if side.model.checkpoint.record.settings.dictionary.injection == "none":
        return None
    index = side.now.prediction if side.now.prediction in choices else choices[0]
    choice: Choice = side.now.choices[index]
    rows = [
        tag(
            "li.row",
            tag("span.grow", tag("b", entry.term), f": {entry.definition}"),
            None
            if entry.attention is None
            else [bar(entry.attention), tag("span.figure", percent(entry.attention, 0))],
        )
        for entry in choice.entries
    ]
    return tag(
        "section.entries",
        tag("h4", "Dictionary entries"),
        hint(f"Rare words looked up for “{choice.text}”, each with the sense chosen and its attention."),
        tag("ol", rows) if rows else hint("No rare word here is in the dictionary."),
    )


def _chains_to(explanation: Explanation, index: int) -> Markup:
    choice = explanation.choices[index]
    limits = f" (retrieval: {'; '.join(choice.reasons)})" * bool(choice.reasons)
    return join(
        tag(
            "p.to",
            "To ",
            tag("b", choice.text),
            mark(explanation, index),
            tag("span.star", " ★") * (index == explanation.prediction),
            tag("span.hint", limits),
        ),
        tag("ol", map(_chain, choice.chains[:_CHAINS])) if choice.chains else tag("p.hint.none", choice.no_chain),
    )


def _chain(chain: Chain) -> Markup:
    return tag(
        "li.row.chain",
        tag("span.grow", chain.text, tag("span.path", chain.path)),
        tag("span.hint.figure", score_text(chain.score), title="The chain's score"),
        button("Drop", call(drop_edges, chain.triples), "small", aria_label="Drop this chain"),
        data_edges=json.dumps(chain.triples),
    )
