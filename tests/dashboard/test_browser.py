"""What people come to do, in Chromium against a plain `streamlit run`. Nothing depends on a particular prediction."""

import csv
import io
import json
import re
import socket
import subprocess
import sys
from urllib.parse import urlsplit
from xml.etree import ElementTree

import pytest
from playwright.sync_api import expect

import kgreason
from kgreason.data.questions import load_questions
from kgreason.explain.comparison import compare
from kgreason.explain.edits import Edits

MARKUP = "<img src=http://outside.invalid/a.png onerror=alert(1)> ![b](http://outside.invalid/b.png) *c*"


class Data:
    """A question set, with what the library says about it."""

    def __init__(self, questions, recipe):
        self.questions, self.name = load_questions(questions), f"{recipe}/qagnn-ibks"
        self.model, self.plain = kgreason.load(self.name), kgreason.load(f"{recipe}/qagnn")
        self.parameters = {"model": self.name, "questions": questions, "graph": self.questions.graph}

    def question(self, tab):
        return next(one for one in self.questions.questions if one.id == tab.parameters["id"])

    def explain(self, tab, model=None):
        edits = Edits.from_text(tab.parameters.get("edits", ""))
        return (model or self.model).explain(self.question(tab), edits=edits)

    def comparison(self):
        return compare(self.plain.summary(self.questions), self.model.summary(self.questions))


@pytest.fixture(scope="module")
def starter():
    return Data("starter:dev", "starter")


@pytest.fixture(scope="module")
def csqa(real_data):
    return Data("csqa:dev", "csqa-small")


@pytest.fixture(params=["starter", "csqa"])
def data(request, new_tab):
    chosen = request.getfixturevalue(request.param)
    if request.param == "csqa" and chosen.model.stored_summary(chosen.questions) is None:
        # One click starts the work, which goes on without the tab that started it.
        first = new_tab().open("ask")
        assert re.search(r"roughly \d+ min", first.text(".pickers"))
        first.button("Open CommonsenseQA").click()
        expect(first.page.locator(".working")).to_contain_text("Preparing CommonsenseQA")
        first.page.close()
        second = new_tab()
        second.page.set_default_timeout(1_200_000)
        assert "of 1,221" in second.open(**chosen.parameters).text(".position")
    return chosen


def test_find_the_questions_that_selection_fixed_or_broke(tab, data):
    counts = data.comparison().counts
    tab.open("overview", **data.parameters)
    assert tab.text("button.tile .value").split() == [f"{count:,}" for count in counts.values()]
    outcome = max(["fixed", "broken"], key=counts.get)
    tab.press(re.compile(f"^{outcome.capitalize()} ")).press(re.compile("^Margin"))
    rows = list(csv.DictReader(io.StringIO(tab.download("Download this list as CSV"))))
    assert [row["outcome"] for row in rows] == [outcome] * counts[outcome]
    assert [float(row["margin"]) for row in rows] == sorted((float(row["margin"]) for row in rows), reverse=True)
    tab.page.locator("td.wide button").first.click()
    expect(tab.page.locator(".position")).to_have_text(f"Question 1 of {len(rows)} in your list")
    assert tab.settle().parameters["id"] == rows[0]["id"]
    assert tab.press("Previous question").parameters["id"] == rows[-1]["id"]


def test_see_why_an_answer_flipped(tab, data):
    tab.open(**data.parameters)
    before, after = data.explain(tab, data.plain), data.explain(tab)
    assert tab.probabilities(0) == pytest.approx(before.probabilities, abs=1e-5)
    assert tab.probabilities(1) == pytest.approx(after.probabilities, abs=1e-5)
    assert tab.positions(0) == tab.positions(1)
    assert all(edge["kept"] for edge in tab.edges(0))
    kept = {edge.triple for choice in after.choices for edge in choice.edges if edge.kept}
    assert all(tuple(edge["triple"]) in kept for edge in tab.edges(1) if edge["kept"])
    assert any(edge["style"] == "filtered" for edge in tab.edges(1))
    few = len(tab.edges())
    tab.pick("Choices drawn", list(range(len(after.choices)))).slide("Edges shown", 6)
    total = len({edge.triple for choice in after.choices for edge in choice.edges})
    assert tab.text(".showing") == f"Showing {len(tab.edges())} of {total:,} edges"
    assert len(tab.edges()) > few


def test_read_the_chain_that_led_there(tab, data):
    table = data.comparison().table
    tab.open(id=table.filter(table["has_chain"])["id"][0].as_py(), **data.parameters)
    explanation = data.explain(tab)
    top = explanation.choices[explanation.prediction].chains[0]
    first = tab.page.locator(".chains").last.locator(".chain").first
    expect(first).to_contain_text(top.text)
    assert {tuple(edge["triple"]) for edge in tab.edges() if edge["in_chain"]} == set(top.triples)
    first.get_by_role("button").click()
    assert tab.settle().probabilities() == pytest.approx(
        data.model.explain(data.question(tab), drop=top.triples).probabilities, abs=1e-5
    )
    assert top.path not in tab.page.locator(".chains").last.locator(".path").all_inner_texts()


def test_a_clicked_edge_is_dropped_as_on_the_command_line(tab, data):
    tab.open(**data.parameters)
    before, places, question = tab.probabilities(), tab.positions(), data.question(tab)
    triple = tab.click_edge()
    command = ["explain", data.name, "--question", question.text, "--drop", ",".join(triple), "--format", "json"]
    command += [part for choice in question.choices for part in ("--choice", choice)]
    printed = json.loads(subprocess.check_output([sys.executable, "-m", "kgreason", *command]))
    assert tab.probabilities() == pytest.approx([choice["probability"] for choice in printed["choices"]], abs=1e-5)
    assert tab.probabilities() != before
    assert [edge["style"] for edge in tab.edges() if edge["triple"] == triple] == ["dropped"]
    assert places[next(iter(places))] == tab.positions()[next(iter(places))]
    assert tab.press("Undo").probabilities() == before


def test_edit_by_table_relation_fact_and_share(tab, starter):
    tab.open()
    before = tab.probabilities()
    restored = tab.click_edge(kept=False)
    tab.page.locator("table.edges tr:has(.badge.kept) input").first.click()
    edits = Edits.from_text(tab.settle().parameters["edits"])
    assert (edits.restore, len(edits.drop)) == ((tuple(restored),), 1)
    tab.press("Relations").page.locator("table.relations button:enabled", has_text="Drop all").last.click()
    tab.settle().press("Add a fact").page.get_by_label("Head", exact=True).first.fill(restored[0].upper())
    tab.page.get_by_label("Tail").fill("moon base")
    tab.press("Add").slide("Share of edges kept", 60)
    edits = Edits.from_text(tab.parameters["edits"])
    assert (edits.share, len(edits.drop_relations), edits.add[0][::2]) == (0.6, 1, (restored[0], "moon base"))
    assert tab.probabilities() == pytest.approx(starter.explain(tab).probabilities, abs=1e-5)
    assert tab.press("Reset").probabilities() == before


def test_find_the_smallest_change(tab, starter):
    flip = starter.model.smallest_change(starter.explain(tab.open()))
    assert flip.message in tab.press("Find the smallest change").text(".flip")
    if flip.triples:
        assert tab.press("Drop these").probabilities() == pytest.approx(flip.probabilities, abs=1e-5)


def test_see_whether_selection_beats_chance_and_the_graph_is_used(tab, starter):
    totals = starter.model.summary(starter.questions).totals
    tab.open("selection")
    for control, name in [("random", "at random"), ("no_edges", "Every gate closed"), ("other_graph", "Another")]:
        expect(tab.page.locator("tr", has_text=name).first).to_contain_text(f"{totals.controls[control].value:.1%}")
    if starter.model.stored_curve(starter.questions) is None:
        tab.button("Measure").click()
    expect(tab.page.locator(".legendtext")).to_have_text(["Learned", "Prior only", "Random", "Inverted (worst first)"])
    tab.open(typed='["Zxqv wvut?","qqq","jjj"]')
    assert "The graph barely moves this prediction" in tab.text(".chains")


def test_see_what_gets_filtered(tab, starter):
    totals = starter.model.summary(starter.questions).totals
    text = tab.open("selection").press("What is kept").text(".kg")
    counts = [*totals.by_relation.values(), *totals.by_hop.values(), *totals.by_choice.values()]
    assert all(f"{count.kept:,} of {count.retrieved:,}" in text for count in counts if count.retrieved)
    assert tab.page.locator(".histogram span").count() == len(totals.histogram)
    expect(tab.go("Runs").page.locator(".legendtext", has_text="Edge-save ratio")).to_be_visible()


def test_tell_a_retrieval_failure_from_a_reasoning_failure(tab, starter):
    table = starter.comparison().table
    failed = table.filter(table["no_path_retrieved"])
    tab.open("overview").press(re.compile("^No path retrieved"))
    assert f"{len(failed)} of 120 questions" in tab.text("h3")
    tab.page.get_by_label("Search the questions").fill(failed["question"][0].as_py())
    expect(tab.page.locator("td.wide")).to_have_count(1)
    tab.settle().page.locator("td.wide button").click()
    expect(tab.page.locator(".question")).to_be_visible()
    explanation = starter.explain(tab.settle())
    assert explanation.choices[explanation.answer].no_chain in tab.text(".chains")
    assert all(explanation.question[span.start : span.end] in tab.text(".question mark") for span in explanation.spans)


def test_see_where_attention_goes(tab, starter):
    explanation = starter.explain(tab.open())
    index = explanation.prediction
    tab.pick("Choices drawn", [index]).press("Attention by layer and head").page.locator("button.heat").first.click()
    assert (tab.settle().parameters["layer"], tab.parameters["head"]) == ("0", "0")
    triples = [edge.triple for edge in explanation.choices[index].edges]
    attention = dict(zip(triples, explanation.edge_attention(index, 0, 0), strict=True))
    widths = [edge["width"] for edge in sorted(tab.edges(), key=lambda edge: attention[tuple(edge["triple"])])]
    assert widths == sorted(widths)
    assert widths[0] < widths[-1]


def test_show_someone_and_keep_edits_out_of_other_tabs(new_tab):
    mine, other = new_tab().open(), new_tab().open()
    before, triple = other.probabilities(), mine.click_edge()
    assert other.press("Next question").press("Previous question").probabilities() == before
    assert other.open(**mine.parameters).probabilities() == mine.probabilities() != before
    mine.press("Share and export")
    exported = json.loads(mine.download("JSON"))
    assert [choice["probability"] for choice in exported["choices"]] == pytest.approx(mine.probabilities())
    rows = csv.DictReader(io.StringIO(mine.download("CSV")))
    assert {(row["head"], row["relation"], row["tail"]) for row in rows if row["status"] == "dropped"} == {
        tuple(triple)
    }
    assert triple[0] in " ".join(ElementTree.fromstring(mine.download("SVG")).itertext())
    other.page.set_content(mine.download("HTML"))
    assert other.text("h2") == mine.text(".question")


def test_own_files_with_markup_stay_text_everywhere(tab):
    def table(name, *rows):
        text = io.StringIO()
        csv.writer(text).writerows(rows)
        return {"name": name, "mimeType": "text/csv", "buffer": text.getvalue().encode()}

    question, concept, relation = f"=1+1 {MARKUP} Where is a guitar?", f"=band {MARKUP}", f"near {MARKUP}"
    questions = table(
        "<b>*q*.csv",
        ["words", "a", "b", "answer"],
        [question, "stage", MARKUP, "A"],
        ["What barks?", "dog", "cat", "A"],
    )
    graph = table("g.csv", ["head", "relation", "tail"], ["guitar", relation, concept], [concept, "IsA", "stage"])
    page = tab.open("ask").page
    for place, file in enumerate([questions, graph]):
        page.locator("input[type=file]").nth(place).set_input_files(file)
        expect(page.get_by_test_id("stFileUploader").nth(place)).to_contain_text(".csv")
    page.get_by_text("Layout, if it is not recognised").click()
    page.get_by_label("Question column").fill("words")
    tab.button("Open the files").click()
    expect(page.get_by_text("has relations that")).to_be_visible()
    assert relation in tab.settle().text("[data-testid=stForm]")
    page.get_by_label("Treat as").first.fill("AtLocation")
    page.get_by_role("option", name="AtLocation").click()
    tab.button("Use this graph").click()
    expect(page.locator(".question")).to_be_visible()
    if tab.settle().parameters["id"] != "1":
        tab.press("Next question")
    assert tab.text(".question") == question
    assert ["guitar", "AtLocation", concept] in [edge["triple"] for edge in tab.edges()]
    assert concept in tab.text("table.edges")
    page.mouse.move(*tab.reachable_edge(panel=0)[1], steps=3)
    expect(page.locator(".vis-tooltip").first).to_contain_text(concept)
    tab.press("Share and export")
    assert f"'{concept}" in tab.download("CSV")
    assert "<img" not in tab.download("SVG") + tab.download("HTML")
    page.get_by_role("dialog").get_by_label("Close").click()
    expect(page.get_by_role("dialog")).to_have_count(0)
    for title in ("Compare", "Selection", "Ask", "Overview"):
        assert tab.settle().go(title).page.locator("[data-testid=stMain] img").count() == 0
    assert question in tab.text("td.wide")
    assert f"'{question}" in tab.download("Download this list as CSV")


def test_the_graph_follows_the_theme_and_nothing_overflows(tab):
    page, background = tab.open().page, "document.querySelector('[data-figure]').palette.background"
    assert page.evaluate(background) == "#FFFFFF"
    page.emulate_media(color_scheme="dark")
    page.wait_for_function(f"{background} === '#0E1117'")
    assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a second loopback address")
def test_it_listens_on_one_loopback_address_only(address):
    # Binding succeeds only if the server has not taken the port on every address.
    with socket.socket() as other:
        other.bind(("127.0.0.2", urlsplit(address).port))
