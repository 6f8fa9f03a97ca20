import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgreason.data.question import Question
from kgreason.graph.grounding import ground
from kgreason.text.words import lemma, split_words
from tests.graph.builders import conceptnet_of, graph_of, seeded


def found(graph, text, choice):
    """Each side's concepts, with the text that matched them."""
    [grounding] = ground(graph, Question("q", text, (choice,)))
    return tuple(
        {mention.name: [source[start:end] for start, end in mention.spans] for mention in side}
        for side, source in [(grounding.question, text), (grounding.answer, choice)]
    )


@pytest.fixture(scope="module")
def everyday():
    phrases = "play guitar", "music room", "rock band", "my guitar", "at school", "big red wooden toy box", "listen to"
    words = "guitar", "guitars", "play", "music", "room", "rock", "band", "school", "the"
    return conceptnet_of(*phrases, *words, "something", "want", "wanted", "teach", "teacher")


def test_overlapping_and_inflected_phrases_keep_their_places(everyday):
    assert found(everyday, "Who is Playing guitars? Ann's guitar's lost.", "Music-rooms") == (
        {
            "guitar": ["guitars", "guitar's"],
            "guitars": ["guitars"],
            "play": ["Playing"],
            "play guitar": ["Playing guitars"],
        },
        {"music": ["Music"], "music room": ["Music-rooms"], "room": ["rooms"]},
    )


@pytest.mark.parametrize(
    ("text", "choice", "asked", "answer"),
    [
        ("She wanted something from the school", "band", ["school"], ["band"]),
        ("my guitar at school", "listen to", ["guitar", "school"], ["listen to"]),
        ("a rock, band", "the", ["band", "rock"], []),
        ("a rock band", "rock", ["band", "rock band"], ["rock"]),
        ("teachers teach", "something", ["teach"], ["something"]),
        ("a big red wooden toy box here", "Big red wooden toy box", [], ["big red wooden toy box"]),
        ("?", "", [], []),
    ],
    ids=["filler", "stop words", "clauses", "answer wins", "er and fallback", "long names", "nothing"],
)
def test_the_rules_for_everyday_graphs(everyday, text, choice, asked, answer):
    assert [list(side) for side in found(everyday, text, choice)] == [asked, answer]


def test_unmatched_content_words_are_reported(everyday):
    [grounding] = ground(everyday, Question("q", "Would the Zither or a guitar suit a Zither fan?", ("rock opera",)))
    assert (grounding.unmatched_question, grounding.unmatched_answer) == (("Zither", "suit", "fan"), ("opera",))


def test_technical_names_ground_whole():
    long = "acute respiratory distress syndrome of the newborn"
    graph = graph_of([("Shortness of breath", "p", "Ménière's disease"), ("AIDS", "p", "B12"), (long, "p", "1,3-diol")])
    decomposed = unicodedata.normalize("NFD", "MÉNIÈRE disease")
    assert found(graph, f"First aid for shortness of breath in {decomposed} or {long}", "b12 and 1,3-diol") == (
        {"Ménière's disease": [decomposed], "Shortness of breath": ["shortness of breath"], long: [long]},
        {"1,3-diol": ["1,3-diol"], "B12": ["b12"]},
    )


pieces = st.sampled_from(["Guitars", "play", "music", "rooms", "rock", "band", "the", "my", "teacher", "İß", ",", "🎸"])
texts = st.lists(pieces | st.text(max_size=3), max_size=10).map(" ".join)


@seeded
@given(texts, st.lists(texts, min_size=1, max_size=3))
def test_spans_say_their_concept_and_choices_do_not_interact(everyday, text, choices):
    groundings = ground(everyday, Question("q", text, tuple(choices)))
    for choice, grounding in zip(choices, groundings, strict=True):
        assert [grounding] == ground(everyday, Question("other", text, (choice,), 0))
        assert not {mention.node for mention in grounding.question} & {mention.node for mention in grounding.answer}
        for side in found(everyday, text, choice):
            for name, places in side.items():
                assert {tuple(map(lemma, split_words(place))) for place in places} == {tuple(map(lemma, name.split()))}


words = st.sampled_from(["ka", "lo7", "mipt", "nuv"])


@seeded
@given(st.sets(st.lists(words, min_size=1, max_size=3).map(" ".join), min_size=1), st.lists(words, max_size=8))
def test_exactly_the_names_in_the_text_are_found(names, text):
    text = " ".join(text)
    asked, _ = found(graph_of([(name, "p", "anchor") for name in sorted(names)]), text.upper(), "anchor")
    assert set(asked) == {name for name in names if f" {name} " in f" {text} "}
