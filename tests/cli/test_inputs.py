import pytest


def test_questions_follow_the_layout_options(run, quiz):
    lines = run("questions", *quiz).lines
    assert lines[0] == {"id": "1", "question": "What does a bee make?", "choices": ["honey", "milk"], "answer": 0}
    assert [line["answer"] for line in lines] == [0, 1, 1, 0]


@pytest.mark.parametrize("base", [0, 1])
def test_the_other_layout_options_reach_the_reader(run, tmp_path, base):
    (tmp_path / "rows.csv").write_text("k7,It rains.,What helps?,sun,umbrella,kite,1\n")
    options = ["--no-header", "--id-column", 1, "--context-column", 2, "--question-column", 3, "--answer-column", 7]
    options += ["--choice-column", 4, "--choice-column", 5, "--choice-column", 6, "--index-base", base]
    (line,) = run("questions", tmp_path / "rows.csv", *options).lines
    assert (line["id"], line["choices"][line["answer"]]) == ("k7", ["umbrella", "sun"][base])
    assert line["question"].split() == ["It", "rains.", "What", "helps?"]


def test_graph_says_what_it_kept_and_dropped(run, farm):
    about = run("graph", farm).json
    assert (about["graph"], about["nodes"], about["triples"]) == ("farm.csv", 6, 5)
    assert about["relations"] == {"AtLocation": 2, "fears": 1, "makes": 2}
    assert sum(about["dropped"].values()) == 1
