import csv
import hashlib
import json
import zipfile

import pytest

from kgreason.data.downloads import locate
from kgreason.data.ecqa import load_rationales
from kgreason.data.named_sets import MEDQA
from kgreason.data.questions import files_needed, load_questions
from kgreason.errors import InputError
from tests.data.writers import write_table


@pytest.fixture
def data(tmp_path, monkeypatch, empty_home):
    """An empty data folder, from which nothing can be downloaded."""
    monkeypatch.setenv("KGREASON_DATA", str(tmp_path))
    monkeypatch.delattr("requests.get")
    for name in ("csqa", "obqa", "medqa", "ecqa"):
        (tmp_path / name).mkdir()
    return tmp_path


def lines(*ids, **fields):
    question = {"stem": "Why?", "choices": [{"label": "A", "text": "x"}, {"label": "B", "text": "y"}]}
    return "\n".join(json.dumps({"id": id, "question": question, "answerKey": "B", **fields}) for id in ids)


def ids(name):
    return [question.id for question in load_questions(name).questions]


def test_the_starter_needs_no_files():
    train, dev = load_questions("starter:train"), load_questions("starter:dev")
    assert (dev.name, dev.graph, files_needed("starter:dev")) == ("starter:dev", "starter", [])
    assert all(question.answer is not None for question in train.questions + dev.questions)
    assert set(ids("starter:train")).isdisjoint(ids("starter:dev"))


def test_the_in_house_test_set_is_the_rest_of_the_official_training_set(data):
    (data / "csqa/train_rand_split.jsonl").write_text(lines("a", "b", "c"))
    (data / "csqa/inhouse_split_qids.txt").write_text("c\na\n")
    assert (ids("csqa:train"), ids("csqa:test")) == (["a", "c"], ["b"])
    (data / "csqa/train_rand_split.jsonl").write_text(lines("a", "b"))
    with pytest.raises(InputError, match="do not match"):
        load_questions("csqa:test")


def test_supporting_facts_are_added_only_under_their_own_name(data):
    with zipfile.ZipFile(data / "obqa/OpenBookQA-V1-Sep2018.zip", "w") as archive:
        archive.writestr("OpenBookQA-V1-Sep2018/Data/Main/dev.jsonl", lines("a"))
        archive.writestr("OpenBookQA-V1-Sep2018/Data/Additional/dev_complete.jsonl", lines("a", fact1="Because."))
    plain, helped = load_questions("obqa:dev"), load_questions("obqa-facts:dev")
    assert (plain.questions[0].text, helped.questions[0].text) == ("Why?", "Because. Why?")
    assert (helped.name, helped.graph) == ("obqa-facts:dev", "conceptnet")


def test_partial_medqa_says_so_and_gives_way_to_the_whole(data):
    assert files_needed("medqa:train") == [MEDQA["train"]]
    header = ["question", "options", "answer_idx", "answer"]
    write_table(data / "medqa/train_partial.jsonl", header, [["Why?", {"A": "x", "B": "y"}, "B", "y"]])
    assert (load_questions("medqa:train").name, files_needed("medqa:train")) == ("medqa:train (partial)", [])
    options = [{"key": "A", "value": "x"}, {"key": "B", "value": "y"}]
    write_table(data / MEDQA["train"].path, header, [["Why?", options, "B", "y"], ["How?", options, "A", "x"]])
    whole = load_questions("medqa:train")
    assert (whole.name, whole.graph, [q.answer for q in whole.questions]) == ("medqa:train", "ddb", [1, 0])


@pytest.mark.parametrize(
    ("name", "message"),
    [("csqa", "csqa:train, csqa:dev"), ("starter:test", "starter:dev"), ("cqsa:dev", "no file.*csqa:train")],
)
def test_a_wrong_name_lists_the_right_ones(name, message):
    with pytest.raises(InputError, match=message):
        load_questions(name)


def test_rationales_are_read_or_their_place_is_named(data):
    with pytest.raises(InputError) as caught:
        load_rationales()
    assert str(data / "ecqa/cqa_data_val.csv") in str(caught.value)
    write_table(data / "ecqa/cqa_data_val.csv", ["", "q_no", "taskA_pos"], [[0, "a", "One.\nTwo."]])
    assert load_rationales() == {"a": "One.\nTwo."}


@pytest.mark.parametrize(
    ("key", "sizes"),
    [("csqa", [8500, 1221, 1241]), ("obqa", [4957, 500, 500]), ("medqa", [None, 1272, 1273])],
)
def test_real_splits_have_their_published_sizes_and_are_disjoint(real_data, key, sizes):
    splits = {split: size for split, size in zip(("train", "dev", "test"), sizes, strict=True) if size}
    found = [ids(f"{key}:{split}") for split in splits]
    assert list(map(len, found)) == list(splits.values())
    assert len(set().union(*found)) == sum(splits.values())
    for file in {file for split in splits for file in files_needed(f"{key}:{split}")}:
        assert hashlib.sha256(locate(file).read_bytes()).hexdigest() == file.sha256


def test_real_parquet_files_equal_the_official_ones(real_data):
    for name, file in [("csqa:dev", "commonsense_qa"), ("obqa:dev", "openbookqa-additional")]:
        assert (
            load_questions(real_data / f"layouts/{file}-validation.parquet").questions == load_questions(name).questions
        )


def keyed(text, labels, choices, key):
    return text, choices, labels.index(key)


REAL_LAYOUTS = {
    "ARC-Challenge-Dev.jsonl": lambda r: keyed(
        r["question"]["stem"], *([c[k] for c in r["question"]["choices"]] for k in ("label", "text")), r["answerKey"]
    ),
    "ai2_arc-easy-validation.jsonl": lambda r: keyed(
        r["question"], r["choices"]["label"], r["choices"]["text"], r["answerKey"]
    ),
    "piqa-validation.jsonl": lambda r: (r["goal"], [r["sol1"], r["sol2"]], r["label"]),
    "mmlu_anatomy_test.csv": lambda r: (r["question"], [r[f"choice{i}"] for i in range(4)], int(r["answer"])),
    "swag_val_head.csv": lambda r: (r["startphrase"], [r[f"ending{i}"] for i in range(4)], int(r["label"])),
}


@pytest.mark.parametrize("name", REAL_LAYOUTS)
def test_real_layouts_equal_a_reader_written_for_each(real_data, name):
    with (path := real_data / "layouts" / name).open(encoding="utf-8") as file:
        records = list(csv.DictReader(file) if path.suffix == ".csv" else map(json.loads, file))
    for question, record in zip(load_questions(path).questions, records, strict=True):
        text, choices, answer = REAL_LAYOUTS[name](record)
        assert [part.split() for part in (question.text, *question.choices)] == [p.split() for p in (text, *choices)]
        assert question.answer == answer
