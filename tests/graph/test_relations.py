import pytest

from kgreason.errors import InputError
from kgreason.graph.relations import align_relations
from tests.graph.builders import graph_of
from tests.oracles.retrieval import stored_triples

KNOWN = ("IsA", "AtLocation", "UsedFor")


@pytest.fixture(scope="module")
def graph():
    return graph_of([("cat", "is_a", "pet"), ("cat", "at location", "sofa"), ("cat", "Lives In", "house")])


def test_names_match_loosely_and_can_be_mapped(graph):
    view = align_relations(graph, KNOWN, {"lives_in": "atlocation"})
    assert (view.relations, view.relation_counts) == (KNOWN, (1, 2, 0))
    assert stored_triples(view) == {
        ("cat", "IsA", "pet"),
        ("cat", "AtLocation", "sofa"),
        ("cat", "AtLocation", "house"),
    }


def test_a_dropped_relation_stays_dropped_and_is_counted(graph):
    view = align_relations(align_relations(graph, KNOWN, {"Lives In": None}), KNOWN[:2][::-1])
    assert stored_triples(view) == {("cat", "IsA", "pet"), ("cat", "AtLocation", "sofa")}
    assert (view.triple_count, view.dropped) == (2, {"relation dropped on request": 1})


def test_the_fingerprint_follows_the_mapping(graph):
    views = [align_relations(graph, KNOWN, {"Lives In": new}) for new in (None, "IsA", "UsedFor")]
    assert len({graph.fingerprint, *(view.fingerprint for view in views)}) == 4
    assert align_relations(graph, graph.relations).fingerprint == graph.fingerprint


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({}, "never saw: Lives In. .*--map-relation OLD=NEW or --drop-relation NAME"),
        ({"Lives In": "Inhabits"}, "checkpoint has no relation 'Inhabits'"),
        ({"Dwells": None}, "graph has no relation 'Dwells'"),
    ],
)
def test_unknown_relations_are_named(graph, mapping, cause):
    with pytest.raises(InputError, match=cause):
        align_relations(graph, KNOWN, mapping)
