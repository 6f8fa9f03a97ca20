import math
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgreason
from kgreason.data.questions import load_questions
from kgreason.errors import InputError
from kgreason.explain.drawing import draw
from kgreason.explain.figure import EDGE_FONT_SIZE
from kgreason.explain.layout import on_curve, text_width, wrap


@pytest.fixture
def pair(tiny, question):
    return [tiny("qagnn").explain(question), tiny("qagnn-ibks").explain(question)]


def assert_readable(figure):
    for panel in figure.panels:
        boxes = [(node.x, node.y, node.width, node.height) for node in figure.nodes]
        named = [edge for edge in panel.edges if edge.label_at]
        boxes += [(*e.label_at, text_width(e.triple.relation, EDGE_FONT_SIZE), EDGE_FONT_SIZE) for e in named]
        for x, y, width, height in boxes:
            assert width / 2 <= x <= figure.width - width / 2 and height / 2 <= y <= figure.height - height / 2
        for a, b in combinations(boxes, 2):
            assert abs(a[0] - b[0]) >= (a[2] + b[2]) / 2 or abs(a[1] - b[1]) >= (a[3] + b[3]) / 2


@pytest.mark.parametrize("name", ["qagnn-ibks", "mhgrn-ibks", "inferem-ibks"])
def test_the_default_view_fits_a_panel_and_no_labels_overlap(tiny, name, questions):
    for question in questions.questions:
        figure = draw([tiny(name).explain(question, effects=False)])
        assert figure.width <= 560 and figure.height <= 560 and figure.shown <= 24
        assert_readable(figure)


def test_it_starts_with_the_chains_and_includes_filtered_edges(pair):
    figure, chosen = draw(pair), pair[1].choices[pair[1].prediction]
    left, right = ([edge for edge in panel.edges if edge.triple] for panel in figure.panels)
    assert {(e.id, e.triple, e.via) for e in left} == {(e.id, e.triple, e.via) for e in right}
    assert {edge.triple for edge in right if edge.in_chain} == set(chosen.chains[0].triples)
    assert all(edge.kept for edge in left) and {edge.style for edge in right} == {"chain", "kept", "filtered"}
    for edge in right:
        assert (figure.nodes[edge.source].name, figure.nodes[edge.target].name) == edge.triple[::2]
    by_attention = sorted(left + right, key=lambda edge: edge.attention)
    assert [edge.width for edge in by_attention] == sorted(edge.width for edge in by_attention)
    assert {"predicted", "gold_predicted"} & set(figure.panels[1].roles)


def test_the_slider_reveals_every_edge_and_parallel_ones_stay_apart(pair):
    every = range(len(pair[0].choices))
    some, whole = draw(pair, every, 60), draw(pair, every, 10**6)
    assert some.caption == f"Showing 60 of {whole.total:,} edges"
    edges = [edge for edge in whole.panels[1].edges if edge.triple]
    assert {edge.triple for edge in edges} == {edge.triple for choice in pair[1].choices for edge in choice.edges}
    parallel = [(a, b) for a, b in combinations(edges, 2) if {a.source, a.target} == {b.source, b.target}]
    assert parallel and all(math.dist(a.via, b.via) > 2 for a, b in parallel)
    assert_readable(whole)


def test_an_edit_moves_no_node_and_is_always_drawn(model, question, explanation):
    before, chosen = draw([explanation]), explanation.choices[explanation.prediction]
    drop = [*chosen.chains[0].triples, chosen.edges[-1].triple]
    edited = model.explain(question, drop=drop, add=[("snorkack", "IsA", explanation.spans[0].concept)])
    after = draw([edited], before.choices, unedited=[explanation])
    assert after.nodes[: len(before.nodes)] == before.nodes
    drawn = {edge.triple: edge for edge in after.panels[0].edges}
    assert drawn[drop[0]].style == "dropped" and not drawn[drop[-1]].kept and drawn[edited.edits.add[0]].kept
    assert_readable(after)


@pytest.mark.parametrize(("edit", "status"), [("drop", "dropped"), ("restore", "restored")])
def test_an_edit_shows_on_a_triple_that_one_choice_keeps_and_another_filters(
    model, question, explanation, edit, status
):
    edges = [edge for choice in explanation.choices for edge in choice.edges]
    disputed = sorted({e.triple for e in edges if e.kept} & {e.triple for e in edges if not e.kept})
    edited = model.explain(question, effects=False, **{edit: disputed})
    (panel,) = draw([edited], range(len(edited.choices))).panels
    assert disputed and {edge.status for edge in panel.edges if edge.triple in disputed} == {status}


def test_a_layered_model_gets_a_column_per_hop(tiny, question):
    explanation = tiny("inferem-ibks").explain(question)
    figure = draw([explanation], range(len(question.choices)), 20)
    assert [heading for heading, _ in figure.columns] == ["Question concepts", "Hop 1", "Hop 2"]
    column = {x: number for number, (_, x) in enumerate(figure.columns)}
    steps = [
        (column[figure.nodes[e.source].x], column[figure.nodes[e.target].x]) for e in figure.panels[0].edges if e.triple
    ]
    assert steps and {abs(a - b) for a, b in steps} == {1}


def test_a_model_without_edges_can_stand_beside_one_with(tiny, question, explanation):
    figure = draw([tiny("text").explain(question), explanation])
    assert not any(edge.triple for edge in figure.panels[0].edges) and figure.shown
    assert draw([explanation], []).shown == 0


def test_panels_must_match(model, questions, explanation):
    with pytest.raises(InputError, match="same question"):
        draw([model.explain(question) for question in questions.questions[:2]])
    with pytest.raises(InputError, match="from 0 to"):
        draw([explanation], [99])


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text(max_size=80))
def test_any_name_fits_its_box(name):
    lines = wrap(name, 92, 12, 3)
    assert 1 <= len(lines) <= 3 and all(text_width(line, 12) <= 99 for line in lines)
    assert lines[-1].endswith("…") or "".join("".join(lines).split()) == "".join(name.split())


def test_hardly_any_edge_passes_behind_another_concept_where_it_would_look_like_two():
    model, hidden = kgreason.load("starter/qagnn"), []
    for question in load_questions("starter:dev").questions[10:50]:
        figure = draw([model.explain(question, effects=False)])
        boxes = np.array([(node.x, node.y, node.width / 2, node.height / 2) for node in figure.nodes])
        for edge in (edge for edge in figure.panels[0].edges if edge.triple):
            start, end = boxes[[edge.source, edge.target], :2]
            points = on_curve(start, np.array(edge.via), end, np.linspace(0, 1, 80)[:, None])
            touched = (np.abs(points[:, None] - boxes[:, :2]) < boxes[:, 2:]).all(2).any(0)
            hidden.append(np.delete(touched, [edge.source, edge.target]).any())
    assert np.mean(hidden) < 0.01
