"""Questions from a table's rows, or from what somebody typed."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from kgreason import limits
from kgreason.data.answers import Answer, resolve_answers
from kgreason.data.choices import unpack_choices
from kgreason.data.formats import Row
from kgreason.data.layout import Columns, Layout, find_columns
from kgreason.data.question import Question
from kgreason.data.tables import Table, cell_text, find_column, quoted
from kgreason.errors import InputError


def make_question(text: str, choices: Sequence[str], answer: int | None = None, id: str = "typed") -> Question:
    """A question that is complete and within the limits. `answer` counts from 0."""
    if isinstance(choices, str):
        raise InputError("The choices must be a list of texts, not one text.")
    text, choices = cell_text(text), tuple(map(cell_text, choices))
    if not text:
        raise InputError("The question is empty.")
    limits.check_limit("The question", len(text), limits.MAX_QUESTION_CHARACTERS, "characters", "Shorten it.")
    if not limits.MIN_CHOICES <= len(choices) <= limits.MAX_CHOICES:
        raise InputError(
            f"A question needs {limits.MIN_CHOICES} to {limits.MAX_CHOICES} choices, and this has {len(choices)}."
        )
    for number, choice in enumerate(choices, 1):
        if not choice:
            raise InputError(f"Choice {number} is empty. Fill it in, or move the later choices up.")
        limits.check_limit(f"Choice {number}", len(choice), limits.MAX_CHOICE_CHARACTERS, "characters", "Shorten it.")
    if answer is not None and answer not in range(len(choices)):
        raise InputError(f"The answer must be a choice's index, from 0 to {len(choices) - 1}, not {answer!r}.")
    try:
        "".join((id, text, *choices)).encode()
    except UnicodeEncodeError as error:
        raise InputError("The question has a broken character, which is not valid Unicode. Retype it.") from error
    return Question(id, text, choices, answer)


def parse_questions(table: Table, layout: Layout) -> tuple[Question, ...]:
    """Every row as a question. Without ids they are numbered from 1."""
    table = _flattened(table)
    columns = find_columns(table, layout)
    questions, answers = [], []
    rows_by_id: dict[str, int] = {}
    for index, row in enumerate(table.rows):
        try:
            question, labels, answer = _parse_row(row, columns, str(index + 1))
            if rows_by_id.setdefault(question.id, index) != index:
                raise InputError(
                    f"row {table.numbers[rows_by_id[question.id]]} also has the id {quoted([question.id])}. "
                    "Make the ids unique, remove their column, or name another with --id-column."
                )
        except InputError as error:
            reason = str(error)
            raise InputError(f"{table.where(index)}: {reason[0].lower()}{reason[1:]}") from None
        questions.append(question)
        answers.append(Answer(table.where(index), answer, question.choices, labels))
    indices = resolve_answers(
        answers,
        index_base=layout.index_base,
        are_keys=columns.answers_are_keys,
        columns_from_zero=columns.choices_from_zero,
    )
    return tuple(replace(question, answer=index) for question, index in zip(questions, indices, strict=True))


def _flattened(table: Table) -> Table:
    """Turn a nested `question` object into the columns `question.stem`, `question.choices` and so on."""
    position = find_column(table, ["question"])
    if table.names is None or position is None or not any(isinstance(cell, dict) for cell in table.cells(position)):
        return table
    nested = [cell if isinstance(cell, dict) else {"stem": cell} for cell in table.cells(position)]
    keys = list(dict.fromkeys(key for fields in nested for key in fields)) or ["stem"]
    others = [column for column in range(len(table.names)) if column != position]
    names = [table.names[column] for column in others] + [f"question.{key}" for key in keys]
    columns = [*map(table.cells, others), *([fields.get(key) for fields in nested] for key in keys)]
    return replace(table, names=names, rows=list(zip(*columns, strict=True)))


def _parse_row(row: Row, columns: Columns, default_id: str) -> tuple[Question, Sequence[str], str]:
    """The question, its choices' labels, and its answer as written."""

    def cell(position: int | None) -> Any:
        return row[position] if position is not None and position < len(row) else None

    answer = cell_text(cell(columns.answer))
    labels: Sequence[str]
    if len(columns.choices) == 1:
        choices, labels = unpack_choices(cell(columns.choices[0]))
    else:
        choices, labels = [cell_text(cell(position)) for position in columns.choices], columns.labels
    _drop_padding(choices)
    if columns.answer_is_last:
        answer = choices.pop()
        _drop_padding(choices)
    text, context = cell_text(cell(columns.question)), cell_text(cell(columns.context))
    question = make_question(text and f"{context} {text}", choices, id=cell_text(cell(columns.id)) or default_id)
    return question, labels[: len(choices)], answer


def _drop_padding(choices: list[str]) -> None:
    while choices and not choices[-1]:
        choices.pop()
