from dataclasses import replace

import pytest

from kgreason.explain.edits import NO_EDITS
from kgreason.explain.explanation import top_edges


@pytest.mark.parametrize("name", ["qagnn-ibks", "rgcn-ibks", "mhgrn-ibks", "inferem-ibks"])
def test_effects_are_what_the_edit_really_does(tiny, name, question):
    explanation = tiny(name).explain(question)
    measured = [(i, edge) for i, c in enumerate(explanation.choices) for edge in c.edges if edge.effect is not None]
    assert 16 <= len(explanation.toggles) <= 24 and any(edge.effect for _, edge in measured)
    for kept in (True, False):
        for index, edge in [pair for pair in measured if pair[1].kept == kept][:3]:
            after = tiny(name).explain(question, edits=NO_EDITS.toggling(edge.triple, kept), effects=False)
            assert edge.effect == pytest.approx(after.probabilities[index] - explanation.probabilities[index], abs=1e-6)


def test_any_edge_gets_its_effect_on_request(model, question, explanation):
    index, edge = next(
        (i, e) for i, c in enumerate(explanation.choices) for e in c.edges if e.kept and e.effect is None
    )
    (asked,) = (
        e for e in model.with_effects(explanation, [edge.triple]).choices[index].edges if e.triple == edge.triple
    )
    after = model.explain(question, drop=[edge.triple], effects=False)
    assert asked.effect == pytest.approx(after.probabilities[index] - explanation.probabilities[index], abs=1e-6)
    assert model.explain(question) == explanation


def test_effects_can_follow_later(model, question, explanation):
    drop = [top_edges(explanation)[0][0]]
    early = model.explain(question, drop=drop, effects=False)
    assert early.toggles is None and top_edges(early) == []
    assert model.with_effects(early) == model.explain(question, drop=drop)


def test_the_shortlist_finds_the_edge_that_matters_most(model, explanation):
    kept = [edge.triple for choice in explanation.choices for edge in choice.edges if edge.kept]
    ranked = top_edges(model.with_effects(explanation, kept))
    assert top_edges(explanation)[0] == ranked[0]
    assert [effect for _, effect in ranked] == sorted(effect for _, effect in ranked if effect < 0)


def test_the_smallest_change_flips_the_answer_and_has_no_spare_edge(trained, questions):
    closest = sorted((trained.explain(q) for q in questions.questions), key=lambda e: max(e.probabilities))[:5]
    flips = [(explanation, trained.smallest_change(explanation)) for explanation in closest]
    assert any(flip.triples for _, flip in flips)
    for explanation, flip in flips:
        after = trained.explain(explanation.asked, edits=flip.edits, effects=False)
        assert after.probabilities == pytest.approx(flip.probabilities)
        assert after.prediction == flip.prediction and (after.prediction != explanation.prediction) == bool(
            flip.triples
        )
        for spared in flip.triples:
            edits = replace(flip.edits, drop=tuple(triple for triple in flip.triples if triple != spared))
            assert trained.explain(explanation.asked, edits=edits, effects=False).prediction == explanation.prediction


def test_without_edges_there_is_no_smallest_change(tiny, question):
    flip = tiny("text").smallest_change(tiny("text").explain(question))
    assert flip.triples == () and "does not change it either" in flip.message
