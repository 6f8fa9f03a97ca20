import json

import numpy as np
import pytest
import torch

from kgreason.data.question import QuestionSet
from kgreason.errors import InputError
from kgreason.explain.agreement import kept_agreement
from kgreason.explain.explanation import top_edges
from kgreason.explain.measures import METHODS, to_dict
from kgreason.runs.summary import Count


def test_the_top_five_are_those_that_the_dashboard_shows(model, question, explanation):
    one, state = QuestionSet("one", (question,)), torch.get_rng_state()
    result = model.faithfulness(one, 1)
    after = model.explain(question, drop=[triple for triple, _ in top_edges(explanation)])
    fall = max(explanation.probabilities) - after.probabilities[explanation.prediction]
    assert result.top_five["effect"].value == pytest.approx(fall, abs=1e-6)
    assert result.top_five["effect"].value > result.top_five["random"].value
    assert set(result.fidelity_plus) == set(result.fidelity_minus) == set(METHODS)
    assert json.loads(json.dumps(to_dict(result)))["questions"] == 1 and model.stored_faithfulness(one, 1) == result
    assert torch.equal(state, torch.get_rng_state())
    assert all(parameter.grad is None for parameter in model.predictor.reasoner.parameters())


def test_on_a_trained_model_effects_and_gnnexplainer_beat_chance(trained, questions):
    falls = {name: estimate.value for name, estimate in trained.faithfulness(questions, 4).top_five.items()}
    assert min(falls["effect"], falls["gnnexplainer"]) > falls["random"]


def test_a_model_is_tested_on_the_rankings_that_it_has(tiny, questions):
    assert set(tiny("rgcn-ibks").faithfulness(questions, 1).top_five) == set(METHODS) - {"attention"}
    with pytest.raises(InputError, match="reads no edges"):
        tiny("text").faithfulness(questions)


def test_agreement_is_the_jaccard_index_of_the_kept_edges(tiny, model, questions):
    other = tiny("qagnn-ibks", 1)
    one, two = (
        np.array([e.kept for q in questions.questions for c in m.explain(q, effects=False).choices for e in c.edges])
        for m in (model, other)
    )
    agreement, share = kept_agreement([model, other], questions), one.mean()
    assert agreement.observed == pytest.approx((one & two).sum() / (one | two).sum()) and agreement.observed < 1
    assert agreement.chance == pytest.approx(share / (2 - share), abs=0.02)
    assert kept_agreement([model, model], questions).observed == 1
    with pytest.raises(InputError, match="no selector"):
        kept_agreement([model, tiny("qagnn")], questions)


def test_a_rationale_counts_through_its_bridge_concepts_only(model, question, explanation):
    gold = explanation.choices[question.answer]
    types = {node.name: node.type for node in gold.nodes}
    ends = [name for edge in gold.edges if edge.kept for name in (edge.head, edge.tail)]
    bridge = next(name for name in ends if types[name] == "other" and name.isalpha())
    indirect = [edge for edge in gold.edges if {types[edge.head], types[edge.tail]} != {"question", "answer"}]
    touching, rest = ([e.kept for e in indirect if (bridge in (e.head, e.tail)) == side] for side in (True, False))
    match = model.rationale_match([question], {question.id: f"{question.text} {gold.text}. {bridge}"})
    assert (match.touching, match.rest) == (Count(sum(touching), len(touching)), Count(sum(rest), len(rest)))
    assert (match.lift, match.random_lift) == pytest.approx((np.mean(touching) / np.mean(rest), 1))
    assert model.rationale_match([question], {question.id: question.text}).lift is None
    with pytest.raises(InputError, match="has a rationale"):
        model.rationale_match([question], {})
