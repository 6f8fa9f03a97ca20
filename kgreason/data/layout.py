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
# fmt: off
QUESTION = ("question", "question stem", "question text", "stem", "startphrase", "goal", "ctx", "sentence", "prompt",
            "query", "problem", "input", "text", "questions", "q")
CHOICES = ("choices", "question choices", "options", "answer choices", "answer options", "endings", "candidates")
ANSWER_KEYS = ("answer key", "answer idx", "answer index", "answer letter", "answer label", "correct index")
ANSWER = (*ANSWER_KEYS, "answer", "correct answer", "correct option", "correct choice", "right answer", "correct",
          "gold", "gold label", "label", "target", "solution", "key", "ans")
CONTEXT = ("context", "passage", "article", "paragraph", "premise", "story")
ID = ("id", "question id", "qid", "uid", "example id")
# fmt: on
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
        series = _choice_series(keys)
        if (named and named <= set(keys)) or any(series):  # Any prefix, as in `option1`, `option2`.
            return True
        # Familiar words prove little: "problem", "key", "A" and "B" are also choices, but those follow a question.
        roles = (QUESTION, CHOICES, ANSWER, CONTEXT, ID)
        parts = [not set(map(name_key, names)).isdisjoint(keys) for names in roles] + [bool(series)]
        first = next(cell for cell in cells if cell)
        return sum(parts) > 1 and (not _is_sentence(first) or keys[0] in map(name_key, QUESTION))


@dataclass(frozen=True)
class Columns:
    """Positions in a table's rows, and the header's `labels` for the choices.

    With `answer_is_last`, the answer is the last filled cell among `choices`.
    """

    question: int
    choices: list[int]
    answer: int | None
    context: int | None
    id: int | None
    labels: tuple[str, ...] = ()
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
        free = [p for p in used_positions(table) if p not in (question, *choices, answer, context, identifier)]
        if question is None:
            question = _first_column(table, free, layout.header)
        rest = [position for position in free if position > question]
        if not choices and not rest:
            raise InputError(
                f"{table.source} has no columns of choices after the question. Separate the columns with commas, "
                "semicolons or tabs, or give their numbers with --choice-column."
            )
        answer_is_last = not choices and answer is None and _ends_in_answers(table, rest)
        return Columns(question, choices or rest, answer, context, identifier, answer_is_last=answer_is_last)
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
        labels=tuple(table.names[position] for position in choices),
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


def _first_column(table: Table, free: list[int], header: bool | None) -> int:
    """Without a header the question comes first, unless what is there looks like ids or an unknown header."""
    texts = [str(cell or "").strip() for cell in table.cells(free[0])] if free else []
    if not texts or (header is None and not any(map(_is_sentence, texts))):
        raise InputError(
            f"{table.source} has no header that is recognised, and its first column ({quoted(texts, 3)}) does not "
            "look like questions. Give the columns' names or numbers with --question-column and --choice-column."
        )
    if header is None and texts[0] and not _is_sentence(texts[0]):
        raise InputError(
            f"{table.where(0)} starts with {quoted(texts[:1])}, which could be a header or a question. Pass "
            "--no-header, or name the columns with --question-column, --choice-column and --answer-column."
        )
    return free[0]


def _is_sentence(text: str) -> bool:
    return len(text.split()) > 2 or text.endswith(("?", "？", ".", "。", ":", "="))


def _ends_in_answers(table: Table, positions: list[int]) -> bool:
    """Whether the last cell of each row of a file without a header is its answer, and not one more choice."""
    cells = zip(*map(table.cells, positions), strict=True)
    rows = [[text for cell in row if cell is not None and (text := cell_text(str(cell)))] for row in cells]
    fits = [len(row) > 2 and Answer("", row[-1], row[:-1]).is_readable for row in rows]
    if all(fits):
        doubt = f"{table.source} has numbers as choices, so its last column could be a choice or the answer"
        if not all(text.isdecimal() for row in rows for text in row):
            return True
    elif any(fits):
        doubt = (
            f"{table.where(fits.index(True))} seems to end in its answer, but row "
            f"{table.numbers[fits.index(False)]} does not"
        )
    else:
        doubt = f"{table.source} has a column of letters or lists where single choices are expected"
        if not any(all(re.match(r"[A-Za-z]$|[\[{]", text) for text in column) for column in zip(*rows, strict=False)):
            return False
    raise InputError(
        f"{doubt}, and there is no header to settle it. Correct the file, or give the columns' numbers with "
        "--choice-column and --answer-column."
    )
