"""Finding a graph's concepts in a question and its choices, and remembering which words matched."""

from collections import defaultdict
from dataclasses import dataclass

from kgreason.data.question import Question
from kgreason.graph.lexicon import is_groundable, longest_phrase
from kgreason.graph.store import KnowledgeGraph
from kgreason.text.words import STOP_WORDS, has_content, lemma, split_words, word_spans

Span = tuple[int, int]
"""The start and end of a slice of text."""


@dataclass(frozen=True, slots=True)
class Mention:
    """A concept, and every place in one text that names it."""

    node: int
    name: str
    spans: tuple[Span, ...]


@dataclass(frozen=True, slots=True)
class Grounding:
    """One choice's concepts, in the order of their names. A concept in both texts counts as an answer concept."""

    question: tuple[Mention, ...]  # spans in the question's text
    answer: tuple[Mention, ...]  # spans in the choice
    unmatched_question: tuple[str, ...]  # content words, as written, that are part of no concept
    unmatched_answer: tuple[str, ...]


def ground(graph: KnowledgeGraph, question: Question) -> list[Grounding]:
    """One grounding per choice."""
    asked, unmatched = _match(graph, question.text, is_choice=False)
    groundings = []
    for choice in question.choices:
        answer, unmatched_answer = _match(graph, choice, is_choice=True)
        taken = {mention.node for mention in answer}
        groundings.append(
            Grounding(tuple(m for m in asked if m.node not in taken), answer, unmatched, unmatched_answer)
        )
    return groundings


def _match(graph: KnowledgeGraph, text: str, *, is_choice: bool) -> tuple[tuple[Mention, ...], tuple[str, ...]]:
    lexicon, words, spans = graph.lexicon, split_words(text), word_spans(text)
    ranges = [
        (first, end)
        for first in range(len(words))
        for end in range(first + 1, min(first + longest_phrase(lexicon.everyday), len(words)) + 1)
        if is_groundable(words[first:end], lexicon.everyday)
    ]
    phrases = [words[first:end] for first, end in ranges]
    hits = lexicon.as_written(phrases) + lexicon.by_lemma(phrases)
    if not hits and words:
        # Filler and long names are better than nothing.
        ranges = [(first, first + 1) for first in range(len(words))] + [(0, len(words))]
        hits = lexicon.as_written([*([lemma(word)] for word in words), words])

    found: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
    for position, node in hits:
        found[node].add(ranges[position])
    names = {node: graph.name_of(node) for node in sorted(found)}
    # "shortness of breath" is a concept in a technical graph; "in the morning" is noise in an everyday question.
    is_noise = any if lexicon.everyday and not is_choice else all
    variants = {name + ending for name in names.values() for ending in ("e", "er")} if lexicon.everyday else set()
    mentions, matched = [], set[int]()
    for node, name in names.items():
        if name not in variants and not is_noise(word in STOP_WORDS for word in split_words(name)):
            places = sorted(found[node])
            mentions.append(Mention(node, name, tuple((spans[first][0], spans[end - 1][1]) for first, end in places)))
            matched.update(*(range(first, end) for first, end in places))
    unmatched = (text[slice(*spans[i])] for i, word in enumerate(words) if i not in matched and has_content([word]))
    return tuple(mentions), tuple(dict.fromkeys(unmatched))
