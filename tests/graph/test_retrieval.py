from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgreason.data.question import Question
from kgreason.data.questions import load_questions
from kgreason.errors import InputError
from kgreason.graph import retrieval
from kgreason.graph.grounding import ground
from kgreason.graph.provenance import provenance
from kgreason.graph.relations import align_relations
from kgreason.graph.relevance import texts_of
from kgreason.graph.retrieval import cut, find_candidates, needs_encoder, prepare_subgraphs, retrieve
from kgreason.graph.sources import open_graph
from kgreason.graph.subgraphs import NodeType
from kgreason.runs.settings import RetrievalSettings
from kgreason.text.sentences import SentenceEncoder
from kgreason.text.vector_cache import text_keys
from tests.graph.builders import GUITAR, MUSIC, described, graph_of, seeded
from tests.oracles import retrieval as oracle

DEFAULT = RetrievalSettings()
NAMES = [f"n{i}" for i in range(14)]
names = st.sampled_from(NAMES)
texts = st.lists(names, max_size=5).map(" ".join)


def sides(grounding):
    return [[mention.name for mention in side] for side in (grounding.question, grounding.answer)]


@seeded
@given(
    triples=st.lists(st.tuples(names, st.sampled_from("pqr"), names), min_size=15, max_size=80),
    mapping=st.sampled_from([{}, {"q": "p"}, {"r": None}]),
    question=st.builds(Question, st.just("q"), texts, st.tuples(texts, texts, texts)),
    costs=st.lists(st.sampled_from([-1.0, 0.0, 0.5]) | st.floats(-9, 9), min_size=14, max_size=14),
    max_nodes=st.integers(3, 16),
    max_triples=st.integers(1, 60),
)
def test_cutting_matches_the_oracle(triples, mapping, question, costs, max_nodes, max_triples):
    triples = [*triples, *(("n0", relation, "n1") for relation in "pqr")]
    graph = align_relations(graph_of(triples), ["r", "p", "q"], mapping)
    plain = oracle.to_networkx((h, mapping.get(r, r), t) for h, r, t in triples if mapping.get(r, r))
    cost_of, groundings = dict(zip(NAMES, costs, strict=True)).get, ground(graph, question)
    candidates = find_candidates(graph, groundings)
    cost = np.array([cost_of(name) for name in graph.names_of(candidates.nodes)])
    result = cut(graph, candidates, cost, RetrievalSettings(max_nodes=max_nodes, max_triples=max_triples))

    def part(field, counts, g):
        return np.split(result[field], np.cumsum(result[counts]))[g]

    for g, grounding in enumerate(groundings):
        asked, answer = sides(grounding)
        nodes, rho, expected, reached = oracle.subgraph(*plain, asked, answer, cost_of, max_nodes)
        assert graph.names_of(part("nodes", "node_counts", g)) == nodes
        assert part("node_type", "node_counts", g).tolist() == [0 if n in asked else 2 - (n in answer) for n in nodes]
        assert part("relevance", "node_counts", g) == pytest.approx(rho, abs=1e-5)
        assert result["found"][g].tolist() == [reached, len(expected)]
        kept = [(nodes[h], graph.relations[r], nodes[t]) for h, r, t in part("triples", "triple_counts", g)]
        assert len(kept) == len(set(kept) & expected) == min(len(expected), max_triples)
        direct = {t for t in expected if {*t} & {*asked} and {*t} & {*answer}}
        assert len(direct & set(kept)) == min(len(direct), max_triples)


def test_retrieval_matches_the_oracle_on_the_starter():
    graph, questions = open_graph("starter"), load_questions("starter:dev").questions[:4]
    subgraphs = retrieve(graph, questions, RetrievalSettings(max_nodes=12))
    cases = [
        (q.text, choice, found) for q in questions for choice, found in zip(q.choices, ground(graph, q), strict=True)
    ]
    texts = texts_of(questions) + graph.names_of(find_candidates(graph, [case[2] for case in cases]).nodes)
    vector_of = dict(zip(texts, SentenceEncoder(DEFAULT.concept_encoder).embed(texts).astype(float), strict=True))
    seeds = {name for *_, found in cases for side in sides(found) for name in side}
    plain = oracle.to_networkx(t for t in oracle.stored_triples(graph) if {t[0], t[2]} & seeds or t[0] in vector_of)
    for (text, choice, found), (nodes, triples) in zip(cases, described(subgraphs), strict=True):
        names, rho, expected, _ = oracle.subgraph(
            *plain, *sides(found), oracle.cosine_cost(vector_of, text, choice), 12
        )
        assert {name: value for name, _, value in nodes} == pytest.approx(dict(zip(names, rho, strict=True)), abs=2e-3)
        assert sorted(triples) == sorted(expected)
    assert provenance(subgraphs).nodes_capped.any()
    assert np.array_equal(subgraphs.vectors, [vector_of[name] for name in subgraphs.names])
    assert np.array_equal(subgraphs.keys, text_keys(subgraphs.names))


def test_a_subgraph_has_the_bridges_and_nothing_else():
    (nodes, triples), *_ = described(retrieve(graph_of(MUSIC), [GUITAR], DEFAULT))
    kinds = {"guitar": 0, "school": 0, "music room": 1, "instrument": 2, "teacher": 2}
    assert {name: kind for name, kind, _ in nodes} == kinds
    assert set(triples) == {triple for triple in MUSIC if triple[0] in kinds and triple[2] in kinds}
    assert [name for name, *_ in nodes[3:]] == ["instrument", "teacher"]
    assert nodes[3][2] < nodes[4][2]


def test_other_questions_choice_order_row_order_and_the_answer_change_nothing(monkeypatch):
    settings = RetrievalSettings(max_triples=3)
    alone = described(retrieve(graph_of(MUSIC), [GUITAR], settings))
    other = Question("other", "Where is a tractor?", ("farm", "school"))
    turned = replace(GUITAR, choices=GUITAR.choices[::-1], answer=1)
    monkeypatch.setattr(retrieval, "_CHUNK", 2)
    together = described(retrieve(graph_of(MUSIC[::-1]), [other, turned, GUITAR], settings))
    assert together[2:] == alone[::-1] + alone


def test_a_hub_loses_no_triple():
    spokes = [("hub", "p", f"leaf{i}") for i in range(33_000)]
    graph = graph_of([*spokes, ("leaf7", "p", "goal"), ("goal", "q", "hub")])
    [(_, triples)] = described(retrieve(graph, [Question("q", "hub", ("goal",))], DEFAULT))
    assert sorted(triples) == [("goal", "q", "hub"), ("hub", "p", "leaf7"), ("leaf7", "p", "goal")]


def test_empty_and_truncated_subgraphs_say_why():
    graph, nothing = graph_of(MUSIC), Question("q", "Qwerty?", ("zzyzx", "the"))
    empty = prepare_subgraphs(graph, [nothing], DEFAULT)
    assert (described(empty), empty.vectors.shape) == ([([], [])] * 2, (0, 384))
    assert provenance(empty).reasons(0) == ["no question concept", "no answer concept", "no triples"]
    whole = provenance(retrieve(graph, [GUITAR], DEFAULT))
    assert [whole.reasons(g) for g in range(3)] == [[], [], ["no answer concept"]]
    capped = retrieve(graph, [GUITAR], RetrievalSettings(max_nodes=4, max_triples=1))
    assert provenance(capped).reasons(0) == ["nodes capped", "triples capped"]
    crowded = retrieve(graph, [replace(GUITAR, choices=("farm tractor",))], RetrievalSettings(max_nodes=3))
    assert crowded.node_type.tolist() == [NodeType.ANSWER] * 2
    assert provenance(crowded).reasons(0) == ["no question concept", "nodes capped"]
    with pytest.raises(InputError, match="no question"):
        retrieve(graph, [], DEFAULT)


def test_the_cache_is_used_and_never_stale(empty_home):
    graph = graph_of(MUSIC)
    cases = [
        (graph, [GUITAR], DEFAULT),
        (graph_of(MUSIC[1:]), [GUITAR], DEFAULT),
        (align_relations(graph, graph.relations, {"IsA": None}), [GUITAR], DEFAULT),
        (graph, [replace(GUITAR, text="Where is a teacher?")], DEFAULT),
        (graph, [replace(GUITAR, choices=("farm", "school"))], DEFAULT),
        (graph, [GUITAR], RetrievalSettings(max_nodes=4)),
    ]
    for case in cases * 2:
        assert described(prepare_subgraphs(*case)) == described(retrieve(*case))
    prepare_subgraphs(graph, [replace(GUITAR, id="renamed", answer=2)], DEFAULT)
    assert len([entry for entry in (empty_home / "cache/subgraphs").iterdir() if entry.is_dir()]) == len(cases)


def test_needs_encoder_foresees_a_miss(empty_home):
    graph, question = graph_of([("qa1", "p", "qb2")]), Question("q", "Is it qa1?", ("qb2",))
    assert needs_encoder(graph, [question], DEFAULT)
    retrieve(graph, [question], DEFAULT)
    assert not needs_encoder(graph, [question], DEFAULT)
    assert needs_encoder(graph_of([("qa1", "p", "qc3"), ("qc3", "p", "qb2")]), [question], DEFAULT)


def test_the_language_model_scores_as_in_the_paper(tmp_path):
    import torch
    from transformers import BertConfig, BertForMaskedLM, BertTokenizer

    words = sorted({word for triple in MUSIC for name in triple[::2] for word in name.split()})
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *words]
    tokenizer = BertTokenizer({word: i for i, word in enumerate(vocabulary)})
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 16}
    model = BertForMaskedLM(BertConfig(vocab_size=len(vocabulary), initializer_range=0.5, **sizes)).eval()
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)

    def loss(text):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        return model(input_ids=ids, labels=ids).loss.item() * ids.numel()

    graph, settings = graph_of(MUSIC), RetrievalSettings(max_nodes=5, relevance_lm=str(tmp_path))
    statement = f"{GUITAR.text} music room."
    names, rho, *_ = oracle.subgraph(
        *oracle.to_networkx(MUSIC),
        *sides(ground(graph, GUITAR)[0]),
        lambda name: loss(f"{statement} {name}.") - loss(statement),
        5,
    )
    (nodes, _), *_ = described(retrieve(graph, [GUITAR], settings))
    assert [name for name, *_ in nodes] == names
    assert [value for *_, value in nodes] == pytest.approx(rho, abs=1e-4)
    assert len(retrieve(graph, [replace(GUITAR, text="guitar " * 600)], settings)) == 3
