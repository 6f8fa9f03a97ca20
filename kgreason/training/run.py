"""Training one model, from a plan to its record and weights."""

import platform
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import cross_entropy

from kgreason.devices import default_device
from kgreason.errors import InputError
from kgreason.graph.subgraphs import SIMILARITIES
from kgreason.models.injection import knowledge_width
from kgreason.models.reasoner import by_question
from kgreason.runs.checkpoint import GraphRecord, Record
from kgreason.runs.settings import Sizes
from kgreason.runs.weights import Weights
from kgreason.text.adapters import adaptable
from kgreason.text.entries import Lookup, dictionary_fingerprint
from kgreason.text.sentences import SentenceEncoder
from kgreason.text.trained import load_trained
from kgreason.training.evaluation import answers, evaluate, score
from kgreason.training.loop import Rate, Task, fit
from kgreason.training.plan import PlannedRun, lends_dictionary
from kgreason.training.predictor import Predictor
from kgreason.training.pretraining import pretrain_dictionary
from kgreason.training.processes import Processes
from kgreason.training.tuning import calibration, held_out_rows, tune_adapter

_ENCODER = "encoder."


@dataclass(frozen=True)
class Trained:
    record: Record
    weights: Weights
    adapters: Mapping[str, Weights]


def train_run(plan: PlannedRun, processes: Processes) -> Trained:
    settings, splits, device = plan.settings, plan.splits, default_device()
    adapters, pretraining = _adapters(plan, processes)
    predictor = Predictor(settings, _sizes(plan, adapters), plan.graph, adapters)
    torch.manual_seed(settings.seed)
    reasoner = predictor.reasoner
    started = _load_start(plan, predictor, processes)

    held_out = None
    if plan.held_out:
        held_out = held_out_rows(settings.encoder, splits.train, splits.dev, processes, reasoner.per_layer)
        if settings.encoder.from_folds:
            reasoner.text_weight.data.fill_(calibration(predictor.text, splits.dev))
    train, dev = predictor.prepare(splits.train.questions, held_out), predictor.prepare(splits.dev.questions)
    if cut := int(train.truncated.sum()):
        processes.note(f"{plan.name}: {cut} of {len(train)} training questions were too long to be read whole.")
    gold, dev_gold = torch.tensor(answers(splits.train), device=device), answers(splits.dev)

    def loss(examples: NDArray[np.int64], step: int) -> Tensor:
        batch = train.batch(examples, device)
        output, selection = reasoner(batch, step)
        choices = torch.tensor(np.repeat(batch.choices, batch.choices), device=device)
        error = cross_entropy(by_question(output.logits, batch.choices), gold[examples], reduction="sum")
        return error + (selection.penalty / choices).sum()

    def validate() -> tuple[float, float | None]:
        scores = score(reasoner, dev, processes=processes)["own"]
        return float((scores.predictions == dev_gold).mean()), scores.edge_save_ratio

    lengths = np.array([len(tokens) for tokens in train.text]) if isinstance(train.text, list) else train.cost
    rates = {_ENCODER: Rate(settings.encoder.schedule.learning_rate, settings.encoder.frozen_epochs)}
    task = Task(
        plan.name, plan.key, reasoner, lengths, loss, validate, settings.training, settings.seed, rates, started
    )
    result = fit(task, processes)

    held = {"dev": splits.dev, "test": splits.test}
    record = Record(
        name=plan.name,
        key=plan.key,
        settings=settings,
        sizes=predictor.sizes,
        graph=GraphRecord(**{field: getattr(plan.graph, field) for field in GraphRecord.model_fields}),
        train_name=splits.train.name,
        train_fingerprint=splits.train.fingerprint,
        train_questions=len(train),
        weights=result.weights.hash,
        adapters={role: adapter.hash for role, adapter in adapters.items()},
        encoders=plan.encoders,
        dictionary=dictionary_fingerprint(settings.dictionary) if predictor.dictionary else None,
        metrics={
            split: evaluate(predictor, questions, split == "dev" and reasoner.backbone.reads_graph, processes)
            for split, questions in held.items()
            if questions
        },
        pretraining=pretraining,
        curve=result.curve,
        best_epoch=result.best_epoch,
        seconds=sum(epoch.seconds for epoch in result.curve),
        device=_describe(device, processes),
        created=datetime.now(UTC).replace(microsecond=0),
    )
    return Trained(record, result.weights, adapters)


def _adapters(plan: PlannedRun, processes: Processes) -> tuple[dict[str, Weights], dict[str, float]]:
    """The shared adapters by role, taken from the starting checkpoint or trained, and what pre-training measured."""
    settings, start = plan.settings, plan.start
    text = dictionary = None
    measured: dict[str, float] = {}
    # The dictionary comes first, so that one too small to learn from is refused before the long work.
    if settings.dictionary.injection != "none":
        if lends_dictionary(start, settings.dictionary):
            dictionary, measured = start.adapters().get("dictionary"), start.record.pretraining
        else:
            dictionary, measured = pretrain_dictionary(settings.dictionary, processes)
    if start:
        text = start.adapters().get("text")
    elif settings.encoder.tuning != "frozen" and not settings.encoder.joint:
        text = tune_adapter(settings.encoder, plan.splits.train, plan.splits.dev, processes)
    return {role: weights for role, weights in (("text", text), ("dictionary", dictionary)) if weights}, measured


def _sizes(plan: PlannedRun, adapters: Mapping[str, Weights]) -> Sizes:
    settings, first = plan.settings, plan.splits.dev.questions[:1]
    token = (
        plan.start.record.sizes.token
        if plan.start
        else adaptable(settings.encoder.name, "frozen")[1].config.hidden_size
    )
    entry = knowledge = 0
    if settings.dictionary.injection != "none":
        entry = Lookup(settings.dictionary, adapters.get("dictionary")).entries(first).width
        knowledge = knowledge_width(settings.dictionary.injection, entry)
    concept = SentenceEncoder(settings.retrieval.concept_encoder).embed([first[0].text]).shape[1] + SIMILARITIES
    return Sizes(text=token + knowledge, token=token, concept=concept, relations=len(plan.graph.relations), entry=entry)


def _load_start(plan: PlannedRun, predictor: Predictor, processes: Processes) -> bool:
    """Whether all the starting weights fit."""
    if plan.start is None:
        return False
    weights, reasoner = plan.start.weights(), predictor.reasoner
    try:
        if plan.graph.relations == plan.start.record.graph.relations:
            load_trained(reasoner, weights)
            return True
        reason = "this graph has other relations"
    except InputError:
        reason = "this model has other sizes"
    # An encoder tuned with the graph model is among its weights, not in an adapter.
    joint = {name.removeprefix(_ENCODER): array for name, array in weights.arrays.items() if name.startswith(_ENCODER)}
    if reasoner.encoder is not None:
        load_trained(reasoner.encoder, Weights(joint))
    processes.note(f"{plan.name}: {reason} than {plan.start.record.name}, so only its encoder is reused.")
    return False


def _describe(device: torch.device, processes: Processes) -> str:
    threads = torch.get_num_threads()
    name = f"{platform.machine()} CPU, {threads} thread{'s' * (threads > 1)}" if device.type == "cpu" else device.type
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    return name + (f", {processes.count} processes" if processes.count > 1 else "")
