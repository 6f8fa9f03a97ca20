from dataclasses import replace

import pyarrow as pa
import pytest

from kgreason.errors import InputError
from kgreason.explain.comparison import compare, filter_questions, opening_question


@pytest.fixture
def summary(model, questions):
    """Six questions, each with the answer 0."""

    def make(prediction, all_open=(0,) * 6, chain=(True,) * 6):
        columns = {
            "id": [f"q{n}" for n in range(6)],
            "question": ["Where is a Guitar?", "Why (a+b)?", "Où est l'École?", "d", "e", "f"],
            "choices": [["stage", "river"], ["sum", "guitar case"], *[["x", "y"]] * 4],
            "answer": [0] * 6,
            "prediction": prediction,
            "prediction_all_edges": all_open,
            "margin": [0.9, 0.8, 0.7, 0.6, 0.5, 0.4],
            "has_chain": chain,
            "truncated": [True, False] * 3,
        }
        return replace(model.summary(questions), table=pa.table(columns))

    return make


def test_outcomes_and_the_paired_difference(summary):
    comparison = compare(summary([1, 1, 1, 0, 0, 1]), summary([0, 0, 0, 1, 0, 1]))
    assert comparison.counts == {"fixed": 3, "broken": 1, "both right": 1, "both wrong": 1}
    assert comparison.table["outcome"].to_pylist() == ["fixed"] * 3 + ["broken", "both right", "both wrong"]
    assert comparison.difference.value == pytest.approx(2 / 6) and comparison.difference.low < 0
    assert comparison.disagreement == pytest.approx(4 / 6)
    assert compare(summary([0] * 6, all_open=[1, 0, 0, 0, 0, 0])).counts["fixed"] == 1


def test_different_data_is_refused(summary):
    one = summary([0] * 6)
    with pytest.raises(InputError, match="different questions"):
        compare(one, replace(one, totals=replace(one.totals, questions_fingerprint="other")))
    with pytest.raises(InputError, match="different graphs"):
        compare(one, replace(one, origin=replace(one.origin, graph_fingerprint="other")))


def test_the_opening_question_prefers_one_that_selection_itself_flips(summary):
    before, fixed = summary([0, 1, 1, 1, 1, 1]), [0, 0, 0, 0, 0, 1]
    opening = opening_question(before, summary(fixed, [1, 0, 1, 1, 0, 0], [True, True, False, True, True, True]))
    assert (opening.row, opening.id) == (3, "q3") and "selection itself" in opening.reason
    unproven = opening_question(before, summary(fixed))
    assert unproven.row == 1 and "training rather than selection" in unproven.reason
    assert "No question here was fixed" in opening_question(before, before).reason


@pytest.mark.parametrize(
    ("filters", "rows"),
    [
        ({}, [0, 1, 2, 3, 4, 5]),
        ({"search": "GUITAR"}, [0, 1]),
        ({"search": "guitar river"}, [0]),
        ({"search": "(a+b"}, [1]),
        ({"search": "école"}, [2]),
        ({"search": "q4"}, [4]),
        ({"search": "absent words"}, []),
        ({"outcomes": ["fixed", "broken"], "flags": ["truncated"]}, [0, 2]),
    ],
)
def test_filters(summary, filters, rows):
    table = compare(summary([1, 1, 1, 0, 0, 1]), summary([0, 0, 0, 1, 0, 1])).table
    for chunked in (table, pa.concat_tables([table[:1], table[1:]])):
        assert filter_questions(chunked, **filters)["row"].to_pylist() == rows
