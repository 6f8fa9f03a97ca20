"""A multiple-choice question, and a named set of them."""

from dataclasses import dataclass
from functools import cached_property

from kgreason.storage import fingerprint


@dataclass(frozen=True, slots=True)
class Question:
    """`text` starts with the context passage, if the file had one. `answer` indexes `choices`."""

    id: str
    text: str
    choices: tuple[str, ...]
    answer: int | None = None


@dataclass(frozen=True)
class QuestionSet:
    """Questions with unique ids. `graph` names the graph that a named benchmark comes with."""

    name: str
    questions: tuple[Question, ...]
    graph: str | None = None

    @cached_property
    def fingerprint(self) -> str:
        return fingerprint([(q.id, q.text, q.choices, q.answer) for q in self.questions])
