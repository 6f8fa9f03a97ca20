"""The options that several commands share. Each group reaches a command as one argument."""

from collections.abc import Callable
from functools import wraps
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from kgreason.errors import InputError

if TYPE_CHECKING:
    from kgreason.data.question import QuestionSet
    from kgreason.explain.model import Model

Command = Callable[..., None]
LayoutOptions = dict[str, Any]
"""The fields of `Layout` that were given."""

_LAYOUT: dict[str, tuple[str, dict[str, Any]]] = {
    "question": ("--question-column", {"metavar": "COLUMN", "help": "A name, or a number from 1."}),
    "choices": (
        "--choice-column",
        {"metavar": "COLUMN", "multiple": True, "help": "Once if it holds every choice, else once for each."},
    ),
    "answer": ("--answer-column", {"metavar": "COLUMN"}),
    "context": ("--context-column", {"metavar": "COLUMN", "help": "A passage to put before the question."}),
    "id": ("--id-column", {"metavar": "COLUMN"}),
    "index_base": ("--index-base", {"type": int, "metavar": "0|1", "help": "The number of the first choice."}),
    "header": ("--header/--no-header", {"default": None, "help": "Whether the file names its columns."}),
}

questions_option = click.option(
    "--questions", "source", required=True, metavar="QUESTIONS", help="A file, or a name such as starter:dev."
)


def layout_options(command: Command) -> Command:
    """What a question file may not say about itself, as `layout`."""

    @wraps(command)
    def gathered(**given: Any) -> None:
        values = {field: given.pop(f"layout_{field}") for field in _LAYOUT}
        command(layout={field: value for field, value in values.items() if value not in (None, ())}, **given)

    for field, (flag, settings) in reversed(_LAYOUT.items()):
        click.option(flag, f"layout_{field}", **settings)(gathered)
    return gathered


def read_questions(source: str, layout: LayoutOptions) -> "QuestionSet":
    from kgreason.data.questions import Layout, load_questions

    return load_questions(source, Layout(**layout))


class ModelOptions(NamedTuple):
    checkpoint: str
    graph: str | None
    relations: dict[str, str | None]

    def load(self, questions_graph: str | None = None) -> "Model":
        """On the graph that was asked for, else on the named question set's, else on the checkpoint's."""
        from kgreason import load

        return load(self.checkpoint, graph=self.graph or questions_graph, relations=self.relations)


def model_options(command: Command) -> Command:
    """A checkpoint and the graph to run it on, as `chosen`."""

    @click.argument("checkpoint")
    @click.option("--graph", metavar="GRAPH", help="By default a named question set's graph, else the checkpoint's.")
    @click.option("--map-relation", multiple=True, metavar="OLD=NEW", help="Read a relation as one the model knows.")
    @click.option("--drop-relation", multiple=True, metavar="NAME", help="Leave a relation out of the graph.")
    @wraps(command)
    def gathered(
        checkpoint: str, graph: str | None, map_relation: tuple[str, ...], drop_relation: tuple[str, ...], **given: Any
    ) -> None:
        relations: dict[str, str | None] = dict.fromkeys(drop_relation)
        for pair in map_relation:
            old, _, new = (part.strip() for part in pair.rpartition("="))
            if not (old and new):
                raise InputError(f"--map-relation needs OLD=NEW, such as treats=UsedFor, not {pair!r}.")
            if relations.setdefault(old, new) != new:
                raise InputError(f"The relation {old!r} is mapped or dropped more than once. Say it once.")
        command(chosen=ModelOptions(checkpoint, graph, relations), **given)

    return gathered
