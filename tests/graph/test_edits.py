import numpy as np
import pytest

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.graph.edits import add_facts
from kgreason.graph.provenance import provenance
from kgreason.graph.retrieval import retrieve
from kgreason.graph.subgraphs import NodeType
from kgreason.runs.settings import RetrievalSettings
from kgreason.text.sentences import SentenceEncoder, unit
from tests.graph.builders import GUITAR, MUSIC, described, graph_of

DEFAULT = RetrievalSettings()


@pytest.fixture(scope="module")
def subgraphs():
    return retrieve(graph_of(MUSIC), [GUITAR], DEFAULT)


def test_facts_are_appended_where_they_are_lacking(subgraphs):
    facts = [("Guitar", "at location", "rock_band"), ("zzyzx", "IsA", "keep"), ("zzyzx", "is_a", "keep")]
    edited = add_facts(subgraphs, facts, GUITAR, DEFAULT)
    known, new = ("guitar", "AtLocation", "rock band"), ("zzyzx", "IsA", "keep")
    expected = [
        ([("rock band", NodeType.OTHER), ("zzyzx", NodeType.OTHER), ("keep", NodeType.QUESTION)], [known, new]),
        ([("zzyzx", NodeType.OTHER), ("keep", NodeType.QUESTION)], [new]),
        ([("rock band", NodeType.OTHER), ("zzyzx", NodeType.ANSWER), ("keep", NodeType.QUESTION)], [known, new]),
    ]
    for (old_nodes, old_triples), (nodes, triples), (new_nodes, new_triples) in zip(
        described(subgraphs), described(edited), expected, strict=True
    ):
        assert nodes[: len(old_nodes)] == old_nodes
        assert [node[:2] for node in nodes[len(old_nodes) :]] == new_nodes
        assert triples == old_triples + new_triples
    assert not any(provenance(edited).reasons(g) for g in range(3))


def test_a_new_concept_is_scored_on_the_scale_of_the_old(subgraphs):
    edited = add_facts(subgraphs, [("violin", "IsA", "instrument")], GUITAR, DEFAULT).take(np.array([0]))
    query = unit(SentenceEncoder(DEFAULT.concept_encoder).embed([GUITAR.text, GUITAR.choices[0]])).sum(0)
    ratios = edited.relevance / (unit(edited.vectors[edited.concept]) @ query)
    assert edited.names[edited.concept[-1]] == "violin"
    assert ratios == pytest.approx(ratios[0], rel=2e-3)


def test_a_fact_can_be_added_to_nothing():
    question = Question("q", "Qwerty?", ("zzyzx", "the"))
    edited = add_facts(retrieve(graph_of(MUSIC), [question], DEFAULT), [("qwerty", "IsA", "zzyzx")], question, DEFAULT)
    assert [triples for _, triples in described(edited)] == [[("qwerty", "IsA", "zzyzx")]] * 2
    assert np.abs(edited.relevance).max() < 3


@pytest.mark.parametrize(
    ("fact", "cause"),
    [
        (("guitar", "Likes", "school"), "no relation 'Likes'. Its relations are AtLocation, IsA, PartOf"),
        ((" ", "IsA", "school"), "empty"),
        (("guitar", "IsA", "Guitar"), "both ends"),
    ],
)
def test_bad_facts_are_refused(subgraphs, fact, cause):
    with pytest.raises(InputError, match=cause):
        add_facts(subgraphs, [fact], GUITAR, DEFAULT)
