"""The pages' logic, on the shipped starter. Nothing here depends on what a checkpoint predicts."""

import os
import re
import subprocess
import sys
from dataclasses import replace

import pytest

import kgreason
from kgreason.data.questions import load_questions
from kgreason.explain.comparison import compare, opening_question
from kgreason.explain.edits import Edits
from kgreason.runs import store
from kgreason.runs.store import open_checkpoint, save_checkpoint
from tests.dashboard.driver import APP
from tests.dashboard.long_set import upload_long_set

SELECTING, PLAIN = "starter/qagnn-ibks", "starter/qagnn"


def summaries():
    return [kgreason.load(name).summary("starter:dev") for name in (PLAIN, SELECTING)]


def asked(session):
    return next(one for one in load_questions("starter:dev").questions if one.id == session.view.id)


def drawn_triple(session, kept=True):
    return next(
        e["triple"] for e in reversed(session.figure["panels"][-1]["edges"]) if e["triple"] and e["kept"] == kept
    )


@pytest.fixture
def local(tmp_path, monkeypatch):
    """Saves a copy of a shipped checkpoint as a local one, as training would."""
    monkeypatch.setattr(store, "INSTALLED", True)
    monkeypatch.setattr(store, "home", lambda: tmp_path)

    def save(source, name, **changes):
        shipped = open_checkpoint(store.SHIPPED / source)
        record = shipped.record.model_copy(update={"name": name, **changes})
        save_checkpoint(store.local_root(), record, shipped.weights(), shipped.adapters())

    return save


def test_it_opens_on_the_chosen_question_and_says_why(app):
    session, opening = app(), opening_question(*summaries())
    assert session.view.id == opening.id
    assert opening.reason in session.text
    for panel, name in enumerate([PLAIN, SELECTING]):
        explanation = kgreason.load(name).explain(asked(session))
        assert session.probabilities(panel) == pytest.approx(explanation.probabilities, abs=1e-6)
        assert f"{explanation.kept:,} of {explanation.retrieved:,} edges" in session.text


def test_the_other_meaning_of_without_selection_opens_every_gate(app):
    session = app()
    question = asked(session)
    session.press("Same model, every gate open")
    choices = kgreason.load(SELECTING).explain(question).choices
    assert session.probabilities(0) == pytest.approx([choice.probability_all_open for choice in choices], abs=1e-5)
    assert all(edge["kept"] for edge in session.figure["panels"][0]["edges"])


def test_edits_are_undone_one_by_one_and_end_with_the_question(app):
    session = app()
    before, triple = session.probabilities(), drawn_triple(session)
    dropped = session.send("toggle_edge", triple, True).probabilities()
    session.send("keep_share", 100)
    assert session.view.edits == replace(Edits().dropping(triple), share=1)
    assert session.press("Undo").probabilities() == dropped
    assert session.press("Reset").probabilities() == before
    assert session.press("Undo").view.edits.drop == (tuple(triple),)
    assert not session.press("›").view.edits


def test_a_bad_fact_is_refused_and_loses_no_other_edit(app):
    session = app()
    triple = drawn_triple(session)
    session.send("toggle_edge", triple, True).send("add_fact", triple[0], "IsA", triple[0])
    assert "two different concepts" in session.text
    assert session.view.edits == Edits().dropping(triple)


def test_the_address_restores_the_view(app):
    session = app().press("›").send("choose", "choices", [1]).send("choose", "layer", 0)
    session.send("drop_relation", "IsA").send("show_edges", [10], 0)
    again = app(**session.test.session_state["address"])
    assert again.view == session.view
    assert again.probabilities() == session.probabilities()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"model": "gone/qagnn"}, "no weights for the checkpoint “gone/qagnn”"),
        ({"questions": "/etc/hostname"}, "The questions “/etc/hostname” are not on this machine"),
        ({"graph": "upload:0"}, "The graph “upload:0” is not on this machine"),
        ({"id": "gone"}, "has no question “gone”"),
        ({"version": "000000"}, "has been trained again"),
        ({"choices": "[25]"}, "This question has only"),
        ({"layer": "99"}, "There is no layer 100"),
        ({"edges": "-3"}, "The “edges” part of this address is damaged"),
        ({"edits": "abc"}, "The edits in this address are damaged"),
        ({"edits": Edits().dropping(("a", "IsA", "b")).to_text()}, "left out: Dropped (a, IsA, b)"),
    ],
)
def test_a_stale_address_says_what_is_missing(app, parameters, message):
    session = app(**parameters)
    assert message in session.text
    assert sum(session.probabilities()) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("name", sorted(f"starter/{path.name}" for path in (store.SHIPPED / "starter").iterdir()))
def test_every_starter_model_is_explained(app, name):
    session = app(model=name)
    explanation = kgreason.load(name).explain(asked(session))
    assert session.probabilities() == pytest.approx(explanation.probabilities, abs=1e-5)
    if explanation.layered:
        assert [title for title, _ in session.figure["columns"]][:2] == ["Question concepts", "Hop 1"]
    if open_checkpoint(name).record.settings.dictionary.injection != "none":
        assert "Dictionary entries" in session.text
        assert all(entry.definition in session.text for entry in explanation.choices[explanation.prediction].entries)
    if not explanation.max_hops:
        assert "reads no edges" in session.text


def test_the_overview_counts_filters_and_searches(app):
    session, result = app("Overview"), compare(*summaries())
    assert f"{result.accuracy_after.value:.1%}" in session.text
    assert f"{result.counts['broken']} of 120 questions" in session.press("Broken").text
    cut = sum(result.table["path_cut_by_selection"].to_pylist())
    assert f"{cut} of 120 questions" in session.press("Broken").press("Path cut by selection").text
    assert "Nothing matches" in session.send("search_for", "questions", "(no such words").text


def test_a_long_list_sends_one_page(app):
    session = app("Overview", questions=upload_long_set(3000)).send("sort_by", "questions", "margin")
    assert "1 to 15 of 3,000" in session.text
    assert session.html.count("open_from_list") == 15
    assert f"{max(summaries()[1].column('margin')):.1%}" in session.text


def test_two_models_and_two_choices_are_compared(app):
    session = app("Compare", rival="starter/text")
    expected = kgreason.load("starter/text").explain(asked(session)).probabilities
    assert session.probabilities(0) == pytest.approx(expected, abs=1e-5)
    session.send("toggle_edge", drawn_triple(session), True)
    assert session.probabilities(0) == pytest.approx(expected, abs=1e-5)
    fixed = compare(kgreason.load("starter/text").summary("starter:dev"), summaries()[1]).counts["fixed"]
    assert f"Fixed {fixed} " in session.press("Two models, whole set").text
    figures = session.press("Correct and predicted choice").boards[-1]["figures"]
    assert len(figures) == 2
    assert str(asked(session).answer) in figures


def test_selection_shows_its_verdict_and_denominators(app):
    session, totals = app("Selection"), summaries()[1].totals
    assert totals.verdict.message in session.text
    wrong = totals.by_choice["wrong"]
    assert f"{wrong.kept:,} of {wrong.retrieved:,}" in session.press("What is kept").text
    assert f"{open_checkpoint(SELECTING).record.metrics['dev'].edge_save_ratio:.1%}" in session.press("Across").text
    assert "second seed" in session.press("Agreement").text


def test_faithfulness_is_measured_on_request(app, monkeypatch):
    session = app("Selection").press("Faithfulness")
    assert "Fidelity+" not in session.text
    session.test.button[0].click()
    assert "Fidelity+" in session.run().text and "GNNExplainer" in session.text


def test_two_seeds_give_the_noise_and_the_agreement(app, local):
    local(
        SELECTING,
        f"{SELECTING}+seed7",
        settings=open_checkpoint(SELECTING).record.settings.model_copy(update={"seed": 7}),
    )
    assert re.search(r"changing only the training seed fixes \d+ and breaks \d+", app("Overview").text)
    assert "Agreement 100.0%" in app("Selection").press("Agreement").text


def test_every_section_of_the_results_is_drawn(app):
    from kgreason.runs.report import build_report

    session = app("Results")
    for section in build_report():
        text = session.send("show", "results", section.title).text
        assert all(table.title in text for table in section.tables)


def test_a_refreshed_checkpoint_replaces_the_shipped_one_and_its_results(app, local):
    session = app()
    plain = session.probabilities(0)
    local(PLAIN, SELECTING)
    session.run()
    assert f"{SELECTING} (yours, replaces shipped)" in session.text
    assert "has been trained again" in session.text
    assert session.probabilities() == pytest.approx(plain, abs=1e-6)


def test_metrics_only_and_damaged_checkpoints_are_listed_but_cannot_be_picked(app, local):
    local(PLAIN, "sweep/qagnn+wide", weights=None)
    local(PLAIN, "sweep/broken")
    (store.local_root() / "sweep/broken/checkpoint.json").write_text("{")
    assert "sweep/" not in app("Ask").text
    runs = app("Runs").send("show", "run", "sweep/qagnn+wide").text
    assert "Only its metrics were kept" in runs
    assert "checkpoint.json is damaged" in runs


def test_a_download_is_announced_and_does_not_start_unasked(app, monkeypatch, empty_home):
    monkeypatch.delenv("KGREASON_DATA", raising=False)
    monkeypatch.setattr("requests.get", lambda *_, **__: pytest.fail("A download started."))
    session = app(questions="csqa:dev", graph="conceptnet")
    assert re.search(r"Downloads \d{3} MB, roughly \d+ min", session.text)
    assert "conceptnet-assertions-5.7.0.csv.gz, 498.0 MB" in session.text
    assert [button.label for button in session.test.button] == ["Prepare"]


def test_a_dictionary_download_is_announced(app, monkeypatch, empty_home):
    monkeypatch.setenv("WNSEARCHDIR", str(empty_home))
    monkeypatch.setattr("requests.get", lambda *_, **__: pytest.fail("A download started."))
    session = app(model="csqa-small/inferem")
    assert "wn3.1.dict.tar.gz" in session.text
    assert [button.label for button in session.test.button] == ["Prepare"]


def test_an_encoder_download_is_announced_before_new_text_is_read(app, monkeypatch):
    for module in ("components.costs", "kgreason.training.predictor"):
        monkeypatch.setattr(f"{module}.is_downloaded", lambda name: False)
    session = app(typed='["Where does a lighthouse keeper sleep?","tower","sea"]')
    assert "The encoder sentence-transformers/" in session.text
    assert [button.label for button in session.test.button] == ["Download", "Back to the set"]


def test_a_typed_question_is_checked_then_explained(app):
    session = app("Ask")
    session.test.text_area[0].set_value("Where does a zxqvy keep a guitar?")
    session.test.text_area[1].set_value("music room")
    session.test.button[0].click()
    assert "needs 2 to 26 choices" in session.run().text
    session.test.text_area[1].set_value("music room\n\nlake")
    session.test.button[0].click()
    session.run()
    expected = kgreason.load(SELECTING).explain("Where does a zxqvy keep a guitar?", ["music room", "lake"])
    assert session.probabilities() == pytest.approx(expected.probabilities, abs=1e-5)
    assert "No match: zxqvy" in session.text


def without_network(tmp_path, script):
    """Runs `script` with empty caches. Opening any connection is an error."""
    prelude = f"""
import socket, sys
def refuse(*arguments): raise SystemExit(f"A connection was attempted: {{arguments}}")
socket.socket.connect = socket.getaddrinfo = refuse
sys.path[:0] = [{str(APP.parent)!r}, {str(APP.parents[1])!r}]
from tests.dashboard.headless import Session
"""
    empty = {name: str(tmp_path) for name in ("KGREASON_HOME", "KGREASON_DATA", "HF_HOME", "HF_HUB_CACHE")}
    subprocess.run([sys.executable, "-c", prelude + script], env=os.environ | empty, cwd=tmp_path, check=True)


def test_the_starter_needs_no_network_and_its_first_screen_no_torch(tmp_path):
    script = """
import components.case
components.case.warm_up = lambda *_: None
session = Session(wait=False)
assert len(session.figure["panels"]) == 2 and "Reasoning chains" in session.text
assert not {"torch", "transformers", "numba", "IPython"} & sys.modules.keys()
session.press("›").send("drop_relation", "IsA")
names = [node["name"] for node in session.figure["nodes"]]
session.send("add_fact", names[1], "Antonym", names[-1])
assert "Added" in session.text and "Dropped every IsA edge" in session.text
"""
    without_network(tmp_path, script)
