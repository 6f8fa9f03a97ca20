"""`predict`, `evaluate` and `explain`, on the shipped starter checkpoints."""

import csv
import io
import json
from xml.etree import ElementTree

import pytest

import kgreason
from kgreason.data.questions import load_questions
from kgreason.runs.store import SHIPPED, read_record

# By folder, since a local run may have taken the name.
CHECKPOINT = SHIPPED / "starter" / "qagnn-ibks"
MAPPED = ["--map-relation", "makes=CapableOf", "--drop-relation", "fears"]
BEE = ["--question", "Where does a bee live?", "--choice", "hive", "--choice", "barn"]


def edges(explanation):
    return {(e["head"], e["relation"], e["tail"]): e for choice in explanation["choices"] for e in choice["edges"]}


def test_predict_and_evaluate_agree_with_each_other_and_with_the_record(run):
    lines = run("predict", CHECKPOINT, "--questions", "starter:dev").lines
    measured = run("evaluate", CHECKPOINT, "--questions", "starter:dev", "--controls", "--json").json
    questions, record = load_questions("starter:dev").questions, read_record(CHECKPOINT)
    assert [line["id"] for line in lines] == [question.id for question in questions]
    assert all(max(line["probabilities"]) == line["probabilities"][line["prediction"]] for line in lines)
    right = sum(line["prediction"] == question.answer for line, question in zip(lines, questions, strict=True))
    assert (measured["questions"], measured["accuracy"]) == (len(questions), pytest.approx(right / len(questions)))
    # Another processor may round a near tie the other way.
    assert measured["accuracy"] == pytest.approx(record.metrics["dev"].accuracy, abs=0.02)
    assert measured["edge_save_ratio"] == pytest.approx(record.metrics["dev"].edge_save_ratio, abs=0.01)
    assert set(measured["controls"]) == {"all_edges", "no_edges", "random", "prior", "other_graph"}
    assert {line["graph"] for line in lines} == {measured["graph"]} == {record.graph.name}


def test_evaluate_as_text_has_the_same_numbers_and_faithfulness(run, quiz, farm):
    command = ["evaluate", CHECKPOINT, "--questions", *quiz, "--graph", farm, *MAPPED, "--faithfulness"]
    measured, text = run(*command, "--json").json, run(*command).out
    assert "controls" not in measured
    assert f"{100 * measured['accuracy']:.1f}" in text and "farm.csv" in text
    assert f"{measured['faithfulness']['top_five']['effect']['value']:.3f}" in text and "GNNExplainer" in text


def test_only_evaluate_needs_answers(run, tmp_path):
    (tmp_path / "open.csv").write_text("question,A,B\nWhere does a bee live?,hive,barn\n")
    assert len(run("predict", CHECKPOINT, "--questions", tmp_path / "open.csv").lines) == 1
    assert "no answer" in run("evaluate", CHECKPOINT, "--questions", tmp_path / "open.csv").refusal


def test_unseen_relations_stop_until_they_are_mapped_or_dropped(run, farm):
    message = run("explain", CHECKPOINT, *BEE, "--graph", farm).refusal
    assert "fears" in message and "makes" in message
    question = ["--question", "What does a bee make for a cow?", "--choice", "honey", "--choice", "milk"]
    explanation = run("explain", CHECKPOINT, *question, "--graph", farm, *MAPPED, "--format", "json").json
    assert set(edges(explanation)) == {("bee", "CapableOf", "honey"), ("cow", "CapableOf", "milk")}
    assert explanation["origin"]["graph"] == "farm.csv"


def test_the_graph_is_the_named_one_then_the_question_sets_then_the_checkpoints(run, tmp_path, quiz, farm):
    elsewhere = tmp_path / "checkpoint"
    elsewhere.mkdir()
    for file in CHECKPOINT.iterdir():
        (elsewhere / file.name).write_bytes(file.read_bytes())
    record = json.loads((elsewhere / "checkpoint.json").read_text())
    (tmp_path / "own.csv").write_text("bee,AtLocation,hive\n")
    record["graph"]["source"] = str(tmp_path / "own.csv")
    (elsewhere / "checkpoint.json").write_text(json.dumps(record))

    def graph(*options):
        return run("predict", elsewhere, "--questions", *options).lines[0]["graph"]

    assert graph(*quiz) == "own.csv"
    assert graph("starter:dev") == record["graph"]["name"]
    assert graph("starter:dev", "--graph", farm, *MAPPED) == "farm.csv"


def test_explain_is_the_python_explanation_and_a_drop_has_its_stated_effect(run):
    before = run("explain", CHECKPOINT, *BEE, "--format", "json").json
    assert before == json.loads(kgreason.load(CHECKPOINT).explain(BEE[1], ["hive", "barn"]).to_json())
    hive = before["choices"][0]
    edge = max((e for e in hive["edges"] if e["kept"] and e["effect"] is not None), key=lambda e: abs(e["effect"]))
    triple = edge["head"], edge["relation"], edge["tail"]
    after = run("explain", CHECKPOINT, *BEE, "--drop", ",".join(triple), "--format", "json").json
    assert not edges(after)[triple]["kept"]
    assert after["choices"][0]["probability"] - hive["probability"] == pytest.approx(edge["effect"], abs=1e-5)


def test_a_figure_sets_every_gate_open_beside_selection(run):
    text = "".join(ElementTree.fromstring(run("explain", CHECKPOINT, *BEE, "--format", "svg").out).itertext())
    assert text.index("every gate open") < text.index("with selection")


def test_a_checkpoint_agrees_with_itself_and_less_with_another(run):
    def agreement(other):
        return run("evaluate", CHECKPOINT, "--questions", "starter:dev", "--agree-with", other, "--json").json

    assert agreement(CHECKPOINT)["agreement"]["observed"] == 1
    other = agreement(CHECKPOINT.with_name("rgcn-ibks"))["agreement"]
    assert other["chance"] < other["observed"] < 1


def test_restore_and_add_open_their_triples(run):
    before = edges(run("explain", CHECKPOINT, *BEE, "--format", "json").json)
    filtered = next(triple for triple, edge in before.items() if not edge["kept"])
    edits = ["--restore", ",".join(filtered), "--add", "bee,Desires,barn"]
    after = edges(run("explain", CHECKPOINT, *BEE, *edits, "--format", "json").json)
    assert after[filtered]["kept"] and after["bee", "Desires", "barn"]["kept"]


def test_every_format_keeps_typed_text_as_text(run):
    question = ["--question", "Where does a <b>bee</b> live?\x1b[2J", "--choice", "hive", "--choice", "-barn"]
    text, table, svg, html = (
        run("explain", CHECKPOINT, *question, "--format", form).out for form in ("text", "csv", "svg", "html")
    )
    assert "<b>bee</b>" in text and "-barn" in text and "Starter graph" in text and "\x1b" not in text
    assert any(row["head"] == "bee" for row in csv.DictReader(io.StringIO(table)))
    assert "hive" in "".join(ElementTree.fromstring(svg).itertext())
    assert html.lower().startswith("<!doctype html") and "<b>bee</b>" not in html
