"""One run, checked and keyed before any slow work starts."""

import inspect
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeGuard

from kgreason.data.dictionary import find_dictionary
from kgreason.errors import InputError
from kgreason.graph.relations import align_relations, find_relation
from kgreason.graph.retrieval import retrieval_version
from kgreason.graph.store import KnowledgeGraph
from kgreason.models.backbone import backbone_class
from kgreason.models.reasoner import build_backbone, runs_encoder
from kgreason.runs.dictionary import DictionarySettings
from kgreason.runs.recipe import Recipe, Run
from kgreason.runs.settings import EncoderSettings, RunSettings, Sizes
from kgreason.runs.store import RECORD, Checkpoint, open_checkpoint
from kgreason.storage import file_fingerprint, fingerprint
from kgreason.text.encoder import Encoder
from kgreason.text.entries import dictionary_fingerprint
from kgreason.text.pretrained import check_unchanged, identity, load_pretrained
from kgreason.text.sentences import SentenceEncoder
from kgreason.training.splits import Splits
from kgreason.training.tuning import folds_of

# What an adapter's weights and vectors depend on.
_READING = ("name", *sorted(EncoderSettings.SHAPE), "tuning", "lora_rank", "lora_modules", "joint")


@dataclass(frozen=True)
class PlannedRun:
    name: str
    settings: RunSettings
    """With the backbone's defaults filled in, and without the parts that the model does not use."""
    splits: Splits
    graph: KnowledgeGraph
    start: Checkpoint | None
    key: str
    encoders: dict[str, str]
    """The identities of those that are folders."""
    held_out: bool
    """Whether training questions are read by the folds' adapters."""


def check_models(recipe: Recipe) -> None:
    """Refuse an unknown model or backbone option anywhere in the recipe, in a run that was asked for or not."""
    for run in recipe.every_run():
        backbone_class(run.settings.backbone)
        for name, options in run.settings.backbones.items():
            backbone_class(name).resolve(options)


def plan_run(run: Run, splits: Splits, out: Path) -> PlannedRun:
    settings = run.settings
    backbone = backbone_class(settings.backbone)
    used = {"backbones": {backbone.name: backbone.resolve(settings.backbones.get(backbone.name, {}))}}
    unused = settings.unused
    settings = settings.model_copy(update=used | {part: RunSettings.model_fields[part].default for part in unused})
    probe = build_backbone(settings, Sizes(text=8, token=8, concept=8, relations=len(splits.graph.relations)))

    start = _start(settings, out)
    if start is None or runs_encoder(settings):
        # LoRA is left out of this check only because it is slow to set up.
        Encoder(settings.encoder.model_copy(update={"tuning": "frozen"}), fused_layers=probe.fused_layers)
    _check_other_encoders(settings, splits, backbone.reads_graph)
    encoder = settings.encoder
    tunes_folds = start is None and encoder.folds > 0 and encoder.tuning != "frozen" and not encoder.joint
    held_out = tunes_folds and not runs_encoder(settings)
    if held_out or (tunes_folds and encoder.from_folds):
        folds_of(splits.train, encoder.folds)
    graph = splits.graph
    if start and all(find_relation(name, start.record.graph.relations) is not None for name in graph.relations):
        graph = align_relations(graph, start.record.graph.relations)

    encoders = {name: identity(name) for name in settings.encoders if Path(name).is_dir()}
    # A run that ran out of memory resumes with smaller micro-batches.
    free: dict[str, Any] = {"training": {"micro_batch_size"}, "encoder": {"schedule": {"micro_batch_size"}}}
    key = fingerprint(
        settings.model_dump(exclude=free | dict.fromkeys(unused, True)),
        [split and split.fingerprint for split in (splits.train, splits.dev, splits.test)],
        graph.fingerprint,
        retrieval_version(),
        encoders,
        "dictionary" not in unused and _dictionary_content(settings.dictionary, start),
        start and start.fingerprint,
        # Someone who edits a backbone expects it to train again.
        Path(source := inspect.getfile(backbone.forward)).is_file() and file_fingerprint(Path(source)),
    )
    return PlannedRun(run.name, settings, splits, graph, start, key, encoders, held_out)


def lends_dictionary(start: Checkpoint | None, settings: DictionarySettings) -> TypeGuard[Checkpoint]:
    return start is not None and start.record.settings.dictionary.reads_like(settings)


def _dictionary_content(settings: DictionarySettings, start: Checkpoint | None) -> list[str]:
    options = settings.pretraining
    # An adapter from the starting checkpoint needs no dictionary to learn from, and so no download.
    learns = options.enabled and not lends_dictionary(start, settings)
    taught = filter(None, [options.source, options.translations]) if learns else ()
    return [dictionary_fingerprint(settings), *(find_dictionary(source).fingerprint for source in taught)]


def _check_other_encoders(settings: RunSettings, splits: Splits, reads_graph: bool) -> None:
    """These are first needed after the text encoder is tuned, which may be hours away."""
    for name in settings.sentence_encoders:
        # Through the vector cache, so that the starter still trains without a download.
        SentenceEncoder(name).embed([splits.dev.questions[0].text])
    if reads_graph and (scorer := settings.retrieval.relevance_lm):
        _check_masked_lm(scorer, identity(scorer))


@cache
def _check_masked_lm(name: str, content: str) -> None:
    load_pretrained(name, masked_lm=True)


def _start(settings: RunSettings, out: Path) -> Checkpoint | None:
    if settings.start_from is None:
        return None
    name = f"{settings.start_from}/{settings.model}"
    advice = "Use --set start_from=none to train from the pretrained encoder."
    try:
        start = open_checkpoint(out / name if (out / name / RECORD).exists() else name)
    except InputError as error:
        raise InputError(f"{error} {advice}") from None
    ours, theirs = settings.encoder, start.record.settings.encoder
    if changed := [key for key in _READING if getattr(ours, key) != getattr(theirs, key)]:
        raise InputError(f"This run starts from {name}, which has another encoder.{changed[0]}. {advice}")
    start.weights()
    start.adapters()
    check_unchanged(start.record.encoders, name)
    return start
