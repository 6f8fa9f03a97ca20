import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import kgreason
from kgreason.errors import InputError
from kgreason.explain.edits import NO_EDITS, Edits
from kgreason.explain.explanation import Explanation, Span, marked
from kgreason.training.evaluation import score

TERM = "ladle"
GRAPH_MODELS = ["qagnn", "qagnn-ibks", "rgcn-ibks", "mhgrn-ibks", "inferem-ibks"]


def edges(explanation):
    return [edge for choice in explanation.choices for edge in choice.edges]


@pytest.mark.parametrize("name", [*GRAPH_MODELS, "text", "gconattn", "gsc-ibks", "rn-ibks", "kagnet-ibks"])
def test_an_explanation_has_the_predicted_probabilities_and_survives_json(tiny, name, question):
    explanation, (predicted,) = tiny(name).explain(question), tiny(name).predict([question])
    assert explanation.probabilities == pytest.approx(predicted.probabilities, abs=1e-5)
    assert explanation.edge_save_ratio == (None if name in ("text", "gconattn") else predicted.edge_save_ratio)
    assert Explanation.from_json(explanation.to_json()) == explanation


@pytest.mark.parametrize("name", GRAPH_MODELS)
def test_chains_are_short_connected_and_kept(tiny, name, questions):
    found = 0
    for question in questions.questions[:4]:
        first = tiny(name).explain(question, effects=False)
        best = [triple for choice in first.choices for chain in choice.chains[:1] for triple in chain.triples[:1]]
        for explanation in (first, tiny(name).explain(question, drop=best, effects=False)):
            for choice in explanation.choices:
                kept, types = {e.triple for e in choice.edges if e.kept}, {n.name: n.type for n in choice.nodes}
                assert (choice.no_chain is None) == bool(choice.chains)
                for chain in choice.chains:
                    assert set(chain.triples) <= kept and 1 <= len(chain.triples) <= explanation.max_hops
                    for step, triple in enumerate(chain.triples):
                        assert {triple.head, triple.tail} == set(chain.concepts[step : step + 2])
                    assert types[chain.concepts[-1]] == "answer"
                    assert types[chain.concepts[0]] == "question" or chain.score is None
                    found += 1
        for choice in first.choices:
            cut = {"no_path_retrieved", "path_cut_by_selection"} & set(choice.flags)
            assert any(chain.score for chain in choice.chains) <= (not cut) <= bool(choice.chains)
    assert found


def test_mhgrn_shows_its_own_walk_and_rgcn_says_that_it_has_no_attention(tiny, question):
    assert any(chain.score is None for c in tiny("mhgrn-ibks").explain(question).choices for chain in c.chains)
    plain = tiny("rgcn-ibks").explain(question)
    assert plain.attention(0) is None and {edge.attention for edge in edges(plain)} == {None}


def test_inferem_has_hops_and_dictionary_entries(tiny):
    explanation = tiny("inferem-ibks").explain("Where is a guitar played?", ["music room", "rock band"])
    opened = tiny("inferem-ibks").explain(explanation.asked, edits=Edits(all_open=True))
    assert opened.layered
    for choice in opened.choices:
        assert sum(hop.share for hop in choice.hops if hop.hop == 1) == pytest.approx(1, abs=1e-3)
    hops = [(hop, choice.edges[hop.edge]) for choice in explanation.choices for hop in choice.hops]
    assert {hop.share for hop, edge in hops if not edge.kept} == {0}
    looked_up = tiny("inferem-ibks").explain(f"Is a {TERM} a kind of guitar?", ["yes", "no"])
    for choice in looked_up.choices:
        assert TERM in [entry.term for entry in choice.entries]
        assert sum(entry.attention for entry in choice.entries) == pytest.approx(1, abs=1e-4)


def test_dropping_equals_deleting_the_triple(tiny, question):
    model = tiny("qagnn")
    explanation = model.explain(question)
    triple = next(chain.triples[0] for choice in explanation.choices for chain in choice.chains)
    inputs, keep = model.predictor.prepare([question]), np.array([e.triple != triple for e in edges(explanation)])
    ptr = np.concatenate([[0], keep.cumsum()])[inputs.subgraphs.triple_ptr]
    deleted = replace(inputs.subgraphs, triples=inputs.subgraphs.triples[keep], triple_ptr=ptr)
    (expected,) = score(model.predictor.reasoner, replace(inputs, subgraphs=deleted))["own"].probabilities
    dropped = model.explain(question, drop=[triple])
    assert (
        dropped.probabilities == pytest.approx(expected, abs=1e-6)
        and dropped.probabilities != explanation.probabilities
    )
    assert [choice.probability_unedited for choice in dropped.choices] == explanation.probabilities


def test_names_match_without_case_or_underscores(model, question, explanation):
    triple = next(edge.triple for edge in edges(explanation) if edge.kept)
    loose = (triple.head.upper().replace(" ", "_"), triple.relation.lower(), f" {triple.tail.title()}")
    assert model.explain(question, drop=[loose]) == model.explain(question, drop=[triple])


def test_an_edit_of_something_absent_says_what_is_missing(tiny, model, question, explanation):
    head, _, tail = edges(explanation)[0].triple
    for edits, message in [
        (NO_EDITS.dropping(("snorkack", "IsA", tail)), "no concept 'snorkack'"),
        (NO_EDITS.restoring((head, "HasContext", tail)), f"Between these concepts there is .*{head}"),
        (NO_EDITS.dropping_relations("Eats"), "no relation 'Eats'"),
    ]:
        with pytest.raises(InputError, match=message):
            model.explain(question, edits=edits)
    for name, message in (("qagnn", "no selector"), ("text", "reads no edges")):
        edits = Edits(share=0.5, drop=(edges(explanation)[0].triple,))
        with pytest.raises(InputError, match=message):
            tiny(name).explain(question, edits=edits)
        fitted = tiny(name).explain(question).applicable(edits)
        assert tiny(name).explain(question, edits=fitted).edits.drop == (edits.drop if name == "qagnn" else ())


def test_the_share_keeps_the_most_probable_edges(model, question, explanation):
    for choice in model.explain(question, edits=Edits(share=0.5)).choices:
        kept, closed = ([e.keep_probability for e in choice.edges if e.kept == state] for state in (True, False))
        assert abs(len(kept) - len(closed)) <= 1 and min(kept, default=1) >= max(closed, default=0)
        assert {edge.status for edge in choice.edges} <= {"kept", "filtered"}
    for edits, field in [(Edits(share=0), "probability_no_edges"), (Edits(all_open=True), "probability_all_open")]:
        expected = [getattr(choice, field) for choice in explanation.choices]
        assert model.explain(question, edits=edits).probabilities == pytest.approx(expected, abs=1e-6)


def test_a_triple_overrides_its_relation(model, question, explanation):
    triple = edges(explanation)[0].triple
    edited = model.explain(question, edits=NO_EDITS.dropping_relations(triple.relation).restoring(triple))
    for before, after in zip(edges(explanation), edges(edited), strict=True):
        assert after.kept == (after.triple == triple if after.relation == triple.relation else before.kept)


def test_an_added_fact_starts_open_and_changes_no_other_gate(model, question, explanation):
    asked, last = explanation.spans[0].concept, next(c for c in explanation.choices[::-1] if c.spans)
    fact = (asked, "HasContext", last.spans[0].concept)
    added = model.explain(question, add=[fact, ("snorkack", "is_a", asked)])
    assert (added.kept, added.retrieved) == (explanation.kept, explanation.retrieved)
    for before, after in zip(explanation.choices, added.choices, strict=True):
        assert [(e.triple, e.kept) for e in after.edges[:-2]] == [(e.triple, e.kept) for e in before.edges]
        assert {(e.status, e.keep_probability) for e in after.edges[-2:]} == {("added", None)}
    assert added.choices[explanation.choices.index(last)].chains and added.probabilities != explanation.probabilities
    undone = model.explain(question, edits=added.edits, drop=added.edits.add)
    assert undone.probabilities == pytest.approx(explanation.probabilities, abs=1e-6)


def test_the_gold_label_changes_nothing(model, question, explanation, empty_home):
    other = replace(question, answer=(question.answer + 1) % len(question.choices))
    fresh = kgreason.load(model.checkpoint.folder).explain(other)
    assert fresh.answer == other.answer and fresh.probabilities == pytest.approx(explanation.probabilities, abs=1e-3)
    for path in (empty_home / "cache" / "results").iterdir():
        path.unlink()
    assert kgreason.load(model.checkpoint.folder).explain(question) == replace(fresh, answer=question.answer)


@pytest.mark.parametrize("name", GRAPH_MODELS)
def test_a_question_that_grounds_to_nothing(tiny, name):
    explanation = tiny(name).explain("Qwxz vrbl?", ["zzkq", "xxjv"])
    assert sum(explanation.probabilities) == pytest.approx(1) and explanation.unmatched == ("Qwxz", "vrbl")
    assert "answer_not_grounded" in explanation.choices[0].flags and "no word" in explanation.choices[0].no_chain
    assert "barely" in explanation.graph_warning and "<svg" in explanation._repr_html_()
    assert tiny(name).smallest_change(explanation).triples == ()


def test_attention_by_layer_and_head(explanation):
    choice = explanation.choices[explanation.prediction]
    detail = explanation.attention(explanation.prediction)
    assert detail.shape == (2, 2, len(choice.edges), 4)
    assert detail[-1].mean(2).max(0) == pytest.approx([edge.attention for edge in choice.edges], abs=1e-3)
    assert explanation.edge_attention(explanation.prediction, 0, 3) == detail[0, :, :, 3].max(0).tolist()
    assert not detail[:, :, [not edge.kept for edge in choice.edges]].any()


def test_edits_never_leak_between_threads(model, question, explanation):
    kept = list(dict.fromkeys(edge.triple for edge in edges(explanation) if edge.kept))[:6]
    shared = kgreason.load(model.checkpoint.folder)
    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(lambda triple: shared.explain(question, drop=[triple]), kept))
    assert together == [model.explain(question, drop=[triple]) for triple in kept]
    assert shared.explain(question) == explanation


def test_stored_results_are_drawn_without_torch(model, questions, explanation):
    model.summary(questions)
    script = """
import sys, kgreason
assert "numpy" not in sys.modules
from kgreason.data.questions import QuestionSet, load_questions
from kgreason.explain import comparison, page
model, questions = kgreason.load(sys.argv[1]), load_questions("starter:dev").questions[:12]
comparison.opening_question(None, model.summary(QuestionSet("renamed", questions)))
explanation = model.explain(next(question for question in questions if question.id == sys.argv[2]))
page.to_html([explanation])
assert not {"torch", "numba", "transformers"} & set(sys.modules)
sys.stdout.buffer.write(explanation.to_json().encode())
"""
    command = [sys.executable, "-c", script, model.checkpoint.name, explanation.id]
    assert Explanation.from_json(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout) == explanation


def test_results_follow_the_graph_file(model, tmp_path):
    path, asked = tmp_path / "graph.csv", ("Where is a guitar?", ["stage", "river"])
    path.write_text("head,relation,tail\nguitar,AtLocation,stage\n")
    stale = kgreason.load(model.checkpoint.folder, path)
    before = kgreason.load(model.checkpoint.folder, path).explain(*asked)
    assert stale.explain(*asked) == before
    path.write_text("head,relation,tail\nguitar,AtLocation,river\n")
    after = kgreason.load(model.checkpoint.folder, path).explain(*asked)
    assert [[len(choice.edges) for choice in e.choices] for e in (before, after)] == [[1, 0], [0, 1]]
    with pytest.raises(InputError, match="has changed"):
        stale.explain(*asked, edits=Edits(all_open=True))
    with pytest.raises(InputError, match="another checkpoint or graph"):
        model.smallest_change(after)


def test_bad_questions_and_files_are_refused(model, explanation):
    for call, message in [
        (lambda: model.explain("Where?"), "list of its choices"),
        (lambda: model.explain("Where?", ["here"]), "2 to 26 choices"),
        (lambda: model.predict([]), "no questions"),
        (lambda: Explanation.from_json("[]"), "not an explanation"),
        (lambda: Explanation.from_json('{"format": 1}'), "damaged at 'origin'"),
        (lambda: Explanation.from_json(json.dumps(json.loads(explanation.to_json()) | {"format": 9})), "Upgrade"),
    ]:
        with pytest.raises(InputError, match=message):
            call()


def test_overlapping_spans_are_marked_once():
    spans = [Span(2, 7, "music"), Span(2, 12, "music room"), Span(8, 12, "room")]
    assert marked("a music room?", spans) == [("a ", ()), ("music room", ("music", "music room", "room")), ("?", ())]
