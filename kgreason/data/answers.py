"""What a file's answers point at: labels, letters, the choices' text, or numbers that count from 0 or from 1.

A reading is trusted when it fits every row. When two fit and disagree, the user is asked.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from string import ascii_lowercase

from kgreason.data.tables import quoted
from kgreason.errors import InputError

_MARK = re.compile(r"(?:(?:choice|option|answer|ending|sol)[ _]?)?\(?([a-z]|\d\d?)(?:\.0+)?[.):]?")
_LETTER_BEFORE_TEXT = re.compile(r"^\(?[A-Za-z][.):]\s+")


@dataclass(frozen=True, slots=True)
class Answer:
    """An answer as written, at the place `where`. `labels` are those that the file gives to the choices, if any."""

    where: str
    text: str
    choices: Sequence[str]
    labels: Sequence[str] = ()

    @property
    def mark(self) -> str:
        """The letter or number in `B`, `(b)`, `Option 2` or `2.0`; else empty."""
        match = _MARK.fullmatch(self.text.casefold())
        return match[1] if match else ""

    @property
    def is_absent(self) -> bool:
        # Hugging Face writes -1 for the hidden answers of a test set.
        return not self.text or (self.text in ("-1", "-1.0") and self.text not in self.choices)

    @property
    def is_readable(self) -> bool:
        return any(read(self) is not None for read in _READINGS.values())


def _by_label(answer: Answer) -> int | None:
    wanted = (answer.text.casefold(), answer.mark or None)
    found = [index for index, label in enumerate(answer.labels) if label.casefold() in wanted]
    return found[0] if len(found) == 1 else None


def _by_letter(answer: Answer) -> int | None:
    if answer.labels and all(len(label) == 1 and label.isalpha() for label in answer.labels):
        return None  # The file's own letters, which need not be in order, are the ones meant.
    index = ascii_lowercase.find(answer.mark) if answer.mark else -1
    return index if 0 <= index < len(answer.choices) else None


def _by_text(answer: Answer) -> int | None:
    # In "B. honey", the text is what counts.
    for text in (answer.text, _LETTER_BEFORE_TEXT.sub("", answer.text)):
        alike = {choice for choice in answer.choices if choice.casefold() == text.casefold()}
        if (meant := alike.pop() if len(alike) == 1 else text) in answer.choices:
            return answer.choices.index(meant)
    return None


def _by_number(answer: Answer, base: int) -> int | None:
    index = int(answer.mark) - base if answer.mark.isdecimal() else -1
    return index if 0 <= index < len(answer.choices) else None


_LABEL, _LETTER, _TEXT = "a choice's label", "a letter", "a choice's text"
_FROM = ("a number counted from 0", "a number counted from 1")
_READINGS: dict[str, Callable[[Answer], int | None]] = {
    _LABEL: _by_label,
    _LETTER: _by_letter,
    _TEXT: _by_text,
    _FROM[0]: lambda answer: _by_number(answer, 0),
    _FROM[1]: lambda answer: _by_number(answer, 1),
}


def resolve_answers(
    answers: Sequence[Answer], *, index_base: int | None, are_keys: bool, columns_from_zero: bool
) -> list[int | None]:
    """The index of the choice that each answer means, or None where it is absent.

    `are_keys` says that the column's name (`answerKey`) promises keys and not text; `columns_from_zero` that the
    choices are in columns numbered from 0. Columns numbered from 1 prove nothing: PIQA's `sol1` is answer 0.
    """

    def fitting(group: Sequence[Answer]) -> dict[str, list[int | None]]:
        names = list(_READINGS)
        if index_base is not None:
            numeric = all(answer.mark.isdecimal() for answer in group)
            names = [_FROM[index_base]] if numeric else [_LABEL, _LETTER, _TEXT]
        readings = {name: [_READINGS[name](answer) for answer in group] for name in names}
        fits = {name: indices for name, indices in readings.items() if None not in indices}
        outranked = {
            _TEXT: are_keys and len(fits) > 1,
            _FROM[0]: _LABEL in fits,
            _FROM[1]: _LABEL in fits or (columns_from_zero and _FROM[0] in fits),
        }
        return {name: indices for name, indices in fits.items() if not outranked.get(name)}

    def resolve(group: Sequence[Answer]) -> list[int | None]:
        if fits := fitting(group):
            return _agreed(group, fits)
        # People mix letters, text and numbers. Then each word stands alone, but the numbers share one base.
        for answer in group:
            if not fitting([answer]):
                raise _no_such_choice(answer, index_base)
        numbers = [answer for answer in group if answer.mark.isdecimal()]
        if not (fits := fitting(numbers)):
            raise _mixed_numbers(numbers)
        numbered = iter(_agreed(numbers, fits))
        return [next(numbered) if answer.mark.isdecimal() else resolve([answer])[0] for answer in group]

    resolved = iter(resolve([answer for answer in answers if not answer.is_absent]))
    return [None if answer.is_absent else next(resolved) for answer in answers]


def _agreed(group: Sequence[Answer], fits: dict[str, list[int | None]]) -> list[int | None]:
    for row, answer in enumerate(group):
        meanings = {indices[row]: name for name, indices in fits.items()}
        if len(meanings) > 1:
            options = " or ".join(
                f"{name} ({quoted([answer.choices[index or 0]])})" for index, name in meanings.items()
            )
            fix = "Pass --index-base 0 or --index-base 1, or write the answers as letters."
            if not answer.mark.isdecimal():
                fix = "Write the answers as numbers and pass --index-base, or call the column answer_key."
            raise InputError(
                f"{answer.where}: the answer {quoted([answer.text])} is ambiguous, and no other row settles it. "
                f"It could be {options}. {fix}"
            )
    return next(iter(fits.values()))


def _no_such_choice(answer: Answer, index_base: int | None) -> InputError:
    number = "number" if index_base is None else f"number counted from {index_base} (--index-base)"
    return InputError(
        f"{answer.where}: the answer {quoted([answer.text])} is not the letter, label, text or {number} of one of "
        f"the {len(answer.choices)} choices {quoted(answer.choices, 5)}. Correct it, or name the right column "
        "with --answer-column."
    )


def _mixed_numbers(numbers: Sequence[Answer]) -> InputError:
    first, second = (next(answer for answer in numbers if _by_number(answer, base) is None) for base in (0, 1))
    return InputError(
        f"The answers do not count the same way: {first.text!r} ({first.where}) cannot count from 0, and "
        f"{second.text!r} ({second.where}) cannot count from 1. Correct the wrong one, or write the answers as letters."
    )
