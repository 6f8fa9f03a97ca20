from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from kgreason.data.question import QuestionSet
from kgreason.errors import InputError
from kgreason.explain import results
from kgreason.explain.comparison import compare, opening_question
from kgreason.explain.starter import export_starter_results
from kgreason.explain.verdict import judge
from kgreason.runs.summary import FLAGS, Count, Estimate, Overlap
from kgreason.training.evaluation import evaluate


@pytest.mark.parametrize("name", ["qagnn-ibks", "qagnn", "text", "gconattn"])
def test_each_row_agrees_with_its_explanation(tiny, name, questions):
    summary = tiny(name).summary(questions)
    for row, question in zip(summary.table.to_pylist(), questions.questions, strict=True):
        e = tiny(name).explain(question, effects=False)
        assert (row["id"], row["kept"], row["retrieved"]) == (e.id, e.kept, e.retrieved)
        assert row["probabilities"] == pytest.approx(e.probabilities, abs=1e-5)
        assert row["probabilities_all_edges"] == pytest.approx([c.probability_all_open for c in e.choices], abs=1e-5)
        assert row["probabilities_no_edges"] == pytest.approx([c.probability_no_edges for c in e.choices], abs=1e-5)
        assert tuple(flag for flag in FLAGS if row[flag]) == e.choices[e.answer].flags
        assert row["has_chain"] == bool(e.choices[e.prediction].chains)
    stored = tiny(name).stored_summary(questions)
    assert stored.totals == summary.totals and stored.table.to_pylist() == summary.table.to_pylist()


def test_the_totals_count_the_explanations_edges(model, questions):
    totals, seen, probabilities = model.summary(questions).totals, Counter(), []
    for explanation in map(model.explain, questions.questions):
        for index, choice in enumerate(explanation.choices):
            types = {node.name: node.type for node in choice.nodes}
            for edge in choice.edges:
                direct = {types[edge.head], types[edge.tail]} == {"question", "answer"}
                groups = [
                    edge.relation,
                    "gold" if index == explanation.answer else "wrong",
                    *["question to answer"] * direct,
                ]
                seen.update((group, edge.kept) for group in groups)
                probabilities.append(edge.keep_probability)
    direct = {"question to answer": totals.by_hop["question to answer"]}
    expected = {group: Count(seen[group, True], seen[group, True] + seen[group, False]) for group, _ in seen}
    assert totals.by_relation | totals.by_choice | direct == expected
    assert totals.histogram == pytest.approx(np.histogram(probabilities, 20, (0, 1))[0], abs=3)
    metrics = evaluate(model.predictor, questions, controls=True)
    assert (totals.accuracy.value, totals.edges.ratio) == (metrics.accuracy, metrics.edge_save_ratio)
    assert {name: totals.controls[name].value for name in metrics.controls} == metrics.controls


def test_questions_without_answers(model, questions):
    unlabelled = QuestionSet("unlabelled", tuple(replace(question, answer=None) for question in questions.questions))
    summary = model.summary(unlabelled)
    assert summary.totals.accuracy is None and summary.totals.edges == model.summary(questions).totals.edges
    assert sum(compare(summary).counts.values()) == 12 and set(compare(summary).counts) == {"same", "changed"}
    assert "no answers" in opening_question(None, summary).reason
    with pytest.raises(InputError, match="no accuracy"):
        model.curve(unlabelled)
    partly = QuestionSet("partly", unlabelled.questions[:2] + questions.questions[2:])
    assert model.summary(partly).totals.answered == 10


def test_the_curve_runs_from_no_edges_to_all(tiny, model, questions):
    assert model.stored_curve(questions) is None
    curve, controls = model.curve(questions), model.summary(questions).totals.controls
    assert set(curve.accuracy) == {"learned", "prior", "random", "inverted"} and model.stored_curve(questions) == curve
    for points in curve.accuracy.values():
        assert (points[0], points[-1], len(points)) == (controls["no_edges"], controls["all_edges"], len(curve.shares))
    assert set(tiny("qagnn").curve(questions).accuracy) == {"prior", "random"}


@pytest.mark.parametrize(
    ("kept", "overlap", "distance", "gain", "kind"),
    [
        (1, 0.5, 0.3, (2, 1, 3), "collapsed"),
        (99, 0.5, 0.3, (2, 1, 3), "collapsed"),
        (30, 0.99, 0.3, (0, -1, 1), "repeats_prior"),
        (30, 0.3, 0.01, (0, -1, 1), "repeats_prior"),
        (30, 0.3, 0.01, (2, 1, 3), "beats_prior"),
        (30, 0.5, 0.3, (0, -1, 1), "ties_prior"),
        (30, 0.5, 0.3, (-2, -3, -1), "below_prior"),
        (30, 0.5, 0.3, None, "differs_from_prior"),
    ],
)
def test_verdicts(kept, overlap, distance, gain, kind):
    gains = {"prior": Estimate(9, 8, 10), "selector_prior": Estimate(*gain)} if gain else {}
    verdict = judge(True, Count(kept, 100), {"prior": Overlap(overlap, 0.3)}, distance, gains)
    assert (verdict.kind, verdict.warning) == (kind, kind not in ("beats_prior", "differs_from_prior"))


def test_exported_results_are_found_under_another_name_and_home(model, tmp_path, monkeypatch, questions):
    monkeypatch.setattr("kgreason.explain.starter.load_questions", lambda name: questions)
    (tmp_path / "summary-old.parquet").touch()
    files = export_starter_results(tmp_path, model.checkpoint.folder.parent)
    assert sorted(tmp_path.iterdir()) == sorted(files) and len(files) == 2
    expected = model.summary(questions)
    monkeypatch.setattr(results, "SHIPPED", tmp_path)
    monkeypatch.setenv("KGREASON_HOME", str(tmp_path / "empty"))
    summary = model.stored_summary(questions)
    assert summary.totals == expected.totals
    opening = questions.questions[opening_question(None, summary).row]
    assert model.results.explanation(opening).get().toggles
