"""The half of a `Model` that runs it: the predictor, and the last few questions that it prepared."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from kgreason.data.question import Question
from kgreason.errors import InputError
from kgreason.explain import effects
from kgreason.explain.build import build_explanation
from kgreason.explain.edits import Edits, Triple
from kgreason.explain.explanation import Explanation, Flip
from kgreason.explain.scene import Scene, prepare_scene
from kgreason.runs.store import Checkpoint
from kgreason.runs.summary import Origin
from kgreason.text.pretrained import is_downloaded
from kgreason.text.sentences import SentenceEncoder
from kgreason.training.predictor import Predictor

_SCENES = 16


class Engine:
    def __init__(self, checkpoint: Checkpoint, predictor: Predictor, graph_fingerprint: str) -> None:
        predictor.reasoner.requires_grad_(False)
        self.predictor, self._scene = predictor, lru_cache(_SCENES)(self._prepare)
        self.origin = Origin(
            checkpoint=checkpoint.name,
            checkpoint_fingerprint=checkpoint.fingerprint,
            model=predictor.settings.model,
            selects=predictor.settings.selects,
            encoder=predictor.settings.encoder.name,
            seed=predictor.settings.seed,
            graph=predictor.graph.name,
            graph_fingerprint=graph_fingerprint,
            graph_credit=predictor.graph.credit,
        )

    def explain(self, question: Question, edits: Edits) -> Explanation:
        """Without effects."""
        plain = self._scene(question.text, question.choices, ())
        if not plain.hops and replace(edits, all_open=False):
            raise InputError(f"{self.origin.checkpoint} reads no edges, so there are none to edit. Use a graph model.")
        scene = self._scene(question.text, question.choices, edits.add)
        return build_explanation(scene, edits, self.origin, plain.references[0])

    def with_effects(self, explanation: Explanation, triples: Sequence[Triple] = ()) -> Explanation:
        return effects.with_effects(self._scene_of(explanation), explanation, triples)

    def smallest_change(self, explanation: Explanation) -> Flip:
        return effects.smallest_change(self._scene_of(explanation), explanation)

    def downloads(self, question: Question, edits: Edits) -> list[str]:
        names, encoder = self.predictor.downloads([question]), self.predictor.settings.retrieval.concept_encoder
        if names or not edits.add or is_downloaded(encoder):
            return names
        scene = self._scene(question.text, question.choices, ())
        concepts = [scene.spelling(name) for fact in edits.add for name in (fact.head, fact.tail)]
        return [encoder] if SentenceEncoder(encoder).cache.missing(concepts) else []

    def _prepare(self, text: str, choices: tuple[str, ...], facts: tuple[Triple, ...]) -> Scene:
        if facts:
            return self._scene(text, choices, ()).with_facts(facts)
        return prepare_scene(self.predictor, Question("typed", text, choices))

    def _scene_of(self, explanation: Explanation) -> Scene:
        own, other = self.origin, explanation.origin
        if (
            own.checkpoint_fingerprint != other.checkpoint_fingerprint
            or own.graph_fingerprint != other.graph_fingerprint
        ):
            raise InputError(
                f"This explanation came from another checkpoint or graph ({other.checkpoint} on {other.graph}). "
                "Explain the question again."
            )
        return self._scene(explanation.question, explanation.asked.choices, explanation.edits.add)
