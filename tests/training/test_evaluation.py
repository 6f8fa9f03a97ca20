from dataclasses import fields, replace

import numpy as np
import pytest
import torch

from kgreason.data.question import Question, QuestionSet
from kgreason.models import gating
from kgreason.training import evaluation, inputs
from kgreason.training.evaluation import CONTROLS, OWN, evaluate, predict, score, with_other_graphs
from kgreason.training.predictor import load_predictor
from tests.checkpoints import tiny_checkpoint
from tests.farmyard import questions

CPU = torch.device("cpu")
ASKED = [
    *questions()[:5],
    Question("nothing", "Qzx vwq?", ("xqz", "zzv", "qqj"), 0),
    Question("no answer", "Where does a dog sleep?", ("xqz", "zzv"), 1),
    Question("guitar", "Where do people play the guitar?", ("music room", "rock band", "kitchen", "sea", "bed"), 0),
]


@pytest.fixture(scope="module")
def predictor(tmp_path_factory):
    return load_predictor(tiny_checkpoint(tmp_path_factory.mktemp("tiny")))


def probabilities(predictor, asked):
    return np.concatenate([prediction.probabilities for prediction in predict(predictor, asked)])


@torch.no_grad()
def test_the_gold_label_changes_no_graph_gate_or_logit(predictor, tmp_path, monkeypatch):
    seen = []
    for answer in (0, 1, None):
        monkeypatch.setenv("KGREASON_HOME", str(tmp_path / str(answer)))
        batch = predictor.prepare([replace(q, answer=answer) for q in ASKED]).batch(range(len(ASKED)), CPU)
        output, selection = predictor.reasoner(batch)
        graph = [getattr(batch.graphs, field.name) for field in fields(batch.graphs)]
        seen.append([*graph, selection.gates, selection.keep_probability, output.logits])
    torch.testing.assert_close(seen[1:], [seen[0]] * 2, rtol=0, atol=0)


def test_choice_order_changes_nothing_from_the_text_on(predictor, tmp_path, monkeypatch):
    expected = probabilities(predictor, ASKED)
    monkeypatch.setenv("KGREASON_HOME", str(tmp_path))
    backwards = [replace(question, choices=question.choices[::-1]) for question in ASKED[::-1]]
    # The text vectors are computed afresh, and rounded to float16.
    np.testing.assert_allclose(probabilities(predictor, backwards)[::-1], expected, atol=1e-4)


def test_batching_changes_nothing(predictor, monkeypatch):
    expected = probabilities(predictor, ASKED)
    monkeypatch.setattr(evaluation, "_PREDICT_CHUNK", 3)
    monkeypatch.setitem(inputs._BATCH_COST, "cpu", 1)
    np.testing.assert_allclose(probabilities(predictor, iter(ASKED)), expected, atol=1e-5)


def test_each_question_gets_a_distribution_over_its_own_choices_even_with_no_graph(predictor):
    predictions = list(predict(predictor, ASKED))
    assert [(p.id, len(p.probabilities)) for p in predictions] == [(q.id, len(q.choices)) for q in ASKED]
    assert [sum(p.probabilities) for p in predictions] == pytest.approx([1] * len(ASKED))
    (alone,) = predict(predictor, ASKED[5:6])
    assert (
        alone.probabilities == pytest.approx(predictions[5].probabilities, abs=1e-5) and alone.edge_save_ratio is None
    )
    metrics = evaluate(predictor, QuestionSet("nothing", (ASKED[5],)), controls=True)
    assert (metrics.edge_save_ratio, metrics.coverage) == (None, 0)


@torch.no_grad()
def test_the_controls_keep_as_many_triples_as_the_model_in_every_subgraph(predictor):
    prepared = predictor.prepare(ASKED)
    batch = prepared.batch(range(len(ASKED)), CPU)
    graphs, own = batch.graphs, predictor.reasoner(batch)[1]
    for name in ("random", "prior"):
        gates = CONTROLS[name](graphs, own)
        assert torch.equal(gating.per_graph(gates, graphs), gating.per_graph(own.gates, graphs))
        assert not torch.equal(gates, own.gates)
    scores = score(predictor.reasoner, prepared, OWN | CONTROLS)
    share = pytest.approx(own.gates.mean().item())
    expected = {"own": share, "random": share, "prior": share, "all_edges": 1, "no_edges": 0}
    assert {name: result.edge_save_ratio for name, result in scores.items()} == expected


def test_other_graph_gives_every_choice_a_subgraph_of_another_question(predictor):
    prepared = predictor.prepare(ASKED)
    owner = np.repeat(np.arange(len(ASKED)), prepared.choices)
    marked = replace(prepared, subgraphs=replace(prepared.subgraphs, found=owner))
    assert with_other_graphs(marked).subgraphs.found.tolist() == ((owner + 4) % 8).tolist()


def test_metrics_count_what_predict_gives_and_what_was_truncated(predictor):
    asked = (*ASKED, replace(ASKED[0], id="long", text="It was a long day. " * 60 + ASKED[0].text))
    right = [p.prediction == q.answer for p, q in zip(predict(predictor, asked), asked, strict=True)]
    metrics = evaluate(predictor, QuestionSet("mine", asked))
    assert (metrics.outcomes().tolist(), metrics.accuracy, metrics.truncated) == (right, np.mean(right), 1)
