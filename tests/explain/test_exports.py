import csv
import io
from html.parser import HTMLParser
from xml.etree import ElementTree

import pyarrow as pa
import pytest

import kgreason
from kgreason.explain.drawing import draw
from kgreason.explain.edits import Triple
from kgreason.explain.exports import table_to_csv, to_csv, to_text
from kgreason.explain.page import to_html
from kgreason.explain.svg import to_svg
from kgreason.explain.wording import in_words

MARKUP = '"><b id="x">bold</b> & more'


@pytest.fixture(scope="module")
def marked_up(model, tmp_path_factory):
    """Markup in the question, a choice, a concept and the graph's file name, and a formula in a concept."""
    path = tmp_path_factory.mktemp("graph") / "a&b 'c'.csv"
    with path.open("w", newline="") as file:
        rows = [("guitar", "AtLocation", "stage"), ("guitar", "IsA", MARKUP), (MARKUP, "IsA", "stage")]
        csv.writer(file).writerows([("head", "relation", "tail"), *rows])
    loaded = kgreason.load(model.checkpoint.folder, path)
    return loaded.explain(
        f"Where is a guitar? {MARKUP}\x1b[2J", ["stage", f"={MARKUP}"], add=[("=1+1", "IsA", "stage")]
    )


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


def test_markup_stays_text_and_nothing_is_fetched(marked_up):
    figure = draw([marked_up], [0, 1], titles=[MARKUP])
    for source in (to_html([marked_up], figure), marked_up._repr_html_(), to_svg([marked_up], figure)):
        page = Page(source)
        assert not {"b", "script", "link", "img"} & page.tags and not {"id", "src", "href"} & page.attributes
        assert MARKUP in page.text and "a&b 'c'.csv" in page.text
    assert "\x1b" not in to_text(marked_up)
    assert ElementTree.fromstring(to_svg([marked_up], figure)).tag == "{http://www.w3.org/2000/svg}svg"


def test_formulas_stay_text_and_numbers_stay_numbers(marked_up):
    rows = list(csv.DictReader(io.StringIO(to_csv(marked_up))))
    assert {row["choice"] for row in rows} == {"stage", f"'={MARKUP}"} and "'=1+1" in {row["head"] for row in rows}
    table = pa.table({"=name": ["+1", " @x", "-y", "\tz", "a;=b"], "value": [-1.5] * 5})
    expected = [["'=name", "value"], *([text, "-1.5"] for text in ("'+1", "' @x", "'-y", "'\tz", "a;=b"))]
    assert list(csv.reader(io.StringIO(table_to_csv(table)))) == expected


def test_the_csv_has_every_edge_with_its_three_numbers(explanation):
    rows = csv.DictReader(io.StringIO(to_csv(explanation)))
    for row, edge in zip(rows, (edge for choice in explanation.choices for edge in choice.edges), strict=True):
        numbers = [float(row[name]) if row[name] else None for name in ("keep_probability", "attention", "effect")]
        assert numbers == [edge.keep_probability, edge.attention, edge.effect]
        assert (row["head"], row["relation"], row["tail"], row["status"]) == (*edge.triple, edge.status)


def test_the_figure_dashes_exactly_the_closed_edges(explanation):
    figure = draw([explanation])
    groups = ElementTree.fromstring(to_svg([explanation], figure)).iterfind(".//*[@class]")
    dashed = [group[1].get("stroke-dasharray") != "none" for group in groups if group.get("class").startswith("edge")]
    assert dashed == [not edge.kept for edge in figure.panels[0].edges] and any(dashed)


def test_the_text_states_the_answer_the_chains_and_their_rule(explanation):
    text, chosen = to_text(explanation), explanation.choices[explanation.prediction]
    assert f"{chosen.probability:.1%}  {chosen.text}  (predicted" in text
    assert chosen.chains[0].text in text and explanation.chain_rule in text


def test_triples_in_words():
    words = [in_words(Triple("a", relation, "b")) for relation in ("AtLocation", "may_cause", "isRiskFactorOf")]
    assert words == ["a is found at b", "a may cause b", "a is risk factor of b"]
