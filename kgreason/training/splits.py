"""The question sets and the graph that a run's settings name."""

from dataclasses import dataclass, fields, replace

from kgreason.data.layout import Layout
from kgreason.data.question import QuestionSet
from kgreason.data.questions import hold_out, load_questions
from kgreason.errors import InputError
from kgreason.graph.sources import open_graph
from kgreason.graph.store import KnowledgeGraph
from kgreason.runs.settings import DataSettings
from kgreason.training.evaluation import answers


@dataclass(frozen=True)
class Splits:
    train: QuestionSet
    dev: QuestionSet
    test: QuestionSet | None
    graph: KnowledgeGraph


def load_splits(settings: DataSettings) -> Splits:
    if unknown := settings.layout.keys() - {field.name for field in fields(Layout)}:
        raise InputError(f"Unknown setting 'data.layout.{min(unknown)}'.")

    def load(source: str) -> QuestionSet:
        questions = load_questions(source, Layout(**settings.layout))  # type: ignore[arg-type]
        if settings.limit and settings.limit < len(questions.questions):
            name = f"{questions.name} (first {settings.limit})"
            questions = replace(questions, name=name, questions=questions.questions[: settings.limit])
        answers(questions)
        return questions

    train = load(settings.train)
    graph = settings.graph or train.graph
    if graph is None:
        raise InputError(f"No graph goes with {train.name}. Give --graph, or set data.graph in the recipe.")
    train, dev = (train, load(settings.dev)) if settings.dev else hold_out(train)
    return Splits(train, dev, load(settings.test) if settings.test else None, open_graph(graph))
