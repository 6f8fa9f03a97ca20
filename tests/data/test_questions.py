import json
from dataclasses import asdict
from string import ascii_uppercase

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kgreason import limits
from kgreason.data.question import Question, QuestionSet
from kgreason.data.questions import Layout, hold_out, load_questions, make_question
from kgreason.errors import InputError
from tests.data.writers import FORMATS, resavings, write_table

seeded = settings(max_examples=20, deadline=None, derandomize=True, database=None)


@pytest.fixture
def read(tmp_path):
    """Reads CSV text, or JSON records, into (text, choices, answer)."""

    def read(content, **layout):
        path = tmp_path / ("q.csv" if isinstance(content, str) else "q.jsonl")
        path.write_bytes((content if isinstance(content, str) else "\n".join(map(json.dumps, content))).encode())
        return [(q.text, q.choices, q.answer) for q in load_questions(path, Layout(**layout)).questions]

    return read


words = st.sampled_from(["None", "NA", "007", "1.50"]) | st.text("xYé猫 ,;\"'\n=", max_size=6).map(lambda s: f"<{s}>")


@st.composite
def questions(draw):
    choices = draw(st.lists(words, min_size=2, max_size=26, unique_by=str.casefold))
    return draw(words), tuple(choices), draw(st.none() | st.integers(0, len(choices) - 1))


@pytest.mark.parametrize("suffix", FORMATS)
@seeded
@given(st.lists(questions(), min_size=1, max_size=4), st.sampled_from([0, 1, "letter", "text"]), st.booleans())
def test_questions_survive_every_format(tmp_path_factory, suffix, wanted, style, packed):
    def answer(choices, index):
        if index is not None:
            return {0: index, 1: index + 1, "letter": ascii_uppercase[index], "text": choices[index]}[style]
        return None

    def cells(choices):
        if not packed:
            return [*choices, *[None] * (26 - len(choices))]
        return [list(choices) if "json" in suffix or suffix == "parquet" else json.dumps(choices)]

    header = ["question", *(["choices"] if packed else ascii_uppercase), "answer"]
    rows = [[text, *cells(choices), answer(choices, index)] for text, choices, index in wanted]
    path = write_table(tmp_path_factory.getbasetemp() / f"q.{suffix}", header, rows)
    found = load_questions(path, Layout(index_base=style if style in (0, 1) else None)).questions
    assert found == tuple(Question(str(number), *parts) for number, parts in enumerate(wanted, 1))


ROWS = [
    ["Which spy, of these, is British?", "None", "007", "NA", "B"],
    ["Is ice cold?", "yes; very", "no", "", "a"],
    ["What do you have to solve?", "problem", "key", "options", "problem"],
]


@pytest.mark.parametrize(
    "header",
    [
        [["question", "A", "B", "C", "answer"]],
        [["Question:", "Option 1", "option_2", "OPTION 3", "Correct answer"]],
        [],
    ],
)
@pytest.mark.parametrize("way", resavings(ROWS))
def test_a_resaved_file_reads_as_the_clean_one(read, way, header):
    assert read(resavings(header + ROWS)[way]) == [
        ("Which spy, of these, is British?", ("None", "007", "NA"), 1),
        ("Is ice cold?", ("yes; very", "no"), 0),
        ("What do you have to solve?", ("problem", "key", "options"), 0),
    ]


@pytest.mark.parametrize(
    "content",
    [
        [
            {
                "question": {"stem": "Why so?", "choices": [{"label": "1", "text": "x"}, {"label": "2", "text": "y"}]},
                "answerKey": "2",
            }
        ],
        [{"question_stem": "Why so?", "choices": {"text": ["x", "y"], "label": ["B", "A"]}, "answerKey": "A"}],
        [{"question": "Why so?", "options": {"A": "x", "B": "y", "C": None}, "answer": "y", "answer_idx": "B"}],
        [
            {
                "question": "Why so?",
                "options": [{"key": "A", "value": "x"}, {"key": "B", "value": "y"}],
                "answer_idx": "B",
            }
        ],
        [{"context": "Why", "question": "so?", "answerA": "x", "answerB": "y", "label": "2"}],
        [{"data": [{"question": "Why so?", "choices": ["x", "y"], "answer": " (b) "}]}],
        [["Why so?", "x", "y", "Y"]],
        ",startphrase,ending0,ending1,label\n0,Why so?,x,y,1.0",
        "question,choice1,choice2,answer\nWhy so?,x,y,choice2",
        "answer,b,a,q\nB. y,y,x,Why so?",
        "question,choices,answer\nWhy so?,x | y,Option B",
        "question,choices,answer\nWhy so?,(A) x (B) y,B",
        "question,choices,answer\nWhy so?,['x' 'y'],B",
        "question,choices,answer\nWhy so?,\"{'label': array(['A', 'B'], dtype=object),"
        " 'text': array(['x', 'y'],\n dtype=object)}\",B",
    ],
)
def test_layouts_are_recognised(read, content):
    assert read(content) == [("Why so?", ("x", "y"), 1)]


@pytest.mark.parametrize(
    ("content", "message", "layout"),
    [
        ("goal,sol1,sol2,label\nWhy so?,x,y,1", "ambiguous.*--index-base", {"index_base": 0}),
        (
            "Frage,eins,zwei,Lösung\nWhy so?,x,y,B",
            "header or a question",
            {"question": "frage", "choices": ["eins", "zwei"], "answer": "Lösung"},
        ),
        (
            "Frage,eins,zwei,Lösung\nWhy so?,x,y,B",
            "header or a question",
            {"header": True, "question": "1", "choices": ["2", "3"], "answer": "4"},
        ),
        ("q7,Why so?,x,y,B", "--question-column", {"id": "1"}),
        ("Why so?,B,x,y", "--answer-column", {"answer": "2"}),
        ('Why so?,"[""x"",""y""]",2', "--choice-column", {"choices": ["2"], "answer": "3"}),
        ("question,left,right,answer\nWhy so?,x,y,right", "--choice-column", {"choices": ["left", "right"]}),
        ("question,a,b,op1,op2,answer\nWhy so?,v,w,x,y,B", "--choice-column", {"choices": ["op1", "op2"]}),
        ("question,op1,op2,op4,answer\nWhy so?,x,y,z,B", "skip or repeat", {"choices": ["op1", "op2"]}),
        ("lead,ask,A,B,answer\nWhy,so?,x,y,B", "--question-column", {"question": "ask", "context": "lead"}),
    ],
)
def test_what_cannot_be_known_is_asked_and_an_option_settles_it(read, content, message, layout):
    with pytest.raises(InputError, match=message):
        read(content)
    assert read(content, **layout) == [("Why so?", ("x", "y"), 1)]


def answered(answers, choices=("x", "y", "z"), column="answer"):
    return [{"question": "Why?", "choices": choices, column: answer} for answer in answers]


@pytest.mark.parametrize(
    ("records", "layout", "indices"),
    [
        (answered([0, 2]), {}, [0, 2]),
        (answered([1, 3]), {}, [0, 2]),
        (answered([1, 2]), {"index_base": 1}, [0, 1]),
        (answered([None, "", -1, "B"]), {}, [None, None, None, 1]),
        (answered(["a", "Z", 3, 2]), {}, [0, 2, 2, 1]),
        (answered([-1], ["1", "-1"]), {}, [1]),
        (answered(["2", "10"], ["2", "10", "30"]), {}, [0, 1]),
        (answered(["2"], ["2", "4", "6"]), {"index_base": 0}, [2]),
        (answered(["A"], ["B", "A"], "answerKey"), {}, [0]),
        (answered(["A", "C"], ["O", "A", "AB"]), {}, [0, 2]),
        (answered(["Polish"], ["polish", "Polish"]), {}, [1]),
    ],
)
def test_answers(read, records, layout, indices):
    assert [answer for *_, answer in read(records, **layout)] == indices


def test_without_a_header_rows_may_be_ragged_or_unanswered(read):
    assert read("Why?,x,y,B\nHow?,x,y,z,C") == [("Why?", ("x", "y"), 1), ("How?", ("x", "y", "z"), 2)]
    assert read("why,xx,yy,zz", header=False) == [("why", ("xx", "yy", "zz"), None)]


@pytest.mark.parametrize(
    ("content", "layout", "message"),
    [
        (answered([1, 2]), {}, "row 1: the answer '1' is ambiguous"),
        (answered(["2"], ["2", "4"]), {}, "ambiguous.*a choice's text"),
        (answered(["A"], ["B", "A"]), {}, "ambiguous.*a letter"),
        (answered([0, 3]), {}, r"'3' \(q.jsonl, row 2\) cannot count from 0"),
        (answered([0, 3]), {"index_base": 0}, "row 2.*counted from 0"),
        (answered(["A", "D"]), {}, "row 2: the answer 'D' is not"),
        (answered([["A", "B"]]), {}, "row 1: a list"),
        (answered(["A"], None), {}, "row 1: the choices are missing"),
        (answered(["A"], "x, y"), {}, "splits into choices"),
        (answered(["A"], {"text": ["x", "y"], "label": ["A"]}), {}, "2 choices but 1 labels"),
        (answered(["A"]), {"answer": "gold"}, "--answer-column 'gold' is not in.*'answer'"),
        (answered(["A"]), {"index_base": 2}, "0 or 1"),
        ("question,A,B,C\nWhy?,x,,z", {}, "row 2: choice 2 is empty"),
        ("context,question,A,B\nOnce.,,x,y", {}, "row 2: the question is empty"),
        ("id,question,A,B\n7,Why?,x,y\n\n7,How?,x,y", {}, "row 4: row 2 also has the id '7'"),
        ("Why?,x,y,A\nHow?,x,y,E", {}, "row 1 seems to end in its answer, but row 2"),
        ("What is 1 + 1?,3,4,2", {}, "a choice or the answer"),
        ("Why?\nHow?", {}, "no columns of choices"),
    ],
)
def test_faults_are_named(read, content, layout, message):
    with pytest.raises(InputError, match=message):
        read(content, **layout)


def test_a_layout_survives_json():
    layout = Layout(choices=("a", "b"), index_base=1, header=False)
    assert Layout(**json.loads(json.dumps(asdict(layout)))) == layout


def test_a_typed_question_may_reach_the_limits():
    assert make_question(" Why? ", ["x ", "None"], 1) == Question("typed", "Why?", ("x", "None"), 1)
    longest = make_question("q" * limits.MAX_QUESTION_CHARACTERS, ["c" * limits.MAX_CHOICE_CHARACTERS] * 26)
    assert len(longest.choices) == limits.MAX_CHOICES


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((" ", ["x", "y"]), "empty"),
        (("Why?", ["x"]), "2 to 26 choices"),
        (("Why?", ["x"] * 27), "2 to 26 choices"),
        (("Why?", "xy"), "list of texts"),
        (("Why?", ["x", "y"], 2), "from 0 to 1"),
        (("Why\udc80?", ["x", "y"]), "broken character"),
        (("q" * (limits.MAX_QUESTION_CHARACTERS + 1), ["x", "y"]), "question has 20,001 characters"),
        (("Why?", ["x", "y" * (limits.MAX_CHOICE_CHARACTERS + 1)]), "Choice 2 has 5,001 characters"),
    ],
)
def test_a_bad_typed_question_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        make_question(*arguments)


@seeded
@given(
    st.lists(st.integers(0, 9), min_size=2).filter(lambda ns: len(set(ns)) > 1),
    st.floats(0.01, 0.99),
    st.integers(0, 99),
)
def test_holding_out_keeps_everything_and_never_splits_repeats(numbers, share, seed):
    asked = [
        Question(str(i), f"Is  {n}" if i % 2 else f"is {n}", ("x", "y") if i % 3 else ("y", "x"))
        for i, n in enumerate(numbers)
    ]
    train, dev = hold_out(QuestionSet("mine", tuple(asked), "starter"), share, seed)
    assert train.questions and dev.questions and dev.graph == "starter"
    assert sorted(train.questions + dev.questions, key=lambda q: int(q.id)) == asked
    assert {q.text[-1] for q in train.questions}.isdisjoint(q.text[-1] for q in dev.questions)


def test_holding_out_follows_the_share_and_the_seed():
    many = QuestionSet("mine", tuple(Question(str(i), f"q{i}", ("x", "y")) for i in range(100)))
    assert [len(part.questions) for part in hold_out(many)] == [85, 15]
    assert hold_out(many) == hold_out(many) != hold_out(many, seed=1)
    with pytest.raises(InputError, match="two different questions"):
        hold_out(QuestionSet("mine", many.questions[:1]))
