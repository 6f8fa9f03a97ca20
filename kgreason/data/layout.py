"""Which columns of a question file hold what."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_lowercase

from kgreason.data.answers import Answer
from kgreason.data.tables import Table, cell_text, find_column, name_key, quoted, used_positions
from kgreason.errors import InputError

# Within each list, the earliest name that a file has is the one used.
QUESTION = ("question", "question stem", "question text", "stem", "startphrase", "goal", "ctx", "sentence")
QUESTION += ("prompt", "query", "problem", "input", "text", "questions", "q")  # type: ignore[assignment]
CHOICES = ("choices", "question choices", "options", "answer choices", "answer options", "endings", "candidates")
ANSWER_KEYS = ("answer key", "answer idx", "answer index", "answer letter", "answer label", "correct index")
ANSWER = (*ANSWER_KEYS, "answer", "correct answer", "correct option", "correct choice", "correct", "gold", "label")
ANSWER += ("gold label", "right answer", "target", "solution", "key", "ans")  # type: ignore[assignment]
CONTEXT = ("context", "passage", "article", "paragraph", "premise", "story")
ID = ("id", "question id", "qid", "uid", "example id")
_CHOICE_COLUMN = re.compile(
    r"(choice|option|opt|op|ending|solution|sol|answer|ans|candidate|alternative|)(\d\d?|[a-z])"
)


@dataclass(frozen=True)
class Layout:
    """What a question file does not say about itself. A column is given by its name, or by its number from 1.

    `choices` is one column that holds them all, or one column for each. `index_base` is the number of the first
    choice, 0 or 1. `header` says whether a CSV, TSV or xlsx file names its columns. What is unset is recognised.
    """

    question: str | None = None
    choices: tuple[str, ...] = ()
    answer: str | None = None
    context: str | None = None
    id: str | None = None
    index_base: int | None = None
    header: bool | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "choices", tuple(self.choices or ()))  # JSON gives it back as a list.
        if self.index_base not in (None, 0, 1):
            raise InputError(f"--index-base is the number of the first choice, 0 or 1, not {self.index_base!r}.")

    def is_header(self, cells: list[str]) -> bool:
        """Whether a row of a file names its columns."""
        keys = [name_key(cell) for cell in cells if cell]
        given = [self.question, *self.choices, self.answer, self.context, self.id]
        named = {name_key(column) for column in given if column and not column.isdecimal()}
        if self.header is False or len(keys) < 2:
            return False
        if self.header:
            return not named or bool(named.intersection(keys))
        roles = (QUESTION, CHOICES, ANSWER, CONTEXT, ID)
        known = [not set(map(name_key, names)).isdisjoint(keys) for names in roles]
        # One familiar word proves nothing: "story" and "key" are also choices, and so are "A" and "B".
        has_choices = known[1] or any(prefix or known[0] for prefix in _choice_series(keys))
        return bool(named and named <= set(keys)) or has_choices or (known[0] and any(known[2:]))


@dataclass(frozen=True)
class Columns:
    """Positions in a table's rows. With `answer_is_last`, the answer is the last filled cell among `choices`."""

    question: int
    choices: list[int]
    answer: int | None
    context: int | None
    id: int | None
    answer_is_last: bool = False
    answers_are_keys: bool = False
    choices_from_zero: bool = False


def find_columns(table: Table, layout: Layout) -> Columns:
    """Place each part of a question: as `layout` says, else by the header's names, else by position."""

    def place(given: str | None, option: str, accepted: tuple[str, ...]) -> int | None:
        return find_column(table, accepted) if given is None else _given_column(table, given, option)

    question = place(layout.question, "--question-column", QUESTION)
    choices = [_given_column(table, column, "--choice-column") for column in layout.choices]
    answer = place(layout.answer, "--answer-column", ANSWER)
    context = place(layout.context, "--context-column", CONTEXT)
    identifier = place(layout.id, "--id-column", ID)
    if table.names is None:
        return _by_position(
            table, layout, Columns(-1 if question is None else question, choices, answer, context, identifier)
        )
    if question is None:
        raise _not_found(table, "the question", "--question-column")
    keys = [name_key(name) for name in table.names]
    choices = choices or _choice_columns(table, keys)
    # A column that the user gave one role does not take a second by its name.
    answer, context = (None if position in (question, *choices) else position for position in (answer, context))
    return Columns(
        question,
        choices,
        answer,
        context,
        identifier,
        answers_are_keys=answer is not None and keys[answer] in map(name_key, ANSWER_KEYS),
        choices_from_zero=len(choices) > 1 and re.fullmatch(r"\D*0", keys[choices[0]]) is not None,
    )


def _given_column(table: Table, column: str, option: str) -> int:
    names = table.names or []
    position = names.index(column) if names.count(column) == 1 else find_column(table, [column])
    width = len(names) or max(map(len, table.rows))
    if position is None and column.isdecimal() and 1 <= int(column) <= width:
        position = int(column) - 1
    if position is None:
        has = f"the columns {quoted(names)}" if names else f"no header that names it, and columns 1 to {width}"
        raise InputError(f"{option} {column!r} is not in {table.source}, which has {has}.")
    return position


def _not_found(table: Table, part: str, option: str) -> InputError:
    return InputError(
        f"Cannot tell which column of {table.source} holds {part}: it has {quoted(table.names or [])}. "
        f"Name it with {option}."
    )


def _choice_series(keys: list[str]) -> dict[str, list[int]]:
    """The positions of each run of columns such as `A`, `B`, `C` or `ending0`, `ending1`, by their prefix."""
    groups: defaultdict[str, list[tuple[str, int]]] = defaultdict(list)
    for position, key in enumerate(keys):
        if match := _CHOICE_COLUMN.fullmatch(key):
            groups[match[1]].append((match[2].lstrip("0") or "0", position))
    series = {}
    for prefix, members in groups.items():
        marks = dict(members)
        for order in (ascii_lowercase, map(str, range(0 if "0" in marks else 1, 100))):
            if len(run := list(takewhile(marks.__contains__, order))) > 1:
                series[prefix] = [marks[mark] for mark in run]
    return series


def _choice_columns(table: Table, keys: list[str]) -> list[int]:
    packed = find_column(table, CHOICES)
    series = _choice_series(keys)
    if packed is not None:
        return [packed]
    if len(series) != 1:
        raise _not_found(table, "the choices", "--choice-column, once for each column")
    ((prefix, positions),) = series.items()
    # A repeated name, or one after a gap in the run, would otherwise be a choice that is lost without a word.
    for position, key in enumerate(keys):
        match = _CHOICE_COLUMN.fullmatch(key)
        if match and match[1] == prefix and position not in positions and key not in map(name_key, QUESTION):
            raise _not_found(table, "each choice, as their names skip or repeat", "--choice-column, once for each")
    return positions


def _by_position(table: Table, layout: Layout, given: Columns) -> Columns:
    """Without a header: the question, its choices, and perhaps the answer."""
    taken = (given.question, *given.choices, given.answer, given.context, given.id)
    free = [position for position in used_positions(table) if position not in taken]
    if len(free) + len(given.choices) < (1 if layout.question else 2):
        raise InputError(
            f"{table.source} has too few columns for a question and its choices. "
            "Separate them with commas, semicolons or tabs."
        )
    question = given.question if layout.question else (free or [0]).pop(0)
    texts = [str(cell or "").strip() for cell in table.cells(question)]
    if not layout.question and not any(map(_is_sentence, texts)):
        raise InputError(
            f"{table.source} has no header that is recognised, and its first column ({quoted(texts, 3)}) does not "
            "look like questions. Give the columns' names or numbers with --question-column and --id-column."
        )
    if layout.header is None and not _is_sentence(texts[0]) and (any(map(_is_sentence, texts)) or len(texts) == 1):
        raise InputError(
            f"{table.where(0)} starts with {quoted(texts[:1])}, which could be a header or a question. Pass "
            "--no-header, or name the columns with --question-column, --choice-column and --answer-column."
        )
    choices = given.choices or [position for position in free if position > question]
    answer_is_last = not given.choices and given.answer is None and _ends_in_answers(table, choices)
    if not choices:
        raise InputError(f"{table.source} has no columns after the question. Give their numbers with --choice-column.")
    return Columns(question, choices, given.answer, given.context, given.id, answer_is_last)


def _is_sentence(text: str) -> bool:
    return len(text.split()) > 2 or text.endswith(("?", "？", ".", "。", ":", "="))


def _ends_in_answers(table: Table, positions: list[int]) -> bool:
    rows = [[row[position] for position in positions if position < len(row)] for row in table.rows]
    filled = [
        [text for cell in row if (text := cell_text(str(cell) if isinstance(cell, list | dict) else cell))]
        for row in rows
    ]
    fits = [len(cells) > 2 and Answer("", cells[-1], cells[:-1]).is_readable for cells in filled]
    if any(fits) and not all(fits):
        raise InputError(
            f"{table.where(fits.index(True))} seems to end in its answer, but row {table.numbers[fits.index(False)]} "
            "does not, and there is no header to say. Correct the row, or give the columns' numbers with "
            "--answer-column or --choice-column."
        )
    return all(fits)
