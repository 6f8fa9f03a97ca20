"""What `kgreason.load` returns. Torch is imported only when a result is not on disk already."""

import gzip
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import TypeAdapter

from kgreason.data.question import Question, QuestionSet
from kgreason.data.questions import load_questions, make_question
from kgreason.errors import InputError
from kgreason.explain.edits import NO_EDITS, Edits, Triple
from kgreason.explain.explanation import FORMAT, Explanation, Flip
from kgreason.explain.measures import Curve, Faithfulness, RationaleMatch
from kgreason.explain.results import VERSION, Stored
from kgreason.graph.retrieval import retrieval_version
from kgreason.graph.sources import graph_fingerprint
from kgreason.progress import note
from kgreason.runs.store import Checkpoint
from kgreason.runs.summary import Origin, Summary, read_summary, write_summary
from kgreason.storage import fingerprint
from kgreason.text.entries import dictionary_fingerprint
from kgreason.text.pretrained import identity, is_downloaded
from kgreason.text.sentences import SentenceEncoder

if TYPE_CHECKING:
    from kgreason.explain.scene import Scene
    from kgreason.training.evaluation import Prediction
    from kgreason.training.predictor import Predictor

Questions = str | Path | QuestionSet | Iterable[Question]
Triples = Iterable[Sequence[str]]
T = TypeVar("T")
FAITHFULNESS_QUESTIONS = 50
_SCENES = 16


class Model:
    """A checkpoint on a graph. It remembers no edit, so any number of threads and people may share one."""

    def __init__(
        self, checkpoint: Checkpoint, graph: str | Path | None = None, relations: Mapping[str, str | None] | None = None
    ) -> None:
        self.checkpoint, self._graph, self._mapping = checkpoint, graph, dict(relations or {})
        self._source = graph or checkpoint.record.graph.source
        self._lock, self._predictor = threading.Lock(), list["Predictor"]()
        self._scene = lru_cache(_SCENES)(self._prepare)
        self._on = lru_cache(2)(lambda other: Model(checkpoint, other, relations))

    def __repr__(self) -> str:
        return f"<{self.checkpoint.name} on {self._source}>"

    @property
    def relations(self) -> tuple[str, ...]:
        return self.checkpoint.record.graph.relations

    @property
    def predictor(self) -> "Predictor":
        from kgreason.training.predictor import load_predictor

        with self._lock:
            if not self._predictor:
                predictor = load_predictor(self.checkpoint, self._source, self._mapping)
                predictor.reasoner.requires_grad_(False)
                self._predictor.append(predictor)
        return self._predictor[0]

    def predict(self, questions: Questions) -> list["Prediction"]:
        """For a name such as `csqa:dev`, a file, or questions."""
        from kgreason.training.evaluation import predict

        model, loaded = self.with_questions(questions)
        return list(predict(model.predictor, loaded.questions))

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
        stored = None if edits else self.explanation_file(asked)
        explanation = stored and stored.get()
        is_new = explanation is None or (effects and explanation.toggles is None)
        explanation = explanation or self._build(asked, edits)
        if effects and explanation.toggles is None:
            explanation = self._measure(explanation, ())
        if stored and is_new:
            stored.put(explanation)
        return replace(explanation, origin=self._named(explanation.origin), id=asked.id, answer=asked.answer)

    def with_effects(self, explanation: Explanation, triples: Triples = ()) -> Explanation:
        """The explanation with exact effects for the shortlist, and for `triples`."""
        asked_for = NO_EDITS.dropping(*triples).drop
        if explanation.toggles is None:
            self._check(explanation)
            measured = self._measure(explanation, ())
            explanation = measured if measured.edits else self.explanation_file(measured.asked).put(measured)
        return self._measure(self._check(explanation), asked_for) if asked_for else explanation

    def smallest_change(self, explanation: Explanation) -> Flip:
        """A small set of edges whose removal flips the answer, verified by running the model, if one is found."""
        from kgreason.explain.effects import smallest_change

        return smallest_change(self._scene_of(self._check(explanation)), explanation)

    def warm_up(self, question: Question | None = None) -> None:
        """Load the model, and run it on `question` if that needs no download, so that the first edit is quick."""
        if self.predictor and question is not None and not self.downloads(question):
            self._measure(self._build(question, NO_EDITS), ())

    def downloads(self, question: Question, edits: Edits = NO_EDITS) -> list[str]:
        """The encoders that running the model on this question, with these edits, would download first."""
        names, retrieval = self.predictor.downloads([question]), self.checkpoint.record.settings.retrieval
        if edits.add and not names and not is_downloaded(retrieval.concept_encoder):
            scene = self._scene(question.text, question.choices, ())
            concepts = [scene.spelling(name) for fact in edits.add for name in (fact.head, fact.tail)]
            names += [retrieval.concept_encoder] * bool(
                SentenceEncoder(retrieval.concept_encoder).cache.missing(concepts)
            )
        return names

    def summary(self, questions: Questions) -> Summary:
        """Every question's result under the model's own gates and the controls', with statistics of the selection."""
        model, loaded = self.with_questions(questions)

        def compute() -> Summary:
            from kgreason.explain.summarize import summarize

            return summarize(model.predictor, loaded, model._origin)

        return self._relabelled(model.summary_file(loaded).get_or(compute), loaded)

    def stored_summary(self, questions: Questions) -> Summary | None:
        model, loaded = self.with_questions(questions)
        summary = model.summary_file(loaded).get()
        return summary and self._relabelled(summary, loaded)

    def curve(self, questions: Questions) -> Curve:
        """Accuracy against the share of edges kept."""
        model, loaded = self.with_questions(questions)

        def compute() -> Curve:
            from kgreason.explain.curve import share_curve

            return share_curve(model.predictor, loaded)

        return model._json(Curve, loaded).get_or(compute)

    def stored_curve(self, questions: Questions) -> Curve | None:
        model, loaded = self.with_questions(questions)
        return model._json(Curve, loaded).get()

    def faithfulness(self, questions: Questions, limit: int = FAITHFULNESS_QUESTIONS) -> Faithfulness:
        """Of each way of ranking edges, on the first `limit` questions that have a kept edge."""
        model, loaded = self.with_questions(questions)

        def compute() -> Faithfulness:
            from kgreason.explain.faithfulness import faithfulness

            return faithfulness(model.predictor, loaded, limit)

        return model._json(Faithfulness, loaded, limit).get_or(compute)

    def stored_faithfulness(self, questions: Questions, limit: int = FAITHFULNESS_QUESTIONS) -> Faithfulness | None:
        model, loaded = self.with_questions(questions)
        return model._json(Faithfulness, loaded, limit).get()

    def rationale_match(self, questions: Questions, rationales: Mapping[str, str] | None = None) -> RationaleMatch:
        """Whether kept edges touch the concepts of people's rationales, which are by question id: ECQA's by default."""
        from kgreason.data.ecqa import load_rationales
        from kgreason.explain.agreement import rationale_match

        model, loaded = self.with_questions(questions)
        return rationale_match(model.predictor, loaded, load_rationales() if rationales is None else rationales)

    @cached_property
    def _key(self) -> str:
        """All content that a result depends on, apart from the questions. It holds no path."""
        settings = self.checkpoint.record.settings
        dictionary = settings.dictionary.injection != "none" and dictionary_fingerprint(settings.dictionary)
        encoders = [identity(settings.encoder.name), identity(settings.retrieval.concept_encoder)]
        graph = graph_fingerprint(self._source), self._mapping, retrieval_version()
        return fingerprint(VERSION, FORMAT, self.checkpoint.fingerprint, graph, dictionary, encoders)

    @cached_property
    def _origin(self) -> Origin:
        settings, graph = self.checkpoint.record.settings, self.predictor.graph
        return Origin(
            checkpoint=self.checkpoint.name,
            checkpoint_fingerprint=self.checkpoint.fingerprint,
            model=settings.model,
            selects=settings.selects,
            encoder=settings.encoder.name,
            seed=settings.seed,
            graph=graph.name,
            graph_fingerprint=graph_fingerprint(self._source),
            graph_credit=graph.credit,
        )

    def _named(self, origin: Origin) -> Origin:
        """The same content may have been stored under another name."""
        return replace(origin, checkpoint=self.checkpoint.name)

    def _relabelled(self, summary: Summary, questions: QuestionSet) -> Summary:
        return Summary(
            self._named(summary.origin), replace(summary.totals, questions_name=questions.name), summary.table
        )

    def with_questions(self, questions: Questions) -> tuple["Model", QuestionSet]:
        """The questions, and the model on their own graph if they have one and the user named none."""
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

    def summary_file(self, questions: QuestionSet) -> Stored[Summary]:
        return Stored(f"summary-{fingerprint(self._key, questions.fingerprint)}.parquet", read_summary, write_summary)

    def _json(self, kind: Callable[..., T], questions: QuestionSet, *settings: object) -> Stored[T]:
        name = f"{kind.__name__.lower()}-{fingerprint(self._key, questions.fingerprint, settings)}.json"
        adapter: TypeAdapter[T] = TypeAdapter(kind)
        return Stored(
            name,
            lambda path: adapter.validate_json(path.read_bytes()),
            lambda value, path: path.write_bytes(adapter.dump_json(value)),
        )

    def explanation_file(self, question: Question) -> Stored[Explanation]:
        return Stored(
            f"explanation-{fingerprint(self._key, question.text, question.choices)}.json.gz",
            lambda path: Explanation.from_json(gzip.decompress(path.read_bytes())),
            lambda value, path: path.write_bytes(gzip.compress(value.to_json().encode(), 1, mtime=0)),
        )

    def _prepare(self, text: str, choices: tuple[str, ...], facts: tuple[Triple, ...]) -> "Scene":
        from kgreason.explain.scene import prepare_scene

        if facts:
            return self._scene(text, choices, ()).with_facts(facts)
        return prepare_scene(self.predictor, Question("typed", text, choices))

    def _scene_of(self, explanation: Explanation) -> "Scene":
        return self._scene(explanation.question, explanation.asked.choices, explanation.edits.add)

    def _build(self, question: Question, edits: Edits) -> Explanation:
        from kgreason.explain.build import build_explanation

        plain = self._scene(question.text, question.choices, ())
        if not plain.hops and replace(edits, all_open=False):
            raise InputError(f"{self.checkpoint.name} reads no edges, so there are none to edit. Use a graph model.")
        scene = self._scene(question.text, question.choices, edits.add)
        return build_explanation(scene, edits, self._origin, plain.references[0])

    def _measure(self, explanation: Explanation, triples: Sequence[Triple]) -> Explanation:
        from kgreason.explain.effects import with_effects

        return with_effects(self._scene_of(explanation), explanation, triples)

    def _check(self, explanation: Explanation) -> Explanation:
        own, other = self._origin, explanation.origin
        if (own.checkpoint_fingerprint, own.graph_fingerprint) != (
            other.checkpoint_fingerprint,
            other.graph_fingerprint,
        ):
            raise InputError(
                f"This explanation came from another checkpoint or graph ({other.checkpoint} on {other.graph}). "
                "Explain the question again."
            )
        return explanation


def _question(question: str | Question, choices: Sequence[str] | None = None) -> Question:
    if isinstance(question, Question) and choices is None:
        return replace(question, choices=tuple(question.choices))
    if not isinstance(question, str) or choices is None:
        raise InputError("Give a question's text and a list of its choices, or a kgreason.data.question.Question.")
    return make_question(question, choices)
