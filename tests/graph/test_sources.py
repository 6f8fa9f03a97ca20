import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgreason.data.questions import load_questions
from kgreason.errors import InputError
from kgreason.graph.conceptnet import RELATIONS
from kgreason.graph.grounding import ground
from kgreason.graph.retrieval import find_candidates
from kgreason.graph.sources import CONCEPTNET, DDB, files_needed, graph_fingerprint, open_graph
from kgreason.limits import MAX_RELATIONS
from tests.data.writers import FORMATS, resavings, write_table
from tests.graph.builders import MUSIC, graph_of, seeded, write_assertions, write_triples
from tests.oracles.retrieval import stored_triples

OWN = [("Crème brûlée", "costs", "12 €"), ("person", "HasContext", "007"), ("None", "is next to", "NA")]


def test_conceptnet_is_merged_filtered_and_pruned(tmp_path):
    rows = [
        ("en/Music_Room/n/wn/artifact", "LocatedNear", "en/school"),
        ("en/music_room", "AtLocation", "en/school/n"),
        ("en/guitar", "HasA", "en/string"),
        ("en/practise", "MotivatedByGoal", "en/play_well"),
        ("en/café", "Synonym", "en/coffee-house"),
        ("fr/guitare", "Synonym", "en/guitar"),
        ("en/guitars", "FormOf", "en/guitar"),
        ("en/mp3", "IsA", "en/format"),
        ("en/fret", "HasContext", "en/music"),
        ("en/person", "Desires", "en/song"),
        ("en/drum/n", "RelatedTo", "en/drum/v"),
    ]
    graph = open_graph(write_assertions(tmp_path / "assertions.csv.gz", rows))
    assert stored_triples(graph) == {
        ("music room", "AtLocation", "school"),
        ("string", "PartOf", "guitar"),
        ("play well", "Causes", "practise"),
        ("café", "RelatedTo", "coffee-house"),
    }
    reasons = "not English", "relation not among the 17", "not alphabetic", "HasContext", "blacklisted concept"
    assert graph.dropped == dict.fromkeys([*reasons, "self-loop", "duplicate"], 1)
    assert (graph.name, len(graph.relations), graph.triple_count) == ("ConceptNet subset", 17, 4)
    assert graph.node_of("fret") is not None
    assert graph.node_of("guitars") is None


@pytest.mark.parametrize("kind", FORMATS)
def test_a_table_keeps_what_conceptnet_would_drop(tmp_path, kind):
    graph = open_graph(write_table(tmp_path / f"own.{kind}", ["Subject", "Predicate", "Object"], OWN))
    assert stored_triples(graph) == set(OWN)
    assert (graph.name, graph.dropped) == (f"own.{kind}", {})
    assert open_graph(graph.source).fingerprint == graph.fingerprint == graph_fingerprint(graph.source)


def test_resaved_tables_give_the_same_graph(tmp_path):
    for way, text in resavings([["head", "relation", "tail"], *map(list, MUSIC)]).items():
        (tmp_path / "graph.csv").write_bytes(text.encode())
        assert stored_triples(open_graph(tmp_path / "graph.csv")) == set(MUSIC), way


names = st.sampled_from(["a1", "B", "b", "é", "Zebra", "東京", "x y"])


@seeded
@given(st.lists(st.tuples(names, st.sampled_from(["p", "q"]), names), max_size=25))
def test_the_store_holds_exactly_the_distinct_triples(rows):
    rows = [*rows, ("a1", "p", "B")]
    graph, expected = graph_of(rows), {row for row in rows if row[0] != row[2]}
    assert stored_triples(graph) == expected
    assert graph.triple_count == len(expected) == len(rows) - sum(graph.dropped.values())
    listed = graph.names_of(np.arange(graph.node_count))
    assert listed == sorted({name for head, _, tail in rows for name in (head, tail)})
    assert [graph.node_of(name) for name in listed] == list(range(graph.node_count))


def test_names_are_found_however_they_are_typed():
    graph = graph_of([("Crème_brûlée", "p", "Paris")])
    assert graph.name_of(graph.node_of("creme  BRULEE")) == "Crème brûlée"
    assert graph.node_of("London") is None
    assert graph.node_of("") is None


def test_spellings_of_a_relation_are_merged():
    graph = graph_of([("cat", "is a", "pet"), ("dog", "IsA", "pet"), ("cat", "is_a", "pet"), ("cat", "eats", "fish")])
    assert stored_triples(graph) == {("cat", "IsA", "pet"), ("dog", "IsA", "pet"), ("cat", "eats", "fish")}
    assert graph.relations == ("IsA", "eats")


def test_a_changed_file_is_read_again(tmp_path):
    before = open_graph(write_triples(tmp_path / "graph.csv", [("cat", "p", "dog")]))
    after = open_graph(write_triples(tmp_path / "graph.csv", [("cat", "p", "hog")]))
    assert stored_triples(after) == {("cat", "p", "hog")}
    assert before.fingerprint != after.fingerprint


def test_two_processes_share_one_store(tmp_path, empty_home):
    path = write_triples(tmp_path / "graph.csv", [(f"n{i}", "p", f"n{i + 1}") for i in range(5000)])
    code = (
        "import sys; from kgreason.graph.sources import open_graph; "
        "print(open_graph(sys.argv[1]).triple_count, 'torch' in sys.modules, 'numba' in sys.modules)"
    )
    both = [subprocess.Popen([sys.executable, "-c", code, path], stdout=subprocess.PIPE, text=True) for _ in range(2)]
    assert [process.communicate()[0] for process in both] == ["5000 False False\n"] * 2
    assert len([entry for entry in (empty_home / "cache/graphs").iterdir() if entry.is_dir()]) == 1


def test_bad_graphs_are_refused_with_the_cause(tmp_path, empty_home):
    cut = write_assertions(tmp_path / "cut.csv.gz", [(f"en/a{i}", "IsA", f"en/b{i * i}") for i in range(20_000)])
    cut.write_bytes(cut.read_bytes()[:-2000])
    (tmp_path / "plain.csv.gz").write_text("head,relation,tail\na,p,b\n")
    many = [("a", f"p{i}", "b") for i in range(MAX_RELATIONS + 1)]
    for source, cause in [
        ("concepnet", "neither a file nor one of starter, conceptnet, ddb"),
        (cut, "not a whole ConceptNet assertions file"),
        (tmp_path / "plain.csv.gz", "Cannot read"),
        (write_assertions(tmp_path / "french.csv", [("fr/chat", "IsA", "fr/animal")]), "not English: 1"),
        (write_triples(tmp_path / "loops.csv", [("a", "p", "a")]), "no usable triple; self-loop: 1"),
        (write_triples(tmp_path / "many.csv", many), "1,001 different relations"),
    ]:
        with pytest.raises(InputError, match=cause):
            open_graph(source)
    assert not [entry for entry in (empty_home / "cache/graphs").iterdir() if entry.is_dir()]


def test_named_graphs_are_found_in_the_data_folder(tmp_path, monkeypatch, empty_home):
    monkeypatch.setenv("KGREASON_DATA", str(tmp_path))
    assert [files_needed(name) for name in ("starter", "conceptnet", "ddb")] == [[], [CONCEPTNET], list(DDB)]
    write_assertions(tmp_path / "conceptnet/conceptnet-mine.csv.gz", [("en/cat", "IsA", "en/pet")])
    (tmp_path / "ddb").mkdir()
    (tmp_path / DDB[0].path).write_text('{"Influenza": ["7", "1"], "Grippe": ["7", "0"], "Pyrexia": ["9", "1"]}')
    (tmp_path / DDB[1].path).write_text('{"0": ["7", "9", "2"]}')
    assert files_needed("conceptnet") == files_needed("ddb") == []
    assert stored_triples(open_graph("conceptnet")) == {("cat", "IsA", "pet")}
    ddb = open_graph("ddb")
    assert stored_triples(ddb) == {("Influenza", "MayCause", "Pyrexia")}
    assert ddb.name_of(ddb.node_of("grippe")) == "Influenza"
    (tmp_path / DDB[1].path).write_text('{"0": ["7", ')
    with pytest.raises(InputError, match="damaged"):
        open_graph("ddb")


def test_the_starter_reaches_few_enough_concepts_to_ship_their_vectors():
    graph = open_graph("starter")
    questions = load_questions("starter:train").questions + load_questions("starter:dev").questions
    candidates = find_candidates(graph, [found for question in questions for found in ground(graph, question)])
    assert graph.relations == RELATIONS
    assert 2000 < len(np.unique(candidates.nodes)) <= 8000
    assert {("guitar", "IsA", "stringed instrument"), ("kitchen", "PartOf", "house")} <= stored_triples(graph)


def test_the_real_medical_graph(real_data):
    graph = open_graph("ddb")
    assert (graph.triple_count, len(graph.relations)) == (49_974, 15)
    assert graph.name_of(graph.node_of("fever")) == "Pyrexia"
