"""Question sets, from a file or by name."""

import random
from dataclasses import replace
from pathlib import Path

from kgreason.data.downloads import fetch, locate
from kgreason.data.formats import open_zip, parse_json, reading
from kgreason.data.layout import Layout
from kgreason.data.named_sets import MEDQA_PARTIAL, NAMED_SETS, files_needed, medqa_source, split_name
from kgreason.data.question import Question, QuestionSet
from kgreason.data.question_files import make_question, parse_questions
from kgreason.data.tables import find_table, read_table
from kgreason.errors import InputError
from kgreason.storage import STARTER

__all__ = ["NAMED_SETS", "Layout", "files_needed", "hold_out", "load_questions", "make_question"]

_RECOGNISED = Layout()


def load_questions(source: str | Path, layout: Layout = _RECOGNISED) -> QuestionSet:
    """The questions of a name with a split, such as `csqa:dev`, or of a file, which `layout` may describe."""
    if named := split_name(str(source)):
        return _named_set(*named)
    path = Path(source).expanduser()
    if not path.exists():
        names = ", ".join(f"{key}:{'|'.join(known.splits)}" for key, known in NAMED_SETS.items())
        raise InputError(f"There is no file {path}, and it is not one of the named question sets: {names}.")
    return QuestionSet(path.name, _read(path, layout))


def hold_out(question_set: QuestionSet, share: float = 0.15, seed: int = 0) -> tuple[QuestionSet, QuestionSet]:
    """Split into training and dev sets, in the original order. Repeats of a question stay on one side."""
    if not 0 < share < 1:
        raise InputError(f"The share of questions to hold out must be between 0 and 1, not {share}.")
    repeats: dict[tuple[str, ...], list[str]] = {}
    for question in question_set.questions:
        text, *choices = (" ".join(part.casefold().split()) for part in (question.text, *question.choices))
        repeats.setdefault((text, *sorted(choices)), []).append(question.id)
    if len(repeats) < 2:
        raise InputError(f"{question_set.name} needs at least two different questions, so that one can be held out.")
    groups = [repeats[key] for key in sorted(repeats)]
    random.Random(seed).shuffle(groups)
    held = set(groups[0])
    for group in groups[1:-1]:
        if len(held) < round(share * len(question_set.questions)):
            held.update(group)

    def part(label: str, is_held: bool) -> QuestionSet:
        questions = tuple(question for question in question_set.questions if (question.id in held) == is_held)
        return replace(question_set, name=f"{question_set.name} ({label})", questions=questions)

    return part("training part", False), part("held-out part", True)


def _read(path: Path, layout: Layout = _RECOGNISED) -> tuple[Question, ...]:
    return parse_questions(read_table(path, layout.is_header), layout)


def _named_set(key: str, split: str) -> QuestionSet:
    name = f"{key}:{split}"
    paths = [fetch(file) for file in files_needed(name)]
    if key == "starter":
        questions = _read(STARTER / f"{split}.jsonl", Layout(index_base=0))
    elif key == "csqa":
        questions = _read(paths[0]) if split == "dev" else _in_house(paths[0], paths[1], split)
    elif key == "medqa":
        source = medqa_source(split)
        path = locate(source)
        assert path is not None
        # The files have no ids, and plain row numbers would be the same in every split.
        questions = tuple(replace(question, id=f"{split}-{question.id}") for question in _read(path))
        name += " (partial)" * (source == MEDQA_PARTIAL)
    else:
        questions = _open_book(paths[0], split, with_facts=key == "obqa-facts")
    return QuestionSet(name, questions, NAMED_SETS[key].graph)


def _in_house(official_train: Path, train_ids: Path, split: str) -> tuple[Question, ...]:
    """The official test answers are hidden, so the papers cut their test set out of the official training set."""
    with reading(train_ids):
        ids = set(train_ids.read_text(encoding="utf-8-sig").split())
    questions = _read(official_train)
    if not ids or not ids < {question.id for question in questions}:
        raise InputError(f"{train_ids} and {official_train} do not match. Delete both to download them again.")
    return tuple(question for question in questions if (question.id in ids) == (split == "train"))


def _open_book(path: Path, split: str, with_facts: bool) -> tuple[Question, ...]:
    member = f"Additional/{split}_complete.jsonl" if with_facts else f"Main/{split}.jsonl"
    with reading(path), open_zip(path) as archive:
        sheet = parse_json(archive.read(f"OpenBookQA-V1-Sep2018/Data/{member}"), member)
    layout = Layout(context="fact1" if with_facts else None)
    return parse_questions(find_table(sheet, member, layout.is_header), layout)
