"""A model together with everything that turns questions into its inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np

from kgreason.data.question import Question
from kgreason.devices import default_device
from kgreason.graph.relations import align_relations
from kgreason.graph.retrieval import needs_encoder, prepare_subgraphs, retrieve
from kgreason.graph.sources import open_graph
from kgreason.graph.store import KnowledgeGraph
from kgreason.graph.subgraphs import Subgraphs, no_subgraphs
from kgreason.models.backbone import backbone_class
from kgreason.models.reasoner import Reasoner, runs_encoder
from kgreason.progress import note
from kgreason.runs.settings import RunSettings, Sizes
from kgreason.runs.store import Checkpoint, open_checkpoint
from kgreason.runs.weights import Weights
from kgreason.text.cached import CachedEncoder, TextRows
from kgreason.text.entries import Lookup, dictionary_fingerprint
from kgreason.text.pretrained import check_unchanged, is_downloaded
from kgreason.text.sentences import SentenceEncoder
from kgreason.text.trained import load_trained
from kgreason.training.inputs import Inputs

# Fewer questions than this are retrieved again, which is quicker than a cache entry and leaves nothing behind.
_CACHE_FROM = 32


@dataclass(frozen=True)
class Predictor:
    settings: RunSettings
    sizes: Sizes
    graph: KnowledgeGraph
    """With the model's relations, in its order."""
    adapters: Mapping[str, Weights] = field(default_factory=dict)
    weights: Weights | None = None

    @cached_property
    def reasoner(self) -> Reasoner:
        reasoner = Reasoner(self.settings, self.sizes, self.adapters.get("text"))
        if self.weights is not None:
            load_trained(reasoner, self.weights)
        return reasoner.to(default_device()).eval()

    @cached_property
    def text(self) -> CachedEncoder:
        per_layer = self.settings.dictionary.injection == "layerwise"
        return CachedEncoder(self.settings.encoder, self.adapters.get("text"), per_layer)

    @cached_property
    def dictionary(self) -> Lookup | None:
        settings = self.settings.dictionary
        return None if settings.injection == "none" else Lookup(settings, self.adapters.get("dictionary"))

    def prepare(self, questions: Sequence[Question], text: TextRows | None = None) -> Inputs:
        """`text` takes the place of this model's own vectors."""
        encoder = self.reasoner.encoder
        return Inputs(
            choices=np.array([len(question.choices) for question in questions]),
            subgraphs=self._subgraphs(questions),
            text=encoder.packer.tokenize(questions) if encoder else text or self.text.encode(questions),
            entries=self.dictionary.entries(questions) if self.dictionary else None,
        )

    def downloads(self, questions: Sequence[Question]) -> list[str]:
        """The encoders that preparing these questions would download first."""
        settings, names = self.settings, []
        if runs_encoder(settings) or not self.text.knows(questions):
            names.append(settings.encoder.name)
        if backbone_class(settings.backbone).reads_graph and needs_encoder(self.graph, questions, settings.retrieval):
            names += filter(None, [settings.retrieval.concept_encoder, settings.retrieval.relevance_lm])
        if self.dictionary and not self.dictionary.knows(questions):
            names += filter(None, [settings.dictionary.encoder, settings.dictionary.sense_encoder])
        return [name for name in dict.fromkeys(names) if not is_downloaded(name)]

    def load_encoders(self) -> None:
        """Do now what the first new text would wait for, unless that needs a download."""
        if all(map(is_downloaded, self.settings.encoders)):
            SentenceEncoder(self.settings.retrieval.concept_encoder).load()
            _ = self.reasoner.encoder or self.text.encoder

    def _subgraphs(self, questions: Sequence[Question]) -> Subgraphs:
        if not backbone_class(self.settings.backbone).reads_graph:
            return no_subgraphs(sum(len(q.choices) for q in questions), self.graph.relations, self.sizes.concept)
        get = prepare_subgraphs if len(questions) >= _CACHE_FROM else retrieve
        return get(self.graph, questions, self.settings.retrieval)


def load_predictor(
    checkpoint: Checkpoint | str | Path,
    graph: str | Path | None = None,
    relations: Mapping[str, str | None] | None = None,
) -> Predictor:
    """On `graph`, by default the checkpoint's own. `relations` renames that graph's relations, or drops them."""
    if not isinstance(checkpoint, Checkpoint):
        checkpoint = open_checkpoint(checkpoint)
    record, weights = checkpoint.record, checkpoint.weights()
    adapters = checkpoint.adapters()
    check_unchanged(record.encoders, checkpoint.name)
    if record.dictionary and record.dictionary != dictionary_fingerprint(looked_up := record.settings.dictionary):
        note(f"{checkpoint.name} was trained with another version of {looked_up.source}, so its answers may differ.")
    aligned = align_relations(open_graph(graph or record.graph.source), record.graph.relations, relations or {})
    return Predictor(record.settings, record.sizes, aligned, adapters, weights)
