"""What `kgreason.load` returns. Torch is imported only when a result is not on disk already."""

import threading
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from kgreason.data.question import Question, QuestionSet
from kgreason.data.questions import load_questions, make_question
from kgreason.errors import InputError
from kgreason.explain.edits import NO_EDITS, Edits
from kgreason.explain.explanation import Explanation, Flip
from kgreason.explain.measures import Curve, Faithfulness, RationaleMatch
from kgreason.explain.results import Results
from kgreason.graph.sources import graph_fingerprint
from kgreason.progress import note
from kgreason.runs.store import Checkpoint
from kgreason.runs.summary import Summary
from kgreason.storage import fingerprint

if TYPE_CHECKING:
    from kgreason.explain.engine import Engine
    from kgreason.training.evaluation import Prediction
    from kgreason.training.predictor import Predictor

Questions = str | Path | QuestionSet | Iterable[Question]
Triples = Iterable[Sequence[str]]
FAITHFULNESS_QUESTIONS = 50
# Two threads that import torch at once can see it half done, so every method gets its engine before it imports more.
_importing = threading.Lock()


class Model:
    """A checkpoint on a graph. It remembers no edit, so any number of threads and people may share one."""

    def __init__(
        self, checkpoint: Checkpoint, graph: str | Path | None = None, relations: Mapping[str, str | None] | None = None
    ) -> None:
        self.checkpoint, self._graph, self._mapping = checkpoint, graph, dict(relations or {})
        self._source = graph or checkpoint.record.graph.source
        self._loading = threading.Lock()
        self._loaded: Engine | None = None
        self._on = lru_cache(2)(lambda other: Model(checkpoint, other, relations))

    def __repr__(self) -> str:
        return f"<{self.checkpoint.name} on {self._source}>"

    @property
    def relations(self) -> tuple[str, ...]:
        return self.checkpoint.record.graph.relations

    @property
    def predictor(self) -> "Predictor":
        return self._engine.predictor

    @cached_property
    def results(self) -> Results:
        return Results(self.checkpoint, self._graph_fingerprint())

    def predict(self, questions: Questions) -> list["Prediction"]:
        """For a name such as `csqa:dev`, a file, or questions."""
        model, loaded = self.with_questions(questions)
        predictor = model.predictor
        from kgreason.training.evaluation import predict

        return list(predict(predictor, loaded.questions))

    def explain(
        self,
        question: str | Question,
        choices: Sequence[str] | None = None,
        *,
        drop: Triples = (),
        restore: Triples = (),
        add: Triples = (),
        edits: Edits = NO_EDITS,
        effects: bool = True,
    ) -> Explanation:
        """`drop`, `restore` and `add` take (head, relation, tail) triples, on top of `edits`.

        With `effects=False` the result comes sooner, and has effects only if they were stored with it.
        """
        asked, edits = _question(question, choices), edits.adding(*add).restoring(*restore).dropping(*drop)
        found = None if edits else self.results.explanation(asked).get()
        explanation = found or self._engine.explain(asked, edits)
        if effects and explanation.toggles is None:
            explanation = self._engine.with_effects(explanation)
        if explanation is not found:
            self._store(explanation)
        # The same content may have been stored under other names.
        origin = replace(explanation.origin, checkpoint=self.checkpoint.name)
        return replace(explanation, origin=origin, id=asked.id, answer=asked.answer)

    def with_effects(self, explanation: Explanation, triples: Triples = ()) -> Explanation:
        """The explanation with exact effects for the shortlist, and for `triples`."""
        if explanation.toggles is None:
            explanation = self._store(self._engine.with_effects(explanation))
        named = NO_EDITS.dropping(*triples).drop
        return self._engine.with_effects(explanation, named) if named else explanation

    def smallest_change(self, explanation: Explanation) -> Flip:
        """A small set of edges whose removal flips the answer, verified by running the model, if one is found."""
        return self._engine.smallest_change(explanation)

    def warm_up(self, question: Question | None = None) -> None:
        """Get ready to edit `question` or, without one, to read new text. Nothing is downloaded."""
        engine = self._engine
        if question is None:
            engine.predictor.load_encoders()
        elif not engine.downloads(question, NO_EDITS):
            engine.with_effects(engine.explain(question, NO_EDITS))

    def downloads(self, question: Question, edits: Edits = NO_EDITS) -> list[str]:
        """The encoders that running the model on this question, with these edits, would download first."""
        return self._engine.downloads(question, edits)

    def summary(self, questions: Questions) -> Summary:
        """Every question's result under the model's own gates and the controls', with statistics of the selection."""
        model, loaded = self.with_questions(questions)
        if found := model.stored_summary(loaded):
            return found
        engine = model._engine
        from kgreason.explain.summarize import summarize

        return model.results.summary(loaded).put(summarize(engine.predictor, loaded, engine.origin))

    def stored_summary(self, questions: Questions) -> Summary | None:
        model, loaded = self.with_questions(questions)
        if (found := model.results.summary(loaded).get()) is None:
            return None
        origin = replace(found.origin, checkpoint=self.checkpoint.name)
        return Summary(origin, replace(found.totals, questions_name=loaded.name), found.table)

    def curve(self, questions: Questions) -> Curve:
        """Accuracy against the share of edges kept."""
        model, loaded = self.with_questions(questions)
        if found := model.stored_curve(loaded):
            return found
        predictor = model.predictor
        from kgreason.explain.curve import share_curve

        return model.results.measure(Curve, loaded).put(share_curve(predictor, loaded))

    def stored_curve(self, questions: Questions) -> Curve | None:
        model, loaded = self.with_questions(questions)
        return model.results.measure(Curve, loaded).get()

    def faithfulness(self, questions: Questions, limit: int = FAITHFULNESS_QUESTIONS) -> Faithfulness:
        """Of each way of ranking edges, on the first `limit` questions that have a kept edge."""
        model, loaded = self.with_questions(questions)
        if found := model.stored_faithfulness(loaded, limit):
            return found
        predictor = model.predictor
        from kgreason.explain.faithfulness import faithfulness

        return model.results.measure(Faithfulness, loaded, limit).put(faithfulness(predictor, loaded, limit))

    def stored_faithfulness(self, questions: Questions, limit: int = FAITHFULNESS_QUESTIONS) -> Faithfulness | None:
        model, loaded = self.with_questions(questions)
        return model.results.measure(Faithfulness, loaded, limit).get()

    def rationale_match(self, questions: Questions, rationales: Mapping[str, str] | None = None) -> RationaleMatch:
        """Whether kept edges touch the concepts of people's rationales, which are by question id: ECQA's by default."""
        from kgreason.data.ecqa import load_rationales

        rationales = load_rationales() if rationales is None else rationales
        model, loaded = self.with_questions(questions)
        predictor = model.predictor
        from kgreason.explain.agreement import rationale_match

        return rationale_match(predictor, loaded, rationales)

    def with_questions(self, questions: Questions) -> tuple["Model", QuestionSet]:
        """The model on the questions' own graph, if they have one and the user named none, and the questions."""
        if isinstance(questions, str | Path):
            questions = load_questions(questions)
        elif not isinstance(questions, QuestionSet):
            questions = QuestionSet("questions", tuple(map(_question, questions)))
        if not questions.questions:
            raise InputError("There are no questions.")
        if self._graph is None and questions.graph not in (None, self._source):
            note(f"{questions.name} comes with the graph {questions.graph}, which is used in place of {self._source}.")
            return self._on(questions.graph), questions
        return self, questions

    @property
    def _engine(self) -> "Engine":
        with self._loading:
            if self._loaded is None:
                with _importing:
                    from kgreason.explain.engine import Engine
                    from kgreason.training.predictor import load_predictor

                predictor = load_predictor(self.checkpoint, self._source, self._mapping)
                # Otherwise results on the new graph would be stored as the old one's.
                if self.results.graph_fingerprint != self._graph_fingerprint():
                    raise InputError(f"The graph {self._source} has changed since it was opened. Load it again.")
                self._loaded = Engine(self.checkpoint, predictor, self.results.graph_fingerprint)
            return self._loaded

    def _graph_fingerprint(self) -> str:
        content = graph_fingerprint(self._source)
        return fingerprint(content, self._mapping) if self._mapping else content

    def _store(self, explanation: Explanation) -> Explanation:
        return explanation if explanation.edits else self.results.explanation(explanation.asked).put(explanation)


def _question(question: str | Question, choices: Sequence[str] | None = None) -> Question:
    if isinstance(question, Question) and choices is None:
        # Only to refuse a malformed one: the text stays as it is, so that spans and stored results match it.
        make_question(question.text, question.choices, question.answer, question.id)
        return replace(question, choices=tuple(question.choices))
    if not isinstance(question, str) or choices is None:
        raise InputError("Give a question's text and a list of its choices, or a kgreason.data.question.Question.")
    return make_question(question, choices)
