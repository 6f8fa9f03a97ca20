"""Everything known about one model's answer to one question. docs/explanations.md describes the JSON form."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from pydantic import TypeAdapter, ValidationError

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.explain.attention import Attention, reduce_attention, unpack
from kgreason.explain.edits import Edits, Triple
from kgreason.runs.summary import Origin

FORMAT = 1
Status = Literal["kept", "filtered", "dropped", "restored", "added"]
# The graph "barely moves" a prediction if removing every edge shifts no probability by this much.
_BARELY = 0.02


@dataclass(frozen=True, slots=True)
class Edge:
    """One retrieved or added triple in one choice's subgraph."""

    head: str
    relation: str
    tail: str
    keep_probability: float | None
    """The selector's. None without a selector, and for an added fact."""
    kept: bool
    """Whether the gate is open now, after any edits."""
    attention: float | None
    """The backbone's, as `Explanation.attention_note` says. None if it has none."""
    effect: float | None
    """See `Toggle.effect`. None until it has been measured."""
    selected: bool | None
    """Whether selection keeps it, at the share that the edits set. None for an added fact."""

    @property
    def triple(self) -> Triple:
        return Triple(self.head, self.relation, self.tail)

    @property
    def status(self) -> Status:
        if self.kept:
            return "added" if self.selected is None else "kept" if self.selected else "restored"
        return "filtered" if self.selected is False else "dropped"


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    type: Literal["question", "answer", "other"]
    relevance: float
    """QA-GNN's score: lower is more relevant."""


@dataclass(frozen=True)
class Chain:
    """A path of kept triples from a question concept to an answer concept."""

    concepts: tuple[str, ...]
    triples: tuple[Triple, ...]
    """In their stored direction. Triple i joins concepts i and i + 1."""
    score: float | None
    """By `Explanation.chain_rule`. None for a walk that the model decoded itself."""
    text: str
    """As in "guitar is a kind of instrument; instrument is found at music room"."""

    @property
    def path(self) -> str:
        """As in "guitar –IsA→ instrument ←UsedFor– music"."""
        steps = zip(self.triples, self.concepts[1:], strict=True)
        return self.concepts[0] + "".join(
            f" –{triple.relation}→ {to}" if triple.tail == to else f" ←{triple.relation}– {to}" for triple, to in steps
        )


@dataclass(frozen=True, slots=True)
class Hop:
    """A triple as step `hop` of the routes from question to answer concepts, not counting identity steps."""

    hop: int  # from 1
    edge: int  # in `Choice.edges`
    forward: bool  # from head to tail
    attention: float
    share: float  # of all routes; 0 for a step that closed gates cut off


@dataclass(frozen=True, slots=True)
class Span:
    """Characters `start` up to `end` of a text name `concept`."""

    start: int
    end: int
    concept: str


@dataclass(frozen=True, slots=True)
class Entry:
    """A dictionary entry that the model looked up, with the sense that it chose."""

    word: str  # as the text has it
    term: str  # as the dictionary has it
    definition: str
    sense: int  # from 0, the most frequent
    senses: int
    in_choice: bool  # else in the question
    attention: float | None  # None where entries are only summed


@dataclass(frozen=True)
class Choice:
    text: str
    probability: float
    probability_unedited: float
    probability_all_open: float
    probability_no_edges: float
    kept: int
    retrieved: int  # both count triples, and leave out added facts
    spans: tuple[Span, ...]
    unmatched: tuple[str, ...]
    flags: tuple[str, ...]
    """Keys of `runs.summary.FLAGS`."""
    reasons: tuple[str, ...]
    """Why the subgraph is empty or truncated, such as "no answer concept"."""
    chains: tuple[Chain, ...]
    no_chain: str | None
    """Why there is no chain, if there is none."""
    nodes: tuple[Node, ...]
    edges: tuple[Edge, ...]
    hops: tuple[Hop, ...]  # only for a layered model
    entries: tuple[Entry, ...]
    attention_detail: str | None
    """Base64 of little-endian float16. Read it with `Explanation.attention`."""


@dataclass(frozen=True)
class Toggle:
    """The result of running the model with one triple dropped from, or restored to, every choice's subgraph."""

    triple: Triple
    restores: bool
    probabilities: tuple[float, ...]

    def effect(self, explanation: "Explanation", choice: int) -> float:
        """The choice's probability after the toggle, minus before. So a kept edge that supports it is negative."""
        return self.probabilities[choice] - explanation.choices[choice].probability


@dataclass(frozen=True, repr=False)
class Explanation:
    format: int
    origin: Origin
    id: str
    question: str
    answer: int | None
    """The gold choice, for display only."""
    prediction: int
    spans: tuple[Span, ...]
    unmatched: tuple[str, ...]
    """The question's content words that matched no concept."""
    text_truncated: bool
    edits: Edits
    attention_note: str
    attention_layers: int
    attention_heads: int  # both 0 without attention
    layered: bool
    max_hops: int
    chain_rule: str
    choices: tuple[Choice, ...]
    toggles: tuple[Toggle, ...] | None = None
    """The measurements behind `Edge.effect`. None until effects have been asked for."""

    @property
    def asked(self) -> Question:
        return Question(self.id, self.question, tuple(choice.text for choice in self.choices), self.answer)

    @property
    def probabilities(self) -> list[float]:
        return [choice.probability for choice in self.choices]

    @property
    def kept(self) -> int:
        return sum(choice.kept for choice in self.choices)

    @property
    def retrieved(self) -> int:
        return sum(choice.retrieved for choice in self.choices)

    @property
    def edge_save_ratio(self) -> float | None:
        return self.kept / self.retrieved if self.retrieved else None

    @property
    def graph_warning(self) -> str | None:
        """What to say above the chains if the edges barely move this prediction."""
        bare = [choice.probability_no_edges for choice in self.choices]
        shift = max(abs(now - without) for now, without in zip(self.probabilities, bare, strict=True))
        if not self.max_hops:
            return "This model reads no edges, so no edge can change its answer."
        # After an edit, a small shift may only mean that the decisive edge is gone.
        if replace(self.edits, all_open=False) or shift >= _BARELY or np.argmax(bare) != self.prediction:
            return None
        return f"The graph barely moves this prediction: with no edges, no probability shifts by over {shift:.1%}."

    def attention(self, choice: int) -> Attention | None:
        """`[layers, 2, edges, heads]`: along each of the choice's edges, then against it."""
        packed = self.choices[choice].attention_detail
        return None if packed is None else unpack(packed, self.attention_layers, self.attention_heads)

    def edge_attention(self, choice: int, layer: int | None = None, head: int | None = None) -> list[float] | None:
        """`Edge.attention` for one layer or head, counted from 0."""
        detail = self.attention(choice)
        return None if detail is None else reduce_attention(detail, self.layered, layer, head).tolist()

    def applicable(self, edits: Edits) -> Edits:
        """The part of `edits` that this model can take, given its explanation without edits. For a second panel."""
        if not self.max_hops:
            return Edits()
        present = {edge.triple for choice in self.choices for edge in choice.edges}.union(edits.add)
        return replace(
            edits,
            share=edits.share if self.origin.selects else None,
            drop=tuple(triple for triple in edits.drop if triple in present),
            restore=tuple(triple for triple in edits.restore if triple in present),
        )

    def to_json(self, indent: int | None = None) -> str:
        return _JSON.dump_json(self, indent=indent).decode()

    @staticmethod
    def from_json(text: str | bytes) -> "Explanation":
        try:
            stored = json.loads(text)
            if stored["format"] > FORMAT:
                raise InputError(
                    f"This explanation has format {stored['format']}, and this kgreason reads up to {FORMAT}. "
                    "Upgrade it."
                )
            return _JSON.validate_python(stored)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise InputError(f"This explanation is damaged at {place!r}: {fault['msg'].lower()}.") from None
        except (ValueError, KeyError, TypeError):
            raise InputError("This is not an explanation. Write one with `kgreason explain --format json`.") from None

    def __repr__(self) -> str:
        from kgreason.explain.exports import to_text

        return to_text(self)

    def _repr_html_(self) -> str:
        from kgreason.explain.page import html_fragment

        return html_fragment([self])


_JSON = TypeAdapter(Explanation)


@dataclass(frozen=True)
class Flip:
    """The outcome of searching for a small set of edges whose removal changes the answer."""

    triples: tuple[Triple, ...]
    """Empty if none was found. Otherwise no triple of it can be spared."""
    prediction: int
    probabilities: tuple[float, ...]
    """From running the model without them."""
    edits: Edits
    """The explanation's own edits, and these drops."""
    message: str


def top_edges(explanation: Explanation, count: int = 5, choice: int | None = None) -> list[tuple[Triple, float]]:
    """The kept triples whose removal lowers a choice's probability most, with their effects on it.

    The choice is the predicted one by default. A triple may lie in a rival's subgraph. Needs measured effects.
    """
    index = explanation.prediction if choice is None else choice
    drops = [(t.triple, t.effect(explanation, index)) for t in explanation.toggles or () if not t.restores]
    return sorted((drop for drop in drops if drop[1] < 0), key=lambda drop: drop[1])[:count]


def marked(text: str, spans: Iterable[Span]) -> list[tuple[str, tuple[str, ...]]]:
    """`text` in pieces, each with the concepts that it names. Overlapping spans merge."""
    pieces: list[tuple[str, tuple[str, ...]]] = []
    done = 0
    for span in sorted(spans, key=lambda span: (span.start, span.end)):
        if span.start < done:
            pieces[-1] = (pieces[-1][0] + text[done : span.end], (*pieces[-1][1], span.concept))
        else:
            pieces += [(text[done : span.start], ()), (text[span.start : span.end], (span.concept,))]
        done = max(done, span.end)
    return [piece for piece in [*pieces, (text[done:], ())] if piece[0]]
